#include "store/layout_record.h"

#include "base/memory.h"
#include "base/number.h"
#include "placement/spares.h"
#include "store/record.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>

enum { LAYOUT_FORMAT = 1, POINTS_MAX = 4000000 };

#define SPELLING(name, spelling) spelling,
static const char *const profiles[] = {PROFILES(SPELLING) NULL};
static const char *const key_hashes[] = {KEY_HASHES(SPELLING) NULL};
static const char *const distributions[] = {DISTRIBUTIONS(SPELLING) NULL};
static const char *const key_types[] = {KEY_TYPES(SPELLING) NULL};

/* JSON's numbers do not reach 2^64. */
static json_t *wide_number(uint64_t number)
{
    return json_sprintf("%" PRIu64, number);
}

static int append_to(const char *bytes, size_t length, void *out)
{
    buffer_append(out, (struct slice){bytes, length});
    return 0;
}

void layout_record_write(struct buffer *out, const struct layout *layout)
{
    const struct placement_options *options = &layout->options;
    json_t *members = json_array();
    for (const struct layout_member *each = layout->members; each < layout->members + layout->member_count;
         each++)
        json_array_append_new(members, json_pack("[s I s? o o]", address_format(&each->placed.address).text,
                                                 (json_int_t)each->placed.weight, each->placed.name,
                                                 wide_number(each->server_id), wide_number(each->zone)));
    json_t *root = json_pack(
        "{si ss* ss* ss* ss* ss* ss* ss* si si so}", "format", LAYOUT_FORMAT, "compatible_with",
        profile_name(options->profile), "distribution", distribution_name(options->distribution), "hash",
        key_hash_name(options->hash), "key_type", key_type_name(options->key_type), "hash_tag",
        options->hash_tag, "unhashed_prefix", options->unhashed_prefix, "hash_seed", options->hash_seed,
        "points", (int)options->points, "replicas", (int)layout->replicas, "members", members);
    if (options->hash_stop)
        json_object_set_new(root, "hash_stop", json_true());
    if (layout->spare_count > 0)
        json_object_set_new(root, "spares", json_integer(layout->spare_count));
    json_dump_callback(root, append_to, out, JSON_COMPACT);
    json_decref(root);
}

/* A choice's constant is its place in the list, counting from 1. Absent, it is 0, and unknown, -1. */
static int read_choice(const json_t *root, const char *name, const char *const *spellings)
{
    const char *text = json_string_value(json_object_get(root, name));
    for (int i = 0; text && spellings[i]; i++)
        if (strcmp(text, spellings[i]) == 0)
            return i + 1;
    return text ? -1 : 0;
}

static bool read_options(json_t *root, struct placement_options *options)
{
    int profile = read_choice(root, "compatible_with", profiles),
        hash = read_choice(root, "hash", key_hashes);
    int distribution = read_choice(root, "distribution", distributions);
    int key_type = read_choice(root, "key_type", key_types);
    json_int_t points;
    if (profile < 0 || hash < 0 || distribution < 0 || key_type < 0 ||
        json_unpack(root, "{s?s s?s s?s sI}", "hash_tag", &options->hash_tag, "unhashed_prefix",
                    &options->unhashed_prefix, "hash_seed", &options->hash_seed, "points", &points) != 0 ||
        points < 0 || points > POINTS_MAX)
        return false;
    options->profile = (enum profile)profile;
    options->hash = (enum key_hash)hash;
    options->distribution = (enum distribution)distribution;
    options->key_type = (enum key_type)key_type;
    options->points = (uint32_t)points;
    options->hash_stop = json_is_true(json_object_get(root, "hash_stop"));
    return true;
}

static bool read_member(json_t *json, struct layout_member *member)
{
    const char *address, *id, *zone;
    json_int_t weight;
    json_t *name;
    if (json_unpack(json, "[s I o s s!]", &address, &weight, &name, &id, &zone) != 0 || weight < 1 ||
        weight > INT32_MAX)
        return false;
    member->placed.weight = (uint32_t)weight;
    member->placed.name = json_string_value(name);
    return !address_parse(address, &member->placed.address) &&
           number_parse(slice_of(id), UINT64_MAX, &member->server_id) &&
           number_parse(slice_of(zone), UINT64_MAX, &member->zone);
}

static struct layout *read_layout(json_t *root)
{
    struct placement_options options = {0};
    json_int_t format, replicas;
    json_t *list;
    if (json_unpack(root, "{sI sI so}", "format", &format, "replicas", &replicas, "members", &list) != 0 ||
        format != LAYOUT_FORMAT || replicas < 1 || replicas > REPLICAS_MAX || json_array_size(list) == 0 ||
        json_array_size(list) > PLACEMENT_MEMBERS_MAX + SPARES_MAX || !read_options(root, &options))
        return NULL;
    uint32_t count = (uint32_t)json_array_size(list), read = 0;
    struct layout_member *members = memory_zeroed(count, sizeof *members);
    json_int_t spares = json_integer_value(json_object_get(root, "spares"));
    bool are_spares_sound = spares >= 0 && spares < count && spares <= SPARES_MAX;
    for (; are_spares_sound && read < count && read_member(json_array_get(list, read), &members[read]);
         read++)
        members[read].is_spare = read >= count - spares;
    struct placement_verdict verdict;
    struct layout *layout =
        read == count ? layout_create(&options, (uint32_t)replicas, members, count, &verdict) : NULL;
    free(members);
    return layout;
}

struct layout *layout_record_read(struct slice text, uint64_t id)
{
    json_t *root = text.length <= RECORD_SIZE_MAX
                       ? json_loadb(text.data, text.length, JSON_REJECT_DUPLICATES, NULL)
                       : NULL;
    struct layout *layout = root ? read_layout(root) : NULL;
    json_decref(root);
    if (layout && layout->id == id)
        return layout;
    layout_release(layout);
    return NULL;
}
