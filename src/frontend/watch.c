#include "frontend/watch.h"

struct watch {
    atomic_uint references;
    struct workers *workers;
    struct watch_terms terms;
    struct slice prefix, delimiter;
    struct groups *groups;

    pthread_mutex_t lock;
    struct buffer filling; /* each line's struct, and then its texts */
    atomic_bool is_full;

    /* The reader's. It swaps the buffers, so that it holds the lock for no longer than that takes. */
    struct buffer draining;
    bool has_drained;
    uint64_t lost_at_swap, lost_told;

    struct {
        alignas(CACHE_LINE) counter lost;
    } per_worker[];
};

void watch_terms_free(struct watch_terms *terms)
{
    free(terms->pool);
    free(terms->prefix);
    free(terms->client);
    free(terms->user);
    free(terms->delimiter);
}

static void release(struct watch *watch)
{
    if (--watch->references > 0)
        return;
    watch_terms_free(&watch->terms);
    groups_release(watch->groups);
    buffer_free(&watch->filling);
    buffer_free(&watch->draining);
    free(watch);
}

static void attach(struct worker *worker, const struct task *task)
{
    struct frontend *frontend = frontend_of(worker);
    INVARIANT(frontend->watch_count < WATCHES_MAX);
    frontend->watches[frontend->watch_count++] = task->subject;
    served_review(frontend);
}

static void detach(struct worker *worker, const struct task *task)
{
    struct frontend *frontend = frontend_of(worker);
    for (uint32_t i = frontend->watch_count; i-- > 0;)
        if (frontend->watches[i] == task->subject)
            frontend->watches[i] = frontend->watches[--frontend->watch_count];
    served_review(frontend);
    release(task->subject);
}

static void post_to_all(struct watch *watch, void (*run)(struct worker *, const struct task *))
{
    for (uint32_t i = 0; i < watch->workers->count; i++)
        worker_post(watch->workers->list[i], (struct task){.run = run, .subject = watch});
}

struct watch *watch_start(struct workers *workers, struct watch_terms terms)
{
    struct watch *watch = memory_aligned(sizeof *watch + workers->count * sizeof watch->per_worker[0]);
    watch->references = workers->count + 1;
    watch->workers = workers;
    watch->terms = terms;
    watch->prefix = slice_of(terms.prefix ? terms.prefix : "");
    watch->delimiter = slice_of(terms.delimiter ? terms.delimiter : ":");
    watch->groups = terms.kind == WATCH_LINES ? NULL : groups_create(WATCH_GROUPS_MAX, workers->count);
    pthread_mutex_init(&watch->lock, NULL);
    post_to_all(watch, attach);
    return watch;
}

void watch_end(struct watch *watch)
{
    post_to_all(watch, detach);
    release(watch);
}

struct groups *watch_groups(const struct watch *watch)
{
    return watch->groups;
}

static struct slice host_of(const struct client *client)
{
    return (struct slice){client->peer, client->peer_host_length};
}

/* The name is an address with its port or without, and then an IPv6 one needs no brackets. */
static bool is_client(const struct client *client, struct slice name)
{
    struct slice host = host_of(client);
    return slice_equals(name, slice_of(client->peer)) || slice_equals(name, host) ||
           (host.data[0] == '[' && slice_equals(name, (struct slice){host.data + 1, host.length - 2}));
}

static bool matches(const struct watch *watch, const struct served *served)
{
    const struct watch_terms *terms = &watch->terms;
    const struct client *client = served->client;
    return served->latency >= terms->least_latency && served_size(served) >= terms->least_size &&
           (served->is_error || !terms->only_errors) && slice_starts_with(served->key, watch->prefix) &&
           (!terms->client || is_client(client, slice_of(terms->client))) &&
           (!terms->user || (client->user && strcmp(client->user, terms->user) == 0)) &&
           (!terms->pool || strcmp(client->listener->settings->name, terms->pool) == 0 ||
            strcmp(served->router->table->settings->name, terms->pool) == 0);
}

static struct slice first_line(struct slice text)
{
    const char *end = text.length > 0 ? memchr(text.data, '\r', text.length) : NULL;
    return end ? (struct slice){text.data, MIN((size_t)(end - text.data), (size_t)KEY_MAX)} : SLICE("");
}

static void keep_line(struct watch *watch, const struct served *served)
{
    const struct client *client = served->client;
    if (atomic_load_explicit(&watch->is_full, memory_order_relaxed)) {
        counter_add(&watch->per_worker[client->frontend->worker.index].lost, 1);
        return;
    }
    struct server_label server = served->server ? server_label(served->server) : (struct server_label){0};
    struct watch_line line = {
        .time = clock_unix_milliseconds(),
        .outcome = served->outcome,
        .latency = served->latency,
        .size = served_size(served),
        .command = served->command,
        .texts = {[LINE_POOL] = slice_of(served->router->table->settings->name),
                  [LINE_CLIENT] = slice_of(client->peer),
                  [LINE_USER] = slice_of(client->user ? client->user : ""),
                  [LINE_KEY] = served->key,
                  [LINE_SERVER] = slice_of(server.name),
                  [LINE_ERROR] = first_line(served->error)},
    };
    pthread_mutex_lock(&watch->lock);
    buffer_append(&watch->filling, (struct slice){(const char *)&line, sizeof line});
    for (size_t i = 0; i < LINE_TEXTS; i++)
        buffer_append(&watch->filling, line.texts[i]);
    if (buffer_length(&watch->filling) >= WATCH_BUFFER_MAX)
        watch->is_full = true;
    pthread_mutex_unlock(&watch->lock);
}

static struct slice name_group(const struct watch *watch, const struct served *served)
{
    const char *user = served->client->user;
    if (watch->terms.kind == WATCH_BY_CLIENT)
        return host_of(served->client);
    if (watch->terms.kind == WATCH_BY_USER)
        return user ? (struct slice){user, strnlen(user, KEY_MAX)} : SLICE("-");
    struct slice rest = slice_skip(served->key, watch->prefix.length);
    return slice_between(served->key.data,
                         slice_end(groups_prefix(rest, watch->delimiter, watch->terms.depth)));
}

void watch_offer(struct watch *watch, const struct served *served)
{
    if (!matches(watch, served))
        return;
    if (watch->groups)
        served_add_to_group(served, watch->groups, name_group(watch, served));
    else
        keep_line(watch, served);
}

static void swap_buffers(struct watch *watch)
{
    struct buffer empty = watch->draining;
    pthread_mutex_lock(&watch->lock);
    watch->draining = watch->filling;
    watch->filling = empty;
    watch->is_full = false;
    pthread_mutex_unlock(&watch->lock);
    watch->lost_at_swap = 0;
    for (uint32_t i = 0; i < watch->workers->count; i++)
        watch->lost_at_swap += counter_read(&watch->per_worker[i].lost);
}

bool watch_take_line(struct watch *watch, struct watch_line *line, uint64_t *lost)
{
    if (buffer_length(&watch->draining) == 0 && !watch->has_drained)
        swap_buffers(watch);
    struct slice rest = buffer_bytes(&watch->draining);
    if (rest.length == 0) {
        *lost = watch->lost_at_swap - watch->lost_told;
        watch->lost_told = watch->lost_at_swap;
        watch->has_drained = false;
        return false;
    }
    memcpy(line, rest.data, sizeof *line);
    size_t length = sizeof *line;
    for (size_t i = 0; i < LINE_TEXTS; length += line->texts[i++].length)
        line->texts[i].data = rest.data + length;
    buffer_consume(&watch->draining, length);
    watch->has_drained = buffer_length(&watch->draining) == 0;
    return true;
}
