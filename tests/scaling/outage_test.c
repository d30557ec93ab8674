/* What a large outage costs: a million missed writes, and a hundred servers lost at once. */
#include "support/drill.h"
#include "support/harness.h"

#include <stdio.h>

static void store_keys(struct wire *client, unsigned count)
{
    struct buffer sets = {0};
    for (unsigned key = 1; key <= count; key++) {
        buffer_format(&sets, "set %07u-a-usual-cache-key 0 0 1 noreply\r\nv\r\n", key);
        if (key % 1000 != 0)
            continue;
        buffer_append(&sets, SLICE("mn\r\n"));
        wire_send_bytes(client, buffer_bytes(&sets));
        wire_expect_bytes(client, SLICE("MN\r\n"));
        buffer_free(&sets);
    }
}

/* The server that is out is the home of nearly every key. */
START_TEST(debts_for_a_million_keys_fit_where_the_trust_table_did)
{
    enum { KEYS = 1000000, TRUST_TABLE_KIBIBYTES = 133436 /* release 1.0.0's growth in this test */ };
    struct farm farm = farm_prepare(1, "-m 256");
    const char *address = scratch_address(),
               *servers = text("\"%s:1 b\", \"%s:100000 a\"", farm.caches[0]->address, scratch_address());
    farm.admin = scratch_path("control");
    struct mcring *mcring =
        mcring_start(pool_yaml("main", address, LONG_TIMEOUTS "distribution: modula", servers),
                     text("--threads 1 --control-socket %s", farm.admin));
    mcring_await_down(mcring, "a", 1);
    uint64_t before = process_resident_bytes(mcring->process);
    store_keys(wire_open(address), KEYS);
    uint64_t growth = (process_resident_bytes(mcring->process) - before) / 1024;
    unsigned debts = drill_metric(&farm, "pool_trust_table_keys");
    printf("%u debts: %ju KiB\n", debts, (uintmax_t)growth);
    fflush(stdout);
    ck_assert_uint_gt(debts, KEYS - KEYS / 1000);
    ck_assert_uint_le(growth, TRUST_TABLE_KIBIBYTES);
}
END_TEST

/* Timeouts and probes are the default ones, which a stall of the proxy would overrun. */
START_TEST(losing_100_of_1000_servers_ejects_only_those)
{
    enum { SERVERS = 1000, LOST = 100, EACH = 10 };
    struct cache *caches[SERVERS];
    struct farm farm = {.address = scratch_address(), .admin = scratch_path("control")};
    const char *servers = "";
    for (unsigned i = 0; i < SERVERS; i++) {
        caches[i] = cache_start_at(scratch_path(text("%u.sock", i)),
                                   "-m 2 -I 512k -o "
                                   "slab_chunk_max=256,hashpower=12,no_lru_maintainer,no_lru_crawler,no_"
                                   "hashexpand,no_slab_reassign");
        servers = text("%s\"%s:1\", ", servers, caches[i]->address);
    }
    farm.mcring = mcring_start(pool_yaml("main", farm.address, "", servers),
                               text("--state-dir %s --control-socket %s", scratch_path("state"), farm.admin));
    struct wire *client = wire_open(farm.address);
    store_keys(client, EACH * SERVERS);
    for (unsigned i = 0; i < LOST; i++)
        process_signal(caches[i]->process, SIGKILL);
    uint64_t start = clock_now();
    store_keys(client, EACH * SERVERS);
    drill_await_up(&farm, SERVERS - LOST);
    /* With a thousand servers on a few cores, some writes can wait longer than they may. */
    uint64_t failed = (uint64_t)drill_metric(&farm, "pool_failed_requests_total");
    printf("%d of %d servers ejected within %.1f s, and %ju of %d writes failed meanwhile\n", LOST, SERVERS,
           (double)(clock_now() - start) / SECOND, (uintmax_t)failed, EACH * SERVERS);
    store_keys(client, EACH * SERVERS);
    ck_assert_uint_eq(drill_metric(&farm, "server_ejections_total"), LOST);
    ck_assert_uint_eq(drill_metric(&farm, "pool_failed_requests_total"), failed);
    mcring_stop(farm.mcring);
    ck_assert_uint_eq(text_count(file_read(scratch_path("state/state.json")), "\\nserver "), LOST);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("outage");
    tcase_add_test(harness_case(suite, "debts"), debts_for_a_million_keys_fit_where_the_trust_table_did);
    tcase_add_test(harness_case(suite, "ejections"), losing_100_of_1000_servers_ejects_only_those);
    return suite;
}
