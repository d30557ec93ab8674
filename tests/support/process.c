#include "support/process.h"

#include "support/scratch.h"
#include "support/wait.h"

#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>

enum { SIGNALLED = 128, NOT_RUN = 127 };

static void kill_at_end(void *process)
{
    process_kill(process);
}

static _Noreturn void become(const char *command, int log, pid_t parent)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGINT, SIG_DFL); /* a shell ignores it for its background jobs, and they pass that on */
    if (getppid() == parent) {
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
        dup2(log, STDOUT_FILENO);
        dup2(log, STDERR_FILENO);
        execl("/bin/sh", "sh", "-c", command, (char *)NULL);
    }
    _exit(NOT_RUN);
}

struct process *process_start(const char *name, const char *format, ...)
{
    static unsigned started;
    FORMATTED(command, format);
    struct process *process = scratch_zeroed(sizeof *process);
    process->log = scratch_path(text("%s-%u.log", name, ++started));
    int log = open(process->log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    ck_assert_int_ge(log, 0);

    pid_t parent = getpid();
    process->pid = fork();
    if (process->pid == 0)
        become(command, log, parent);
    ck_assert_int_gt(process->pid, 0);
    close(log);
    scratch_defer(kill_at_end, process);
    return process;
}

static bool reap(struct process *process, int options)
{
    int status = 0;
    if (!process->ended && waitpid(process->pid, &status, options) == process->pid && !WIFSTOPPED(status)) {
        process->ended = true;
        process->status = WIFEXITED(status) ? WEXITSTATUS(status) : SIGNALLED + WTERMSIG(status);
    }
    return process->ended;
}

bool process_has_ended(struct process *process)
{
    return reap(process, WNOHANG);
}

int process_wait(struct process *process)
{
    WAIT_UNTIL_MSG(process_has_ended(process), "the process behind %s did not end", process->log);
    return process->status;
}

void process_signal(struct process *process, int signal)
{
    ck_assert_msg(!process->ended, "the process behind %s ended with %d", process->log, process->status);
    ck_assert_int_eq(kill(process->pid, signal), 0);
}

void process_freeze(struct process *process)
{
    process_signal(process, SIGSTOP);
    ck_assert(!reap(process, WUNTRACED));
}

void process_kill(struct process *process)
{
    if (!process->ended)
        process_signal(process, SIGKILL);
    ck_assert(reap(process, 0));
}

unsigned process_descriptors(const struct process *process)
{
    glob_t found;
    ck_assert_int_eq(glob(text("/proc/%d/fd/*", process->pid), GLOB_NOSORT, NULL, &found), 0);
    unsigned count = (unsigned)found.gl_pathc;
    globfree(&found);
    return count;
}

uint64_t process_resident_bytes(const struct process *process)
{
    const char *field = strstr(file_read(text("/proc/%d/status", process->pid)), "VmRSS:");
    ck_assert_ptr_nonnull(field);
    return strtoull(field + strlen("VmRSS:"), NULL, 10) * 1024;
}

uint64_t process_cpu_time(const struct process *process)
{
    clockid_t clock;
    struct timespec used;
    ck_assert_int_eq(clock_getcpuclockid(process->pid, &clock), 0);
    ck_assert_int_eq(clock_gettime(clock, &used), 0);
    return (uint64_t)used.tv_sec * SECOND + (uint64_t)used.tv_nsec / 1000;
}

struct outcome run(const char *format, ...)
{
    FORMATTED(command, format);
    const char *output = scratch_path("output");
    struct process *process = process_start("run", "exec >%s; %s", output, command);
    reap(process, 0); /* the test's own timeout bounds this */
    struct outcome outcome = {process->status, file_read(output), file_read(process->log)};
    expect_no_sanitizer_report(outcome.errors);
    return outcome;
}

void expect_no_sanitizer_report(const char *log)
{
    ck_assert_msg(!strstr(log, "Sanitizer") && !strstr(log, "runtime error:"),
                  "a sanitizer reported a fault");
}
