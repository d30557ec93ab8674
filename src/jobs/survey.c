#include "jobs/survey.h"

#include "base/number.h"
#include "jobs/coordinator.h"

static void on_reply(struct op *op, const struct reply *reply)
{
    struct node *node = CONTAINER_OF(op->parent, struct node, survey.parent);
    struct survey_result *result = &node->survey.result;
    const struct {
        const char *name;
        uint64_t *figure;
    } wanted[] = {
        {"pid", &result->pid},
        {"time", &result->time},
        {"uptime", &result->uptime},
        {"bytes_read", &result->bytes_read},
        {"bytes", &result->bytes},
        {"limit_maxbytes", &result->limit_maxbytes},
        {"evictions", &result->evictions},
    };
    *result = (struct survey_result){0};
    struct slice rest = reply ? reply->bytes : SLICE(""), name, value;
    while (reply_take_stat(&rest, &name, &value))
        for (size_t i = 0; i < COUNT_OF(wanted); i++)
            if (slice_equals(name, slice_of(wanted[i].name)))
                result->answered |= number_parse(value, INT64_MAX, wanted[i].figure);
    node->survey.result_of = node->survey.asked_at;
    node->users--;
    op_free(node->coordinator->worker, op);
}

void survey_start(struct node *node)
{
    static const struct parent_type type = {.on_end = on_reply};
    struct survey *survey = &node->survey;
    if (survey->asked_at != survey->result_of)
        return;
    survey->asked_at = clock_now();
    if (!node_is_reachable(node)) {
        survey->result = (struct survey_result){0};
        survey->result_of = survey->asked_at;
        return;
    }
    struct request request;
    request_begin(&request, COMMAND_STATS, SLICE(""));
    survey->parent.type = &type;
    node->users++;
    connection_ask(node_job_connection(node), &survey->parent, &request, 0);
}
