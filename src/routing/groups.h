/* Counts requests by a name, such as a key's prefix or a client's address, under a bounded number of names.
 *
 * Names are given a group as they come. Once there is none left, their requests count under GROUP_OTHER. A
 * name that keeps coming then takes the place of a group that has had few requests, so that a flood of names
 * that each come once cannot keep the busy ones out. That group's counts move to GROUP_OTHER: the sum is
 * always exact.
 *
 * Workers count at the same time, each under a lock of its own. It is reference-counted. */
#pragma once

#include "protocol/key.h"
#include "ring/counters.h"

#define GROUP_OTHER "other"

enum { GROUP_FEW_REQUESTS = 100 };

struct group_counters {
    struct served_counters served;
    counter requests, writes;
    counter read_bytes, written_bytes; /* of values */
};

struct group_figures {
    struct group_counters counters;
    bool is_other;
    uint8_t name_length;
    char name[KEY_MAX];
};

struct groups *groups_create(uint32_t max, uint32_t workers);
/* These two take NULL too. */
struct groups *groups_retain(struct groups *groups);
void groups_release(struct groups *groups);

/* The counters for a name of up to KEY_MAX bytes, which are the worker's until groups_leave(). An empty name
 * has those of GROUP_OTHER. */
struct group_counters *groups_enter(struct groups *groups, uint32_t worker, struct slice name);
void groups_leave(struct groups *groups, uint32_t worker);

/* GROUP_OTHER comes last. The caller frees the list. */
struct group_figures *groups_list(struct groups *groups, size_t *count);

/* The key up to and including its `depth`th delimiter, or its last if it has fewer. A key with none has an
 * empty prefix, since a whole key may be a secret. */
struct slice groups_prefix(struct slice key, struct slice delimiter, uint32_t depth);
