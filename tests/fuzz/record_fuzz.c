/* A server's record. One that is accepted is written back as the same record, and a run can go on from it. */
#include "fuzz.h"

#include "store_fuzzing.h"

static void rewrite(struct slice text, struct buffer *out)
{
    struct record_head head;
    struct ring *ring = NULL;
    struct buffer ring_text = {0};
    if (record_read_head(text, &head) || record_read_ring(head.ring, &ring))
        return;
    INVARIANT(ring->epoch == head.epoch && ring->layout_id == head.layout_id);
    record_write_ring(&ring_text, ring, head.author);
    record_write(out, buffer_bytes(&ring_text), &head.marks, head.clean_through, head.clean_for);
    buffer_free(&ring_text);
    ring_release(ring);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct slice text = {(const char *)data, size};
    struct buffer once = {0}, twice = {0};
    rewrite(text, &once);
    rewrite(buffer_bytes(&once), &twice);
    INVARIANT(slice_equals(buffer_bytes(&once), buffer_bytes(&twice)));

    struct store store = fuzz_store();
    struct record_head head;
    bool is_taken = store_take_record(&store, text, "a", &head);
    INVARIANT(is_taken != store.found_damage && (buffer_length(&once) > 0 || !is_taken));
    struct ring *ring = store_resume(&store, store.layout);
    INVARIANT(is_taken || ring->floor == ring->epoch);
    fuzz_ring(ring);
    store_free(&store);
    buffer_free(&once);
    buffer_free(&twice);
    return 0;
}
