#include "config/doubts.h"

#include "config/pool.h"

#include <stdlib.h>

static void doubt_servers(const struct pool_config *pool, const struct node_entry *source,
                          struct report *report)
{
    bool may_grow = false;
    uint32_t zoned = pool->server_count;
    for (uint32_t i = 0; i < pool->server_count; i++) {
        may_grow |= pool->servers[i].discovery != DISCOVERY_NONE;
        if (pool->servers[i].zone)
            zoned = MIN(zoned, i);
    }
    if (!may_grow && pool->server_count > 0 && pool->replicas > pool->server_count)
        report_warning(report, pool_config_line(source, "replicas"),
                       "replicas is %u, but an item has at most one copy on each server, and the pool has %u",
                       pool->replicas, pool->server_count);
    if (zoned < pool->server_count && pool->replicas == 1)
        report_warning(report, pool_config_server_line(source, zoned),
                       "zone does nothing unless replicas is above 1");
}

static unsigned long written_count(const struct node_entry *source, const char *setting)
{
    const struct node_entry *entry = document_find(source->value, setting);
    return entry ? strtoul(entry->value->text, NULL, 10) : 0;
}

void doubts_report(const struct pool_config *pool, const struct node_entry *source, struct report *report)
{
    bool on_path = pool->listens && pool->listen.port == 0;
    /* Each of these counts only if its setting is written. */
    const struct {
        const char *setting;
        bool holds;
        const char *doubt;
    } rules[] = {
        {"listen", pool->listen_mode != 0 && (pool->listen_mode & 0222) == 0,
         "gives nobody the write permission that connecting to a socket needs"},
        {"reuseport", pool->reuseport && on_path, "does nothing for a Unix socket"},
        {"backlog", pool->backlog == 0, "is 0, which does not lift the limit: only one connection may wait"},
        {"server_connections", written_count(source, "server_connections") > 1,
         "does nothing: each thread opens the pipelined connections that it needs"},
        {"server_failure_limit", written_count(source, "server_failure_limit") == 0,
         "is 0, which does not lift the limit: the first failure marks a server down"},
        {"max_retry_timeout", pool->max_retry_timeout < pool->server_retry_timeout,
         "is below server_retry_timeout, which a down server waits in any case"},
        {"exclusive_servers", pool->exclusive_servers && !pool->stale_protection,
         "does nothing while stale protection is off"},
        {"clean_rate", !pool->exclusive_servers, "does nothing unless exclusive_servers is true"},
        {"replicas", pool->server_count == 0, "does nothing in a pool without servers"},
        {"spare_servers", !pool->auto_eject_hosts,
         "take keys only from a drained server, with auto_eject_hosts: false"},
        {"timeout", pool->server_count == 0, "does nothing in a pool without servers"},
        {"tls_handshake_timeout", !pool->tls_cert_file, "does nothing unless tls_cert_file is set"},
        {"server_tls_ca_file", pool->server_tls && !pool->server_tls_verify,
         "does nothing while server_tls_verify is false: any certificate is accepted"},
    };
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        const struct node_entry *written = document_find(source->value, rules[i].setting);
        if (written && rules[i].holds)
            report_warning(report, written->line, "%s %s", rules[i].setting, rules[i].doubt);
    }
    doubt_servers(pool, source, report);
}
