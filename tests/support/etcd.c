#include "support/etcd.h"

#include "base/buffer.h"
#include "support/scratch.h"
#include "support/secure.h"
#include "support/wait.h"

#include <curl/curl.h>
#include <openssl/evp.h>

#define ROOT_LOGIN "{\"name\":\"root\",\"password\":\"root\"}"

static size_t collect(char *bytes, size_t size, size_t count, void *buffer)
{
    buffer_append(buffer, (struct slice){bytes, size * count});
    return size * count;
}

/* NULL unless it answers with success. */
static char *post(const struct etcd_member *member, const char *path, const char *body, const char *token)
{
    struct buffer answer = {0};
    struct curl_slist *headers = curl_slist_append(NULL, "Grpc-Metadata-hasleader: true");
    if (token)
        headers = curl_slist_append(headers, text("Authorization: %s", token));
    CURL *easy = curl_easy_init();
    curl_easy_setopt(easy, CURLOPT_URL, text("%s/v3/%s", member->url, path));
    curl_easy_setopt(easy, CURLOPT_PROXY, "");
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(easy, CURLOPT_POSTFIELDS, body);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT, 5L);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(easy, CURLOPT_CAINFO, scratch_path("etcd-ca.pem"));
    curl_easy_setopt(easy, CURLOPT_SSLCERT, scratch_path("etcd-server.pem"));
    curl_easy_setopt(easy, CURLOPT_SSLKEY, scratch_path("etcd-server.key"));
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, &answer);
    char *result = curl_easy_perform(easy) == CURLE_OK ? text_of(buffer_bytes(&answer)) : NULL;
    curl_easy_cleanup(easy);
    curl_slist_free_all(headers);
    buffer_free(&answer);
    return result;
}

/* The first string of this name, at any depth, or NULL. */
static char *field(const char *json, const char *name)
{
    const char *opening = text("\"%s\":", name), *found = json ? strstr(json, opening) : NULL;
    if (!found)
        return NULL;
    const char *start = strchr(found + strlen(opening), '"') + 1;
    return text_of(slice_between(start, strchr(start, '"')));
}

static bool runs(const struct etcd_member *member)
{
    return member->process && !member->process->ended && !member->frozen;
}

static char *post_as_root(const struct etcd_member *member, const char *path, const char *body)
{
    if (!runs(member))
        return NULL;
    if (!member->etcd->logins_on)
        return post(member, path, body, NULL);
    const char *token = field(post(member, "auth/authenticate", ROOT_LOGIN, NULL), "token");
    return token ? post(member, path, body, token) : NULL;
}

char *etcd_ask(struct etcd *etcd, const char *path, const char *format, ...)
{
    FORMATTED(body, format);
    char *answer;
    unsigned turn = 0;
    WAIT_UNTIL_MSG((answer = post_as_root(&etcd->members[turn++ % etcd->setup.members], path, body)),
                   "etcd never took %s %.200s", path, body);
    return answer;
}

char *etcd_base64(const char *bytes)
{
    char *result = scratch_zeroed(strlen(bytes) / 3 * 4 + 5);
    EVP_EncodeBlock((uint8_t *)result, (const uint8_t *)bytes, (int)strlen(bytes));
    return result;
}

void etcd_put(struct etcd *etcd, const char *key, const char *value)
{
    etcd_ask(etcd, "kv/put", "{\"key\":\"%s\",\"value\":\"%s\"}", etcd_base64(key), etcd_base64(value));
}

char *etcd_get(struct etcd *etcd, const char *key)
{
    const char *answer = etcd_ask(etcd, "kv/range", "{\"key\":\"%s\"}", etcd_base64(key));
    const char *value = field(answer, "value");
    if (!value)
        return field(answer, "key") ? text("%s", "") : NULL;
    char *result = scratch_zeroed(strlen(value));
    ck_assert_int_ge(EVP_DecodeBlock((uint8_t *)result, (const uint8_t *)value, (int)strlen(value)), 0);
    return result;
}

void etcd_delete(struct etcd *etcd, const char *key)
{
    etcd_ask(etcd, "kv/deleterange", "{\"key\":\"%s\"}", etcd_base64(key));
}

static void launch(struct etcd_member *member)
{
    const struct etcd *etcd = member->etcd;
    const char *peers = "", *tls = "";
    for (unsigned i = 0; i < etcd->setup.members; i++)
        peers = text("%s%s%s=%s", peers, i ? "," : "", etcd->members[i].name, etcd->members[i].peer_url);
    if (etcd->setup.tls)
        tls = "--client-cert-auth --trusted-ca-file etcd-ca.pem --cert-file etcd-server.pem "
              "--key-file etcd-server.key";
    member->frozen = false;
    /* etcd would take settings and proxies from the environment. Before 3.5, it wants to be told of ARM. */
    member->process = process_start(
        member->name,
        "cd %s && exec env -i PATH=\"$PATH\" ETCD_UNSUPPORTED_ARCH=arm64 etcd --name %s --data-dir %s.data "
        "--listen-client-urls %s --advertise-client-urls %s --listen-peer-urls %s "
        "--initial-advertise-peer-urls %s --initial-cluster %s --heartbeat-interval 40 --election-timeout "
        "400 "
        "--pre-vote --unsafe-no-fsync --bcrypt-cost 4 --logger zap --log-level warn %s %s",
        scratch_path(""), member->name, member->name, member->url, member->url, member->peer_url,
        member->peer_url, peers, tls, etcd->setup.flags ? etcd->setup.flags : "");
}

static void await_service(struct etcd_member *member)
{
    WAIT_UNTIL_MSG(process_has_ended(member->process) ||
                       post_as_root(member, "kv/range", "{\"key\":\"AA==\"}"),
                   "%s never served", member->name);
    ck_assert_msg(!member->process->ended, "%s ended with %d", member->name, member->process->status);
}

static void turn_logins_on(struct etcd *etcd)
{
    etcd_ask(etcd, "auth/user/add", ROOT_LOGIN);
    etcd_ask(etcd, "auth/role/add", "{\"name\":\"root\"}");
    etcd_ask(etcd, "auth/user/grant", "{\"user\":\"root\",\"role\":\"root\"}");
    etcd_ask(etcd, "auth/user/add",
             "{\"name\":\"" ETCD_TEST_USER "\",\"password\":\"" ETCD_TEST_PASSWORD "\"}");
    etcd_ask(etcd, "auth/role/add", "{\"name\":\"proxy\"}");
    etcd_ask(etcd, "auth/role/grant",
             "{\"name\":\"proxy\",\"perm\":{\"permType\":\"READWRITE\",\"key\":\"%s\",\"range_end\":\"%s\"}}",
             etcd_base64("/mcring/"), etcd_base64("/mcring0"));
    etcd_ask(etcd, "auth/user/grant", "{\"user\":\"" ETCD_TEST_USER "\",\"role\":\"proxy\"}");
    etcd_ask(etcd, "auth/enable", "{}");
    etcd->logins_on = true;
}

static void launch_all(struct etcd *etcd)
{
    etcd->logins_on = false;
    for (unsigned i = 0; i < etcd->setup.members; i++)
        launch(&etcd->members[i]);
    for (unsigned i = 0; i < etcd->setup.members; i++)
        await_service(&etcd->members[i]);
    if (etcd->setup.login)
        turn_logins_on(etcd);
}

struct etcd *etcd_start(struct etcd_setup setup)
{
    static unsigned started;
    struct etcd *etcd = scratch_zeroed(sizeof *etcd);
    setup.members = MAX(setup.members, 1U);
    ck_assert_uint_le(setup.members, COUNT_OF(etcd->members));
    etcd->setup = setup;
    for (unsigned i = 0; i < setup.members; i++) {
        const char *address = scratch_address(), *url = text("http%s://%s", setup.tls ? "s" : "", address);
        etcd->members[i] = (struct etcd_member){.etcd = etcd,
                                                .name = text("etcd%u", ++started),
                                                .address = address,
                                                .url = url,
                                                .peer_url = text("http://%s", scratch_address())};
        etcd->urls = i ? text("%s,%s", etcd->urls, url) : url;
    }
    etcd->flags = text("--etcd %s", etcd->urls);
    if (setup.tls) {
        certify_authority("etcd-ca");
        certify("etcd-server", "etcd-ca", "IP:127.0.0.1", 1);
        certify("etcd-client", "etcd-ca", "DNS:proxy.test", 1);
        etcd->flags =
            text("%s --etcd-ca %s --etcd-cert %s --etcd-key %s", etcd->flags, scratch_path("etcd-ca.pem"),
                 scratch_path("etcd-client.pem"), scratch_path("etcd-client.key"));
    }
    if (setup.login)
        etcd->flags = text("%s --etcd-user " ETCD_TEST_USER " --etcd-password-file %s", etcd->flags,
                           scratch_write("etcd-password", ETCD_TEST_PASSWORD "\n"));
    launch_all(etcd);
    return etcd;
}

void etcd_wipe(struct etcd *etcd)
{
    for (unsigned i = 0; i < etcd->setup.members; i++) {
        etcd_kill(&etcd->members[i]);
        ck_assert_int_eq(run("rm -r %s.data", scratch_path(etcd->members[i].name)).status, 0);
    }
    launch_all(etcd);
}

static bool leads(const struct etcd_member *member)
{
    const char *status = post_as_root(member, "maintenance/status", "{}"), *leader = field(status, "leader");
    return leader && strcmp(leader, field(status, "member_id")) == 0;
}

struct etcd_member *etcd_leader(struct etcd *etcd)
{
    unsigned turn = 0;
    WAIT_UNTIL(leads(&etcd->members[++turn % etcd->setup.members]));
    return &etcd->members[turn % etcd->setup.members];
}

void etcd_kill(struct etcd_member *member)
{
    process_kill(member->process);
}

void etcd_freeze(struct etcd_member *member)
{
    process_freeze(member->process);
    member->frozen = true;
}

void etcd_thaw(struct etcd_member *member)
{
    process_signal(member->process, SIGCONT);
    member->frozen = false;
}

void etcd_restart(struct etcd_member *member)
{
    etcd_kill(member);
    launch(member);
    unsigned running = 0;
    for (unsigned i = 0; i < member->etcd->setup.members; i++)
        running += runs(&member->etcd->members[i]);
    if (2 * running > member->etcd->setup.members)
        await_service(member);
}
