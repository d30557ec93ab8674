#include "support/mcring.h"

#include "support/scratch.h"
#include "support/wait.h"

static void stop_at_end(void *subject)
{
    struct mcring *mcring = subject;
    if (!mcring->stopped)
        mcring_stop(mcring);
}

struct mcring *mcring_start(const char *config, const char *flags)
{
    return mcring_start_after("", config, flags);
}

struct mcring *mcring_start_after(const char *prelude, const char *config, const char *flags)
{
    static unsigned started;
    struct mcring *mcring = scratch_zeroed(sizeof *mcring);
    if (config) {
        mcring->config_path = scratch_write(text("mcring-%u.yml", ++started), config);
        flags = text("-c %s %s", mcring->config_path, flags);
    }
    mcring->process =
        process_start("mcring", "export MCRING_THREADS=2; %s exec " MCRING " %s", prelude, flags);
    scratch_defer(stop_at_end, mcring);
    mcring_await(mcring, " is ready", 1);
    return mcring;
}

void mcring_write_config(struct mcring *mcring, const char *config)
{
    scratch_write(strrchr(mcring->config_path, '/') + 1, config);
}

void mcring_signal(struct mcring *mcring, int signal)
{
    process_signal(mcring->process, signal);
}

void mcring_expect_exit(struct mcring *mcring)
{
    mcring->stopped = true;
    int status = process_wait(mcring->process);
    expect_no_sanitizer_report(mcring_log(mcring));
    ck_assert_msg(status == 0, "the proxy ended with status %d", status);
}

void mcring_stop(struct mcring *mcring)
{
    mcring_signal(mcring, SIGTERM);
    mcring_expect_exit(mcring);
}

void mcring_kill(struct mcring *mcring)
{
    mcring->stopped = true;
    ck_assert_msg(!process_has_ended(mcring->process), "the proxy had already ended");
    process_kill(mcring->process);
    expect_no_sanitizer_report(mcring_log(mcring));
}

char *mcring_log(struct mcring *mcring)
{
    return file_read(mcring->process->log);
}

unsigned mcring_log_count(struct mcring *mcring, const char *phrase)
{
    return text_count(mcring_log(mcring), phrase);
}

void mcring_await(struct mcring *mcring, const char *phrase, unsigned count)
{
    WAIT_UNTIL_MSG(process_has_ended(mcring->process) || mcring_log_count(mcring, phrase) >= count,
                   "the proxy did not log \"%s\" %u time(s)", phrase, count);
    ck_assert_msg(mcring_log_count(mcring, phrase) >= count, "the proxy ended with status %d before \"%s\"",
                  mcring->process->status, phrase);
}

void mcring_await_down(struct mcring *mcring, const char *server, unsigned count)
{
    mcring_await(mcring, text("server %s is down: ", server), count);
}

void mcring_await_up(struct mcring *mcring, const char *server, unsigned count)
{
    mcring_await(mcring, text("server %s is up again", server), count);
}

/* The number leads, because FNV-1a puts keys that differ only in their last bytes close together. */
const char *mcring_key_on(struct mcring *mcring, const char *address, unsigned index)
{
    struct outcome homes = run("seq -f %%g-key %u | " MCRINGCTL " locate -c %s | grep -F '\t%s' | sed -n %up",
                               1000 + 20 * index, mcring->config_path, address, index + 1);
    const char *tab = strchr(homes.output, '\t');
    ck_assert_msg(tab, "no key lives on %s: %s", address, homes.errors);
    return text_of(slice_between(homes.output, tab));
}
