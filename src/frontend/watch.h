/* A watch is one operator's live look at the requests that match a filter. It either keeps a line for each,
 * or counts them in groups. Workers never wait for its reader: a line that finds no room is counted as lost.
 * It holds no value. The control thread starts, reads and ends it. */
#pragma once

#include "frontend/served.h"
#include "routing/groups.h"

enum { WATCH_GROUPS_MAX = 1000, WATCH_BUFFER_MAX = 1 << 20 };

enum watch_kind { WATCH_LINES, WATCH_BY_PREFIX, WATCH_BY_CLIENT, WATCH_BY_USER };

/* A request must meet every condition that is set. The watch takes over the strings, which may be NULL. */
struct watch_terms {
    enum watch_kind kind;
    char *pool, *prefix, *client, *user;
    uint64_t least_latency, least_size;
    bool only_errors;
    char *delimiter;
    uint32_t depth;
};

enum { LINE_POOL, LINE_CLIENT, LINE_USER, LINE_KEY, LINE_SERVER, LINE_ERROR, LINE_TEXTS };

struct watch_line {
    uint64_t time; /* Unix time in milliseconds */
    const char *outcome;
    uint32_t latency, size;
    enum command command;
    struct slice texts[LINE_TEXTS]; /* these last until the next line is taken */
};

/* At most WATCHES_MAX may be under way. */
struct watch *watch_start(struct workers *workers, struct watch_terms terms);
void watch_end(struct watch *watch);
void watch_terms_free(struct watch_terms *terms);

/* Lines come in the order of their answers. Returns false if there is none for now, and then sets `lost` to
 * the number that were lost after those taken. */
bool watch_take_line(struct watch *watch, struct watch_line *line, uint64_t *lost);
/* NULL for a watch that keeps lines. */
struct groups *watch_groups(const struct watch *watch);

/* For the workers. */
void watch_offer(struct watch *watch, const struct served *served);
