/* Asks a server now and then how full it is, so that a scrape never waits for one. */
#pragma once

#include "backend/op.h"

struct node;

#define USAGE_UNKNOWN UINT64_MAX

struct usage_figures {
    uint64_t bytes, limit_bytes, items, evictions;
};

struct usage {
    struct parent parent;
    struct usage_figures figures;
    uint64_t ask_at, heard_at;
    bool asking;
};

/* Asks if that is due. Call it about once a second. */
void usage_tend(struct node *node);
/* A figure is USAGE_UNKNOWN unless the server has given it lately. */
struct usage_figures usage_of(const struct node *node);
