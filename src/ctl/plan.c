/* mcringctl plan: which keys a change of config moves. A key moves when its home's address changes,
 * since that is when its cached value is left behind. */
#include "base/memory.h"
#include "ctl/blueprint.h"
#include "ctl/console.h"
#include "ctl/grid.h"
#include "ctl/keys.h"

#include <math.h>
#include <search.h>
#include <stdlib.h>

enum { MOVES_SHOWN = 20 };
enum side { BEFORE, AFTER };

/* An address in either config. */
struct host {
    const struct placement_member *member;
    uint64_t keys[2];
    bool listed[2];
};

struct move {
    uint32_t from, to; /* hosts */
    uint64_t keys;
};

struct plan {
    struct blueprint blueprints[2];
    uint32_t *host_of[2]; /* by member */
    struct host *hosts;
    uint32_t host_count;
    void *move_tree;
    struct move **moves;
    size_t move_count;
    uint64_t keys, moved, least;
};

static void find_hosts(struct plan *plan)
{
    plan->hosts =
        memory_zeroed(plan->blueprints[BEFORE].count + plan->blueprints[AFTER].count, sizeof *plan->hosts);
    json_t *indexes = json_object();
    for (enum side side = BEFORE; side <= AFTER; side++) {
        const struct blueprint *blueprint = &plan->blueprints[side];
        plan->host_of[side] = memory_zeroed(blueprint->count, sizeof(uint32_t));
        for (uint32_t i = 0; i < blueprint->count; i++) {
            struct address_text address = address_format(&blueprint->members[i].address);
            if (!json_object_get(indexes, address.text))
                json_object_set_new_nocheck(indexes, address.text, json_integer(plan->host_count++));
            uint32_t host = plan->host_of[side][i] =
                (uint32_t)json_integer_value(json_object_get(indexes, address.text));
            plan->hosts[host].member = &blueprint->members[i];
            plan->hosts[host].listed[side] = true;
        }
    }
    json_decref(indexes);
}

static int compare_ends(const void *left, const void *right)
{
    const struct move *a = left, *b = right;
    return a->from != b->from ? (int)a->from - (int)b->from : (int)a->to - (int)b->to;
}

static int compare_sizes(const void *left, const void *right)
{
    const struct move *a = *(struct move *const *)left, *b = *(struct move *const *)right;
    return a->keys == b->keys ? compare_ends(a, b) : a->keys > b->keys ? -1 : 1;
}

static void count_move(struct plan *plan, uint32_t from, uint32_t to)
{
    struct move wanted = {from, to, 0}, **found = tsearch(&wanted, &plan->move_tree, compare_ends);
    INVARIANT(found);
    if (*found == &wanted) {
        if (powerof2(plan->move_count))
            plan->moves = memory_resize(plan->moves, 2 * plan->move_count, sizeof *plan->moves);
        *found = plan->moves[plan->move_count++] =
            memcpy(memory_allocate(sizeof wanted), &wanted, sizeof wanted);
    }
    (*found)->keys++;
    plan->moved++;
}

static void count_keys(struct plan *plan, struct keys *keys)
{
    for (struct slice key; keys_next(keys, &key); plan->keys++) {
        uint32_t hosts[2];
        for (enum side side = BEFORE; side <= AFTER; side++) {
            hosts[side] = plan->host_of[side][placement_home(plan->blueprints[side].placement, key)];
            plan->hosts[hosts[side]].keys[side]++;
        }
        if (hosts[BEFORE] != hosts[AFTER])
            count_move(plan, hosts[BEFORE], hosts[AFTER]);
    }
    if (plan->keys == 0)
        console_fail("%s holds no keys", keys->path);
    /* No scheme can reach the new shares by moving fewer keys than the servers that shrink must lose. */
    for (const struct host *host = plan->hosts; host < plan->hosts + plan->host_count; host++)
        plan->least += host->keys[BEFORE] - MIN(host->keys[BEFORE], host->keys[AFTER]);
    if (plan->moves)
        qsort(plan->moves, plan->move_count, sizeof *plan->moves, compare_sizes);
}

static double share(const struct plan *plan, uint64_t keys)
{
    return (double)keys / (double)plan->keys;
}

static double host_share(const struct plan *plan, const struct host *host, enum side side)
{
    return host->listed[side] ? share(plan, host->keys[side]) : NAN;
}

static void print_tables(const struct plan *plan)
{
    printf("%.2f%% of %ju keys move. The least possible for these shares is %.2f%%.\n\n",
           100 * share(plan, plan->moved), (uintmax_t)plan->keys, 100 * share(plan, plan->least));
    struct grid grid = GRID("SERVER", ">BEFORE", ">AFTER");
    for (const struct host *host = plan->hosts; host < plan->hosts + plan->host_count; host++) {
        grid_add(&grid, "%s", blueprint_caption(host->member).text);
        grid_add_percent(&grid, host_share(plan, host, BEFORE));
        grid_add_percent(&grid, host_share(plan, host, AFTER));
    }
    grid_print(&grid);
    if (plan->move_count == 0)
        return;

    putchar('\n');
    grid = GRID("FROM", "TO", ">KEYS", ">SHARE");
    for (size_t i = 0; i < MIN(plan->move_count, MOVES_SHOWN); i++) {
        const struct move *move = plan->moves[i];
        grid_add(&grid, "%s", blueprint_caption(plan->hosts[move->from].member).text);
        grid_add(&grid, "%s", blueprint_caption(plan->hosts[move->to].member).text);
        grid_add(&grid, "%ju", (uintmax_t)move->keys);
        grid_add_percent(&grid, share(plan, move->keys));
    }
    grid_print(&grid);
    if (plan->move_count > MOVES_SHOWN)
        printf("and %zu smaller moves, which --json lists\n", plan->move_count - MOVES_SHOWN);
}

static void print_json(const struct plan *plan)
{
    json_t *servers = json_array(), *moves = json_array();
    for (const struct host *host = plan->hosts; host < plan->hosts + plan->host_count; host++)
        json_array_append_new(servers,
                              json_pack("{so so so}", "address", blueprint_address_json(host->member),
                                        "before", console_real(host_share(plan, host, BEFORE)), "after",
                                        console_real(host_share(plan, host, AFTER))));
    for (size_t i = 0; i < plan->move_count; i++) {
        const struct move *move = plan->moves[i];
        json_array_append_new(moves, json_pack("{so so sI sf}", "from",
                                               blueprint_address_json(plan->hosts[move->from].member), "to",
                                               blueprint_address_json(plan->hosts[move->to].member), "keys",
                                               (json_int_t)move->keys, "share", share(plan, move->keys)));
    }
    console_json(json_pack("{sI sf sf so so}", "keys", (json_int_t)plan->keys, "moved",
                           share(plan, plan->moved), "least", share(plan, plan->least), "servers", servers,
                           "moves", moves));
}

static int run(const struct arguments *arguments)
{
    const char *path = arguments_text(arguments, "keys");
    if (path && arguments_text(arguments, "sample"))
        arguments_refuse(arguments, "give either --keys or --sample");
    uint32_t sample = arguments_number(arguments, "sample", 1, KEYS_SAMPLE_MAX, KEYS_DEFAULT_SAMPLE);
    struct plan plan = {0};
    for (enum side side = BEFORE; side <= AFTER; side++) {
        plan.blueprints[side] =
            blueprint_from_file(arguments->operands[side], arguments_text(arguments, "pool"));
        blueprint_need_homes(&plan.blueprints[side]);
    }
    find_hosts(&plan);
    struct keys keys = path ? keys_from_file(path) : keys_generated(sample);
    count_keys(&plan, &keys);
    keys_close(&keys);
    (arguments_text(arguments, "json") ? print_json : print_tables)(&plan);

    for (enum side side = BEFORE; side <= AFTER; side++) {
        blueprint_free(&plan.blueprints[side]);
        free(plan.host_of[side]);
    }
    tdestroy(plan.move_tree, free);
    free(plan.moves);
    free(plan.hosts);
    return EXIT_SUCCESS;
}

const struct subcommand plan_command = {
    .name = "plan",
    .summary = "Show which keys a change of config would move.",
    .usage = "[FLAG...] OLD.yml NEW.yml",
    .flags =
        (const struct subcommand_flag[]){
            POOL_FLAG,
            {"keys", "FILE", "Use these keys, one a line. - is standard input.", 0},
            {"sample", "N", "Use this many generated keys. [100000]", 0},
            {0},
        },
    .least_operands = 2,
    .most_operands = 2,
    .run = run,
};
