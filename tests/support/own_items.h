/* The proxy keeps items of its own on every server, under `mcring:`. A scripted server passes the commands
 * for those to a real one, so that its script need only deal with what the test is about. */
#pragma once

#include "base/buffer.h"

struct own_items {
    int socket;
};

/* Starts the real server. Its CAS tokens will be above `last_token`. */
struct own_items own_items_start(unsigned last_token);

/* The first command of the input, with its value. It is empty until all of that has come. */
struct slice first_command(struct slice input);
bool names_own_item(struct slice command);
/* Adds the real server's reply to `out`. It may be called from any one thread. */
void own_items_answer(struct own_items items, struct slice command, struct buffer *out);
