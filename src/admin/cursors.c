#include "admin/cursors.h"

#include "base/clock.h"
#include "base/macros.h"

#include <unistd.h>

#define PATIENCE (10 * SECOND)

static struct cursor *with_id(struct cursors *cursors, uint64_t id)
{
    for (struct cursor *cursor = cursors->list; cursor < cursors->list + cursors->count; cursor++)
        if (cursor->id == id)
            return cursor;
    return NULL;
}

struct cursor *cursors_find(struct cursors *cursors, uint64_t id)
{
    return id != 0 ? with_id(cursors, id) : NULL;
}

bool cursors_are_full(struct cursors *cursors)
{
    return !with_id(cursors, 0);
}

static void on_idle(int unused, short events, void *cursor)
{
    (void)unused, (void)events;
    cursor_close(cursor);
}

struct cursor *cursors_open(struct cursors *cursors, struct event_base *base, void *subject, uint64_t pause)
{
    struct cursor *cursor = with_id(cursors, 0);
    uint64_t random;
    INVARIANT(cursor && getentropy(&random, sizeof random) == 0);
    *cursor = (struct cursor){subject, random | 1, cursors, evtimer_new(base, on_idle, cursor),
                              clock_timeval(pause + PATIENCE)};
    return cursor;
}

void cursors_close_all(struct cursors *cursors)
{
    for (struct cursor *cursor = cursors->list; cursor < cursors->list + cursors->count; cursor++)
        if (cursor->id != 0)
            cursor_close(cursor);
}

void cursor_renew(struct cursor *cursor)
{
    event_add(cursor->idle, &cursor->patience);
}

void cursor_close(struct cursor *cursor)
{
    cursor->table->end(cursor->subject);
    event_free(cursor->idle);
    *cursor = (struct cursor){0};
}
