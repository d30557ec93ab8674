#include "admin/listener.h"

#include "base/clock.h"
#include "base/memory.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/http.h>
#include <stdlib.h>

#define ACCEPT_PAUSE (100 * MILLISECOND)

static void on_pause_ended(int unused, short events, void *listener)
{
    (void)unused, (void)events;
    evconnlistener_enable(listener);
}

/* With no descriptor to spare, the socket stays readable, and the loop would spin. */
static void on_accept_error(struct evconnlistener *listener, void *unused)
{
    (void)unused;
    log_warning("cannot accept an admin connection: %s", strerror(errno));
    struct timeval pause = clock_timeval(ACCEPT_PAUSE);
    evconnlistener_disable(listener);
    event_base_once(evconnlistener_get_base(listener), -1, EV_TIMEOUT, on_pause_ended, listener, &pause);
}

bool admin_listener_open(struct admin_listener *listener, struct daemon *daemon,
                         const struct address *address, uint32_t mode)
{
    struct buffer messages = {0};
    listener->daemon = daemon;
    TAILQ_INIT(&listener->clients);
    bool opened = port_open(&listener->port, address, mode, false, &messages);
    log_lines(LOG_LEVEL_ERROR, buffer_bytes(&messages));
    buffer_free(&messages);
    if (!opened)
        return false;
    listener->acceptor = evconnlistener_new(
        daemon->base, NULL, NULL, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, listener->port.socket);
    INVARIANT(listener->acceptor);
    evconnlistener_set_error_cb(listener->acceptor, on_accept_error);
    return true;
}

static void disconnect(struct admin_client *client)
{
    bufferevent_trigger_event(client->stream, BEV_EVENT_READING | BEV_EVENT_TIMEOUT, 0);
}

void admin_listener_close(struct admin_listener *listener)
{
    if (!listener->acceptor)
        return;
    for (struct admin_client *client = TAILQ_FIRST(&listener->clients), *next; client; client = next) {
        next = TAILQ_NEXT(client, in_listener);
        disconnect(client);
    }
    if (listener->http)
        evhttp_free(listener->http);
    else
        evconnlistener_free(listener->acceptor);
    port_remove(&listener->port);
}

static void on_deadline(int unused, short events, void *client)
{
    (void)unused, (void)events;
    disconnect(client);
}

/* libevent's HTTP reads on while it replies, and sets no limit on a chunk's size line. A watermark would
 * stop that, but then has the loop spin. */
static void on_input_changed(struct evbuffer *input, const struct evbuffer_cb_info *change, void *context)
{
    struct admin_client *client = context;
    (void)change;
    if (evbuffer_get_length(input) > ADMIN_CLIENT_UNREAD_MAX)
        event_active(client->deadline, EV_TIMEOUT, 0);
}

struct admin_client *admin_client_add(struct admin_listener *listener, struct bufferevent *stream)
{
    if (listener->client_count >= ADMIN_CLIENTS_MAX)
        disconnect(TAILQ_FIRST(&listener->clients));
    struct admin_client *client = memory_allocate(sizeof *client);
    *client = (struct admin_client){.listener = listener, .stream = stream};
    client->deadline = evtimer_new(listener->daemon->base, on_deadline, client);
    event_add(client->deadline, &(struct timeval){.tv_sec = ADMIN_CLIENT_SECONDS});
    evbuffer_add_cb(bufferevent_get_input(stream), on_input_changed, client);
    TAILQ_INSERT_TAIL(&listener->clients, client, in_listener);
    listener->client_count++;
    return client;
}

void admin_client_remove(struct admin_client *client)
{
    TAILQ_REMOVE(&client->listener->clients, client, in_listener);
    client->listener->client_count--;
    evbuffer_remove_cb(bufferevent_get_input(client->stream), on_input_changed, client);
    event_free(client->deadline);
    free(client);
}

static void on_bytes_sent(const void *data, size_t length, void *memory)
{
    (void)data, (void)length;
    free(memory);
}

void admin_send(struct evbuffer *output, struct buffer *bytes)
{
    evbuffer_add_reference(output, buffer_bytes(bytes).data, buffer_length(bytes), on_bytes_sent,
                           bytes->memory);
    *bytes = (struct buffer){0};
}
