/* Allocation that cannot fail. What clients can make the proxy hold is bounded by its settings, so
 * running out of memory is no state to recover from: it ends the process. Release with free(). */
#pragma once

#include "base/macros.h"

#define NEVER_NULL __attribute__((returns_nonnull, warn_unused_result))

NEVER_NULL void *memory_allocate(size_t size);
NEVER_NULL void *memory_zeroed(size_t count, size_t size);
/* Zeroed, and starting on a cache line. */
NEVER_NULL void *memory_aligned(size_t size);
NEVER_NULL void *memory_resize(void *memory, size_t count, size_t size);
NEVER_NULL char *memory_copy_string(const char *text);
NEVER_NULL char *memory_format(const char *format, ...) PRINTF_LIKE(1, 2);
