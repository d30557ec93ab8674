#include "control/purge.h"

#include "protocol/cas.h"
#include "protocol/item.h"
#include "protocol/meta.h"

struct sighting {
    bool absent, has_token;
    uint64_t token;
};

static void look(struct direct *direct, const struct chore *chores, size_t count, struct sighting *sightings)
{
    for (size_t i = 0; i < count; i++) {
        struct request check;
        item_begin_check(&check, chore_key(&chores[i]));
        direct_queue(direct, &check);
    }
    struct reply reply;
    for (size_t i = 0; i < count && direct_reply(direct, &reply); i++) {
        sightings[i].absent = reply.code == REPLY_EN;
        sightings[i].has_token = cas_token(&reply, &sightings[i].token);
    }
}

static void queue_delete(struct direct *direct, struct slice key, const struct sighting *sighting)
{
    struct request request;
    request_begin_delete(&request, key);
    if (sighting->has_token) {
        request.form.command = COMMAND_MD;
        meta_add(&request, 'C', sighting->token);
    }
    direct_queue(direct, &request);
}

/* Only `md` can name a key that is not text. */
static bool is_due(const struct direct *direct, const struct chore *chore)
{
    return chore->wanted && (direct_knows(direct, COMMAND_MD) || key_is_text(chore_key(chore)));
}

size_t purge(struct direct *direct, struct chore *chores, size_t count, purge_confirm *confirm, void *context)
{
    struct sighting sightings[PURGE_BATCH] = {0};
    if (direct_knows(direct, COMMAND_ME))
        look(direct, chores, count, sightings);
    confirm(context, chores, count);
    for (size_t i = 0; i < count; i++)
        if (is_due(direct, &chores[i]) && !sightings[i].absent)
            queue_delete(direct, chore_key(&chores[i]), &sightings[i]);
    size_t deleted = 0;
    for (size_t i = 0; i < count; i++) {
        struct reply reply = {.code = REPLY_NF};
        chores[i].done = is_due(direct, &chores[i]) &&
                         (sightings[i].absent || direct_reply(direct, &reply)) && !reply_is_error(&reply) &&
                         reply.code != REPLY_EX;
        deleted += chores[i].done && (reply.code == REPLY_HD || reply.code == REPLY_DELETED);
    }
    return deleted;
}
