#include "support/secure.h"

#include "support/process.h"
#include "support/scratch.h"
#include "support/wait.h"

#define NEW_KEY "openssl req -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"

static void run_in_folder(const char *command)
{
    struct outcome outcome = run("cd %s && %s", scratch_path(""), command);
    ck_assert_msg(outcome.status == 0, "%s", outcome.errors);
}

void certify_authority(const char *name)
{
    run_in_folder(text(NEW_KEY " -x509 -subj /CN=%s -keyout %s.key -out %s.pem", name, name, name));
}

void certify(const char *name, const char *authority, const char *subject, int days)
{
    scratch_write("extensions", text("subjectAltName=%s\n", subject));
    run_in_folder(text(NEW_KEY " -subj /O=%s -keyout %s.key | openssl x509 -req -CA %s.pem -CAkey %s.key "
                               "-set_serial 1 -extfile extensions -days %d -out %s.pem",
                       name, name, authority, authority, days, name));
}

const char *cache_tls_flags(const char *name)
{
    return text("-Z -o ssl_chain_cert=%s.pem,ssl_key=%s.key", scratch_path(name), scratch_path(name));
}

const char *tunnel_start(const char *address, const char *authority, const char *certificate,
                         const char *options)
{
    int port = scratch_port();
    if (certificate)
        options =
            text(",cert=%s.pem,key=%s.key%s", scratch_path(certificate), scratch_path(certificate), options);
    struct process *socat =
        process_start("socat",
                      "exec socat -d -d -t 20 -b 65536 "
                      "TCP-LISTEN:%d,bind=127.0.0.1,reuseaddr,backlog=64,nodelay,fork,shut-down "
                      "OPENSSL:%s,nodelay,cafile=%s.pem%s",
                      port, address, scratch_path(authority), options);
    WAIT_UNTIL(strstr(file_read(socat->log), "listening on"));
    return text("127.0.0.1:%d", port);
}
