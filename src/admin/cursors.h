/* A cursor lets an HTTP client come back for the next part of something that outlasts one request. It is
 * known by a random id, so that a client cannot go on with another's after a restart. One that is left unread
 * is closed. */
#pragma once

#include <event2/event.h>
#include <stdbool.h>
#include <stdint.h>

struct cursors;

struct cursor {
    void *subject;
    uint64_t id; /* 0 while it is free */
    struct cursors *table;
    struct event *idle;
    struct timeval patience;
};

struct cursors {
    struct cursor *list;
    size_t count;
    void (*end)(void *subject);
};

/* NULL if none is open with that id. */
struct cursor *cursors_find(struct cursors *cursors, uint64_t id);
bool cursors_are_full(struct cursors *cursors);
/* They must not be full. The client is expected to pause for `pause` microseconds between its requests. */
struct cursor *cursors_open(struct cursors *cursors, struct event_base *base, void *subject, uint64_t pause);
void cursors_close_all(struct cursors *cursors);

/* The client has just read from it. */
void cursor_renew(struct cursor *cursor);
void cursor_close(struct cursor *cursor);
