#include "ctl/change.h"

#include "ctl/remote.h"
#include "ring/counters.h"

#include <math.h>

struct change change_of_member(struct change parent, const char *list, size_t index)
{
    const json_t *after = json_array_get(json_object_get(parent.after, list), index);
    const json_t *before =
        remote_find(json_object_get(parent.before, list), remote_text(after, "name"), index);
    return (struct change){before, after, parent.seconds};
}

double change_rate(struct change change, const char *key)
{
    return fmax(remote_metric(change.after, key) - remote_metric(change.before, key), 0) / change.seconds;
}

static double bucket(const json_t *subject, size_t index)
{
    const json_t *latency = json_object_get(json_object_get(subject, "metrics"), "latency_seconds");
    return json_number_value(json_array_get(json_object_get(latency, "buckets"), index));
}

double change_answer_rate(struct change change)
{
    double count = 0;
    for (size_t i = 0; i < LATENCY_BUCKETS; i++)
        count += bucket(change.after, i) - bucket(change.before, i);
    return fmax(count, 0) / change.seconds;
}

double change_quantile(struct change subject, const json_t *bounds, double fraction)
{
    double rank = 0, low = 0;
    for (size_t i = 0; i <= json_array_size(bounds); i++)
        rank += fraction * (bucket(subject.after, i) - bucket(subject.before, i));
    for (size_t i = 0; rank > 0 && i < json_array_size(bounds); i++) {
        double count = bucket(subject.after, i) - bucket(subject.before, i);
        double high = json_number_value(json_array_get(bounds, i));
        if (rank <= count)
            return low + (high - low) * rank / count;
        rank -= count;
        low = high;
    }
    return rank > 0 ? low : NAN;
}

double change_hit_ratio(struct change change)
{
    double hits = change_rate(change, "hits"), reads = hits + change_rate(change, "misses");
    return reads > 0 ? hits / reads : NAN;
}
