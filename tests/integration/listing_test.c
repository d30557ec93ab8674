/* Listings are read as each release of memcached frames them, and background jobs send no release a command
 * that it lacks. */
#include "net/listing.h"
#include "support/farm.h"
#include "support/harness.h"
#include "support/mimic.h"

#include <inttypes.h>
#include <sys/eventfd.h>

#define KEYS_AND_TOKENS "a=1 END=2 OK=3 "

static const char *const keys[] = {"a", "END", "OK", NULL}, *const no_keys[] = {NULL};

static void close_at_end(void *connection)
{
    blocking_close(connection);
}

static struct blocking *connect_to(const char *where)
{
    struct blocking *connection = scratch_zeroed(sizeof *connection);
    struct address address;
    struct endpoint endpoint;
    ck_assert(!address_parse(where, &address) && !address_resolve(&address, &endpoint));
    ck_assert(blocking_open(connection, &endpoint, PATIENCE / MILLISECOND, -1) &&
              blocking_greet(connection, NULL, NULL));
    scratch_defer(close_at_end, connection);
    return connection;
}

static bool note(void *context, struct slice key, struct item_metadata metadata)
{
    const char **seen = context;
    *seen = text("%s%s=%" PRIu64 " ", *seen, text_of(key), metadata.token);
    return true;
}

static bool note_one(void *context, struct slice key, struct item_metadata metadata)
{
    return !note(context, key, metadata);
}

/* The keys, or else what went wrong. */
static const char *list(struct blocking *connection, uint64_t patience)
{
    const char *seen = "";
    return listing_read(connection, patience, note, &seen) ? seen : connection->error;
}

static void expect_in_step(struct blocking *connection)
{
    struct reply reply;
    buffer_append(&connection->output, SLICE("stats\r\n"));
    ck_assert_msg(blocking_reply(connection, &reply), "%s", connection->error);
    ck_assert_ptr_nonnull(memmem(reply.bytes.data, reply.bytes.length, "STAT curr_items ", 16));
}

static const struct {
    const char *release;
    unsigned busy, locked, walks;
} releases[] = {
    {"1.4.34", 2, 0, 2}, {"1.5.3", 0, 0, 2},  {"1.5.4", 0, 0, 2},  {"1.6.8", 2, 0, 2},  {"1.6.9", 0, 0, 1},
    {"1.6.18", 2, 0, 1}, {"1.6.28", 1, 2, 1}, {"1.6.43", 0, 0, 1}, {"1.6.45", 1, 2, 1},
};

START_TEST(each_release_is_listed)
{
    struct mimic script = {.release = releases[_i].release,
                           .keys = keys,
                           .busy = releases[_i].busy,
                           .locked = releases[_i].locked};
    struct blocking *connection = connect_to(mimic_start(&script)->address);
    ck_assert_pstr_eq(list(connection, PATIENCE), text_repeat(KEYS_AND_TOKENS, releases[_i].walks));
    expect_in_step(connection);

    script.keys = no_keys;
    connection = connect_to(mimic_start(&script)->address);
    ck_assert_pstr_eq(list(connection, PATIENCE), "");
    expect_in_step(connection);
}
END_TEST

START_TEST(a_listing_that_breaks_off_is_a_failure)
{
    struct mimic script = {.release = releases[_i].release, .keys = keys, .hangs_up = true};
    ck_assert_pstr_eq(list(connect_to(mimic_start(&script)->address), PATIENCE), "it closed the connection");
}
END_TEST

START_TEST(the_wait_for_a_busy_crawler_ends)
{
    struct mimic *mimic =
        mimic_start(&(struct mimic){.release = "1.6.45", .keys = keys, .locked = UINT32_MAX});
    ck_assert_pstr_eq(list(connect_to(mimic->address), 200 * MILLISECOND), "its LRU crawler stayed busy");
    struct blocking *connection = connect_to(mimic->address);
    connection->cancel = eventfd(1, EFD_CLOEXEC);
    ck_assert_pstr_eq(list(connection, PATIENCE), "the proxy is stopping");
}
END_TEST

START_TEST(an_old_release_is_never_hung_up_on)
{
    struct blocking *connection =
        connect_to(mimic_start(&(struct mimic){.release = "1.5.3", .keys = keys})->address);
    const char *seen = "";
    ck_assert(listing_sample(connection, PATIENCE, note_one, &seen));
    ck_assert_pstr_eq(seen, "a=1 ");
    expect_in_step(connection);
}
END_TEST

static void expect_only_a_sample(const char *address, const char *sample)
{
    ck_assert_ptr_nonnull(strstr(list(connect_to(address), PATIENCE), "with its LRU crawler on"));
    const char *seen = "";
    ck_assert(listing_sample(connect_to(address), PATIENCE, note, &seen));
    ck_assert_pstr_eq(seen, sample);
}

START_TEST(a_server_without_metadump_gives_only_a_sample)
{
    expect_only_a_sample(mimic_start(&(struct mimic){.release = "1.4.15", .keys = keys})->address,
                         "a=0 END=0 OK=0 ");
    expect_only_a_sample(mimic_start(&(struct mimic){.release = "1.4.33", .keys = keys})->address,
                         "a=0 END=0 OK=0 ");
    struct cache *cache = cache_start("-o no_lru_crawler,no_lru_maintainer");
    struct wire *wire = wire_open(cache->address);
    wire_set(wire, "a[1]", "x");
    wire_set(wire, "large", text_repeat("x", 5000));
    expect_only_a_sample(cache->address, "a[1]=0 large=0 ");
}
END_TEST

START_TEST(a_real_server_gives_keys_and_their_tokens)
{
    struct cache *cache = cache_start(_i ? "-C" : "");
    struct blocking *connection = connect_to(cache->address);
    ck_assert_pstr_eq(list(connection, PATIENCE), "");
    struct wire *wire = wire_open(cache->address);
    wire_ask(wire, "ms /yAKKyU= 1 b\r\nx\r\nms /yAKKyU= 1 b\r\ny\r\n", "HD\r\nHD\r\n");
    wire_send(wire, "mg /yAKKyU= b c\r\n");
    ck_assert_pstr_eq(list(connection, PATIENCE), text("\xff \n+%%=%s ", wire_line(wire) + strlen("HD c")));
    expect_in_step(connection);
}
END_TEST

static const char *const before_meta[] = {"1.4.15", "1.5.22", "1.6.9"};

START_TEST(a_warm_up_sends_no_value_to_an_old_server)
{
    const char *settings = LONG_TIMEOUTS EXCLUSIVE "warm_up: true", *address = scratch_address();
    struct cache *cache = cache_start("");
    struct mimic *old = mimic_start(&(struct mimic){.release = before_meta[_i], .keys = no_keys});
    struct mcring *mcring = mcring_start(pool_yaml("main", address, settings, cache->address), "");
    keys_store(wire_open(address), "flush_all");
    mcring_write_config(mcring,
                        pool_yaml("main", address, settings, text("%s, %s", cache->address, old->address)));
    mcring_signal(mcring, SIGHUP);
    mcring_await(mcring, "could not be filled: copying needs memcached 1.6.10 or later", 1);
    ck_assert_uint_eq(old->unknown, 0);
}
END_TEST

/* Before 1.6.9 a listing can miss items, so it could not show that none is left to hide. */
static const struct {
    const char *release;
    bool is_swept;
} sweeps[] = {{"1.4.39", false}, {"1.5.22", false}, {"1.6.9", true}};

START_TEST(an_old_server_is_swept_only_if_its_listing_is_whole)
{
    const char **many = scratch_zeroed(101 * sizeof *many), *address = scratch_address();
    for (int i = 0; i < 100; i++)
        many[i] = text("%d-key", i);
    struct mimic *old = mimic_start(&(struct mimic){.release = sweeps[_i].release, .keys = many});
    struct cache *cache = cache_start("");
    keys_store(wire_open(cache->address), "left over");
    struct mcring *mcring =
        mcring_start(pool_yaml("main", address, LONG_TIMEOUTS EXCLUSIVE, old->address), "");
    mcring_write_config(mcring, pool_yaml("main", address, LONG_TIMEOUTS EXCLUSIVE,
                                          text("%s, %s", old->address, cache->address)));
    mcring_signal(mcring, SIGHUP);
    mcring_await(mcring, text("server %s was swept of", cache->address), 1);
    if (sweeps[_i].is_swept)
        mcring_await(mcring, text("server %s was swept of", old->address), 1);
    ck_assert_uint_eq(old->deletes > 0, sweeps[_i].is_swept);
    ck_assert_uint_eq(old->unknown, 0);
}
END_TEST

START_TEST(the_proxys_own_keys_are_left_out)
{
    static const char *const mixed[] = {"mcring:ring:1", "k", NULL};
    struct mimic *mimic = mimic_start(&(struct mimic){.release = "1.6.18", .keys = mixed});
    ck_assert_pstr_eq(list(connect_to(mimic->address), PATIENCE), "k=2 ");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("listings");
    TCase *tests = harness_case(suite, "listings");
    tcase_add_loop_test(tests, each_release_is_listed, 0, COUNT_OF(releases));
    tcase_add_loop_test(tests, a_listing_that_breaks_off_is_a_failure, 0, COUNT_OF(releases));
    tcase_add_test(tests, the_proxys_own_keys_are_left_out);
    tcase_add_test(tests, the_wait_for_a_busy_crawler_ends);
    tcase_add_test(tests, an_old_release_is_never_hung_up_on);
    tcase_add_test(tests, a_server_without_metadump_gives_only_a_sample);
    tcase_add_loop_test(tests, a_real_server_gives_keys_and_their_tokens, 0, 2);
    tcase_add_loop_test(tests, a_warm_up_sends_no_value_to_an_old_server, 0, COUNT_OF(before_meta));
    tcase_add_loop_test(tests, an_old_server_is_swept_only_if_its_listing_is_whole, 0, COUNT_OF(sweeps));
    return suite;
}
