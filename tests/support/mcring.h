/* The proxy under test, from the same build as the test itself, sanitizers included. */
#pragma once

#include "support/process.h"

#define MCRING BUILD_DIRECTORY "/mcring"
#define MCRINGCTL BUILD_DIRECTORY "/mcringctl"

struct mcring {
    struct process *process;
    const char *config_path; /* NULL when it was started without a file */
    bool stopped;
};

/* Returns once the proxy is ready. `config` is YAML, or NULL for none. It has two workers unless the
 * flags say otherwise. */
struct mcring *mcring_start(const char *config, const char *flags);
/* The same, with shell commands first, such as "ulimit -n 64;" or "export NAME=value;". */
struct mcring *mcring_start_after(const char *prelude, const char *config, const char *flags);
void mcring_write_config(struct mcring *mcring, const char *config);
void mcring_signal(struct mcring *mcring, int signal);
/* Expects exit status 0 and no sanitizer report; mcring_stop() sends SIGTERM first. */
void mcring_expect_exit(struct mcring *mcring);
void mcring_stop(struct mcring *mcring);
void mcring_kill(struct mcring *mcring);

char *mcring_log(struct mcring *mcring);
unsigned mcring_log_count(struct mcring *mcring, const char *phrase);
/* Waits until the log holds the phrase at least `count` times. */
void mcring_await(struct mcring *mcring, const char *phrase, unsigned count);
/* Waits for a server's `count`th fall or return. `server` is its name, or else its address. */
void mcring_await_down(struct mcring *mcring, const char *server, unsigned count);
void mcring_await_up(struct mcring *mcring, const char *server, unsigned count);

/* A key whose home, in a config of one pool, is the server at this address. Each `index` gives another. */
const char *mcring_key_on(struct mcring *mcring, const char *address, unsigned index);
