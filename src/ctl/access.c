#include "ctl/access.h"

#include "ctl/console.h"

#include <stdlib.h>

const struct server_login *access_read_login(struct pool_config *pool)
{
    struct report report = {0};
    server_login_read(&pool->server_login, pool, &report);
    if (report.errors.count == 0)
        return &pool->server_login;
    struct buffer messages = {0};
    report_finish(&report, &messages);
    fwrite(messages.memory, 1, buffer_length(&messages), stderr);
    console_exit(EXIT_FAILURE);
}

bool access_open(struct blocking *connection, const struct address *address, const struct server_login *login,
                 int timeout)
{
    struct endpoint endpoint;
    const char *unresolved = address_resolve(address, &endpoint);
    if (!unresolved)
        return blocking_open(connection, &endpoint, timeout, -1) &&
               blocking_greet(connection, login, address->host);
    *connection = (struct blocking){.socket = -1};
    snprintf(connection->error, sizeof connection->error, "%s", unresolved);
    return false;
}
