/* The etcd client, in this process, against real etcds. */
#include "store/etcd.h"
#include "support/etcd.h"
#include "support/harness.h"
#include "support/secure.h"

#include <dlfcn.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>
#include <inttypes.h>
#include <netdb.h>
#include <stdlib.h>

static struct event_base *base;
static struct registry *registry;
static struct options options;
static unsigned news;

static bool turn(void)
{
    for (int i = 0; i < 8; i++)
        event_base_loop(base, EVLOOP_NONBLOCK | EVLOOP_ONCE);
    return true;
}

#define RUN_UNTIL(condition)                                                                               \
    WAIT_UNTIL_MSG((condition) || (turn() && (condition)), "never came true: %s; failure: %s", #condition, \
                   registry->failure ? registry->failure : "none")

/* The name servers of these tests: slow.test is loopback, once the test lets the lookup end. */
static atomic_bool lookups_may_end;
static atomic_uint lookups;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints, struct addrinfo **found)
{
    __typeof__(getaddrinfo) *real = dlsym(RTLD_NEXT, "getaddrinfo");
    if (name && strcmp(name, "slow.test") == 0) {
        lookups++;
        for (uint64_t give_up = clock_now() + 2 * PATIENCE; !lookups_may_end && clock_now() < give_up;)
            usleep(MILLISECOND);
        name = "127.0.0.1";
    }
    return real(name, service, hints, found);
}

static void count_news(void *context)
{
    ++*(unsigned *)context;
}

static void free_base(void *subject)
{
    event_base_free(subject);
}

static void make_base(void)
{
    if (base)
        return;
    base = event_base_new();
    scratch_defer(free_base, base);
    ck_assert(log_open(scratch_path("client.log")));
}

static void close_registry(void *subject)
{
    ((struct registry *)subject)->methods->close(subject);
}

/* Returns why it could not, or NULL. */
static const char *try_open(const char *flags)
{
    char *argv[32];
    int argc = 0;
    for (char *rest = text("mcring %s", flags); rest;)
        argv[argc++] = strsep(&rest, " ");
    ck_assert_int_eq(options_parse(argc, argv, &options), OPTIONS_RUN);
    make_base();
    struct buffer why = {0};
    registry = etcd_open(base, &options, &why);
    const char *reason = registry ? NULL : text_of(buffer_bytes(&why));
    buffer_free(&why);
    if (registry) {
        registry->on_news = count_news;
        registry->context = &news;
        scratch_defer(close_registry, registry);
    }
    return reason;
}

static void open_client(const char *flags)
{
    ck_assert_pstr_eq(try_open(flags), NULL);
}

/* Waits for a renewal that is sent after this call. */
static void await_renewal(void)
{
    uint64_t least = clock_now() + 2700 * MILLISECOND;
    RUN_UNTIL(registry->lease_until >= least);
}

static void join(const char *flags)
{
    open_client(flags);
    await_renewal();
}

static const char *logged(void)
{
    return file_read(scratch_path("client.log"));
}

static bool fails_with(const char *words)
{
    return registry->failure && strstr(registry->failure, words);
}

struct commit {
    bool ended;
    enum verdict verdict;
    uint64_t revision;
};

static void on_done(void *context, enum verdict verdict, uint64_t revision)
{
    *(struct commit *)context = (struct commit){true, verdict, revision};
}

static struct commit commit(struct transaction transaction)
{
    struct commit result = {0};
    registry->methods->commit(registry, &transaction, on_done, &result);
    ck_assert(!result.ended);
    RUN_UNTIL(result.ended);
    return result;
}

static struct commit write_one(int kind, const char *key, const char *value)
{
    return commit((struct transaction){NULL, 0, &(struct registry_write){key, kind, slice_of(value)}, 1});
}

/* A busy machine can make any one write time out. */
static void put(int kind, const char *key, const char *value)
{
    WAIT_UNTIL(write_one(kind, key, value).verdict == VERDICT_DONE);
}

struct seen {
    struct registry *registry;
    struct registry_call *call;
    const char *text; /* "a=1 b=2 ", or "lost" */
    unsigned calls, losses, count;
    uint64_t revision;
    bool cancel_at_once;
};

static void on_entries(void *context, const struct entries *entries)
{
    struct seen *seen = context;
    if (entries && strcmp(seen->text, "lost") != 0)
        ck_assert_uint_ge(entries->revision, seen->revision);
    seen->calls++;
    seen->losses += !entries;
    seen->text = entries ? "" : "lost";
    seen->count = entries ? entries->count : 0;
    seen->revision = entries ? entries->revision : 0;
    for (uint32_t i = 0; i < MIN(seen->count, 8U); i++) {
        const struct entry *entry = &entries->list[i];
        seen->text = text("%s%s=%s ", seen->text, entry->key,
                          entry->oversized ? "oversized" : text_shown(entry->value));
    }
    if (seen->cancel_at_once) {
        seen->registry->methods->cancel(seen->registry, seen->call);
        seen->call = NULL;
    }
}

static void cancel_watch(void *subject)
{
    struct seen *seen = subject;
    if (seen->call)
        seen->registry->methods->cancel(seen->registry, seen->call);
}

static struct seen *watch(const char *prefix)
{
    struct seen *seen = scratch_zeroed(sizeof *seen);
    *seen = (struct seen){.registry = registry, .text = "nothing yet"};
    seen->call = registry->methods->watch(registry, prefix, on_entries, seen);
    scratch_defer(cancel_watch, seen);
    return seen;
}

static struct seen read_now(const char *prefix)
{
    struct seen seen = {.registry = registry, .text = "nothing yet", .cancel_at_once = true};
    seen.call = registry->methods->read(registry, prefix, on_entries, &seen);
    RUN_UNTIL(seen.calls > 0);
    return seen;
}

#define AWAIT_SEEN(seen, expected) \
    WAIT_UNTIL_MSG(turn() && strcmp((seen)->text, expected) == 0, "the watch shows \"%s\"", (seen)->text)

START_TEST(commits_reads_and_watches_agree)
{
    struct etcd *etcd = etcd_start((struct etcd_setup){0});
    etcd_put(etcd, "/mcring2/p/other", "cluster");
    etcd_put(etcd, "/mcring/p0", "next");
    setenv("http_proxy", text("http://%s", scratch_address()), 1);
    unsetenv("no_proxy");
    unsetenv("NO_PROXY");
    open_client(text("%s/ --etcd-prefix /mcring/", etcd->flags));
    ck_assert_int_eq(write_one(ENTRY_PUT_LEASED, "p/early", "").verdict, VERDICT_REFUSED);
    await_renewal();
    ck_assert_uint_le(registry->lease_until, clock_now() + 2700 * MILLISECOND);
    RUN_UNTIL(news > 0);
    struct seen *seen = watch("p/"), *once = watch("p/");
    once->cancel_at_once = true;
    AWAIT_SEEN(seen, "");

    struct registry_write writes[] = {{"p/b", ENTRY_PUT, SLICE("\0\xff")},
                                      {"p/a", ENTRY_PUT_LEASED, SLICE("")}};
    struct condition absent = {"p/a", 0};
    unsigned calls = seen->calls - 2 * seen->losses;
    struct commit first = commit((struct transaction){&absent, 1, writes, 2});
    ck_assert_int_eq(first.verdict, VERDICT_DONE);
    AWAIT_SEEN(seen, "p/a= p/b=\\x00\\xff ");
    ck_assert_uint_le(seen->calls - 2 * seen->losses, calls + 1);
    ck_assert_uint_eq(seen->revision, first.revision);
    ck_assert_int_eq(commit((struct transaction){&absent, 1, writes, 2}).verdict, VERDICT_REFUSED);

    struct registry_write changes[] = {{"p/a", ENTRY_DELETE, {0}}, {"p/b", ENTRY_PUT, SLICE("2")}};
    struct condition unchanged = {"p/a", first.revision};
    ck_assert_int_eq(commit((struct transaction){&unchanged, 1, changes, 2}).verdict, VERDICT_DONE);
    ck_assert_str_eq(read_now("p/").text, "p/b=2 ");
    ck_assert_str_eq(read_now("").text, "p/b=2 p0=next ");
    ck_assert_str_eq(read_now("\xff").text, "");
    ck_assert_str_eq(etcd_get(etcd, "/mcring/p/b"), "2");
    AWAIT_SEEN(seen, "p/b=2 ");
    ck_assert_uint_eq(once->calls, 1);

    struct commit cancelled = {0};
    struct transaction both = {NULL, 0, writes, 2};
    registry->methods->cancel(registry, registry->methods->commit(registry, &both, on_done, &cancelled));
    ck_assert_str_eq(read_now("p/").text, "p/b=2 ");
    ck_assert(!cancelled.ended);
}

START_TEST(what_etcd_holds_is_bounded)
{
    struct etcd *etcd = etcd_start((struct etcd_setup){.flags = "--max-txn-ops 1024"});
    join(etcd->flags);
    struct seen *seen = watch("p/");
    const char *longest = text_repeat("x", REGISTRY_VALUE_MAX), *too_long = text("%sx", longest);
    put(ENTRY_PUT, "longest", longest);
    ck_assert_int_eq(write_one(ENTRY_PUT, "p/big", too_long).verdict, VERDICT_REFUSED);
    etcd_ask(etcd, "kv/put", "{\"key\":\"%sAA==\"}", etcd_base64("/mcring/p/ab")); /* it ends with a NUL */
    etcd_put(etcd, "/mcring/p/big", too_long);
    AWAIT_SEEN(seen, "p/big=oversized ");
    ck_assert_str_eq(read_now("p/").text, "p/big=oversized ");

    struct registry_write writes[1024];
    for (unsigned i = 0; i < REGISTRY_ENTRIES_MAX; i++) {
        writes[i % COUNT_OF(writes)] = (struct registry_write){text("q/%u", i), ENTRY_PUT, SLICE("")};
        if ((i + 1) % COUNT_OF(writes) == 0)
            WAIT_UNTIL(commit((struct transaction){NULL, 0, writes, COUNT_OF(writes)}).verdict ==
                       VERDICT_DONE);
    }
    struct seen *many = watch("q/");
    RUN_UNTIL(many->count == REGISTRY_ENTRIES_MAX);
    put(ENTRY_PUT, "q/more", "");
    AWAIT_SEEN(many, "lost");
    ck_assert_str_eq(read_now("q/").text, "lost");
    RUN_UNTIL(strstr(logged(), "too many keys"));
    put(ENTRY_DELETE, "q/more", "");
    RUN_UNTIL(many->count == REGISTRY_ENTRIES_MAX);
}

START_TEST(a_lease_that_ran_out_is_replaced)
{
    struct etcd *etcd = etcd_start((struct etcd_setup){0});
    join(etcd->flags);
    put(ENTRY_PUT_LEASED, "mine", "1");
    uint64_t lease = registry->lease;
    /* The loop does not run meanwhile, as in a process that is frozen. */
    WAIT_UNTIL(!etcd_get(etcd, "/mcring/mine"));
    ck_assert_uint_lt(registry->lease_until, clock_now());
    ck_assert_int_ne(write_one(ENTRY_PUT_LEASED, "mine", "2").verdict, VERDICT_DONE);
    await_renewal();
    ck_assert_uint_ne(registry->lease, lease);
    put(ENTRY_PUT_LEASED, "mine", "3");
}

START_TEST(an_outage_is_logged_once_and_mended)
{
    struct etcd *etcd = etcd_start((struct etcd_setup){0});
    join(etcd->flags);
    put(ENTRY_PUT, "a", "1");
    struct seen *seen = watch("");
    AWAIT_SEEN(seen, "a=1 ");
    unsigned lost = text_count(logged(), "lost touch"),
             back = text_count(logged(), "in touch with etcd again");
    unsigned losses = seen->losses;

    (_i ? etcd_freeze : etcd_kill)(&etcd->members[0]);
    RUN_UNTIL(fails_with(etcd->urls));
    uint64_t until = registry->lease_until;
    ck_assert_int_eq(write_one(ENTRY_DELETE, "b", "").verdict, VERDICT_UNKNOWN);
    ck_assert_str_eq(seen->text, "lost");
    ck_assert_uint_eq(seen->losses, losses + 1);
    ck_assert_uint_eq(registry->lease_until, until);
    ck_assert_uint_eq(text_count(logged(), "lost touch"), lost + 1);

    (_i ? etcd_thaw : etcd_restart)(&etcd->members[0]);
    await_renewal();
    ck_assert_pstr_eq(registry->failure, NULL);
    ck_assert_uint_gt(text_count(logged(), "in touch with etcd again"), back);
    put(ENTRY_PUT_LEASED, "b", "2");
    AWAIT_SEEN(seen, "a=1 b=2 ");
    ck_assert_uint_eq(registry->data_losses, 0);
}

START_TEST(lost_data_is_noticed)
{
    bool other_cluster = _i;
    struct etcd *etcd = etcd_start((struct etcd_setup){.login = !other_cluster});
    for (int i = 0; i < 20; i++) /* so the token is from late in the log, which the new etcd will not reach */
        etcd_put(etcd, "/mcring/a", "old");
    join(etcd->flags);
    struct seen *seen = watch("");
    put(ENTRY_PUT, "a", "1");
    AWAIT_SEEN(seen, "a=1 ");
    uint64_t lease = registry->lease;

    etcd->setup.flags = other_cluster ? "--initial-cluster-token other" : NULL;
    etcd_wipe(etcd);
    for (int i = 0; i < (other_cluster ? 40 : 1); i++)
        etcd_put(etcd, "/mcring/b", "2");
    AWAIT_SEEN(seen, "b=2 ");
    ck_assert_uint_gt(seen->losses, 0);
    await_renewal();
    ck_assert_uint_ne(registry->lease, lease);
    ck_assert_uint_eq(registry->data_losses, 1);
}

START_TEST(one_member_of_three_costs_no_lease)
{
    struct etcd *etcd = etcd_start((struct etcd_setup){.members = 3});
    unsigned index = ((unsigned)(etcd_leader(etcd) - etcd->members) + _i / 2) % 3;
    struct etcd_member *victim = &etcd->members[index];
    join(text("--etcd %s,%s,%s", victim->url, etcd->members[(index + 1) % 3].url,
              etcd->members[(index + 2) % 3].url));
    put(ENTRY_PUT_LEASED, "mine", "1");
    struct seen *seen = watch("");
    AWAIT_SEEN(seen, "mine=1 ");
    uint64_t lease = registry->lease;

    (_i % 2 ? etcd_freeze : etcd_kill)(victim);
    await_renewal();
    put(ENTRY_PUT, "next", "2");
    AWAIT_SEEN(seen, "mine=1 next=2 ");
    ck_assert_uint_eq(registry->lease, lease);
    if (_i > 0)
        return;
    etcd_kill(&etcd->members[(index + 1) % 3]);
    RUN_UNTIL(registry->failure);
    etcd_restart(victim);
    await_renewal();
    AWAIT_SEEN(seen, "mine=1 next=2 ");
}

START_TEST(a_commit_passes_over_members_that_are_down)
{
    struct etcd *etcd = etcd_start((struct etcd_setup){0});
    open_client(text("--etcd http://%s,http://%s,%s", scratch_address(), scratch_address(), etcd->urls));
    ck_assert_int_eq(write_one(ENTRY_PUT, "a", "1").verdict, VERDICT_DONE);
}

/* A web server on the test's loop, which passes requests on to a real etcd unless it is told to misbehave.
 * Its watches open, and never carry an event. */
static struct {
    struct etcd *etcd;
    const char *answer; /* to everything, if it is set */
    int status;
    bool stale_term; /* in keep-alives */
    bool hangs_up;   /* on a commit, once etcd has done it */
    unsigned keepalives, commits, stream_count;
    struct evhttp_request *streams[64];
} front;

static void on_front_request(struct evhttp_request *request, void *context)
{
    (void)context;
    const char *path = evhttp_request_get_uri(request) + strlen("/v3/"), *answer = front.answer;
    struct evbuffer *input = evhttp_request_get_input_buffer(request);
    struct evbuffer *output = evhttp_request_get_output_buffer(request);
    const char *body =
        text_of((struct slice){(char *)evbuffer_pullup(input, -1), evbuffer_get_length(input)});
    if (!answer && strcmp(path, "watch") == 0) {
        const char *header = etcd_ask(front.etcd, "kv/range", "{\"key\":\"AA==\"}");
        struct evbuffer *chunk = evbuffer_new();
        evbuffer_add_printf(chunk, "{\"result\":%.*s,\"created\":true}}\n",
                            (int)(strrchr(header, '}') - header), header);
        evhttp_send_reply_start(request, HTTP_OK, "OK");
        evhttp_send_reply_chunk(request, chunk);
        evbuffer_free(chunk);
        ck_assert_uint_lt(front.stream_count, COUNT_OF(front.streams));
        front.streams[front.stream_count++] = request;
        return;
    }
    if (!answer) {
        char *real = etcd_ask(front.etcd, path, "%s", body);
        if (strcmp(path, "lease/keepalive") == 0 && front.stale_term) {
            strstr(real, "\"raft_term\":\"")[strlen("\"raft_term\":\"")] = '1';
            front.keepalives++;
        }
        if (strcmp(path, "kv/txn") == 0 && front.hangs_up) {
            struct evhttp_connection *connection = evhttp_request_get_connection(request);
            shutdown(bufferevent_getfd(evhttp_connection_get_bufferevent(connection)), SHUT_RDWR);
            front.commits++;
        }
        answer = real;
    }
    evhttp_add_header(evhttp_request_get_output_headers(request), "Location",
                      text("%s/v3/%s", front.etcd->urls, path));
    evbuffer_add(output, answer, strlen(answer));
    evhttp_send_reply(request, front.answer ? front.status : HTTP_OK, "", NULL);
}

static void free_front(void *http)
{
    while (front.stream_count > 0)
        evhttp_send_reply_end(front.streams[--front.stream_count]);
    evhttp_free(http);
}

static const char *front_start(void)
{
    int port = scratch_port();
    signal(SIGPIPE, SIG_IGN);
    make_base();
    front.etcd = etcd_start((struct etcd_setup){0});
    struct evhttp *http = evhttp_new(base);
    ck_assert_int_eq(evhttp_bind_socket(http, "127.0.0.1", (uint16_t)port), 0);
    evhttp_set_gencb(http, on_front_request, NULL);
    scratch_defer(free_front, http);
    return text("--etcd http://127.0.0.1:%d", port);
}

/* One danger is libcurl's own retry, on a connection that it reused. */
START_TEST(a_commit_is_sent_once)
{
    join(front_start());
    front.hangs_up = true;
    ck_assert_int_eq(write_one(ENTRY_PUT, "a", "1").verdict, VERDICT_UNKNOWN);
    await_renewal();
    ck_assert_uint_eq(front.commits, 1);
}

START_TEST(a_stream_that_is_silent_alone_is_found_out)
{
    join(front_start());
    etcd_put(front.etcd, "/mcring/a", "1");
    etcd_put(front.etcd, "/mcring/b", "1");
    struct seen *written = watch("a"), *deleted = watch("b"), *untouched = watch("c");
    RUN_UNTIL(written->count == 1 && deleted->count == 1 && untouched->revision > 0);
    etcd_put(front.etcd, "/mcring/a", "2");
    etcd_delete(front.etcd, "/mcring/b");
    AWAIT_SEEN(written, "a=2 ");
    AWAIT_SEEN(deleted, "");
    await_renewal();
    ck_assert_uint_le(untouched->calls, 1 + 2 * untouched->losses);
}

START_TEST(a_deposed_leader_renews_nothing)
{
    join(front_start());
    front.stale_term = true;
    RUN_UNTIL(front.keepalives > 0);
    uint64_t until = registry->lease_until;
    RUN_UNTIL(front.keepalives > 3);
    ck_assert_uint_eq(registry->lease_until, until);
    front.stale_term = false;
    await_renewal();
}

START_TEST(other_servers_are_not_believed)
{
    const char *flags = front_start();
    const struct {
        int status;
        const char *answer, *failure;
    } cases[] = {
        {307, "", "not that of etcd"},
        {200, "{\"header\":{\"revision\":\"2\"},\"ID\":\"7\",\"TTL\":\"-3\"}", "malformed"},
        {200, text_repeat("[],", 1 << 20), "too long"},
        {200, text_repeat(" ", 33 << 20), "too long"},
        {500, "{\"code\":2,\"message\":\"\\u001b[2J\"}", ": ?[2J"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        front.status = cases[i].status;
        front.answer = cases[i].answer;
        struct buffer why = {0};
        options = (struct options){.etcd = flags + strlen("--etcd "), .etcd_prefix = "/mcring"};
        registry = etcd_open(base, &options, &why);
        RUN_UNTIL(fails_with(cases[i].failure));
        ck_assert_uint_eq(registry->lease, 0);
        close_registry(registry);
    }
    front.answer = "{\"code\":3,\"message\":\"etcdserver: you sent hunter2\"}";
    open_client(
        text("%s --etcd-user u --etcd-password-file %s", flags, scratch_write("password", "hunter2")));
    RUN_UNTIL(registry->failure);
    ck_assert(!strstr(registry->failure, "hunter2") && !strstr(logged(), "hunter2"));
}

/* The loop stops between the watch's read and its stream, while history is compacted. */
START_TEST(a_watch_outlasts_compaction)
{
    struct etcd *etcd = etcd_start((struct etcd_setup){0});
    join(etcd->flags);
    struct seen *seen = watch("");
    for (unsigned round = 0; seen->losses == 0; round++) {
        ck_assert_msg(round < 200, "no compaction ever overtook the watch");
        event_base_loop(base, EVLOOP_ONCE);
        etcd_put(etcd, "/mcring/a", "passing");
        const char *answer = etcd_ask(etcd, "kv/put", "{\"key\":\"AA==\"}");
        uint64_t revision = strtoull(strstr(answer, "\"revision\":\"") + strlen("\"revision\":\""), NULL, 10);
        etcd_ask(etcd, "kv/compaction", "{\"revision\":\"%" PRIu64 "\"}", revision);
    }
    etcd_put(etcd, "/mcring/a", "1");
    AWAIT_SEEN(seen, "a=1 ");
    etcd_put(etcd, "/mcring/a", "2");
    AWAIT_SEEN(seen, "a=2 ");
}

START_TEST(a_slow_name_server_blocks_nothing)
{
    struct etcd *etcd = etcd_start((struct etcd_setup){0});
    open_client(text("--etcd http://slow.test%s", strrchr(etcd->urls, ':')));
    RUN_UNTIL(fails_with("its name was not found in time"));
    ck_assert_str_eq(read_now("").text, "lost");
    ck_assert_uint_eq(lookups, 1);
    lookups_may_end = true;
    await_renewal();
}

START_TEST(certificates_are_checked_and_renewed)
{
    struct etcd *etcd = etcd_start((struct etcd_setup){.tls = true, .login = true});
    const char *authority = file_read(scratch_path("etcd-ca.pem"));
    certify_authority("stranger");
    certify("etcd-client", "stranger", "DNS:proxy.test", 1);
    open_client(etcd->flags);
    RUN_UNTIL(registry->failure);
    ck_assert_uint_eq(registry->lease, 0);
    certify("etcd-client", "etcd-ca", "DNS:proxy.test", 1);
    await_renewal();
    struct seen *seen = watch("");
    put(ENTRY_PUT, "a", "1");
    AWAIT_SEEN(seen, "a=1 ");

    const char *ca = scratch_write("ca.pem", file_read(scratch_path("stranger.pem")));
    open_client(text("%s --etcd-ca %s", etcd->flags, ca));
    RUN_UNTIL(fails_with("SSL certificate"));
    scratch_write("ca.pem", authority);
    await_renewal();

    lookups_may_end = true;
    open_client(text("%s --etcd https://slow.test%s", etcd->flags, strrchr(etcd->urls, ':')));
    RUN_UNTIL(fails_with("host name"));
}

START_TEST(logins_are_renewed_and_kept_secret)
{
    struct etcd *etcd = etcd_start((struct etcd_setup){.login = true});
    open_client(text("--etcd %s", etcd->urls));
    RUN_UNTIL(fails_with("give --etcd-user"));
    open_client(text("%s --etcd-prefix /forbidden", etcd->flags));
    RUN_UNTIL(fails_with("permission denied"));
    ck_assert_uint_eq(registry->lease, 0);

    join(etcd->flags);
    struct seen *seen = watch("");
    etcd_restart(&etcd->members[0]);
    put(ENTRY_PUT, "a", "1");
    AWAIT_SEEN(seen, "a=1 ");

    /* This ends the user's tokens. */
    etcd_ask(etcd, "auth/user/changepw", "{\"name\":\"" ETCD_TEST_USER "\",\"password\":\"new-staple\"}");
    RUN_UNTIL(fails_with("refused the user's name or password"));
    scratch_write("etcd-password", "new-staple\r\n");
    await_renewal();
    put(ENTRY_PUT, "a", "2");
    AWAIT_SEEN(seen, "a=2 ");
    ck_assert(!strstr(logged(), ETCD_TEST_PASSWORD) && !strstr(logged(), "new-staple"));
}

START_TEST(a_token_that_expires_fails_no_commit)
{
    certify_authority("signer");
    struct etcd *etcd = etcd_start((struct etcd_setup){
        .login = true, .flags = "--auth-token jwt,priv-key=signer.key,sign-method=HS256,ttl=1s"});
    join(etcd->flags);
    struct seen *seen = watch("");
    /* A token's end is rounded down to a whole second, so this outlasts one. */
    for (uint64_t end = clock_now() + 2100 * MILLISECOND; clock_now() < end;)
        ck_assert_int_eq(write_one(ENTRY_PUT, "a", "1").verdict, VERDICT_DONE);
    ck_assert(strstr(file_read(etcd->members[0].process->log), "expired"));
    put(ENTRY_PUT, "a", "2");
    AWAIT_SEEN(seen, "a=2 ");
}

START_TEST(a_login_may_be_given_before_etcd_wants_one)
{
    struct etcd *etcd = etcd_start((struct etcd_setup){0});
    join(text("%s --etcd-user u --etcd-password-file %s", etcd->flags, scratch_write("password", "p")));
    put(ENTRY_PUT, "a", "1");
}

/* The loop never runs, so nothing is sent. */
START_TEST(bad_flags_are_refused)
{
    certify_authority("one");
    certify_authority("two");
    const char *one = scratch_path("one.pem"), *plain = "--etcd http://127.0.0.1:1",
               *tls = "--etcd https://127.0.0.1:1";
    const char *cases[][2] = {
        {"--etcd http://root:hunter2@127.0.0.1:1", "no user or password in a URL"},
        {"--etcd http://root:hunter2,x@127.0.0.1:1", "no user or password in a URL"},
        {"--etcd http://root:hunter2", "URL 1 of --etcd"},
        {"--etcd 127.0.0.1:1", "URL 1 of --etcd"},
        {"--etcd file:///hunter2", "URL 1 of --etcd"},
        {text("%s/?password=hunter2", plain), "URL 1 of --etcd"},
        {text("%s,", plain), "URL 2 of --etcd"},
        {text("%s%s", plain, text_repeat(",http://127.0.0.1:1", 16)), "at most 16"},
        {text("%s --etcd-prefix %s", plain, text_repeat("p", 257)), "longer than 256"},
        {text("%s --etcd-ca %s", plain, one), "must start with https://"},
        {text("%s --etcd-ca %s", tls, scratch_path("absent")), "No such file"},
        {text("%s --etcd-ca %s", tls, scratch_write("junk", "junk")), "does not hold a certificate"},
        {text("%s --etcd-cert %s", tls, one), "does not hold the certificate's private key"},
        {text("%s --etcd-cert %s --etcd-key %s", tls, one, scratch_path("two.key")), "--etcd-key"},
        {text("%s --etcd-key %s", tls, one), "--etcd-key needs --etcd-cert"},
        {text("%s --etcd-user root:hunter2", plain), "need each other"},
        {text("%s --etcd-user u --etcd-password hunter2", plain), "cannot read --etcd-password-file"},
        {text("%s --etcd-user u --etcd-password-file %s", plain, scratch_write("empty", "\n")), "one line"},
        {text("%s --etcd-user u --etcd-password-file %s", plain, scratch_write("lines", "hunter2\nb")),
         "one line"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *why = try_open(cases[i][0]);
        ck_assert_msg(why && strstr(why, cases[i][1]) && !strstr(why, "hunter2"), "%s: %s", cases[i][0], why);
    }
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("etcd");
    TCase *calls = harness_case(suite, "calls");
    tcase_add_test(calls, commits_reads_and_watches_agree);
    tcase_add_test(calls, what_etcd_holds_is_bounded);
    tcase_add_test(calls, a_watch_outlasts_compaction);
    tcase_add_test(calls, bad_flags_are_refused);
    TCase *outages = harness_case(suite, "outages");
    tcase_add_test(outages, a_lease_that_ran_out_is_replaced);
    tcase_add_loop_test(outages, an_outage_is_logged_once_and_mended, 0, 2);
    tcase_add_loop_test(outages, lost_data_is_noticed, 0, 2);
    TCase *failover = harness_case(suite, "failover");
    tcase_add_loop_test(failover, one_member_of_three_costs_no_lease, 0, 4);
    tcase_add_test(failover, a_commit_passes_over_members_that_are_down);
    TCase *network = harness_case(suite, "network");
    tcase_add_test(network, a_commit_is_sent_once);
    tcase_add_test(network, a_stream_that_is_silent_alone_is_found_out);
    tcase_add_test(network, a_deposed_leader_renews_nothing);
    tcase_add_test(network, other_servers_are_not_believed);
    tcase_add_test(network, a_slow_name_server_blocks_nothing);
    TCase *secrets = harness_case(suite, "secrets");
    tcase_add_test(secrets, certificates_are_checked_and_renewed);
    tcase_add_test(secrets, logins_are_renewed_and_kept_secret);
    tcase_add_test(secrets, a_token_that_expires_fails_no_commit);
    tcase_add_test(secrets, a_login_may_be_given_before_etcd_wants_one);
    return suite;
}
