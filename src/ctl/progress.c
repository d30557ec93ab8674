#include "ctl/progress.h"

#include "base/clock.h"
#include "base/memory.h"
#include "ctl/amount.h"

#include <string.h>
#include <unistd.h>

#define POLL_INTERVAL (100 * MILLISECOND)
#define SURVEY_INTERVAL (20 * MILLISECOND)

enum { USUAL_TIMEOUT_SECONDS = 300, TIMEOUT_SECONDS_MAX = 86400 };

struct progress progress_begin(const struct arguments *arguments)
{
    uint32_t seconds = arguments_number(arguments, "timeout", 1, TIMEOUT_SECONDS_MAX, USUAL_TIMEOUT_SECONDS);
    return (struct progress){.arguments = arguments, .patience = seconds * SECOND};
}

void progress_end(struct progress *progress)
{
    progress_hide(progress);
    json_decref(progress->document);
}

static void ask(struct progress *progress, bool surveys)
{
    json_decref(progress->document);
    progress->document =
        remote_ask(progress->arguments, "POST", "progress", PARAMETERS("survey", surveys ? "true" : NULL));
}

void progress_refresh(struct progress *progress)
{
    ask(progress, false);
}

static bool is_surveyed_since(const struct progress *progress, json_int_t time)
{
    const json_t *pool, *server;
    size_t i, n;
    json_array_foreach (progress_pools(progress), i, pool)
        json_array_foreach (json_object_get(pool, "servers"), n, server)
            if (progress_number(server, "surveyed_at") < time)
                return false;
    return true;
}

void progress_survey(struct progress *progress)
{
    ask(progress, true);
    for (json_int_t time = progress_number(progress->document, "now"); !is_surveyed_since(progress, time);) {
        usleep(SURVEY_INTERVAL);
        ask(progress, true);
    }
}

json_t *progress_pools(const struct progress *progress)
{
    return json_object_get(progress->document, "pools");
}

json_t *progress_pool(const struct progress *progress, const char *name)
{
    return remote_find(progress_pools(progress), name, 0);
}

json_t *progress_server(const json_t *pool, const char *server)
{
    json_t *servers = json_object_get(pool, "servers"), *each;
    size_t i;
    json_array_foreach (servers, i, each)
        if (strcmp(remote_text(each, "address"), server) == 0)
            return each;
    return remote_find(servers, server, 0);
}

bool progress_is(const json_t *subject, const char *key)
{
    return json_is_true(json_object_get(subject, key));
}

json_int_t progress_number(const json_t *subject, const char *key)
{
    return json_integer_value(json_object_get(subject, key));
}

void progress_restart(struct progress *progress)
{
    progress->deadline = clock_now() + progress->patience;
}

/* The daemon has escaped its names already. */
bool progress_pause(struct progress *progress, const json_t *pool, const char *subject, const char *doing)
{
    bool is_filling = progress_is(pool, "filling");
    struct amount bar = amount_progress((double)progress_number(pool, "percent") / 100);
    const char *extent = json_object_get(pool, "percent") ? bar.text : "(the cluster's leader copies)";
    progress->is_shown = isatty(STDERR_FILENO);
    if (progress->is_shown)
        fprintf(stderr, "\r%s: %s %s\033[K", subject, doing, is_filling ? extent : "");
    if (is_filling)
        progress_restart(progress);
    usleep(POLL_INTERVAL);
    return clock_now() < progress->deadline;
}

void progress_hide(struct progress *progress)
{
    if (progress->is_shown)
        fputs("\r\033[K", stderr);
    progress->is_shown = false;
}

/* Returns the server once the daemon is done with its order, or else NULL, and why. */
static const json_t *await_order(struct progress *progress, const char *pool_name, const char *name,
                                 const char *doing, char **why)
{
    for (progress_restart(progress);;) {
        progress_refresh(progress);
        const json_t *pool = progress_pool(progress, pool_name), *server = progress_server(pool, name);
        bool has_ended = !progress_is(server, "has_order") && !progress_is(pool, "changing");
        if (server && !has_ended && progress_pause(progress, pool, remote_text(server, "name"), doing))
            continue;
        progress_hide(progress);
        if (server && has_ended)
            return server;
        const char *reason = remote_text(server, "reason");
        *why = server ? memory_format("--timeout has passed, and the order stands%s%s", reason[0] ? ": " : "",
                                      reason)
                      : memory_copy_string("it has left the pool");
        return NULL;
    }
}

char *progress_await_drain(struct progress *progress, const char *pool, const char *server)
{
    char *why = NULL;
    const json_t *found = await_order(progress, pool, server, "handing over", &why);
    if (!found || progress_is(found, "drained"))
        return why;
    return memory_copy_string(progress_is(found, "refused")
                                  ? remote_text(progress_pool(progress, pool), "trouble")
                                  : "it was restored meanwhile");
}

char *progress_await_return(struct progress *progress, const char *pool, const char *server)
{
    char *why = NULL;
    const json_t *found = await_order(progress, pool, server, "refilling", &why);
    const json_t *its_pool = progress_pool(progress, pool);
    const char *trouble = remote_text(its_pool, "trouble");
    if (!found)
        return why;
    if (progress_is(found, "drained"))
        return progress_is(found, "refused") ? memory_format("it stays drained: %s", trouble)
                                             : memory_copy_string("it was drained again meanwhile");
    if (!progress_is(found, "in_service"))
        return memory_format("it is out of service: %s", remote_text(found, "reason"));
    if (progress_is(found, "filled") || json_is_string(json_object_get(its_pool, "obstacle")))
        return NULL;
    return memory_format("it is in service, but some of its keys are cold%s%s", trouble[0] ? ": " : "",
                         trouble);
}
