#include "simulation/etcd.h"

#include "simulation/events.h"

#define TTL (3 * SECOND)
#define RENEWAL_INTERVAL (500 * MILLISECOND)
#define GIVES_UP_AFTER SECOND
#define POLL_INTERVAL (200 * MILLISECOND)

enum { KEYS_MAX = 128, LEASES_MAX = 256 };

struct client {
    struct registry registry;
    struct proxy *proxy; /* NULL once it has closed */
    uint64_t wipes;      /* that it has noticed */
    LIST_ENTRY(client) in_etcd;
};

struct registry_call {
    struct client *client;
    bool is_over;
    void *context;
    LIST_ENTRY(registry_call) in_etcd;

    void (*on_done)(void *context, enum verdict verdict, uint64_t revision);
    struct transaction transaction;
    uint64_t lease, wipes, revision, deadline;
    enum verdict verdict;

    void (*on_change)(void *context, const struct entries *entries);
    char *prefix;
    bool is_due, is_in_touch;
};

bool etcd_is_down;

static struct entry keys[KEYS_MAX];
static uint64_t key_leases[KEYS_MAX], lease_ends[LEASES_MAX];
static uint32_t key_count, lease_count;
static uint64_t revision, wipes;
static LIST_HEAD(, client) clients;
static LIST_HEAD(, registry_call) watches, commits;

static bool is_reachable(const struct client *client)
{
    return !etcd_is_down && client->proxy && !client->proxy->is_cut_from_etcd;
}

/* ---- The store */

static uint32_t place_of(const char *key)
{
    uint32_t place = 0;
    while (place < key_count && strcmp(keys[place].key, key) < 0)
        place++;
    return place;
}

static uint64_t revision_of(const char *key)
{
    uint32_t place = place_of(key);
    return place < key_count && strcmp(keys[place].key, key) == 0 ? keys[place].revision : 0;
}

static bool is_under(const char *key, const char *prefix)
{
    return strncmp(key, prefix, strlen(prefix)) == 0;
}

static void on_watch_due(void *subject);

static void notify(const char *key)
{
    struct registry_call *watch;
    LIST_FOREACH (watch, &watches, in_etcd) {
        if (!watch->is_over && !watch->is_due && (!key || is_under(key, watch->prefix))) {
            watch->is_due = true;
            event_at(now + draw_delay(), on_watch_due, watch);
        }
    }
}

static void erase(uint32_t place)
{
    notify(keys[place].key);
    free((char *)keys[place].key);
    free((char *)keys[place].value.data);
    key_count--;
    memmove(keys + place, keys + place + 1, (key_count - place) * sizeof *keys);
    memmove(key_leases + place, key_leases + place + 1, (key_count - place) * sizeof *key_leases);
}

static struct slice copy_of(struct slice bytes)
{
    return (struct slice){memory_format("%.*s", (int)bytes.length, bytes.data ? bytes.data : ""),
                          bytes.length};
}

static void apply(const struct registry_write *write, uint64_t lease)
{
    uint32_t place = place_of(write->key);
    if (revision_of(write->key) != 0)
        erase(place);
    TRACE("    etcd: %s %s\n%.*s", write->kind == ENTRY_DELETE ? "delete" : "put", write->key,
          strstr(write->key, "layout") ? 0 : (int)write->value.length, write->value.data);
    if (write->kind == ENTRY_DELETE)
        return;
    INVARIANT(key_count < KEYS_MAX);
    memmove(keys + place + 1, keys + place, (key_count - place) * sizeof *keys);
    memmove(key_leases + place + 1, key_leases + place, (key_count++ - place) * sizeof *key_leases);
    keys[place] = (struct entry){memory_copy_string(write->key), copy_of(write->value), false, revision};
    key_leases[place] = write->kind == ENTRY_PUT_LEASED ? lease : 0;
    notify(write->key);
}

static void expire_leases(void *unused)
{
    (void)unused;
    for (uint32_t i = key_count; !etcd_is_down && i-- > 0;) {
        if (key_leases[i] != 0 && now >= lease_ends[key_leases[i]]) {
            TRACE("    etcd: %s expires", keys[i].key);
            revision++;
            erase(i);
        }
    }
}

void etcd_wipe(void)
{
    while (key_count > 0)
        erase(0);
    memset(lease_ends, 0, sizeof lease_ends);
    revision = 1;
    wipes++;
    notify(NULL);
}

/* ---- Commits */

/* Returns whether the callback may run now. If it has to wait, the event comes again. */
static bool may_call_back(struct registry_call *call, void (*happen)(void *subject))
{
    struct proxy *proxy = call->client->proxy;
    if (call->is_over || !proxy)
        return false;
    if (now < proxy->frozen_until) {
        event_at(proxy->frozen_until + draw_delay(), happen, call);
        return false;
    }
    proxy_enter(proxy->host.worker);
    return true;
}

static void on_verdict_due(void *subject)
{
    struct registry_call *call = subject;
    if (!may_call_back(call, on_verdict_due))
        return;
    call->is_over = true;
    call->on_done(call->context, is_reachable(call->client) ? call->verdict : VERDICT_UNKNOWN,
                  call->revision);
}

static void on_commit_due(void *subject)
{
    struct registry_call *call = subject;
    const struct transaction *transaction = &call->transaction;
    if (etcd_is_down || (call->client->proxy && !is_reachable(call->client))) {
        if (now >= call->deadline)
            event_at(now, on_verdict_due, call);
        if (now < call->deadline || !one_in(4))
            event_at(now + POLL_INTERVAL, on_commit_due, call);
        return;
    }
    bool holds = true;
    expire_leases(NULL);
    for (uint32_t i = 0; i < transaction->condition_count; i++)
        holds &= revision_of(transaction->conditions[i].key) == transaction->conditions[i].revision;
    for (uint32_t i = 0; i < transaction->write_count; i++)
        holds &= transaction->writes[i].kind != ENTRY_PUT_LEASED || now < lease_ends[call->lease];
    call->verdict = holds ? VERDICT_DONE : VERDICT_REFUSED;
    call->revision = revision += holds;
    for (uint32_t i = 0; holds && i < transaction->write_count; i++)
        apply(&transaction->writes[i], call->lease);
    event_at(now + draw_delay(), on_verdict_due, call);
}

static struct registry_call *commit(struct registry *registry, const struct transaction *transaction,
                                    void (*on_done)(void *context, enum verdict verdict, uint64_t revision),
                                    void *context)
{
    struct registry_call *call = memory_allocate(sizeof *call);
    struct condition *conditions = memory_zeroed(transaction->condition_count, sizeof *conditions);
    struct registry_write *writes = memory_zeroed(transaction->write_count, sizeof *writes);
    for (uint32_t i = 0; i < transaction->condition_count; i++)
        conditions[i] = (struct condition){memory_copy_string(transaction->conditions[i].key),
                                           transaction->conditions[i].revision};
    for (uint32_t i = 0; i < transaction->write_count; i++) {
        const struct registry_write *write = &transaction->writes[i];
        for (uint32_t earlier = 0; earlier < i; earlier++)
            INVARIANT(strcmp(writes[earlier].key, write->key) != 0);
        writes[i] =
            (struct registry_write){memory_copy_string(write->key), write->kind, copy_of(write->value)};
    }
    *call = (struct registry_call){
        .client = CONTAINER_OF(registry, struct client, registry),
        .context = context,
        .on_done = on_done,
        .transaction = {conditions, transaction->condition_count, writes, transaction->write_count},
        .lease = registry->lease,
        .deadline = now + GIVES_UP_AFTER,
        .verdict = VERDICT_UNKNOWN};
    LIST_INSERT_HEAD(&commits, call, in_etcd);
    if (call->client->proxy->state != PROXY_ABSENT)
        event_at(now + draw_delay(), on_commit_due, call);
    return call;
}

/* ---- Watches */

static void on_watch_due(void *subject)
{
    struct registry_call *watch = subject;
    if (!may_call_back(watch, on_watch_due))
        return;
    if (!is_reachable(watch->client) || (watch->is_in_touch && watch->wipes != wipes)) {
        event_at(now + POLL_INTERVAL, on_watch_due, watch);
        if (watch->is_in_touch && (one_in(4) || watch->wipes != wipes)) {
            watch->is_in_touch = false;
            watch->on_change(watch->context, NULL);
        }
        return;
    }
    uint32_t first = place_of(watch->prefix), count = 0;
    while (first + count < key_count && is_under(keys[first + count].key, watch->prefix))
        count++;
    watch->is_due = false;
    watch->is_in_touch = true;
    watch->wipes = wipes;
    watch->on_change(watch->context, &(struct entries){keys + first, count, revision});
}

static struct registry_call *start_watch(struct registry *registry, const char *prefix,
                                         void (*on_change)(void *context, const struct entries *entries),
                                         void *context)
{
    struct registry_call *watch = memory_allocate(sizeof *watch);
    *watch = (struct registry_call){.client = CONTAINER_OF(registry, struct client, registry),
                                    .context = context,
                                    .on_change = on_change,
                                    .prefix = memory_copy_string(prefix),
                                    .is_due = true};
    LIST_INSERT_HEAD(&watches, watch, in_etcd);
    event_at(now + draw_delay(), on_watch_due, watch);
    return watch;
}

static void cancel(struct registry *registry, struct registry_call *call)
{
    (void)registry;
    call->is_over = true;
}

/* ---- Leases */

static void renew(void *subject)
{
    struct client *client = subject;
    struct registry *registry = &client->registry;
    if (!client->proxy)
        return;
    event_at(MAX(now + RENEWAL_INTERVAL, client->proxy->frozen_until), renew, client);
    if (now < client->proxy->frozen_until)
        return;
    registry->failure = is_reachable(client) ? NULL : "it does not answer";
    if (is_reachable(client)) {
        expire_leases(NULL);
        registry->data_losses += registry->lease != 0 && client->wipes != wipes;
        client->wipes = wipes;
        if (now >= lease_ends[registry->lease])
            registry->lease = ++lease_count;
        INVARIANT(lease_count < LEASES_MAX);
        lease_ends[registry->lease] = now + TTL;
        registry->lease_until = now + TTL - TTL / 10;
        event_at(now + TTL, expire_leases, NULL);
    }
    proxy_enter(client->proxy->host.worker);
    coordinator_wake(client->proxy->coordinator);
}

static void close_registry(struct registry *registry)
{
    CONTAINER_OF(registry, struct client, registry)->proxy = NULL;
}

struct registry *etcd_connect(struct proxy *proxy)
{
    static const struct registry_methods methods = {
        .commit = commit, .watch = start_watch, .cancel = cancel, .close = close_registry};
    struct client *client = memory_allocate(sizeof *client);
    *client = (struct client){.registry.methods = &methods, .proxy = proxy};
    LIST_INSERT_HEAD(&clients, client, in_etcd);
    event_at(now + draw_delay(), renew, client);
    return &client->registry;
}

static void free_calls(struct registry_call *call)
{
    for (struct registry_call *next; call; call = next) {
        const struct transaction *transaction = &call->transaction;
        next = LIST_NEXT(call, in_etcd);
        for (uint32_t i = 0; i < transaction->condition_count; i++)
            free((char *)transaction->conditions[i].key);
        for (uint32_t i = 0; i < transaction->write_count; i++) {
            free((char *)transaction->writes[i].key);
            free((char *)transaction->writes[i].value.data);
        }
        free((void *)transaction->conditions);
        free((void *)transaction->writes);
        free(call->prefix);
        free(call);
    }
}

void etcd_end(void)
{
    free_calls(LIST_FIRST(&watches));
    free_calls(LIST_FIRST(&commits));
    LIST_INIT(&watches);
    LIST_INIT(&commits);
    for (struct client *client = LIST_FIRST(&clients), *next; client; client = next) {
        next = LIST_NEXT(client, in_etcd);
        free(client);
    }
    LIST_INIT(&clients);
    etcd_wipe();
    lease_count = 0;
    etcd_is_down = false;
}
