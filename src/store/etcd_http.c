#include "store/etcd_http.h"

#include "base/clock.h"
#include "base/memory.h"
#include "net/socket.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <unistd.h>

#define LATE (100 * MILLISECOND)

enum { IDLE_CONNECTIONS = 8, DNS_CACHE_SECONDS = 5, KEEPALIVE_PROBES = 3 };

/* libcurl cannot be told to close its idle connections. So they are kept in a pool that can be replaced, and
 * that goes with its last transfer. */
struct connection_pool {
    struct event_base *base;
    CURLM *multi;
    struct event *timer;
    uint32_t references;
};

struct etcd_http {
    struct event_base *base;
    const char *ca, *cert, *key;
    CURLSH *names; /* the DNS cache, which outlasts the pools */
    struct connection_pool *pool;
    /* libcurl blocks if a transfer is removed while its thread looks up a name, so those wait here. */
    LIST_HEAD(, etcd_transfer) abandoned;
};

struct etcd_transfer {
    struct etcd_http *http;
    struct connection_pool *pool;
    struct etcd_post post;
    CURL *easy;
    struct curl_slist *headers;
    struct event *wake;
    uint64_t deadline; /* 0 for none */
    bool sent, resolving, abandoned, has_news, had_grace;
    struct etcd_response response;
    char error[CURL_ERROR_SIZE];
    LIST_ENTRY(etcd_transfer) link;
};

struct event *etcd_timer(struct event_base *base, event_callback_fn on_time, void *context)
{
    struct event *timer = evtimer_new(base, on_time, context);
    INVARIANT(timer);
    return timer;
}

void etcd_timer_set(struct event *timer, uint64_t delay)
{
    struct timeval time = clock_timeval(delay);
    evtimer_add(timer, &time);
}

static void announce(struct etcd_transfer *transfer)
{
    transfer->has_news = true;
    event_active(transfer->wake, EV_READ, 0);
}

static void drive(struct connection_pool *pool, curl_socket_t socket, int ready)
{
    int count;
    curl_multi_socket_action(pool->multi, socket, ready, &count);
    for (CURLMsg *message; (message = curl_multi_info_read(pool->multi, &count));) {
        char *owner;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &owner);
        struct etcd_transfer *transfer = (struct etcd_transfer *)owner;
        struct etcd_response *response = &transfer->response;
        curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &response->status);
        if (message->data.result != CURLE_OK && !response->error)
            response->error = transfer->error[0] ? transfer->error : curl_easy_strerror(message->data.result);
        response->ended = true;
        transfer->resolving = false;
        announce(transfer);
    }
}

/* libcurl 7.88 closes a socket that is still connecting before it says so. So the event has a descriptor of
 * its own. */
struct watched_socket {
    struct connection_pool *pool;
    curl_socket_t socket;
    struct event *event;
};

static void on_socket_ready(evutil_socket_t own, short what, void *context)
{
    (void)own;
    const struct watched_socket *watched = context;
    drive(watched->pool, watched->socket,
          (what & EV_READ ? CURL_CSELECT_IN : 0) | (what & EV_WRITE ? CURL_CSELECT_OUT : 0));
}

static void on_pool_time(evutil_socket_t socket, short what, void *pool)
{
    (void)socket, (void)what;
    drive(pool, CURL_SOCKET_TIMEOUT, 0);
}

static void unwatch(struct watched_socket *watched)
{
    int own = event_get_fd(watched->event);
    event_free(watched->event);
    close(own);
    free(watched);
}

/* Without a descriptor to spare, the transfer runs into its deadline. */
static int watch_socket(CURL *easy, curl_socket_t socket, int wanted, void *context, void *earlier)
{
    (void)easy;
    struct connection_pool *pool = context;
    struct watched_socket *watched = NULL;
    if (earlier)
        unwatch(earlier);
    if (wanted == CURL_POLL_REMOVE)
        return 0;
    int own = fcntl(socket, F_DUPFD_CLOEXEC, 0);
    int what = (wanted & CURL_POLL_IN ? EV_READ : 0) | (wanted & CURL_POLL_OUT ? EV_WRITE : 0);
    if (own >= 0) {
        watched = memory_allocate(sizeof *watched);
        *watched = (struct watched_socket){
            pool, socket, event_new(pool->base, own, (short)(what | EV_PERSIST), on_socket_ready, watched)};
        INVARIANT(watched->event);
        event_add(watched->event, NULL);
    }
    curl_multi_assign(pool->multi, socket, watched);
    return 0;
}

static int set_pool_timer(CURLM *multi, long milliseconds, void *context)
{
    (void)multi;
    struct connection_pool *pool = context;
    if (milliseconds < 0)
        event_del(pool->timer);
    else
        etcd_timer_set(pool->timer, (uint64_t)milliseconds * MILLISECOND);
    return 0;
}

static struct connection_pool *pool_create(struct event_base *base)
{
    struct connection_pool *pool = memory_allocate(sizeof *pool);
    *pool = (struct connection_pool){base, curl_multi_init(), etcd_timer(base, on_pool_time, pool), 1};
    INVARIANT(pool->multi);
    curl_multi_setopt(pool->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(pool->multi, CURLMOPT_SOCKETDATA, pool);
    curl_multi_setopt(pool->multi, CURLMOPT_TIMERFUNCTION, set_pool_timer);
    curl_multi_setopt(pool->multi, CURLMOPT_TIMERDATA, pool);
    curl_multi_setopt(pool->multi, CURLMOPT_MAXCONNECTS, (long)IDLE_CONNECTIONS);
    return pool;
}

static void pool_release(struct connection_pool *pool)
{
    if (--pool->references > 0)
        return;
    curl_multi_cleanup(pool->multi);
    event_free(pool->timer);
    free(pool);
}

/* A member whose name server is silent gets no more threads than it has already. */
static int before_lookup(void *resolver, void *reserved, void *context)
{
    (void)resolver, (void)reserved;
    struct etcd_transfer *transfer = context, *other;
    LIST_FOREACH (other, &transfer->http->abandoned, link)
        if (other->resolving && other->post.url == transfer->post.url) {
            transfer->response.error = "its name is still being looked up";
            return 1;
        }
    transfer->resolving = true;
    return 0;
}

/* TCP's own probes find a watch whose path has died while other connections work. */
static curl_socket_t open_socket(void *context, curlsocktype purpose, struct curl_sockaddr *address)
{
    (void)purpose;
    struct etcd_transfer *transfer = context;
    transfer->resolving = false;
    if (transfer->abandoned)
        return CURL_SOCKET_BAD;
    int made = socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
    if (made < 0)
        return CURL_SOCKET_BAD;
    socket_set(made, SOL_SOCKET, SO_KEEPALIVE, 1);
    socket_set(made, IPPROTO_TCP, TCP_KEEPIDLE, 1);
    socket_set(made, IPPROTO_TCP, TCP_KEEPINTVL, 1);
    socket_set(made, IPPROTO_TCP, TCP_KEEPCNT, KEEPALIVE_PROBES);
    return made;
}

/* Left alone, libcurl sends a request again if a connection that it reused closes without an answer. */
static int before_sending(void *context, char *remote, char *local, int remote_port, int local_port)
{
    (void)remote, (void)local, (void)remote_port, (void)local_port;
    struct etcd_transfer *transfer = context;
    if (transfer->abandoned || (transfer->sent && transfer->post.at_most_once)) {
        transfer->response.error = "the connection closed without an answer";
        return CURL_PREREQFUNC_ABORT;
    }
    transfer->sent = true;
    return CURL_PREREQFUNC_OK;
}

static size_t receive(char *bytes, size_t size, size_t count, void *context)
{
    (void)size; /* always 1 */
    struct etcd_transfer *transfer = context;
    if (buffer_length(&transfer->response.body) + count > ETCD_BODY_MAX) {
        transfer->response.too_long = true;
        transfer->response.error = "the answer is too long";
        return 0;
    }
    buffer_append(&transfer->response.body, (struct slice){bytes, count});
    if (transfer->deadline)
        transfer->deadline += count;
    if (transfer->post.stream && memchr(bytes, '\n', count)) {
        transfer->deadline = 0;
        announce(transfer);
    }
    return count;
}

static void destroy(struct etcd_transfer *transfer)
{
    if (transfer->abandoned)
        LIST_REMOVE(transfer, link);
    curl_multi_remove_handle(transfer->pool->multi, transfer->easy);
    curl_easy_cleanup(transfer->easy);
    curl_slist_free_all(transfer->headers);
    pool_release(transfer->pool);
    event_free(transfer->wake);
    buffer_free(&transfer->response.body);
    free(transfer);
}

static void on_wake(evutil_socket_t socket, short what, void *context)
{
    (void)socket, (void)what;
    struct etcd_transfer *transfer = context;
    if (transfer->abandoned) {
        destroy(transfer);
        return;
    }
    uint64_t now = clock_now();
    if (transfer->deadline && !transfer->response.ended) {
        /* If it was this process that stood still, the answer may be waiting in the socket. */
        if (now > transfer->deadline + LATE && !transfer->had_grace) {
            transfer->had_grace = true;
            transfer->deadline = now + LATE;
        }
        if (now < transfer->deadline) {
            etcd_timer_set(transfer->wake, transfer->deadline - now);
            return;
        }
        transfer->response.error =
            transfer->resolving ? "its name was not found in time" : "no answer in time";
        transfer->response.ended = transfer->has_news = true;
    }
    if (transfer->has_news) {
        transfer->has_news = false;
        transfer->post.on_response(transfer->post.context, &transfer->response);
    }
}

/* The files are read for each new connection, and no cache stands in for them. */
static void set_tls(CURL *easy, const struct etcd_http *http)
{
    curl_easy_setopt(easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    curl_easy_setopt(easy, CURLOPT_SSL_SESSIONID_CACHE, 0L);
    curl_easy_setopt(easy, CURLOPT_SSLCERT, http->cert);
    curl_easy_setopt(easy, CURLOPT_SSLKEY, http->key);
    curl_easy_setopt(easy, CURLOPT_KEYPASSWD, ""); /* or OpenSSL would ask for one at the terminal */
    if (http->ca) {
        curl_easy_setopt(easy, CURLOPT_CAINFO, http->ca);
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    }
#if CURL_AT_LEAST_VERSION(7, 87, 0) /* earlier ones have no such cache */
    curl_easy_setopt(easy, CURLOPT_CA_CACHE_TIMEOUT, 0L);
#endif
}

static void add_header(struct etcd_transfer *transfer, const char *name, const char *value)
{
    char *line = memory_format("%s: %s", name, value);
    transfer->headers = curl_slist_append(transfer->headers, line);
    INVARIANT(transfer->headers);
    free(line);
}

static void set_request(struct etcd_transfer *transfer, const struct etcd_post *post)
{
    CURL *easy = transfer->easy;
    char *url = memory_format("%s/v3/%s", post->url, post->path);
    curl_easy_setopt(easy, CURLOPT_URL, url);
    free(url);
    add_header(transfer, "Content-Type", "application/json");
    add_header(transfer, "Expect", "");
    /* etcd's "require leader": a member that is cut off refuses, where it would otherwise wait. */
    add_header(transfer, "Grpc-Metadata-hasleader", "true");
    if (post->token && post->token[0])
        add_header(transfer, "Authorization", post->token);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, transfer->headers);
    curl_easy_setopt(easy, CURLOPT_COPYPOSTFIELDS, post->body);
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_PROXY, ""); /* whatever the environment says */
    curl_easy_setopt(easy, CURLOPT_FOLLOWLOCATION, 0L);
}

struct etcd_transfer *etcd_transfer_start(struct etcd_http *http, const struct etcd_post *post)
{
    if (!http->pool)
        http->pool = pool_create(http->base);
    http->pool->references++;
    CURL *easy = curl_easy_init();
    INVARIANT(easy);
    struct etcd_transfer *transfer = memory_allocate(sizeof *transfer);
    *transfer = (struct etcd_transfer){.http = http,
                                       .pool = http->pool,
                                       .post = *post,
                                       .easy = easy,
                                       .wake = etcd_timer(http->base, on_wake, transfer),
                                       .deadline = clock_now() + post->timeout + strlen(post->body)};
    set_request(transfer, post);
    set_tls(easy, http);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_SHARE, http->names);
    curl_easy_setopt(easy, CURLOPT_DNS_CACHE_TIMEOUT, (long)DNS_CACHE_SECONDS);
    curl_easy_setopt(easy, CURLOPT_PRIVATE, transfer);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, transfer->error);
    curl_easy_setopt(easy, CURLOPT_RESOLVER_START_FUNCTION, before_lookup);
    curl_easy_setopt(easy, CURLOPT_RESOLVER_START_DATA, transfer);
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, before_sending);
    curl_easy_setopt(easy, CURLOPT_PREREQDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
    curl_multi_add_handle(transfer->pool->multi, easy);
    etcd_timer_set(transfer->wake, post->timeout);
    return transfer;
}

bool etcd_transfer_was_sent(const struct etcd_transfer *transfer)
{
    return transfer->sent;
}

void etcd_transfer_free(struct etcd_transfer *transfer)
{
    if (transfer && transfer->resolving) {
        event_del(transfer->wake);
        transfer->abandoned = true;
        LIST_INSERT_HEAD(&transfer->http->abandoned, transfer, link);
    } else if (transfer) {
        destroy(transfer);
    }
}

struct etcd_http *etcd_http_open(struct event_base *base, const struct options *options)
{
    INVARIANT(curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK);
    struct etcd_http *http = memory_allocate(sizeof *http);
    *http = (struct etcd_http){.base = base,
                               .ca = options->etcd_ca,
                               .cert = options->etcd_cert,
                               .key = options->etcd_key,
                               .names = curl_share_init()};
    INVARIANT(http->names);
    curl_share_setopt(http->names, CURLSHOPT_SHARE, CURL_LOCK_DATA_DNS);
    return http;
}

void etcd_http_forget_connections(struct etcd_http *http)
{
    if (http->pool)
        pool_release(http->pool);
    http->pool = NULL;
}

void etcd_http_close(struct etcd_http *http)
{
    for (struct etcd_transfer *transfer = LIST_FIRST(&http->abandoned), *next; transfer; transfer = next) {
        next = LIST_NEXT(transfer, link);
        destroy(transfer);
    }
    etcd_http_forget_connections(http);
    curl_share_cleanup(http->names);
    free(http);
    curl_global_cleanup();
}
