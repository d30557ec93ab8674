#include "store/opinions.h"

#include "base/memory.h"
#include "store/record.h"

#include <stdlib.h>

/* Those of the ring in force, of the next, and of the config. */
enum { OPINIONS_MAX = 3 * PLACEMENT_MEMBERS_MAX };

void opinions_add(struct opinions *opinions, struct opinion opinion)
{
    if (opinion.flags == 0 && opinion.order == 0)
        return;
    if ((opinions->count & (opinions->count - 1)) == 0)
        opinions->list = memory_resize(opinions->list, 2 * (size_t)opinions->count + 1, sizeof opinion);
    opinions->list[opinions->count++] = opinion;
}

static int compare_with_opinion(const void *id, const void *opinion)
{
    uint64_t wanted = *(const uint64_t *)id, found = ((const struct opinion *)opinion)->server_id;
    return (wanted > found) - (wanted < found);
}

uint64_t opinions_flags(const struct opinions *opinions, uint64_t server_id)
{
    if (opinions->count == 0)
        return 0;
    const struct opinion *found =
        bsearch(&server_id, opinions->list, opinions->count, sizeof *found, compare_with_opinion);
    return found ? found->flags : 0;
}

void opinions_free(struct opinions *opinions)
{
    free(opinions->list);
    *opinions = (struct opinions){0};
}

void opinions_write(struct buffer *out, const struct opinions *opinions)
{
    for (uint32_t i = 0; i < opinions->count; i++) {
        const struct opinion *each = &opinions->list[i];
        RECORD_LINE(out, "about", each->server_id, each->flags, each->order, each->order_epoch);
    }
}

bool opinions_take(struct slice *text, struct opinions *opinions)
{
    for (uint64_t numbers[4]; record_take_line(text, "about", numbers, 4);) {
        uint32_t count = opinions->count;
        if (count == OPINIONS_MAX || (count > 0 && numbers[0] <= opinions->list[count - 1].server_id))
            return false;
        opinions_add(opinions, (struct opinion){numbers[0], numbers[1], numbers[2], numbers[3]});
    }
    return true;
}
