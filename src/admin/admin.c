#include "admin/admin.h"

#include "admin/http.h"
#include "admin/keys.h"
#include "admin/proxies.h"
#include "admin/stats_port.h"
#include "admin/watches.h"

enum { CONTROL_SOCKET_MODE = 0660 };

static bool open_listener(struct admin_listener *listener, struct daemon *daemon,
                          const struct address *address, uint32_t mode,
                          void (*serve)(struct admin_listener *), const char *what)
{
    if (!admin_listener_open(listener, daemon, address, mode))
        return false;
    serve(listener);
    log_notice("serving %s on %s", what, address_format(address).text);
    return true;
}

static bool open_control(struct admin_listener *listener, struct daemon *daemon, const char *path)
{
    struct address address = {0};
    size_t longest = sizeof((struct sockaddr_un){0}).sun_path - 1;
    if (strlen(path) > longest) {
        log_error("cannot listen on %s: a socket's path may be at most %zu bytes long", path, longest);
        return false;
    }
    slice_write(address.host, slice_of(path));
    listener->takes_orders = true;
    return open_listener(listener, daemon, &address, CONTROL_SOCKET_MODE, http_serve, "mcringctl");
}

static void on_survey(struct timer *survey)
{
    struct daemon *daemon = CONTAINER_OF(survey, struct admin, survey)->daemon;
    uint64_t now = daemon->control->now;
    timer_set(daemon->control, survey, now + SECOND - now % SECOND);
    for (uint32_t i = 0; daemon->phase == DAEMON_RUNNING && i < daemon->service_count; i++) {
        const struct coordinator *coordinator = daemon->services[i].coordinator;
        for (uint32_t node = 0; node < coordinator->node_count; node++)
            usage_tend(coordinator->nodes[node]);
    }
}

bool admin_open(struct admin *admin, struct daemon *daemon)
{
    const struct options *options = daemon->options;
    if (options->admin.host[0] || options->control_socket) {
        admin->daemon = daemon;
        admin->survey.on_time = on_survey;
        timer_set(daemon->control, &admin->survey, daemon->control->now);
    }
    if (options->admin.host[0] &&
        !open_listener(&admin->web, daemon, &options->admin, 0, http_serve, "metrics and the status page"))
        return false;
    if (options->stats.port != 0 &&
        !open_listener(&admin->stats, daemon, &options->stats, 0, stats_port_serve, "twemproxy's stats"))
        return false;
    return !options->control_socket || open_control(&admin->control, daemon, options->control_socket);
}

void admin_close(struct admin *admin)
{
    keys_close();
    proxies_close();
    watches_close();
    if (admin->daemon)
        timer_cancel(admin->daemon->control, &admin->survey);
    admin_listener_close(&admin->web);
    admin_listener_close(&admin->stats);
    admin_listener_close(&admin->control);
}
