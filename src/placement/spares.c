#include "placement/spares.h"

#include <xxhash.h>

uint64_t spare_seed(const struct placement_member *spare)
{
    struct address_text address = address_format(&spare->address);
    const char *label = spare->name ? spare->name : address.text;
    return XXH3_64bits(label, strlen(label));
}

void spares_order(const uint64_t *seeds, uint32_t count, struct slice key, uint32_t *order)
{
    uint64_t scores[SPARES_MAX];
    for (uint32_t spare = 0; spare < count; spare++) {
        uint32_t place = spare;
        scores[spare] = XXH3_64bits_withSeed(key.data, key.length, seeds[spare]);
        for (; place > 0 && scores[order[place - 1]] < scores[spare]; place--)
            order[place] = order[place - 1];
        order[place] = spare;
    }
}
