#include "admin/admin.h"

#include "admin/http.h"
#include "admin/keys.h"
#include "admin/proxies.h"
#include "admin/stats_port.h"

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

bool admin_open(struct admin *admin, struct daemon *daemon)
{
    const struct options *options = daemon->options;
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
    admin_listener_close(&admin->web);
    admin_listener_close(&admin->stats);
    admin_listener_close(&admin->control);
}
