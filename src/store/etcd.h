/* etcd as a registry, through the JSON gateway of its v3 API. */
#pragma once

#include "base/buffer.h"
#include "config/options.h"
#include "store/registry.h"

struct event_base;

/* Checks the --etcd flags and the files that they name. If they cannot be used, it appends the reason to
 * `why`, with no line feed, and returns NULL. Nothing is sent until the loop runs. The options' strings must
 * outlast the registry. Each key in etcd is --etcd-prefix, a slash, and the registry's key. */
struct registry *etcd_open(struct event_base *base, const struct options *options, struct buffer *why);
