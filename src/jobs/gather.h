/* Turns what the nodes, the jobs and the store know into reports for view_next(). */
#pragma once

#include "jobs/coordinator.h"

/* Also brings up to date what the nodes remember of servers that are out. */
struct reports gather_reports(struct coordinator *coordinator);
void gather_free(struct reports *reports);
