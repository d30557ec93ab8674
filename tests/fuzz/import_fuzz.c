/* An mcrouter config. Translating one opens no other file. */
#include "fuzz.h"

#include "config/config.h"
#include "ctl/translation.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct translation_options options = {.listen = "127.0.0.1:1", .no_broadcast = true};
    struct translation translation = translation_make((struct slice){(const char *)data, size}, &options);
    struct slice yaml = buffer_bytes(&translation.yaml);
    INVARIANT((yaml.length > 0) == (json_object_size(translation.refusals) == 0));
    for (size_t i = 0; i < yaml.length; i++) /* nothing that a terminal would act on */
        INVARIANT((yaml.data[i] >= ' ' && yaml.data[i] <= '~') || yaml.data[i] == '\n');
    struct buffer messages = {0};
    struct config *config = config_parse("fuzz.yml", yaml, &messages);
    INVARIANT(config || yaml.length == 0);
    for (uint32_t i = 0; config && i < config->pool_count; i++)
        INVARIANT(config->pools[i].placement.profile == PROFILE_MCROUTER &&
                  config->pools[i].listens == (i == 0));
    config_release(config);
    buffer_free(&messages);
    translation_free(&translation);
    return 0;
}
