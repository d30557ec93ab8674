#include "ring/marks.h"

struct mark marks_latest(const struct marks *marks)
{
    return marks->count > 0 ? marks->list[marks->count - 1] : (struct mark){0};
}

static void remove_marks(struct marks *marks, uint32_t index, uint32_t count)
{
    marks->count -= count;
    memmove(marks->list + index, marks->list + index + count, (marks->count - index) * sizeof *marks->list);
}

static bool is_used_for(const struct marks *marks, uint32_t index, uint64_t since)
{
    return since <= marks->list[index].epoch && since > (index > 0 ? marks->list[index - 1].epoch : 0);
}

/* Whether keys whose home the server is depend on this mark. The others matter only to stand-ins. */
static bool guards_homes(const struct marks *marks, uint32_t index, const struct ring *ring,
                         uint64_t server_id)
{
    for (uint32_t i = 0; i < ring->past_count; i++)
        if (is_used_for(marks, index, ring->past[i].ended))
            return true;
    return is_used_for(marks, index, MAX(ring->floor, ring_standing(ring, server_id)->floor));
}

bool marks_add(struct marks *marks, struct mark mark, const struct ring *ring, uint64_t server_id)
{
    for (struct mark *known = marks->list; known < marks->list + marks->count; known++) {
        if (known->epoch != mark.epoch)
            continue;
        bool earlier = mark.token < known->token; /* two proxies took one, and must come to the same */
        known->token = MIN(known->token, mark.token);
        return earlier;
    }
    if (marks->count == MARKS_MAX) {
        if (mark.epoch < marks_latest(marks).epoch)
            return false;
        uint32_t index = 0;
        while (guards_homes(marks, index, ring, server_id))
            index++;
        remove_marks(marks, index, 1);
    }
    uint32_t place = marks->count++;
    for (; place > 0 && marks->list[place - 1].epoch > mark.epoch; place--)
        marks->list[place] = marks->list[place - 1];
    marks->list[place] = mark;
    return true;
}

void marks_drop_through(struct marks *marks, uint64_t epoch)
{
    uint32_t count = 0;
    while (count < marks->count && marks->list[count].epoch <= epoch)
        count++;
    remove_marks(marks, 0, count);
}

uint64_t marks_voided_by(const struct marks *marks, uint64_t later_token)
{
    for (uint32_t i = marks->count; i-- > 0;)
        if (later_token <= marks->list[i].token)
            return marks->list[i].epoch;
    return 0;
}
