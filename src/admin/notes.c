#include "admin/notes.h"

#define WAIT_WORTH_TELLING (10 * SECOND)

static const char *plural(uint64_t count, const char *one, const char *several)
{
    return count == 1 ? one : several;
}

static void note_other_proxies(struct buffer *out, const struct pool_figures *pool)
{
    buffer_format(out, "%ju other %s these servers, %s\n", (uintmax_t)pool->other_proxies,
                  plural(pool->other_proxies, "proxy uses", "proxies use"),
                  pool->held_still
                      ? "so the ring is held still: a failed server's keys do not move, and drains "
                        "and warm-ups are refused; run all with --etcd to let it move"
                      : "and auto_eject_hosts: true moves keys regardless, so old values may be read; run "
                        "all with --etcd to prevent that");
}

static void note_cluster(struct buffer *out, const struct pool_figures *pool)
{
    const struct session *session = &pool->service->coordinator->cluster->session;
    const char *failure = session->registry->failure;
    if (pool->etcd_unreachable)
        buffer_format(out, "etcd cannot be reached, so the ring stands still%s%s\n", failure ? ": " : "",
                      failure ? failure : "");
    if (pool->leaderless)
        buffer_append(out, SLICE("the cluster has no leader, so the ring stands still\n"));
    if (session->view_fault)
        buffer_format(out, "the view in etcd cannot be used: %s\n", session->view_fault);
    if (pool->config_differs)
        buffer_append(out, SLICE("this proxy's config asks for other servers or another placement than its "
                                 "cluster follows\n"));
    if (pool->change_wait >= WAIT_WORTH_TELLING)
        buffer_append(out, SLICE("a change of ring is held up: `mcringctl proxies` says by what\n"));
}

static void note_copies(struct buffer *out, const struct pool_figures *pool)
{
    uintmax_t wanted = MIN(pool->replicas, pool->service->coordinator->view.now->layout->server_count);
    buffer_format(out, "some items may have only %ju of their %ju copies: ", wanted - pool->missing_copies,
                  wanted);
    if (pool->short_servers >= pool->missing_copies)
        buffer_format(out, "the keys of %ju %s lack one", (uintmax_t)pool->short_servers,
                      plural(pool->short_servers, "server", "servers"));
    else
        buffer_append(out, SLICE("too few servers are up"));
    buffer_format(out, "%s\n", pool->warming ? ", and a warm-up is under way" : "");
}

void notes_on_problems(struct buffer *out, const struct pool_figures *pool)
{
    const char *outage = snapshot_outage(pool->service);
    uint64_t slow = 0;
    for (size_t i = 0; i < pool->server_count; i++)
        slow += pool->servers[i].slow;
    if (outage)
        buffer_format(out, "%s\n", outage);
    if (pool->clustered)
        note_cluster(out, pool);
    if (pool->missing_copies > 0)
        note_copies(out, pool);
    if (slow > 0)
        buffer_format(out, "%ju %s slowly\n", (uintmax_t)slow,
                      plural(slow, "server answers", "servers answer"));
}

const char *notes_health(const struct pool_figures *pool)
{
    if (pool->routes_only)
        return NULL;
    if (snapshot_outage(pool->service))
        return "down";
    struct buffer problems = {0};
    notes_on_problems(&problems, pool);
    bool is_degraded = buffer_length(&problems) > 0;
    buffer_free(&problems);
    for (const struct server_figures *each = pool->servers; each < pool->servers + pool->server_count; each++)
        is_degraded |= !(each->up || each->drained || each->warming || each->joining) || each->lacks_tokens;
    return is_degraded ? "degraded" : "healthy";
}

void notes_on_pool(struct buffer *out, const struct pool_figures *pool)
{
    uint64_t marked = 0, lacking = 0;
    for (size_t i = 0; i < pool->server_count; i++) {
        marked += pool->servers[i].marked;
        lacking += pool->servers[i].lacks_tokens;
    }
    if (pool->other_proxies > 0)
        note_other_proxies(out, pool);
    if (pool->last_fill_incomplete) {
        /* It may come from etcd, and must stay one line. */
        const char *outcome = pool->service->coordinator->fill.outcome;
        buffer_format(out, "the last warm-up or drain ended early, so %s: %.*s\n",
                      pool->replicas > 1 ? "some items may lack a copy" : "not all keys were copied",
                      (int)strcspn(outcome, "\n"), outcome);
    }
    if (pool->totals.failed_drains > 0)
        buffer_format(out, "%ju %s failed since the proxy started\n", (uintmax_t)pool->totals.failed_drains,
                      plural(pool->totals.failed_drains, "drain has", "drains have"));
    if (marked > 0)
        buffer_format(out, "marks are in force on %ju %s: items that may be out of date read as misses\n",
                      (uintmax_t)marked, plural(marked, "server", "servers"));
    if (lacking > 0)
        buffer_format(out,
                      "%ju %s no usable CAS tokens: keys that have moved there cannot be cached for now\n",
                      (uintmax_t)lacking, plural(lacking, "server has", "servers have"));
}

void notes_on_server(struct buffer *out, const struct server_figures *server)
{
    if (server->change)
        buffer_format(out, "%s\n", server->change);
    if (server->disputed)
        buffer_append(out, SLICE("its cluster keeps it in service\n"));
    if (server->short_because)
        buffer_format(out, "its keys lack a copy, because %s\n", server->short_because);
    if (server->slow)
        buffer_append(out, SLICE("answers slowly, so reads prefer the other replicas\n"));
    if (server->cold_because)
        buffer_format(out, "will return cold, because %s\n", server->cold_because);
    if (server->awaits_flush)
        buffer_format(out, "awaits a flush, because %s\n", server->awaits_flush);
    if (server->marked)
        buffer_format(out, "marks in force%s\n", server->awaits_sweep ? " until it is swept" : "");
    if (server->lacks_tokens)
        buffer_append(out, SLICE("no usable CAS tokens\n"));
    if (server->debts > 0)
        buffer_format(out, "%ju %s (missed %s)\n", (uintmax_t)server->debts,
                      plural(server->debts, "debt", "debts"), plural(server->debts, "write", "writes"));
}
