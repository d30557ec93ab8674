/* mcringctl, the operator's tool: finds the command and runs it. */
#include "config/spelling.h"
#include "ctl/console.h"
#include "ctl/subcommand.h"

#include <errno.h>
#include <stdlib.h>

#define X(name) &name##_command,
static const struct subcommand *const commands[] = {SUBCOMMANDS(X)};
#undef X

static void print_help(FILE *file)
{
    fputs("Usage: mcringctl COMMAND [FLAG...] [ARGUMENT...]\n\n", file);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(file, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\n`mcringctl COMMAND --help` lists a command's flags. --version prints the version.\n", file);
}

static bool is_either(const char *argument, const char *letter, const char *word)
{
    return strcmp(argument, letter) == 0 || strcmp(argument, word) == 0;
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    if (is_either(argv[1], "-h", "--help") || strcmp(argv[1], "help") == 0) {
        print_help(stdout);
        return EXIT_SUCCESS;
    }
    if (is_either(argv[1], "-V", "--version")) {
        puts("mcringctl " MCRING_VERSION);
        return EXIT_SUCCESS;
    }
    struct suggestion suggestion = {.typed = argv[1]};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(argv[1], commands[i]->name) == 0)
            return subcommand_run(commands[i], argc - 1, argv + 1);
        spelling_offer(&suggestion, commands[i]->name);
    }
    if (argv[1][0] == '-')
        console_warn("the command comes first, and then flags such as %s", argv[1]);
    else if (suggestion.best)
        console_warn("unknown command \"%s\" (did you mean \"%s\"?)", argv[1], suggestion.best);
    else
        console_warn("unknown command \"%s\": `mcringctl --help` lists them", argv[1]);
    return EXIT_USAGE;
}

int main(int argc, char **argv)
{
    int status = dispatch(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout))
        console_fail("cannot write the output: %s", strerror(errno));
    return status;
}
