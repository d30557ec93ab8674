#include "base/file.h"

#include <errno.h>
#include <stdio.h>

enum { READ_SIZE = 64 << 10 };

int file_load(const char *path, size_t most, struct buffer *contents)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return errno;
    while (!feof(file) && !ferror(file) && buffer_length(contents) <= most) {
        char *out = buffer_reserve(contents, READ_SIZE);
        buffer_commit(contents, out + fread(out, 1, READ_SIZE, file));
    }
    int error = ferror(file) ? errno : 0;
    fclose(file);
    return error;
}
