/* A config file. Parsing one opens no other file and looks up no name. */
#include "fuzz.h"

#include "config/config.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct buffer messages = {0};
    struct config *config =
        config_parse("conf/fuzz.yml", (struct slice){(const char *)data, size}, &messages);
    struct slice said = buffer_bytes(&messages);
    INVARIANT(config ? config->pool_count > 0 : said.length > 0);
    for (size_t i = 0; i < said.length; i++) /* nothing that a terminal would act on */
        INVARIANT((unsigned char)said.data[i] >= ' ' || said.data[i] == '\n');
    config_release(config);
    buffer_free(&messages);
    return 0;
}
