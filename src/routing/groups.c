#include "routing/groups.h"

#include "base/memory.h"
#include "base/table.h"

#include <pthread.h>
#include <stdalign.h>
#include <stdlib.h>

enum { CANDIDATES = 256 };

struct group {
    struct table_entry entry;
    uint8_t name_length;
    char name[KEY_MAX];
    struct {
        alignas(CACHE_LINE) struct group_counters counters;
    } per_worker[];
};

/* A name that has no group, and by how many requests it leads the others that share its slot. */
struct candidate {
    uint64_t hash;
    uint32_t lead;
};

struct groups_part {
    alignas(CACHE_LINE) pthread_mutex_t lock;
    struct candidate candidates[CANDIDATES];
};

/* The set of groups changes only under `lock` and then all the workers' locks, so any one keeps it still. */
struct groups {
    atomic_uint references;
    pthread_mutex_t lock;
    struct table table;
    struct group **list, *other;
    uint32_t count, max, workers;
    bool is_settled; /* every place is taken for good */
    struct groups_part per_worker[];
};

static struct group *create_group(const struct groups *groups, struct slice name)
{
    struct group *group = memory_aligned(sizeof *group + groups->workers * sizeof group->per_worker[0]);
    group->name_length = (uint8_t)name.length;
    slice_write(group->name, name);
    return group;
}

struct groups *groups_create(uint32_t max, uint32_t workers)
{
    struct groups *groups = memory_aligned(sizeof *groups + workers * sizeof groups->per_worker[0]);
    groups->references = 1;
    groups->max = max;
    groups->workers = workers;
    groups->list = memory_zeroed(max, sizeof(struct group *));
    groups->other = create_group(groups, SLICE(GROUP_OTHER));
    pthread_mutex_init(&groups->lock, NULL);
    for (uint32_t i = 0; i < workers; i++)
        pthread_mutex_init(&groups->per_worker[i].lock, NULL);
    return groups;
}

struct groups *groups_retain(struct groups *groups)
{
    if (groups)
        groups->references++;
    return groups;
}

void groups_release(struct groups *groups)
{
    if (!groups || --groups->references > 0)
        return;
    table_clear(&groups->table);
    for (uint32_t i = 0; i < groups->count; i++)
        free(groups->list[i]);
    free(groups->list);
    free(groups->other);
    free(groups);
}

static struct group *find(const struct groups *groups, struct slice name, uint64_t hash)
{
    for (struct table_entry *each = table_find(&groups->table, hash); each; each = table_find_next(each)) {
        struct group *group = CONTAINER_OF(each, struct group, entry);
        if (slice_equals((struct slice){group->name, group->name_length}, name))
            return group;
    }
    return NULL;
}

/* Frees the place of the group with the fewest requests, if those are few. */
static void make_room(struct groups *groups)
{
    uint64_t fewest = GROUP_FEW_REQUESTS;
    uint32_t place = 0;
    for (uint32_t i = 0; i < groups->count; i++) {
        uint64_t requests = 0;
        for (uint32_t worker = 0; worker < groups->workers; worker++)
            requests += counter_read(&groups->list[i]->per_worker[worker].counters.requests);
        place = requests < fewest ? i : place;
        fewest = MIN(fewest, requests);
    }
    groups->is_settled = fewest == GROUP_FEW_REQUESTS;
    if (groups->is_settled)
        return;
    struct group *group = groups->list[place];
    for (uint32_t worker = 0; worker < groups->workers; worker++)
        counters_accumulate(&groups->other->per_worker[worker].counters, &group->per_worker[worker].counters,
                            sizeof(struct group_counters));
    table_remove(&groups->table, &group->entry);
    free(group);
    groups->list[place] = groups->list[--groups->count];
}

static void admit(struct groups *groups, struct slice name, uint64_t hash, bool may_displace)
{
    pthread_mutex_lock(&groups->lock);
    for (uint32_t i = 0; i < groups->workers; i++)
        pthread_mutex_lock(&groups->per_worker[i].lock);
    bool is_new = !find(groups, name, hash);
    if (is_new && may_displace)
        make_room(groups);
    if (is_new && groups->count < groups->max) {
        groups->list[groups->count] = create_group(groups, name);
        table_add(&groups->table, &groups->list[groups->count++]->entry, hash);
    }
    for (uint32_t i = 0; i < groups->workers; i++)
        pthread_mutex_unlock(&groups->per_worker[i].lock);
    pthread_mutex_unlock(&groups->lock);
}

static bool has_kept_coming(struct groups_part *part, uint64_t hash)
{
    struct candidate *candidate = &part->candidates[hash % CANDIDATES];
    if (candidate->lead == 0)
        candidate->hash = hash;
    if (candidate->hash != hash) {
        candidate->lead--;
        return false;
    }
    candidate->lead = (candidate->lead + 1) % GROUP_FEW_REQUESTS;
    return candidate->lead == 0;
}

/* Once escaped, such a name could look the same as another, and Prometheus refuses a series twice. */
static bool is_ambiguous(struct slice name)
{
    return memmem(name.data, name.length, "\\x", 2) != NULL;
}

struct group_counters *groups_enter(struct groups *groups, uint32_t worker, struct slice name)
{
    struct groups_part *part = &groups->per_worker[worker];
    uint64_t hash = table_hash(name, 0);
    pthread_mutex_lock(&part->lock);
    struct group *group = name.length > 0 ? find(groups, name, hash) : groups->other;
    bool is_full = groups->count == groups->max;
    if (!group && !groups->is_settled && (!is_full || has_kept_coming(part, hash)) && !is_ambiguous(name)) {
        pthread_mutex_unlock(&part->lock);
        admit(groups, name, hash, is_full);
        pthread_mutex_lock(&part->lock);
        group = find(groups, name, hash);
    }
    return &(group ? group : groups->other)->per_worker[worker].counters;
}

void groups_leave(struct groups *groups, uint32_t worker)
{
    pthread_mutex_unlock(&groups->per_worker[worker].lock);
}

struct group_figures *groups_list(struct groups *groups, size_t *count)
{
    struct group_figures *list = memory_zeroed(groups->max + 1, sizeof *list);
    pthread_mutex_lock(&groups->lock);
    *count = groups->count + 1;
    for (uint32_t i = 0; i <= groups->count; i++) {
        list[i].is_other = i == groups->count;
        const struct group *group = list[i].is_other ? groups->other : groups->list[i];
        list[i].name_length = group->name_length;
        memcpy(list[i].name, group->name, group->name_length);
        for (uint32_t worker = 0; worker < groups->workers; worker++)
            counters_accumulate(&list[i].counters, &group->per_worker[worker].counters,
                                sizeof list[i].counters);
    }
    pthread_mutex_unlock(&groups->lock);
    return list;
}

struct slice groups_prefix(struct slice key, struct slice delimiter, uint32_t depth)
{
    struct slice rest = key;
    for (const char *found;
         depth-- > 0 && (found = memmem(rest.data, rest.length, delimiter.data, delimiter.length));)
        rest = slice_between(found + delimiter.length, slice_end(key));
    return slice_between(key.data, rest.data);
}
