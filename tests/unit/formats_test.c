/* What is stored must be read by every later release, so each format is pinned here byte for byte. */
#include "suite.h"

#include "base/file.h"
#include "base/memory.h"
#include "ring/reports.h"
#include "ring/ring_edit.h"
#include "store/layout_record.h"
#include "store/roster.h"
#include "store/shared_view.h"
#include "store/stamp.h"
#include "store/state.h"

#include <stdlib.h>
#include <unistd.h>

/* The fuzzers start from the same files. */
#define SEEDS "tests/fuzz/seeds/"

enum { AUTHOR = 6 };

static struct buffer seed(const char *path)
{
    struct buffer bytes = {0};
    ck_assert_int_eq(file_load(path, SIZE_MAX, &bytes), 0);
    return bytes;
}

/* Frees the buffer. */
static void expect_bytes(struct buffer *written, const char *path)
{
    struct buffer golden = seed(path);
    ck_assert_msg(slice_equals(buffer_bytes(written), buffer_bytes(&golden)), "%s is now %.*s", path,
                  (int)buffer_length(written), buffer_bytes(written).data);
    buffer_free(&golden);
    buffer_free(written);
}

/* The first `count` of a, b and c, at 127.0.0.1:21301 and up. An elaborate one has weights and zones. */
static struct layout *make_layout(struct placement_options options, uint32_t count, bool elaborate)
{
    static const char *const names[] = {"a", "b", "c"};
    struct layout_member members[COUNT_OF(names)];
    struct placement_verdict verdict;
    for (uint32_t i = 0; i < count; i++) {
        members[i] = (struct layout_member){.placed = {{"127.0.0.1", (uint16_t)(21301 + i)},
                                                       elaborate ? i + 1 : 1,
                                                       elaborate && i == 0 ? NULL : names[i]},
                                            .zone = elaborate ? layout_zone(i < 2 ? "east" : "west") : 0};
        ck_assert(address_literal(&members[i].placed.address, &members[i].endpoint));
        members[i].server_id = layout_server_id(&members[i].placed.address, &members[i].endpoint);
    }
    struct layout *layout = layout_create(&options, elaborate ? 2 : 1, members, count, &verdict);
    ck_assert_msg(layout, "%s", verdict.message);
    return layout;
}

static struct layout *plain_layout(uint32_t count)
{
    return make_layout((struct placement_options){0}, count, false);
}

/* A ring with something on each kind of line. */
static struct ring *make_ring(void)
{
    struct layout *former = plain_layout(2), *layout = plain_layout(3);
    struct ring *ring = ring_create(former, 500);
    ring_set_layout(ring, layout);
    ring->epoch = 600;
    ring_set_state(ring, layout->members[0].server_id, STATE_OUT, 0);
    ring_edit_standing(ring, layout->members[0].server_id)->drained = true;
    ring->epoch = 700;
    ring_set_state(ring, layout->members[1].server_id, STATE_SKIPPED, AUTHOR);
    ring_edit_standing(ring, layout->members[2].server_id)->floor = 400;
    ring->trusted = 100;
    ring->floor = 200;
    ring->flush = (struct delayed_flush){300, 1800000000000};
    layout_release(former);
    layout_release(layout);
    return ring_finish(ring);
}

START_TEST(a_record_is_pinned_and_reads_back)
{
    struct ring *ring = make_ring(), *read;
    struct marks marks = {2, {{400, 17}, {700, UINT64_MAX - 1}}};
    struct buffer ring_text = {0}, text = {0};
    struct record_head head;
    record_write_ring(&ring_text, ring, AUTHOR);
    record_write(&text, buffer_bytes(&ring_text), &marks, 150, 21);
    ck_assert_pstr_eq(record_read_head(buffer_bytes(&text), &head), NULL);
    ck_assert(head.epoch == 700 && head.layout_id == ring->layout_id && head.author == AUTHOR);
    ck_assert(head.clean_through == 150 && head.marks.count == 2);
    ck_assert_mem_eq(head.marks.list, marks.list, 2 * sizeof(struct mark));
    ck_assert_pstr_eq(record_read_ring(head.ring, &read), NULL);
    ck_assert(ring_equals(ring, read) && read->flush.due == ring->flush.due);
    ring_release(read);

    for (size_t length = 0; length < buffer_length(&text); length++)
        ck_assert_msg(record_read_head((struct slice){text.memory, length}, &head) ||
                          record_read_ring(head.ring, &read),
                      "its first %zu bytes pass for a record", length);
    expect_bytes(&text, SEEDS "record/history");
    buffer_free(&ring_text);
    ring_release(ring);
}
END_TEST

#define HEAD "mcring 1\nclean 0\n"
#define RING "ring 10 1 2\nfloor 0 0\nflush 0 0\n"

static const char *const unsound[] = {
    HEAD "mark 5 1\nmark 5 2\n" RING "end\n",
    HEAD "mark 5 0\n" RING "end\n",
    HEAD "mark 5 18446744073709551615\n" RING "end\n",
    HEAD "ring 10 1 2\nfloor 11 0\nflush 0 0\nend\n",
    HEAD "ring 10 1 2\nfloor 0 11\nflush 0 0\nend\n",
    HEAD RING "past 3 11\nend\n",
    HEAD RING "past 3 5\npast 4 6\nend\n",
    HEAD RING "past 3 6\npast 3 5\nend\n",
    HEAD RING "server 1 3 0 5 5 0 2\nend\n",
    HEAD RING "server 1 1 0 5 5 0 0\nend\n",
    HEAD RING "server 1 0 1 5 5 0 0\nend\n",
    HEAD RING "server 1 1 0 11 5 0 2\nend\n",
    HEAD RING "server 2 1 0 5 5 0 2\nserver 1 1 0 5 5 0 2\nend\n",
    HEAD RING "end\nmore\n",
};

static bool is_accepted(const char *text)
{
    struct record_head head;
    struct ring *ring = NULL;
    bool accepted = !record_read_head(slice_of(text), &head) && !record_read_ring(head.ring, &ring);
    ring_release(ring);
    return accepted;
}

START_TEST(a_record_that_no_proxy_would_write_is_refused)
{
    ck_assert(is_accepted(HEAD "mark 5 1\n" RING "past 3 5\nserver 1 1 0 5 5 0 2\nend\n"));
    for (size_t i = 0; i < COUNT_OF(unsound); i++)
        ck_assert_msg(!is_accepted(unsound[i]), "%s", unsound[i]);
}
END_TEST

static const struct {
    const char *path;
    struct placement_options options;
    bool elaborate;
} layouts[] = {
    {SEEDS "layout/plain", {0}, false},
    {SEEDS "layout/zones",
     {.distribution = DISTRIBUTION_RING, .hash = KEY_HASH_MD5, .hash_tag = "{}", .points = 20},
     true},
    {SEEDS "layout/prefix", {.profile = PROFILE_LIBMEMCACHED, .unhashed_prefix = "caf\xc3\xa9:"}, false},
    {SEEDS "layout/seed", {.profile = PROFILE_MCROUTER, .hash_seed = "\"salt\""}, false},
    {SEEDS "layout/key-type", {.profile = PROFILE_PYMEMCACHE, .key_type = KEY_TYPE_BYTES}, false},
    {SEEDS "layout/hash-stop", {.distribution = DISTRIBUTION_RENDEZVOUS, .hash_stop = true}, false},
};

START_TEST(a_layout_and_its_id_are_pinned_and_read_back)
{
    struct layout *layout = make_layout(layouts[_i].options, 3, layouts[_i].elaborate);
    struct buffer text = {0};
    RECORD_LINE(&text, "id", layout->id);
    size_t start = buffer_length(&text);
    layout_record_write(&text, layout);
    struct slice record = slice_skip(buffer_bytes(&text), start);
    struct layout *read = layout_record_read(record, layout->id);
    ck_assert(read && !layout_record_read(record, layout->id + 1));
    for (uint32_t number = 0; number < 200; number++) {
        struct slice key = {(const char *)&number, sizeof number};
        struct server_list homes = layout_homes(layout, key), again = layout_homes(read, key);
        ck_assert_mem_eq(&homes, &again, sizeof homes);
    }
    expect_bytes(&text, layouts[_i].path);
    layout_release(read);
    layout_release(layout);
}
END_TEST

START_TEST(announcements_are_pinned_and_read_back)
{
    struct layout *layout = plain_layout(3), *other = plain_layout(2);
    struct peers staying = {.self = 10}, leaving = {.self = 20, .counter = 41}, reader = {.self = 30};
    struct buffer text = {0};
    peers_write(&leaving, &text, other, true, SECOND);
    peers_read(&staying, buffer_bytes(&text), SECOND);
    buffer_free(&text);
    peers_write(&staying, &text, layout, false, SECOND);
    peers_read(&reader, buffer_bytes(&text), SECOND);
    ck_assert(reader.count == 2 && peers_include(&reader, 10, layout, SECOND) &&
              !peers_include(&reader, 20, other, SECOND));
    ck_assert_uint_eq(peers_count_company(&reader, layout, false, SECOND), 1);
    ck_assert_uint_eq(peers_count_company(&reader, layout, true, SECOND), 0);
    expect_bytes(&text, SEEDS "peers/goodbye");
    layout_release(layout);
    layout_release(other);
}
END_TEST

START_TEST(the_state_file_is_pinned_and_reads_back)
{
    char directory[] = "/tmp/mcring-test.XXXXXX";
    ck_assert_ptr_nonnull(mkdtemp(directory));
    char *path = memory_format("%s/" STATE_FILE_NAME, directory);
    struct ring *ring = make_ring();
    struct state *state = state_open(directory);
    state_save(state, "main", ring, AUTHOR);
    state_close(state);
    struct buffer text = seed(path);

    struct store store = {.pool_name = "renamed"};
    store_set_layout(&store, ring->layout);
    state = state_open(directory);
    state_load(state, store.pool_name, &store);
    state_close(state);
    ck_assert(unlink(path) == 0 && rmdir(directory) == 0);
    struct ring *read = store_resume(&store, ring->layout);
    ck_assert(ring_equals(ring, read) && read->epoch == ring->epoch && read->past[0].layout);
    expect_bytes(&text, SEEDS "state/format-2.json");
    ring_release(read);
    ring_release(ring);
    store_free(&store);
    free(path);
}
END_TEST

static struct layout *layout_of_ring(void *ring, uint64_t id)
{
    struct layout *layout = ((struct ring *)ring)->layout;
    return layout->id == id ? layout : NULL;
}

START_TEST(a_shared_view_is_pinned_and_reads_back)
{
    struct ring *ring = make_ring();
    struct shared_view read, shared = {.view = {900, PHASE_SWITCHING, (enum change_kind)1, ring,
                                                ring_finish(ring_copy(ring, 900))},
                                       .cluster_id = AUTHOR,
                                       .leader = 7,
                                       .founded = 400,
                                       .wanted = 11,
                                       .pools = 5,
                                       .admits = 800,
                                       .excluded = 500,
                                       .is_paused = true,
                                       .refused = 450,
                                       .trouble = "a source has failed"};
    opinions_add(&shared.servers, (struct opinion){21, OPINION_COLD | OPINION_EMPTY, 0, 0});
    struct buffer text = {0}, again = {0};
    shared_view_write(&text, &shared);
    for (size_t length = 0; length < buffer_length(&text); length++)
        ck_assert_msg(shared_view_read((struct slice){text.memory, length}, layout_of_ring, ring, &read),
                      "its first %zu bytes pass for a view", length);
    ck_assert_pstr_eq(shared_view_read(buffer_bytes(&text), layout_of_ring, ring, &read), NULL);
    shared_view_write(&again, &read);
    expect_bytes(&text, SEEDS "view/switching");
    expect_bytes(&again, SEEDS "view/switching");
    shared_view_free(&read);
    shared_view_free(&shared);
}
END_TEST

START_TEST(a_proxys_two_keys_are_pinned_and_read_back)
{
    struct member_report report = {11, 700, 800, true, false, true, 200, 100, {300, 1800000000000}, {0}};
    opinions_add(&report.servers, (struct opinion){21, OPINION_DOWN | OPINION_COLD, 0, 0});
    opinions_add(&report.servers, (struct opinion){22, OPINION_READY, ORDER_DRAIN, 750});
    struct buffer joined = seed(SEEDS "roster/joined"), text = {0}, again = {0}, own = {0};
    member_write_report(&text, &report);
    const struct entry keys[] = {{"000000000000002a/joined", buffer_bytes(&joined), false, 1},
                                 {"000000000000002a/report", buffer_bytes(&text), false, 2}};
    struct roster roster = {0};
    roster_update(&roster, &(struct entries){keys, 2, 2}, 0);
    ck_assert(roster.count == 1 && roster.members[0].id == 42 && roster.members[0].state == MEMBER_LIVE);
    ck_assert_str_eq(roster.members[0].name, "web-1");
    ck_assert_str_eq(roster.members[0].version, "2.0.0");
    member_write_report(&again, &roster.members[0].report);
    roster_free(&roster);
    roster_update(&roster, &(struct entries){keys, 1, 3}, 0);
    ck_assert_int_eq(roster.members[0].state, MEMBER_LEFT);

    member_write_joined(&own, "web-1", true);
    ck_assert(slice_equals(buffer_bytes(&own),
                           SLICE("mcring 1\nleft 1\nname web-1\nversion " MCRING_VERSION "\n")));
    expect_bytes(&text, SEEDS "roster/report");
    expect_bytes(&again, SEEDS "roster/report");
    roster_free(&roster);
    opinions_free(&report.servers);
    buffer_free(&joined);
    buffer_free(&own);
}
END_TEST

START_TEST(a_stamp_is_pinned_and_reads_back)
{
    struct stamp stamp = {.cluster_id = AUTHOR, .epoch = 900, .admits = 800, .ring = 700, .used = 600};
    struct buffer text = {0};
    stamp_write(&text, &stamp);
    struct stamp read = stamp_read(buffer_bytes(&text));
    ck_assert_mem_eq(&read, &stamp, sizeof stamp);
    for (size_t length = 0; length < buffer_length(&text); length++)
        ck_assert_uint_eq(stamp_read((struct slice){text.memory, length}).cluster_id, 0);
    ck_assert_uint_eq(stamp_read(SLICE("mcring 2\nstamp 6 900 800 700 600\n")).cluster_id, 0);
    ck_assert_uint_eq(stamp_read(SLICE("mcring 1\nstamp 6 900 901 700 600\n")).cluster_id, 0);
    expect_bytes(&text, SEEDS "stamp/used");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("formats");
    TCase *tests = tcase_create("formats");
    tcase_set_timeout(tests, 60);
    tcase_add_test(tests, a_record_is_pinned_and_reads_back);
    tcase_add_test(tests, a_record_that_no_proxy_would_write_is_refused);
    tcase_add_loop_test(tests, a_layout_and_its_id_are_pinned_and_read_back, 0, COUNT_OF(layouts));
    tcase_add_test(tests, announcements_are_pinned_and_read_back);
    tcase_add_test(tests, the_state_file_is_pinned_and_reads_back);
    tcase_add_test(tests, a_shared_view_is_pinned_and_reads_back);
    tcase_add_test(tests, a_proxys_two_keys_are_pinned_and_read_back);
    tcase_add_test(tests, a_stamp_is_pinned_and_reads_back);
    suite_add_tcase(suite, tests);
    return suite;
}
