#include "ring/counters.h"

#define X(name, label, words) {label, words},
const struct reason failures[FAILURE_COUNT] = {FAILURES(X)};
const struct reason client_closes[CLOSE_COUNT] = {CLIENT_CLOSES(X)};
const struct reason flush_reasons[FLUSH_COUNT] = {FLUSH_REASONS(X)};
const struct reason sweep_reasons[SWEEP_COUNT] = {SWEEP_REASONS(X)};
const struct reason lapses[LAPSE_COUNT] = {LAPSES(X)};
#undef X

/* Backwards, since what counts endings is declared after what counts beginnings: read in this order,
 * their difference is never negative. */
void counters_accumulate(void *total, const void *counters, size_t size)
{
    for (size_t i = size / sizeof(counter); i-- > 0;)
        counter_add((counter *)total + i, counter_read((const counter *)counters + i));
}
