/* How a fleet goes on from its last run: the records on the servers and the state file together give the
 * first ring, and any difference from the config is then a change like a reload's. */
#pragma once

#include "jobs/coordinator.h"

/* The servers' records have been read. */
void resume_from_records(struct coordinator *coordinator);
/* Has the state file, if there is one, keep the ring that is being recorded. */
void resume_save(struct coordinator *coordinator);
