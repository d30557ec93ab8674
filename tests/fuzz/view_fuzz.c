/* A cluster's shared view. One that is accepted is written back as the same view, and its rings route keys.
 */
#include "fuzz.h"

#include "store/shared_view.h"
#include "store_fuzzing.h"

static struct layout *find_layout(void *context, uint64_t id)
{
    (void)context;
    return id == fuzz_layout()->id ? fuzz_layout() : NULL;
}

static void rewrite(struct slice text, struct buffer *out)
{
    struct shared_view shared;
    if (shared_view_read(text, find_layout, NULL, &shared)) {
        INVARIANT(!shared.view.now && !shared.view.next && shared.servers.count == 0);
        return;
    }
    const struct view *view = &shared.view;
    INVARIANT((view->phase == PHASE_STEADY) == !view->next && shared_view_newest(&shared) <= view->epoch);
    fuzz_ring(ring_copy(view->now, view->now->epoch));
    if (view->next)
        fuzz_ring(ring_copy(view->next, view->next->epoch));
    shared_view_write(out, &shared);
    shared_view_free(&shared);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct buffer once = {0}, twice = {0};
    rewrite((struct slice){(const char *)data, size}, &once);
    if (buffer_length(&once) > 0)
        rewrite(buffer_bytes(&once), &twice);
    INVARIANT(slice_equals(buffer_bytes(&once), buffer_bytes(&twice)));
    buffer_free(&once);
    buffer_free(&twice);
    return 0;
}
