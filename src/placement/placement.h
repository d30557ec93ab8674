/* A placement answers one question: for this key, which servers, in what order? The first is the
 * key's home. It is immutable, so any thread may ask, and it knows nothing of which servers are up.
 * Servers are named by their index in the array that the placement was built from. */
#pragma once

#include "base/slice.h"
#include "placement/options.h"

#define PLACEMENT_NONE UINT32_MAX

enum { PLACEMENT_MEMBERS_MAX = 10000, PLACEMENT_MESSAGE_SIZE = 512 };

struct placement;

struct placement_verdict {
    enum { PLACEMENT_FINE, PLACEMENT_WARNING, PLACEMENT_ERROR } severity;
    const char *setting; /* the setting at fault, as a config spells it, or NULL */
    uint32_t member;     /* the server at fault, or PLACEMENT_NONE */
    char message[PLACEMENT_MESSAGE_SIZE];
};

/* Judges the options and the members. With no members, it judges the options alone. */
struct placement_verdict placement_check(const struct placement_options *options,
                                         const struct placement_member *members, uint32_t count);

/* Needs at least one member, and no error from placement_check(). Keeps no pointer it is given. */
struct placement *placement_create(const struct placement_options *options,
                                   const struct placement_member *members, uint32_t count);
void placement_free(struct placement *placement);

uint32_t placement_home(const struct placement *placement, struct slice key);
/* The same for several keys, and for some placements quicker. */
void placement_homes(const struct placement *placement, const struct slice *keys, size_t count,
                     uint32_t *homes);

/* Offers each server once, in the key's order and the home first, until `accept` takes one.
 * Returns that server, or PLACEMENT_NONE. */
typedef bool placement_accept(void *context, uint32_t member);
uint32_t placement_first(const struct placement *placement, struct slice key, placement_accept *accept,
                         void *context);

/* The text that stands for the server when keys are placed. */
const char *placement_label(const struct placement *placement, uint32_t member);

/* Fills `shares` with the fraction of all keys whose home each server is. */
void placement_shares(const struct placement *placement, double *shares);

/* Equal for two placements that give every key the same label as its home, in any process. */
uint64_t placement_fingerprint(const struct placement *placement);
