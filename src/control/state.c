#include "control/state.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "fleet/membership.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define TEMPORARY_NAME STATE_FILE_NAME ".new"
#define HASH_FORMAT "%016" PRIx64

enum { HASH_DIGITS = 16 };

struct state {
    const char *path;
    int directory;
    pthread_mutex_t lock; /* taken under a pool's */
    json_t *pools;
    bool damaged, unsaved;
};

static bool read_hash(const char *text, uint64_t *hash)
{
    char *end;
    *hash = strtoull(text, &end, 16);
    return end == text + HASH_DIGITS && *end == '\0';
}

static bool read_flush(const char *label, enum flush_reason *reason)
{
    for (*reason = 0; *reason < FLUSH_COUNT; ++*reason)
        if (strcmp(label, flush_reasons[*reason].label) == 0)
            return true;
    return strcmp(label, "no") == 0;
}

static bool read_server(json_t *json, struct recollection *server)
{
    const char *address, *endpoint, *label, *flush;
    int departed, drained, absent, sweep;
    struct address literal;
    if (json_unpack(json, "{ss ss ss sb sb sb ss sb}", "address", &address, "endpoint", &endpoint, "label",
                    &label, "departed", &departed, "drained", &drained, "absent", &absent, "flush", &flush,
                    "sweep", &sweep) != 0)
        return false;
    *server =
        (struct recollection){.departed = departed, .drained = drained, .absent = absent, .sweep = sweep};
    return !address_parse(address, &server->address) && read_hash(label, &server->label_hash) &&
           read_flush(flush, &server->flush) &&
           (!*endpoint ||
            (!address_parse(endpoint, &literal) && address_literal(&literal, &server->endpoint)));
}

/* With no pool, it only checks. */
static bool read_pool(json_t *json, struct pool *pool)
{
    const char *text;
    json_t *servers, *entry;
    uint64_t fingerprint;
    size_t index;
    if (json_unpack(json, "{ss so}", "placement", &text, "servers", &servers) != 0 ||
        !read_hash(text, &fingerprint) || !json_is_array(servers) ||
        json_array_size(servers) > 2 * PLACEMENT_MEMBERS_MAX)
        return false;
    json_array_foreach (servers, index, entry) {
        struct recollection server;
        if (!read_server(entry, &server))
            return false;
        if (pool)
            membership_recall(pool, &server, clock_now());
    }
    if (pool)
        pool->fingerprint = fingerprint;
    return true;
}

/* Returns NULL, or what is wrong with the file. */
static const char *load(struct state *state, int file, json_error_t *error)
{
    FILE *stream = fdopen(file, "r");
    json_t *root = json_loadf(stream, JSON_REJECT_DUPLICATES, error), *pools = json_object_get(root, "pools"),
           *pool;
    fclose(stream);
    const char *fault = NULL, *name;
    if (!root)
        fault = error->text;
    else if (json_integer_value(json_object_get(root, "format")) != STATE_FORMAT)
        fault = "its format is not one that this version knows";
    else if (!json_is_object(pools))
        fault = "it lists no pools";
    json_object_foreach (pools, name, pool)
        if (!fault && !read_pool(pool, NULL))
            fault = "a pool's record is malformed";
    if (!fault)
        json_object_update(state->pools, pools);
    json_decref(root);
    return fault;
}

struct state *state_open(const char *directory)
{
    mkdir(directory, 0700);
    int descriptor = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0 || access(directory, W_OK) != 0 || flock(descriptor, LOCK_EX | LOCK_NB) != 0) {
        log_error("cannot use the state directory %s: %s", directory,
                  errno == EWOULDBLOCK ? "another mcring is using it" : strerror(errno));
        if (descriptor >= 0)
            close(descriptor);
        return NULL;
    }
    struct state *state = memory_allocate(sizeof *state);
    *state = (struct state){directory, descriptor, PTHREAD_MUTEX_INITIALIZER, json_object(), false, false};

    json_error_t error;
    int file = openat(descriptor, STATE_FILE_NAME, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    const char *fault = file >= 0 ? load(state, file, &error) : errno == ENOENT ? NULL : strerror(errno);
    state->damaged = fault != NULL;
    if (fault)
        log_error("the state file %s/" STATE_FILE_NAME " is damaged, so any server may hold old values: %s",
                  directory, fault);
    return state;
}

void state_close(struct state *state)
{
    json_decref(state->pools);
    close(state->directory);
    free(state);
}

static json_t *describe_server(const struct server *server)
{
    struct recollection known = membership_recollection(server);
    struct address literal = endpoint_address(&known.endpoint);
    return json_pack("{ss ss so sb sb sb ss sb}", "address", address_format(&known.address).text, "endpoint",
                     address_format(&literal).text, "label", json_sprintf(HASH_FORMAT, known.label_hash),
                     "departed", known.departed, "drained", known.drained, "absent", known.absent, "flush",
                     known.flush == FLUSH_NONE ? "no" : flush_reasons[known.flush].label, "sweep",
                     known.sweep);
}

static json_t *describe_pool(const struct pool *pool)
{
    json_t *servers = json_array();
    for (uint32_t id = 0; id < pool->roster_size; id++)
        if (pool->roster[id])
            json_array_append_new(servers, describe_server(pool->roster[id]));
    return json_pack("{so so}", "placement", json_sprintf(HASH_FORMAT, pool->fingerprint), "servers",
                     servers);
}

static bool write_file(const struct state *state)
{
    json_t *root = json_pack("{si sO}", "format", STATE_FORMAT, "pools", state->pools);
    int file = openat(state->directory, TEMPORARY_NAME, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    FILE *stream = file < 0 ? NULL : fdopen(file, "w");
    bool written = stream && json_dumpf(root, stream, JSON_INDENT(1)) == 0 && fputc('\n', stream) != EOF &&
                   fflush(stream) == 0 && fsync(file) == 0 &&
                   renameat(state->directory, TEMPORARY_NAME, state->directory, STATE_FILE_NAME) == 0 &&
                   fsync(state->directory) == 0;
    if (!written)
        log_error("cannot write the state file in %s: %s", state->path, strerror(errno));
    if (stream)
        fclose(stream);
    json_decref(root);
    return written;
}

static bool save(struct pool *pool, void *context)
{
    struct state *state = context;
    json_t *record = describe_pool(pool);
    pthread_mutex_lock(&state->lock);
    state->unsaved |= !json_equal(record, json_object_get(state->pools, pool->settings->name));
    json_object_set_new(state->pools, pool->settings->name, record);
    /* A damaged file stays until every pool has taken note of it, in case of a crash before then. */
    if (state->unsaved && !state->damaged)
        state->unsaved = !write_file(state);
    bool saved = !state->unsaved || state->damaged;
    pthread_mutex_unlock(&state->lock);
    return saved;
}

void state_attach(struct state *state, struct pool *pool)
{
    pthread_mutex_lock(&state->lock);
    json_t *record = json_deep_copy(json_object_get(state->pools, pool->settings->name));
    pool->state_lost = state->damaged;
    pthread_mutex_unlock(&state->lock);
    if (record)
        read_pool(record, pool);
    json_decref(record);
    pool->save = save;
    pool->save_context = state;
}

void state_started(struct state *state)
{
    pthread_mutex_lock(&state->lock);
    if (state->damaged)
        state->unsaved = !write_file(state);
    state->damaged = false;
    pthread_mutex_unlock(&state->lock);
}
