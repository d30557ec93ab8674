#include "config/likeness.h"

static bool are_same_texts(const char *a, const char *b)
{
    return strcmp(a ? a : "", b ? b : "") == 0;
}

static bool are_same_servers(const struct server_config *a, const struct server_config *b, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        if (!address_equals(&a[i].member.address, &b[i].member.address) ||
            a[i].member.weight != b[i].member.weight || !are_same_texts(a[i].member.name, b[i].member.name) ||
            !are_same_texts(a[i].zone, b[i].zone))
            return false;
    return true;
}

bool likeness_of_placement(const struct pool_config *a, const struct pool_config *b)
{
    const struct placement_options *x = &a->placement, *y = &b->placement;
    return a->server_count > 0 && a->server_count == b->server_count && a->replicas == b->replicas &&
           x->profile == y->profile && x->hash == y->hash && x->distribution == y->distribution &&
           x->key_type == y->key_type && x->points == y->points && x->hash_stop == y->hash_stop &&
           are_same_texts(x->hash_tag, y->hash_tag) &&
           are_same_texts(x->unhashed_prefix, y->unhashed_prefix) &&
           are_same_texts(x->hash_seed, y->hash_seed) &&
           are_same_servers(a->servers, b->servers, a->server_count);
}

bool likeness_of_spares(const struct pool_config *a, const struct pool_config *b)
{
    return a->spare_count == b->spare_count &&
           are_same_servers(a->servers + a->server_count, b->servers + b->server_count, a->spare_count);
}
