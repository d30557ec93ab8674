/* Either of a proxy's two keys in the roster. A report that is accepted is written back as the same one. */
#include "fuzz.h"

#include "store/roster.h"

#include <ctype.h>

static void rewrite(struct slice text, struct buffer *out)
{
    const struct entry keys[] = {{"000000000000002a/joined", text, false, 1},
                                 {"000000000000002a/report", text, false, 2}};
    struct roster roster = {0};
    roster_update(&roster, &(struct entries){keys, 2, 2}, 0);
    INVARIANT(roster.count == 1 && roster.members[0].id == 42 && member_is_live(&roster.members[0]));
    const struct member *member = &roster.members[0];
    for (const char *next = member->name; *next; next++)
        INVARIANT(!iscntrl((unsigned char)*next));
    if (member->state == MEMBER_LIVE)
        member_write_report(out, &member->report);
    else
        INVARIANT(member->report.acknowledged == 0 && member->report.servers.count == 0);

    roster_update(&roster, &(struct entries){keys, 1, 3}, 0);
    INVARIANT(roster.count == 1 && !member_is_live(&roster.members[0]) && roster.members[0].lost_at == 3);
    roster_free(&roster);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct buffer once = {0}, twice = {0};
    rewrite((struct slice){(const char *)data, size}, &once);
    if (buffer_length(&once) > 0)
        rewrite(buffer_bytes(&once), &twice);
    INVARIANT(slice_equals(buffer_bytes(&once), buffer_bytes(&twice)));
    buffer_free(&once);
    buffer_free(&twice);
    return 0;
}
