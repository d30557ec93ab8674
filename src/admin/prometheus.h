/* The metrics in Prometheus's text format. */
#pragma once

#include "admin/snapshot.h"

#define PROMETHEUS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

void prometheus_write(struct buffer *out, const struct snapshot *snapshot);
