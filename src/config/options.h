/* The daemon's command line. A flag that configures running is also read from MCRING_<NAME>, and
 * the flag wins. flags.c describes each field. */
#pragma once

#include "base/log.h"
#include "config/config.h"

enum { OPTIONS_THREADS_MAX = 64 };

/* A string is NULL, and an address has an empty host, where there is none. Either `conf_file` is set,
 * or `listen` and `servers` are. Strings point into the arguments and the environment. */
struct options {
    const char *conf_file;
    const char *listen;
    const char *servers;
    bool test_conf;
    bool describe_stats;

    bool daemonize;
    const char *pid_file;
    const char *output;
    uint32_t verbosity;
    enum log_format log_format;

    uint32_t threads;
    uint64_t max_buffer_memory; /* bytes */
    uint32_t batch_wait;        /* milliseconds */
    uint32_t shutdown_timeout;  /* milliseconds */
    const char *state_dir;
    struct address nameserver;

    const char *etcd; /* URLs with commas between; unchecked, so they may hold a password: never show them */
    const char *etcd_prefix;
    const char *etcd_ca, *etcd_cert, *etcd_key;
    const char *etcd_user, *etcd_password_file;
    const char *proxy_name;
    const char *zone;

    struct address admin;
    const char *control_socket;
    const char *stats_host;
    struct address stats;    /* from -a and -s; the port is 0 without -s */
    uint32_t stats_interval; /* milliseconds */

    char warnings[1024]; /* lines about flags that cannot do what they seem to */
};

enum options_outcome {
    OPTIONS_RUN,
    OPTIONS_DONE,  /* --help or --version has been printed */
    OPTIONS_WRONG, /* the cause has been printed */
};

enum options_outcome options_parse(int argc, char **argv, struct options *options);

/* Loads the config that the options name, as config_load() does, and its secrets. Warnings about
 * the flags follow the config's own. */
struct config *options_load_config(const struct options *options, struct buffer *messages);
