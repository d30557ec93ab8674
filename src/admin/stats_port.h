/* twemproxy's stats port: whoever connects is sent one JSON document with twemproxy's field names. */
#pragma once

#include "admin/gate.h"

#include <stdio.h>

void stats_port_serve(struct gate *gate);
/* What -D prints. */
void stats_port_describe(FILE *file);
