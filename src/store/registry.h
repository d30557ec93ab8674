/* A registry is where the proxies of a cluster agree: a consistent store of keys, with leases, conditional
 * writes and watches. etcd is one (etcd.h), and nothing above this file knows which it has.
 *
 * It belongs to the control thread. No call blocks, and no callback runs inside the call that asked for it.
 * Keys are text, and relative to a prefix that the registry adds. Values are untrusted. */
#pragma once

#include "base/slice.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    REGISTRY_VALUE_MAX = 1 << 20,  /* a longer value is not written, and is read as `oversized` */
    REGISTRY_ENTRIES_MAX = 16384,  /* under one prefix; more is a failure to read it */
    REGISTRY_BYTES_MAX = 16 << 20, /* likewise, of the keys and values together */
};

struct entry {
    const char *key;
    struct slice value; /* empty if it is oversized */
    bool oversized;
    uint64_t revision; /* of its last write; revisions rise with each write to the registry */
};

/* All that a prefix holds at one revision, by ascending key. */
struct entries {
    const struct entry *list;
    uint32_t count;
    uint64_t revision;
};

/* The key's last write must have this revision. 0 says that there must be no such key. */
struct condition {
    const char *key;
    uint64_t revision;
};

struct registry_write {
    const char *key;
    enum { ENTRY_PUT, ENTRY_PUT_LEASED, ENTRY_DELETE } kind; /* a leased key goes when the lease does */
    struct slice value;
};

struct transaction {
    const struct condition *conditions;
    uint32_t condition_count;
    const struct registry_write *writes;
    uint32_t write_count;
};

enum verdict {
    VERDICT_DONE,
    VERDICT_REFUSED, /* a condition did not hold, the lease had ended, or a limit was passed: nothing changed
                      */
    VERDICT_UNKNOWN, /* no answer in time: it may have been done, or be done yet */
};

/* A call that has not ended, or a watch. Once it is cancelled, its callback does not run. */
struct registry_call;

struct registry {
    const struct registry_methods *methods;

    /* The registry takes a lease, keeps it alive, and takes another whenever one has ended. */
    uint64_t lease;       /* which one this is, or 0 while there is none */
    uint64_t lease_until; /* by clock_now(), its keys stand at least until then, unless all data is lost */
    const char *failure;  /* why it cannot be reached, without secrets, or NULL */
    uint64_t data_losses; /* how often its revision has fallen, or another store was found in its place */
    /* Runs when any of those four has changed. */
    void (*on_news)(void *context);
    void *context;
};

struct registry_methods {
    /* Copies what it is given. `revision` is that of the writes, if they were done. Commits that are under
     * way together may be done in any order. One holds up to 128 conditions and 128 writes, each to another
     * key. */
    struct registry_call *(*commit)(struct registry *registry, const struct transaction *transaction,
                                    void (*on_done)(void *context, enum verdict verdict, uint64_t revision),
                                    void *context);
    /* Sees every write that was done before the call. `entries` is NULL if it failed. */
    struct registry_call *(*read)(struct registry *registry, const char *prefix,
                                  void (*on_read)(void *context, const struct entries *entries),
                                  void *context);
    /* Reads the prefix, and again follows each change to it, until it is cancelled. `entries` lasts until the
     * next callback or the cancelling. It is NULL from when touch is lost until the prefix has been read
     * afresh. Changes that come together may be told as one. Revisions fall only after a NULL, and then mean
     * that the registry has lost its data. */
    struct registry_call *(*watch)(struct registry *registry, const char *prefix,
                                   void (*on_change)(void *context, const struct entries *entries),
                                   void *context);
    /* May be called from any callback, the call's own included. */
    void (*cancel)(struct registry *registry, struct registry_call *call);
    /* All calls must have ended. The lease is left to run out. */
    void (*close)(struct registry *registry);
};
