/* A layout's record, after a line with the id that it is stored under. */
#include "fuzz.h"

#include "store/layout_record.h"
#include "store/record.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct slice text = {(const char *)data, size};
    uint64_t id;
    struct layout *layout = record_take_line(&text, "id", &id, 1) ? layout_record_read(text, id) : NULL;
    if (!layout)
        return 0;
    for (uint32_t i = 0; i < layout->member_count; i++)
        INVARIANT(layout->members[i].endpoint.length == 0);
    struct buffer written = {0};
    layout_record_write(&written, layout);
    struct layout *again = layout_record_read(buffer_bytes(&written), id);
    INVARIANT(again && again->fingerprint == layout->fingerprint);
    INVARIANT(layout_homes(layout, SLICE("key")).count > 0);
    layout_release(again);
    layout_release(layout);
    buffer_free(&written);
    return 0;
}
