/* The daemon's main: reads the flags and the config, prepares the process, and runs until stopped. */
#include "admin/admin.h"
#include "admin/stats_port.h"
#include "daemon/daemon.h"

#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

static int test_config(const struct options *options)
{
    struct buffer messages = {0};
    struct config *config = options_load_config(options, &messages);
    fwrite(buffer_bytes(&messages).data, 1, buffer_length(&messages), stderr);
    buffer_free(&messages);
    if (!config)
        return EXIT_FAILURE;
    fprintf(stderr, "mcring: the configuration is ok\n");
    config_release(config);
    return EXIT_SUCCESS;
}

static bool open_log(const struct options *options)
{
    if (!options->output || log_open(options->output))
        return true;
    log_error("cannot open the log file %s: %s", options->output, strerror(errno));
    return false;
}

static bool detach(const struct options *options)
{
    if (daemon(1, 0) == 0)
        return open_log(options);
    log_error("cannot run in the background: %s", strerror(errno));
    return false;
}

/* Left alone, libevent writes to standard error from whichever thread it is on. It ends the process after
 * an error. */
static void on_libevent_message(int severity, const char *message)
{
    log_write(severity == EVENT_LOG_ERR ? LOG_LEVEL_ERROR : LOG_LEVEL_WARNING, "libevent: %s", message);
    if (severity == EVENT_LOG_ERR)
        log_flush();
}

static void prepare_process(void)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    signal(SIGPIPE, SIG_IGN);
    /* Values of up to memcached's usual limit come and go without a trip to the kernel. */
    mallopt(M_MMAP_THRESHOLD, 2 << 20);
    mallopt(M_TRIM_THRESHOLD, 4 << 20);
}

static bool serve(const struct options *options, struct config *config)
{
    struct daemon proxy;
    struct admin admin = {0};
    bool served = daemon_init(&proxy, options, config) && admin_open(&admin, &proxy) && daemon_run(&proxy);
    admin_close(&admin);
    daemon_free(&proxy);
    return served;
}

int main(int argc, char **argv)
{
    struct options options;
    enum options_outcome outcome = options_parse(argc, argv, &options);
    if (outcome != OPTIONS_RUN)
        return outcome == OPTIONS_DONE ? EXIT_SUCCESS : EXIT_FAILURE;
    if (options.describe_stats) {
        stats_port_describe(stderr);
        return EXIT_SUCCESS;
    }
    if (options.test_conf)
        return test_config(&options);
    log_set_format(options.log_format);
    log_set_verbosity((int)options.verbosity);

    /* Mistakes are reported before the log moves, so that whoever started the proxy sees them. */
    struct buffer messages = {0};
    struct config *config = options_load_config(&options, &messages);
    bool ready = config && open_log(&options) && (!options.daemonize || detach(&options));
    log_start();
    event_set_log_callback(on_libevent_message);
    log_lines(config ? LOG_LEVEL_WARNING : LOG_LEVEL_ERROR, buffer_bytes(&messages));
    buffer_free(&messages);
    if (!ready) {
        if (config)
            config_release(config);
        return EXIT_FAILURE;
    }
    prepare_process();
    return serve(&options, config) ? EXIT_SUCCESS : EXIT_FAILURE;
}
