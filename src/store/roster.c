#include "store/roster.h"

#include "base/memory.h"
#include "store/record.h"

#include <stdlib.h>

enum { ID_DIGITS = 16 };

void member_write_joined(struct buffer *out, const char *name, bool has_left)
{
    buffer_append(out, SLICE(RECORD_FIRST_LINE));
    RECORD_LINE(out, "left", has_left);
    record_write_text(out, "name", name);
    record_write_text(out, "version", MCRING_VERSION);
}

/* Returns whether it says that the proxy has left. */
static bool read_joined(struct slice text, struct member *member)
{
    uint64_t has_left;
    return !record_take_format(&text) && record_take_line(&text, "left", &has_left, 1) &&
           record_take_text(&text, "name", member->name, sizeof member->name) &&
           record_take_text(&text, "version", member->version, sizeof member->version) && has_left;
}

void member_write_report(struct buffer *out, const struct member_report *report)
{
    buffer_append(out, SLICE(RECORD_FIRST_LINE));
    RECORD_LINE(out, "has", report->layout_id, report->ring_epoch, report->acknowledged);
    RECORD_LINE(out, "debts", report->paid, report->lost_debts, report->far_behind);
    RECORD_LINE(out, "orders", report->floor, report->trusted, report->flush.ordered, report->flush.due);
    opinions_write(out, &report->servers);
    buffer_append(out, SLICE("end\n"));
}

static void forget_report(struct member *member)
{
    opinions_free(&member->report.servers);
    member->report = (struct member_report){0};
}

static bool read_report(struct slice text, struct member_report *report)
{
    uint64_t has[3], debts[3], orders[4];
    if (record_take_format(&text) || !record_take_line(&text, "has", has, 3) ||
        !record_take_line(&text, "debts", debts, 3) || !record_take_line(&text, "orders", orders, 4))
        return false;
    *report =
        (struct member_report){has[0],        has[1],    has[2],    debts[0] != 0,          debts[1] != 0,
                               debts[2] != 0, orders[0], orders[1], {orders[2], orders[3]}, {NULL, 0}};
    return opinions_take(&text, &report->servers) && slice_starts_with(text, SLICE("end\n")) &&
           orders[3] <= RECORD_EPOCH_MAX &&
           !record_epoch_is_absurd(MAX(MAX(has[1], has[2]), MAX(orders[0], MAX(orders[1], orders[2]))));
}

static bool is_key(const struct entry *entry, size_t prefix_length, const char *suffix, uint64_t *id)
{
    const char *key = entry->key + prefix_length;
    if (strspn(key, "0123456789abcdef") != ID_DIGITS || strcmp(key + ID_DIGITS, suffix) != 0)
        return false;
    *id = strtoull(key, NULL, 16);
    return true;
}

static void update_member(struct member *member, const struct entry *joined, const struct entry *report,
                          uint64_t revision)
{
    bool has_left = member->state == MEMBER_LEFT;
    if (joined->revision != member->joined_revision) {
        has_left = read_joined(joined->value, member);
        member->joined_revision = joined->revision;
        member->lost_at = 0;
    }
    if (report && report->revision == member->report_revision)
        return;
    forget_report(member);
    member->report_revision = report ? report->revision : 0;
    if (!report) {
        member->state = has_left ? MEMBER_LEFT : MEMBER_LOST;
        member->lost_at = member->lost_at ? member->lost_at : revision;
    } else if (read_report(report->value, &member->report)) {
        member->state = MEMBER_LIVE;
    } else {
        forget_report(member);
        member->state = MEMBER_UNREADABLE;
    }
}

void roster_update(struct roster *roster, const struct entries *entries, size_t prefix_length)
{
    struct roster next = {memory_zeroed(entries->count, sizeof *next.members), 0, entries->revision};
    uint32_t known = 0;
    for (uint32_t i = 0; i < entries->count; i++) {
        uint64_t id, next_id;
        if (!is_key(&entries->list[i], prefix_length, "/joined", &id))
            continue;
        struct member *member = &next.members[next.count++];
        while (known < roster->count && roster->members[known].id < id)
            known++;
        if (known < roster->count && roster->members[known].id == id) {
            *member = roster->members[known];
            roster->members[known].report.servers = (struct opinions){0};
        }
        member->id = id;
        bool has_report = i + 1 < entries->count &&
                          is_key(&entries->list[i + 1], prefix_length, "/report", &next_id) && next_id == id;
        update_member(member, &entries->list[i], has_report ? &entries->list[i + 1] : NULL,
                      entries->revision);
    }
    roster_free(roster);
    *roster = next;
}

void roster_free(struct roster *roster)
{
    for (uint32_t i = 0; i < roster->count; i++)
        forget_report(&roster->members[i]);
    free(roster->members);
    *roster = (struct roster){0};
}

bool roster_has(const struct roster *roster, enum member_state state)
{
    for (uint32_t i = 0; i < roster->count; i++)
        if (roster->members[i].state == state)
            return true;
    return false;
}
