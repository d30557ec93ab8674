/* Where a fleet's ring lives between runs, and how proxies find each other: in small items on the servers
 * themselves. The store is what this proxy has to say there, and what it has heard. sync.h does the talking.
 * Only the control thread uses it.
 *
 * Each item is kept under several names: one from the layout, and one for each pool. So a pool is found again
 * after it has been renamed, and after its servers have changed. */
#pragma once

#include "store/peers.h"
#include "store/record.h"

enum { STORE_NAMES_MAX = 8, STORE_FOUND_MAX = 8, STORE_LAYOUTS_MAX = 2 * (RING_PAST_MAX + 1) };

struct store_names {
    uint64_t list[STORE_NAMES_MAX];
    uint64_t count;
};

/* It needs only `peers.self` and `pool_name` to start with. */
struct store {
    const char *pool_name; /* for the log */
    struct store_names names;
    struct layout *layout; /* that this proxy announces */
    struct ring *ring;     /* that it records; NULL until the first is known */
    struct buffer ring_text;
    bool leaving;
    bool is_silent; /* another proxy announces its cluster */

    struct peers peers;
    uint64_t latest_epoch; /* of all that it has seen or made */
    uint64_t own_epoch;    /* the latest that it, or its cluster, is seen to have recorded */
    struct ring *heard;    /* what other proxies have recorded for this layout since the start, merged */
    uint64_t heard_epoch;  /* of the last record that went into that */

    /* What earlier runs have left: the newest ring for each layout. */
    struct ring *found[STORE_FOUND_MAX];
    uint32_t found_count;
    bool found_damage;
    uint64_t base_epoch, base_layout_id; /* of the one that this run goes on from */

    /* Layouts that records name. Each is NULL until it has been read. */
    struct past_layout layouts[STORE_LAYOUTS_MAX];
    uint32_t layout_count;
};

void store_free(struct store *store);

/* Epochs follow the wall clock where they can, so that those of different runs and proxies compare. */
uint64_t store_new_epoch(struct store *store);
void store_note_epoch(struct store *store, uint64_t epoch);
/* From now on it speaks for a cluster, whose view takes account of all records up to `since`. */
void store_join(struct store *store, uint64_t cluster_id, uint64_t since);

void store_set_pool_names(struct store *store, const char *const *names, uint32_t count);
/* For a store that has a layout but no ring yet. It takes the other's ring as if a server had its record. */
void store_inherit(struct store *store, const struct store *former);
/* Equal for equal sets of those names. */
uint64_t store_sum_pool_names(const struct store *store);
void store_set_layout(struct store *store, struct layout *layout);
void store_set_ring(struct store *store, struct ring *ring);

/* Takes note of a record. `source` names its server or file. Returns false, having logged why, if it is
 * damaged. */
bool store_take_record(struct store *store, struct slice text, const char *source, struct record_head *head);
/* The same for a record that could not even be read. */
void store_note_damage(struct store *store, const char *source, const char *fault);
/* Whether the marks in such a record were taken for the history that this proxy's ring has. */
bool store_shares_history(const struct store *store, const struct record_head *head);

void store_want_layout(struct store *store, uint64_t id);
void store_take_layout(struct store *store, uint64_t id, struct slice text);
/* NULL if it has not been read. */
struct layout *store_layout(const struct store *store, uint64_t id);
void store_forget_layouts(struct store *store);

/* NULL if no record has been found. */
const struct ring *store_newest_found(const struct store *store);
/* That ring as it is, finished; or NULL if its layout has not been read. */
struct ring *store_copy_found(const struct store *store, const struct ring *found);
/* The ring to start with, given all the records that have been taken. It is not finished. */
struct ring *store_resume(struct store *store, struct layout *layout);
