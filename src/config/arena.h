/* An arena owns many small allocations that all end together. A zeroed arena is empty. */
#pragma once

#include "base/slice.h"

struct arena {
    struct arena_block *newest;
};

void *arena_zeroed(struct arena *arena, size_t count, size_t size);
/* The copy is followed by a NUL. */
void *arena_copy(struct arena *arena, struct slice bytes);
void arena_free(struct arena *arena);
