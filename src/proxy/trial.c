#include "proxy/trial.h"

#include "base/log.h"
#include "protocol/stats.h"
#include "proxy/match.h"
#include "proxy/outcome.h"

#define LACKING_FOR (2 * SECOND)
#define REFUSAL SLICE("SERVER_ERROR a server in this pool does not support this command\r\n")
#define META_SERVER (UINT64_C(1) << COMMAND_MN)

static uint64_t bit_of(const struct slot *slot)
{
    unsigned command = slot->form.command;
    return UINT64_C(1) << (command == COMMAND_STATS ? COMMAND_COUNT + stats_section_named(slot_key(slot))
                                                    : command);
}

static bool is_untried(const struct trial *trial, const struct slot *slot)
{
    return trial_concerns(slot->form.command) && !(trial->passed & bit_of(slot));
}

void trial_note(struct trial *trial, const struct slot *slot)
{
    trial->is_needed |= is_untried(trial, slot);
}

/* Where the command of the link's `index`th slot ends. */
static uint64_t end_of(const struct link *link, size_t index)
{
    return index + 1 < convoy_length(&link->slots) ? convoy_at(&link->slots, index + 1)->offset
                                                   : link->sent + buffer_length(&link->output);
}

static void drop_output_until(struct link *link, uint64_t end)
{
    buffer_consume(&link->output, end - link->sent);
    link->sent = end;
}

static void answer_with_refusal(struct link *link)
{
    struct reply refusal = reply_made(REPLY_SERVER_ERROR, REFUSAL);
    counter_add(&link->counters->failed[FAILURE_UNSUPPORTED], 1);
    outcome_replied(link, convoy_take(&link->slots), &refusal);
}

bool trial_answer_skipped(struct link *link)
{
    uint32_t before = link->trial.skipped;
    while (link->trial.skipped > 0 && !link->awaits_end && convoy_at(&link->slots, 0)->skipped) {
        link->trial.skipped--;
        answer_with_refusal(link);
    }
    return link->trial.skipped < before;
}

static void begin(struct link *link, const struct slot *slot)
{
    if (slot->form.command == COMMAND_MS && !(link->trial.passed & META_SERVER)) {
        link->trial.step = TRIAL_ASKED_MN;
        link_interject(link, SLICE("mn\r\n"));
    } else {
        link->trial.step = TRIAL_SENT;
        link_send_until(link, end_of(link, 0));
    }
}

/* What follows a scrub counts on it, so it is never skipped. */
static bool is_lacking(const struct link *link, const struct slot *slot)
{
    return link->trial.lacking & bit_of(slot) && link->worker->now < link->trial.lacking_until &&
           slot->purpose != PURPOSE_SCRUB;
}

static void send_up_to_next_trial(struct link *link)
{
    for (size_t i = 0; i < convoy_length(&link->slots); i++) {
        struct slot *slot = convoy_at(&link->slots, i);
        if (slot->offset < link->sent || !is_untried(&link->trial, slot))
            continue;
        if (!link_send_until(link, slot->offset))
            return;
        if (!is_lacking(link, slot)) {
            if (i == 0 && !link->awaits_end)
                begin(link, slot);
            return;
        }
        drop_output_until(link, end_of(link, i));
        slot->skipped = true;
        link->trial.skipped++;
    }
    link->trial.is_needed = false;
    link_send_until(link, link->sent + buffer_length(&link->output));
}

void trial_send(struct link *link)
{
    if (link->trial.step == TRIAL_HUNG_UP) {
        link->trial.step = TRIAL_ASKED_VERSION;
        link_interject(link, SLICE("version\r\n"));
    } else if (link->trial.step == TRIAL_SENT) {
        link_send_until(link, end_of(link, 0));
    } else if (link->trial.step == TRIAL_NONE) {
        send_up_to_next_trial(link);
        if (trial_answer_skipped(link))
            link_mark_dirty(link);
    }
}

/* One refusal is not remembered as a lack, since a connection can also just happen to end. */
static bool refuse(struct link *link, enum trial_step next)
{
    struct trial *trial = &link->trial;
    const struct slot *slot = convoy_at(&link->slots, 0);
    if (slot->purpose == PURPOSE_SCRUB) {
        trial->step = TRIAL_FAILED;
        return false;
    }
    if (link->worker->now >= trial->lacking_until) {
        trial->lacking = 0;
        trial->lacking_until = link->worker->now + LACKING_FOR;
    }
    trial->lacking |= trial->refused & bit_of(slot);
    trial->refused |= bit_of(slot);
    trial->step = next;
    log_info(SERVER_FORMAT "does not support %s", SERVER_ARGUMENTS(link->pool, link->server),
             commands[slot->form.command].name.data);
    drop_output_until(link, end_of(link, 0));
    answer_with_refusal(link);
    return true;
}

static bool judge(struct link *link, const struct reply *reply, struct slice *input)
{
    struct trial *trial = &link->trial;
    const struct slot *slot = convoy_at(&link->slots, 0);
    if (trial->step == TRIAL_ASKED_VERSION) {
        *input = slice_skip(*input, reply->bytes.length);
        return reply->code == REPLY_VERSION && input->length == 0 && refuse(link, TRIAL_NONE);
    }
    if (slice_starts_with(reply->bytes, SLICE("ERROR Too many open connections")))
        return false;
    if (trial->step == TRIAL_ASKED_MN ||
        (reply_is_error(reply) && !command_accepts(slot->form.command, reply->code)))
        return reply_is_error(reply) && refuse(link, TRIAL_SPOILED);
    trial->step = TRIAL_NONE;
    if (!reply_is_error(reply)) {
        trial->passed |=
            bit_of(slot) | (commands[slot->form.command].syntax == SYNTAX_META ? META_SERVER : 0);
        trial->refused &= ~bit_of(slot);
    } else if (reply->code == REPLY_CLIENT_ERROR) { /* an ordinary result, or how this server says ERROR */
        trial->step = TRIAL_SPOILED;
        drop_output_until(link, end_of(link, 0));
        *input = reply->bytes;
    }
    return match_replies(link, input);
}

bool trial_match(struct link *link, struct slice *input)
{
    if (link->trial.step == TRIAL_ASKED_MN && slice_equals(*input, SLICE("MN\r\n"))) {
        link->trial.passed |= META_SERVER;
        link->trial.step = TRIAL_NONE;
        input->length = 0;
        return true;
    }
    struct reply reply;
    enum reply_status status = reply_read(*input, &reply);
    link->needed = status == REPLY_PARTIAL ? reply.bytes.length : 0;
    return status == REPLY_PARTIAL || (status == REPLY_WHOLE && judge(link, &reply, input));
}

bool trial_excuses_hang_up(struct link *link)
{
    if ((link->trial.step != TRIAL_SENT && link->trial.step != TRIAL_ASKED_MN) ||
        buffer_length(&link->input) > 0)
        return false;
    link->trial.step = TRIAL_HUNG_UP;
    return true;
}
