#include "ctl/access.h"

#include "ctl/console.h"

#include <stdlib.h>

const struct pass *access_read_pass(struct pool_config *pool)
{
    struct report report = {0};
    struct buffer messages = {0};
    pass_read(&pool->pass, pool, &report);
    report_finish(&report, &messages);
    if (buffer_length(&messages) == 0)
        return &pool->pass;
    fwrite(messages.memory, 1, buffer_length(&messages), stderr);
    console_exit(EXIT_FAILURE);
}

bool access_open(struct direct *direct, const struct address *address, const struct pass *pass, int timeout)
{
    struct endpoint endpoint;
    const char *unresolved = address_resolve(address, &endpoint);
    if (!unresolved)
        return direct_open(direct, &endpoint, timeout, -1) &&
               (!pass || direct_show_pass(direct, pass, address->host));
    *direct = (struct direct){.socket = -1};
    snprintf(direct->error, sizeof direct->error, "%s", unresolved);
    return false;
}
