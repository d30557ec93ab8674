/* The state file keeps one more copy of each pool's record, for a restart that can reach no server with the
 * newest. It is JSON, and is replaced atomically by a thread of its own, which tries again after a failure.
 * Only the control thread calls these. */
#pragma once

#include "store/store.h"

#define STATE_FILE_NAME "state.json"

struct state;

/* Returns NULL, having logged why, if the directory cannot be used. A damaged file is no such case. */
struct state *state_open(const char *directory);
/* First saves what is left to save. */
void state_close(struct state *state);

/* Gives the store what the file holds under this pool's name or for its layout. */
void state_load(struct state *state, const char *pool, struct store *store);
/* If the file's entry for this pool is of format 1, edits the unfinished ring to honour it, and returns true.
 */
bool state_upgrade(struct state *state, const char *pool, struct ring *ring);
/* Tells a new store if the file was damaged. That concerns only the pools that the process starts with. */
void state_pass_on_damage(const struct state *state, struct store *store);
void state_forget_damage(struct state *state);

void state_save(struct state *state, const char *pool, struct ring *ring, uint64_t author);
bool state_is_saved(const struct state *state);
uint64_t state_failed_saves(const struct state *state);
