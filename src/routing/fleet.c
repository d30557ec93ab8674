#include "routing/fleet.h"

#include "base/memory.h"

#include <stdlib.h>

struct fleet *fleet_create(struct worker *control)
{
    struct fleet *fleet = memory_aligned(sizeof *fleet);
    fleet->references = 1;
    fleet->control = control;
    return fleet;
}

struct fleet *fleet_retain(struct fleet *fleet)
{
    fleet->references++;
    return fleet;
}

void fleet_release(struct fleet *fleet)
{
    if (--fleet->references == 0)
        free(fleet);
}

static void take_news(struct worker *control, const struct task *task)
{
    struct fleet *fleet = task->subject;
    (void)control;
    fleet->has_news = false;
    if (fleet->coordinator)
        fleet->on_news(fleet->coordinator);
    fleet_release(fleet);
}

void fleet_report(struct fleet *fleet)
{
    if (!atomic_exchange(&fleet->has_news, true))
        worker_post(fleet->control, (struct task){.run = take_news, .subject = fleet_retain(fleet)});
}
