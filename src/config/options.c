#include "config/options.h"

#include "config/cpus.h"
#include "config/flags.h"
#include "config/report.h"
#include "config/spelling.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

/* More workers mean smaller batches to each server, and so more CPU per request. */
enum { DEFAULT_THREADS_MAX = 4 };

/* getopt_long() returns a long flag's row plus this, which is beyond every letter. */
enum { FIRST_LONG_CODE = 256 };

/* In rising order of precedence. */
enum origin { FROM_NOWHERE, FROM_ENVIRONMENT, FROM_FLAG };

struct reader {
    struct options *options;
    struct report report;
    enum origin origins[FLAGS_MAX];
};

static const struct flag *flag_named(const char *name)
{
    const struct flag *flag = flags;
    while (flag->setting.name && strcmp(flag->setting.name, name) != 0)
        flag++;
    INVARIANT(flag->setting.name);
    return flag;
}

static const struct flag *flag_of_code(int code)
{
    for (const struct flag *flag = flags; code != 0 && flag->setting.name; flag++)
        if (code == flag->letter || code == FIRST_LONG_CODE + (flag - flags))
            return flag;
    return NULL;
}

static enum origin origin_of(const struct reader *reader, const char *name)
{
    return reader->origins[flag_named(name) - flags];
}

static void reject(struct reader *reader, const struct flag *flag, const char *text, const char *cause)
{
    if (reader->origins[flag - flags] == FROM_FLAG)
        report_error(&reader->report, 0, "--%s is " QUOTED ": %s", flag->setting.name, text, cause);
    else
        report_error(&reader->report, 0, "%s is " QUOTED ": %s", flag_variable(flag).name, text, cause);
}

static void apply(struct reader *reader, const struct flag *flag, const char *text, enum origin origin)
{
    struct setting_text problem;
    reader->origins[flag - flags] = origin;
    if (!text[0])
        reject(reader, flag, text, "expected a value");
    else if (!setting_parse(&flag->setting, text, reader->options, &problem))
        reject(reader, flag, text, problem.text);
    else if (setting_doubt(&flag->setting, text, &problem))
        report_warning(&reader->report, 0, "--%s: %s", flag->setting.name, problem.text);
}

static void report_unknown_flag(struct reader *reader, const char *argument)
{
    char typed[64];
    snprintf(typed, sizeof typed, "%.*s", (int)strcspn(argument, "="), argument);
    struct suggestion suggestion = {.typed = typed + strspn(typed, "-")};
    for (const struct flag *flag = flags; flag->setting.name; flag++)
        spelling_offer(&suggestion, flag->setting.name);
    if (suggestion.best)
        report_error(&reader->report, 0, "unknown flag %s (did you mean --%s?)", typed, suggestion.best);
    else
        report_error(&reader->report, 0, "unknown flag %s (--help lists them)", typed);
}

/* Handles what getopt_long() could not. */
static void read_misfit(struct reader *reader, const char *argument)
{
    const struct flag *flag = flag_of_code(optopt);
    if (flag)
        report_error(&reader->report, 0, "--%s %s value", flag->setting.name,
                     flag->argument ? "needs a" : "takes no");
    else if (optopt == '?') /* twemproxy's other name for -h */
        apply(reader, flag_named("help"), "true", FROM_FLAG);
    else
        report_unknown_flag(reader, optopt ? (char[]){'-', (char)optopt, '\0'} : argument);
}

static void read_arguments(struct reader *reader, int argc, char **argv)
{
    struct option long_flags[FLAGS_MAX] = {0};
    char letters[2 * FLAGS_MAX] = ":", *next_letter = letters + 1;
    for (int i = 0; flags[i].setting.name; i++) {
        int takes = flags[i].argument ? required_argument : no_argument;
        long_flags[i] = (struct option){flags[i].setting.name, takes, NULL, FIRST_LONG_CODE + i};
        if (flags[i].letter)
            *next_letter++ = flags[i].letter;
        if (flags[i].letter && flags[i].argument)
            *next_letter++ = ':';
    }
    optind = 0;
    for (int code; (code = getopt_long(argc, argv, letters, long_flags, NULL)) != -1;) {
        const struct flag *flag = flag_of_code(code);
        if (flag)
            apply(reader, flag, flag->argument ? optarg : "true", FROM_FLAG);
        else
            read_misfit(reader, argv[optind - 1]);
    }
    if (optind < argc && reader->report.errors.count == 0)
        report_error(&reader->report, 0,
                     "unexpected argument " QUOTED ": name a file with -c, and separate servers with commas",
                     strchr(argv[optind], '@') ? "...@..." : argv[optind]); /* a URL with a password */
}

/* For a service named mcring-stats, Kubernetes sets MCRING_STATS_PORT=tcp://10.0.0.1:22222. */
static bool is_service_link(const char *variable, const char *value)
{
    return strcmp(strrchr(variable, '_'), "_PORT") == 0 && strstr(value, "://");
}

static void read_environment(struct reader *reader)
{
    for (const struct flag *flag = flags; flag->setting.name; flag++) {
        struct flag_variable variable = flag_variable(flag);
        const char *value = getenv(variable.name);
        if (flag->reach == FLAG_OR_VARIABLE && reader->origins[flag - flags] == FROM_NOWHERE && value &&
            value[0] && !is_service_link(variable.name, value))
            apply(reader, flag, value, FROM_ENVIRONMENT);
    }
}

/* An image sets MCRING_LISTEN for the sake of MCRING_SERVERS, so with a file it is no mistake. */
static void choose_pools(struct reader *reader)
{
    struct options *options = reader->options;
    enum origin file = origin_of(reader, "conf-file"), servers = origin_of(reader, "servers");
    if (servers > file) {
        options->conf_file = NULL;
        return;
    }
    options->listen = options->servers = NULL;
    if (file == servers && file != FROM_NOWHERE)
        report_error(&reader->report, 0, "%s both say which pools to serve: give only one",
                     file == FROM_FLAG ? "--conf-file and --servers" : "MCRING_CONF_FILE and MCRING_SERVERS");
    else if (origin_of(reader, "listen") == FROM_FLAG)
        report_error(&reader->report, 0, "--listen needs --servers: in a file, each pool has its own listen");
}

static void check_addresses(struct reader *reader)
{
    struct options *options = reader->options;
    struct endpoint endpoint;
    const struct address *nameserver = &options->nameserver;
    if (nameserver->host[0] && (nameserver->port == 0 || !address_literal(nameserver, &endpoint)))
        reject(reader, flag_named("nameserver"), nameserver->host, "expected an IP address and a port");

    if (options->stats.port == 0 && origin_of(reader, "stats-addr") != FROM_NOWHERE)
        report_warning(&reader->report, 0, "--stats-addr does nothing unless --stats-port is given");
    if (options->stats.port == 0)
        return;
    char text[2 * ADDRESS_TEXT_SIZE];
    snprintf(text, sizeof text, "%.*s:%u", ADDRESS_TEXT_SIZE, options->stats_host, options->stats.port);
    if (text[0] == '/' || address_parse(text, &options->stats))
        reject(reader, flag_named("stats-addr"), options->stats_host, "expected a host, with no port");
}

/* A proxy that was meant to join a cluster would otherwise run alone without a word. */
static void check_etcd(struct reader *reader)
{
    for (const struct flag *flag = flags; !reader->options->etcd && flag->setting.name; flag++)
        if (slice_starts_with(slice_of(flag->setting.name), SLICE("etcd-")) &&
            reader->origins[flag - flags] != FROM_NOWHERE)
            report_warning(&reader->report, 0, "--%s does nothing unless --etcd is given",
                           flag->setting.name);
}

static enum options_outcome conclude(struct reader *reader)
{
    struct buffer messages = {0};
    report_finish(&reader->report, &messages);
    struct slice lines = buffer_bytes(&messages);
    if (reader->report.errors.count > 0)
        fwrite(lines.data, 1, lines.length, stderr);
    else
        snprintf(reader->options->warnings, sizeof reader->options->warnings, "%.*s", (int)lines.length,
                 lines.data);
    buffer_free(&messages);
    return reader->report.errors.count > 0 ? OPTIONS_WRONG : OPTIONS_RUN;
}

enum options_outcome options_parse(int argc, char **argv, struct options *options)
{
    struct reader reader = {.options = options, .report.path = "mcring"};
    uint32_t cpus = cpus_available();
    *options = (struct options){.threads = MIN(cpus, DEFAULT_THREADS_MAX)};
    for (const struct flag *flag = flags; flag->setting.name; flag++)
        setting_preset(&flag->setting, options);

    read_arguments(&reader, argc, argv);
    if (reader.report.errors.count > 0)
        return conclude(&reader);
    if (origin_of(&reader, "help") == FROM_FLAG || origin_of(&reader, "version") == FROM_FLAG) {
        if (origin_of(&reader, "help") == FROM_FLAG)
            flags_print_help();
        else
            puts("mcring " MCRING_VERSION);
        buffer_free(&reader.report.warnings.lines);
        return OPTIONS_DONE;
    }
    read_environment(&reader);
    choose_pools(&reader);
    check_etcd(&reader);
    if (reader.report.errors.count == 0)
        check_addresses(&reader);
    return conclude(&reader);
}

static struct config *load_config(const struct options *options, struct buffer *messages)
{
    if (options->servers)
        return config_from_flags(options->listen, options->servers, messages);
    struct config *config = config_load(options->conf_file, messages);
    if (!config || config_read_secrets(config, options->conf_file, messages))
        return config;
    config_release(config);
    return NULL;
}

struct config *options_load_config(const struct options *options, struct buffer *messages)
{
    struct config *config = load_config(options, messages);
    if (config)
        buffer_append(messages, slice_of(options->warnings));
    return config;
}
