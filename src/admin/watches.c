#include "admin/watches.h"

#include "admin/api.h"
#include "admin/cursors.h"
#include "admin/writer.h"
#include "base/number.h"
#include "frontend/watch.h"

/* With the reader's pace, the first bounds what a tail can cost the control thread. */
enum { PAGE_LINES_MAX = 1000, INTERVAL_SECONDS_MAX = 3600 };

static void end_watch(void *watch)
{
    watch_end(watch);
}

static struct cursors watches = {(struct cursor[WATCHES_MAX]){{0}}, WATCHES_MAX, end_watch};

void watches_close(void)
{
    cursors_close_all(&watches);
}

static void write_line(struct buffer *out, const struct watch_line *line)
{
    static const char *const names[LINE_TEXTS] = {
        [LINE_POOL] = "pool", [LINE_CLIENT] = "client", [LINE_USER] = "user",
        [LINE_KEY] = "key",   [LINE_SERVER] = "server", [LINE_ERROR] = "error"};
    write_open(out, NULL, '{');
    write_key(out, "time");
    write_millionths(out, line->time * MILLISECOND);
    write_text(out, "command", commands[line->command].name.data);
    write_text(out, "outcome", line->outcome);
    for (size_t i = 0; i < LINE_TEXTS; i++) {
        write_key(out, names[i]);
        if (line->texts[i].length > 0)
            write_quoted(out, line->texts[i]);
        else
            buffer_append(out, SLICE("null"));
    }
    write_count(out, "size", line->size);
    write_key(out, "latency");
    write_millionths(out, line->latency);
    write_close(out, '}');
}

static void write_page_of_lines(struct buffer *out, struct watch *watch)
{
    struct watch_line line;
    uint64_t lost = 0;
    write_open(out, "lines", '[');
    for (int count = 0; count < PAGE_LINES_MAX && watch_take_line(watch, &line, &lost); count++)
        write_line(out, &line);
    write_close(out, ']');
    write_count(out, "lost", lost);
}

static void write_groups(struct buffer *out, struct groups *groups)
{
    size_t count;
    struct group_figures *list = groups_list(groups, &count);
    write_key(out, "clock");
    write_millionths(out, clock_now());
    api_write_groups(out, "groups", list, count);
    free(list);
}

static void reply_with_news(struct evhttp_request *request, struct cursor *cursor)
{
    struct watch *watch = cursor->subject;
    struct buffer body = {0};
    write_open(&body, NULL, '{');
    write_id(&body, "watch", cursor->id);
    if (watch_groups(watch))
        write_groups(&body, watch_groups(watch));
    else
        write_page_of_lines(&body, watch);
    write_close(&body, '}');
    cursor_renew(cursor);
    http_reply(request, HTTP_OK, HTTP_JSON, &body);
}

/* Leaves `number` as it is if the parameter is absent. */
static bool read_number(struct evhttp_request *request, const char *name, uint64_t max, uint64_t *number)
{
    struct parameter given = http_parameter(request, name);
    bool is_good = !given.data || number_parse((struct slice){given.data, given.length}, max, number);
    free(given.data);
    return is_good;
}

static bool read_kind(struct evhttp_request *request, enum watch_kind *kind)
{
    static const char *const names[] = {[WATCH_LINES] = "",
                                        [WATCH_BY_PREFIX] = "prefix",
                                        [WATCH_BY_CLIENT] = "client",
                                        [WATCH_BY_USER] = "user"};
    struct parameter by = http_parameter(request, "by");
    size_t i = 0;
    while (i < COUNT_OF(names) && strcmp(by.data ? by.data : "", names[i]) != 0)
        i++;
    free(by.data);
    *kind = i < COUNT_OF(names) ? (enum watch_kind)i : WATCH_LINES;
    return i < COUNT_OF(names);
}

/* Returns NULL, or what is wrong. The strings are set either way. */
static const char *read_terms(struct evhttp_request *request, struct watch_terms *terms, uint64_t *interval)
{
    uint64_t depth = 1, errors = 0;
    terms->prefix = http_parameter(request, "prefix").data;
    terms->client = http_parameter(request, "client").data;
    terms->user = http_parameter(request, "user").data;
    terms->delimiter = http_parameter(request, "delimiter").data;
    if (!read_kind(request, &terms->kind))
        return "requests are grouped by prefix, client or user";
    if (!read_number(request, "least_microseconds", UINT64_MAX, &terms->least_latency) ||
        !read_number(request, "least_bytes", UINT64_MAX, &terms->least_size) ||
        !read_number(request, "errors", 1, &errors) || !read_number(request, "depth", KEY_MAX, &depth) ||
        !read_number(request, "interval", INTERVAL_SECONDS_MAX, interval))
        return "a number is malformed or too large";
    terms->depth = (uint32_t)depth;
    terms->only_errors = errors;
    if (terms->prefix && strlen(terms->prefix) > KEY_MAX)
        return "the prefix is longer than any key";
    return terms->delimiter && !terms->delimiter[0] ? "the delimiter may not be empty" : NULL;
}

static void begin(struct evhttp_request *request, struct daemon *daemon)
{
    struct parameter pool = http_parameter(request, "pool");
    bool names_pool = pool.data != NULL;
    free(pool.data);
    const struct service *service = names_pool ? http_service(request, daemon) : NULL;
    if (names_pool && !service)
        return;
    struct watch_terms terms = {.pool = service ? memory_copy_string(service->pool->settings->name) : NULL};
    uint64_t interval = 0;
    const char *problem = read_terms(request, &terms, &interval);
    if (problem || cursors_are_full(&watches)) {
        watch_terms_free(&terms);
        if (problem)
            http_refuse(request, HTTP_BADREQUEST, "%s", problem);
        else
            http_refuse(request, HTTP_CLASH, "%d watchers are at work already: try again later", WATCHES_MAX);
        return;
    }
    struct watch *watch = watch_start(&daemon->workers, terms);
    reply_with_news(request, cursors_open(&watches, daemon->base, watch, interval * SECOND));
}

void watches_answer(struct evhttp_request *request, struct daemon *daemon)
{
    uint64_t id = 0, ends = 0;
    if (!read_number(request, "watch", UINT64_MAX, &id) || !read_number(request, "end", 1, &ends)) {
        http_refuse(request, HTTP_BADREQUEST, "a number is malformed or too large");
        return;
    }
    struct cursor *cursor = cursors_find(&watches, id);
    if (id == 0) {
        begin(request, daemon);
    } else if (cursor && !ends) {
        reply_with_news(request, cursor);
    } else {
        struct buffer body = {0};
        if (cursor)
            cursor_close(cursor);
        buffer_append(&body, SLICE("{\"watch\":null}"));
        http_reply(request, HTTP_OK, HTTP_JSON, &body);
    }
}
