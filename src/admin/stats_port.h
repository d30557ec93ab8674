/* twemproxy's stats port: whoever connects is sent one JSON document with twemproxy's field names. */
#pragma once

#include "admin/listener.h"

#include <stdio.h>

void stats_port_serve(struct admin_listener *listener);
/* What -D prints. */
void stats_port_describe(FILE *file);
