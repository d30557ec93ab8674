#include "store/etcd_options.h"

#include "base/memory.h"
#include "config/report.h"

#include <curl/curl.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdlib.h>

enum { URL_MAX = 300, PREFIX_MAX = 256 };

static bool refuse(struct buffer *why, const char *reason)
{
    buffer_format(why, "%s", reason);
    return false;
}

static bool is_https(const char *url)
{
    return strncasecmp(url, "https://", strlen("https://")) == 0;
}

static bool is_member_url(const char *url)
{
    if ((!is_https(url) && strncasecmp(url, "http://", strlen("http://")) != 0) || strlen(url) > URL_MAX ||
        strpbrk(strstr(url, "://") + strlen("://"), "/?#"))
        return false;
    CURLU *parsed = curl_url();
    bool good = curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK;
    curl_url_cleanup(parsed);
    return good;
}

static char *copy_without_end_slashes(struct slice text, const char *ending)
{
    while (text.length > 0 && slice_end(text)[-1] == '/')
        text.length--;
    return memory_format("%.*s%s", (int)text.length, text.data, ending);
}

static bool read_members(struct etcd_client *client, const struct options *options, struct buffer *why)
{
    if (strchr(options->etcd, '@'))
        return refuse(why,
                      "--etcd takes no user or password in a URL: give --etcd-user and --etcd-password-file");
    for (const char *start = options->etcd, *end;; start = end + 1) {
        if (client->member_count == ETCD_MEMBERS_MAX) {
            buffer_format(why, "--etcd takes at most %d URLs", ETCD_MEMBERS_MAX);
            return false;
        }
        start += strspn(start, " ");
        end = strchrnul(start, ',');
        char *url = copy_without_end_slashes(slice_between(start, end), "");
        client->members[client->member_count++] = url;
        if (!is_member_url(url)) {
            buffer_format(why, "URL %u of --etcd is neither http://HOST:PORT nor https://HOST:PORT",
                          client->member_count);
            return false;
        }
        if (!is_https(url) && (options->etcd_ca || options->etcd_cert))
            return refuse(why, "with --etcd-ca or --etcd-cert, each URL of --etcd must start with https://");
        if (!*end)
            return true;
    }
}

static bool check_file(bool loaded, const char *flag, const char *path, const char *wanted,
                       struct buffer *why)
{
    unsigned long error = ERR_peek_error();
    ERR_clear_error();
    if (!loaded && ERR_SYSTEM_ERROR(error))
        buffer_format(why, "cannot read %s " QUOTED ": %s", flag, path, strerror(ERR_GET_REASON(error)));
    else if (!loaded)
        buffer_format(why, "%s " QUOTED " does not hold %s, in PEM form", flag, path, wanted);
    return loaded;
}

/* libcurl reads the files only when it connects, which is too late to refuse to start. */
static bool check_tls_files(const struct options *options, struct buffer *why)
{
    static char no_passphrase[] = "";
    const char *ca = options->etcd_ca, *cert = options->etcd_cert;
    const char *key = options->etcd_key ? options->etcd_key : cert;
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    INVARIANT(context);
    ERR_clear_error();
    SSL_CTX_set_default_passwd_cb_userdata(context, no_passphrase);
    bool good =
        !ca || check_file(SSL_CTX_load_verify_file(context, ca), "--etcd-ca", ca, "a certificate", why);
    if (good && cert)
        good = check_file(SSL_CTX_use_certificate_chain_file(context, cert), "--etcd-cert", cert,
                          "a certificate", why) &&
               check_file(SSL_CTX_use_PrivateKey_file(context, key, SSL_FILETYPE_PEM) &&
                              SSL_CTX_check_private_key(context),
                          options->etcd_key ? "--etcd-key" : "--etcd-cert", key,
                          "the certificate's private key, with no passphrase", why);
    SSL_CTX_free(context);
    return good;
}

bool etcd_options_read(struct etcd_client *client, const struct options *options, struct buffer *why)
{
    if (strlen(options->etcd_prefix) > PREFIX_MAX) {
        buffer_format(why, "--etcd-prefix is longer than %d bytes", PREFIX_MAX);
        return false;
    }
    client->prefix = copy_without_end_slashes(slice_of(options->etcd_prefix), "/");
    if (options->etcd_key && !options->etcd_cert)
        return refuse(why, "--etcd-key needs --etcd-cert");
    if (!options->etcd_user != !options->etcd_password_file)
        return refuse(why, "--etcd-user and --etcd-password-file need each other");
    return read_members(client, options, why) && check_tls_files(options, why);
}
