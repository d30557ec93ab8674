/* Names as people type them: letter case never matters, and '-' is the same as '_'. */
#pragma once

#include <stdbool.h>

/* Start from {.typed = text}, and offer each known name. */
struct suggestion {
    const char *typed;
    const char *best; /* NULL while no name is close */
    unsigned distance;
};

bool spelling_matches(const char *typed, const char *name);
void spelling_offer(struct suggestion *suggestion, const char *name);
