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
    X(FULL, "connection_limit", "it has too many open connections")      \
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

#define FLUSH_REASONS(X) X(ORDERED, "flush_all", "a client sent flush_all while it was out")

#define SWEEP_REASONS(X)                                                 \
    X(OVERFLOW, "overflow", "it missed more writes than were noted")     \
    X(RESTART, "restart", "the proxy that knew what it missed has gone") \
    X(MEMBERSHIP, "membership", "the pool's servers changed")            \
    X(FLUSH, "flush_all", "a client sent flush_all")

#define LAPSES(X)                                                                                      \
    X(COMPANY, "company", "auto_eject_hosts: true has moved keys while other proxies use the servers") \
    X(MEMBERSHIP, "membership", "another proxy runs a pool of this name with other servers")           \
    X(STATE_UNSAVED, "state_unsaved", "no server and no state file has stored the ring")

#define X(name, label, words) FAILURE_##name,
enum __attribute__((packed)) failure { FAILURES(X) FAILURE_COUNT };
#undef X
#define X(name, label, words) CLOSE_##name,
enum client_close { CLIENT_CLOSES(X) CLOSE_COUNT };
#undef X
#define X(name, label, words) FLUSH_##name,
enum flush_reason { FLUSH_REASONS(X) FLUSH_COUNT };
#undef X
#define X(name, label, words) SWEEP_##name,
enum sweep_reason { SWEEP_REASONS(X) SWEEP_COUNT };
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
    counter requests; /* queued on the connection; each ends in `latency` or in `failed` */
    counter hits, misses;
    counter error_replies;
    counter bytes_sent, bytes_received;
    counter latency_sum;
    counter latency[LATENCY_BUCKETS];
    counter failed[FAILURE_COUNT];              /* requests that got no reply */
    counter connection_failures[FAILURE_COUNT]; /* the events behind those */
    counter connections_opened, connections_closed;
};

/* One worker's dealings with one listener's clients. */
struct listener_counters {
    counter requests[COMMAND_COUNT]; /* a multiget counts once for each key */
    counter further_keys;            /* so this much of `requests` is not a command of its own */
    counter bytes_received, bytes_sent;
    counter failed_logins;
    counter forbidden; /* keys and writes that a tenant was refused */
    counter connections;
    counter closes[CLOSE_COUNT];
};

enum side { SIDE_REAL, SIDE_SHADOW, SIDE_COUNT };

/* The same requests, in a pool and in its shadow. */
struct shadow_counters {
    counter hits[SIDE_COUNT], misses[SIDE_COUNT];
    counter latency_sum[SIDE_COUNT];
    counter latency[SIDE_COUNT][LATENCY_BUCKETS];
    counter dropped;       /* not sent as they were, since the shadow was behind */
    counter missed_writes; /* after which it may hold an old value */
};

/* What clients got, however many servers were asked. A read that failed is both an error and a miss. */
struct served_counters {
    counter hits, misses, errors;
    counter latency_sum;
    counter latency[LATENCY_BUCKETS];
};

static inline void served_counters_time(struct served_counters *counters, uint64_t latency, uint64_t count)
{
    counter_add(&counters->latency[latency_bucket(latency)], count);
    counter_add(&counters->latency_sum, latency * count);
}

/* What one worker has made of one pool's requests. */
struct pool_counters {
    struct served_counters served;
    counter stand_in_requests; /* sent to a server other than the key's home */
    counter untrusted_reads;   /* not answered from a server, because of a mark or a debt */
    counter failed;            /* that no server answered, whether sent or not */
    counter scrubs;            /* hidden items that were deleted ahead of a command */
    counter holds;             /* requests that had to wait */
    counter resends;
    struct shadow_counters shadow;
};

/* Adds one struct of counters to another of the same type, which only the caller sees. */
void counters_accumulate(void *total, const void *counters, size_t size);
