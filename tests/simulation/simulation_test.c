/* SCHEDULES and SEED choose how many schedules are run, and the first. With TRACE set, each is told in full,
 * with ETCD set, each has a cluster, and with DURABLE set, each that can checks that no item is lost. */
#include "simulation/clients.h"
#include "simulation/events.h"
#include "simulation/schedule.h"
#include "unit/suite.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static uint64_t setting(const char *name, uint64_t fallback)
{
    return getenv(name) ? strtoull(getenv(name), NULL, 10) : fallback;
}

static uint64_t running_seed;

static void on_abort(int number)
{
    (void)number;
    dprintf(STDOUT_FILENO, "SEED=%ju: an invariant is broken\n", (uintmax_t)running_seed);
}

START_TEST(no_schedule_breaks_the_promise)
{
    uint64_t first = setting("SEED", 1), count = setting("SCHEDULES", 3000), failed = 0;
    is_traced = getenv("TRACE");
    setvbuf(stdout, NULL, _IOLBF, 0);
    sigaction(SIGABRT, &(struct sigaction){.sa_handler = on_abort}, NULL);
    for (uint64_t seed = first; seed < first + count; seed++) {
        const char *failure = schedule_run(running_seed = seed);
        if (failure && failed++ < 20)
            printf("SEED=%ju: %s\n", (uintmax_t)seed, failure);
    }
    printf("%ju schedules, %ju failed: %ju reads with %ju hits, %ju writes with %ju errors\n",
           (uintmax_t)count, (uintmax_t)failed, (uintmax_t)client_tally.reads, (uintmax_t)client_tally.hits,
           (uintmax_t)client_tally.writes, (uintmax_t)client_tally.errors);
    ck_assert_uint_eq(failed, 0);
    ck_assert_uint_gt(client_tally.hits, client_tally.reads / 4);
}
END_TEST

/* Situations too rare for a short run to meet. */
static const uint64_t rare_seeds[] = {
    11979,  /* a stalled write lands on a server that has been removed and added again */
    31903,  /* a flush through a proxy that has not yet heard of a server's return */
    132800, /* a proxy is lost just before a warm-up begins, and comes back before it has been excluded */
    538164, /* a conditional write lands late, while a proxy still takes its crashed last run for company */
    595679, /* a server that is out is to be drained, just as another proxy turns up */
    604679, /* a proxy reads a new view before it has noticed that etcd has lost its data */
    768047, /* an excluded proxy follows views before it has noticed that its lease has ended */
};

START_TEST(no_rare_schedule_breaks_the_promise)
{
    ck_assert_pstr_eq(schedule_run(rare_seeds[_i]), NULL);
}
END_TEST

/* The same, among those that ETCD=1 gives. */
static const uint64_t rare_cluster_seeds[] = {
    32870,  /* etcd loses its data while the answer to a resignation is on its way */
    33321,  /* a replica stalls while two proxies set one key */
    67882,  /* a proxy without etcd finds a quorum in the one server that the leader could not reach */
    104383, /* a replica restarts, and a stamp rather than a probe opens the next connection */
    142769, /* a stand-in is filled from a replica that a delete has yet to reach */
    147042, /* a replica decides an `add` and dies, just as another proxy has stored the key */
    363430, /* etcd and the stamps are lost, and a proxy with other servers founds the cluster anew */
};

START_TEST(no_rare_cluster_breaks_the_promise)
{
    setenv("ETCD", "1", true);
    ck_assert_pstr_eq(schedule_run(rare_cluster_seeds[_i]), NULL);
}
END_TEST

START_TEST(a_seed_replays_exactly)
{
    uint64_t digests[20];
    for (uint64_t seed = 0; seed < COUNT_OF(digests); seed++) {
        schedule_run(seed);
        digests[seed] = events_digest();
    }
    for (uint64_t seed = COUNT_OF(digests); seed-- > 0;) {
        schedule_run(seed);
        ck_assert_uint_eq(events_digest(), digests[seed]);
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("simulation");
    TCase *cases = tcase_create("simulation");
    tcase_set_timeout(cases, 0);
    tcase_add_test(cases, no_schedule_breaks_the_promise);
    tcase_add_loop_test(cases, no_rare_schedule_breaks_the_promise, 0, COUNT_OF(rare_seeds));
    tcase_add_loop_test(cases, no_rare_cluster_breaks_the_promise, 0, COUNT_OF(rare_cluster_seeds));
    tcase_add_test(cases, a_seed_replays_exactly);
    suite_add_tcase(suite, cases);
    return suite;
}
