/* Makes the report that a proxy gives its cluster's leader, from what gather.h finds. */
#pragma once

#include "store/session.h"

struct cluster;

void reporting_send(struct cluster *cluster);
/* It is in debt if it knows of a missed write that the shared view takes no account of. */
enum departure reporting_departure(const struct cluster *cluster);
