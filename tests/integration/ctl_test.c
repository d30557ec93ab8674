/* mcringctl's offline commands, run as an operator runs them. */
#include "support/harness.h"

#include <jansson.h>

#define THREE "10.9.0.1:11211:1 a, 10.9.0.2:11211:1 b, 10.9.0.3:11211:1 c"
#define CTL(...) run(MCRINGCTL " " __VA_ARGS__)

static const char *const consistent[] = {"ketama", "ring", "rendezvous", "chord", "kademlia"};

static char *config(const char *name, const char *settings, const char *servers)
{
    return scratch_write(name, text("main: {listen: /unused, servers: [%s], %s}\n", servers, settings));
}

static const char *output_of(struct outcome outcome)
{
    ck_assert_msg(outcome.status == 0 && !outcome.errors[0], "status %d: %s", outcome.status, outcome.errors);
    return outcome.output;
}

static void release(void *document)
{
    json_decref(document);
}

static json_t *json_of(struct outcome outcome)
{
    ck_assert_msg(outcome.status == 0, "status %d: %s", outcome.status, outcome.errors);
    json_t *document = json_loads(outcome.output, 0, NULL);
    ck_assert_ptr_nonnull(document);
    scratch_defer(release, document);
    return document;
}

static double number(const json_t *object, const char *name)
{
    ck_assert_msg(json_is_number(json_object_get(object, name)), "no number %s", name);
    return json_number_value(json_object_get(object, name));
}

static const char *string(const json_t *object, const char *name)
{
    return json_string_value(json_object_get(object, name));
}

START_TEST(locate_prints_each_key_and_its_home)
{
    char *path = config("a.yml", "", THREE);
    const char *homes = output_of(CTL("locate -c %s one two", path));
    ck_assert_str_eq(homes, "one\t10.9.0.1:11211\ntwo\t10.9.0.1:11211\n");
    char *keys = scratch_write("keys", "\xEF\xBB\xBFone\r\n\nkey=tw%6F exp=-1 la=1");
    ck_assert_str_eq(output_of(CTL("locate -c %s <%s", path, keys)), homes);
    ck_assert_str_eq(output_of(CTL("locate --servers '" THREE "' one two")), homes);
    ck_assert_str_eq(output_of(CTL("locate -c %s --json </dev/null", path)), "[]\n");
    ck_assert_str_eq(output_of(CTL("--version")), "mcringctl " MCRING_VERSION "\n");
}
END_TEST

START_TEST(locate_goes_round_servers_that_are_down)
{
    char *path = config("a.yml", "", THREE);
    json_t *order = json_array_get(json_of(CTL("locate -c %s --stand-ins 9 --json 'k\033\xFF'", path)), 0);
    ck_assert_str_eq(string(order, "key"), "k\\x1b\\xff");
    json_t *stand_ins = json_object_get(order, "stand_ins");
    ck_assert_uint_eq(json_array_size(stand_ins), 2);
    const char *home = string(order, "home"), *second = json_string_value(json_array_get(stand_ins, 0));

    ck_assert_str_eq(output_of(CTL("locate -c %s --down %s 'k\033\xFF'", path, home)),
                     text("k\033\xFF\t%s\n", second));
    ck_assert_str_eq(output_of(CTL("locate -c %s --down a,b --down c k", path)), "k\t-\n");
    path = config("b.yml", "auto_eject_hosts: false", THREE);
    ck_assert_str_eq(output_of(CTL("locate -c %s --down %s 'k\033\xFF'", path, home)), "k\033\xFF\t-\n");
}
END_TEST

START_TEST(plan_shows_a_join_moving_keys_only_to_the_newcomer)
{
    const char *settings = text("distribution: %s", consistent[_i]);
    json_t *plan = json_of(CTL("plan --json --sample 20000 %s %s", config("old.yml", settings, THREE),
                               config("new.yml", settings, "10.9.0.4:11211:1 d, " THREE)));
    ck_assert_double_eq_tol(number(plan, "moved"), 0.25, 0.05);
    ck_assert_double_eq(number(plan, "moved"), number(plan, "least"));
    json_t *moves = json_object_get(plan, "moves");
    ck_assert_uint_eq(json_array_size(moves), 3);
    for (size_t i = 0; i < 3; i++)
        ck_assert_str_eq(string(json_array_get(moves, i), "to"), "10.9.0.4:11211");
}
END_TEST

START_TEST(plan_counts_real_keys_and_a_new_address_as_a_move)
{
    char *old = config("old.yml", "", "10.9.0.1:11211:1 a"),
         *new = config("new.yml", "", "10.9.0.7:11211:1 a");
    ck_assert_str_eq(output_of(CTL("plan %s %s --keys %s", old, new, scratch_write("keys", "x\ny\n"))),
                     "100.00% of 2 keys move. The least possible for these shares is 100.00%.\n\n"
                     "SERVER             BEFORE    AFTER\n"
                     "10.9.0.1:11211 a  100.00%        -\n"
                     "10.9.0.7:11211 a        -  100.00%\n\n"
                     "FROM              TO                KEYS    SHARE\n"
                     "10.9.0.1:11211 a  10.9.0.7:11211 a     2  100.00%\n");
}
END_TEST

START_TEST(ring_shows_shares_as_bars_and_as_a_picture)
{
    char *path = config("a.yml", "distribution: rendezvous", "'10.9.0.1:11211:3 <b>&', 10.9.0.2:11211");
    ck_assert_str_eq(
        output_of(CTL("ring -c %s --svg %s", path, scratch_path("ring.svg"))),
        "rendezvous, xxh3_64\n\n"
        "SERVER               WEIGHT     DUE   SHARE  RATIO\n"
        "10.9.0.1:11211 <b>&       3  75.00%  75.00%   1.00  ########################################\n"
        "10.9.0.2:11211            1  25.00%  25.00%   1.00  #############\n");
    const char *picture = file_read(scratch_path("ring.svg"));
    ck_assert(strstr(picture, "&#60;b&#62;&#38;") && !strstr(picture, "<b>"));
    ck_assert_uint_eq(text_count(picture, "<path"), 2);

    path = config("b.yml", "distribution: ring, points: 2", THREE);
    ck_assert_uint_eq(text_count(output_of(CTL("ring -c %s --svg -", path)), "<circle"), 6);
    ck_assert_double_eq(number(json_of(CTL("ring -c %s --json", path)), "points"), 6);
}
END_TEST

START_TEST(compare_shows_why_modula_is_not_enough)
{
    json_t *rows =
               json_object_get(json_of(CTL("compare --servers 3 --sample 20000 --json")), "distributions"),
           *row;
    size_t index;
    ck_assert_uint_eq(json_array_size(rows), 7);
    json_array_foreach (rows, index, row) {
        bool reshuffles = strstr("modula random", string(row, "distribution"));
        ck_assert_double_eq_tol(number(row, "join"), reshuffles ? 0.75 : 0.25, 0.04);
        ck_assert_double_eq_tol(number(row, "leave"), reshuffles ? 0.67 : 0.33, 0.04);
        ck_assert_double_eq_tol(number(row, "balance"), 1.1, 0.1);
        /* Each view lacks one server, so a key reaches its home and one stand-in. */
        ck_assert_double_eq(number(row, "widest_spread"), 2);
        ck_assert_double_gt(number(row, "load"), number(row, "balance"));
    }
    const char *table = output_of(CTL("compare -c %s --sample 100", config("a.yml", "", "10.9.0.1:11211")));
    ck_assert_ptr_nonnull(strstr(table, "\nconfigured "));
}
END_TEST

START_TEST(trace_ends_where_locate_does_in_few_hops)
{
    const char *distribution = _i % 2 ? "chord" : "kademlia", *servers = "", *down = "";
    for (int i = 1; i <= 1024; i++) {
        servers = text("%sh:%d,", servers, i);
        down = i % 3 == 1 ? text("%sh:%d,", down, i) : down;
    }
    char *path =
        config("a.yml", text("distribution: %s, points: %d", distribution, _i < 2 ? 1 : 160), servers);
    json_t *summary = json_of(CTL("trace -c %s --sample 1000 --json", path));
    ck_assert_double_eq(number(summary, "at_owner"), 1000);
    ck_assert(number(summary, "mean_hops") > 1.5 && number(summary, "mean_hops") < 10);
    ck_assert_double_eq(
        number(json_of(CTL("trace -c %s --sample 1000 --down %s --json", path, down)), "at_owner"), 1000);

    json_t *trace = json_of(CTL("trace -c %s --down %s --from h:5 --json key", path, down)), *hop;
    ck_assert_str_eq(CTL("locate -c %s --down %s key", path, down).output,
                     text("key\t%s\n", string(trace, "server")));
    ck_assert_str_eq(string(json_array_get(json_object_get(trace, "route"), 0), "server"), "h:5");
    size_t index;
    json_array_foreach (json_object_get(trace, "route"), index, hop)
        ck_assert_ptr_null(strstr(down, text("%s,", string(hop, "server"))));
}
END_TEST

START_TEST(trace_copes_with_the_smallest_fleets)
{
    char *path = config("a.yml", text("distribution: %s, points: 1", _i ? "chord" : "kademlia"), THREE);
    static const char *const downs[] = {"''", "b", "a,c"};
    for (size_t i = 0; i < COUNT_OF(downs); i++)
        ck_assert_ptr_nonnull(
            strstr(output_of(CTL("trace -c %s --sample 200 --down %s", path, downs[i])), "200 of 200"));
    ck_assert_ptr_nonnull(
        strstr(output_of(CTL("trace -c %s --down a,b key", path)), "owner is 10.9.0.3:11211 c."));
}
END_TEST

static const struct {
    const char *arguments;
    int status;
    const char *phrase;
} mistakes[] = {
    {"", 2, "Usage: mcringctl COMMAND"},
    {"locat", 2, "did you mean \"locate\""},
    {"locate --nonsense", 2, "unknown flag --nonsense"},
    {"locate -c", 2, "-c needs a value"},
    {"locate --servers 3 --stand-ins x k", 2, "expected a number"},
    {"locate --servers 0 k", 2, "from 1 to 10000"},
    {"locate --servers 3 --down '\033[2J' k", 1, "no server \"\\x1b[2J\""},
    {"locate --servers 3 --distribution random k", 1, "no home"},
    {"locate --servers dns+cache.invalid:11211 k", 1, "looks nothing up"},
    {"locate --servers 3 </dev/zero", 1, "at most 65536 bytes"},
    {"locate --servers 3 k >/dev/full", 1, "cannot write"},
    {"locate -c /nonexistent k", 1, "No such file"},
    {"locate -c $TWO k", 1, "choose a pool with --pool: the config has x, y"},
    {"locate -c $TWO --pool z k", 1, "no pool \"z\""},
    {"plan $TWO", 2, "an argument is missing"},
    {"plan $TWO $TWO --pool x --keys /dev/null", 1, "holds no keys"},
    {"ring --servers 3 --svg /nonexistent/ring.svg", 1, "cannot write"},
    {"trace --servers 3 k", 1, "only chord and kademlia"},
    {"trace --servers h:1 --distribution chord --down h:1 k", 1, "every server is down"},
};

START_TEST(mistakes_are_named)
{
    char *two =
        scratch_write("two.yml", "x: {listen: /x, servers: [h:1]}\ny: {listen: /y, servers: [h:2]}\n");
    struct outcome outcome = run("TWO=%s; " MCRINGCTL " %s", two, mistakes[_i].arguments);
    ck_assert_msg(outcome.status == mistakes[_i].status && strstr(outcome.errors, mistakes[_i].phrase),
                  "status %d: %s", outcome.status, outcome.errors);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("mcringctl");
    TCase *tests = harness_case(suite, "offline");
    tcase_add_test(tests, locate_prints_each_key_and_its_home);
    tcase_add_test(tests, locate_goes_round_servers_that_are_down);
    tcase_add_loop_test(tests, plan_shows_a_join_moving_keys_only_to_the_newcomer, 0, COUNT_OF(consistent));
    tcase_add_test(tests, plan_counts_real_keys_and_a_new_address_as_a_move);
    tcase_add_test(tests, ring_shows_shares_as_bars_and_as_a_picture);
    tcase_add_test(tests, compare_shows_why_modula_is_not_enough);
    tcase_add_loop_test(tests, trace_ends_where_locate_does_in_few_hops, 0, 4);
    tcase_add_loop_test(tests, trace_copes_with_the_smallest_fleets, 0, 2);
    tcase_add_loop_test(tests, mistakes_are_named, 0, COUNT_OF(mistakes));
    return suite;
}
