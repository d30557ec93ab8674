/* Memory that a worker uses over and over, so that a request allocates nothing and an idle connection
 * holds nothing. Each store is bounded, and what does not fit in it is freed. */
#pragma once

#include "base/memory.h"
#include "base/stream.h"
#include "proxy/worker.h"

#include <stdlib.h>

static inline struct slot *spares_take_slot(struct worker *worker, enum purpose purpose,
                                            const struct request_form *form, struct slice key)
{
    uint32_t count = worker->spare_slot_count;
    struct slot *slot =
        count > 0 ? worker->spare_slots[--worker->spare_slot_count] : memory_aligned(sizeof *slot);
    if (count > SLOT_LOOK_AHEAD) {
        slot->ahead = worker->spare_slots[count - 1 - SLOT_LOOK_AHEAD];
        slot_prefetch(slot->ahead, SLOT_LINES_WITH_KEY);
    }
    slot->purpose = purpose;
    slot->answered = slot->ends_batch = false;
    slot->kept = NULL;
    slot->tried.count = 0;
    slot->length = slot->detour = slot->reroutes = 0;
    slot->form = *form;
    slot->key_length = (uint8_t)key.length;
    key_write(slot->bytes, key);
    return slot;
}

static inline void spares_return_slot(struct worker *worker, struct slot *slot)
{
    if (worker->spare_slot_count < SPARE_SLOTS_MAX)
        worker->spare_slots[worker->spare_slot_count++] = slot;
    else
        free(slot);
}

/* Gives memory to a buffer that has none. */
void spares_lend_buffer(struct worker *worker, struct buffer *buffer);
/* Leaves the buffer with none. */
void spares_return_buffer(struct worker *worker, struct buffer *buffer);

/* Reads from a stream whose earlier leftovers are in `kept`, and at least `needed` bytes long once whole.
 * Returns the buffer that holds those and the new bytes: the worker's own, unless the leftovers are large.
 * spares_keep() must follow, before anything else is read. */
struct buffer *spares_receive(struct worker *worker, struct stream *stream, struct buffer *kept,
                              size_t needed, ssize_t *result);
/* Leaves `rest`, the unused end of `input`, in `kept`. */
void spares_keep(struct buffer *input, struct buffer *kept, struct slice rest);

void spares_free(struct worker *worker);
