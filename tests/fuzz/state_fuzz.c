/* A state file of either format, read as at a start. */
#include "fuzz.h"

#include "base/memory.h"
#include "store/state.h"
#include "store_fuzzing.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char directory[] = "/tmp/mcring-fuzz.XXXXXX";
    INVARIANT(mkdtemp(directory));
    char *path = memory_format("%s/" STATE_FILE_NAME, directory);
    FILE *file = fopen(path, "we");
    INVARIANT(file && fwrite(data, 1, size, file) == size && fclose(file) == 0);
    struct store store = fuzz_store();
    struct state *state = state_open(directory);
    INVARIANT(state && unlink(path) == 0 && rmdir(directory) == 0);

    state_pass_on_damage(state, &store);
    state_load(state, "main", &store);
    struct ring *ring = store_resume(&store, store.layout);
    INVARIANT(!store.found_damage || ring->floor == ring->epoch);
    ring->epoch = store_new_epoch(&store);
    state_upgrade(state, "main", ring);
    fuzz_ring(ring);
    state_close(state);
    store_free(&store);
    free(path);
    return 0;
}
