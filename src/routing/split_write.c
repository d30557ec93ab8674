/*     store the pieces -> look for an old head -> send the command -> delete the pieces that lost
 *
 * A delete starts at the look. Until the command, no reader knows of the new pieces. */
#include "protocol/classic.h"
#include "protocol/item.h"
#include "protocol/meta.h"
#include "protocol/reword.h"
#include "routing/split_steps.h"

#include <unistd.h>

struct split_write {
    struct split split;
    bool stores, has_old;
    struct head old;
};

static struct split_write *write_of(struct split *split)
{
    return CONTAINER_OF(split, struct split_write, split);
}

static void answer(struct piece_run *run)
{
    struct split *split = CONTAINER_OF(run, struct split, run);
    struct reply reply = split_kept(split);
    split_end(split, &reply);
}

static void take_outcome(struct split *split, const struct reply *reply)
{
    const struct split_write *write = write_of(split);
    bool succeeded = reply->code == REPLY_STORED || reply->code == REPLY_DELETED || reply->code == REPLY_HD;
    if (write->stores && reply->code == REPLY_HD)
        reword_item_line(&split->kept, reply, (struct reworded_item){.length = split->run.head.length});
    else
        split_keep(split, reply);
    if (succeeded)
        split->run.head = write->old;
    if (succeeded ? write->has_old : write->stores)
        piece_run_start(&split->run, PIECES_DELETE, answer);
    else
        answer(&split->run);
}

static void mark_as_head(struct request *request)
{
    request->flags = HEAD_FLAGS;
    for (size_t i = 0; i < request->meta_count; i++)
        if (request->meta[i].letter == 'F')
            request->meta[i].number = HEAD_FLAGS;
    if (request->form.command == COMMAND_MS && !meta_find(request, 'F'))
        meta_add(request, 'F', HEAD_FLAGS);
}

static void send_command(struct split *split, const struct reply *looked)
{
    struct split_write *write = write_of(split);
    struct request request = *split->request;
    struct found_head found;
    char room[HEAD_MAX];
    write->has_old = split_find_head(split, looked, &found);
    if (write->has_old)
        write->old = found.head;
    if (write->stores) {
        request.value = pieces_write_head(room, &split->run.head, request.key);
        mark_as_head(&request);
    }
    split_send(split, &request, take_outcome);
}

static void delete_own_pieces(struct split *split, const struct reply *reply)
{
    (void)reply;
    piece_run_start(&split->run, PIECES_DELETE, answer);
}

static void on_stored(struct piece_run *run)
{
    struct split *split = CONTAINER_OF(run, struct split, run);
    if (!run->failed) {
        split_look(split, send_command);
        return;
    }
    buffer_append(&split->kept, buffer_bytes(&run->refusal));
    struct request drop;
    request_begin_delete(&drop, split->request->key);
    if (classic_is_set(split->request) && !item_decides(split->request))
        split_send(split, &drop, delete_own_pieces); /* as memcached drops the old value when a set fails */
    else
        delete_own_pieces(split, NULL);
}

void split_write_start(struct router *router, struct op *op, const struct request *request,
                       uint32_t piece_length)
{
    struct split_write *write = memory_zeroed(1, sizeof *write);
    struct split *split = &write->split;
    split_begin(split, router, op, request);
    write->stores = piece_length > 0;
    if (!write->stores) {
        split_look(split, send_command);
        return;
    }
    const struct meta_flag *flags = meta_find(request, 'F'), *expiry = meta_find(request, 'T');
    bool is_meta = request->form.command == COMMAND_MS;
    split->run.head = (struct head){.flags = !is_meta ? request->flags
                                             : flags  ? (uint32_t)flags->number
                                                      : 0,
                                    .length = (uint32_t)request->value.length,
                                    .piece_length = piece_length,
                                    .checksum = pieces_checksum(request->value)};
    INVARIANT(getentropy(split->run.head.id, sizeof split->run.head.id) == 0);
    split->run.expiry = !is_meta ? request->expiry : expiry ? meta_expiry(expiry) : 0;
    split->run.source = split->request->value.data;
    piece_run_start(&split->run, PIECES_STORE, on_stored);
}
