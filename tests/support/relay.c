#include "support/relay.h"

#include "base/address.h"
#include "net/socket.h"
#include "support/scratch.h"
#include "support/wire.h"

#include <check.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

enum { CUT = 'c', HOLD = 'h', MEND = 'm', QUIT = 'q' };

static void drop(struct relay *relay, unsigned index)
{
    close(relay->connections[index].sockets[0]);
    close(relay->connections[index].sockets[1]);
    relay->connections[index] = relay->connections[--relay->count];
}

static void admit(struct relay *relay)
{
    struct address address;
    struct endpoint endpoint;
    int near = accept4(relay->listener, NULL, NULL, SOCK_CLOEXEC), far = -1;
    if (!relay->cut && relay->count < RELAY_CONNECTIONS_MAX && !address_parse(relay->target, &address) &&
        address_literal(&address, &endpoint))
        far = socket_connect(&endpoint);
    if (near < 0 || far < 0) {
        close(MAX(near, far));
        return;
    }
    fcntl(far, F_SETFL, 0);
    socket_set(near, IPPROTO_TCP, TCP_NODELAY, 1);
    relay->connections[relay->count++] = (struct relay_connection){.sockets = {near, far}};
}

/* Returns false once the connection is over. */
static bool pass(struct relay_connection *connection, int from)
{
    char bytes[16 << 10];
    ssize_t count = recv(connection->sockets[from], bytes, sizeof bytes, 0);
    if (count > 0)
        return send(connection->sockets[!from], bytes, (size_t)count, MSG_NOSIGNAL) == count;
    connection->ended[from] = true;
    shutdown(connection->sockets[!from], SHUT_WR);
    return count == 0 && !connection->ended[!from];
}

static bool obey(struct relay *relay)
{
    char order = QUIT;
    recv(relay->orders[1], &order, 1, 0);
    relay->cut = order == CUT;
    while ((order == CUT || order == QUIT) && relay->count > 0)
        drop(relay, 0);
    for (unsigned i = 0; i < relay->count; i++)
        relay->connections[i].held = order == HOLD;
    send(relay->orders[1], &order, 1, MSG_NOSIGNAL);
    return order != QUIT;
}

static void *serve(void *context)
{
    struct relay *relay = context;
    for (;;) {
        struct pollfd watched[2 + 2 * RELAY_CONNECTIONS_MAX] = {{relay->orders[1], POLLIN, 0},
                                                                {relay->listener, POLLIN, 0}};
        for (unsigned i = 0; i < 2 * relay->count; i++) {
            const struct relay_connection *connection = &relay->connections[i / 2];
            bool ignored = connection->held || connection->ended[i % 2];
            watched[2 + i] = (struct pollfd){ignored ? -1 : connection->sockets[i % 2], POLLIN, 0};
        }
        poll(watched, 2 + 2 * relay->count, -1);
        for (unsigned i = relay->count; i-- > 0;)
            if ((watched[2 + 2 * i].revents && !pass(&relay->connections[i], 0)) ||
                (watched[3 + 2 * i].revents && !pass(&relay->connections[i], 1)))
                drop(relay, i);
        if (watched[1].revents)
            admit(relay);
        if (watched[0].revents && !obey(relay))
            return NULL;
    }
}

static void command(struct relay *relay, char order)
{
    ck_assert(send(relay->orders[0], &order, 1, 0) == 1 && recv(relay->orders[0], &order, 1, 0) == 1);
}

static void stop(void *relay)
{
    command(relay, QUIT);
    pthread_join(((struct relay *)relay)->thread, NULL);
}

struct relay *relay_start(const char *target)
{
    return relay_start_at(scratch_address(), target);
}

struct relay *relay_start_at(const char *address, const char *target)
{
    struct relay *relay = scratch_zeroed(sizeof *relay);
    relay->address = address;
    relay->target = target;
    relay->listener = wire_listen(relay->address);
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, relay->orders), 0);
    ck_assert_int_eq(pthread_create(&relay->thread, NULL, serve, relay), 0);
    scratch_defer(stop, relay);
    return relay;
}

void relay_cut(struct relay *relay)
{
    command(relay, CUT);
}

void relay_hold(struct relay *relay)
{
    command(relay, HOLD);
}

void relay_mend(struct relay *relay)
{
    command(relay, MEND);
}
