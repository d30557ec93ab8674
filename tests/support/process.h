/* Child processes. Commands are lines for /bin/sh, and no child outlives its test. */
#pragma once

#include "base/macros.h"

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

struct process {
    pid_t pid;
    bool ended;
    int status;      /* once ended: the exit code, or 128 plus the signal */
    const char *log; /* the path of its standard output and error */
};

/* Begin the last command of the line with `exec`, so that signals reach it rather than the shell. */
struct process *process_start(const char *name, const char *format, ...) PRINTF_LIKE(2, 3);
bool process_has_ended(struct process *process);
/* Returns the status. */
int process_wait(struct process *process);
void process_signal(struct process *process, int signal);
/* These two return once the signal has taken effect. */
void process_freeze(struct process *process);
void process_kill(struct process *process);

unsigned process_descriptors(const struct process *process);
uint64_t process_resident_bytes(const struct process *process);
/* In microseconds, over all threads. */
uint64_t process_cpu_time(const struct process *process);

struct outcome {
    int status;
    const char *output, *errors;
};

/* Runs a command to its end. A sanitizer's report on its standard error fails the test. */
struct outcome run(const char *format, ...) PRINTF_LIKE(1, 2);
void expect_no_sanitizer_report(const char *log);
