/* Reads the settings that say where a pool's requests go and who may send which: `routes`, `shadow`,
 * `allowed_prefixes` and `users`. Other pools are only named here, and links.h finds them. */
#pragma once

#include "config/config.h"
#include "config/document.h"

/* The pool's other settings have been read. */
void traffic_read(struct pool_config *pool, const struct node_entry *source, struct arena *storage,
                  struct report *report);
/* Once its auth_file has been read. A misspelt name would leave the real account unrestricted. */
void traffic_check_users(const struct pool_config *pool, struct report *report);

/* NULL for a user who is not in `users`, and so has the listener's rights. */
const struct rights *traffic_rights_of(const struct pool_config *pool, struct slice user);
