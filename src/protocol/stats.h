/* The sections of memcached's `stats` that describe a pool as well as a server, and what kind of number each
 * of their fields is. A field that is not listed has no known way to be summed, and is left out. */
#pragma once

#include "base/slice.h"

enum stats_section { STATS_GENERAL, STATS_ITEMS, STATS_SLABS, STATS_SETTINGS, STATS_SECTION_COUNT };

enum stat_kind {
    STAT_COUNTER, /* it only rises, until its server restarts */
    STAT_SUM,     /* the rest are gauges, and say how several servers' become one */
    STAT_MAX,
    STAT_MIN,
};

struct stat_field {
    const char *name; /* without the slab class */
    enum stat_kind kind;
};

struct stats_section_traits {
    const char *name;         /* the argument of `stats` */
    const char *class_prefix; /* what comes before the number of a slab class */
    const struct stat_field *fields;
    size_t field_count;
};

extern const struct stats_section_traits stats_sections[STATS_SECTION_COUNT];

/* STATS_SECTION_COUNT for a word that is none of them. */
enum stats_section stats_section_named(struct slice word);
