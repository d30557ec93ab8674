#include "config/flags.h"

#include "config/options.h"

#include <ctype.h>
#include <stdio.h>

#define OPTION(member) FIELD_OF(struct options, member)

static const char *const log_formats[] = {[LOG_FORMAT_TEXT] = "text", [LOG_FORMAT_JSON] = "json", NULL};

/* clang-format off */
const struct flag flags[] = {
    {'c', "FILE", FLAG_OR_VARIABLE, {"conf-file", OPTION(conf_file), AS_TEXT, CONFIG_DEFAULT_PATH,
     "Read pools from this file."}},
    {0, "A,B,C", FLAG_OR_VARIABLE, {"servers", OPTION(servers), AS_TEXT, NULL,
     "Serve one pool of these servers, with no file."}},
    {0, "ADDRESS", FLAG_OR_VARIABLE, {"listen", OPTION(listen), AS_TEXT, CONFIG_DEFAULT_LISTEN,
     "Where the pool of --servers listens."}},
    {'t', NULL, FLAG_ONLY, {"test-conf", OPTION(test_conf), AS_BOOLEAN, NULL,
     "Check the config and exit."}},

    {0, "N", FLAG_OR_VARIABLE, {"threads", OPTION(threads), AS_COUNT(1, OPTIONS_THREADS_MAX), NULL,
     "Worker threads. Unset, one per usable CPU, up to 4."}},
    {0, "SIZE", FLAG_OR_VARIABLE, {"max-buffer-memory", OPTION(max_buffer_memory), AS_SIZE(KIB, 1024 * GIB), "1GiB",
     "The most held for all clients together."}},
    {0, "TIME", FLAG_OR_VARIABLE, {"batch-wait", OPTION(batch_wait), AS_MILLISECONDS(0), "2ms",
     "How long a pipeline's answers may wait; 0 also forbids rests."}},
    {0, "TIME", FLAG_OR_VARIABLE, {"shutdown-timeout", OPTION(shutdown_timeout), AS_MILLISECONDS(0), "5s",
     "How long SIGTERM waits for requests in flight."}},
    {0, "DIR", FLAG_OR_VARIABLE, {"state-dir", OPTION(state_dir), AS_TEXT, NULL,
     "Keep stale protection's state here across restarts."}},
    {0, "IP:PORT", FLAG_OR_VARIABLE, {"nameserver", OPTION(nameserver), AS_ADDRESS, NULL,
     "Ask this DNS server instead of the system's."}},
    {'d', NULL, FLAG_OR_VARIABLE, {"daemonize", OPTION(daemonize), AS_BOOLEAN, NULL,
     "Run in the background."}},
    {'p', "FILE", FLAG_OR_VARIABLE, {"pid-file", OPTION(pid_file), AS_TEXT, NULL,
     "Write the process id to this file."}},

    {0, "URL,URL", FLAG_OR_VARIABLE, {"etcd", OPTION(etcd), AS_TEXT, NULL,
     "Share each pool's view with other proxies through this etcd."}},
    {0, "PREFIX", FLAG_OR_VARIABLE, {"etcd-prefix", OPTION(etcd_prefix), AS_TEXT, "/mcring",
     "What this cluster's keys in etcd start with."}},
    {0, "FILE", FLAG_OR_VARIABLE, {"etcd-ca", OPTION(etcd_ca), AS_TEXT, NULL,
     "Trust these authorities for etcd instead of the system's."}},
    {0, "FILE", FLAG_OR_VARIABLE, {"etcd-cert", OPTION(etcd_cert), AS_TEXT, NULL,
     "Show this client certificate to etcd."}},
    {0, "FILE", FLAG_OR_VARIABLE, {"etcd-key", OPTION(etcd_key), AS_TEXT, NULL,
     "Its private key, if that is in a file of its own."}},
    {0, "NAME", FLAG_OR_VARIABLE, {"etcd-user", OPTION(etcd_user), AS_TEXT, NULL,
     "Log in to etcd as this user."}},
    {0, "FILE", FLAG_OR_VARIABLE, {"etcd-password-file", OPTION(etcd_password_file), AS_TEXT, NULL,
     "Read that user's password from this file."}},
    {0, "NAME", FLAG_OR_VARIABLE, {"proxy-name", OPTION(proxy_name), AS_TEXT, NULL,
     "What this proxy is called among the others."}},
    {0, "NAME", FLAG_OR_VARIABLE, {"zone", OPTION(zone), AS_TEXT, NULL,
     "The zone that this proxy runs in."}},

    {'o', "FILE", FLAG_OR_VARIABLE, {"output", OPTION(output), AS_TEXT, NULL,
     "Log to this file instead of standard error."}},
    {'v', "N", FLAG_OR_VARIABLE, {"verbose", OPTION(verbosity), AS_COUNT(LOG_LEVEL_MIN, LOG_LEVEL_MAX), "5",
     "Log 3 errors, 4 warnings, 5 notices, 6 details."}},
    {0, "FORMAT", FLAG_OR_VARIABLE, {"log-format", OPTION(log_format), AS_CHOICE(0, log_formats), "text",
     "Log as text or as json."}},

    {0, "HOST:PORT", FLAG_OR_VARIABLE, {"admin", OPTION(admin), AS_ADDRESS, NULL,
     "Serve metrics and the status page over HTTP."}},
    {0, "PATH", FLAG_OR_VARIABLE, {"control-socket", OPTION(control_socket), AS_TEXT, NULL,
     "Take mcringctl's commands on this Unix socket."}},
    {'s', "PORT", FLAG_OR_VARIABLE, {"stats-port", OPTION(stats.port), AS_COUNT(1, UINT16_MAX), NULL,
     "Serve twemproxy's JSON stats on this port."}},
    {'a', "HOST", FLAG_OR_VARIABLE, {"stats-addr", OPTION(stats_host), AS_TEXT, "0.0.0.0",
     "The address of the stats port."}},
    {'i', "TIME", FLAG_OR_VARIABLE, {"stats-interval", OPTION(stats_interval), AS_MILLISECONDS(0), "30s",
     "Accepted for twemproxy's sake: stats are always current."}},
    {'D', NULL, FLAG_ONLY, {"describe-stats", OPTION(describe_stats), AS_BOOLEAN, NULL,
     "Describe the stats port's fields and exit."}},

    {'m', "SIZE", FLAG_OR_VARIABLE, {"mbuf-size", NO_FIELD, AS_CUSTOM, NULL,
     "Accepted for twemproxy's sake, and unused."}},
    {'V', NULL, FLAG_ONLY, {"version", NO_FIELD, AS_BOOLEAN, NULL,
     "Print the version and exit."}},
    {'h', NULL, FLAG_ONLY, {"help", NO_FIELD, AS_BOOLEAN, NULL,
     "Print the flags and exit."}},
    {0},
};
/* clang-format on */

_Static_assert(COUNT_OF(flags) <= FLAGS_MAX, "raise FLAGS_MAX");

struct flag_variable flag_variable(const struct flag *flag)
{
    struct flag_variable variable;
    snprintf(variable.name, sizeof variable.name, "MCRING_%s", flag->setting.name);
    for (char *c = variable.name; *c; c++)
        *c = (char)(*c == '-' ? '_' : toupper((unsigned char)*c));
    return variable;
}

void flags_print_help(void)
{
    puts("Usage: mcring [-c FILE] [FLAG...]\n"
         "       mcring [--listen ADDRESS] --servers A,B,C [FLAG...]\n\n"
         "A proxy that makes many memcached servers look like one.\n");
    for (const struct flag *flag = flags; flag->setting.name; flag++) {
        char usage[64], letter[] = {'-', flag->letter, ',', '\0'};
        snprintf(usage, sizeof usage, "%s %s", flag->setting.name, flag->argument ? flag->argument : "");
        printf("  %3s --%-23s %s", flag->letter ? letter : "", usage, flag->setting.manual);
        if (flag->setting.preset)
            printf(" [%s]", flag->setting.preset);
        putchar('\n');
    }
    puts("\nDefaults are in brackets. Each flag but -t, -D, -V and -h can also be set in the\n"
         "environment, as MCRING_STATE_DIR for --state-dir. The flag wins.");
}
