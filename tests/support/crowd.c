#include "support/crowd.h"

#include "base/number.h"
#include "net/blocking.h"
#include "support/scratch.h"
#include "support/wait.h"

#include <inttypes.h>
#include <stdlib.h>

/* Values that are set lie far apart, which leaves room for increments between them. */
#define STRIDE UINT64_C(1000000)

enum { CONNECTIONS = 3, TIMEOUT_MS = 60000 };

struct person {
    struct crowd *crowd;
    struct blocking connections[CONNECTIONS], *connection;
    unsigned index, seed;
    uint64_t version;
};

static unsigned pick(struct person *person, unsigned choices)
{
    return (unsigned)rand_r(&person->seed) % choices;
}

/* If this fails, so does the next request, which tries again. */
static void reconnect(struct person *person)
{
    blocking_close(person->connection);
    if (!blocking_open(person->connection, &person->crowd->endpoint, TIMEOUT_MS, -1))
        usleep(10 * MILLISECOND);
}

static bool hear(struct person *person, struct reply *reply)
{
    bool heard = blocking_reply(person->connection, reply);
    person->crowd->errors += !heard || reply_is_error(reply);
    if (!heard && person->crowd->reconnects)
        reconnect(person);
    else
        person->crowd->disconnects += !heard;
    return heard && !reply_is_error(reply);
}

static uint64_t check(struct crowd *crowd, struct slice text, uint64_t floor)
{
    uint64_t value = 0;
    while (text.length > 0 && slice_end(text)[-1] == ' ')
        text.length--;
    crowd->hits++;
    crowd->stale += !number_parse(text, UINT64_MAX, &value) || value < floor;
    return value;
}

static void look(struct person *person, unsigned key)
{
    static const char *const forms[][2] = {{"get", ""},  {"get none", ""}, {"gets", " none"}, {"get", ""},
                                           {"mg", " v"}, {"mg", " v c"},   {"gat 0", ""}};
    const char *const *form = forms[pick(person, COUNT_OF(forms))];
    uint64_t floor = person->crowd->floors[key];
    struct reply reply;
    buffer_format(&person->connection->output, "%s %u-crowd%s\r\n", form[0], key, form[1]);
    if (!hear(person, &reply))
        return;
    if (reply.code == REPLY_VALUE || reply.code == REPLY_VA)
        check(person->crowd, reply.value, floor);
    else
        person->crowd->misses++;
    if (reply.code == REPLY_VALUE)
        person->crowd->errors += hear(person, &reply) && reply.code != REPLY_END;
}

static void change(struct person *person, unsigned key, unsigned kind)
{
    struct buffer *out = &person->connection->output;
    uint64_t value = person->version += 2 * STRIDE;
    struct reply reply;
    if (kind == 0) /* the first of two in a pipeline must never outlast the second */
        buffer_format(out, "set %u-crowd 0 0 20 noreply\r\n%020" PRIu64 "\r\n", key, value - STRIDE);
    if (kind <= 1)
        buffer_format(out, "set %u-crowd 0 0 20\r\n%020" PRIu64 "\r\n", key, value);
    else if (kind == 2)
        buffer_format(out, "ms %u-crowd 20\r\n%020" PRIu64 "\r\n", key, value);
    else if (kind == 3)
        buffer_format(out, "replace %u-crowd 0 0 20\r\n%020" PRIu64 "\r\n", key, value);
    else
        buffer_format(out, kind == 4 ? "incr %u-crowd 1\r\n" : "delete %u-crowd\r\n", key);
    if (!hear(person, &reply))
        return;
    if (reply.code == REPLY_NUMBER)
        value = check(person->crowd, (struct slice){reply.bytes.data, reply.bytes.length - 2},
                      person->crowd->floors[key] + 1);
    if (kind == 5 || (reply.code != REPLY_NOT_STORED && reply.code != REPLY_NOT_FOUND))
        person->crowd->floors[key] = value;
}

static void *act(void *context)
{
    struct person person = {.crowd = context};
    struct crowd *crowd = context;
    person.seed = person.index = crowd->joined++;
    for (int i = 0; i < CONNECTIONS; i++)
        crowd->disconnects += !blocking_open(&person.connections[i], &crowd->endpoint, TIMEOUT_MS, -1);
    person.connection = person.connections;
    for (unsigned key = person.index; key < crowd->keys; key += CROWD_THREADS)
        change(&person, key, 1);
    crowd->filled++;
    while (!crowd->stopping && crowd->disconnects == 0) {
        person.connection = &person.connections[pick(&person, CONNECTIONS)];
        unsigned key = pick(&person, crowd->keys);
        if (crowd->filled < CROWD_THREADS)
            usleep(MILLISECOND);
        else if (key % CROWD_THREADS == person.index)
            change(&person, key, pick(&person, crowd->deletes ? 6 : 5));
        else
            look(&person, key);
        crowd->requests++;
    }
    for (int i = 0; i < CONNECTIONS; i++)
        blocking_close(&person.connections[i]);
    return NULL;
}

struct crowd *crowd_start(const char *address, unsigned keys, bool deletes)
{
    struct crowd *crowd = scratch_zeroed(sizeof *crowd);
    struct address parsed;
    ck_assert(keys <= CROWD_KEYS_MAX && !address_parse(address, &parsed) &&
              address_literal(&parsed, &crowd->endpoint));
    crowd->keys = keys;
    crowd->deletes = deletes;
    for (int i = 0; i < CROWD_THREADS; i++)
        ck_assert_int_eq(pthread_create(&crowd->threads[i], NULL, act, crowd), 0);
    WAIT_UNTIL(crowd->filled == CROWD_THREADS);
    return crowd;
}

void crowd_await(struct crowd *crowd, unsigned requests)
{
    unsigned long goal = crowd->requests + requests;
    WAIT_UNTIL(crowd->requests >= goal || crowd->disconnects > 0);
}

void crowd_stop(struct crowd *crowd)
{
    crowd->stopping = true;
    for (int i = 0; i < CROWD_THREADS; i++)
        pthread_join(crowd->threads[i], NULL);
    ck_assert_msg(crowd->disconnects == 0, "a client was disconnected, or got a malformed reply");
}
