/* Readers of a large hot value share its fetches, and small requests pass long transfers. */
#include "support/harness.h"

enum { SIZE = 100000, LONG = 400000, READS = 40 };

struct scene {
    struct cache *cache;
    struct mcring *mcring;
    const char *address;
    struct wire *client, *other;
};

static struct scene start_before(const char *server)
{
    struct scene scene = {.address = scratch_address()};
    scene.mcring = mcring_start(
        pool_yaml("main", scene.address, LONG_TIMEOUTS "probe_interval: 50", text("\"%s:1 a\"", server)),
        "--threads 1");
    scene.client = wire_open(scene.address);
    scene.other = wire_open(scene.address);
    return scene;
}

static char *filled(char letter, size_t size)
{
    return memset(scratch_zeroed(size + 1), letter, size);
}

static void expect_value(struct wire *wire, const char *key, const char *value)
{
    wire_expect(wire, "%sEND\r\n", value_reply(key, value));
}

static void read_often(struct wire *wire, const char *value)
{
    for (int i = 0; i < READS; i++) {
        wire_send(wire, "get hot\r\n");
        expect_value(wire, "hot", value);
    }
}

static struct scene start_hot(const char *cache_flags)
{
    struct cache *cache = cache_start(cache_flags);
    struct scene scene = start_before(cache->address);
    scene.cache = cache;
    wire_set(scene.client, "hot", filled('a', SIZE));
    read_often(scene.client, filled('a', SIZE));
    return scene;
}

START_TEST(a_hot_value_is_fetched_a_few_times_and_has_the_servers_token)
{
    struct scene scene = start_hot("");
    ck_assert_uint_lt(cache_stat(scene.cache, "bytes_written"), (uint64_t)SIZE * READS / 2);
    struct wire *direct = wire_open(scene.cache->address);
    wire_send(direct, "gets hot\r\n");
    const char *with_token = wire_until(direct, "END\r\n");
    wire_send(scene.client, "get hot\r\ngets hot\r\nget hot\r\n");
    expect_value(scene.client, "hot", filled('a', SIZE));
    wire_expect(scene.client, "%s", with_token);
    expect_value(scene.client, "hot", filled('a', SIZE));
}
END_TEST

START_TEST(changes_past_the_proxy_show_at_once)
{
    struct scene scene = start_hot(_i == 0 ? "" : "-C");
    struct wire *direct = wire_open(scene.cache->address);
    wire_set(direct, "hot", filled('b', SIZE));
    read_often(scene.client, filled('b', SIZE));
    wire_ask(direct, "touch hot -1\r\n", "TOUCHED\r\n"); /* which keeps the token */
    wire_ask(scene.client, "get hot\r\n", "END\r\n");
}
END_TEST

START_TEST(a_pipeline_on_a_hot_key_keeps_its_order)
{
    struct scene scene = start_hot("");
    wire_set(wire_open(scene.cache->address), "hot", filled('b', SIZE));
    wire_send(scene.client, "get hot\r\ndelete hot\r\nget hot\r\n%sget hot\r\n",
              set_command("hot", filled('c', SIZE)));
    expect_value(scene.client, "hot", filled('b', SIZE));
    wire_expect(scene.client, "DELETED\r\nEND\r\nSTORED\r\n");
    expect_value(scene.client, "hot", filled('c', SIZE));
}
END_TEST

/* All the answers of one fetch are made at once. The `touch` has them fetched rather than checked. */
START_TEST(one_fetch_answers_a_bounded_amount)
{
    enum { LARGE = 1000000, READERS = 4 * 16 };
    struct scene scene = start_hot("");
    const char *value = filled('b', LARGE);
    struct wire *readers[READERS];
    for (int i = 0; i < READERS; i++)
        wire_ask(readers[i] = wire_open(scene.address), "mn\r\n", "MN\r\n");
    wire_set(scene.client, "hot", value);
    read_often(scene.client, value);
    uint64_t before = cache_stat(scene.cache, "bytes_written");
    cache_freeze(scene.cache);
    wire_send(scene.client, "touch hot 0\r\n");
    for (int i = 0; i < READERS; i++)
        wire_send(readers[i], "get hot\r\n");
    wire_ask(scene.other, "mn\r\n", "MN\r\n");
    wire_send(scene.client, "touch hot 0\r\n");
    wire_ask(scene.other, "mn\r\nmn\r\n", "MN\r\nMN\r\n");
    cache_resume(scene.cache);
    for (int i = 0; i < READERS; i++)
        expect_value(readers[i], "hot", value);
    ck_assert_uint_ge(cache_stat(scene.cache, "bytes_written") - before, 2 * (uint64_t)LARGE);
}
END_TEST

START_TEST(a_flush_ends_a_kept_copy)
{
    struct scene scene = start_hot("");
    wire_ask(scene.other, "flush_all\r\n", "OK\r\n");
    wire_ask(scene.client, "get hot\r\n", "END\r\n");
    wire_set(scene.other, "hot", filled('b', SIZE));
    read_often(scene.client, filled('b', SIZE));
}
END_TEST

static void send_hit(struct wire *server, char letter)
{
    wire_send(server, "VALUE hot 0 %d 7\r\n%s\r\nEND\r\n", SIZE, filled(letter, SIZE));
}

/* Only a script can hold a reply back, and give two values one token. */
START_TEST(no_reader_gets_an_earlier_reply_or_a_copy_from_another_connection)
{
    struct backend *backend = backend_start();
    struct scene scene = start_before(backend->address);
    const char *value = filled('a', SIZE), *hit = value_reply("hot", value);
    wire_send(scene.client, "get hot hot hot hot\r\n");
    struct wire *server = backend_accept(backend);
    wire_expect(server, "get hot hot hot hot\r\n");
    wire_send(server, "%s%s%s%sEND\r\n", hit, hit, hit, hit);
    wire_until(scene.client, "END\r\n");

    wire_send(scene.client, "get hot hot\r\n");
    wire_expect(server, "gets hot\r\n");
    wire_send(scene.other, "get hot\r\nget behind\r\n");
    struct wire *third = wire_open(scene.address);
    wire_ask(third, "mn\r\n", "MN\r\n");
    wire_ask(third, "mn\r\n", "MN\r\n"); /* by now the proxy has read those */
    send_hit(server, 'a');
    wire_expect(server, "get behind\r\n");
    wire_send(server, "END\r\n");
    wire_expect(scene.client, "%s%sEND\r\n", hit, hit);
    wire_expect(server, "me hot\r\n");
    wire_send(server, "ME hot exp=-1 la=0 cas=7 fetch=yes cls=1 size=1\r\n");
    wire_expect(scene.other, "%sEND\r\nEND\r\n", hit);

    wire_send(scene.other, "get behind\r\n");
    wire_expect(server, "get behind\r\n");
    wire_close(server);
    wire_expect(scene.other, "END\r\n");
    wire_send(scene.client, "get hot\r\n");
    server = backend_accept(backend);
    wire_expect(server, "gets hot\r\n");
    send_hit(server, 'b');
    expect_value(scene.client, "hot", filled('b', SIZE));
}
END_TEST

/* The script stops in the middle of a long value, so whatever is answered meanwhile has passed it. Gives the
 * server's ends of the two lanes. */
static struct scene hold_up_a_small_get(struct wire **first, struct wire **second)
{
    struct backend *backend = backend_start();
    struct scene scene = start_before(backend->address);
    wire_send(scene.client, "get long\r\n");
    wire_expect(*first = backend_accept(backend), "get long\r\n");
    wire_send(scene.other, "get small\r\n");
    wire_expect(*first, "get small\r\n");
    wire_send(*first, "VALUE long 0 %d\r\n", LONG);
    wire_expect(*second = backend_accept(backend), "get small\r\n");
    return scene;
}

START_TEST(small_requests_pass_a_long_transfer_and_those_on_its_key_do_not)
{
    struct wire *first, *second;
    struct scene scene = hold_up_a_small_get(&first, &second);
    wire_send(second, "%sEND\r\n", value_reply("small", "x"));
    expect_value(scene.other, "small", "x");
    wire_send(scene.other, "delete small\r\n");
    wire_expect(second, "delete small\r\n");
    wire_send(second, "DELETED\r\n");
    wire_expect(scene.other, "DELETED\r\n");

    struct wire *writer = wire_open(scene.address);
    wire_send(writer, "delete long\r\nget next\r\n");
    wire_expect(first, "delete long\r\nget next\r\n");
    wire_send(first, "%s\r\nEND\r\n%sEND\r\nDELETED\r\nEND\r\n", filled('a', LONG),
              value_reply("small", "y"));
    expect_value(scene.client, "long", filled('a', LONG));
    wire_expect(writer, "DELETED\r\nEND\r\n");
    wire_ask(scene.other, "mn\r\n", "MN\r\n");
    wire_expect_end(second);
}
END_TEST

START_TEST(a_read_whose_lane_fails_is_served_on_the_first)
{
    struct wire *first, *second;
    struct scene scene = hold_up_a_small_get(&first, &second);
    wire_close(second);
    wire_send(first, "%s\r\nEND\r\nEND\r\n", filled('a', LONG));
    wire_expect(first, "get small\r\n");
    wire_send(first, "%sEND\r\n", value_reply("small", "x"));
    expect_value(scene.other, "small", "x");
}
END_TEST

START_TEST(clients_of_all_sizes_read_their_own_writes)
{
    enum { CLIENTS = 6, ROUNDS = 15 };
    struct cache *cache = cache_start("");
    struct scene scene = start_before(cache->address);
    struct wire *clients[CLIENTS];
    for (int i = 0; i < CLIENTS; i++)
        clients[i] = wire_open(scene.address);
    for (int round = 0; round < ROUNDS; round++) {
        const char *values[CLIENTS];
        for (int i = 0; i < CLIENTS; i++) {
            values[i] = filled((char)('a' + round), (i + round) % 3 == 0 ? LONG : 10);
            const char *key = text("key-%d", i), *get = text("get %s\r\n", key);
            wire_send(clients[i], "%s%s%s%s%s%sdelete %s\r\n%s", set_command(key, values[i]), get, get, get,
                      get, get, key, get);
        }
        for (int i = 0; i < CLIENTS; i++) {
            wire_expect(clients[i], "STORED\r\n");
            for (int read = 0; read < 5; read++)
                expect_value(clients[i], text("key-%d", i), values[i]);
            wire_expect(clients[i], "DELETED\r\nEND\r\n");
        }
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("large values");
    TCase *tcase = harness_case(suite, "sharing");
    tcase_add_test(tcase, a_hot_value_is_fetched_a_few_times_and_has_the_servers_token);
    tcase_add_loop_test(tcase, changes_past_the_proxy_show_at_once, 0, 2);
    tcase_add_test(tcase, a_pipeline_on_a_hot_key_keeps_its_order);
    tcase_add_test(tcase, one_fetch_answers_a_bounded_amount);
    tcase_add_test(tcase, a_flush_ends_a_kept_copy);
    tcase_add_test(tcase, no_reader_gets_an_earlier_reply_or_a_copy_from_another_connection);
    tcase = harness_case(suite, "lanes");
    tcase_add_test(tcase, small_requests_pass_a_long_transfer_and_those_on_its_key_do_not);
    tcase_add_test(tcase, a_read_whose_lane_fails_is_served_on_the_first);
    tcase_add_test(tcase, clients_of_all_sizes_read_their_own_writes);
    return suite;
}
