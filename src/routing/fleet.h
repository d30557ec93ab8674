/* A fleet is the servers of one pool, or of several pools with the same layout, under one view. This is the
 * little of it that the workers share with the control thread. It is reference-counted. */
#pragma once

#include "backend/worker.h"

struct flush_order;

struct fleet {
    /* Until then, no other proxy has changed the ring unseen. Requests wait while it has run out. */
    _Atomic uint64_t lease_until;

    alignas(CACHE_LINE) _Atomic size_t debt_count; /* over all its servers */
    atomic_bool has_news;
    atomic_uint references;
    struct worker *control;

    /* Only the control thread touches these. `coordinator` is NULL once the fleet has stopped. */
    void *coordinator;
    void (*on_news)(void *coordinator);
    void (*on_flush)(void *coordinator, struct flush_order *order);
};

struct fleet *fleet_create(struct worker *control);
struct fleet *fleet_retain(struct fleet *fleet);
void fleet_release(struct fleet *fleet);

/* Has the control thread look at the fleet soon. Any thread may call this, and often. */
void fleet_report(struct fleet *fleet);
