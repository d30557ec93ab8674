#include "store/state_format_1.h"

#include "base/memory.h"
#include "ring/ring_edit.h"

#include <stdlib.h>
#include <xxhash.h>

enum { HASH_DIGITS = 16 };

struct old_server {
    uint64_t id, label_hash;
    int departed, drained, absent, sweep;
    bool flush;
};

static bool read_hash(const char *text, uint64_t *hash)
{
    char *end;
    *hash = strtoull(text, &end, 16);
    return end == text + HASH_DIGITS && *end == '\0';
}

static bool read_server(json_t *json, struct old_server *server)
{
    const char *written, *resolved, *label, *flush;
    struct address address, literal;
    struct endpoint endpoint = {0};
    if (json_unpack(json, "{ss ss ss sb sb sb ss sb}", "address", &written, "endpoint", &resolved, "label",
                    &label, "departed", &server->departed, "drained", &server->drained, "absent",
                    &server->absent, "flush", &flush, "sweep", &server->sweep) != 0 ||
        address_parse(written, &address) || !read_hash(label, &server->label_hash) ||
        (*resolved && (address_parse(resolved, &literal) || !address_literal(&literal, &endpoint))))
        return false;
    server->id = layout_server_id(&address, &endpoint);
    server->flush = strcmp(flush, "no") != 0;
    return true;
}

static bool read_entry(json_t *entry, uint64_t *fingerprint, json_t **servers)
{
    const char *text;
    return json_unpack(entry, "{ss so}", "placement", &text, "servers", servers) == 0 &&
           read_hash(text, fingerprint) && json_is_array(*servers) &&
           json_array_size(*servers) <= 2 * PLACEMENT_MEMBERS_MAX;
}

bool state_format_1_is_sound(json_t *entry)
{
    uint64_t fingerprint;
    json_t *servers, *each;
    size_t index;
    if (!read_entry(entry, &fingerprint, &servers))
        return false;
    json_array_foreach (servers, index, each)
        if (!read_server(each, &(struct old_server){0}))
            return false;
    return true;
}

/* For each server, by number. */
static uint64_t *hash_labels(const struct layout *layout)
{
    uint64_t *hashes = memory_zeroed(layout->server_count, sizeof *hashes);
    for (uint32_t i = 0; i < layout->member_count - layout->spare_count; i++) {
        const char *label = placement_label(layout->placement, i);
        hashes[layout->server_of[i]] += XXH3_64bits(label, strlen(label));
    }
    return hashes;
}

/* What a sweep was to remove is harmless while it stays on a server that is not read for it, and any later
 * move brings a mark. Only a move that came with the upgrade has none. */
void state_format_1_apply(json_t *entry, struct ring *ring)
{
    uint64_t fingerprint, *labels = hash_labels(ring->layout);
    json_t *servers, *each;
    size_t index;
    INVARIANT(read_entry(entry, &fingerprint, &servers));
    json_array_foreach (servers, index, each) {
        struct old_server server;
        INVARIANT(read_server(each, &server));
        uint32_t number = layout_find(ring->layout, server.id);
        if (number == PLACEMENT_NONE)
            continue;
        bool has_moved = fingerprint != ring->layout->fingerprint || server.label_hash != labels[number];
        if (server.flush || server.departed || (server.sweep && has_moved))
            ring_edit_standing(ring, server.id)->floor = ring->epoch;
        if ((server.drained || server.absent) && !server.departed) {
            ring_set_state(ring, server.id, STATE_OUT, 0);
            ring_edit_standing(ring, server.id)->drained = true;
        }
    }
    free(labels);
}
