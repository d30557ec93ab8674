/* A shared view is a cluster's view as its leader writes it to the registry, with what the next leader needs
 * to go on. docs/formats.md describes it. It is stored data, and untrusted input. This does no I/O. */
#pragma once

#include "ring/view.h"
#include "store/opinions.h"

enum { TROUBLE_SIZE = 640 };

/* Zeroed, there is none. */
struct shared_view {
    struct view view;
    uint64_t cluster_id; /* stands for all its proxies in records and announcements */
    uint64_t leader;     /* the proxy that wrote it */
    uint64_t founded;    /* the epoch at which it was made from the servers' records */
    uint64_t wanted;     /* the id of the layout that most proxies ask for */
    uint64_t pools;      /* stands for the names of the leader's pools that are in this cluster */

    /* jobs/lead.h tells how proxies that have lost the registry are excluded. */
    uint64_t admits;   /* a proxy that has not acknowledged this epoch may not serve without the registry */
    uint64_t excluded; /* the last such epoch of which that is known to hold */
    bool is_paused;    /* nobody serves, since proxies may still be following another ring */

    struct opinions servers;    /* those that some proxy finds down, and those that are cold or empty */
    uint64_t refused;           /* orders to drain up to this epoch have failed */
    char trouble[TROUBLE_SIZE]; /* why the last fill was not complete, or empty */
};

/* The layout with this id, or NULL. */
typedef struct layout *layout_finder(void *context, uint64_t id);

void shared_view_write(struct buffer *out, const struct shared_view *shared);
/* Returns NULL, or what is wrong with the text. */
MUST_CHECK const char *shared_view_read(struct slice text, layout_finder *find, void *context,
                                        struct shared_view *shared);
void shared_view_free(struct shared_view *shared);

/* The epoch of the newest ring that it takes account of. */
uint64_t shared_view_newest(const struct shared_view *shared);
