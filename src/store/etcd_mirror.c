#include "store/etcd_mirror.h"

#include "base/memory.h"

#include <stdlib.h>

static const char malformed[] = "etcd's answer is malformed";
static const char too_much[] = "it holds too many keys or bytes";

/* etcd's KeyValue, decoded. */
struct pair {
    struct buffer key, value;
    uint64_t created, revision;
};

static bool read_pair(const json_t *object, const char *range, struct pair *pair)
{
    return etcd_read_bytes(object, "key", &pair->key) && etcd_read_bytes(object, "value", &pair->value) &&
           etcd_read_number(object, "create_revision", &pair->created) &&
           etcd_read_number(object, "mod_revision", &pair->revision) && pair->revision > 0 &&
           slice_starts_with(buffer_bytes(&pair->key), slice_of(range));
}

/* The place of the first key that is not below this one. */
static uint32_t find(const struct etcd_mirror *mirror, const char *key)
{
    uint32_t low = 0, high = mirror->entries.count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (strcmp(mirror->list[middle].key, key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void release(struct etcd_mirror *mirror, const struct entry *entry)
{
    mirror->bytes -= strlen(entry->key) + entry->value.length;
    free((char *)entry->key);
}

static struct entry make_entry(struct slice key, const struct pair *pair)
{
    bool oversized = buffer_length(&pair->value) > REGISTRY_VALUE_MAX;
    struct slice value = oversized ? SLICE("") : buffer_bytes(&pair->value);
    char *memory = memory_allocate(key.length + value.length + 2), *value_start = memory + key.length + 1;
    *slice_write(memory, key) = '\0';
    *slice_write(value_start, value) = '\0';
    return (struct entry){memory, {value_start, value.length}, oversized, pair->revision};
}

static const char *change(struct etcd_mirror *mirror, const struct pair *pair, size_t hidden, bool deleted)
{
    struct slice key = slice_skip(buffer_bytes(&pair->key), hidden);
    if (memchr(key.data, '\0', key.length))
        return NULL;
    if (mirror->entries.count == mirror->capacity) {
        mirror->capacity = 2 * mirror->capacity + 8;
        mirror->entries.list = mirror->list =
            memory_resize(mirror->list, mirror->capacity, sizeof *mirror->list);
    }
    struct entry entry = make_entry(key, pair);
    mirror->bytes += key.length + entry.value.length;
    uint32_t place = find(mirror, entry.key), after = mirror->entries.count - place;
    struct entry *slot = &mirror->list[place];
    bool found = after > 0 && strcmp(slot->key, entry.key) == 0;
    if (found)
        release(mirror, slot);
    if (found && deleted) {
        memmove(slot, slot + 1, (after - 1) * sizeof *slot);
        mirror->entries.count--;
    } else if (!found && !deleted) {
        memmove(slot + 1, slot, after * sizeof *slot);
        mirror->entries.count++;
    }
    if (deleted)
        release(mirror, &entry);
    else
        *slot = entry;
    return mirror->entries.count > REGISTRY_ENTRIES_MAX || mirror->bytes > REGISTRY_BYTES_MAX ? too_much
                                                                                              : NULL;
}

const char *etcd_mirror_load(struct etcd_mirror *mirror, const char *range, size_t hidden,
                             const struct etcd_reply *reply)
{
    const json_t *pairs = json_object_get(reply->body, "kvs");
    etcd_mirror_free(mirror);
    if (etcd_read_flag(reply->body, "more"))
        return too_much;
    if (!etcd_read_number(reply->body, "count", &mirror->keys_in_etcd) ||
        mirror->keys_in_etcd != json_array_size(pairs) || reply->revision == 0)
        return malformed;
    mirror->entries.revision = reply->revision;
    struct pair pair = {0};
    const char *problem = NULL;
    for (size_t i = 0; !problem && i < json_array_size(pairs); i++)
        problem = read_pair(json_array_get(pairs, i), range, &pair) && pair.revision <= reply->revision
                      ? change(mirror, &pair, hidden, false)
                      : malformed;
    buffer_free(&pair.key);
    buffer_free(&pair.value);
    return problem;
}

/* The header's revision may be ahead of the events, so it is theirs that counts. etcd never splits the events
 * of one revision between messages. */
const char *etcd_mirror_apply(struct etcd_mirror *mirror, const char *range, size_t hidden,
                              const struct etcd_reply *reply)
{
    const json_t *events = json_object_get(reply->body, "events");
    uint64_t lowest = mirror->entries.revision + 1;
    struct pair pair = {0};
    const char *problem = events && !json_is_array(events) ? malformed : NULL;
    for (size_t i = 0; !problem && i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);
        const char *type = json_string_value(json_object_get(event, "type"));
        bool deleted = type && strcmp(type, "DELETE") == 0;
        if (!read_pair(json_object_get(event, "kv"), range, &pair) || pair.revision < lowest ||
            (type && !deleted && strcmp(type, "PUT") != 0)) {
            problem = malformed;
            break;
        }
        mirror->entries.revision = lowest = pair.revision;
        if (deleted)
            mirror->keys_in_etcd--;
        else if (pair.created == pair.revision)
            mirror->keys_in_etcd++;
        problem = change(mirror, &pair, hidden, deleted);
    }
    buffer_free(&pair.key);
    buffer_free(&pair.value);
    return problem;
}

void etcd_mirror_free(struct etcd_mirror *mirror)
{
    for (uint32_t i = 0; i < mirror->entries.count; i++)
        release(mirror, &mirror->list[i]);
    free(mirror->list);
    *mirror = (struct etcd_mirror){0};
}
