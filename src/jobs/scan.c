#include "jobs/scan.h"

#include "base/memory.h"
#include "base/thread.h"
#include "net/listing.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* A listing may have to wait for the server to finish growing its hash table. */
enum { LISTING_TIMEOUT_MS = 10000, READY_MAX = 4096 };

struct scan {
    struct server *server;
    struct config *config;
    const struct pool_config *settings;
    struct scan_filter filter;
    struct spool spool;
    pthread_t thread;
    int cancel;
    _Atomic uint64_t passed_over;

    pthread_mutex_t lock;
    pthread_cond_t has_room;
    struct buffer ready; /* of listed items */
    bool is_cancelled, has_ended;
    char error[256];
};

static bool visit(void *context, struct slice key, struct item_metadata metadata)
{
    struct scan *scan = context;
    const struct scan_filter *filter = &scan->filter;
    if ((key_is_nameable(key) || filter->wants_unnameable) &&
        slice_starts_with(key, slice_of(filter->prefix)) && !slice_starts_with(key, KEY_RESERVED) &&
        (!filter->wants || filter->wants(filter, key, metadata.token)))
        return spool_add(&scan->spool, key, metadata) && !filter->wants_only_one;
    scan->passed_over++;
    return true;
}

static void list(struct scan *scan, char *error, size_t room)
{
    struct blocking connection;
    struct server_label label = server_label(scan->server);
    bool listed = blocking_open(&connection, &scan->server->endpoint, (int)scan->settings->probe_timeout,
                                scan->cancel) &&
                  blocking_greet(&connection, &scan->settings->server_login, label.address.host);
    connection.timeout = MAX(connection.timeout, LISTING_TIMEOUT_MS);
    if (!listed || !listing_read(&connection, LISTING_PATIENCE, visit, scan))
        snprintf(error, room, "%s", connection.error);
    blocking_close(&connection);
}

/* Returns false if it has been cancelled. */
static bool hand_over(struct scan *scan, const struct listed_item *item)
{
    pthread_mutex_lock(&scan->lock);
    while (!scan->is_cancelled && buffer_length(&scan->ready) >= READY_MAX * sizeof *item)
        pthread_cond_wait(&scan->has_room, &scan->lock);
    buffer_append(&scan->ready, (struct slice){(const char *)item, sizeof *item});
    bool goes_on = !scan->is_cancelled;
    pthread_mutex_unlock(&scan->lock);
    return goes_on;
}

static void *run(void *context)
{
    struct scan *scan = context;
    struct listed_item item = {0};
    char error[sizeof scan->error] = "";
    list(scan, error, sizeof error);
    if (!error[0] && spool_rewind(&scan->spool))
        while (spool_take(&scan->spool, &item) && hand_over(scan, &item))
            continue;
    if (scan->spool.error != 0)
        snprintf(error, sizeof error, "cannot spool keys in %s: %s", scan->spool.directory,
                 strerror(scan->spool.error));
    spool_close(&scan->spool);
    pthread_mutex_lock(&scan->lock);
    memcpy(scan->error, error, sizeof error);
    scan->has_ended = true;
    pthread_mutex_unlock(&scan->lock);
    return NULL;
}

struct scan *scan_start(struct server *server, struct config *config, const struct pool_config *settings,
                        const char *spool_directory, const struct scan_filter *filter)
{
    struct scan *scan = memory_allocate(sizeof *scan);
    *scan = (struct scan){.server = server_retain(server),
                          .config = config_retain(config),
                          .settings = settings,
                          .filter = *filter,
                          .spool = {.directory = spool_directory},
                          .cancel = eventfd(0, EFD_CLOEXEC),
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .has_room = PTHREAD_COND_INITIALIZER};
    scan->filter.view = view_retain(&filter->view);
    scan->thread = thread_start("scan", run, scan);
    return scan;
}

bool scan_take(struct scan *scan, struct listed_item *item)
{
    pthread_mutex_lock(&scan->lock);
    bool is_ready = buffer_length(&scan->ready) > 0;
    if (is_ready) {
        memcpy(item, buffer_bytes(&scan->ready).data, sizeof *item);
        buffer_consume(&scan->ready, sizeof *item);
    }
    if (buffer_length(&scan->ready) == READY_MAX / 2 * sizeof *item)
        pthread_cond_signal(&scan->has_room);
    pthread_mutex_unlock(&scan->lock);
    return is_ready;
}

struct scan_progress scan_progress(struct scan *scan)
{
    struct scan_progress progress = {SCAN_RUNNING, scan->passed_over, scan->error};
    pthread_mutex_lock(&scan->lock);
    if (scan->has_ended && buffer_length(&scan->ready) == 0)
        progress.state = scan->error[0] ? SCAN_FAILED : SCAN_ENDED;
    pthread_mutex_unlock(&scan->lock);
    return progress;
}

void scan_free(struct scan *scan)
{
    pthread_mutex_lock(&scan->lock);
    scan->is_cancelled = true;
    pthread_cond_signal(&scan->has_room);
    pthread_mutex_unlock(&scan->lock);
    eventfd_write(scan->cancel, 1);
    pthread_join(scan->thread, NULL);
    close(scan->cancel);
    buffer_free(&scan->ready);
    view_release(&scan->filter.view);
    config_release(scan->config);
    server_release(scan->server);
    free(scan);
}
