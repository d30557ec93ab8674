/* A pool's secrets are what its certificate and password files hold. They are read apart from the YAML,
 * which tools may read without the right to these, and they last as long as their config. */
#pragma once

#include "base/buffer.h"
#include "config/accounts.h"

#include <openssl/types.h>

struct pool_config;

/* What clients must get past. Zeroed, it lets anyone in. */
struct guard {
    SSL_CTX *tls;
    struct accounts accounts;
};

/* What gets the proxy into its servers. Zeroed, it is for servers that ask for nothing. */
struct pass {
    SSL_CTX *tls;
    const char *tls_name; /* NULL if each server's certificate is for its own host */
    struct buffer login;  /* the command, ready to send */
    uint32_t edition;     /* differs for each reading, unless there was nothing to read */
};

/* On failure these say why in `report`. What they fill in must be freed either way. */
void guard_read(struct guard *guard, const struct pool_config *pool, struct report *report);
void pass_read(struct pass *pass, const struct pool_config *pool, struct report *report);

void guard_free(struct guard *guard);
void pass_free(struct pass *pass);

/* The name that the certificate of the server at `host` must be for. */
static inline const char *pass_tls_name(const struct pass *pass, const char *host)
{
    return pass->tls_name ? pass->tls_name : host;
}
