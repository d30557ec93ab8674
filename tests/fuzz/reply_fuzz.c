/* What a server sends. */
#include "fuzz.h"

#include "protocol/packet.h"
#include "protocol/response.h"
#include "routing/stats_settings.h"
#include "routing/stats_sum.h"

static void word_for_binary_clients(const struct reply *reply)
{
    static const enum command asked[] = {COMMAND_MG, COMMAND_MS, COMMAND_MD, COMMAND_MA};
    for (size_t i = 0; i < COUNT_OF(asked); i++) {
        if (!command_accepts(asked[i], reply->code))
            continue;
        char scratch[ANSWER_SCRATCH_SIZE];
        struct request_form form = {.command = asked[i], .binary = true, .echoes_key = i == 0};
        struct answer answer = answer_make(&form, SLICE("key"), reply, scratch);
        INVARIANT(answer.first.length + answer.second.length ==
                  PACKET_HEADER_SIZE + packet_read_number(answer.first.data + PACKET_BODY_LENGTH, 4));
    }
}

static void add_up(const struct reply *reply)
{
    struct stats_history *history = stats_history_create();
    struct stats_settings settings = {0};
    struct buffer packets = {0};
    for (enum stats_section section = STATS_GENERAL; section < STATS_SETTINGS; section++) {
        struct stats_sum *sum = stats_sum_create(history, section);
        struct buffer text = {0};
        stats_sum_add(sum, &(struct stats_reading){.reply = reply->bytes});
        stats_sum_write(sum, &text);
        stats_sum_free(sum);
        buffer_free(&text);
    }
    stats_settings_add(&settings, reply->bytes);
    response_write_stats(&packets, &(struct request_form){.binary = true}, reply->bytes);
    buffer_free(&packets);
    stats_settings_free(&settings);
    stats_history_free(history);
}

/* A reply is whole by its own bytes alone, and until then never asks for more than it will have. */
static void check_framing(struct slice bytes)
{
    struct reply reply;
    INVARIANT(reply_read(bytes, &reply) == REPLY_WHOLE && reply.bytes.length == bytes.length);
    for (size_t missing = 1; missing <= bytes.length; missing *= 2) {
        INVARIANT(reply_read((struct slice){bytes.data, bytes.length - missing}, &reply) == REPLY_PARTIAL);
        INVARIANT(reply.bytes.length <= bytes.length);
    }
}

/* Whatever the short cut takes for a hit on a key, the general way does too. */
static void check_short_cut(struct slice input)
{
    struct slice rest = input;
    slice_take_word(&rest);
    struct slice key = slice_take_word(&rest);
    size_t length = key.length <= KEY_MAX && key_is_text(key) ? reply_measure_hit(input, key) : 0;
    struct reply reply;
    if (length > 0)
        INVARIANT(reply_read(input, &reply) == REPLY_WHOLE && reply.code == REPLY_VALUE && !reply.has_cas &&
                  reply.bytes.length == length && slice_equals(reply.key, key));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct slice input = {(const char *)data, size};
    check_short_cut(input);
    for (struct reply reply; input.length > 0 && reply_read(input, &reply) == REPLY_WHOLE;) {
        INVARIANT(reply.bytes.length <= input.length);
        check_framing(reply.bytes);
        word_for_binary_clients(&reply);
        if (reply.code == REPLY_STAT)
            add_up(&reply);
        if (reply.code == REPLY_VERSION)
            INVARIANT(reply_version(&reply) <= MEMCACHED_VERSION(999, 999, 999));
        input = slice_skip(input, reply.bytes.length);
    }
    return 0;
}
