#include "backend/trial.h"

#include "backend/match.h"
#include "base/log.h"
#include "protocol/stats.h"

#define LACKING_FOR (2 * SECOND)
#define REFUSAL SLICE("SERVER_ERROR a server in this pool does not support this command\r\n")
#define META_SERVER (UINT64_C(1) << COMMAND_MN)

static uint64_t bit_of(const struct op *op)
{
    unsigned command = op->sent_as;
    return UINT64_C(1) << (command == COMMAND_STATS ? COMMAND_COUNT + stats_section_named(op_key(op))
                                                    : command);
}

static bool is_untried(const struct trial *trial, const struct op *op)
{
    return trial_concerns(op->sent_as) && !(trial->passed & bit_of(op));
}

void trial_note(struct trial *trial, const struct op *op)
{
    trial->is_needed |= is_untried(trial, op);
}

static void drop_output_until(struct connection *connection, uint64_t end)
{
    buffer_consume(&connection->output, end - connection->sent);
    connection->sent = end;
}

static void answer_with_refusal(struct connection *connection)
{
    struct reply refusal = reply_made(REPLY_SERVER_ERROR, REFUSAL);
    counter_add(&connection->counters->failed[FAILURE_UNSUPPORTED], 1);
    struct op *op = op_queue_take(&connection->ops);
    op->skipped = true;
    op_return(op, connection, &refusal);
}

bool trial_answer_skipped(struct connection *connection)
{
    uint32_t before = connection->trial.skipped;
    while (connection->trial.skipped > 0 && !connection->awaits_end &&
           op_queue_at(&connection->ops, 0)->skipped) {
        connection->trial.skipped--;
        answer_with_refusal(connection);
    }
    return connection->trial.skipped < before;
}

static void begin(struct connection *connection, const struct op *op)
{
    if (op->sent_as == COMMAND_MS && !(connection->trial.passed & META_SERVER)) {
        connection->trial.step = TRIAL_ASKED_MN;
        connection_interject(connection, SLICE("mn\r\n"));
    } else {
        connection->trial.step = TRIAL_SENT;
        connection_send_until(connection, connection_end_of(connection, 0));
    }
}

static bool is_lacking(const struct connection *connection, const struct op *op)
{
    return connection->trial.lacking & bit_of(op) &&
           connection->worker->now < connection->trial.lacking_until;
}

static void send_up_to_next_trial(struct connection *connection)
{
    for (size_t i = 0; i < op_queue_length(&connection->ops); i++) {
        struct op *op = op_queue_at(&connection->ops, i);
        if (op->offset < connection->sent || !is_untried(&connection->trial, op))
            continue;
        if (!connection_send_until(connection, op->offset))
            return;
        if (!is_lacking(connection, op)) {
            if (i == 0 && !connection->awaits_end)
                begin(connection, op);
            return;
        }
        drop_output_until(connection, connection_end_of(connection, i));
        op->skipped = true;
        connection->trial.skipped++;
    }
    connection->trial.is_needed = false;
    connection_send_until(connection, connection->sent + buffer_length(&connection->output));
}

void trial_send(struct connection *connection)
{
    if (connection->trial.step == TRIAL_HUNG_UP) {
        connection->trial.step = TRIAL_ASKED_VERSION;
        connection_interject(connection, SLICE("version\r\n"));
    } else if (connection->trial.step == TRIAL_SENT) {
        connection_send_until(connection, connection_end_of(connection, 0));
    } else if (connection->trial.step == TRIAL_NONE) {
        send_up_to_next_trial(connection);
        if (trial_answer_skipped(connection))
            connection_mark_dirty(connection);
    }
}

/* One refusal is not remembered as a lack, since a connection can also just happen to end. */
static bool refuse(struct connection *connection, enum trial_step next)
{
    struct trial *trial = &connection->trial;
    const struct op *op = op_queue_at(&connection->ops, 0);
    if (connection->worker->now >= trial->lacking_until) {
        trial->lacking = 0;
        trial->lacking_until = connection->worker->now + LACKING_FOR;
    }
    trial->lacking |= trial->refused & bit_of(op);
    trial->refused |= bit_of(op);
    trial->step = next;
    log_info(SERVER_FORMAT "does not support %s", connection->settings->name,
             server_label(connection->server).name, commands[op->sent_as].name.data);
    drop_output_until(connection, connection_end_of(connection, 0));
    answer_with_refusal(connection);
    return true;
}

static bool judge(struct connection *connection, const struct reply *reply, struct slice *input)
{
    struct trial *trial = &connection->trial;
    const struct op *op = op_queue_at(&connection->ops, 0);
    if (trial->step == TRIAL_ASKED_VERSION) {
        *input = slice_skip(*input, reply->bytes.length);
        return reply->code == REPLY_VERSION && input->length == 0 && refuse(connection, TRIAL_NONE);
    }
    if (slice_starts_with(reply->bytes, REPLY_TOO_MANY_CONNECTIONS))
        return false;
    if (trial->step == TRIAL_ASKED_MN ||
        (reply_is_error(reply) && !command_accepts(op->sent_as, reply->code)))
        return reply_is_error(reply) && refuse(connection, TRIAL_SPOILED);
    trial->step = TRIAL_NONE;
    if (!reply_is_error(reply)) {
        trial->passed |= bit_of(op) | (commands[op->sent_as].syntax == SYNTAX_META ? META_SERVER : 0);
        trial->refused &= ~bit_of(op);
    } else if (reply->code == REPLY_CLIENT_ERROR) { /* an ordinary result, or how this server says ERROR */
        trial->step = TRIAL_SPOILED;
        drop_output_until(connection, connection_end_of(connection, 0));
        *input = reply->bytes;
    }
    return match_replies(connection, input);
}

bool trial_match(struct connection *connection, struct slice *input)
{
    if (connection->trial.step == TRIAL_ASKED_MN && slice_equals(*input, SLICE("MN\r\n"))) {
        connection->trial.passed |= META_SERVER;
        connection->trial.step = TRIAL_NONE;
        input->length = 0;
        return true;
    }
    struct reply reply;
    enum reply_status status = reply_read(*input, &reply);
    connection->needed = status == REPLY_PARTIAL ? reply.bytes.length : 0;
    return status == REPLY_PARTIAL || (status == REPLY_WHOLE && judge(connection, &reply, input));
}

bool trial_excuses_hang_up(struct connection *connection)
{
    if ((connection->trial.step != TRIAL_SENT && connection->trial.step != TRIAL_ASKED_MN) ||
        buffer_length(&connection->input) > 0)
        return false;
    connection->trial.step = TRIAL_HUNG_UP;
    return true;
}
