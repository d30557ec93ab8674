/* Marks cost each read a token and each conditional command a look, so they are retired once they hide
 * nothing. A sweep scans one server with marks to find out. By default it stops at the first hidden item,
 * deletes nothing, and comes back later and later. With exclusive_servers it deletes the hidden items, and
 * those of keys that are now elsewhere, each by its token and at clean_rate. */
#pragma once

#include "backend/op.h"
#include "jobs/pace.h"
#include "jobs/scan.h"

struct coordinator;
struct node;

struct sweep {
    struct node *node; /* NULL if none is under way */
    struct scan *scan;
    struct parent parent;
    uint64_t epoch; /* of the ring that it judges by */
    bool deletes;
    uint32_t under_way;
    struct pace pace;
    uint64_t deleted;
    bool left_some;
};

void sweep_tend(struct coordinator *coordinator);
void sweep_stop(struct coordinator *coordinator);

/* What brought the server's latest mark. */
enum sweep_reason sweep_reason(const struct node *node);
