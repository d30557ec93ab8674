/* What split.c, split_read.c and split_write.c share. */
#pragma once

#include "routing/piece_run.h"
#include "routing/split.h"

/* One client's command, on its way through several steps. Each step is one op on the client's key. */
struct split {
    struct parent parent;
    struct op *op;
    struct request *request;
    void (*on_reply)(struct split *split, const struct reply *reply);
    struct buffer kept; /* a reply that is to be the answer */
    struct piece_run run;
};

void split_begin(struct split *split, struct router *router, struct op *op, const struct request *request);
void split_send(struct split *split, const struct request *request,
                void (*on_reply)(struct split *split, const struct reply *reply));
/* Asks for the item's value, flags and token. */
void split_look(struct split *split, void (*on_reply)(struct split *split, const struct reply *reply));
void split_keep(struct split *split, const struct reply *reply);
struct reply split_kept(const struct split *split);
/* Ends the op, and frees what `split` points to, which must be the start of its allocation. */
void split_end(struct split *split, const struct reply *reply);

bool split_is_head(const struct reply *reply);
/* For a reply with a value. A head that cannot be read is none. */
MUST_CHECK bool split_find_head(const struct split *split, const struct reply *reply,
                                struct found_head *found);

/* For commands that read, touch or measure the item. */
void split_read_start(struct router *router, struct op *op, const struct request *request,
                      const struct split_asker *asker);
/* For those that remove it, with a `piece_length` of 0, or store a value in pieces of that length. */
void split_write_start(struct router *router, struct op *op, const struct request *request,
                       uint32_t piece_length);
