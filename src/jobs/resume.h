/* How a fleet goes on from its last run: the records on the servers and the state file together give the
 * first ring, and any difference from the config is then a change like a reload's. */
#pragma once

#include "jobs/coordinator.h"

/* The servers' records have been read. */
void resume_from_records(struct coordinator *coordinator);
/* For a cluster, these two give a finished ring and do no more. The second gives the newest that was found,
 * as it is, or NULL unless that has this epoch. */
struct ring *resume_ring(struct coordinator *coordinator);
struct ring *resume_exactly(struct coordinator *coordinator, uint64_t epoch);
/* 0 if no record has been found. */
uint64_t resume_newest_epoch(const struct coordinator *coordinator);

/* Has the state file, if there is one, keep the ring that is being recorded. */
void resume_save(struct coordinator *coordinator);
