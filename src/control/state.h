/* The state file lets the freshness promise outlive the process. The trust table itself is not saved:
 * the file says only which servers would have to be flushed or swept if the table were lost.
 * It is JSON, and is replaced atomically. */
#pragma once

#include "fleet/pool.h"

#define STATE_FILE_NAME "state.json"

enum { STATE_FORMAT = 1 };

struct state;

/* Returns NULL, having logged why, if the directory cannot be used. A damaged file is no such case. */
struct state *state_open(const char *directory);
void state_close(struct state *state);

/* Tells a pool that has no layout yet what the file says of it, and has it save there from now on. */
void state_attach(struct state *state, struct pool *pool);
/* Call once the first pools have their layouts: a damaged file concerns no later ones. */
void state_started(struct state *state);
