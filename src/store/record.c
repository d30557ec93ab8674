#include "store/record.h"

#include "base/clock.h"
#include "base/number.h"
#include "ring/ring_edit.h"

#define MALFORMED "it is malformed"

void record_write_line(struct buffer *out, const char *word, const uint64_t *numbers, size_t count)
{
    char *end =
        slice_write(buffer_reserve(out, strlen(word) + count * (NUMBER_TEXT_MAX + 1) + 1), slice_of(word));
    for (size_t i = 0; i < count; i++)
        end = number_write(slice_write(end, SLICE(" ")), numbers[i]);
    buffer_commit(out, slice_write(end, SLICE("\n")));
}

bool record_take_line(struct slice *text, const char *word, uint64_t *numbers, size_t count)
{
    const char *newline = memchr(text->data, '\n', text->length);
    if (!newline)
        return false;
    struct slice line = slice_between(text->data, newline);
    if (!slice_equals(slice_take_word(&line), slice_of(word)))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!number_parse(slice_take_word(&line), UINT64_MAX, &numbers[i]))
            return false;
    if (line.length > 0)
        return false;
    *text = slice_between(newline + 1, slice_end(*text));
    return true;
}

static char printable(char byte)
{
    return (char)((unsigned char)byte < ' ' || byte == 0x7f ? ' ' : byte);
}

void record_write_text(struct buffer *out, const char *word, const char *text)
{
    char *end = slice_write(buffer_reserve(out, strlen(word) + strlen(text) + 2), slice_of(word));
    for (*end++ = ' '; *text; text++)
        *end++ = printable(*text);
    buffer_commit(out, slice_write(end, SLICE("\n")));
}

bool record_take_text(struct slice *text, const char *word, char *out, size_t size)
{
    const char *newline = memchr(text->data, '\n', text->length);
    struct slice line = slice_between(text->data, newline ? newline : text->data);
    if (!slice_equals(slice_take_word(&line), slice_of(word)) || line.length == 0)
        return false;
    size_t length = MIN(line.length, size) - 1;
    for (size_t i = 0; i < length; i++)
        out[i] = printable(line.data[i + 1]);
    out[length] = '\0';
    *text = slice_between(newline + 1, slice_end(*text));
    return true;
}

bool record_is_of_later_format(struct slice text)
{
    uint64_t format;
    return record_take_line(&text, "mcring", &format, 1) && format > 1;
}

bool record_epoch_is_absurd(uint64_t epoch)
{
    return epoch > clock_unix_milliseconds() + UINT64_C(100) * 365 * 24 * 3600 * 1000;
}

const char *record_take_format(struct slice *text)
{
    uint64_t format;
    if (text->length > RECORD_SIZE_MAX)
        return "it is larger than 1 MiB";
    if (!record_take_line(text, "mcring", &format, 1))
        return "it does not start with a format number";
    return format == 1 ? NULL : "its format is not one that this version knows";
}

void record_write_ring(struct buffer *out, const struct ring *ring, uint64_t author)
{
    RECORD_LINE(out, "ring", ring->epoch, ring->layout_id, author);
    RECORD_LINE(out, "floor", ring->floor, ring->trusted);
    RECORD_LINE(out, "flush", ring->flush.ordered, ring->flush.due);
    for (const struct past_layout *past = ring->past; past < ring->past + ring->past_count; past++)
        RECORD_LINE(out, "past", past->id, past->ended);
    for (uint32_t i = 0; i < ring->standing_count; i++) {
        const struct standing *each = &ring->standings[i];
        RECORD_LINE(out, "server", each->server_id, each->state, each->drained, each->since, each->changed,
                    each->floor, each->owner);
    }
    buffer_append(out, SLICE("end\n"));
}

void record_write(struct buffer *out, struct slice ring, const struct marks *marks, uint64_t clean_through,
                  uint64_t server_id)
{
    buffer_append(out, SLICE(RECORD_FIRST_LINE));
    RECORD_LINE(out, "clean", clean_through);
    if (clean_through > 0)
        RECORD_LINE(out, "for", server_id);
    for (const struct mark *mark = marks->list; mark < marks->list + marks->count; mark++)
        RECORD_LINE(out, "mark", mark->epoch, mark->token);
    buffer_append(out, ring);
}

const char *record_read_head(struct slice text, struct record_head *head)
{
    const char *fault = record_take_format(&text);
    if (fault)
        return fault;
    if (!record_take_line(&text, "clean", &head->clean_through, 1) || head->clean_through > RECORD_EPOCH_MAX)
        return MALFORMED;
    uint64_t numbers[3];
    head->clean_for = head->clean_through > 0 && record_take_line(&text, "for", numbers, 1) ? numbers[0] : 0;
    for (head->marks.count = 0; record_take_line(&text, "mark", numbers, 2);) {
        struct mark mark = {numbers[0], numbers[1]};
        if (head->marks.count == MARKS_MAX || mark.epoch <= marks_latest(&head->marks).epoch ||
            mark.epoch > RECORD_EPOCH_MAX || mark.token == MARK_NONE || mark.token == MARK_PENDING)
            return MALFORMED;
        head->marks.list[head->marks.count++] = mark;
    }
    head->ring = text;
    if (!record_take_line(&text, "ring", numbers, 3) || numbers[0] > RECORD_EPOCH_MAX)
        return MALFORMED;
    head->epoch = numbers[0];
    head->layout_id = numbers[1];
    head->author = numbers[2];
    return NULL;
}

static bool read_past(struct slice *text, struct ring *ring)
{
    for (uint64_t numbers[2], later = ring->epoch; record_take_line(text, "past", numbers, 2);
         later = numbers[1]) {
        if (ring->past_count == RING_PAST_MAX || numbers[1] > later || ring_past(ring, numbers[0]))
            return false;
        ring->past[ring->past_count++] = (struct past_layout){.id = numbers[0], .ended = numbers[1]};
    }
    return true;
}

static bool read_standings(struct slice *text, struct ring *ring)
{
    for (uint64_t numbers[7]; record_take_line(text, "server", numbers, 7);) {
        if (numbers[1] >= STATE_COUNT || numbers[2] > 1)
            return false;
        struct standing each = {
            numbers[0], (enum server_state)numbers[1], numbers[2], numbers[3], numbers[4], numbers[5],
            numbers[6]};
        uint32_t count = ring->standing_count;
        bool is_sound = each.state == STATE_SERVING ? !each.drained && each.owner == 0
                        : each.drained              ? each.state == STATE_OUT
                                                    : each.owner != 0;
        if (!is_sound || count == PLACEMENT_MEMBERS_MAX ||
            MAX(each.floor, MAX(each.since, each.changed)) > ring->epoch ||
            (count > 0 && each.server_id <= ring->standings[count - 1].server_id))
            return false;
        *ring_edit_standing(ring, each.server_id) = each;
    }
    return true;
}

const char *record_read_ring(struct slice text, struct ring **ring)
{
    uint64_t head[3], floors[2], flush[2];
    *ring = NULL;
    if (text.length > RECORD_SIZE_MAX || !record_take_line(&text, "ring", head, 3) ||
        !record_take_line(&text, "floor", floors, 2) || !record_take_line(&text, "flush", flush, 2) ||
        MAX(head[0], flush[1]) > RECORD_EPOCH_MAX || MAX(MAX(floors[0], floors[1]), flush[0]) > head[0])
        return MALFORMED;
    struct ring *read = ring_create(NULL, head[0]);
    read->layout_id = head[1];
    read->floor = floors[0];
    read->trusted = floors[1];
    read->flush = (struct delayed_flush){flush[0], flush[1]};
    if (read_past(&text, read) && read_standings(&text, read) && slice_equals(text, SLICE("end\n"))) {
        *ring = read;
        return NULL;
    }
    ring_release(read);
    return MALFORMED;
}
