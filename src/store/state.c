#include "store/state.h"

#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/number.h"
#include "base/thread.h"
#include "store/layout_record.h"
#include "store/state_format_1.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/queue.h>
#include <sys/stat.h>
#include <unistd.h>

#define TEMPORARY_NAME STATE_FILE_NAME ".new"

enum { STATE_FORMAT = 2, STATE_SIZE_MAX = 256 << 20, RETRY_SECONDS = 1 };

/* A ring that has yet to be put into words. */
struct save {
    STAILQ_ENTRY(save) in_queue;
    char *pool;
    struct ring *ring;
    uint64_t author;
};

struct state {
    char *path;
    int directory;
    char *damage; /* what was wrong with the file, or NULL */
    pthread_t thread;
    _Atomic uint64_t ordered, saved, failures;

    pthread_mutex_t lock;
    pthread_cond_t has_news;
    json_t *pools; /* an entry is never changed, only replaced */
    STAILQ_HEAD(saves, save) queue;
    bool is_closing;
};

static struct slice text_of(const json_t *string)
{
    return (struct slice){json_is_string(string) ? json_string_value(string) : "",
                          json_string_length(string)};
}

static bool is_sound(json_t *entry)
{
    return json_object_get(entry, "record") ? json_is_string(json_object_get(entry, "record"))
                                            : state_format_1_is_sound(entry);
}

/* Returns NULL, or what is wrong with the text. An entry of format 1 stays as it is until its pool runs
 * again. */
static const char *parse(struct state *state, struct slice text, json_error_t *error)
{
    json_t *root = json_loadb(text.data, text.length, JSON_REJECT_DUPLICATES, error), *entry;
    json_t *pools = json_object_get(root, "pools");
    json_int_t format = json_integer_value(json_object_get(root, "format"));
    const char *fault = NULL, *name;
    if (!root)
        fault = error->text;
    else if (format < 1 || format > STATE_FORMAT)
        fault = "its format is not one that this version knows";
    else if (!json_is_object(pools))
        fault = "it lists no pools";
    json_object_foreach (pools, name, entry)
        if (!fault && !is_sound(entry))
            fault = "a pool's record is malformed";
    if (!fault)
        json_object_update(state->pools, pools);
    json_decref(root);
    return fault;
}

static void read_file(struct state *state)
{
    struct buffer text = {0};
    struct stat file;
    json_error_t error;
    const char *fault = NULL;
    int failure = stat(state->path, &file) != 0 ? errno : S_ISREG(file.st_mode) ? 0 : EINVAL;
    if (failure == 0 && file.st_size > STATE_SIZE_MAX)
        fault = "it is larger than 256 MiB";
    else if (failure != 0 || (failure = file_load(state->path, STATE_SIZE_MAX, &text)) != 0)
        fault = failure == ENOENT ? NULL : strerror(failure);
    else
        fault = parse(state, buffer_bytes(&text), &error);
    state->damage = fault ? memory_copy_string(fault) : NULL;
    if (fault)
        log_error("the state file %s is damaged, so any server may hold old values: %s", state->path, fault);
    buffer_free(&text);
}

static void add_layout(json_t *layouts, const struct layout *layout)
{
    struct buffer text = {0};
    char id[NUMBER_TEXT_MAX + 1] = "";
    if (!layout)
        return;
    number_write(id, layout->id);
    layout_record_write(&text, layout);
    json_object_set_new(layouts, id, json_stringn(buffer_bytes(&text).data, buffer_length(&text)));
    buffer_free(&text);
}

/* Marks belong to one run of their server, and so are kept only there. */
static json_t *describe(const struct save *save)
{
    struct buffer ring = {0}, record = {0};
    json_t *layouts = json_object();
    record_write_ring(&ring, save->ring, save->author);
    record_write(&record, buffer_bytes(&ring), &(struct marks){0}, 0, 0);
    add_layout(layouts, save->ring->layout);
    for (uint32_t i = 0; i < save->ring->past_count; i++)
        add_layout(layouts, save->ring->past[i].layout);
    json_t *entry = json_pack("{ss% so}", "record", buffer_bytes(&record).data, buffer_length(&record),
                              "layouts", layouts);
    buffer_free(&ring);
    buffer_free(&record);
    return entry;
}

static void free_save(struct save *save)
{
    ring_release(save->ring);
    free(save->pool);
    free(save);
}

static bool write_file(const struct state *state, json_t *pools)
{
    json_t *root = json_pack("{si so}", "format", STATE_FORMAT, "pools", pools);
    int file = openat(state->directory, TEMPORARY_NAME, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    FILE *stream = file < 0 ? NULL : fdopen(file, "w");
    bool written = stream && json_dumpf(root, stream, JSON_INDENT(1)) == 0 && fputc('\n', stream) != EOF &&
                   fflush(stream) == 0 && fsync(file) == 0 &&
                   renameat(state->directory, TEMPORARY_NAME, state->directory, STATE_FILE_NAME) == 0 &&
                   fsync(state->directory) == 0;
    if (!written)
        log_error("cannot write the state file %s, and will try again: %s", state->path, strerror(errno));
    if (stream)
        fclose(stream);
    json_decref(root);
    return written;
}

/* These two are called with the lock, and let go of it for the slow parts. */
static void describe_queued(struct state *state)
{
    for (struct save *save; (save = STAILQ_FIRST(&state->queue)); free_save(save)) {
        STAILQ_REMOVE_HEAD(&state->queue, in_queue);
        pthread_mutex_unlock(&state->lock);
        json_t *entry = describe(save);
        pthread_mutex_lock(&state->lock);
        json_object_set_new_nocheck(state->pools, save->pool, entry);
    }
}

static bool save_all(struct state *state)
{
    describe_queued(state);
    uint64_t ordered = state->ordered;
    json_t *pools = json_copy(state->pools);
    pthread_mutex_unlock(&state->lock);
    bool written = write_file(state, pools);
    pthread_mutex_lock(&state->lock);
    state->saved = written ? ordered : state->saved;
    state->failures += !written;
    return written;
}

static void *run(void *context)
{
    struct state *state = context;
    pthread_mutex_lock(&state->lock);
    while (!state->is_closing) {
        if (state_is_saved(state))
            pthread_cond_wait(&state->has_news, &state->lock);
        else if (!save_all(state) && !state->is_closing)
            pthread_cond_timedwait(&state->has_news, &state->lock,
                                   &(struct timespec){time(NULL) + RETRY_SECONDS + 1, 0});
    }
    if (!state_is_saved(state))
        save_all(state);
    pthread_mutex_unlock(&state->lock);
    return NULL;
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
    *state = (struct state){.path = memory_format("%s/" STATE_FILE_NAME, directory),
                            .directory = descriptor,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .has_news = PTHREAD_COND_INITIALIZER,
                            .pools = json_object()};
    STAILQ_INIT(&state->queue);
    read_file(state);
    state->thread = thread_start("state", run, state);
    return state;
}

void state_close(struct state *state)
{
    pthread_mutex_lock(&state->lock);
    state->is_closing = true;
    pthread_cond_signal(&state->has_news);
    pthread_mutex_unlock(&state->lock);
    pthread_join(state->thread, NULL);
    json_decref(state->pools);
    close(state->directory);
    free(state->damage);
    free(state->path);
    free(state);
}

static void load_entry(const struct state *state, json_t *entry, bool by_name, struct store *store)
{
    struct slice record = text_of(json_object_get(entry, "record"));
    struct record_head head;
    if (!json_object_get(entry, "record") ||
        (!by_name && (record_read_head(record, &head) || head.layout_id != store->layout->id)) ||
        !store_take_record(store, record, state->path, &head))
        return;
    const char *name;
    json_t *layout;
    uint64_t id;
    json_object_foreach (json_object_get(entry, "layouts"), name, layout)
        if (number_parse(slice_of(name), UINT64_MAX, &id))
            store_take_layout(store, id, text_of(layout));
}

void state_load(struct state *state, const char *pool, struct store *store)
{
    pthread_mutex_lock(&state->lock);
    json_t *pools = json_copy(state->pools), *entry;
    pthread_mutex_unlock(&state->lock);
    const char *name;
    json_object_foreach (pools, name, entry)
        load_entry(state, entry, strcmp(name, pool) == 0, store);
    json_decref(pools);
}

bool state_upgrade(struct state *state, const char *pool, struct ring *ring)
{
    pthread_mutex_lock(&state->lock);
    json_t *entry = json_incref(json_object_get(state->pools, pool));
    pthread_mutex_unlock(&state->lock);
    bool is_old = entry && !json_object_get(entry, "record");
    if (is_old)
        state_format_1_apply(entry, ring);
    json_decref(entry);
    return is_old;
}

void state_pass_on_damage(const struct state *state, struct store *store)
{
    if (state->damage)
        store_note_damage(store, state->path, state->damage);
}

void state_forget_damage(struct state *state)
{
    free(state->damage);
    state->damage = NULL;
}

/* A ring that still waits is replaced, so that a slow disk does not pile them up. */
void state_save(struct state *state, const char *pool, struct ring *ring, uint64_t author)
{
    struct save *save;
    pthread_mutex_lock(&state->lock);
    STAILQ_FOREACH (save, &state->queue, in_queue)
        if (strcmp(save->pool, pool) == 0)
            break;
    if (!save) {
        save = memory_zeroed(1, sizeof *save);
        save->pool = memory_copy_string(pool);
        STAILQ_INSERT_TAIL(&state->queue, save, in_queue);
    }
    struct ring *former = save->ring;
    save->ring = ring_retain(ring);
    save->author = author;
    state->ordered++;
    pthread_cond_signal(&state->has_news);
    pthread_mutex_unlock(&state->lock);
    ring_release(former);
}

bool state_is_saved(const struct state *state)
{
    return state->saved == state->ordered;
}

uint64_t state_failed_saves(const struct state *state)
{
    return state->failures;
}
