/* The checks on the --etcd flags. No URL is quoted back, since one may hold a password. */
#pragma once

#include "store/etcd_client.h"

/* Fills in the client's members and prefix, which must be freed either way. Says in `why` what is wrong. */
MUST_CHECK bool etcd_options_read(struct etcd_client *client, const struct options *options,
                                  struct buffer *why);
