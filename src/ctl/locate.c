/* mcringctl locate: where keys live. */
#include "base/memory.h"
#include "ctl/blueprint.h"
#include "ctl/console.h"
#include "ctl/keys.h"

#include <stdlib.h>
#include <unistd.h>

struct locator {
    struct blueprint blueprint;
    uint32_t *servers;
    uint32_t most;
    bool as_json;
    bool on_terminal; /* a script gets back the bytes that it gave, and a terminal gets them escaped */
    bool printed_any;
};

static void print_field(const struct locator *locator, struct slice bytes, char ending)
{
    char *safe = locator->on_terminal ? console_escape(bytes) : NULL;
    if (safe)
        bytes = slice_of(safe);
    fwrite(bytes.data, 1, bytes.length, stdout);
    putchar(ending);
    free(safe);
}

static void print_line(const struct locator *locator, struct slice key, uint32_t count)
{
    print_field(locator, key, '\t');
    if (count == 0)
        puts("-");
    for (uint32_t i = 0; i < count; i++) {
        struct address_text address =
            address_format(&locator->blueprint.members[locator->servers[i]].address);
        print_field(locator, slice_of(address.text), i + 1 < count ? '\t' : '\n');
    }
}

/* The array is written an element at a time, so that any number of keys takes no memory. */
static void print_element(const struct locator *locator, struct slice key, uint32_t count)
{
    const struct placement_member *members = locator->blueprint.members;
    json_t *stand_ins = json_array();
    for (uint32_t i = 1; i < count; i++)
        json_array_append_new(stand_ins, blueprint_address_json(&members[locator->servers[i]]));
    json_t *element =
        json_pack("{so so so so}", "key", console_string(key), "home",
                  blueprint_address_json(&members[placement_home(locator->blueprint.placement, key)]),
                  "server", count > 0 ? blueprint_address_json(&members[locator->servers[0]]) : json_null(),
                  "stand_ins", stand_ins);
    fputs(locator->printed_any ? ",\n  " : "[\n  ", stdout);
    json_dumpf(element, stdout, 0);
    json_decref(element);
}

static void locate(struct locator *locator, struct slice key)
{
    uint32_t count = blueprint_route(&locator->blueprint, key, locator->servers, locator->most);
    (locator->as_json ? print_element : print_line)(locator, key, count);
    locator->printed_any = true;
}

static int run(const struct arguments *arguments)
{
    struct locator locator = {
        .most = 1 + arguments_number(arguments, "stand-ins", 0, PLACEMENT_MEMBERS_MAX, 0),
        .as_json = arguments_text(arguments, "json"),
        .on_terminal = isatty(STDOUT_FILENO),
    };
    locator.blueprint = blueprint_from_arguments(arguments);
    blueprint_need_homes(&locator.blueprint);
    if (locator.most > 1 && !locator.blueprint.ejects)
        console_warn("the pool has `auto_eject_hosts: false`, so no server stands in for another");
    locator.servers = memory_zeroed(locator.most, sizeof *locator.servers);

    for (size_t i = 0; i < arguments->operand_count; i++)
        locate(&locator, slice_of(arguments->operands[i]));
    if (arguments->operand_count == 0) {
        struct keys keys = keys_from_file("-");
        for (struct slice key; keys_next(&keys, &key);)
            locate(&locator, key);
        keys_close(&keys);
    }
    if (locator.as_json)
        puts(locator.printed_any ? "\n]" : "[]");
    free(locator.servers);
    blueprint_free(&locator.blueprint);
    return EXIT_SUCCESS;
}

const struct subcommand locate_command = {
    .name = "locate",
    .summary = "Print the server of each key. With no keys, read them from standard input.",
    .usage = "[-c FILE] [FLAG...] [KEY...]",
    .flags =
        (const struct subcommand_flag[]){
            BLUEPRINT_FLAGS,
            DOWN_FLAG,
            {"stand-ins", "N", "Also print the next N servers in the key's order.", 0},
            {0},
        },
    .most_operands = SIZE_MAX,
    .run = run,
};
