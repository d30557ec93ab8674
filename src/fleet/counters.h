/* What the proxy counts. Each worker has counters of its own, on cache lines of its own, and is their
 * only writer. Any thread may read them, and adds the workers' up. */
#pragma once

#include "base/macros.h"
#include "protocol/command.h"

#include <stdatomic.h>

typedef _Atomic uint64_t counter;

static inline uint64_t counter_read(const counter *value)
{
    return atomic_load_explicit(value, memory_order_acquire);
}

/* With one writer this needs no locked instruction. */
static inline void counter_add(counter *value, uint64_t amount)
{
    atomic_store_explicit(value, atomic_load_explicit(value, memory_order_relaxed) + amount,
                          memory_order_release);
}

/* In each list: the constant, its label in metrics, and its words in the log. */

#define FAILURES(X)                                                      \
    X(REFUSED, "refused", "it refused the connection")                   \
    X(UNREACHABLE, "unreachable", "it could not be reached")             \
    X(TIMEOUT, "timeout", "it did not answer in time")                   \
    X(CLOSED, "closed", "it closed the connection")                      \
    X(BAD_REPLY, "bad_reply", "its reply did not fit the command sent")  \
    X(TLS, "tls", "TLS failed")                                          \
    X(LOGIN, "login", "the proxy could not log in to it")                \
    X(UNRESOLVED, "unresolved", "its name does not resolve")             \
    X(NO_SOCKET, "no_socket", "the proxy could not open another socket") \
    X(UNSUPPORTED, "unsupported", "it does not support the command")     \
    X(MEMORY, "memory_limit", "its requests held the most of --max-buffer-memory")

#define CLIENT_CLOSES(X)                                                      \
    X(EOF, "eof", "it closed the connection")                                 \
    X(QUIT, "quit", "it sent quit")                                           \
    X(ERROR, "error", "its connection failed")                                \
    X(BAD_PACKET, "bad_packet", "its binary packet was malformed")            \
    X(TLS, "tls", "TLS failed")                                               \
    X(LOGIN, "login", "it did not log in")                                    \
    X(LISTING, "unsupported", "it waited for a listing that cannot be given") \
    X(TOO_MANY, "too_many", "there are too many connections")                 \
    X(BUFFER, "buffer_limit", "it held more than max_client_buffer")          \
    X(MEMORY, "memory_limit", "it held the most of --max-buffer-memory")      \
    X(STOPPED, "stopped", "its pool was stopped")

#define FLUSH_REASONS(X)                                                \
    X(ORDERED, "flush_all", "a client sent flush_all while it was out") \
    X(OVERFLOW, "overflow", "the trust table overflowed")               \
    X(RESTART, "restart", "the proxy restarted before it was clean")    \
    X(REJOINED, "rejoined", "it was removed from the pool, and may hold old values")

#define SWEEP_REASONS(X)                                             \
    X(OVERFLOW, "overflow", "the trust table overflowed")            \
    X(RESTART, "restart", "the proxy restarted before it was clean") \
    X(MEMBERSHIP, "membership", "the pool's servers changed")

#define LAPSES(X)                                                                                \
    X(OVERFLOW, "overflow", "the trust table overflowed, and exclusive_servers is off")          \
    X(RESTART, "restart", "the proxy restarted during a failover, and exclusive_servers is off") \
    X(MEMBERSHIP, "membership", "the pool's servers changed, and exclusive_servers is off")      \
    X(FLUSH_REFUSED, "flush_refused", "a server refused flush_all")                              \
    X(STATE_UNSAVED, "state_unsaved", "the state file could not be written")

#define X(name, label, words) FAILURE_##name,
enum failure { FAILURES(X) FAILURE_COUNT };
#undef X
#define X(name, label, words) CLOSE_##name,
enum client_close { CLIENT_CLOSES(X) CLOSE_COUNT };
#undef X
#define X(name, label, words) FLUSH_##name,
enum flush_reason { FLUSH_REASONS(X) FLUSH_COUNT, FLUSH_NONE = FLUSH_COUNT };
#undef X
#define X(name, label, words) SWEEP_##name,
enum sweep_reason { SWEEP_REASONS(X) SWEEP_COUNT, SWEEP_NONE = SWEEP_COUNT };
#undef X
#define X(name, label, words) LAPSE_##name,
enum lapse { LAPSES(X) LAPSE_COUNT };
#undef X

struct reason {
    const char *label, *words;
};

extern const struct reason failures[FAILURE_COUNT], client_closes[CLOSE_COUNT], flush_reasons[FLUSH_COUNT],
    sweep_reasons[SWEEP_COUNT], lapses[LAPSE_COUNT];

/* Bucket i holds the latencies up to LATENCY_SMALLEST << i microseconds, and the last holds the rest. */
enum { LATENCY_SMALLEST = 64, LATENCY_BUCKETS = 17 };

static inline unsigned latency_bucket(uint64_t microseconds)
{
    if (microseconds <= LATENCY_SMALLEST)
        return 0;
    return MIN(64U - (unsigned)__builtin_clzll((microseconds - 1) / LATENCY_SMALLEST), LATENCY_BUCKETS - 1U);
}

/* One worker's dealings with one server. A request here is one key of a multiget, or one other command. */
struct server_counters {
    counter requests; /* queued on the link; each ends in `latency` or in `failed` */
    counter hits, misses;
    counter error_replies;
    counter bytes_sent, bytes_received;
    counter latency_sum;
    counter latency[LATENCY_BUCKETS];
    counter failed[FAILURE_COUNT];        /* requests that got no reply */
    counter link_failures[FAILURE_COUNT]; /* the events behind those */
    counter links_opened, links_closed;
};

/* One worker's dealings with one pool's clients. */
struct pool_counters {
    counter requests[COMMAND_COUNT]; /* a multiget counts once for each key */
    counter further_keys;            /* so this much of `requests` is not a command of its own */
    counter bytes_received, bytes_sent;
    counter stand_in_requests; /* sent to a server other than the key's home */
    counter untrusted_reads;   /* answered as misses, so as not to be stale */
    counter failed;            /* that no server answered, whether sent or not */
    counter scrubs;
    counter failed_logins;
    counter connections;
    counter closes[CLOSE_COUNT];
};

/* Adds one struct of counters to another of the same type, which only the caller sees. */
void counters_accumulate(void *total, const void *counters, size_t size);
