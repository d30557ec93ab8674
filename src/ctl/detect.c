/* mcringctl detect: how the keys on live servers were placed, and the config that places them so.
 * Given a config in place of servers, it says whether that one does. */
#include "base/memory.h"
#include "base/number.h"
#include "config/syntax.h"
#include "ctl/access.h"
#include "ctl/blueprint.h"
#include "ctl/console.h"
#include "ctl/grid.h"
#include "ctl/guess.h"
#include "placement/recipe.h"

#include <stdlib.h>

enum {
    DEFAULT_SAMPLE = 5000,
    SAMPLE_MAX = 1000000,
    /* With fewer keys, one of the hundreds of guesses could match by chance. */
    LEAST_KEYS = 30,
    LEAST_KEYS_PER_SERVER = 3,
    RUNNERS_UP = 3,
};

/* ---- What the operator tells */

static const char **list_values(const struct arguments *arguments, const char *flag, struct arena *arena)
{
    const char **values = arena_zeroed(arena, arguments->given_count + 2, sizeof *values);
    for (size_t i = 0; (values[i] = arguments_nth(arguments, flag, i)); i++)
        if (!values[i][0])
            arguments_refuse(arguments, "--%s needs a value", flag);
    return values;
}

/* Each list has room for one more. */
static void add_value(const char **values, const char *value)
{
    while (*values)
        values++;
    *values = value;
}

static char **split_per_server(const struct arguments *arguments, const char *list, uint32_t count,
                               struct arena *arena)
{
    char **items = arena_zeroed(arena, count, sizeof *items), *rest = arena_copy(arena, slice_of(list));
    for (uint32_t i = 0; i < count; i++) {
        items[i] = rest ? syntax_trim(strsep(&rest, ",")) : NULL;
        if (!items[i] || !items[i][0] || strlen(items[i]) > SYNTAX_NAME_MAX || (rest && i + 1 == count))
            arguments_refuse(arguments, "\"%s\" must have one item for each of the %u servers", list, count);
    }
    return items;
}

static struct placement_member *make_fleet(const struct arguments *arguments, const struct blueprint *given,
                                           const char *names, const char *weights, struct arena *arena)
{
    struct placement_member *members = arena_zeroed(arena, given->count, sizeof *members);
    char **each_name = names ? split_per_server(arguments, names, given->count, arena) : NULL;
    char **each_weight = weights ? split_per_server(arguments, weights, given->count, arena) : NULL;
    for (uint32_t i = 0; i < given->count; i++) {
        uint64_t weight = given->members[i].weight;
        if (each_weight && !number_parse(slice_of(each_weight[i]), INT32_MAX, &weight))
            arguments_refuse(arguments, "--weights has \"%s\": expected a number from 1 to %d",
                             each_weight[i], INT32_MAX);
        members[i] = (struct placement_member){given->members[i].address, (uint32_t)weight,
                                               each_name ? each_name[i] : given->members[i].name};
    }
    struct placement_verdict verdict = placement_check(&given->options, members, given->count);
    if (verdict.severity == PLACEMENT_ERROR)
        arguments_refuse(arguments, "%s", verdict.message);
    return members;
}

static struct hints read_hints(const struct arguments *arguments, const struct blueprint *given,
                               struct arena *arena)
{
    struct hints hints = {.server_count = given->count,
                          .hash_tags = list_values(arguments, "hash-tag", arena),
                          .prefixes = list_values(arguments, "unhashed-prefix", arena),
                          .seeds = list_values(arguments, "hash-seed", arena)};
    for (const char **tag = hints.hash_tags; *tag; tag++)
        if (strlen(*tag) != 2)
            arguments_refuse(arguments, "--hash-tag must be two ASCII characters, such as \"{}\"");
    add_value(hints.hash_tags, given->options.hash_tag);
    add_value(hints.prefixes, given->options.unhashed_prefix);
    add_value(hints.seeds, given->options.hash_seed);
    const char **names = list_values(arguments, "names", arena),
               **weights = list_values(arguments, "weights", arena);
    size_t name_count = 0, weight_count = 0;
    while (names[name_count])
        name_count++;
    while (weights[weight_count])
        weight_count++;
    /* Backwards from each list's closing NULL, so that the plainest fleet comes first and wins a tie. */
    hints.fleets = arena_zeroed(arena, (name_count + 1) * (weight_count + 1), sizeof *hints.fleets);
    for (size_t name = name_count + 1; name-- > 0;)
        for (size_t weight = weight_count + 1; weight-- > 0;)
            hints.fleets[hints.fleet_count++] =
                make_fleet(arguments, given, names[name], weights[weight], arena);
    hints.numbers = arena_zeroed(arena, given->count, sizeof *hints.numbers);
    for (uint32_t i = 0; i < given->count; i++) {
        char digits[NUMBER_TEXT_MAX];
        hints.numbers[i] = arena_copy(arena, slice_between(digits, number_write(digits, i + 1)));
    }
    return hints;
}

static void suggest_hash_stop(const struct sample *sample, struct hints *hints)
{
    for (const struct sampled_key *each = sample->keys; each < sample->keys + sample->count; each++)
        hints->hash_stop |= memmem(each->key.data, each->key.length, HASH_STOP, strlen(HASH_STOP)) != NULL;
}

static void suggest_braces(const struct sample *sample, struct hints *hints)
{
    for (uint32_t i = 0; i < sample->count && !hints->hash_tags[0]; i++) {
        struct slice key = sample->keys[i].key;
        const char *open = memchr(key.data, '{', key.length);
        if (open && memchr(open, '}', (size_t)(slice_end(key) - open)))
            hints->hash_tags[0] = "{}";
    }
}

/* ---- What the search found */

struct finding {
    const struct guess *guesses;
    size_t matches; /* the first guesses, which all place the same number of keys */
    size_t shown;
    bool ambiguous; /* the matches would not agree on every key */
    uint32_t keys, servers;
    const struct guess *own; /* the config to confirm, or NULL */
    bool confirmed;
};

static struct finding judge(const struct guesses *guesses, const struct guess *own, uint32_t keys,
                            uint32_t servers)
{
    struct finding finding = {guesses->list, .keys = keys, .servers = servers, .own = own};
    for (const struct guess *guess = guesses->list; guess < guesses->list + guesses->count; guess++) {
        if (!guess->matches || guess->in_place < guesses->list[0].in_place)
            break;
        finding.matches++;
        finding.ambiguous |= !guess_agrees(guess, guesses->list, servers);
    }
    finding.shown = MIN(finding.matches + RUNNERS_UP, guesses->count);
    /* A config with one weight wrong can still have nine keys of ten in place. */
    finding.confirmed =
        own && own->matches && (finding.matches == 0 || own->in_place >= guesses->list[0].in_place);
    return finding;
}

static json_t *server_line(const struct placement_member *member)
{
    char *line = memory_format("%s:%u%s%s", address_format(&member->address).text, member->weight,
                               member->name ? " " : "", member->name ? member->name : "");
    json_t *string = console_string(slice_of(line));
    free(line);
    return string;
}

/* The pool's settings, under their names in a config. Those that the system does not vary are left out. */
static json_t *settings_of(const struct guess *guess, uint32_t count)
{
    const struct placement_options *options = &guess->options;
    const struct recipe *recipe = recipe_find(options);
    bool has_choices = recipe->other_hashes || recipe->profile == PROFILE_SPYMEMCACHED;
    const char *pairs[][2] = {
        {"compatible_with", profile_name(options->profile)},
        {"distribution", has_choices ? distribution_name(options->distribution) : NULL},
        {"hash", has_choices ? key_hash_name(options->hash) : NULL},
        {"hash_tag", options->hash_tag},
        {"unhashed_prefix", options->unhashed_prefix},
        {"key_type", key_type_name(options->key_type)},
        {"hash_seed", options->hash_seed},
    };
    json_t *settings = json_object(), *servers = json_array();
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        if (pairs[i][1])
            json_object_set_new(settings, pairs[i][0], console_string(slice_of(pairs[i][1])));
    if (options->hash_stop)
        json_object_set_new(settings, "hash_stop", json_true());
    for (uint32_t i = 0; i < count; i++)
        json_array_append_new(servers, server_line(&guess->members[i]));
    json_object_set_new(settings, "servers", servers);
    return settings;
}

/* A JSON string is also a YAML one. */
static void print_scalar(const json_t *string)
{
    const char *text = json_string_value(string);
#define X(name, spelling) strcmp(text, spelling) == 0 ||
    bool is_keyword = PROFILES(X) DISTRIBUTIONS(X) KEY_HASHES(X) KEY_TYPES(X) false;
#undef X
    if (is_keyword)
        fputs(text, stdout);
    else
        json_dumpf(string, stdout, JSON_ENCODE_ANY);
    putchar('\n');
}

static void print_config(const struct guess *guess, uint32_t count, const char *margin)
{
    json_t *settings = settings_of(guess, count), *value, *server;
    const char *name;
    size_t index;
    printf("%smain:\n%s  listen: 127.0.0.1:22121\n", margin, margin);
    json_object_foreach (settings, name, value) {
        printf("%s  %s:%c", margin, name, json_is_array(value) ? '\n' : ' ');
        if (json_is_string(value))
            print_scalar(value);
        else if (json_is_true(value))
            puts("true");
        json_array_foreach (value, index, server) {
            printf("%s    - ", margin);
            print_scalar(server);
        }
    }
    json_decref(settings);
}

/* Everything but the config is a comment, so that the output can be saved as the config. */
static void print_text(const struct finding *finding)
{
    if (finding->own)
        printf("# The config is %s: it has %u of the %u sampled keys in place.\n",
               finding->confirmed ? "confirmed" : "not confirmed", finding->own->in_place, finding->keys);
    if (finding->confirmed)
        return;
    if (finding->matches == 0)
        puts(
            "# No config matches. If the servers had names, weights or a hash tag, give those with --names,\n"
            "# --weights or --hash-tag. Each host must be written as the old clients had it.");
    else if (finding->ambiguous)
        puts("# Several configs match these keys, and would differ on others. Take a larger --sample, or\n"
             "# uncomment the one for the system that you run.");
    else if (finding->matches > 1)
        printf("# %zu configs match. They place every key alike on these servers, so any of them will do.\n",
               finding->matches);
    else
        puts("# One config matches.");
    printf("# Sampled %u keys from %u servers.\n#\n", finding->keys, finding->servers);
    struct grid grid = GRID("#", ">IN PLACE", "PLACEMENT", "");
    for (size_t i = 0; i < finding->shown; i++) {
        grid_add(&grid, "#");
        grid_add_percent(&grid, (double)finding->guesses[i].in_place / finding->keys);
        grid_add(&grid, "%s", blueprint_describe(&finding->guesses[i].options).text);
        grid_add(&grid, "%s", i < finding->matches ? "match" : "");
    }
    grid_print(&grid);
    for (size_t i = 0; i < (finding->ambiguous ? finding->matches : MIN(finding->matches, 1)); i++) {
        putchar('\n');
        print_config(&finding->guesses[i], finding->servers, finding->ambiguous ? "# " : "");
    }
}

static void print_json(const struct finding *finding)
{
    json_t *matches = json_array(), *runners_up = json_array();
    for (size_t i = 0; i < finding->shown; i++) {
        const struct guess *guess = &finding->guesses[i];
        json_array_append_new(i < finding->matches ? matches : runners_up,
                              json_pack("{ss sf so}", "placement", blueprint_describe(&guess->options).text,
                                        "match_rate", (double)guess->in_place / finding->keys, "config",
                                        settings_of(guess, finding->servers)));
    }
    const char *result = finding->matches == 0 ? "none" : finding->ambiguous ? "several" : "match";
    json_t *document = json_pack("{ss si so so}", "result", finding->confirmed ? "match" : result, "keys",
                                 (int)finding->keys, "matches", matches, "runners_up", runners_up);
    if (finding->own) {
        json_object_set_new(document, "confirmed", json_boolean(finding->confirmed));
        json_object_set_new(document, "match_rate",
                            json_real((double)finding->own->in_place / finding->keys));
    }
    console_json(document);
}

static void check_servers(const struct arguments *arguments, const struct blueprint *given)
{
    blueprint_need_homes(given);
    if (given->count < 2)
        arguments_refuse(arguments, "list all of the fleet's servers: with only one, every config matches");
    /* A config may have one address under several names. */
    for (uint32_t i = 0; i < given->count && arguments_text(arguments, "servers"); i++)
        for (uint32_t earlier = 0; earlier < i; earlier++)
            if (address_equals(&given->members[earlier].address, &given->members[i].address))
                arguments_refuse(arguments, "%s is listed twice",
                                 address_format(&given->members[i].address).text);
}

static int run(const struct arguments *arguments)
{
    const char *servers = arguments_text(arguments, "servers");
    const char *path = arguments_text(arguments, "conf-file"), *pool = arguments_text(arguments, "pool");
    if (!servers && !path)
        arguments_refuse(arguments, "--servers is missing, or else -c with a config to confirm");
    uint32_t size = arguments_number(arguments, "sample", LEAST_KEYS, SAMPLE_MAX, DEFAULT_SAMPLE);
    struct blueprint given = servers ? blueprint_from_servers(servers) : blueprint_from_file(path, pool);
    check_servers(arguments, &given);
    struct arena arena = {0};
    struct hints hints = read_hints(arguments, &given, &arena);

    uint32_t least = MAX(LEAST_KEYS, LEAST_KEYS_PER_SERVER * given.count);
    const struct server_login *login = servers ? NULL : access_read_login(given.pool);
    struct config *config = servers && path ? blueprint_load_login(path, pool, &login) : NULL;
    struct sample sample =
        sample_take(given.members, given.count, login, howmany(MAX(size, least), given.count));
    config_release(config);
    if (sample.count < least)
        console_fail("the servers hold only %u keys, and it takes %u to tell placements apart", sample.count,
                     least);
    suggest_braces(&sample, &hints);
    suggest_hash_stop(&sample, &hints);
    struct guesses guesses = guesses_make(&sample, &hints);
    struct guess own = guess_from_blueprint(&given, &sample);
    struct finding finding = judge(&guesses, servers ? NULL : &own, sample.count, given.count);
    (arguments_text(arguments, "json") ? print_json : print_text)(&finding);

    guesses_free(&guesses);
    sample_free(&sample);
    arena_free(&arena);
    blueprint_free(&given);
    bool succeeded = servers ? finding.matches > 0 && !finding.ambiguous : finding.confirmed;
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct subcommand detect_command = {
    .name = "detect",
    .summary = "Sample the keys on live servers, and print or confirm the config that places them there.",
    .usage = "--servers A,B,C | -c FILE [FLAG...]",
    .flags =
        (const struct subcommand_flag[]){
            {"servers", "A,B,C", "The whole fleet, each host written as the old clients have it.", 0},
            {"names", "A,B,C", "Names that the servers may have had, in any order. Repeatable.", 0},
            {"weights", "N,N,N",
             "Weights that they may have had, in the order of the names or servers. Repeatable.", 0},
            {"hash-tag", "XY", "A hash tag to try. Repeatable. [{} if keys have braces]", 0},
            {"unhashed-prefix", "P", "A prefix to try. Repeatable. [what all keys start with]", 0},
            {"hash-seed", "TEXT", "A seed or salt to try. Repeatable.", 0},
            {"sample", "N", "Take this many keys in all. [5000]", 0},
            {"conf-file", "FILE", "The config to confirm. With --servers, only its TLS and login are used.",
             'c'},
            POOL_FLAG,
            {0},
        },
    .run = run,
};
