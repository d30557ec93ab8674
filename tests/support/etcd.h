/* Real etcd processes on loopback. A member's addresses stay its own while it is dead. */
#pragma once

#include "support/process.h"

#define ETCD_TEST_USER "mcring"
#define ETCD_TEST_PASSWORD "correct-horse"

struct etcd_setup {
    unsigned members;  /* up to 3; 0 means 1 */
    bool tls;          /* with client certificates: etcd-ca.pem, etcd-client.pem and etcd-client.key */
    bool login;        /* for a user who may use only /mcring/; the file etcd-password holds the password */
    const char *flags; /* more for etcd, or NULL; they override the harness's own */
};

struct etcd_member {
    struct etcd *etcd;
    const char *name, *address, *url, *peer_url;
    struct process *process;
    bool frozen;
};

struct etcd {
    struct etcd_setup setup;
    struct etcd_member members[3];
    const char *urls;  /* with commas between */
    const char *flags; /* all that a proxy needs to use it */
    bool logins_on;
};

/* Returns once every member serves. */
struct etcd *etcd_start(struct etcd_setup setup);
/* Kills every member, and starts them again with no data. The cluster's id stays the same, unless
 * `setup.flags` has been given another --initial-cluster-token. */
void etcd_wipe(struct etcd *etcd);
struct etcd_member *etcd_leader(struct etcd *etcd);

void etcd_kill(struct etcd_member *member);
void etcd_freeze(struct etcd_member *member);
void etcd_thaw(struct etcd_member *member);
/* Kills it if it runs, and starts it with the data that it had. If most members then run, it waits until this
 * one serves. */
void etcd_restart(struct etcd_member *member);

/* Posts JSON to a path below /v3/, as root, until a member that runs takes it. Returns the answer. */
char *etcd_ask(struct etcd *etcd, const char *path, const char *format, ...) PRINTF_LIKE(3, 4);
/* These take whole keys, prefix included. A key that is absent is NULL. */
void etcd_put(struct etcd *etcd, const char *key, const char *value);
char *etcd_get(struct etcd *etcd, const char *key);
void etcd_delete(struct etcd *etcd, const char *key);
char *etcd_base64(const char *bytes);
