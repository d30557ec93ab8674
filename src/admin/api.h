/* The JSON documents under /api/v1/. Members may be added, but none is renamed or removed. */
#pragma once

#include "admin/snapshot.h"

void api_write_status(struct buffer *out, const struct snapshot *snapshot);
void api_write_ring(struct buffer *out, const struct service *service);
/* The pool must have a server. */
void api_write_location(struct buffer *out, const struct service *service, struct slice key);
void api_write_hot_keys(struct buffer *out, const struct service *service);
/* One member of a document. */
void api_write_groups(struct buffer *out, const char *key, const struct group_figures *groups, size_t count);
