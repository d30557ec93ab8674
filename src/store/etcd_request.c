#include "store/etcd_request.h"

#include "base/log.h"
#include "base/memory.h"
#include "store/etcd_lease.h"
#include "store/etcd_login.h"
#include "store/etcd_watch.h"

#include <stdlib.h>

#define BACKOFF_MIN (60 * MILLISECOND)
#define BACKOFF_MAX (500 * MILLISECOND)

enum { LOGINS_MAX = 2 };

struct etcd_request {
    struct etcd_client *client;
    struct etcd_query query;
    struct event *timer;
    enum { TO_SEND, AWAITS_LOGIN, IN_FLIGHT, TO_FAIL } state;
    uint64_t give_up;
    uint32_t failures, logins;
    struct etcd_reply failure; /* the latest, with no JSON */

    /* The attempt in flight, and how things stood when it began. */
    struct etcd_transfer *transfer;
    const char *member;
    char *token;
    uint64_t moves, revision, data_losses;

    LIST_ENTRY(etcd_request) link;
};

uint64_t etcd_backoff(const struct etcd_client *client, uint32_t failures)
{
    if (failures < client->member_count)
        return 0;
    uint64_t most = MIN(BACKOFF_MIN << MIN(failures / client->member_count - 1, 8U), BACKOFF_MAX);
    uint32_t random;
    evutil_secure_rng_get_bytes(&random, sizeof random);
    /* The members share the wait, so that whichever comes back is tried within it. */
    return (most / 2 + random % (most / 2)) / client->member_count;
}

static void end_attempt(struct etcd_request *request)
{
    etcd_transfer_free(request->transfer);
    request->transfer = NULL;
    free(request->token);
    request->token = NULL;
}

void etcd_request_cancel(struct etcd_request *request)
{
    if (!request)
        return;
    end_attempt(request);
    LIST_REMOVE(request, link);
    event_free(request->timer);
    free(request->query.body);
    free(request);
}

static void finish(struct etcd_request *request, struct etcd_reply reply)
{
    struct etcd_query query = request->query;
    etcd_request_cancel(request);
    query.on_reply(query.context, &reply);
    etcd_reply_free(&reply);
}

/* One that persists waits even before it fails, so that a caller who asks again at once does not spin. */
static void retry_or_fail(struct etcd_request *request, const struct etcd_reply *failure, bool may_repeat)
{
    end_attempt(request);
    etcd_reply_fail(&request->failure, failure->outcome, "%s", failure->why);
    uint64_t delay = 0;
    if (request->query.persists)
        delay = etcd_backoff(request->client, ++request->failures);
    if (request->query.persists && failure->outcome == ETCD_DENIED)
        delay = BACKOFF_MAX;
    bool retry = request->query.persists && may_repeat && failure->outcome != ETCD_DENIED &&
                 clock_now() + delay < request->give_up;
    request->state = retry ? TO_SEND : TO_FAIL;
    etcd_timer_set(request->timer, delay);
}

static bool is_repeatable(const struct etcd_request *request)
{
    return !request->query.at_most_once || !etcd_transfer_was_sent(request->transfer);
}

/* A write that has been sent stays where it is, since its answer may still come. */
static void start_again(struct etcd_client *client, const struct etcd_reply *cause)
{
    client->moves++;
    etcd_http_forget_connections(client->http);
    etcd_watches_lose(client);
    struct etcd_request *request;
    LIST_FOREACH (request, &client->requests, link)
        if (request->state == IN_FLIGHT && is_repeatable(request))
            retry_or_fail(request, cause, true);
}

static void leave_member(struct etcd_client *client, const struct etcd_reply *cause)
{
    client->member = (client->member + 1) % client->member_count;
    /* An etcd that has lost its data never answers a token that it made before: it waits to catch up. */
    if (++client->failures >= 2 * client->member_count && client->login)
        etcd_login_forget(client->login, etcd_login_token(client->login));
    start_again(client, cause);
}

/* Returns whether etcd has lost its data. Only what was seen before the request left is sure to be older. */
static bool note_revision(const struct etcd_request *request, const struct etcd_reply *reply)
{
    struct etcd_client *client = request->client;
    bool lost =
        client->revision && (reply->cluster != client->cluster || reply->revision < request->revision);
    client->cluster = reply->cluster;
    client->revision = lost ? reply->revision : MAX(client->revision, reply->revision);
    return lost;
}

static void read_response(const struct etcd_request *request, const struct etcd_response *response,
                          struct etcd_reply *reply)
{
    *reply = (struct etcd_reply){0};
    if (response->error)
        etcd_reply_fail(reply, response->too_long ? ETCD_DENIED : ETCD_FAILED, "%s", response->error);
    else
        etcd_reply_parse(reply, buffer_bytes(&response->body));
    if (reply->outcome == ETCD_OK &&
        (response->status != 200 || (request->query.linearizable && reply->revision == 0)))
        etcd_reply_fail(reply, ETCD_FAILED, "the answer is malformed");
    if (reply->outcome == ETCD_OK && request->data_losses != request->client->registry.data_losses)
        etcd_reply_fail(reply, ETCD_FAILED, "the answer is from before etcd lost its data");
    if (reply->outcome == ETCD_OK)
        return;
    etcd_reply_free(reply);
    /* What answers may not be etcd, and may repeat what it was sent. */
    const struct etcd_reply said = *reply;
    const char *why = said.why;
    if (request->query.is_login && !response->error)
        why = etcd_login_explain(&said);
    else if (request->token && request->token[0] &&
             memmem(buffer_bytes(&response->body).data, buffer_length(&response->body), request->token,
                    strlen(request->token)))
        why = "an error that quotes the login token";
    else if (said.outcome == ETCD_NEEDS_LOGIN && !request->client->login)
        why = "it wants a login: give --etcd-user and --etcd-password-file";
    etcd_reply_fail(reply, said.outcome, "%s: %s", request->member, why);
}

static void on_response(void *context, struct etcd_response *response)
{
    struct etcd_request *request = context;
    struct etcd_client *client = request->client;
    struct etcd_reply reply;
    read_response(request, response, &reply);
    bool may_repeat = is_repeatable(request) || reply.outcome == ETCD_NO_LEADER;

    if (reply.outcome == ETCD_OK && request->query.linearizable && note_revision(request, &reply)) {
        log_warning("etcd has lost its data, or another cluster has taken its place");
        etcd_reply_free(&reply);
        etcd_reply_fail(&reply, ETCD_FAILED, "%s: it has lost its data", request->member);
        client->registry.data_losses++;
        retry_or_fail(request, &reply, may_repeat);
        start_again(client, &reply);
        etcd_lease_drop(client->lease);
    } else if (reply.outcome == ETCD_OK || reply.outcome == ETCD_INVALID) {
        finish(request, reply);
    } else if (reply.outcome == ETCD_NEEDS_LOGIN && request->token && request->logins++ < LOGINS_MAX) {
        etcd_login_forget(client->login, request->token);
        end_attempt(request);
        request->state = TO_SEND;
        etcd_timer_set(request->timer, 0);
    } else {
        if (reply.outcome == ETCD_NEEDS_LOGIN)
            reply.outcome = ETCD_DENIED;
        retry_or_fail(request, &reply, may_repeat);
        if (reply.outcome != ETCD_DENIED && request->moves == client->moves)
            leave_member(client, &reply);
    }
}

static void on_time(evutil_socket_t socket, short what, void *context)
{
    (void)socket, (void)what;
    struct etcd_request *request = context;
    struct etcd_client *client = request->client;
    if (request->query.at_most_once && request->data_losses != client->registry.data_losses) {
        /* Its conditions name revisions that now mean something else. */
        etcd_reply_fail(&request->failure, ETCD_FAILED, "etcd has lost its data");
        request->state = TO_FAIL;
    }
    if (request->state == TO_FAIL) {
        finish(request, request->failure);
        return;
    }
    if (client->login && !request->query.is_login) {
        const char *token = etcd_login_token(client->login);
        if (!token) {
            request->state = AWAITS_LOGIN;
            etcd_login_start(client->login);
            return;
        }
        request->token = memory_copy_string(token);
    }
    request->state = IN_FLIGHT;
    request->member = client->members[client->member];
    request->moves = client->moves;
    request->revision = client->revision;
    request->data_losses = client->registry.data_losses;
    struct etcd_post post = {.url = request->member,
                             .path = request->query.path,
                             .body = request->query.body,
                             .token = request->token,
                             .at_most_once = request->query.at_most_once,
                             .timeout = request->query.timeout,
                             .on_response = on_response,
                             .context = request};
    request->transfer = etcd_transfer_start(client->http, &post);
}

struct etcd_request *etcd_request_start(struct etcd_client *client, const struct etcd_query *query)
{
    struct etcd_request *request = memory_allocate(sizeof *request);
    *request = (struct etcd_request){.client = client,
                                     .query = *query,
                                     .timer = etcd_timer(client->base, on_time, request),
                                     .give_up = clock_now() + query->timeout,
                                     .data_losses = client->registry.data_losses};
    LIST_INSERT_HEAD(&client->requests, request, link);
    etcd_timer_set(request->timer, 0);
    return request;
}

void etcd_requests_resume(struct etcd_client *client, const struct etcd_reply *login)
{
    struct etcd_request *request;
    LIST_FOREACH (request, &client->requests, link) {
        if (request->state == AWAITS_LOGIN && login->outcome != ETCD_OK) {
            retry_or_fail(request, login, true);
        } else if (request->state == AWAITS_LOGIN) {
            request->state = TO_SEND;
            etcd_timer_set(request->timer, 0);
        }
    }
}
