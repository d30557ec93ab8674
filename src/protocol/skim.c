#include "protocol/skim.h"

#include "protocol/field.h"

void skim_begin(struct skim *skim)
{
    *skim = (struct skim){.value_length = NO_VALUE, .command = COMMAND_INVALID};
}

static void end_word(struct skim *skim)
{
    struct slice word = {skim->word, skim->word_length};
    if (word.length == 0)
        return;
    if (skim->words == 0)
        skim->command = command_named(word);
    else if (skim->words == command_length_place(skim->command) && word.length < sizeof skim->word)
        skim->value_length = field_length(word);
    skim->quiet =
        skim->words > 1 && command_takes_noreply(skim->command) && slice_equals(word, SLICE("noreply"));
    skim->words += skim->words < UINT8_MAX;
    skim->word_length = 0;
}

bool skim_line(struct skim *skim, struct slice *input)
{
    for (size_t i = 0; i < input->length; i++) {
        char byte = input->data[i];
        if (byte == '\n') {
            skim->word_length -= skim->word_length > 0 && skim->word_length < sizeof skim->word &&
                                 skim->word[skim->word_length - 1] == '\r';
            end_word(skim);
            *input = slice_skip(*input, i + 1);
            return true;
        }
        if (byte == ' ')
            end_word(skim);
        else if (skim->word_length < sizeof skim->word)
            skim->word[skim->word_length++] = byte;
    }
    *input = slice_skip(*input, input->length);
    return false;
}
