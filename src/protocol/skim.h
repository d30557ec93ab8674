/* Follows a line that is too long to hold, for the two things that keep its client in step: whether a value
 * comes after it, and whether it asks for no reply. */
#pragma once

#include "protocol/command.h"

struct skim {
    int32_t value_length; /* or NO_VALUE */
    enum command command;
    bool quiet;
    uint8_t words, word_length; /* both stop counting at their limits */
    char word[24];              /* the start of the latest */
};

void skim_begin(struct skim *skim);
/* Takes bytes off `input` up to the end of the line, and returns whether that came. */
bool skim_line(struct skim *skim, struct slice *input);
