#include "admin/progress.h"

#include "admin/orders.h"
#include "admin/writer.h"

#include <stdlib.h>

static void write_survey(struct buffer *out, const struct survey *survey)
{
    const struct survey_result *result = &survey->result;
    write_count(out, "surveyed_at", survey->result_of);
    if (!result->answered)
        return;
    write_open(out, "stats", '{');
    write_count(out, "pid", result->pid);
    write_count(out, "started", result->time - MIN(result->uptime, result->time));
    write_count(out, "bytes_read", result->bytes_read);
    write_count(out, "bytes", result->bytes);
    write_count(out, "limit_maxbytes", result->limit_maxbytes);
    write_count(out, "evictions", result->evictions);
    write_close(out, '}');
}

static void write_server(struct buffer *out, const struct node *node, const struct layout_member *member)
{
    const struct coordinator *coordinator = node->coordinator;
    const struct address *address = &member->placed.address;
    write_open(out, NULL, '{');
    write_text(out, "name", node->server->label.name);
    write_text(out, "address", address_format(address).text);
    write_text(out, "host", address->host);
    write_count(out, "port", address->port);
    write_boolean(out, "in_service", node->in_service);
    write_text(out, "reason", journal_reason(coordinator, node));
    write_boolean(out, "down", node->health.down);
    write_boolean(out, "drained", ring_standing(coordinator->view.now, node->server->id)->drained);
    write_boolean(out, "marked", node->is_marked);
    write_boolean(out, "has_order", node->order != ORDER_NONE);
    write_boolean(out, "refused", node_order_was_refused(node));
    write_boolean(out, "filled", node->move.was_filled);
    if (node->move.is_counted)
        write_count(out, "copied", node->move.keys);
    if (node->roll.id != 0) {
        write_count(out, "roll", node->roll.id);
        write_count(out, "roll_seconds", (clock_now() - node->roll.at) / SECOND);
    }
    write_survey(out, &node->survey);
    write_close(out, '}');
}

static void write_pool(struct buffer *out, const struct service *service, bool surveys)
{
    const struct coordinator *coordinator = service->coordinator;
    const struct layout *layout = coordinator->layout;
    const struct view *view = &coordinator->view;
    bool is_random = layout->options.distribution == DISTRIBUTION_RANDOM;
    write_open(out, NULL, '{');
    write_text(out, "name", service->pool->settings->name);
    write_boolean(out, "changing", view->phase != PHASE_STEADY || !coordinator_is_settled(coordinator));
    write_boolean(out, "has_layout", view->now->layout_id == layout->id);
    write_boolean(out, "filling", view_is_filled(view));
    if (coordinator_leads(coordinator)) /* no other proxy is told how far the copying has got */
        write_count(out, "percent", (uint64_t)(100 * fill_progress(&coordinator->fill)));
    write_text(out, "obstacle",
               is_random ? "with distribution: random, keys have no home" : fill_obstacle(coordinator));
    write_text(out, "trouble", coordinator->fill.outcome);
    write_count(out, "cold_joins", coordinator->journal.totals.cold_joins);
    write_open(out, "servers", '[');
    bool *is_written = memory_zeroed(layout->server_count + 1, sizeof *is_written);
    for (uint32_t i = 0; i < layout->member_count; i++) {
        if (is_written[layout->server_of[i]])
            continue;
        is_written[layout->server_of[i]] = true;
        struct node *node = coordinator_node(coordinator, layout->members[i].server_id);
        if (surveys)
            survey_start(node);
        write_server(out, node, &layout->members[i]);
    }
    free(is_written);
    write_close(out, ']');
    write_close(out, '}');
}

/* A survey's results are in later answers, with a `surveyed_at` that is at least this one's `now`. */
void progress_answer(struct evhttp_request *request, struct daemon *daemon)
{
    struct buffer body = {0};
    bool surveys = order_flag(request, "survey");
    write_open(&body, NULL, '{');
    write_count(&body, "now", clock_now());
    write_open(&body, "pools", '[');
    for (uint32_t i = 0; i < daemon->service_count; i++)
        write_pool(&body, &daemon->services[i], surveys);
    buffer_append(&body, SLICE("]}"));
    http_reply(request, HTTP_OK, HTTP_JSON, &body);
}
