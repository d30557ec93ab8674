/* A subcommand is one verb of mcringctl, in a file of its own. Its row drives the parser and --help.
 * To add one, define NAME_command and list it here. */
#pragma once

#include "base/macros.h"

#include <stdbool.h>
#include <stdint.h>

#define SUBCOMMANDS(X) \
    X(locate)          \
    X(plan)            \
    X(ring)            \
    X(compare)         \
    X(trace)           \
    X(detect)          \
    X(import)          \
    X(status)          \
    X(proxies) X(top) X(tail) X(reload) X(drain) X(restore) X(roll) X(trust) X(keys) X(purge) X(check)

struct subcommand_flag {
    const char *name;
    const char *value; /* what --help calls it; NULL if the flag takes none */
    const char *summary;
    char letter; /* 0 if it has only its long name */
};

struct arguments {
    const struct subcommand *command;
    char **operands;
    size_t operand_count;
    struct given_flag {
        const char *name, *value;
    } * given;
    size_t given_count;
};

struct subcommand {
    const char *name;
    const char *summary;
    const char *usage; /* what follows the name */
    /* Ends with a row that has no name. Every command also takes --json and --help. */
    const struct subcommand_flag *flags;
    size_t least_operands, most_operands;
    /* Returns the exit status. */
    int (*run)(const struct arguments *arguments);
};

#define X(name) extern const struct subcommand name##_command;
SUBCOMMANDS(X)
#undef X

/* Parses the command's own arguments, of which argv[0] is its name, and runs it. */
int subcommand_run(const struct subcommand *command, int argc, char **argv);

/* The value that a flag was given on its `index`th use, "" if it takes none, or NULL. */
const char *arguments_nth(const struct arguments *arguments, const char *flag, size_t index);
/* The same for a flag that makes sense only once. */
const char *arguments_text(const struct arguments *arguments, const char *flag);
uint32_t arguments_number(const struct arguments *arguments, const char *flag, uint32_t least, uint32_t most,
                          uint32_t unset);

/* Says what is wrong with the command line, and exits with status 2. */
_Noreturn void arguments_refuse(const struct arguments *arguments, const char *format, ...) PRINTF_LIKE(2, 3);
