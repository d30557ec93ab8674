/* A sample is keys that live servers really hold, each with the server that holds it. */
#pragma once

#include "config/arena.h"
#include "config/secrets.h"
#include "placement/options.h"

struct sampled_key {
    struct slice key;
    uint32_t holder;
};

struct sample {
    struct sampled_key *keys;
    uint32_t count;
    struct arena storage; /* holds the keys' bytes */
};

/* Takes up to `most` keys from each server, and changes nothing there. Ends the program if a server
 * cannot be listed. `login` may be NULL. */
struct sample sample_take(const struct placement_member *servers, uint32_t count,
                          const struct server_login *login, uint32_t most);
void sample_free(struct sample *sample);
