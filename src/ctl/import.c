/* mcringctl import: prints the mcring config that does what an mcrouter config does. */
#include "base/memory.h"
#include "config/config.h"
#include "config/syntax.h"
#include "ctl/console.h"
#include "ctl/jsonc.h"
#include "ctl/subcommand.h"
#include "ctl/translation.h"

#include <libgen.h>
#include <stdlib.h>

static json_t *say(json_t *sentences, const char *path, const char *kind)
{
    json_t *list = json_array(), *unused;
    const char *sentence;
    json_object_foreach (sentences, sentence, unused) {
        console_warn("%s: %s%s", path, kind, sentence);
        json_array_append_new(list, console_string(slice_of(sentence)));
    }
    return list;
}

static bool is_text(const char *flag)
{
    char *shown = console_escape(slice_of(flag));
    bool is_unchanged = strcmp(shown, flag) == 0;
    free(shown);
    return is_unchanged;
}

/* "name:value,name:value" */
static json_t *read_parameters(const struct arguments *arguments)
{
    const char *flag = arguments_text(arguments, "config-params");
    char *copy = memory_copy_string(flag ? flag : ""), *rest = copy;
    json_t *parameters = json_object();
    for (char *value; flag && (value = strsep(&rest, ","));) {
        const char *name = strsep(&value, ":");
        if (!value || strchr(value, ':') || json_object_get(parameters, name) ||
            json_object_set_new(parameters, name, json_string(value)) != 0)
            arguments_refuse(arguments, "--config-params must be NAME:VALUE,NAME:VALUE, with each name once");
    }
    free(copy);
    return parameters;
}

static struct translation_options read_flags(const struct arguments *arguments)
{
    const char *listen = arguments_text(arguments, "listen"),
               *prefix = arguments_text(arguments, "route-prefix");
    struct translation_options options = {.listen = listen ? listen : CONFIG_DEFAULT_LISTEN,
                                          .route_prefix = prefix,
                                          .no_broadcast = arguments_text(arguments, "no-broadcast")};
    struct address address;
    uint32_t mode;
    char *copy = memory_copy_string(options.listen);
    const char *mistake = is_text(copy) ? syntax_parse_listen(copy, &address, &mode) : "it is not text";
    free(copy);
    if (mistake)
        arguments_refuse(arguments, "--listen: %s", mistake);
    if (prefix && (!is_text(prefix) || !translation_is_route_prefix(prefix)))
        arguments_refuse(arguments, "--route-prefix must be of the form /region/cluster/");
    options.parameters = read_parameters(arguments);
    return options;
}

static int run(const struct arguments *arguments)
{
    const char *path = arguments->operands[0];
    struct translation_options options = read_flags(arguments);
    struct buffer json = {0};
    int error = jsonc_load(path, &json);
    if (error != 0)
        console_fail("cannot read %s: %s", path, strerror(error));
    char *folder = memory_copy_string(path);
    options.directory = dirname(folder);
    struct translation translation = translation_make(buffer_bytes(&json), &options);
    struct slice yaml = buffer_bytes(&translation.yaml);
    json_t *refusals = say(translation.refusals, path, ""), *notes = say(translation.notes, path, "note: ");
    json_t *outcome = json_pack("{so so so}", "config",
                                yaml.length > 0 ? json_stringn(yaml.data, yaml.length) : json_null(),
                                "refusals", refusals, "notes", notes);
    if (arguments_text(arguments, "json"))
        console_json(json_incref(outcome));
    else
        fwrite(yaml.data, 1, yaml.length, stdout);
    json_decref(outcome);
    translation_free(&translation);
    buffer_free(&json);
    json_decref(options.parameters);
    free(folder);
    return yaml.length > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct subcommand import_command = {
    .name = "import",
    .summary = "Turn an mcrouter config into mcring's, or say what is in the way.",
    .usage = "[FLAG...] FILE",
    .flags =
        (const struct subcommand_flag[]){
            {"listen", "ADDRESS", "Where clients connect. [" CONFIG_DEFAULT_LISTEN "]", 0},
            {"route-prefix", "PREFIX", "The /region/cluster/ that mcrouter is started with.", 0},
            {"config-params", "N:V,N:V", "The constants that mcrouter is started with.", 0},
            {"no-broadcast", NULL, "No client sends keys such as /*/*/key to several clusters.", 0},
            {0},
        },
    .least_operands = 1,
    .most_operands = 1,
    .run = run,
};
