#include "config/arena.h"

#include "base/memory.h"

#include <stdlib.h>

struct arena_block {
    struct arena_block *older;
    max_align_t data[];
};

void *arena_zeroed(struct arena *arena, size_t count, size_t size)
{
    struct arena_block *block = memory_zeroed(1, sizeof *block + count * size);
    block->older = arena->newest;
    arena->newest = block;
    return block->data;
}

void *arena_copy(struct arena *arena, struct slice bytes)
{
    char *copy = arena_zeroed(arena, bytes.length + 1, 1);
    slice_write(copy, bytes);
    return copy;
}

void arena_free(struct arena *arena)
{
    while (arena->newest) {
        struct arena_block *block = arena->newest;
        arena->newest = block->older;
        free(block);
    }
}
