#include "config/secrets.h"

#include "config/config.h"
#include "protocol/login.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

/* One end of a TLS connection. Its settings' names all start with `prefix`. */
struct tls_files {
    const char *prefix, *certificate, *key, *authority;
};

static bool check_file(bool loaded, const struct tls_files *files, const char *setting, const char *path,
                       struct report *report)
{
    if (loaded)
        return true;
    unsigned long error = ERR_peek_error();
    const char *reason = ERR_reason_error_string(error);
    if (ERR_SYSTEM_ERROR(error))
        reason = strerror(ERR_GET_REASON(error));
    else if (ERR_GET_LIB(error) != ERR_LIB_SSL && strcmp(setting, "key_file") != 0)
        reason = "it holds no certificate in PEM form";
    else if (ERR_GET_LIB(error) != ERR_LIB_SSL)
        reason = "it does not hold the certificate's private key, in PEM form and with no passphrase";
    report_error(report, 0, "cannot use %s%s " QUOTED ": %s", files->prefix, setting, path,
                 reason ? reason : "unknown error");
    ERR_clear_error();
    return false;
}

static SSL_CTX *make_context(const SSL_METHOD *method, const struct tls_files *files, struct report *report)
{
    static char no_passphrase[] = ""; /* or OpenSSL would ask for one at the terminal */
    SSL_CTX *context = SSL_CTX_new(method);
    INVARIANT(context);
    ERR_clear_error();
    SSL_CTX_set_min_proto_version(context, MAX(SSL_CTX_get_min_proto_version(context), TLS1_2_VERSION));
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF); /* tickets resume at no cost in memory */
    SSL_CTX_set_default_passwd_cb_userdata(context, no_passphrase);
    const char *key = files->key ? files->key : files->certificate;
    if (files->certificate && check_file(SSL_CTX_use_certificate_chain_file(context, files->certificate),
                                         files, "cert_file", files->certificate, report))
        check_file(SSL_CTX_use_PrivateKey_file(context, key, SSL_FILETYPE_PEM) &&
                       SSL_CTX_check_private_key(context),
                   files, "key_file", key, report);
    if (files->authority)
        check_file(SSL_CTX_load_verify_file(context, files->authority), files, "ca_file", files->authority,
                   report);
    return context;
}

static void add_account(void *accounts, struct slice user, struct slice password)
{
    accounts_add(accounts, user, password);
}

void client_login_read(struct client_login *login, const struct pool_config *pool, struct report *report)
{
    static const unsigned char session_context[] = "mcring"; /* without one, resuming fails the handshake */
    if (pool->auth_file)
        accounts_read_file("auth_file", pool->auth_file, add_account, &login->accounts, report);
    if (!pool->tls_cert_file)
        return;
    struct tls_files files = {"tls_", pool->tls_cert_file, pool->tls_key_file, pool->tls_ca_file};
    login->tls = make_context(TLS_server_method(), &files, report);
    SSL_CTX_set_session_id_context(login->tls, session_context, sizeof session_context);
    if (pool->tls_ca_file) {
        SSL_CTX_set_verify(login->tls, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
        SSL_CTX_set_client_CA_list(login->tls, SSL_load_client_CA_file(pool->tls_ca_file));
    }
}

static void keep_first_login(void *login, struct slice user, struct slice password)
{
    if (buffer_length(login) == 0)
        login_write(login, user, password);
}

void server_login_read(struct server_login *login, const struct pool_config *pool, struct report *report)
{
    static atomic_uint editions;
    if (pool->server_auth_file || pool->server_tls)
        login->edition = ++editions;
    if (pool->server_auth_file)
        accounts_read_file("server_auth_file", pool->server_auth_file, keep_first_login, &login->command,
                           report);
    if (!pool->server_tls)
        return;
    struct tls_files files = {"server_tls_", pool->server_tls_cert_file, pool->server_tls_key_file,
                              pool->server_tls_ca_file};
    login->tls = make_context(TLS_client_method(), &files, report);
    login->tls_name = pool->server_tls_name;
    SSL_CTX_set_verify(login->tls, pool->server_tls_verify ? SSL_VERIFY_PEER : SSL_VERIFY_NONE, NULL);
    if (pool->server_tls_verify && !pool->server_tls_ca_file)
        SSL_CTX_set_default_verify_paths(login->tls);
}

void client_login_free(struct client_login *login)
{
    SSL_CTX_free(login->tls);
    accounts_free(&login->accounts);
}

void server_login_free(struct server_login *login)
{
    SSL_CTX_free(login->tls);
    buffer_free(&login->command);
}
