/* A pool's entry in a state file of format 1, as release 1.0.0 wrote it: for each server, whether it would
 * have had to be flushed or swept, and whether it was drained. */
#pragma once

#include "ring/ring.h"

#include <jansson.h>

bool state_format_1_is_sound(json_t *entry);
/* Edits an unfinished ring. A floor takes the place of each flush. */
void state_format_1_apply(json_t *entry, struct ring *ring);
