#include "daemon/pid_file.h"

#include "base/file.h"
#include "base/log.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

bool pid_file_write(const char *path)
{
    if (!path)
        return true;
    FILE *file = fopen(path, "we");
    bool written = file && fprintf(file, "%d\n", getpid()) > 0;
    if (file && fclose(file) == 0 && written)
        return true;
    log_error("cannot write the pid file %s: %s", path, strerror(errno));
    return false;
}

void pid_file_remove(const char *path)
{
    struct buffer ours = {0}, found = {0};
    buffer_format(&ours, "%d\n", getpid());
    if (path && file_load(path, buffer_length(&ours), &found) == 0 &&
        slice_equals(buffer_bytes(&found), buffer_bytes(&ours)))
        unlink(path);
    buffer_free(&ours);
    buffer_free(&found);
}
