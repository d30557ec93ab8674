#include "store/etcd_login.h"

#include "base/file.h"
#include "base/memory.h"
#include "store/etcd_request.h"

#include <stdlib.h>

/* Checking a password costs etcd a tenth of a second, so a wrong one is not tried at every request. */
#define PAUSE_AFTER_REFUSAL SECOND

enum { PASSWORD_MAX = 1024, TOKEN_MAX = 8192 };

static const char not_enabled[] = "authentication is not enabled";

struct etcd_login {
    struct etcd_client *client;
    const char *user, *password_file;
    char *token;
    struct etcd_request *request;
    struct etcd_reply refusal;
    uint64_t refused_until;
};

/* The file's name is never shown: --etcd-password=SECRET is taken as short for --etcd-password-file. */
static char *write_body(const struct etcd_login *login, struct etcd_reply *failure)
{
    struct buffer file = {0};
    int error = file_load(login->password_file, PASSWORD_MAX + 2, &file);
    struct slice password = buffer_bytes(&file);
    while (password.length > 0 && (slice_end(password)[-1] == '\n' || slice_end(password)[-1] == '\r'))
        password.length--;
    json_t *object = NULL;
    if (!error && password.length > 0 && password.length <= PASSWORD_MAX &&
        !memchr(password.data, '\n', password.length))
        object = json_pack("{s:s,s:s%}", "name", login->user, "password", password.data, password.length);
    if (error)
        etcd_reply_fail(failure, ETCD_DENIED, "cannot read --etcd-password-file: %s", strerror(error));
    else if (!object)
        etcd_reply_fail(
            failure, ETCD_DENIED,
            "--etcd-password-file must hold one line of 1 to %d bytes, and it and --etcd-user must "
            "be UTF-8",
            PASSWORD_MAX);
    char *body = object ? json_dumps(object, JSON_COMPACT) : NULL;
    json_decref(object);
    buffer_free(&file);
    return body;
}

/* It goes into a header. */
static bool is_token(const char *text)
{
    size_t length = 0;
    while (text[length] > ' ' && text[length] <= '~')
        length++;
    return length > 0 && length <= TOKEN_MAX && !text[length];
}

const char *etcd_login_explain(const struct etcd_reply *reply)
{
    if (strstr(reply->why, not_enabled))
        return not_enabled;
    if (strstr(reply->why, "certificate that has a CN"))
        return "with logins on, etcd takes no client certificate that has a CN";
    if (reply->outcome == ETCD_INVALID)
        return "it refused the user's name or password";
    return reply->outcome == ETCD_NO_LEADER ? "it has no leader" : "it answered the login with an error";
}

static void on_reply(void *context, const struct etcd_reply *reply)
{
    struct etcd_login *login = context;
    const char *token = json_string_value(json_object_get(reply->body, "token"));
    struct etcd_reply result = {0};
    login->request = NULL;
    if (reply->outcome == ETCD_OK && token && is_token(token))
        login->token = memory_copy_string(token);
    else if (reply->outcome == ETCD_OK)
        etcd_reply_fail(&result, ETCD_DENIED, "the answer to the login holds no token");
    else if (strstr(reply->why, not_enabled)) /* so proxies can be given a login before etcd asks for one */
        login->token = memory_copy_string("");
    else
        etcd_reply_fail(&result, reply->outcome == ETCD_INVALID ? ETCD_DENIED : reply->outcome, "%s",
                        reply->why);
    if (result.outcome == ETCD_DENIED) {
        login->refusal = result;
        login->refused_until = clock_now() + PAUSE_AFTER_REFUSAL;
    }
    etcd_requests_resume(login->client, &result);
}

void etcd_login_start(struct etcd_login *login)
{
    if (login->request)
        return;
    char *body = clock_now() < login->refused_until ? NULL : write_body(login, &login->refusal);
    if (!body) {
        etcd_requests_resume(login->client, &login->refusal);
        return;
    }
    struct etcd_query query = {.path = "auth/authenticate",
                               .body = body,
                               .timeout = ETCD_CALL_TIMEOUT,
                               .is_login = true,
                               .on_reply = on_reply,
                               .context = login};
    login->request = etcd_request_start(login->client, &query);
}

const char *etcd_login_token(const struct etcd_login *login)
{
    return login->token;
}

void etcd_login_forget(struct etcd_login *login, const char *token)
{
    if (login->token && strcmp(login->token, token) == 0) {
        free(login->token);
        login->token = NULL;
    }
}

struct etcd_login *etcd_login_open(struct etcd_client *client, const struct options *options,
                                   struct buffer *why)
{
    struct etcd_login login = {
        .client = client, .user = options->etcd_user, .password_file = options->etcd_password_file};
    char *body = write_body(&login, &login.refusal);
    if (!body) {
        buffer_format(why, "%s", login.refusal.why);
        return NULL;
    }
    free(body);
    return memcpy(memory_allocate(sizeof login), &login, sizeof login);
}

void etcd_login_close(struct etcd_login *login)
{
    etcd_request_cancel(login->request);
    free(login->token);
    free(login);
}
