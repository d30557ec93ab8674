#include "store/shared_view.h"

#include "ring/ring_edit.h"
#include "store/record.h"

#define MALFORMED "it is malformed"

void shared_view_write(struct buffer *out, const struct shared_view *shared)
{
    const struct view *view = &shared->view;
    buffer_append(out, SLICE(RECORD_FIRST_LINE));
    RECORD_LINE(out, "view", view->epoch, view->phase, view->kind);
    RECORD_LINE(out, "cluster", shared->cluster_id, shared->leader, shared->founded, shared->wanted,
                shared->pools);
    RECORD_LINE(out, "admits", shared->admits, shared->excluded, shared->is_paused);
    RECORD_LINE(out, "refused", shared->refused);
    record_write_text(out, "trouble", shared->trouble);
    opinions_write(out, &shared->servers);
    record_write_ring(out, view->now, shared->cluster_id);
    if (view->next)
        record_write_ring(out, view->next, shared->cluster_id);
}

static const char *take_ring(struct slice *text, layout_finder *find, void *context, struct ring **ring)
{
    struct slice last_line = SLICE("\nend\n");
    const char *found = memmem(text->data, text->length, last_line.data, last_line.length);
    const char *end = found ? found + last_line.length : text->data;
    const char *fault = record_read_ring(slice_between(text->data, end), ring);
    if (fault)
        return fault;
    *text = slice_between(end, slice_end(*text));
    (*ring)->layout = layout_retain(find(context, (*ring)->layout_id));
    if (!(*ring)->layout)
        return "its list of servers is missing or damaged";
    for (uint32_t i = 0; i < (*ring)->past_count; i++)
        (*ring)->past[i].layout = layout_retain(find(context, (*ring)->past[i].id));
    ring_finish(*ring);
    return NULL;
}

static const char *take_all(struct slice text, layout_finder *find, void *context, struct shared_view *shared)
{
    uint64_t view[3], cluster[5], admits[3], refused;
    const char *fault = record_take_format(&text);
    if (fault)
        return fault;
    if (!record_take_line(&text, "view", view, 3) || !record_take_line(&text, "cluster", cluster, 5) ||
        !record_take_line(&text, "admits", admits, 3) || !record_take_line(&text, "refused", &refused, 1) ||
        view[1] > PHASE_RECORDING || view[2] > CHANGE_FILLED || cluster[0] < 2 ||
        (view[1] == PHASE_FILLING && view[2] != CHANGE_FILLED) ||
        MAX(MAX(cluster[2], refused), MAX(admits[0], admits[1])) > view[0])
        return MALFORMED;
    *shared =
        (struct shared_view){.view = {view[0], (enum phase)view[1], (enum change_kind)view[2], NULL, NULL},
                             .cluster_id = cluster[0],
                             .leader = cluster[1],
                             .founded = cluster[2],
                             .wanted = cluster[3],
                             .pools = cluster[4],
                             .admits = admits[0],
                             .excluded = admits[1],
                             .is_paused = admits[2] != 0,
                             .refused = refused};
    if (!record_take_text(&text, "trouble", shared->trouble, sizeof shared->trouble) ||
        !opinions_take(&text, &shared->servers))
        return MALFORMED;
    fault = take_ring(&text, find, context, &shared->view.now);
    if (!fault && shared->view.phase != PHASE_STEADY)
        fault = take_ring(&text, find, context, &shared->view.next);
    if (!fault && (shared->view.now->epoch == 0 || shared_view_newest(shared) > shared->view.epoch))
        return MALFORMED;
    return fault; /* what follows is for later releases */
}

const char *shared_view_read(struct slice text, layout_finder *find, void *context,
                             struct shared_view *shared)
{
    *shared = (struct shared_view){0};
    const char *fault = take_all(text, find, context, shared);
    if (fault)
        shared_view_free(shared);
    return fault;
}

void shared_view_free(struct shared_view *shared)
{
    view_release(&shared->view);
    opinions_free(&shared->servers);
    *shared = (struct shared_view){0};
}

uint64_t shared_view_newest(const struct shared_view *shared)
{
    const struct view *view = &shared->view;
    return MAX(shared->founded, MAX(view->now->epoch, view->next ? view->next->epoch : 0));
}
