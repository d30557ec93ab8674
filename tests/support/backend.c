#include "support/backend.h"

#include "support/scratch.h"
#include "support/wait.h"

#include <poll.h>
#include <sys/socket.h>

enum { STOP, LISTENER, FIRST_CONNECTION, MAX_WATCHED = 256 };

/* Returns whether the connection is still this thread's to watch. */
static bool serve(struct backend *backend, int connection)
{
    char request[sizeof "version\r\n" - 1];
    ssize_t count = recv(connection, request, sizeof request, MSG_PEEK);
    if (count <= 0) {
        close(connection);
        return false;
    }
    if (!slice_equals((struct slice){request, (size_t)count}, SLICE("version\r\n"))) {
        backend->links++;
        send(backend->handover[1], &connection, sizeof connection, MSG_NOSIGNAL);
        return false;
    }
    const char *reply = backend->probe_reply;
    backend->probes++;
    recv(connection, request, sizeof request, 0);
    send(connection, reply, strlen(reply), MSG_NOSIGNAL);
    return true;
}

static void *answer_probes(void *subject)
{
    struct backend *backend = subject;
    struct pollfd watched[MAX_WATCHED] = {
        [STOP] = {backend->handover[1], POLLIN, 0},
        [LISTENER] = {backend->listener, POLLIN, 0},
    };
    nfds_t count = FIRST_CONNECTION;
    while (poll(watched, count, -1) > 0 && !watched[STOP].revents) {
        for (nfds_t i = count; i-- > FIRST_CONNECTION;)
            if (watched[i].revents && !serve(backend, watched[i].fd))
                watched[i] = watched[--count];
        if (watched[LISTENER].revents) {
            INVARIANT(count < MAX_WATCHED);
            watched[count++] =
                (struct pollfd){accept4(backend->listener, NULL, NULL, SOCK_CLOEXEC), POLLIN, 0};
        }
    }
    return NULL;
}

static void stop_at_end(void *subject)
{
    struct backend *backend = subject;
    shutdown(backend->handover[0], SHUT_WR);
    pthread_join(backend->thread, NULL);
}

struct backend *backend_start(void)
{
    struct backend *backend = scratch_zeroed(sizeof *backend);
    backend->address = scratch_address();
    backend->probe_reply = HEALTHY_PROBE_REPLY;
    backend->listener = wire_listen(backend->address);
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, backend->handover), 0);
    ck_assert_int_eq(pthread_create(&backend->thread, NULL, answer_probes, backend), 0);
    scratch_defer(stop_at_end, backend);
    return backend;
}

struct wire *backend_accept(struct backend *backend)
{
    int connection = -1;
    WAIT_UNTIL_MSG(recv(backend->handover[0], &connection, sizeof connection, MSG_DONTWAIT) > 0,
                   "the proxy sent the scripted server nothing but probes");
    return wire_adopt(connection);
}

void backend_await_probes(struct backend *backend, unsigned count)
{
    unsigned goal = backend->probes + count;
    WAIT_UNTIL(backend->probes >= goal);
}
