#include "config/observing.h"

#include "config/pool.h"
#include "config/settings.h"

#include <ctype.h>

static bool is_delimiter(const char *text)
{
    size_t length = 0;
    while (ispunct((unsigned char)text[length]))
        length++;
    return !text[length] && length > 0 && length <= DELIMITER_MAX;
}

static void read_key_groups(struct key_groups_config *groups, const struct node_entry *entry,
                            struct arena *storage, struct report *report)
{
    if (entry->value->kind != NODE_MAPPING) {
        report_error(report, entry->line, "key_groups must be a mapping, such as {delimiter: \":\"}");
        return;
    }
    settings_preset(key_groups_settings, groups);
    pool_config_read_mapping(key_groups_settings, entry->value, groups, storage, report);
    if (!is_delimiter(groups->delimiter))
        report_error(report, entry->line, "delimiter is " QUOTED ": expected 1 to %d punctuation marks",
                     groups->delimiter, DELIMITER_MAX);
}

static void read_slow_log(struct slow_log_config *log, const struct node_entry *entry, struct arena *storage,
                          struct report *report)
{
    if (entry->value->kind == NODE_MAPPING && entry->value->count > 0)
        pool_config_read_mapping(slow_log_settings, entry->value, log, storage, report);
    else
        report_error(report, entry->line,
                     "slow_log needs slower_than or larger_than, as in {slower_than: 20ms}");
}

void observing_read(struct pool_config *pool, const struct node *mapping, struct arena *storage,
                    struct report *report)
{
    const struct node_entry *groups = document_find(mapping, "key_groups"),
                            *log = document_find(mapping, "slow_log");
    if (groups)
        read_key_groups(&pool->key_groups, groups, storage, report);
    if (log)
        read_slow_log(&pool->slow_log, log, storage, report);
}
