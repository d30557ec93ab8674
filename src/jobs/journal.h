/* What a coordinator tells operators: a line in the log for each change, the latest events, and totals. */
#pragma once

#include "ring/server.h"

struct coordinator;

enum { EVENTS_MAX = 32 };

/* A server leaving service, or coming back. */
struct fleet_event {
    time_t time;
    char server[SERVER_NAME_SIZE];
    const char *reason; /* NULL if it came back */
};

/* Only counters belong here. */
struct fleet_totals {
    uint64_t paid_debts, dropped_debts, swept_keys, ring_changes;
    uint64_t flushes[FLUSH_COUNT], sweeps[SWEEP_COUNT], sweep_failures, lapses[LAPSE_COUNT];
    uint64_t warm_ups, cold_joins, failed_drains, copied_keys;
};

struct journal {
    struct fleet_totals totals;
    struct fleet_event events[EVENTS_MAX];
    uint64_t event_count;
    uint64_t layout_serial; /* goes up when keys move */
    uint32_t company;       /* other proxies that are known to run */
};

/* For a pool that comes from another fleet, whose counters must not fall. */
void journal_inherit(struct journal *journal, const struct journal *earlier);
/* Notes whatever has changed since the last step. */
void journal_review(struct coordinator *coordinator);
/* The view's next ring is about to come into force. */
void journal_note_commit(struct coordinator *coordinator);
void journal_note_lapse(struct coordinator *coordinator, enum lapse lapse);

/* Why the server is not in service, or NULL if it is, or has yet to join. */
struct node;
const char *journal_reason(const struct coordinator *coordinator, const struct node *node);
