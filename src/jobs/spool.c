#include "jobs/spool.h"

#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static bool check(struct spool *spool, bool succeeded)
{
    if (!succeeded && spool->error == 0)
        spool->error = errno ? errno : EIO;
    return spool->error == 0;
}

static FILE *make_file(const char *directory)
{
    char *path = memory_format("%s/mcring-spool-XXXXXX", directory);
    int descriptor = mkostemp(path, O_CLOEXEC);
    if (descriptor >= 0)
        unlink(path);
    free(path);
    return descriptor < 0 ? NULL : fdopen(descriptor, "w+");
}

bool spool_add(struct spool *spool, struct slice key, struct item_metadata metadata)
{
    if (!spool->file)
        spool->file = make_file(spool->directory);
    spool->count++;
    return check(spool, spool->file && fputc((int)key.length, spool->file) != EOF &&
                            fwrite(key.data, key.length, 1, spool->file) == 1 &&
                            fwrite(&metadata, sizeof metadata, 1, spool->file) == 1);
}

bool spool_rewind(struct spool *spool)
{
    return check(spool, !spool->file || fseek(spool->file, 0, SEEK_SET) == 0);
}

bool spool_take(struct spool *spool, struct listed_item *item)
{
    if (spool->count == 0 || spool->error != 0)
        return false;
    spool->count--;
    int length = fgetc(spool->file);
    item->key_length = (uint8_t)length;
    return check(spool, length > 0 && length <= KEY_MAX &&
                            fread(item->key, (size_t)length, 1, spool->file) == 1 &&
                            fread(&item->metadata, sizeof item->metadata, 1, spool->file) == 1);
}

void spool_close(struct spool *spool)
{
    if (spool->file)
        fclose(spool->file);
}
