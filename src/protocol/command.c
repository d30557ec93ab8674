#include "protocol/command.h"

#define MANY UINT8_MAX

#define R(code) (1U << REPLY_##code)
#define STORAGE_REPLIES (R(STORED) | R(NOT_STORED) | R(EXISTS) | R(NOT_FOUND))
#define META_REPLIES (R(HD) | R(NS) | R(EX) | R(NF))

/* A server that fails a retrieval may have dropped earlier replies along with it, and one that says
 * ERROR may run a value as commands. After either, no later reply can be matched to its command. */
#define ERRORS(syntax) ((syntax) <= SYNTAX_EXPIRY_KEYS ? 0 : R(CLIENT_ERROR) | R(SERVER_ERROR))

#define SINCE_ALWAYS 0
#define SINCE_GAT MEMCACHED_VERSION(1, 5, 3)
#define SINCE_META MEMCACHED_VERSION(1, 6, 10)

const struct command_traits commands[COMMAND_COUNT] = {
#define X(id, name, syntax, least, most, writes, replies, since) \
    {{name, sizeof(name) - 1},                                   \
     SYNTAX_##syntax,                                            \
     least,                                                      \
     most,                                                       \
     writes,                                                     \
     (replies) | ERRORS(SYNTAX_##syntax),                        \
     SINCE_##since},
    COMMANDS(X)
#undef X
};

enum command command_named(struct slice word)
{
#define X(id, name, ...)                 \
    if (slice_equals(word, SLICE(name))) \
        return COMMAND_##id;
    COMMANDS(X)
#undef X
    return COMMAND_INVALID;
}
