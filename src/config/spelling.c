#include "config/spelling.h"

#include "base/macros.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

enum { NAME_LENGTH_MAX = 32 };

static bool alike(char a, char b)
{
    return tolower(a == '-' ? '_' : (unsigned char)a) == tolower(b == '-' ? '_' : (unsigned char)b);
}

bool spelling_matches(const char *typed, const char *name)
{
    for (; *typed && alike(*typed, *name); name++)
        typed++;
    return !*typed && !*name;
}

/* How many letters must be added, dropped, changed or swapped to turn one word into the other. */
static unsigned edit_distance(const char *a, const char *b)
{
    size_t a_length = strlen(a), b_length = strlen(b);
    unsigned edits[NAME_LENGTH_MAX + 1][NAME_LENGTH_MAX + 1] = {0};
    if (a_length > NAME_LENGTH_MAX || b_length > NAME_LENGTH_MAX)
        return UINT_MAX;
    for (unsigned i = 0; i <= NAME_LENGTH_MAX; i++)
        edits[i][0] = edits[0][i] = i;
    for (size_t i = 1; i <= a_length; i++) {
        for (size_t j = 1; j <= b_length; j++) {
            unsigned added_or_dropped = MIN(edits[i - 1][j], edits[i][j - 1]) + 1;
            unsigned changed = edits[i - 1][j - 1] + !alike(a[i - 1], b[j - 1]);
            edits[i][j] = MIN(added_or_dropped, changed);
            if (i > 1 && j > 1 && alike(a[i - 1], b[j - 2]) && alike(a[i - 2], b[j - 1]))
                edits[i][j] = MIN(edits[i][j], edits[i - 2][j - 2] + 1);
        }
    }
    return edits[a_length][b_length];
}

void spelling_offer(struct suggestion *suggestion, const char *name)
{
    size_t length = strlen(suggestion->typed);
    unsigned distance = edit_distance(suggestion->typed, name);
    bool shortened = length >= 4 && strcasestr(name, suggestion->typed);
    bool close = shortened || distance <= MAX(length / 3, 1);
    if (close && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = name;
        suggestion->distance = distance;
    }
}
