/* Certificates that a test makes for itself, and a TLS client that is not the proxy's own code. */
#pragma once

#include "support/wire.h"

/* Each of these makes NAME.pem and NAME.key in the test's folder, which is also that of its configs. */
void certify_authority(const char *name);
/* `subject` is as "IP:127.0.0.1" or "DNS:cache.test". */
void certify(const char *name, const char *authority, const char *subject, int days);

/* Flags for a memcached that shows this certificate. */
const char *cache_tls_flags(const char *name);

/* Returns a plain address that leads to `address` over TLS, if its certificate is from the authority.
 * `certificate` is the client's own, or NULL, and `options` are socat's, each after a comma. */
const char *tunnel_start(const char *address, const char *authority, const char *certificate,
                         const char *options);
