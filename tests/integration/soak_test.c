/* Rounds of mixed protocols, abrupt disconnects, outages and reloads must leave memory and descriptors as
 * they found them. SOAK_ROUNDS in the environment makes a longer run. */
#include "support/farm.h"
#include "support/harness.h"
#include "support/packets.h"
#include "support/secure.h"

#include <stdio.h>
#include <stdlib.h>

/* A sanitizer keeps freed memory aside, and finds leaks by itself when the proxy exits. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define MEASURES_MEMORY false
#else
#define MEASURES_MEMORY true
#endif

#define OPEN                \
    LONG_TIMEOUTS EXCLUSIVE \
        "preconnect: true, server_tls: true, server_tls_ca_file: ca.pem, server_auth_file: users, "
#define LOCKED OPEN "auth_file: users, tls_cert_file: host.pem, tls_key_file: host.key, "

enum { USUAL_ROUNDS = 24, CLIENTS = 12, REQUESTS = 100, VALUE_MAX = 20000, MEMORY_SLACK = 3 << 20 };

struct soak {
    struct farm farm;
    const char *tunnel, *filler;
    unsigned seed;
};

static void write_request(struct soak *soak, struct buffer *out, bool binary)
{
    char key[16];
    int kind = rand_r(&soak->seed) % 4,
        length = rand_r(&soak->seed) % (rand_r(&soak->seed) % 10 ? 100 : VALUE_MAX);
    snprintf(key, sizeof key, "%d-key", rand_r(&soak->seed) % 200);
    if (binary && kind == 0)
        message_write(out, MESSAGE(OP_SETQ, .key = slice_of(key), .extras = PLAIN_ITEM,
                                   .value = {soak->filler, (size_t)length}));
    else if (binary)
        message_write(out, MESSAGE(kind == 1 ? OP_DELETEQ : OP_GETKQ, .key = slice_of(key)));
    else if (kind == 0)
        buffer_format(out, "set %s 0 0 %d\r\n%.*s\r\n", key, length, length, soak->filler);
    else
        buffer_format(out, "%s %s%s\r\n",
                      kind == 1   ? "md"
                      : kind == 2 ? "mg"
                                  : "get 1-key",
                      key, kind == 2 ? " v q" : "");
}

/* A client that is to vanish sends only the start of its pipeline, cut anywhere. */
static struct wire *start_client(struct soak *soak, bool locked, bool binary, bool vanishes)
{
    struct wire *wire = wire_open(locked ? soak->tunnel : soak->farm.address);
    struct buffer out = {0};
    if (locked && binary)
        message_write(&out, MESSAGE(OP_AUTH, .key = SLICE("PLAIN"), .value = SLICE("\0user\0secret")));
    else if (locked)
        buffer_append(&out, SLICE("set login 0 0 11\r\nuser secret\r\n"));
    for (int i = 0; i < REQUESTS; i++)
        write_request(soak, &out, binary);
    if (binary)
        message_write(&out, MESSAGE(OP_VERSION));
    else
        buffer_append(&out, SLICE("stats\r\nmn\r\nversion\r\n"));
    size_t length = vanishes ? (size_t)rand_r(&soak->seed) % buffer_length(&out) : buffer_length(&out);
    wire_send_bytes(wire, (struct slice){out.memory, length});
    buffer_free(&out);
    return wire;
}

static bool has_been_answered(const struct wire *wire)
{
    struct slice got = buffer_bytes(&wire->input), version = SLICE("1.6.18");
    size_t tail = MIN(got.length, version.length + 2);
    return memmem(slice_end(got) - tail, tail, version.data, version.length) != NULL;
}

static void run_round(struct soak *soak, unsigned round)
{
    bool locked = round % 2;
    char victim = (char)('a' + round % 3);
    struct wire *clients[CLIENTS];
    farm_reload(&soak->farm, round % 4 == 1 ? "abcd" : "abc", locked ? LOCKED : OPEN);
    for (int i = 0; i < CLIENTS; i++)
        clients[i] = start_client(soak, locked, i % 2, i % 3 == 0);
    struct wire *stranger = wire_open(soak->farm.address);
    wire_offer(stranger, SLICE("\x16\x03\x01")); /* the start of a handshake */
    farm_cut(&soak->farm, victim);
    for (int i = 0; i < CLIENTS; i++) {
        while (i % 3 != 0 && !has_been_answered(clients[i]))
            ck_assert_msg(wire_receive(clients[i]), "round %u: client %d was not answered", round, i);
        wire_reset(clients[i]);
    }
    wire_reset(stranger);
    farm_mend(&soak->farm, victim);
    ck_assert_ptr_null(strstr(mcring_log(soak->farm.mcring), "error:"));
    ck_assert_int_eq(truncate(soak->farm.mcring->process->log, 0), 0);
}

START_TEST(memory_and_descriptors_stay_flat)
{
    unsigned rounds =
        getenv("SOAK_ROUNDS") ? (unsigned)strtoul(getenv("SOAK_ROUNDS"), NULL, 10) : USUAL_ROUNDS;
    certify_authority("ca");
    certify("host", "ca", "IP:127.0.0.1", 30);
    const char *flags = text("%s -Y %s", cache_tls_flags("host"), scratch_write("users", "user:secret\n"));
    struct soak soak = {.farm = farm_prepare(4, flags), .filler = text_repeat("x", VALUE_MAX)};
    farm_serve(&soak.farm, "abc", OPEN, "");
    soak.tunnel = tunnel_start(soak.farm.address, "ca", NULL, "");
    const struct process *proxy = soak.farm.mcring->process;
    keys_store(soak.farm.client, "v");

    /* Each worker has a connection to each server, and so do the probes. */
    unsigned descriptors = process_descriptors(proxy), most_connections = 3 * 4;
    uint64_t warm = 0;
    for (unsigned round = 0; round < rounds; round++) {
        run_round(&soak, round);
        if (round == rounds / 2)
            warm = process_resident_bytes(proxy);
    }
    WAIT_UNTIL(wire_stat(soak.farm.client, "curr_connections") == 1);
    WAIT_UNTIL(process_descriptors(proxy) <= descriptors + most_connections);
    uint64_t last = process_resident_bytes(proxy);
    printf("soak: %u rounds; %ju KiB resident halfway and %ju KiB at the end; descriptors from %u to %u\n",
           rounds, (uintmax_t)warm >> 10, (uintmax_t)last >> 10, descriptors, process_descriptors(proxy));
    ck_assert(!MEASURES_MEMORY || last < warm + MEMORY_SLACK);
}
END_TEST

/* Each starts something of 256 MiB. The refusal comes while most of it is still to be sent. */
START_TEST(input_past_a_limit_is_refused_under_a_memory_cap)
{
    const struct slice openings[] = {SLICE("get "), SLICE("set k 0 0 268435456\r\n"),
                                     SLICE("ms k 268435456\r\n"),
                                     SLICE("\x80\x0e\0\1\0\0\0\0\x10\0\0\1\0\0\0\0\0\0\0\0\0\0\0\0k")};
    const char *address = scratch_address(), *servers = text("\"%s\"", cache_start("")->address);
    mcring_start_after(MEASURES_MEMORY ? "ulimit -s 2048; ulimit -d 65536;" : "",
                       pool_yaml("main", address, LONG_TIMEOUTS "max_line_length: 1MiB", servers), "");
    struct slice mebibyte = slice_of(text_repeat("x", 1 << 20));
    for (size_t i = 0; i < COUNT_OF(openings); i++) {
        struct wire *client = wire_open(address);
        wire_send_bytes(client, openings[i]);
        for (int sent = 0; sent < 128; sent++) {
            wire_send_bytes(client, mebibyte);
            if (sent == 1)
                WAIT_UNTIL(wire_has_news(client));
        }
        if (i < 3)
            wire_expect_prefix(client,
                               i == 0 ? "CLIENT_ERROR line too long" : "SERVER_ERROR object too large");
        else
            ck_assert_uint_eq(message_receive(client).status, 3);
    }
    wire_set(wire_open(address), "k", "v");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("soak");
    TCase *tcase = harness_case(suite, "soak");
    if (getenv("SOAK_ROUNDS"))
        tcase_set_timeout(tcase, 0);
    tcase_add_test(tcase, memory_and_descriptors_stay_flat);
    tcase_add_test(tcase, input_past_a_limit_is_refused_under_a_memory_cap);
    return suite;
}
