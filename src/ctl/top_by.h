/* mcringctl top --by: who causes the traffic. */
#pragma once

#include "ctl/subcommand.h"

#define CLEAR_SCREEN "\033[H\033[J"

/* `interval` is in milliseconds, and a `count` of 0 sets no limit. Returns the exit status. */
int top_by(const struct arguments *arguments, uint32_t interval, uint32_t count);
