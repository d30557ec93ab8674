/* The JSON of etcd's gateway, with no I/O. Keys and values are in base64, 64-bit numbers are strings, and a
 * field that has its default value is left out. Replies are untrusted. */
#pragma once

#include "base/buffer.h"
#include "store/registry.h"

#include <jansson.h>

/* These return a request's body, to be freed. `prefix` goes before each key, and a `range` is the whole start
 * of some keys. */
char *etcd_write_transaction(const char *prefix, const struct transaction *transaction, uint64_t lease);
char *etcd_write_range(const char *range);
char *etcd_write_watch(const char *range, uint64_t first_revision);
/* Succeeds if no key of the range was written after the revision, and then counts them. */
char *etcd_write_audit(const char *range, uint64_t revision);
/* The cheapest read that a quorum must answer. */
char *etcd_write_count(const char *key);

enum etcd_outcome {
    ETCD_OK,
    ETCD_FAILED,      /* the member is in trouble, or no etcd; the request may have been applied */
    ETCD_NO_LEADER,   /* the member is in trouble, and turned the request away */
    ETCD_NEEDS_LOGIN, /* not applied */
    ETCD_INVALID,     /* not applied, and never will be: a lease has ended, or a limit is passed */
    ETCD_DENIED, /* no other member would do better; a full etcd says this even of a write that it applied */
};

struct etcd_reply {
    enum etcd_outcome outcome;
    char why[384]; /* printable; empty if it is OK */
    json_t *root;
    const json_t *body; /* without the wrapping that streams add */
    uint64_t cluster, revision, term;
};

/* Takes a whole response, or one line of a stream. The reply must be freed whatever its outcome. */
void etcd_reply_parse(struct etcd_reply *reply, struct slice text);
void etcd_reply_fail(struct etcd_reply *reply, enum etcd_outcome outcome, const char *format, ...)
    PRINTF_LIKE(3, 4);
void etcd_reply_free(struct etcd_reply *reply);

/* These return false for a field that is malformed. Numbers stop at INT64_MAX, so adding one is safe. */
MUST_CHECK bool etcd_read_number(const json_t *object, const char *name, uint64_t *number);
/* Replaces what `bytes` holds. */
MUST_CHECK bool etcd_read_bytes(const json_t *object, const char *name, struct buffer *bytes);
bool etcd_read_flag(const json_t *object, const char *name);
