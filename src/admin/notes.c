#include "admin/notes.h"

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
                        "and warm-ups are refused"
                      : "and auto_eject_hosts: true moves keys regardless, so old values may be read");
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
