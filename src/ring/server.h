/* A server is one memcached, as all the threads that use it share it. It stands for one endpoint, outlives
 * reloads, and is reference-counted. */
#pragma once

#include "base/address.h"
#include "ring/counters.h"
#include "ring/debts.h"

#include <stdalign.h>

enum { SERVER_NAME_SIZE = ADDRESS_TEXT_SIZE };

/* What the config calls it, which a reload may change. */
struct server_label {
    struct address address;
    char name[SERVER_NAME_SIZE];
};

struct server {
    _Atomic uint32_t failures;      /* of the workers' connections, in a row */
    _Atomic uint32_t version;       /* a MEMCACHED_VERSION, presumed new until a probe says */
    _Atomic uint64_t clean_through; /* the changes up to this epoch hide nothing that it holds */
    uint64_t id;
    uint16_t cas_tag; /* no other server of the fleet has the same */
    struct debts debts;

    alignas(CACHE_LINE) atomic_uint references;
    atomic_uint fences; /* abandoned connections whose writes it may still carry out */
    _Atomic uint64_t fenced_at;
    _Atomic enum failure last_failure;
    _Atomic uint64_t failed_at; /* when the last of `failures` was counted */
    counter good_probes;
    struct endpoint endpoint;
    pthread_mutex_t label_lock;
    struct server_label label;
};

struct server *server_create(uint64_t id, const struct endpoint *endpoint, uint16_t cas_tag);
struct server *server_retain(struct server *server);
void server_release(struct server *server);

/* `name` may be NULL. */
void server_set_label(struct server *server, const struct address *address, const char *name);
struct server_label server_label(struct server *server);

/* Counts the failure of a connection that had been waiting since `began`. If another has been counted since
 * then, the two saw the same fault, and this one is not. */
void server_note_failure(struct server *server, enum failure failure, uint64_t began, uint64_t now);

/* Raises `clean_through`, and never lowers it. */
void server_note_clean(struct server *server, uint64_t epoch);

/* What log lines about a server start with. */
#define SERVER_FORMAT POOL_FORMAT "server %s "
