#include "store/etcd.h"

#include "base/log.h"
#include "base/memory.h"
#include "store/etcd_lease.h"
#include "store/etcd_login.h"
#include "store/etcd_mirror.h"
#include "store/etcd_options.h"
#include "store/etcd_request.h"
#include "store/etcd_watch.h"

#include <stdlib.h>

/* A commit or a read. */
struct single_call {
    struct registry_call call;
    struct etcd_client *client;
    struct etcd_request *request;
    struct event *refusal; /* instead of a request, for a commit that is not worth sending */
    char *range;
    void (*on_done)(void *context, enum verdict verdict, uint64_t revision);
    void (*on_read)(void *context, const struct entries *entries);
    void *context;
    bool ending; /* its callback is running, and may cancel it */
};

static struct etcd_client *client_of(struct registry *registry)
{
    return CONTAINER_OF(registry, struct etcd_client, registry);
}

static void free_call(struct single_call *call)
{
    if (call->refusal)
        event_free(call->refusal);
    free(call->range);
    free(call);
}

static void cancel_single(struct registry_call *base)
{
    struct single_call *call = CONTAINER_OF(base, struct single_call, call);
    if (call->ending)
        return;
    etcd_request_cancel(call->request);
    free_call(call);
}

static struct single_call *make_call(struct registry *registry, void *context)
{
    struct single_call *call = memory_allocate(sizeof *call);
    *call = (struct single_call){.call = {cancel_single}, .client = client_of(registry), .context = context};
    return call;
}

static void end_commit(struct single_call *call, enum verdict verdict, uint64_t revision)
{
    call->ending = true;
    call->on_done(call->context, verdict, revision);
    free_call(call);
}

static void on_refusal(evutil_socket_t socket, short what, void *call)
{
    (void)socket, (void)what;
    end_commit(call, VERDICT_REFUSED, 0);
}

static void on_committed(void *context, const struct etcd_reply *reply)
{
    struct single_call *call = context;
    if ((reply->outcome == ETCD_INVALID && !strstr(reply->why, "lease not found")) ||
        (reply->outcome == ETCD_DENIED && !call->client->registry.failure))
        log_warning("etcd refused a write: %s", reply->why);
    if (reply->outcome == ETCD_OK && etcd_read_flag(reply->body, "succeeded"))
        end_commit(call, VERDICT_DONE, reply->revision);
    else if (reply->outcome == ETCD_OK || reply->outcome == ETCD_INVALID)
        end_commit(call, VERDICT_REFUSED, 0);
    else
        end_commit(call, VERDICT_UNKNOWN, 0);
}

/* etcd would take a lease of 0 to mean a key that stays for ever. */
static bool can_be_done(const struct registry *registry, const struct transaction *transaction)
{
    for (uint32_t i = 0; i < transaction->write_count; i++) {
        const struct registry_write *write = &transaction->writes[i];
        if (write->kind != ENTRY_DELETE && write->value.length > REGISTRY_VALUE_MAX) {
            log_warning("cannot write \"%s\" to etcd: it is longer than %d bytes", write->key,
                        REGISTRY_VALUE_MAX);
            return false;
        }
        if (write->kind == ENTRY_PUT_LEASED && !registry->lease)
            return false;
    }
    return true;
}

static struct registry_call *commit(struct registry *registry, const struct transaction *transaction,
                                    void (*on_done)(void *, enum verdict, uint64_t), void *context)
{
    struct single_call *call = make_call(registry, context);
    call->on_done = on_done;
    if (!can_be_done(registry, transaction)) {
        call->refusal = etcd_timer(call->client->base, on_refusal, call);
        etcd_timer_set(call->refusal, 0);
        return &call->call;
    }
    struct etcd_query query = {.path = "kv/txn",
                               .body =
                                   etcd_write_transaction(call->client->prefix, transaction, registry->lease),
                               .timeout = ETCD_CALL_TIMEOUT,
                               .persists = true,
                               .at_most_once = true,
                               .linearizable = true,
                               .on_reply = on_committed,
                               .context = call};
    call->request = etcd_request_start(call->client, &query);
    return &call->call;
}

static void on_range(void *context, const struct etcd_reply *reply)
{
    struct single_call *call = context;
    struct etcd_mirror mirror = {0};
    const char *problem = reply->outcome == ETCD_OK
                              ? etcd_mirror_load(&mirror, call->range, strlen(call->client->prefix), reply)
                              : reply->why;
    if (problem && reply->outcome != ETCD_FAILED && reply->outcome != ETCD_NO_LEADER &&
        !call->client->registry.failure)
        log_warning("cannot read \"%s\" in etcd: %s", call->range, problem);
    call->ending = true;
    call->on_read(call->context, problem ? NULL : &mirror.entries);
    etcd_mirror_free(&mirror);
    free_call(call);
}

static struct registry_call *read_prefix(struct registry *registry, const char *prefix,
                                         void (*on_read)(void *, const struct entries *), void *context)
{
    struct single_call *call = make_call(registry, context);
    call->on_read = on_read;
    call->range = memory_format("%s%s", call->client->prefix, prefix);
    struct etcd_query query = {.path = "kv/range",
                               .body = etcd_write_range(call->range),
                               .timeout = ETCD_CALL_TIMEOUT,
                               .persists = true,
                               .linearizable = true,
                               .on_reply = on_range,
                               .context = call};
    call->request = etcd_request_start(call->client, &query);
    return &call->call;
}

static struct registry_call *watch(struct registry *registry, const char *prefix,
                                   void (*on_change)(void *, const struct entries *), void *context)
{
    return etcd_watch_start(client_of(registry), prefix, on_change, context);
}

static void cancel(struct registry *registry, struct registry_call *call)
{
    (void)registry;
    call->cancel(call);
}

static void close_client(struct registry *registry)
{
    struct etcd_client *client = client_of(registry);
    if (client->lease)
        etcd_lease_close(client->lease);
    if (client->login)
        etcd_login_close(client->login);
    INVARIANT(LIST_EMPTY(&client->requests) && LIST_EMPTY(&client->watches));
    etcd_http_close(client->http);
    for (uint32_t i = 0; i < client->member_count; i++)
        free(client->members[i]);
    free(client->prefix);
    free(client);
}

struct registry *etcd_open(struct event_base *base, const struct options *options, struct buffer *why)
{
    static const struct registry_methods methods = {commit, read_prefix, watch, cancel, close_client};
    struct etcd_client *client = memory_allocate(sizeof *client);
    *client = (struct etcd_client){
        .registry.methods = &methods, .base = base, .http = etcd_http_open(base, options)};
    if (!etcd_options_read(client, options, why) ||
        (options->etcd_user && !(client->login = etcd_login_open(client, options, why)))) {
        close_client(&client->registry);
        return NULL;
    }
    client->lease = etcd_lease_open(client);
    return &client->registry;
}
