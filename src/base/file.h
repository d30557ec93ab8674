/* Small files, read whole. */
#pragma once

#include "base/buffer.h"

/* Appends the file's contents, but stops once `contents` has more than `most` bytes. Returns 0, or an errno.
 */
int file_load(const char *path, size_t most, struct buffer *contents);
