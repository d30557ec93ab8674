/* A cluster's stamp on a server. It is either none, or is written back as the same stamp. */
#include "fuzz.h"

#include "store/stamp.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct stamp stamp = stamp_read((struct slice){(const char *)data, size});
    INVARIANT(stamp.cluster_id != 0 || stamp.epoch == 0);
    INVARIANT(stamp.admits <= stamp.epoch && stamp.ring <= stamp.epoch && stamp.used <= stamp.epoch);
    struct buffer text = {0};
    stamp_write(&text, &stamp);
    struct stamp again = stamp_read(buffer_bytes(&text));
    INVARIANT(memcmp(&stamp, &again, sizeof stamp) == 0);
    buffer_free(&text);
    return 0;
}
