/* Prints what one job costs a fresh proxy at a usual size, at ten times that, and at a hundred times:
 * CPU time, and the growth of its peak memory. Every answer is checked, and no figure is. */
#include "support/harness.h"
#include "support/packets.h"

#include <stdio.h>
#include <stdlib.h>

struct job {
    struct buffer request, answer;
    unsigned servers;
    bool drips; /* each byte is sent by itself */
};

static void multiget(struct job *job, unsigned keys)
{
    buffer_append(&job->request, SLICE("get"));
    for (unsigned i = 0; i < keys; i++)
        buffer_format(&job->request, " %u-key", i);
    buffer_append(&job->request, SLICE("\r\n"));
    buffer_append(&job->answer, SLICE("END\r\n"));
}

static void text_pipeline(struct job *job, unsigned depth)
{
    for (unsigned i = 0; i < depth; i++) {
        buffer_format(&job->request, "set %u-key 0 0 1\r\nv\r\n", i);
        buffer_append(&job->answer, SLICE("STORED\r\n"));
    }
}

static void binary_pipeline(struct job *job, unsigned depth)
{
    for (unsigned i = 0; i < depth; i++)
        message_write(&job->request, MESSAGE(OP_GETKQ, .key = slice_of(text("%u-key", i))));
    message_write(&job->request, MESSAGE(OP_NOOP));
    message_write(&job->answer, MESSAGE(OP_NOOP));
    job->answer.memory[0] = '\x81';
}

static void large_value(struct job *job, unsigned size)
{
    const char *value = text_repeat("x", size);
    buffer_format(&job->request, "%sget k\r\n", set_command("k", value));
    buffer_format(&job->answer, "STORED\r\n%sEND\r\n", value_reply("k", value));
}

static void dripping_line(struct job *job, unsigned length)
{
    buffer_format(&job->request, "get%s\r\n", text_repeat(" some-key9", length / 10));
    buffer_append(&job->answer, SLICE("END\r\n"));
    job->drips = true;
}

static void many_servers(struct job *job, unsigned servers)
{
    multiget(job, 10 * servers);
    job->servers = servers;
}

static const struct {
    const char *name;
    void (*make)(struct job *job, unsigned size);
    unsigned usual, repeats;
} kinds[] = {
    {"Keys in a multiget", multiget, 1000, 10},
    {"Text sets in a pipeline", text_pipeline, 1000, 10},
    {"Binary gets in a pipeline", binary_pipeline, 1000, 10},
    {"Bytes in a value, set and got", large_value, 100000, 10},
    {"Bytes of a line, sent one at a time", dripping_line, 200, 1},
    {"Servers, with ten keys for each", many_servers, 10, 10},
};

static uint64_t peak_kibibytes(const struct process *process)
{
    return strtoull(strstr(file_read(text("/proc/%d/status", process->pid)), "VmHWM:") + strlen("VmHWM:"),
                    NULL, 10);
}

/* One memcached stands for all the servers, each a link to its socket. */
static const char *server_list(const struct cache *cache, unsigned count)
{
    const char *list = "";
    for (unsigned i = 0; i < count; i++) {
        const char *path = scratch_path(text("%u.sock", i));
        ck_assert(access(path, F_OK) == 0 || symlink(cache->address, path) == 0);
        list = text("%s\"%s:1\", ", list, path);
    }
    return list;
}

static void perform(const struct job *job, struct wire *client)
{
    struct slice rest = buffer_bytes(&job->request);
    for (; job->drips && rest.length > 0; rest = slice_skip(rest, 1)) {
        wire_send_bytes(client, (struct slice){rest.data, 1});
        usleep(20);
    }
    wire_send_bytes(client, rest);
    wire_expect_bytes(client, buffer_bytes(&job->answer));
}

static void measure(const struct job *job, const struct cache *cache, unsigned repeats)
{
    const char *address = scratch_address();
    struct mcring *mcring = mcring_start(
        pool_yaml("main", address, LONG_TIMEOUTS "probe_interval: 1h", server_list(cache, job->servers)),
        "--threads 1");
    struct wire *client = wire_open(address);
    wire_stat(wire_open(address), "pid"); /* which opens a connection to every server */
    uint64_t peak = peak_kibibytes(mcring->process), used = process_cpu_time(mcring->process);
    for (unsigned i = 0; i < repeats; i++)
        perform(job, client);
    printf(" %.2f ms, %ju KiB |", (double)(process_cpu_time(mcring->process) - used) / repeats / 1000,
           (uintmax_t)(peak_kibibytes(mcring->process) - peak));
    mcring_stop(mcring);
}

START_TEST(scales)
{
    const struct cache *cache = cache_start_at(scratch_path("cache.sock"), "-I 16m -m 256 -c 2500");
    printf("| %s | %u |", kinds[_i].name, kinds[_i].usual);
    for (unsigned factor = 1; factor <= 100; factor *= 10) {
        struct job job = {.servers = CLUSTER_SIZE};
        kinds[_i].make(&job, kinds[_i].usual * factor);
        measure(&job, cache, kinds[_i].repeats);
        buffer_free(&job.request);
        buffer_free(&job.answer);
    }
    printf("\n");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("scaling");
    tcase_add_loop_test(harness_case(suite, "scaling"), scales, 0, COUNT_OF(kinds));
    return suite;
}
