#include "store/stamp.h"

#include "store/record.h"

void stamp_write(struct buffer *out, const struct stamp *stamp)
{
    buffer_append(out, SLICE(RECORD_FIRST_LINE));
    RECORD_LINE(out, "stamp", stamp->cluster_id, stamp->epoch, stamp->admits, stamp->ring, stamp->used);
}

struct stamp stamp_read(struct slice text)
{
    uint64_t numbers[5];
    if (record_take_format(&text) || !record_take_line(&text, "stamp", numbers, 5) || numbers[0] < 2 ||
        record_epoch_is_absurd(numbers[1]) || MAX(numbers[2], MAX(numbers[3], numbers[4])) > numbers[1])
        return (struct stamp){0};
    return (struct stamp){numbers[0], numbers[1], numbers[2], numbers[3], numbers[4]};
}
