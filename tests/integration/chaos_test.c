/* A crowd reads and writes while real servers are frozen, cut off, killed and restarted at random, the list
 * of servers changes, and the proxy is stopped and killed. There is no state directory.
 * CHAOS_FAULTS and CHAOS_SEED in the environment make a longer or a different run. */
#include "support/crowd.h"
#include "support/drill.h"
#include "support/harness.h"

#include <stdio.h>
#include <stdlib.h>

#define SHORT_TIMEOUTS "timeout: 100, probe_timeout: 100, "

enum { SERVERS = 4, KEYS = 200, USUAL_FAULTS = 14, REQUESTS_PER_STEP = 300, STEPS_PER_RUN = 4 };

enum fault { SOUND, FROZEN, CUT, KILLED, FAULTS };

static const char *const variants[] = {
    "",
    "trust_table_size: 8, ",
    "replicas: 2, ",
    "warm_up: true, warm_up_rate: 1000, ",
    "exclusive_servers: true, replicas: 3, warm_up: true, trust_table_size: 150, ",
};

struct storm {
    struct farm farm;
    struct crowd *crowd;
    const char *settings, *members;
    enum fault faults[SERVERS];
    unsigned seed, returns, lapses;
};

static unsigned from_environment(const char *name, unsigned usual)
{
    return getenv(name) ? (unsigned)strtoul(getenv(name), NULL, 10) : usual;
}

static unsigned pick(struct storm *storm, unsigned choices)
{
    return (unsigned)rand_r(&storm->seed) % choices;
}

static void pick_members(struct storm *storm)
{
    static const char *const line_ups[] = {"abc", "abcd", "bcd", "abcd", "abd"};
    storm->members = line_ups[pick(storm, COUNT_OF(line_ups))];
}

static void reload(struct storm *storm)
{
    farm_reload(&storm->farm, storm->members, text(SHORT_TIMEOUTS "%s", storm->settings));
}

/* The timeouts are long at first, so that a busy machine keeps no record from being read. */
static void serve(struct storm *storm)
{
    drill_serve(&storm->farm, storm->members, storm->settings, "--threads 3 --shutdown-timeout 200");
    reload(storm);
}

static struct storm storm_start(const char *settings)
{
    struct storm storm = {.farm = drill_prepare(SERVERS, ""),
                          .settings = settings,
                          .members = "abcd",
                          .seed = from_environment("CHAOS_SEED", 1)};
    serve(&storm);
    storm.crowd = crowd_start(storm.farm.address, KEYS, true);
    return storm;
}

static void heal(struct storm *storm, unsigned server)
{
    if (storm->faults[server] == FROZEN)
        cache_resume(storm->farm.caches[server]);
    else if (storm->faults[server] == CUT)
        relay_mend(storm->farm.relays[server]);
    else if (storm->faults[server] == KILLED)
        cache_restart(storm->farm.caches[server]);
    storm->faults[server] = SOUND;
}

static void heal_all(struct storm *storm)
{
    for (unsigned server = 0; server < SERVERS; server++)
        heal(storm, server);
    drill_await_up(&storm->farm, (unsigned)strlen(storm->members));
}

static void strike(struct storm *storm, unsigned server, enum fault fault)
{
    storm->faults[server] = fault;
    if (fault == FROZEN)
        cache_freeze(storm->farm.caches[server]);
    else if (fault == CUT)
        relay_cut(storm->farm.relays[server]);
    else
        cache_kill(storm->farm.caches[server]);
    crowd_await(storm->crowd, pick(storm, REQUESTS_PER_STEP) + 20);
}

/* One more server fails, and some of those that have failed recover. The first two servers are never killed,
 * so that they can keep another application's keys. */
static void storm_step(struct storm *storm)
{
    unsigned server = pick(storm, SERVERS);
    if (storm->faults[server] == SOUND)
        strike(storm, server, 1 + pick(storm, FAULTS - (server < 2 ? 2 : 1)));
    for (server = 0; server < SERVERS; server++)
        if (pick(storm, 3) != 0)
            heal(storm, server);
    /* Servers get the chance to return, but are not waited for. */
    for (uint64_t until = clock_now() + 120 * MILLISECOND; clock_now() < until;)
        crowd_await(storm->crowd, 50);
}

static void count_log(struct storm *storm)
{
    storm->returns += mcring_log_count(storm->farm.mcring, "is up again");
    storm->lapses += mcring_log_count(storm->farm.mcring, LAPSED);
}

/* The proxy ends under load and during an outage, and may start with other servers. Only one server is out,
 * since the promise needs the next run to reach one that has the newest record. */
static void storm_restart(struct storm *storm, bool crashes)
{
    heal_all(storm);
    unsigned server = (unsigned)(storm->members[pick(storm, (unsigned)strlen(storm->members))] - 'a');
    strike(storm, server, CUT);
    storm->crowd->reconnects = true;
    (crashes ? mcring_kill : mcring_stop)(storm->farm.mcring);
    count_log(storm);
    const char *former = storm->members;
    pick_members(storm);
    if (storm->members != former || pick(storm, 2))
        heal(storm, server);
    serve(storm);
}

static void storm_end(struct storm *storm)
{
    heal_all(storm);
    unsigned long hits = storm->crowd->hits;
    WAIT_UNTIL(storm->crowd->hits > hits + KEYS);
    crowd_stop(storm->crowd);
    count_log(storm);
    printf("chaos {%s}: %lu requests, %lu hits, %lu errors, %u returns, %lu stale\n", storm->settings,
           storm->crowd->requests, storm->crowd->hits, storm->crowd->errors, storm->returns,
           storm->crowd->stale);
    fflush(stdout);
}

START_TEST(no_read_is_stale)
{
    struct storm storm = storm_start(variants[_i]);
    for (unsigned step = 1; step <= from_environment("CHAOS_FAULTS", USUAL_FAULTS); step++) {
        storm_step(&storm);
        /* Most runs end cleanly, since for some seconds after a crash no keys move. */
        if (step % STEPS_PER_RUN == 0) {
            storm_restart(&storm, step % (3 * STEPS_PER_RUN) == 0);
        } else if (pick(&storm, 3) == 0) {
            pick_members(&storm);
            reload(&storm);
        }
    }
    storm_end(&storm);
    ck_assert_uint_eq(storm.crowd->stale, 0);
    ck_assert_uint_eq(storm.lapses, 0);
    ck_assert_uint_gt(storm.returns, 0);
    /* A warm-up copies the other application's items too, and a fault in mid-copy can then cost one. */
    if (!strstr(storm.settings, "replicas") && !strstr(storm.settings, "warm_up"))
        drill_expect_foreign_keys(&storm.farm, "ab");
}
END_TEST

START_TEST(without_protection_some_are)
{
    struct storm storm = storm_start("stale_protection: false");
    WAIT_UNTIL((storm_step(&storm), storm.crowd->stale > 0));
    storm_end(&storm);
}
END_TEST

/* ---- With replicas and one fault at a time, conditional commands keep their meaning */

enum { LEDGER_KEYS = 12, LONG_TTL = 1000, WINDOW_TTL = 2 };

struct ledger {
    struct wire *client;
    unsigned locks;                                      /* that have been granted */
    unsigned long least[LEDGER_KEYS], most[LEDGER_KEYS]; /* that each counter can be */
    bool window_has_ended;
};

/* NULL for an error, after which the command may or may not have run. */
static const char *answer_to(struct ledger *ledger, const char *command)
{
    wire_send(ledger->client, "%s", command);
    const char *line = wire_line(ledger->client);
    return strncmp(line, "SERVER_ERROR", strlen("SERVER_ERROR")) == 0 ? NULL : line;
}

static const char *try_lock(struct ledger *ledger, unsigned lock)
{
    return answer_to(ledger, text("add %u-lock 0 %d 1\r\nx\r\n", lock, LONG_TTL));
}

static void audit(struct ledger *ledger)
{
    const char *answer;
    for (unsigned lock = 0; lock < ledger->locks; lock++)
        ck_assert_pstr_ne(try_lock(ledger, lock), "STORED");
    ledger->locks += try_lock(ledger, ledger->locks) != NULL;
    for (unsigned key = 0; key < LEDGER_KEYS; key++) {
        ledger->most[key]++;
        if (!(answer = answer_to(ledger, text("incr %u-counter 1\r\n", key))))
            continue;
        unsigned long value = strtoul(answer, NULL, 10);
        ck_assert_msg(value > ledger->least[key] && value <= ledger->most[key], "counter %u is %s after %lu",
                      key, answer, ledger->least[key]);
        ledger->least[key] = value;
    }
    if (!(answer = answer_to(ledger, "incr window 1\r\n")))
        return;
    bool is_gone = strcmp(answer, "NOT_FOUND") == 0;
    ck_assert_msg(is_gone || !ledger->window_has_ended, "an expired counter is back");
    ledger->window_has_ended = is_gone;
}

static void suffer_one_fault(struct storm *storm, struct ledger *ledger)
{
    unsigned server = pick(storm, SERVERS);
    const char *down = text("server %c is down", 'a' + server),
               *up = text("server %c is up again", 'a' + server);
    unsigned falls = mcring_log_count(storm->farm.mcring, down);
    strike(storm, server, pick(storm, 2) ? CUT : KILLED);
    WAIT_UNTIL((audit(ledger), mcring_log_count(storm->farm.mcring, down) > falls));
    heal(storm, server);
    WAIT_UNTIL((audit(ledger), mcring_log_count(storm->farm.mcring, up) > falls));
}

START_TEST(locks_counters_and_expiry_outlast_single_faults)
{
    struct storm storm = {.farm = farm_prepare(SERVERS, ""), .seed = from_environment("CHAOS_SEED", 1)};
    drill_serve(&storm.farm, "abcd", text("replicas: %d", _i), "--threads 3");
    storm.crowd = crowd_start(storm.farm.address, KEYS, false);
    struct ledger ledger = {.client = storm.farm.client};
    for (unsigned key = 0; key < LEDGER_KEYS; key++)
        wire_ask(ledger.client, text("add %u-counter 0 %d 1\r\n0\r\n", key, LONG_TTL), "STORED\r\n");
    wire_ask(ledger.client, text("add window 0 %d 1\r\n0\r\n", WINDOW_TTL), "STORED\r\n");
    for (unsigned step = 0; step < from_environment("CHAOS_FAULTS", USUAL_FAULTS); step++)
        suffer_one_fault(&storm, &ledger);
    WAIT_UNTIL((audit(&ledger), ledger.window_has_ended));
    crowd_stop(storm.crowd);
    ck_assert_uint_eq(storm.crowd->stale, 0);
    ck_assert_uint_gt(ledger.locks, 1);
    for (unsigned key = 0; key < LEDGER_KEYS; key++) {
        long left = strtol(answer_to(&ledger, text("mg %u-counter t\r\n", key)) + strlen("HD t"), NULL, 10);
        ck_assert_msg(left > 0 && left <= LONG_TTL, "counter %u has %ld seconds left", key, left);
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("chaos");
    TCase *tcase = harness_case(suite, "chaos");
    tcase_set_timeout(tcase, 120 + 2 * from_environment("CHAOS_FAULTS", 0));
    tcase_add_loop_test(tcase, no_read_is_stale, 0, COUNT_OF(variants));
    tcase_add_test(tcase, without_protection_some_are);

    tcase = harness_case(suite, "ledger");
    tcase_set_timeout(tcase, 120 + 2 * from_environment("CHAOS_FAULTS", 0));
    tcase_add_loop_test(tcase, locks_counters_and_expiry_outlast_single_faults, 2, 4);
    return suite;
}
