#include "daemon/systemd.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "daemon/notifier.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

/* A stored socket's name is this and its inode number. The next release must know it too, for upgrades. */
#define STORED_PREFIX "mcring-stored-"

struct held_socket {
    LIST_ENTRY(held_socket) in_list;
    int descriptor;
    struct address address;
    bool dual_stack, taken;
    char *stored_name;     /* NULL for a socket unit's */
    struct event *doorman; /* turns clients away while no pool listens here */
};

static struct {
    struct event_base *base;
    LIST_HEAD(, held_socket) sockets;
    bool running;
} systemd;

static struct held_socket *hold(int descriptor, char *stored_name)
{
    struct endpoint endpoint = {.length = sizeof endpoint.local};
    int ipv6_only = 1;
    getsockname(descriptor, &endpoint.any, &endpoint.length);
    getsockopt(descriptor, IPPROTO_IPV6, IPV6_V6ONLY, &ipv6_only, &(socklen_t){sizeof ipv6_only});
    fcntl(descriptor, F_SETFL, O_NONBLOCK);

    struct held_socket *held = memory_zeroed(1, sizeof *held);
    held->descriptor = descriptor;
    held->address = endpoint_address(&endpoint);
    held->dual_stack = !ipv6_only;
    held->stored_name = stored_name;
    LIST_INSERT_HEAD(&systemd.sockets, held, in_list);
    return held;
}

static void forget(struct held_socket *held)
{
    LIST_REMOVE(held, in_list);
    if (held->doorman)
        event_free(held->doorman);
    close(held->descriptor);
    free(held->stored_name);
    free(held);
}

/* systemd closes its copy some time later. shutdown() acts on every copy, so the port is free at once. */
static void discard(struct held_socket *held)
{
    notifier_send(-1, "FDSTOREREMOVE=1\nFDNAME=%s", held->stored_name);
    shutdown(held->descriptor, SHUT_RDWR);
    if (held->address.port == 0)
        unlink(held->address.host);
    forget(held);
}

static void on_stray_client(int listening, short events, void *context)
{
    struct held_socket *held = context;
    (void)events;
    int socket = accept4(listening, NULL, NULL, SOCK_CLOEXEC);
    if (socket >= 0)
        close(socket);
    else if (errno == EMFILE || errno == ENFILE)
        event_del(held->doorman); /* the connection stays queued, so watching on would be a busy loop */
}

/* A unit's socket cannot be closed from here, and a reload may yet name it. Its clients must not hang. */
static void stand_idle(struct held_socket *held)
{
    log_warning("systemd listens on %s, but no pool does: its clients are turned away",
                address_format(&held->address).text);
    if (!held->doorman)
        held->doorman =
            event_new(systemd.base, held->descriptor, EV_READ | EV_PERSIST, on_stray_client, held);
    event_add(held->doorman, NULL);
}

void systemd_start(struct event_base *base)
{
    systemd.base = base;
    notifier_start(base);
    char **names = NULL;
    int count = sd_listen_fds_with_names(0, &names);
    for (int i = 0; i < count; i++) {
        bool stored = strncmp(names[i], STORED_PREFIX, strlen(STORED_PREFIX)) == 0;
        if (sd_is_socket(SD_LISTEN_FDS_START + i, AF_UNSPEC, SOCK_STREAM, 1) > 0)
            hold(SD_LISTEN_FDS_START + i, stored ? memory_copy_string(names[i]) : NULL);
        else
            log_warning("ignoring what systemd passed as %s: it is not a listening stream socket", names[i]);
        free(names[i]);
    }
    free(names);
}

void systemd_free(void)
{
    for (struct held_socket *held = LIST_FIRST(&systemd.sockets), *next; held; held = next) {
        next = LIST_NEXT(held, in_list);
        forget(held);
    }
    notifier_free();
}

void systemd_ready(void)
{
    systemd.running = true;
    for (struct held_socket *held = LIST_FIRST(&systemd.sockets), *next; held; held = next) {
        next = LIST_NEXT(held, in_list);
        if (!held->taken && held->stored_name)
            discard(held);
        else if (!held->taken)
            stand_idle(held);
    }
    notifier_send(-1, "READY=1");
}

void systemd_reloading(void)
{
    if (systemd.running)
        notifier_send(-1, "RELOADING=1\nMONOTONIC_USEC=%" PRIu64, clock_now());
}

void systemd_reloaded(void)
{
    if (systemd.running)
        notifier_send(-1, "READY=1");
}

void systemd_stopping(void)
{
    systemd.running = false;
    notifier_send(-1, "STOPPING=1\nSTATUS=finishing the requests in flight");
}

void systemd_alive(const char *status)
{
    if (!notifier_is_behind()) /* the next beat says the same */
        notifier_send(-1, "WATCHDOG=1\nSTATUS=%s", status);
}

/* A beat is left out if a worker has not turned since the last, so several must fit in the limit. */
uint64_t systemd_heartbeat(void)
{
    uint64_t limit = 0;
    return sd_watchdog_enabled(0, &limit) > 0 ? MIN(limit / 4, SECOND) : SECOND;
}

static bool has_host(const struct address *address, const char *host)
{
    return strcmp(address->host, host) == 0;
}

/* A unit's bare `ListenStream=PORT` is [::]:PORT for both families, which is what 0.0.0.0 asks for. A pool
 * on one address is never given a socket that is open to all. */
static bool serves(const struct held_socket *held, const struct address *address)
{
    if (address_equals(&held->address, address))
        return address->port != 0 || !held->stored_name || access(address->host, F_OK) == 0;
    return !held->stored_name && held->dual_stack && held->address.port == address->port &&
           has_host(&held->address, "::") && has_host(address, "0.0.0.0");
}

static bool includes(const struct address *wildcard, const struct address *other)
{
    return has_host(wildcard, "::") || (has_host(wildcard, "0.0.0.0") && !strchr(other->host, ':'));
}

static bool overlap(const struct address *a, const struct address *b)
{
    return address_equals(a, b) || (a->port == b->port && (includes(a, b) || includes(b, a)));
}

struct held_socket *systemd_take(const struct endpoint *endpoint)
{
    struct address address = endpoint_address(endpoint);
    struct held_socket *held, *next;
    LIST_FOREACH (held, &systemd.sockets, in_list) {
        if (held->taken || !serves(held, &address))
            continue;
        if (held->doorman)
            event_del(held->doorman);
        held->taken = true;
        return held;
    }
    for (held = LIST_FIRST(&systemd.sockets); held; held = next) {
        next = LIST_NEXT(held, in_list);
        if (!held->taken && held->stored_name && overlap(&held->address, &address))
            discard(held);
    }
    return NULL;
}

struct held_socket *systemd_store(int socket)
{
    struct stat file;
    int copy = fstat(socket, &file) == 0 ? fcntl(socket, F_DUPFD_CLOEXEC, 0) : -1;
    if (copy < 0)
        return NULL;
    struct held_socket *held = hold(copy, memory_format(STORED_PREFIX "%ju", (uintmax_t)file.st_ino));
    held->taken = notifier_send(socket, "FDSTORE=1\nFDNAME=%s", held->stored_name);
    if (held->taken)
        return held;
    forget(held);
    return NULL;
}

void systemd_give_back(struct held_socket *held)
{
    held->taken = false;
    if (!systemd.running)
        forget(held);
    else if (held->stored_name)
        discard(held);
    else
        stand_idle(held);
}

int systemd_descriptor(const struct held_socket *held)
{
    return held->descriptor;
}

bool systemd_is_from_unit(const struct held_socket *held)
{
    return !held->stored_name;
}

const struct address *systemd_obstacle(const struct endpoint *endpoint)
{
    struct address address = endpoint_address(endpoint);
    const struct held_socket *held;
    LIST_FOREACH (held, &systemd.sockets, in_list)
        if (!held->stored_name && overlap(&held->address, &address))
            return &held->address;
    return NULL;
}
