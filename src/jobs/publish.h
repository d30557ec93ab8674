/* Makes a route table for each of a coordinator's pools, and posts it to the workers. */
#pragma once

#include "jobs/coordinator.h"

void publish_tables(struct coordinator *coordinator);

/* The same, if anything in them has changed. */
void publish_review(struct coordinator *coordinator);
