#include "admin/gate.h"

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

bool gate_open(struct gate *gate, struct daemon *daemon, const struct address *address, uint32_t mode)
{
    struct buffer messages = {0};
    gate->daemon = daemon;
    TAILQ_INIT(&gate->guests);
    bool opened = port_open(&gate->port, address, mode, false, &messages);
    log_lines(LOG_LEVEL_ERROR, buffer_bytes(&messages));
    buffer_free(&messages);
    if (!opened)
        return false;
    gate->listener = evconnlistener_new(daemon->base, NULL, NULL,
                                        LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, gate->port.socket);
    INVARIANT(gate->listener);
    evconnlistener_set_error_cb(gate->listener, on_accept_error);
    return true;
}

static void send_away(struct guest *guest)
{
    bufferevent_trigger_event(guest->stream, BEV_EVENT_READING | BEV_EVENT_TIMEOUT, 0);
}

void gate_close(struct gate *gate)
{
    if (!gate->listener)
        return;
    for (struct guest *guest = TAILQ_FIRST(&gate->guests), *next; guest; guest = next) {
        next = TAILQ_NEXT(guest, in_gate);
        send_away(guest);
    }
    if (gate->http)
        evhttp_free(gate->http);
    else
        evconnlistener_free(gate->listener);
    port_remove(&gate->port);
}

static void on_deadline(int unused, short events, void *guest)
{
    (void)unused, (void)events;
    send_away(guest);
}

/* libevent's HTTP reads on while it replies, and sets no limit on a chunk's size line. A watermark would
 * stop that, but then has the loop spin. */
static void on_input_changed(struct evbuffer *input, const struct evbuffer_cb_info *change, void *context)
{
    struct guest *guest = context;
    (void)change;
    if (evbuffer_get_length(input) > GUEST_UNREAD_MAX)
        event_active(guest->deadline, EV_TIMEOUT, 0);
}

struct guest *guest_admit(struct gate *gate, struct bufferevent *stream)
{
    if (gate->guest_count >= GUESTS_MAX)
        send_away(TAILQ_FIRST(&gate->guests));
    struct guest *guest = memory_allocate(sizeof *guest);
    *guest = (struct guest){.gate = gate, .stream = stream};
    guest->deadline = evtimer_new(gate->daemon->base, on_deadline, guest);
    event_add(guest->deadline, &(struct timeval){.tv_sec = GUEST_SECONDS});
    evbuffer_add_cb(bufferevent_get_input(stream), on_input_changed, guest);
    TAILQ_INSERT_TAIL(&gate->guests, guest, in_gate);
    gate->guest_count++;
    return guest;
}

void guest_forget(struct guest *guest)
{
    TAILQ_REMOVE(&guest->gate->guests, guest, in_gate);
    guest->gate->guest_count--;
    evbuffer_remove_cb(bufferevent_get_input(guest->stream), on_input_changed, guest);
    event_free(guest->deadline);
    free(guest);
}

static void on_bytes_sent(const void *data, size_t length, void *memory)
{
    (void)data, (void)length;
    free(memory);
}

void gate_hand_over(struct evbuffer *output, struct buffer *bytes)
{
    evbuffer_add_reference(output, buffer_bytes(bytes).data, buffer_length(bytes), on_bytes_sent,
                           bytes->memory);
    *bytes = (struct buffer){0};
}
