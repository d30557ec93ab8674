#include "admin/prometheus.h"

#include "admin/metrics.h"
#include "admin/writer.h"
#include "base/memory.h"

#include <stdlib.h>

/* The process, a pool, a server or a key group, with its labels written once for all its series. */
struct subject {
    enum metric_scope scope;
    const void *view;
    struct buffer labels;
};

static void add_label(struct buffer *labels, const char *name, const char *value)
{
    buffer_format(labels, "%s%s=", buffer_length(labels) > 0 ? "," : "", name);
    write_quoted(labels, slice_of(value));
}

static struct subject *list_subjects(const struct snapshot *snapshot, size_t *count)
{
    *count = 1;
    for (uint32_t i = 0; i < snapshot->pool_count; i++)
        *count += 1 + snapshot->pools[i].server_count + snapshot->pools[i].group_count;
    struct subject *subjects = memory_zeroed(*count, sizeof *subjects), *next = subjects;
    *next++ = (struct subject){.scope = SCOPE_PROCESS, .view = snapshot};
    for (uint32_t i = 0; i < snapshot->pool_count; i++) {
        const struct pool_figures *view = &snapshot->pools[i];
        struct subject *pool = next++;
        *pool = (struct subject){.scope = SCOPE_POOL, .view = view};
        add_label(&pool->labels, "pool", view->settings->name);
        for (size_t j = 0; j < view->server_count; j++, next++) {
            *next = (struct subject){.scope = SCOPE_SERVER, .view = &view->servers[j]};
            buffer_append(&next->labels, buffer_bytes(&pool->labels));
            add_label(&next->labels, "server", view->servers[j].name);
        }
        for (size_t j = 0; j < view->group_count; j++, next++) {
            *next = (struct subject){.scope = SCOPE_GROUP, .view = &view->groups[j]};
            buffer_append(&next->labels, buffer_bytes(&pool->labels));
            buffer_append(&next->labels, SLICE(",group="));
            write_quoted(&next->labels, (struct slice){view->groups[j].name, view->groups[j].name_length});
        }
    }
    return subjects;
}

/* A metric's own label, for each of its figures. They are empty if it has none. */
struct variants {
    struct buffer *labels;
    size_t count;
};

static struct variants list_variants(const struct metric *metric)
{
    bool buckets = metric->type == METRIC_HISTOGRAM;
    size_t count = buckets ? LATENCY_BUCKETS : metric->by ? metric->by->count : 1;
    struct buffer *labels = memory_zeroed(count, sizeof *labels);
    for (size_t i = 0; metric->by && i < count; i++)
        add_label(&labels[i], metric->by->label, metric->by->values[i].label);
    for (size_t i = 0; buckets && i < count; i++) {
        buffer_append(&labels[i], SLICE("le=\""));
        if (i + 1 < count)
            write_millionths(&labels[i], (uint64_t)LATENCY_SMALLEST << i);
        buffer_append(&labels[i], i + 1 < count ? SLICE("\"") : SLICE("+Inf\""));
    }
    return (struct variants){labels, count};
}

static void write_sample(struct buffer *out, struct slice name, struct slice suffix, struct slice labels,
                         struct slice variant, uint64_t figure, bool in_millionths)
{
    bool labelled = labels.length + variant.length > 0;
    size_t room = name.length + suffix.length + labels.length + variant.length + sizeof "{,} ";
    char *end = slice_write(slice_write(buffer_reserve(out, room), name), suffix);
    if (labelled)
        *end++ = '{';
    end = slice_write(end, labels);
    if (labels.length > 0 && variant.length > 0)
        *end++ = ',';
    buffer_commit(out, slice_write(slice_write(end, variant), labelled ? SLICE("} ") : SLICE(" ")));
    (in_millionths ? write_millionths : write_integer)(out, figure);
    buffer_append(out, SLICE("\n"));
}

static void write_series(struct buffer *out, const struct metric *metric, const struct subject *subject,
                         struct variants variants)
{
    struct slice name = slice_of(metric->name), labels = buffer_bytes(&subject->labels), none = SLICE("");
    bool buckets = metric->type == METRIC_HISTOGRAM;
    uint64_t figure = 0;
    if (metric->may_be_unknown && snapshot_figure(subject->view, metric->offset, 0) == UINT64_MAX)
        return;
    for (size_t i = 0; i < variants.count; i++) {
        figure = (buckets ? figure : 0) + snapshot_figure(subject->view, metric->offset, i);
        write_sample(out, name, buckets ? SLICE("_bucket") : none, labels, buffer_bytes(&variants.labels[i]),
                     figure, metric->in_millionths);
    }
    if (!buckets)
        return;
    uint64_t sum = snapshot_figure(subject->view, metric->sum_offset, 0);
    write_sample(out, name, SLICE("_sum"), labels, none, sum, true);
    write_sample(out, name, SLICE("_count"), labels, none, figure, false);
}

void prometheus_write(struct buffer *out, const struct snapshot *snapshot)
{
    size_t count;
    struct subject *subjects = list_subjects(snapshot, &count);
    for (const struct metric *metric = metrics; metric->name; metric++) {
        buffer_format(out, "# HELP %s %s\n# TYPE %s %s\n", metric->name, metric->help, metric->name,
                      metric_type_names[metric->type]);
        struct variants variants = list_variants(metric);
        for (size_t i = 0; i < count; i++)
            if (subjects[i].scope == metric->scope)
                write_series(out, metric, &subjects[i], variants);
        for (size_t i = 0; i < variants.count; i++)
            buffer_free(&variants.labels[i]);
        free(variants.labels);
    }
    for (size_t i = 0; i < count; i++)
        buffer_free(&subjects[i].labels);
    free(subjects);
}
