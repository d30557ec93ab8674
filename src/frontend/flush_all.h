/* A client's flush_all covers every pool that it can reach, and a tenant's covers only its own keys there. It
 * is answered when all of those have been flushed. Their shadows are flushed too, with nobody waiting. */
#pragma once

#include "frontend/client.h"

void flush_all_serve(struct op *op, int32_t expiry);
