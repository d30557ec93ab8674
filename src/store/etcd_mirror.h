/* A mirror is a copy of one range of etcd's keys: loaded from a read, and kept current by a watch's events.
 * It does no I/O. A zeroed mirror is empty. */
#pragma once

#include "store/etcd_message.h"

struct etcd_mirror {
    struct entries entries;
    struct entry *list; /* each key starts an allocation that also holds its value */
    uint32_t capacity;
    size_t bytes;
    uint64_t keys_in_etcd; /* counts keys with a NUL too, which are not text and so are left out */
};

/* The first `hidden` bytes of `range` are cut from each key. These return NULL, or else what is wrong, and
 * then the mirror is fit only to be freed. */
const char *etcd_mirror_load(struct etcd_mirror *mirror, const char *range, size_t hidden,
                             const struct etcd_reply *reply);
const char *etcd_mirror_apply(struct etcd_mirror *mirror, const char *range, size_t hidden,
                              const struct etcd_reply *reply);
/* Leaves it zeroed. */
void etcd_mirror_free(struct etcd_mirror *mirror);
