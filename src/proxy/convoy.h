/* A convoy is the slots that wait on one link, oldest first. They lie all over memory, and are cold by the
 * time their replies come. So they are listed in a row, not chained, and can be fetched some way ahead.
 * A zeroed convoy is empty. */
#pragma once

#include "base/buffer.h"
#include "proxy/slot.h"

struct convoy {
    struct buffer row; /* of pointers */
};

static inline size_t convoy_length(const struct convoy *convoy)
{
    return buffer_length(&convoy->row) / sizeof(struct slot *);
}

static inline struct slot *convoy_at(const struct convoy *convoy, size_t index)
{
    return ((struct slot **)(convoy->row.memory + convoy->row.start))[index];
}

/* NULL if it is empty. */
static inline struct slot *convoy_first(const struct convoy *convoy)
{
    return buffer_length(&convoy->row) > 0 ? convoy_at(convoy, 0) : NULL;
}

static inline void convoy_add(struct convoy *convoy, struct slot *slot)
{
    buffer_append(&convoy->row, (struct slice){(const char *)&slot, sizeof(struct slot *)});
}

/* Fetches the first few. Taking them then fetches the rest. */
static inline void convoy_prefetch(const struct convoy *convoy)
{
    for (size_t i = 0; i < MIN(convoy_length(convoy), SLOT_LOOK_AHEAD); i++)
        slot_prefetch(convoy_at(convoy, i), SLOT_LINES_WITH_ANSWER);
}

static inline struct slot *convoy_take(struct convoy *convoy)
{
    struct slot *slot = convoy_at(convoy, 0);
    if (convoy_length(convoy) > SLOT_LOOK_AHEAD)
        slot_prefetch(convoy_at(convoy, SLOT_LOOK_AHEAD), SLOT_LINES_WITH_ANSWER);
    buffer_consume(&convoy->row, sizeof(struct slot *));
    return slot;
}

static inline void convoy_free(struct convoy *convoy)
{
    buffer_free(&convoy->row);
}
