#include "ctl/subcommand.h"

#include "base/memory.h"
#include "base/number.h"
#include "ctl/console.h"

#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { COMMAND_FLAGS_MAX = 24, FIRST_LONG_CODE = 256 };

static const struct subcommand_flag common_flags[] = {
    {"json", NULL, "Print JSON.", 0},
    {"help", NULL, "Print this help.", 'h'},
};

/* A command's flags and the common ones, also in the forms that getopt_long() wants. */
struct parser {
    struct subcommand_flag flags[COMMAND_FLAGS_MAX];
    struct option options[COMMAND_FLAGS_MAX + 1];
    char letters[2 * COMMAND_FLAGS_MAX + 2];
    int count;
};

static void add_flag(struct parser *parser, const struct subcommand_flag *flag)
{
    INVARIANT(parser->count < COMMAND_FLAGS_MAX);
    int code = flag->letter ? flag->letter : FIRST_LONG_CODE + parser->count;
    parser->options[parser->count] =
        (struct option){flag->name, flag->value ? required_argument : no_argument, NULL, code};
    parser->flags[parser->count++] = *flag;
    if (flag->letter)
        slice_write(strchr(parser->letters, '\0'),
                    (struct slice){(char[]){flag->letter, ':'}, flag->value ? 2 : 1});
}

static void print_help(const struct subcommand *command, const struct parser *parser)
{
    printf("Usage: mcringctl %s %s\n\n%s\n\n", command->name, command->usage, command->summary);
    for (const struct subcommand_flag *flag = parser->flags; flag < parser->flags + parser->count; flag++) {
        char *form = memory_format("%s %s", flag->name, flag->value ? flag->value : "");
        printf("  %3s --%-19s %s\n", flag->letter ? (char[]){'-', flag->letter, ',', '\0'} : "", form,
               flag->summary);
        free(form);
    }
}

static void read_flags(struct arguments *arguments, const struct parser *parser, int argc, char **argv)
{
    for (int code; (code = getopt_long(argc, argv, parser->letters, parser->options, NULL)) != -1;) {
        int row = 0;
        while (row < parser->count && parser->options[row].val != code)
            row++;
        if (code == ':')
            arguments_refuse(arguments, "%s needs a value", argv[optind - 1]);
        if (row == parser->count && optopt > 0 && optopt < FIRST_LONG_CODE)
            arguments_refuse(arguments, "unknown flag -%c", optopt);
        if (row == parser->count)
            arguments_refuse(arguments, "unknown flag %s", argv[optind - 1]);
        arguments->given =
            memory_resize(arguments->given, arguments->given_count + 1, sizeof *arguments->given);
        arguments->given[arguments->given_count++] =
            (struct given_flag){parser->flags[row].name, optarg ? optarg : ""};
    }
    arguments->operands = argv + optind;
    arguments->operand_count = (size_t)(argc - optind);
}

int subcommand_run(const struct subcommand *command, int argc, char **argv)
{
    struct parser parser = {.letters = ":"};
    for (const struct subcommand_flag *flag = command->flags; flag->name; flag++)
        add_flag(&parser, flag);
    for (size_t i = 0; i < COUNT_OF(common_flags); i++)
        add_flag(&parser, &common_flags[i]);
    struct arguments arguments = {.command = command};
    read_flags(&arguments, &parser, argc, argv);

    int status = EXIT_SUCCESS;
    if (arguments_nth(&arguments, "help", 0))
        print_help(command, &parser);
    else if (arguments.operand_count < command->least_operands)
        arguments_refuse(&arguments, "an argument is missing");
    else if (arguments.operand_count > command->most_operands)
        arguments_refuse(&arguments, "unexpected argument \"%s\"",
                         arguments.operands[command->most_operands]);
    else
        status = command->run(&arguments);
    free(arguments.given);
    return status;
}

const char *arguments_nth(const struct arguments *arguments, const char *flag, size_t index)
{
    for (size_t i = 0; i < arguments->given_count; i++)
        if (strcmp(arguments->given[i].name, flag) == 0 && index-- == 0)
            return arguments->given[i].value;
    return NULL;
}

const char *arguments_text(const struct arguments *arguments, const char *flag)
{
    if (arguments_nth(arguments, flag, 1))
        arguments_refuse(arguments, "--%s may be given only once", flag);
    return arguments_nth(arguments, flag, 0);
}

uint32_t arguments_number(const struct arguments *arguments, const char *flag, uint32_t least, uint32_t most,
                          uint32_t unset)
{
    const char *text = arguments_text(arguments, flag);
    uint64_t number = unset;
    if (text && (!number_parse(slice_of(text), most, &number) || number < least))
        arguments_refuse(arguments, "--%s is \"%s\": expected a number from %u to %u", flag, text, least,
                         most);
    return (uint32_t)number;
}

void arguments_refuse(const struct arguments *arguments, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    console_complain(format, values);
    va_end(values);
    const char *name = arguments->command->name;
    fprintf(stderr, "Usage: mcringctl %s %s\nSee `mcringctl %s --help`.\n", name, arguments->command->usage,
            name);
    console_exit(EXIT_USAGE);
}
