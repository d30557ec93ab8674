#include "ctl/access.h"

#include "ctl/console.h"

#include <stdlib.h>

const struct pass *access_read_pass(struct pool_config *pool)
{
    struct report report = {0};
    pass_read(&pool->pass, pool, &report);
    if (report.errors.count == 0)
        return &pool->pass;
    struct buffer messages = {0};
    report_finish(&report, &messages);
    fwrite(messages.memory, 1, buffer_length(&messages), stderr);
    console_exit(EXIT_FAILURE);
}

bool access_open(struct direct *direct, const struct address *address, const struct pass *pass, int timeout)
{
    struct endpoint endpoint;
    const char *unresolved = address_resolve(address, &endpoint);
    if (!unresolved)
        return direct_open(direct, &endpoint, timeout, -1) && direct_greet(direct, pass, address->host);
    *direct = (struct direct){.socket = -1};
    snprintf(direct->error, sizeof direct->error, "%s", unresolved);
    return false;
}
