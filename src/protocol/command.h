/* The commands of the text and meta protocols, and the replies that a server may give to each. */
#pragma once

#include "base/slice.h"

#include <stdint.h>

/* The first word of a server's reply. VALUE comes first because it is looked for first. */
#define REPLY_CODES(X)              \
    X(VALUE, "VALUE")               \
    X(END, "END")                   \
    X(STORED, "STORED")             \
    X(HD, "HD")                     \
    X(VA, "VA")                     \
    X(EN, "EN")                     \
    X(NF, "NF")                     \
    X(NS, "NS")                     \
    X(EX, "EX")                     \
    X(ME, "ME")                     \
    X(DELETED, "DELETED")           \
    X(NOT_FOUND, "NOT_FOUND")       \
    X(NOT_STORED, "NOT_STORED")     \
    X(EXISTS, "EXISTS")             \
    X(TOUCHED, "TOUCHED")           \
    X(OK, "OK")                     \
    X(STAT, "STAT")                 \
    X(VERSION, "VERSION")           \
    X(CLIENT_ERROR, "CLIENT_ERROR") \
    X(SERVER_ERROR, "SERVER_ERROR") \
    X(ERROR, "ERROR")

enum reply_code {
#define X(name, word) REPLY_##name,
    REPLY_CODES(X)
#undef X
        REPLY_NUMBER, /* the result of incr or decr */
    REPLY_MISS,       /* no server says this: a key that it passed over, or that it was not asked for */
    REPLY_LOCAL,      /* nor this: the proxy's own answer */
};

enum syntax {
    SYNTAX_KEYS,        /* get KEY... */
    SYNTAX_EXPIRY_KEYS, /* gat EXPIRY KEY... */
    SYNTAX_STORAGE,     /* set KEY FLAGS EXPIRY LENGTH [CAS] [noreply], then the value */
    SYNTAX_DELETE,      /* delete KEY [0] [noreply] */
    SYNTAX_DELTA,       /* incr KEY DELTA [noreply] */
    SYNTAX_TOUCH,       /* touch KEY EXPIRY [noreply] */
    SYNTAX_META,        /* mg KEY FLAG... */
    SYNTAX_KEYLESS,
};

#define MEMCACHED_VERSION(major, minor, patch) ((major)*1000000U + (minor)*1000U + (patch))

/* Columns: name, syntax, least and most arguments, whether it always changes the item, its replies
 * besides CLIENT_ERROR and SERVER_ERROR, and the first memcached that is sent it. */
/* clang-format off */
#define COMMANDS(X)                                                                                     \
    X(GET,       "get",       KEYS,        1, MANY, false, R(VALUE) | R(END),                  ALWAYS)  \
    X(SET,       "set",       STORAGE,     4, 5,    true,  STORAGE_REPLIES,                    ALWAYS)  \
    X(GETS,      "gets",      KEYS,        1, MANY, false, R(VALUE) | R(END),                  ALWAYS)  \
    X(MG,        "mg",        META,        1, MANY, false, R(VA) | R(HD) | R(EN),              META)    \
    X(MS,        "ms",        META,        1, MANY, true,  META_REPLIES,                       META)    \
    X(DELETE,    "delete",    DELETE,      1, 3,    true,  R(DELETED) | R(NOT_FOUND),          ALWAYS)  \
    X(MD,        "md",        META,        1, MANY, true,  META_REPLIES,                       META)    \
    X(MA,        "ma",        META,        1, MANY, true,  META_REPLIES | R(VA),               META)    \
    X(MN,        "mn",        KEYLESS,     0, MANY, false, 0,                                  ALWAYS)  \
    X(ADD,       "add",       STORAGE,     4, 5,    true,  STORAGE_REPLIES,                    ALWAYS)  \
    X(CAS,       "cas",       STORAGE,     5, 6,    true,  STORAGE_REPLIES,                    ALWAYS)  \
    X(INCR,      "incr",      DELTA,       2, 3,    true,  R(NUMBER) | R(NOT_FOUND),           ALWAYS)  \
    X(DECR,      "decr",      DELTA,       2, 3,    true,  R(NUMBER) | R(NOT_FOUND),           ALWAYS)  \
    X(TOUCH,     "touch",     TOUCH,       2, 3,    true,  R(TOUCHED) | R(NOT_FOUND),          ALWAYS)  \
    X(GAT,       "gat",       EXPIRY_KEYS, 1, MANY, true,  R(VALUE) | R(END),                  GAT)     \
    X(GATS,      "gats",      EXPIRY_KEYS, 1, MANY, true,  R(VALUE) | R(END),                  GAT)     \
    X(REPLACE,   "replace",   STORAGE,     4, 5,    true,  STORAGE_REPLIES,                    ALWAYS)  \
    X(APPEND,    "append",    STORAGE,     4, 5,    true,  STORAGE_REPLIES,                    ALWAYS)  \
    X(PREPEND,   "prepend",   STORAGE,     4, 5,    true,  STORAGE_REPLIES,                    ALWAYS)  \
    X(ME,        "me",        META,        0, MANY, false, R(ME) | R(EN),                      META)    \
    X(FLUSH_ALL, "flush_all", KEYLESS,     0, 2,    false, R(OK),                              ALWAYS)  \
    X(STATS,     "stats",     KEYLESS,     0, MANY, false, R(STAT) | R(END),                   ALWAYS)  \
    X(CRAWLER,   "lru_crawler", KEYLESS,   0, MANY, false, 0,                                  ALWAYS)  \
    X(VERSION,   "version",   KEYLESS,     0, MANY, false, R(VERSION),                         ALWAYS)  \
    X(VERBOSITY, "verbosity", KEYLESS,     1, 2,    false, 0,                                  ALWAYS)  \
    X(QUIT,      "quit",      KEYLESS,     0, MANY, false, 0,                                  ALWAYS)  \
    X(LOGIN,     "login",     KEYLESS,     0, MANY, false, 0,                                  ALWAYS)  \
    X(INVALID,   "invalid",   KEYLESS,     0, MANY, false, 0,                                  ALWAYS)

enum __attribute__((packed)) command {
#define X(id, ...) COMMAND_##id,
    COMMANDS(X)
#undef X
    COMMAND_COUNT
};
/* clang-format on */

struct command_traits {
    struct slice name;
    enum syntax syntax;
    uint8_t least_arguments, most_arguments;
    bool writes;
    uint32_t replies;
    uint32_t since;
};

extern const struct command_traits commands[COMMAND_COUNT];

/* COMMAND_INVALID for a word that is none of ours. */
enum command command_named(struct slice word);

_Static_assert(COMMAND_COUNT <= 32, "a set of commands is 32 bits wide");

/* Whether it is one of get, gets, gat and gats, whose replies are hits followed by END. */
static inline bool command_retrieves(enum command command)
{
#define X(id, name, syntax, ...) | (uint32_t)(SYNTAX_##syntax <= SYNTAX_EXPIRY_KEYS) << COMMAND_##id
    return (0 COMMANDS(X)) >> command & 1; /* a constant, so it costs nothing where the command is known */
#undef X
}

/* Whether its reply may carry a value. */
static inline bool command_reads(enum command command)
{
    return command_retrieves(command) || command == COMMAND_MG;
}

static inline bool command_takes_noreply(enum command command)
{
    return commands[command].syntax >= SYNTAX_STORAGE && commands[command].syntax <= SYNTAX_TOUCH;
}

/* Which argument, counting from 1, is the length of the command's value. 0 if it has no value. */
static inline size_t command_length_place(enum command command)
{
    return command == COMMAND_MS ? 2 : commands[command].syntax == SYNTAX_STORAGE ? 4 : 0;
}

static inline bool command_accepts(enum command command, enum reply_code code)
{
    return commands[command].replies >> code & 1;
}
