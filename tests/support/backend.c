#include "support/backend.h"

#include "net/socket.h"
#include "support/scratch.h"
#include "support/wait.h"

#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

enum { STOP, LISTENER, FIRST_CONNECTION, MAX_WATCHED = 256, PEEK_SIZE = 16 << 10 };

enum role {
    UNKNOWN,
    CONTROL, /* it has read the proxies' announcements, so it carries no client's requests */
    HUNG,    /* a probe on it went unanswered, so nothing after that is answered either */
};

static void answer(struct backend *backend, int connection, struct slice command, enum role *role)
{
    struct buffer out = {0};
    if (slice_equals(command, SLICE("version\r\n"))) {
        buffer_append(&out, slice_of(backend->probe_reply));
        backend->probes++;
        if (buffer_length(&out) == 0)
            *role = HUNG;
    } else {
        own_items_answer(backend->own_items, command, &out);
    }
    if (*role != HUNG)
        send(connection, buffer_bytes(&out).data, buffer_length(&out), MSG_NOSIGNAL);
    buffer_free(&out);
}

/* Returns whether the connection is still this thread's to watch. */
static bool serve(struct backend *backend, int connection, enum role *role)
{
    char bytes[PEEK_SIZE];
    ssize_t count = recv(connection, bytes, sizeof bytes, MSG_PEEK);
    if (count <= 0) {
        close(connection);
        return false;
    }
    struct slice input = {bytes, (size_t)count}, command = first_command(input);
    if (*role == UNKNOWN && slice_starts_with(input, SLICE("gets mcring:proxies:")))
        *role = CONTROL;
    if (*role == UNKNOWN && !slice_starts_with(input, SLICE("version\r\n")) && !names_own_item(input)) {
        backend->links++;
        send(backend->handover[1], &connection, sizeof connection, MSG_NOSIGNAL);
        return false;
    }
    if (command.length > 0) {
        recv(connection, bytes, command.length, 0);
        answer(backend, connection, command, role);
    }
    return true;
}

static void *answer_the_proxy(void *subject)
{
    struct backend *backend = subject;
    struct pollfd watched[MAX_WATCHED] = {
        [STOP] = {backend->handover[1], POLLIN, 0},
        [LISTENER] = {backend->listener, POLLIN, 0},
    };
    enum role roles[MAX_WATCHED] = {0};
    nfds_t count = FIRST_CONNECTION;
    while (poll(watched, count, -1) > 0 && !watched[STOP].revents) {
        for (nfds_t i = count; i-- > FIRST_CONNECTION;) {
            if (watched[i].revents && !serve(backend, watched[i].fd, &roles[i])) {
                watched[i] = watched[--count];
                roles[i] = roles[count];
            }
        }
        if (watched[LISTENER].revents) {
            INVARIANT(count < MAX_WATCHED);
            int connection = accept4(backend->listener, NULL, NULL, SOCK_CLOEXEC);
            socket_set(connection, IPPROTO_TCP, TCP_NODELAY, 1);
            roles[count] = UNKNOWN;
            watched[count++] = (struct pollfd){connection, POLLIN, 0};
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
    backend->own_items = own_items_start(0);
    backend->listener = wire_listen(backend->address);
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, backend->handover), 0);
    ck_assert_int_eq(pthread_create(&backend->thread, NULL, answer_the_proxy, backend), 0);
    scratch_defer(stop_at_end, backend);
    return backend;
}

struct wire *backend_accept(struct backend *backend)
{
    int connection = -1;
    WAIT_UNTIL_MSG(recv(backend->handover[0], &connection, sizeof connection, MSG_DONTWAIT) > 0,
                   "the proxy sent the scripted server no request of a client");
    return wire_adopt(connection);
}

void backend_await_probes(struct backend *backend, unsigned count)
{
    unsigned goal = backend->probes + count;
    WAIT_UNTIL(backend->probes >= goal);
}
