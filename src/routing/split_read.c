/*     send the command -> [look at the head] -> [touch the pieces] -> [wait for the client, fetch the pieces]
 *
 * If a piece is missing, the value has either been replaced meanwhile or is lost. In the second case its head
 * is deleted, so that an `add` can succeed. Either way the command is sent again. */
#include "protocol/cas.h"
#include "protocol/item.h"
#include "protocol/meta.h"
#include "protocol/reword.h"
#include "routing/split_steps.h"

enum { ATTEMPTS_MAX = 3 };
/* A command may expire the head and still be owed the value. The pieces then stay for this many seconds. */
enum { LAST_READ_WITHIN = 60 };

struct split_read {
    struct split split;
    struct split_asker asker;
    LIST_ENTRY(split_read) in_queue;
    uint32_t attempts;
    bool has_looked_first;   /* and found the head, as the command will leave none to look at */
    struct found_head found; /* its slices last only if the kept reply has the value */
    struct buffer answer;
};

static void send_command(struct split *split, const struct reply *unused);

static struct split_read *read_of(struct split *split)
{
    return CONTAINER_OF(split, struct split_read, split);
}

static bool has_value(const struct reply *reply)
{
    return reply->code == REPLY_VALUE || reply->code == REPLY_VA;
}

static void end_with(struct split_read *read, struct reply reply)
{
    struct buffer answer = read->answer;
    if (buffer_length(&answer) > 0 && reply_read(buffer_bytes(&answer), &reply) != REPLY_WHOLE)
        reply = reply_made(REPLY_MISS, SLICE(""));
    split_end(&read->split, &reply);
    buffer_free(&answer);
}

static void miss(struct split_read *read)
{
    end_with(read, reply_made(REPLY_MISS, SLICE("")));
}

static void begin_answer(struct split_read *read, const struct reply *reply)
{
    const struct found_head *found = &read->found;
    reword_item_line(&read->answer, reply,
                     (struct reworded_item){found->head.flags, meta_find(read->split.request, 'f') != NULL,
                                            found->before.length + found->head.length + found->after.length});
}

static void delete_if_lost(struct split *split, const struct reply *reply)
{
    struct found_head found;
    struct request clear;
    uint64_t token;
    if (!split_is_head(reply) || !cas_token(reply, &token) ||
        (split_find_head(split, reply, &found) &&
         memcmp(found.head.id, split->run.head.id, sizeof found.head.id) != 0)) {
        send_command(split, NULL);
        return;
    }
    item_begin_clear(&clear, split->request->key, token, split->run.router->table->oldest_version);
    split_send(split, &clear, send_command);
}

static void on_fetched(struct piece_run *run)
{
    struct split_read *read = read_of(CONTAINER_OF(run, struct split, run));
    struct slice value = {run->target, run->head.length};
    if (run->target)
        read->asker.queue->bytes -= value.length;
    if (run->failed || (run->target && pieces_checksum(value) != run->head.checksum)) {
        buffer_free(&read->answer);
        split_look(&read->split, delete_if_lost);
        return;
    }
    if (run->target)
        buffer_commit(&read->answer,
                      slice_write(slice_write(run->target + value.length, read->found.after), SLICE("\r\n")));
    end_with(read, reply_made(REPLY_HD, SLICE("HD\r\n")));
}

static void gather(struct split_read *read)
{
    struct piece_run *run = &read->split.run;
    struct reply reply = split_kept(&read->split);
    begin_answer(read, &reply);
    buffer_append(&read->answer, read->found.before);
    run->target = buffer_reserve(&read->answer, run->head.length + read->found.after.length + strlen("\r\n"));
    read->asker.queue->bytes += run->head.length;
    piece_run_start(run, PIECES_FETCH, on_fetched);
}

static void on_touched(struct piece_run *run)
{
    struct split_read *read = read_of(CONTAINER_OF(run, struct split, run));
    struct reply reply = split_kept(&read->split);
    if (!has_value(&reply)) {
        if (reply.code == REPLY_HD)
            begin_answer(read, &reply);
        end_with(read, reply);
    } else if (read->asker.queue) {
        LIST_INSERT_HEAD(&read->asker.queue->waiting, read, in_queue);
        read->asker.on_waiting(read->asker.op);
    } else {
        piece_run_start(run, PIECES_FETCH, on_fetched);
    }
}

static int32_t expiry_of(const struct request *request)
{
    const struct meta_flag *flag = meta_find(request, 'T');
    return flag ? meta_expiry(flag) : request->expiry;
}

static bool touches(const struct request *request)
{
    enum command command = request->form.command;
    return command == COMMAND_MG ? meta_find(request, 'T') != NULL
                                 : request->form.writes && command != COMMAND_MS;
}

static bool expires_at_once(const struct request *request)
{
    return touches(request) && expiry_of(request) != 0 &&
           request_time_left(expiry_of(request), time(NULL)) <= 0;
}

static void touch_pieces(struct split *split)
{
    struct reply reply = split_kept(split);
    split->run.head = read_of(split)->found.head;
    split->run.expiry =
        has_value(&reply) && expires_at_once(split->request) ? LAST_READ_WITHIN : expiry_of(split->request);
    if (touches(split->request))
        piece_run_start(&split->run, PIECES_TOUCH, on_touched);
    else
        on_touched(&split->run);
}

static void follow_head(struct split *split, const struct reply *reply)
{
    if (split_find_head(split, reply, &read_of(split)->found))
        touch_pieces(split);
    else if (command_reads(split->request->form.command))
        split_look(split, delete_if_lost);
    else
        end_with(read_of(split), split_kept(split));
}

/* Takes out the flags of an `mg` that did not ask for them. */
static void pass_on(struct split_read *read, const struct reply *reply)
{
    const struct request *request = read->split.request;
    struct slice rest = reply->arguments, word;
    uint32_t flags;
    if (request->form.command == COMMAND_MG && !meta_find(request, 'f') && reword_find_flags(reply, &flags)) {
        while ((word = slice_take_word(&rest)).data[0] != 'f')
            continue;
        buffer_append(&read->answer, slice_between(reply->bytes.data, word.data - 1));
        buffer_append(&read->answer, slice_between(slice_end(word), slice_end(reply->bytes)));
    }
    end_with(read, *reply);
}

static void take_reply(struct split *split, const struct reply *reply)
{
    bool may_be_head = command_reads(split->request->form.command)
                           ? split_is_head(reply)
                           : reply->code == REPLY_TOUCHED || reply->code == REPLY_HD;
    if (!may_be_head) {
        pass_on(read_of(split), reply);
        return;
    }
    split_keep(split, reply);
    struct reply kept = split_kept(split);
    if (has_value(&kept))
        follow_head(split, &kept);
    else if (read_of(split)->has_looked_first)
        touch_pieces(split);
    else
        split_look(split, follow_head);
}

static void send_command(struct split *split, const struct reply *unused)
{
    struct request request = *split->request;
    (void)unused;
    if (request.form.command == COMMAND_MG && !meta_find(&request, 'f'))
        meta_add(&request, 'f', 0);
    if (read_of(split)->attempts++ < ATTEMPTS_MAX)
        split_send(split, &request, take_reply);
    else
        miss(read_of(split));
}

static void take_first_look(struct split *split, const struct reply *reply)
{
    read_of(split)->has_looked_first = split_find_head(split, reply, &read_of(split)->found);
    send_command(split, NULL);
}

void split_read_start(struct router *router, struct op *op, const struct request *request,
                      const struct split_asker *asker)
{
    struct split_read *read = memory_zeroed(1, sizeof *read);
    split_begin(&read->split, router, op, request);
    if (asker)
        read->asker = *asker;
    if (expires_at_once(request))
        split_look(&read->split, take_first_look);
    else
        send_command(&read->split, NULL);
}

void split_queue_resume(struct split_queue *queue, const struct op *op)
{
    struct split_read *read;
    LIST_FOREACH (read, &queue->waiting, in_queue) {
        if (read->asker.op == op) {
            LIST_REMOVE(read, in_queue);
            gather(read);
            return;
        }
    }
}

void split_queue_abandon(struct split_queue *queue)
{
    for (struct split_read *read; (read = LIST_FIRST(&queue->waiting));) {
        LIST_REMOVE(read, in_queue);
        miss(read);
    }
}
