/* Plays the conversations in tests/wire, whose notation docs/testing.md describes. Those in the folder
 * itself are also played against plain memcached, which proves that they expect the right thing. */
#include "support/harness.h"

#include <ctype.h>
#include <glob.h>
#include <stdlib.h>

enum { DRIPPED_BYTES = 400, DRIP_PAUSE = 20 };

struct play {
    const char *address;
    bool drip; /* send a byte at a time */
    struct wire *wire;
    struct buffer unsent;
    const char *number; /* what {number} last matched */
};

static glob_t scripts;

static bool skip(const char **at, const char *prefix)
{
    bool found = slice_starts_with(slice_of(*at), slice_of(prefix));
    *at += found ? strlen(prefix) : 0;
    return found;
}

static void expand(const struct play *play, const char *at, struct buffer *out)
{
    while (*at) {
        char *end;
        if (skip(&at, "\\c"))
            return;
        if (skip(&at, "\\x")) {
            char byte = (char)strtol(text("%.2s", at), NULL, 16);
            buffer_append(out, (struct slice){&byte, 1});
            at += 2;
        } else if (at[0] == '\\' && at[1] && strchr("rnt", at[1])) {
            buffer_append(out, slice_of(at[1] == 'r' ? "\r" : at[1] == 'n' ? "\n" : "\t"));
            at += 2;
        } else if (skip(&at, "{number}")) {
            buffer_append(out, slice_of(play->number));
        } else if (at[0] == '{' && isdigit(at[1])) {
            size_t count = strtoul(at + 1, &end, 10);
            at = strchr(end, '}');
            buffer_append(out, slice_of(text_repeat(text_of(slice_between(end + 1, at++)), count)));
        } else {
            buffer_append(out, (struct slice){at++, 1});
        }
    }
    buffer_append(out, SLICE("\r\n"));
}

static const char *pattern_mismatch(struct play *play, const char *pattern)
{
    const char *line = wire_line(play->wire), *at = line;
    while (*pattern) {
        if (skip(&pattern, "{rest}"))
            return NULL;
        if (isdigit(*at) && skip(&pattern, "{number}")) {
            play->number = text_of((struct slice){at, strspn(at, "0123456789")});
            at += strlen(play->number);
        } else if (*at == *pattern) {
            at++, pattern++;
        } else {
            break;
        }
    }
    return *pattern || *at ? text("got \"%s\"", text_shown(slice_of(line))) : NULL;
}

static void send_unsent(struct play *play)
{
    struct slice bytes = buffer_bytes(&play->unsent);
    for (size_t i = 0; play->drip && i < DRIPPED_BYTES && bytes.length > 0 && !play->wire->ended; i++) {
        bytes = slice_skip(bytes, wire_offer(play->wire, (struct slice){bytes.data, 1}));
        usleep(DRIP_PAUSE);
    }
    if (!play->wire->ended)
        wire_send_bytes(play->wire, bytes);
    buffer_free(&play->unsent);
}

static const char *play_line(struct play *play, const char *line)
{
    if (line[0] == '\0' || line[0] == '#')
        return NULL;
    const char *content = line + MIN(strlen(line), 2);
    if (line[0] == '>') {
        expand(play, content, &play->unsent);
        return NULL;
    }
    send_unsent(play);
    if (strcmp(line, ". closed") == 0) {
        struct wire *closed = play->wire;
        play->wire = wire_open(play->address);
        return wire_end_mismatch(closed);
    }
    if (line[0] != '<')
        return "the line starts with none of > < . #";
    if (strstr(content, "{number}") || strstr(content, "{rest}"))
        return pattern_mismatch(play, content);
    struct buffer expected = {0};
    expand(play, content, &expected);
    const char *mismatch = wire_mismatch(play->wire, buffer_bytes(&expected));
    buffer_free(&expected);
    return mismatch;
}

static void play_script(const char *path, const char *address, bool drip)
{
    struct play play = {.address = address, .drip = drip, .wire = wire_open(address), .number = ""};
    /* The last exchange shows that nothing unexpected is left over. */
    char *rest = text("%s\n> mn\n< MN", file_read(path));
    for (int number = 1; rest; number++) {
        const char *mismatch = play_line(&play, strsep(&rest, "\n"));
        ck_assert_msg(!mismatch, "%s:%d: %s", path, number, mismatch);
    }
}

START_TEST(memcached)
{
    play_script(scripts.gl_pathv[_i], cache_start("")->address, false);
}
END_TEST

START_TEST(proxy)
{
    for (int drip = 0; drip < 2; drip++) {
        struct cluster cluster = cluster_start(LONG_TIMEOUTS "server_failure_limit: 1", "");
        play_script(scripts.gl_pathv[_i], cluster.address, drip);
        ck_assert_uint_eq(mcring_log_count(cluster.mcring, "is down"), 0);
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("wire");
    TCase *tcase = harness_case(suite, "scripts");
    INVARIANT(glob("tests/wire/*.wire", 0, NULL, &scripts) == 0);
    tcase_add_loop_test(tcase, memcached, 0, (int)scripts.gl_pathc);
    INVARIANT(glob("tests/wire/proxy/*.wire", GLOB_APPEND, NULL, &scripts) == 0);
    tcase_add_loop_test(tcase, proxy, 0, (int)scripts.gl_pathc);
    return suite;
}
