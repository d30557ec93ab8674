/* A pool's secrets are what its certificate and password files hold. They are read apart from the YAML,
 * which tools may read without the right to these, and they last as long as their config. */
#pragma once

#include "base/buffer.h"
#include "config/accounts.h"

#include <openssl/types.h>

struct pool_config;

/* What clients must get past. Zeroed, it lets anyone in. */
struct client_login {
    SSL_CTX *tls;
    struct accounts accounts;
};

/* What gets the proxy into its servers. Zeroed, it is for servers that ask for nothing. */
struct server_login {
    SSL_CTX *tls;
    const char *tls_name;  /* NULL if each server's certificate is for its own host */
    struct buffer command; /* the command, ready to send */
    uint32_t edition;      /* differs for each reading, unless there was nothing to read */
};

/* On failure these say why in `report`. What they fill in must be freed either way. */
void client_login_read(struct client_login *login, const struct pool_config *pool, struct report *report);
void server_login_read(struct server_login *login, const struct pool_config *pool, struct report *report);

void client_login_free(struct client_login *login);
void server_login_free(struct server_login *login);

/* The name that the certificate of the server at `host` must be for. */
static inline const char *server_login_tls_name(const struct server_login *login, const char *host)
{
    return login->tls_name ? login->tls_name : host;
}
