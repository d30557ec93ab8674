#include "support/mimic.h"

#include "net/socket.h"
#include "support/scratch.h"
#include "support/wait.h"
#include "support/wire.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

enum { STOP, LISTENER, FIRST_CONNECTION, MAX_WATCHED = 64, READ_SIZE = 4096 };

static bool since(const struct mimic *mimic, const char *release)
{
    return strverscmp(mimic->release, release) >= 0;
}

static bool spend(atomic_uint *count)
{
    return *count > 0 && (*count)-- > 0;
}

/* Returns whether the connection stays open. */
static bool metadump(struct mimic *mimic, bool by_hash, struct buffer *out)
{
    if (by_hash && !since(mimic, "1.6.9")) {
        buffer_format(out, "BADCLASS invalid class id\r\n");
        return true;
    }
    if (spend(&mimic->busy)) {
        buffer_format(out, "BUSY currently processing crawler request\r\n");
        return true;
    }
    if (since(mimic, "1.6.43"))
        buffer_format(out, "OK\r\n");
    if (spend(&mimic->locked)) {
        buffer_format(out, "ERROR locked try again later\r\n");
        return true;
    }
    for (unsigned i = 0; mimic->keys[i]; i++)
        buffer_format(out, "key=%s exp=-1 la=1700000000 cas=%u fetch=no%s%s\n", mimic->keys[i], i + 1,
                      since(mimic, "1.5.4") ? " cls=1 size=64" : "",
                      since(mimic, "1.6.39") ? " flags=0 " : "");
    if (since(mimic, "1.5.4") && !mimic->hangs_up)
        buffer_format(out, "END\r\n");
    return !mimic->hangs_up;
}

static bool answer(struct mimic *mimic, struct slice line, struct buffer *out)
{
    if (slice_starts_with(line, SLICE("lru_crawler metadump ")) && since(mimic, "1.4.31"))
        return metadump(mimic, slice_equals(line, SLICE("lru_crawler metadump hash")), out);
    if (slice_equals(line, SLICE("version"))) {
        buffer_format(out, "VERSION %s\r\n", mimic->release);
    } else if (slice_equals(line, SLICE("stats"))) {
        buffer_format(out, "STAT curr_items %d\r\nEND\r\n", mimic->keys[0] != NULL);
    } else if (slice_equals(line, SLICE("stats items"))) {
        buffer_format(out, "STAT items:12:number 1\r\nSTAT items:12:age 5\r\nEND\r\n");
    } else if (slice_equals(line, SLICE("stats cachedump 12 0"))) {
        for (unsigned i = 0; mimic->keys[i]; i++)
            buffer_format(out, "ITEM %s [1 b; 0 s]\r\n", mimic->keys[i]);
        buffer_format(out, "END\r\n");
    } else if (slice_starts_with(line, SLICE("delete "))) {
        mimic->deletes++;
        buffer_format(out, "DELETED\r\n");
    } else if (slice_starts_with(line,
                                 SLICE("cas "))) { /* which deletes by token without the meta commands */
        mimic->deletes++;
        buffer_format(out, "STORED\r\n");
    } else if (slice_starts_with(line, SLICE("get ")) || slice_starts_with(line, SLICE("gets "))) {
        buffer_format(out, "END\r\n");
    } else {
        mimic->unknown++;
        buffer_format(out, "ERROR\r\n");
    }
    return true;
}

/* Returns whether the connection stays open. */
static bool serve(struct mimic *mimic, int connection, struct buffer *input)
{
    struct buffer out = {0};
    bool open = socket_receive(connection, input, READ_SIZE) > 0;
    while (open) {
        struct slice command = first_command(buffer_bytes(input));
        if (command.length == 0)
            break;
        if (names_own_item(command))
            own_items_answer(mimic->own_items, command, &out);
        else if (slice_starts_with(command, SLICE("set ")))
            buffer_format(&out, "STORED\r\n");
        else
            open = answer(mimic, (struct slice){command.data, command.length - 2}, &out);
        buffer_consume(input, command.length);
    }
    send(connection, buffer_bytes(&out).data, buffer_length(&out), MSG_NOSIGNAL);
    buffer_free(&out);
    return open;
}

static void *run(void *subject)
{
    struct mimic *mimic = subject;
    struct pollfd watched[MAX_WATCHED] = {
        [STOP] = {mimic->stop, POLLIN, 0}, [LISTENER] = {mimic->listener, POLLIN, 0}};
    struct buffer inputs[MAX_WATCHED] = {0};
    nfds_t count = FIRST_CONNECTION;
    while (count > FIRST_CONNECTION || !watched[STOP].revents) {
        poll(watched, count, -1);
        for (nfds_t i = count; i-- > FIRST_CONNECTION;) {
            if (watched[STOP].revents || (watched[i].revents && !serve(mimic, watched[i].fd, &inputs[i]))) {
                close(watched[i].fd);
                buffer_free(&inputs[i]);
                watched[i] = watched[--count];
                inputs[i] = inputs[count];
            }
        }
        if (watched[LISTENER].revents && !watched[STOP].revents) {
            INVARIANT(count < MAX_WATCHED);
            inputs[count] = (struct buffer){0};
            watched[count++] = (struct pollfd){accept4(mimic->listener, NULL, NULL, SOCK_CLOEXEC), POLLIN, 0};
        }
    }
    return NULL;
}

static void stop_at_end(void *subject)
{
    struct mimic *mimic = subject;
    eventfd_write(mimic->stop, 1);
    pthread_join(mimic->thread, NULL);
}

struct mimic *mimic_start(const struct mimic *script)
{
    struct mimic *mimic = memcpy(scratch_zeroed(sizeof *mimic), script, sizeof *script);
    unsigned last_token = 0;
    while (script->keys[last_token])
        last_token++;
    mimic->own_items = own_items_start(last_token);
    mimic->address = scratch_address();
    mimic->listener = wire_listen(mimic->address);
    mimic->stop = eventfd(0, EFD_CLOEXEC);
    ck_assert_int_eq(pthread_create(&mimic->thread, NULL, run, mimic), 0);
    scratch_defer(stop_at_end, mimic);
    return mimic;
}
