#include "proxy/mirror.h"

#include "fleet/fan.h"
#include "fleet/route.h"
#include "protocol/cas.h"
#include "protocol/item.h"
#include "proxy/dispatch.h"
#include "proxy/outcome.h"
#include "proxy/spares.h"

enum { NO_LEG = 2 * REPLICAS_MAX, ATTEMPTS_MAX = 8 };

struct mirror {
    struct claim claim;
    struct worker *worker;
    struct pool *pool;
    struct slot *slot; /* the client's, which keeps the request */
    struct fan fan;
    enum { STEP_SURVEY, STEP_DECIDE, STEP_FETCH, STEP_SPREAD } step;
    uint32_t pending;
    /* A bit for each leg. */
    uint32_t lost, holders, written;
    uint32_t decider;
    bool may_have_run, changed;
    enum failure failure;
    uint8_t attempts;
    struct buffer answer, fetched; /* replies, as they came */
    uint32_t answerer, answer_rank;
    uint64_t held; /* its part of the client's copies */
};

static void advance(struct mirror *mirror);

static void count_held(struct mirror *mirror, uint64_t held)
{
    mirror->slot->client->queue.copies += held - mirror->held;
    mirror->held = held;
    client_mark_dirty(mirror->slot->client);
}

static uint32_t bit(uint32_t leg)
{
    return 1U << leg;
}

static uint32_t first_of(uint32_t legs)
{
    return legs == 0 ? NO_LEG : (uint32_t)__builtin_ctz(legs);
}

static uint32_t live_legs(const struct mirror *mirror)
{
    return (bit(mirror->claim.legs.count) - 1) & ~mirror->lost;
}

static uint32_t live_targets(const struct mirror *mirror)
{
    return (bit(mirror->fan.targets) - 1) & ~mirror->lost;
}

static uint32_t leg_of(const struct mirror *mirror, const struct server *server)
{
    uint32_t leg = 0;
    while (mirror->claim.legs.servers[leg] != server)
        leg++;
    return leg;
}

/* Takes a step: the request goes to each of the legs, and advance() follows when all have replied. */
static void send_to(struct mirror *mirror, uint32_t legs, const struct request *request)
{
    struct worker *worker = mirror->worker;
    if (worker->exiting)
        mirror->lost |= legs;
    for (uint32_t leg = 0; !worker->exiting && leg < mirror->claim.legs.count; leg++) {
        if (!(legs & bit(leg)))
            continue;
        struct server *server = mirror->claim.legs.servers[leg];
        struct slot *slot = spares_take_slot(worker, PURPOSE_MIRROR, &request->form, request->key);
        slot->mirror = mirror;
        if (request->form.writes)
            route_begin_write(server, worker->index);
        link_send(link_to(worker, mirror->pool, server), slot, request);
        mirror->pending++;
    }
    if (mirror->pending == 0)
        advance(mirror);
}

static void decide(struct mirror *mirror)
{
    uint32_t candidates = live_targets(mirror);
    struct request request = *mirror->slot->kept;
    mirror->step = STEP_DECIDE;
    mirror->decider = first_of(candidates & mirror->holders ? candidates & mirror->holders : candidates);
    if (mirror->decider != NO_LEG)
        cas_untag_request(&request, mirror->claim.legs.servers[mirror->decider]->cas_tag);
    send_to(mirror, candidates & bit(mirror->decider), &request);
}

static void begin(struct mirror *mirror)
{
    struct worker *worker = mirror->worker;
    struct fan *fan = &mirror->fan;
    fan_open(mirror->pool, &mirror->claim, fan, worker->index, worker->now);
    mirror->lost = mirror->holders = 0;
    mirror->answerer = mirror->decider = NO_LEG;
    mirror->attempts++;
    for (uint32_t leg = 0; !worker->exiting && leg < mirror->claim.legs.count; leg++)
        if (fan->scrubs & bit(leg))
            dispatch_scrub(link_to(worker, mirror->pool, mirror->claim.legs.servers[leg]), mirror->claim.key,
                           fan->generation);
    if (!mirror->claim.derives) {
        mirror->step = STEP_SPREAD;
        send_to(mirror, live_legs(mirror), mirror->slot->kept);
    } else if (fan->targets > 1) { /* the first may have come back empty */
        struct request check;
        item_begin_check(&check, mirror->claim.key);
        mirror->step = STEP_SURVEY;
        send_to(mirror, live_targets(mirror), &check);
    } else {
        decide(mirror);
    }
}

/* With nothing fetched, the others are rid of the item. */
static void spread_result(struct mirror *mirror)
{
    struct request request;
    struct reply fetched;
    if (reply_read(buffer_bytes(&mirror->fetched), &fetched) != REPLY_WHOLE ||
        !item_begin_store(&request, mirror->claim.key, &fetched, true, time(NULL)))
        request_begin_delete(&request, mirror->claim.key);
    mirror->step = STEP_SPREAD;
    send_to(mirror, live_legs(mirror) & ~bit(mirror->decider), &request);
}

static void fetch_result(struct mirror *mirror)
{
    struct request fetch;
    item_begin_fetch(&fetch, mirror->claim.key);
    mirror->step = STEP_FETCH;
    send_to(mirror, item_is_delicate(mirror->slot->kept) ? 0 : bit(mirror->decider), &fetch);
}

static void finish(struct mirror *mirror)
{
    struct worker *worker = mirror->worker;
    struct reply reply;
    bool answered = mirror->answerer != NO_LEG;
    struct server *answerer = answered ? server_retain(mirror->claim.legs.servers[mirror->answerer]) : NULL;
    uint32_t missed = mirror->changed ? (bit(mirror->claim.legs.count) - 1) & ~mirror->written : 0;
    count_held(mirror, 0);
    fan_close(mirror->pool, &mirror->claim, missed, worker->now);
    if (answered && reply_read(buffer_bytes(&mirror->answer), &reply) != REPLY_WHOLE)
        reply = reply_made(REPLY_MISS, SLICE(""));
    if (answered)
        outcome_answer(mirror->slot, answerer, &reply);
    else
        outcome_give_up(mirror->slot, mirror->failure);
    server_release(answerer);
    buffer_free(&mirror->answer);
    buffer_free(&mirror->fetched);
    free(mirror);
}

/* Servers that refused the connection are soon ejected, and others then take their place. */
static bool may_begin_again(const struct mirror *mirror)
{
    return mirror->answerer == NO_LEG && !mirror->may_have_run && mirror->lost != 0 &&
           mirror->failure != FAILURE_TIMEOUT && mirror->failure != FAILURE_MEMORY &&
           mirror->attempts < ATTEMPTS_MAX && !mirror->worker->exiting;
}

static void advance(struct mirror *mirror)
{
    bool undecided = mirror->step == STEP_DECIDE && mirror->answerer == NO_LEG && !mirror->may_have_run;
    if ((mirror->step == STEP_SURVEY || undecided) && live_targets(mirror) != 0)
        decide(mirror);
    else if (mirror->step == STEP_DECIDE && mirror->changed && live_legs(mirror) != bit(mirror->decider))
        fetch_result(mirror);
    else if (mirror->step == STEP_FETCH)
        spread_result(mirror);
    else if (may_begin_again(mirror))
        begin(mirror);
    else
        finish(mirror);
}

/* Of the targets' replies to one command, the client hears the first that found the item. */
static void consider_answer(struct mirror *mirror, uint32_t leg, const struct reply *reply)
{
    bool missing = reply->code == REPLY_NOT_FOUND || reply->code == REPLY_NF || reply->code == REPLY_EN ||
                   reply->code == REPLY_MISS;
    uint32_t rank = (reply_is_error(reply) ? 2 : missing) * NO_LEG + leg;
    if (leg >= mirror->fan.targets || (mirror->answerer != NO_LEG && rank > mirror->answer_rank))
        return;
    mirror->answerer = leg;
    mirror->answer_rank = rank;
    buffer_consume(&mirror->answer, buffer_length(&mirror->answer));
    buffer_append(&mirror->answer, reply->bytes);
    count_held(mirror, mirror->held + reply->bytes.length);
}

void mirror_replied(struct mirror *mirror, const struct server *server, const struct reply *reply)
{
    uint32_t leg = leg_of(mirror, server);
    switch (mirror->step) {
    case STEP_SURVEY:
        mirror->holders |= item_is_there(reply) ? bit(leg) : 0;
        break;
    case STEP_DECIDE:
        consider_answer(mirror, leg, reply);
        mirror->changed = item_changed(mirror->slot->kept, reply);
        mirror->written = bit(leg);
        break;
    case STEP_FETCH:
        buffer_append(&mirror->fetched, reply->bytes);
        count_held(mirror, mirror->held + reply->bytes.length);
        break;
    case STEP_SPREAD:
        if (!mirror->claim.derives)
            consider_answer(mirror, leg, reply);
        mirror->written |= reply_is_error(reply) ? 0 : bit(leg);
        mirror->changed |= !reply_is_error(reply);
        mirror->may_have_run = true;
        break;
    }
    if (--mirror->pending == 0)
        advance(mirror);
}

void mirror_failed(struct mirror *mirror, const struct server *server, enum failure failure,
                   bool may_have_run)
{
    mirror->lost |= bit(leg_of(mirror, server));
    mirror->failure = failure;
    mirror->may_have_run |= may_have_run && mirror->step != STEP_SURVEY;
    if (--mirror->pending == 0)
        advance(mirror);
}

static void resume(struct worker *worker, const struct errand *errand)
{
    (void)worker;
    begin(errand->subject);
}

static void on_granted(struct claim *claim)
{
    struct mirror *mirror = CONTAINER_OF(claim, struct mirror, claim);
    worker_post(mirror->worker, (struct errand){.run = resume, .subject = mirror});
}

void mirror_start(struct slot *slot, const struct request *request)
{
    struct mirror *mirror = memory_allocate(sizeof *mirror);
    slot->kept = request_copy(request);
    *mirror = (struct mirror){
        .claim = {.key = slot->kept->key, .derives = item_decides(request), .granted = on_granted},
        .worker = slot->client->worker,
        .pool = slot->client->pool,
        .slot = slot,
        .failure = FAILURE_UNREACHABLE,
    };
    count_held(mirror, sizeof *mirror + sizeof *request + request->value.length);
    if (fan_claim(mirror->pool, &mirror->claim))
        begin(mirror);
}
