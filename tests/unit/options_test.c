#include "suite.h"

#include "config/cpus.h"
#include "config/flags.h"
#include "config/options.h"

#include <ftw.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static struct options options;
static char printed[8192];

/* Runs a line as a shell would: variables first, then "mcring" and its arguments. */
static enum options_outcome run(const char *line)
{
    static char words[1024];
    char *argv[64] = {0};
    int argc = 0;
    clearenv();
    snprintf(words, sizeof words, "%s", line);
    for (char *rest = words, *word; (word = strsep(&rest, " "));) {
        if (argc == 0 && strchr(word, '='))
            putenv(word);
        else
            argv[argc++] = word;
    }
    FILE *real_out = stdout, *real_error = stderr;
    memset(printed, 0, sizeof printed);
    stdout = stderr = fmemopen(printed, sizeof printed - 1, "w");
    enum options_outcome outcome = options_parse(argc, argv, &options);
    fclose(stdout);
    stdout = real_out;
    stderr = real_error;
    return outcome;
}

static void expect_run(const char *line)
{
    ck_assert_msg(run(line) == OPTIONS_RUN, "%s: %s", line, printed);
}

START_TEST(defaults_open_no_port)
{
    expect_run("mcring");
    ck_assert(!options.admin.host[0] && options.stats.port == 0 && !options.control_socket);
    ck_assert(!options.daemonize && !options.output && !options.pid_file && !options.state_dir);
    ck_assert(options.verbosity == 5 && options.log_format == LOG_FORMAT_TEXT);
    ck_assert(options.max_buffer_memory == GIB && options.shutdown_timeout == 5000);
    expect_run("mcring -s 22222");
    ck_assert_str_eq(address_format(&options.stats).text, "0.0.0.0:22222");
}

START_TEST(twemproxy_flags_keep_their_meaning)
{
    expect_run(_i ? "mcring -tdD -c f -v 6 -o log -p pid -s 9 -a ::1 -i 100 -m 512"
                  : "mcring --test-conf --daemonize --describe-stats --conf-file=f --verbose=6 --output=log "
                    "--pid-file=pid --stats-addr=[::1] --stats-port=9 --stats-interval=100 --mbuf-size=512");
    ck_assert(options.test_conf && options.daemonize && options.describe_stats);
    ck_assert(options.verbosity == 6 && options.stats_interval == 100);
    ck_assert_str_eq(options.conf_file, "f");
    ck_assert_str_eq(options.output, "log");
    ck_assert_str_eq(options.pid_file, "pid");
    ck_assert_str_eq(address_format(&options.stats).text, "[::1]:9");
}

START_TEST(flags_beat_variables)
{
    expect_run("MCRING_THREADS=junk MCRING_LOG_FORMAT=JSON MCRING_ADMIN=localhost:80 MCRING_DAEMONIZE=yes "
               "MCRING_STATE_DIR= MCRING_MAX_BUFFER_MEMORY=8g mcring --threads 64 --shutdown-timeout 1m");
    ck_assert(options.threads == 64 && options.log_format == LOG_FORMAT_JSON && options.admin.port == 80);
    ck_assert(options.daemonize && !options.state_dir);
    ck_assert(options.max_buffer_memory == 8 * GIB && options.shutdown_timeout == 60000);
}

START_TEST(etcd_is_used_only_when_named)
{
    expect_run("MCRING_ETCD=http://a,http://b MCRING_ETCD_PASSWORD_FILE=f mcring --zone z --proxy-name p");
    ck_assert_str_eq(options.etcd, "http://a,http://b");
    ck_assert_str_eq(options.etcd_prefix, "/mcring");
    ck_assert_str_eq(options.etcd_password_file, "f");
    ck_assert_str_eq(options.zone, "z");
    ck_assert_str_eq(options.proxy_name, "p");
    ck_assert_str_eq(options.warnings, "");
    expect_run("mcring --etcd-user u");
    ck_assert(!options.etcd && !options.zone && !options.proxy_name);
    ck_assert(strstr(options.warnings, "--etcd-user does nothing unless --etcd is given"));
}

START_TEST(variables_of_others_are_ignored)
{
    expect_run("MCRING_VERSION=1.0 MCRING_HELP=1 MCRING_TEST_CONF=1 MCRING_DESCRIBE_STATS=1 "
               "MCRING_PORT=tcp://10.0.0.1:1 MCRING_STATS_PORT=tcp://10.0.0.1:2 mcring");
    ck_assert(!options.test_conf && !options.describe_stats && options.stats.port == 0);
}

static const struct {
    const char *line, *file, *listen, *servers;
} sources[] = {
    {"mcring", "/etc/mcring/mcring.yml", NULL, NULL},
    {"mcring --servers a:1", NULL, "127.0.0.1:11211", "a:1"},
    {"MCRING_LISTEN=l:1 MCRING_SERVERS=a:1 mcring", NULL, "l:1", "a:1"},
    {"MCRING_LISTEN=l:1 MCRING_SERVERS= mcring", "/etc/mcring/mcring.yml", NULL, NULL},
    {"MCRING_LISTEN=l:1 MCRING_SERVERS=a:1 mcring -c f", "f", NULL, NULL},
    {"MCRING_CONF_FILE=f mcring --servers a:1 --listen l:2", NULL, "l:2", "a:1"},
    {"MCRING_CONF_FILE=f MCRING_SERVERS=a:1 mcring -c g", "g", NULL, NULL},
};

START_TEST(pools_come_from_one_source)
{
    expect_run(sources[_i].line);
    ck_assert_pstr_eq(options.conf_file, sources[_i].file);
    ck_assert_pstr_eq(options.listen, sources[_i].listen);
    ck_assert_pstr_eq(options.servers, sources[_i].servers);
}

START_TEST(the_source_is_loaded)
{
    struct buffer messages = {0};
    expect_run(_i ? "mcring --servers a:1" : "mcring -c conf/mcring.yml");
    struct config *config = options_load_config(&options, &messages);
    ck_assert_str_eq(config->pools[0].name, _i ? "default" : "cache");
    config_release(config);
    buffer_free(&messages);
}

static const struct {
    const char *line, *message;
} mistakes[] = {
    {"mcring -c f --servers a:1", "mcring: --conf-file and --servers both"},
    {"MCRING_CONF_FILE=f MCRING_SERVERS=a:1 mcring", "MCRING_CONF_FILE and MCRING_SERVERS both"},
    {"mcring --listen a:1", "--listen needs --servers"},
    {"mcring --threads 65", "--threads is \"65\": expected a whole number from 1 to 64"},
    {"MCRING_THREADS=0 mcring", "MCRING_THREADS is \"0\""},
    {"mcring --treads=2", "unknown flag --treads (did you mean --threads?)"},
    {"mcring -x", "unknown flag -x"},
    {"mcring -c", "--conf-file needs a value"},
    {"mcring --state-dir=", "expected a value"},
    {"mcring --daemonize=no", "--daemonize takes no value"},
    {"mcring \033.yml", "unexpected argument \"\\x1b.yml\""},
    {"mcring --etcd http://a, http://user:secret@b", "unexpected argument \"...@...\""},
    {"mcring --admin 8080", "--admin is \"8080\""},
    {"mcring --nameserver dns.test:53", "expected an IP address"},
    {"mcring -s 1 -a 127.0.0.1:2", "expected a host, with no port"},
};

START_TEST(mistakes_are_named)
{
    ck_assert_int_eq(run(mistakes[_i].line), OPTIONS_WRONG);
    ck_assert_msg(strstr(printed, mistakes[_i].message), "%s: %s", mistakes[_i].line, printed);
}

START_TEST(help_and_version_need_nothing_else)
{
    ck_assert_int_eq(run("MCRING_THREADS=junk mcring -V"), OPTIONS_DONE);
    ck_assert_str_eq(printed, "mcring " MCRING_VERSION "\n");
    ck_assert_int_eq(run(_i ? "mcring -?" : "mcring --help"), OPTIONS_DONE);
    for (const struct flag *flag = flags; flag->setting.name; flag++)
        ck_assert(strstr(printed, flag->setting.name) && strstr(printed, flag->setting.manual));
}

START_TEST(threads_follow_affinity)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ck_assert_int_eq(sched_setaffinity(0, sizeof one, &one), 0);
    expect_run("mcring");
    ck_assert_uint_eq(options.threads, 1);
}

static void write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    ck_assert_ptr_nonnull(file);
    fputs(text, file);
    fclose(file);
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *position)
{
    (void)status, (void)type, (void)position;
    return remove(path);
}

START_TEST(quotas_are_read)
{
    char mount[] = "/tmp/mcring-cgroup-XXXXXX";
    ck_assert(mkdtemp(mount) && chdir(mount) == 0);
    ck_assert(mkdir("pod", 0700) == 0 && mkdir("pod/app", 0700) == 0 && mkdir("cpu", 0700) == 0);
    ck_assert_uint_eq(cpus_quota("self", mount), UINT32_MAX);

    write_file("self", "0::/pod/app\n");
    write_file("pod/app/cpu.max", "max 100000\n");
    ck_assert_uint_eq(cpus_quota("self", mount), UINT32_MAX);
    write_file("pod/cpu.max", "250000 100000\n");
    ck_assert_uint_eq(cpus_quota("self", mount), 3);

    write_file("self", "5:cpuset:/pod\n4:cpu,cpuacct:/docker/abc\n");
    write_file("cpu/cpu.cfs_period_us", "100000\n");
    write_file("cpu/cpu.cfs_quota_us", "-1\n");
    ck_assert_uint_eq(cpus_quota("self", mount), UINT32_MAX);
    write_file("cpu/cpu.cfs_quota_us", "50000\n");
    ck_assert_uint_eq(cpus_quota("self", mount), 1);
    nftw(mount, remove_one, 4, FTW_DEPTH | FTW_PHYS);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("options");
    TCase *tests = tcase_create("options");
    tcase_set_timeout(tests, 60);
    tcase_add_test(tests, defaults_open_no_port);
    tcase_add_loop_test(tests, twemproxy_flags_keep_their_meaning, 0, 2);
    tcase_add_test(tests, flags_beat_variables);
    tcase_add_test(tests, etcd_is_used_only_when_named);
    tcase_add_test(tests, variables_of_others_are_ignored);
    tcase_add_loop_test(tests, pools_come_from_one_source, 0, COUNT_OF(sources));
    tcase_add_loop_test(tests, the_source_is_loaded, 0, 2);
    tcase_add_loop_test(tests, mistakes_are_named, 0, COUNT_OF(mistakes));
    tcase_add_loop_test(tests, help_and_version_need_nothing_else, 0, 2);
    tcase_add_test(tests, threads_follow_affinity);
    tcase_add_test(tests, quotas_are_read);
    suite_add_tcase(suite, tests);
    return suite;
}
