/* What a text or meta client sends. */
#include "fuzz.h"

#include "protocol/packet.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size > 0 && data[0] != PACKET_REQUEST)
        fuzz_client((struct slice){(const char *)data, size});
    return 0;
}
