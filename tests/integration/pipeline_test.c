/* When the first answers of a pipeline leave, while a frozen server holds up the rest. */
#include "frontend/cork.h"
#include "support/harness.h"

static struct cluster cluster;
static const char *quick_get, *quick_answer, *slow_get;

/* With a pipeline's client, these are just enough. */
static void keep_busy(void)
{
    for (int i = 1; i < CORK_LEAST_CLIENTS; i++)
        wire_ask(wire_open(cluster.address), text("mn\r\n%s", slow_get), "MN\r\n");
}

static void start(const char *flags)
{
    cluster = cluster_start(LONG_TIMEOUTS, text("--threads 1 --shutdown-timeout 0 %s", flags));
    const char *key = cluster_key(&cluster, 0, 0);
    quick_get = text("get %s\r\n", key);
    quick_answer = text("%sEND\r\n", value_reply(key, "value"));
    slow_get = text("get %s\r\n", cluster_key(&cluster, 1, 0));
    wire_set(cluster.client, key, "value");
    cache_freeze(cluster.caches[1]);
    keep_busy();
}

/* Returns once the proxy has had the quick server's reply, since another client's follows it. */
static struct wire *send_pipeline(size_t slow_gets)
{
    struct wire *client = wire_open(cluster.address);
    wire_ask(client, "mn\r\n", "MN\r\n");
    wire_send(client, "%s%s", quick_get, text_repeat(slow_get, slow_gets));
    wire_ask(cluster.client, quick_get, quick_answer);
    wire_ask(cluster.client, quick_get, quick_answer);
    return client;
}

START_TEST(a_long_pipelines_answers_leave_together)
{
    start("--batch-wait 600s");
    struct wire *client = send_pipeline(CORK_LEAST_LEFT);
    ck_assert(!wire_has_news(client));
    cache_resume(cluster.caches[1]);
    wire_expect(client, "%s%s", quick_answer, text_repeat("END\r\n", CORK_LEAST_LEFT));
}
END_TEST

START_TEST(a_short_pipelines_answers_do_not_wait)
{
    start("--batch-wait 600s");
    wire_expect(send_pipeline(CORK_LEAST_LEFT - 1), "%s", quick_answer);
}
END_TEST

START_TEST(nothing_waits_once_the_worker_is_no_longer_busy)
{
    start("--batch-wait 600s");
    cache_resume(cluster.caches[1]);
    wire_ask(cluster.client, slow_get, "END\r\n");
    cache_freeze(cluster.caches[1]);
    wire_expect(send_pipeline(20), "%s", quick_answer);
}
END_TEST

START_TEST(an_answer_does_not_wait_for_requests_that_came_later)
{
    start("--batch-wait 600s");
    cache_freeze(cluster.caches[0]);
    struct wire *client = wire_open(cluster.address);
    wire_ask(client, text("mn\r\n%s", quick_get), "MN\r\n");
    wire_send(client, "%s", text_repeat(slow_get, (size_t)2 * CORK_LEAST_LEFT));
    wire_ask(cluster.client, "mn\r\n", "MN\r\n");
    cache_resume(cluster.caches[0]);
    wire_expect(client, "%s", quick_answer);
}
END_TEST

START_TEST(a_slow_server_holds_ready_answers_only_for_the_wait)
{
    static const char *const flags[] = {"", "--batch-wait 0", "--batch-wait 100ms"};
    start(flags[_i]);
    struct wire *first = send_pipeline(20), *second = send_pipeline(20);
    wire_expect(first, "%s", quick_answer);
    wire_expect(second, "%s", quick_answer);
    cache_resume(cluster.caches[1]);
    wire_expect(first, "%s", text_repeat("END\r\n", 20));
}
END_TEST

START_TEST(a_client_may_leave_while_its_answers_wait)
{
    start("--batch-wait 200ms");
    struct wire *leaver = send_pipeline(20), *stayer = send_pipeline(20);
    wire_reset(leaver);
    wire_ask(cluster.client, "mn\r\n", "MN\r\n");
    cache_resume(cluster.caches[1]);
    wire_expect(stayer, "%s%s", quick_answer, text_repeat("END\r\n", 20));
    cache_freeze(cluster.caches[1]);
    keep_busy();
    wire_expect(send_pipeline(20), "%s", quick_answer);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("pipeline");
    TCase *tcase = harness_case(suite, "corking");
    tcase_add_test(tcase, a_long_pipelines_answers_leave_together);
    tcase_add_test(tcase, a_short_pipelines_answers_do_not_wait);
    tcase_add_test(tcase, nothing_waits_once_the_worker_is_no_longer_busy);
    tcase_add_test(tcase, an_answer_does_not_wait_for_requests_that_came_later);
    tcase_add_loop_test(tcase, a_slow_server_holds_ready_answers_only_for_the_wait, 0, 3);
    tcase_add_test(tcase, a_client_may_leave_while_its_answers_wait);
    return suite;
}
