/* Turns one pool's mapping into a pool_config, and judges all that depends on no other pool. */
#pragma once

#include "config/config.h"
#include "config/document.h"
#include "config/setting.h"

/* What the pool points to is put in `storage`. Every mistake is reported, and the pool is then unusable. */
void pool_config_read(struct pool_config *pool, const struct node_entry *source, struct arena *storage,
                      struct report *report);

/* Reads a mapping that is nested in a pool's into the fields of `record`. */
void pool_config_read_mapping(const struct setting *table, const struct node *mapping, void *record,
                              struct arena *storage, struct report *report);

/* Where a pool that was read without error sets a setting (else where it starts), or lists a server. */
uint32_t pool_config_line(const struct node_entry *source, const char *setting);
uint32_t pool_config_server_line(const struct node_entry *source, uint32_t server);
