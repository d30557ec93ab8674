/* Makes the report that a proxy gives its cluster's leader, from what gather.h finds. */
#pragma once

#include <stdbool.h>

struct cluster;

void reporting_send(struct cluster *cluster);
/* Whether the proxy knows of a missed write that the shared view takes no account of. */
bool reporting_has_debts(const struct cluster *cluster);
