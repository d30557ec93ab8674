/* Everything that a config file can set. A new setting is one row in settings.c and one field in
 * config.h. Each table ends with a row that has no name. */
#pragma once

#include "config/setting.h"

extern const struct setting pool_settings[];       /* fields of struct pool_config */
extern const struct setting server_settings[];     /* fields of struct server_config */
extern const struct setting route_settings[];      /* of struct route_config */
extern const struct setting shadow_settings[];     /* of struct shadow_config */
extern const struct setting key_groups_settings[]; /* of struct key_groups_config */
extern const struct setting slow_log_settings[];   /* of struct slow_log_config */
extern const struct setting user_settings[];       /* of struct user_config */

/* Returns NULL if the table has no such name, however it is typed. */
const struct setting *settings_find(const struct setting *table, const char *name);
/* The name that was probably meant, or NULL. */
const char *settings_suggest(const struct setting *table, const char *name);
void settings_preset(const struct setting *table, void *record);
