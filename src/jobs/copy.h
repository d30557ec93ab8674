/* A copy takes one item to a server that is about to be read for its key:
 *
 *     [delete there]  ->  fetch  ->  add there  ->  look at the source again
 *
 * Nobody reads that key from that server meanwhile. If the source has changed by the end, the copy becomes a
 * debt. An item in the way is deleted only if a mark hides it. A debt is paid by the first step alone, and
 * the others then give the server the current value.
 *
 * In a cluster, other proxies may be reading and writing a replica that this one has a debt on. Adding the
 * item there could undo one of their deletes, so the debt is paid by a swap, and by a delete only if that
 * fails:
 *
 *     look there  ->  fetch from the first replica  ->  store there, if the token is the same */
#pragma once

#include "jobs/node.h"

struct copies {
    uint32_t current, earlier; /* under way, from this view and from those before it */
    uint64_t generation;
    size_t usual_size; /* of the values of late, leaning to the largest */
};

enum copy_outcome {
    COPY_DONE,    /* or there was nothing to copy */
    COPY_REFUSED, /* the server would not store it */
    COPY_BLOCKED, /* an item is in the way that may be another application's */
    COPY_FAILED,  /* the delete did not succeed, or the source could not be read */
};

struct copy_order {
    struct node *source; /* NULL if there is only the delete */
    struct node *home;
    uint64_t source_since, home_since;
    struct debt *debt; /* that it pays, or NULL */
    bool swaps;
    /* Never called before copy_start() returns. `culprit` is the node that failed or refused. */
    void (*on_end)(const struct copy_order *order, enum copy_outcome outcome, struct node *culprit);
    uint64_t run, fingerprint; /* for the caller */
    bool was_found;            /* by the end: the source had the item, and it was sent to the home */
};

void copy_start(struct coordinator *coordinator, struct slice key, const struct copy_order *order);
/* Whether the item can be read from the source, and stored at the home. */
bool copy_is_possible(const struct coordinator *coordinator, struct slice key,
                      const struct copy_order *order);

/* How many may be under way to one server, so that their values take a few megabytes. */
uint32_t copies_window(const struct copies *copies);
void copies_note_view(struct copies *copies);
