/* A timer calls back once, on its worker's thread. All of a worker's timers share its one timerfd. */
#pragma once

#include <stdint.h>
#include <sys/queue.h>

struct worker;

/* It needs only `on_time` to start with. */
struct timer {
    void (*on_time)(struct timer *timer);
    uint64_t at; /* 0 unless it is set */
    TAILQ_ENTRY(timer) in_worker;
};

void timer_set(struct worker *worker, struct timer *timer, uint64_t at);
/* The same, unless it is set for an earlier time already. */
void timer_set_by(struct worker *worker, struct timer *timer, uint64_t at);
void timer_cancel(struct worker *worker, struct timer *timer);

/* Calls those that are due, and has the worker wake for the next. */
void timers_run(struct worker *worker);
