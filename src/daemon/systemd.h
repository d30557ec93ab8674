/* What passes between the daemon and systemd: notices of its state, and listening sockets. Under any other
 * parent these do nothing. Only the control thread may call them.
 *
 * A socket is held by systemd either for a socket unit or in the service's descriptor store. In both cases
 * it listens on while one process ends and the next starts, so connections wait and none is refused. */
#pragma once

#include "base/address.h"

#include <event2/event.h>

struct held_socket;

/* Collects the sockets that the process was handed. Comes before all the other calls. */
void systemd_start(struct event_base *base);
void systemd_free(void);

/* From here on, a held socket that nobody has taken turns its clients away. */
void systemd_ready(void);
void systemd_reloading(void);
void systemd_reloaded(void);
void systemd_stopping(void);

/* Call at this interval, and only while every worker is turning. */
void systemd_alive(const char *status);
uint64_t systemd_heartbeat(void);

/* Takes the held socket that listens on this endpoint. If there is none, it returns NULL, having closed any
 * stored socket that would keep a new one from binding. */
struct held_socket *systemd_take(const struct endpoint *endpoint);
/* Puts a socket in the store. Returns it as taken, or NULL without systemd. */
struct held_socket *systemd_store(int socket);
/* A stored socket is closed and its file removed, unless the process is on its way out. */
void systemd_give_back(struct held_socket *held);

/* The descriptor stays systemd's. */
int systemd_descriptor(const struct held_socket *held);
/* If so, the unit's settings decide its permissions and options. */
bool systemd_is_from_unit(const struct held_socket *held);
/* The address of a socket unit's socket that keeps this endpoint from being bound, or NULL. */
const struct address *systemd_obstacle(const struct endpoint *endpoint);
