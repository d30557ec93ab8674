#include "routing/write_plan.h"

#include "protocol/item.h"

static bool is_moving(const struct route_table *table, struct slice key, const struct targets *targets)
{
    if (!view_is_switching(&table->view))
        return false;
    struct targets next = ring_targets(table->view.next, key, table->self);
    return view_moves(&table->view, targets, &next);
}

/* Fills in the servers, and gives the verdict that their health and debts allow. */
static void review(struct write_plan *plan, const struct router *router, struct slice key,
                   struct targets *targets)
{
    const struct route_table *table = router->table;
    *plan = (struct write_plan){.verdict = table->is_worth_waiting ? WRITE_WAITS : WRITE_FAILS};
    if (!route_table_is_leased(table, router->worker->now))
        return;
    *targets = ring_targets(table->view.now, key, table->self);
    if (is_moving(table, key, targets))
        return;
    bool down = false, owed = false;
    for (const struct target *target = targets->list; target < targets->list + targets->count; target++) {
        const struct route_server *server = plan->servers[plan->count++] = &table->servers[target->server];
        plan->stands_in |= target->stands_in;
        plan->since =
            MAX(plan->since, MAX(target->since, table->view.now->standing_of[target->server]->since));
        if (ring_covers_failure(table->view.now, targets, target))
            plan->ttls[plan->count - 1] = table->settings->stand_in_ttl;
        down |= server->down;
        owed |= debts_has(&server->server->debts, key);
    }
    if (targets->count == 0 || targets->barred || (down && !table->ejects))
        plan->verdict = WRITE_FAILS;
    else
        plan->verdict = down || owed ? WRITE_WAITS : WRITE_GOES;
}

void write_plan_review(struct write_plan *plan, const struct router *router, struct slice key)
{
    review(plan, router, key, &(struct targets){0});
}

/* Even a plain `set` waits for a mark that is on its way, which would otherwise hide it. */
void write_plan_make(struct write_plan *plan, const struct router *router, const struct request *request,
                     bool only_spreads)
{
    struct targets targets = {0};
    review(plan, router, request->key, &targets);
    bool needs_no_look = item_is_ignored(request) && !only_spreads;
    bool only_deletes = (request->form.command == COMMAND_DELETE || request->form.command == COMMAND_MD) &&
                        !item_decides(request);
    for (uint32_t i = 0; i < plan->count && plan->verdict == WRITE_GOES; i++) {
        uint64_t mark = route_table_mark(router->table, plan->servers[i], targets.list[i].since);
        if (mark == MARK_PENDING && !plan->servers[i]->lacks_tokens)
            plan->verdict = WRITE_WAITS;
        else if (mark == MARK_PENDING && !needs_no_look && !only_deletes)
            plan->verdict = WRITE_FAILS;
        plan->marks[i] = needs_no_look || mark == MARK_PENDING ? MARK_NONE : mark;
        plan->has_marks |= plan->marks[i] != MARK_NONE;
    }
}

/* A server that is being read from must have all its debts. One that is not can be taken as cold instead. */
static void owe(const struct route_table *table, struct slice key, struct server *server, bool is_read)
{
    if ((!is_read && server->debts.lost) || !debts_note(&server->debts, key))
        return;
    bool overflows = ++table->fleet->debt_count > table->settings->trust_table_size && !is_read;
    if (overflows)
        server->debts.lost = true;
    if (overflows || server->debts.count == 1)
        fleet_report(table->fleet);
}

static bool is_among(const struct server *server, struct server *const *servers, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        if (servers[i] == server)
            return true;
    return false;
}

void write_plan_note_end(struct router *router, struct slice key, struct server *const *current,
                         uint32_t count)
{
    const struct route_table *table = router->table;
    const struct view *view = &table->view;
    struct server_list homes = layout_homes(view->now->layout, key);
    for (uint32_t i = 0; table->settings->stale_protection && i < homes.count; i++) {
        struct server *home = table->servers[homes.servers[i]].server;
        if (!is_among(home, current, count))
            owe(table, key, home, view->now->standing_of[homes.servers[i]]->state == STATE_SERVING);
    }
    struct targets next =
        view_is_filled(view) ? ring_targets(view->next, key, table->self) : (struct targets){0};
    for (uint32_t i = 0; i < next.count; i++)
        if (!is_among(table->of_next[next.list[i].server]->server, current, count))
            owe(table, key, table->of_next[next.list[i].server]->server, false);
}

void write_plan_note_miss(struct router *router, struct slice key, struct server *server)
{
    if (router->table->settings->stale_protection)
        owe(router->table, key, server, true);
}
