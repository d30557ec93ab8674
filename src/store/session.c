#include "store/session.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/number.h"
#include "store/layout_record.h"
#include "store/record.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#define RETRY_AFTER (100 * MILLISECOND)
/* A registration that got no answer may yet land on top of a later one, and put an old report back. Only the
 * refusal of the next report would show that, so reports are repeated for this long. */
#define LATE_WRITES_TAKE (60 * SECOND)

enum { WRITES_MAX = 128, LAYOUT_BYTES_MAX = 512 << 10 };

/* A transaction that is being put together. It owns its keys and values. */
struct draft {
    struct condition conditions[WRITES_MAX];
    struct registry_write writes[WRITES_MAX];
    struct transaction transaction;
};

static void require(struct draft *draft, char *key, uint64_t revision)
{
    draft->conditions[draft->transaction.condition_count++] = (struct condition){key, revision};
}

static void put(struct draft *draft, char *key, bool is_leased, struct buffer value)
{
    draft->writes[draft->transaction.write_count++] =
        (struct registry_write){key, is_leased ? ENTRY_PUT_LEASED : ENTRY_PUT, buffer_bytes(&value)};
}

static void erase(struct draft *draft, char *key)
{
    draft->writes[draft->transaction.write_count++] = (struct registry_write){key, ENTRY_DELETE, {NULL, 0}};
}

static struct registry_call *commit(struct session *session, struct draft *draft,
                                    void (*on_done)(void *session, enum verdict verdict, uint64_t revision))
{
    draft->transaction.conditions = draft->conditions;
    draft->transaction.writes = draft->writes;
    struct registry_call *call =
        session->registry->methods->commit(session->registry, &draft->transaction, on_done, session);
    for (uint32_t i = 0; i < draft->transaction.condition_count; i++)
        free((char *)draft->conditions[i].key);
    for (uint32_t i = 0; i < draft->transaction.write_count; i++) {
        free((char *)draft->writes[i].key);
        free((char *)draft->writes[i].value.data);
    }
    return call;
}

static void cancel(struct session *session, struct registry_call **call)
{
    if (*call)
        session->registry->methods->cancel(session->registry, *call);
    *call = NULL;
}

static struct registry_call *watch(struct session *session, const char *name,
                                   void (*on_change)(void *session, const struct entries *entries))
{
    char *prefix = memory_format("%s%s", session->folder, name);
    struct registry_call *call =
        session->registry->methods->watch(session->registry, prefix, on_change, session);
    free(prefix);
    return call;
}

static char *shared_key(const struct session *session, const char *name)
{
    return memory_format("%sshared/%s", session->folder, name);
}

static char *layout_key(const struct session *session, uint64_t id)
{
    return memory_format("%sshared/layout/%" PRIu64, session->folder, id);
}

static char *member_key(const struct session *session, uint64_t id, const char *name)
{
    return memory_format("%sproxies/%016" PRIx64 "/%s", session->folder, id, name);
}

/* ---- Mirrors */

static const struct shared_layout *find_shared(const struct shared_layout *list, uint32_t count, uint64_t id)
{
    for (uint32_t i = 0; i < count; i++)
        if (list[i].id == id)
            return &list[i];
    return NULL;
}

static struct layout *find_layout(void *context, uint64_t id)
{
    struct session *session = context;
    const struct shared_layout *found = find_shared(session->layouts, session->layout_count, id);
    return found ? found->layout : NULL;
}

static void forget_layouts(struct session *session)
{
    while (session->layout_count > 0)
        layout_release(session->layouts[--session->layout_count].layout);
}

static void take_layouts(struct session *session, const struct entries *entries, size_t skipped)
{
    struct shared_layout list[SESSION_LAYOUTS_MAX];
    uint32_t count = 0;
    for (uint32_t i = 0; i < entries->count && count < SESSION_LAYOUTS_MAX; i++) {
        const struct entry *entry = &entries->list[i];
        struct slice name = slice_of(entry->key + skipped);
        uint64_t id;
        if (!slice_starts_with(name, SLICE("layout/")) ||
            !number_parse(slice_skip(name, strlen("layout/")), UINT64_MAX, &id))
            continue;
        const struct shared_layout *known = find_shared(session->layouts, session->layout_count, id);
        bool is_known = known && known->revision == entry->revision;
        struct layout *layout = layout_retain(is_known ? known->layout : session->own_layout(session, id));
        list[count++] = (struct shared_layout){
            id, entry->revision, layout || is_known ? layout : layout_record_read(entry->value, id)};
    }
    forget_layouts(session);
    memcpy(session->layouts, list, count * sizeof *list);
    session->layout_count = count;
}

static void take_view(struct session *session, const struct entry *entry)
{
    if (entry && entry->revision == session->view_revision && session->is_current)
        return;
    shared_view_free(&session->shared);
    session->view_revision = entry ? entry->revision : 0;
    session->view_fault =
        entry ? shared_view_read(entry->value, find_layout, session, &session->shared) : NULL;
    session->view_is_of_later_release = entry && record_is_of_later_format(entry->value);
    if (record_epoch_is_absurd(session->shared.view.epoch)) {
        shared_view_free(&session->shared);
        session->view_fault = RECORD_ABSURD;
    }
}

static const struct entry *entry_named(const struct entries *entries, size_t skipped, const char *name)
{
    for (uint32_t i = 0; i < entries->count; i++)
        if (strcmp(entries->list[i].key + skipped, name) == 0)
            return &entries->list[i];
    return NULL;
}

static void on_shared(void *context, const struct entries *entries)
{
    struct session *session = context;
    size_t skipped = strlen(session->folder) + strlen("shared/");
    if (entries) {
        const struct entry *leader = entry_named(entries, skipped, "leader");
        take_layouts(session, entries, skipped);
        take_view(session, entry_named(entries, skipped, "view"));
        session->seen_revision = entries->revision;
        session->leader_revision = leader ? leader->revision : 0;
        if (!leader || !number_parse(leader->value, UINT64_MAX, &session->leader))
            session->leader = 0;
    }
    session->is_current = entries;
    session->on_news(session);
}

static void on_roster(void *context, const struct entries *entries)
{
    struct session *session = context;
    if (entries)
        roster_update(&session->roster, entries, strlen(session->folder) + strlen("proxies/"));
    else
        roster_free(&session->roster);
    session->has_roster = entries;
    session->on_news(session);
}

void session_watch_roster(struct session *session, bool watches)
{
    if (watches && !session->roster_watch)
        session->roster_watch = watch(session, "proxies/", on_roster);
    if (watches)
        return;
    cancel(session, &session->roster_watch);
    roster_free(&session->roster);
    session->has_roster = false;
}

/* ---- Registration */

/* The verdict on a decision could name a revision of an etcd that has since lost its data. */
static void unregister(struct session *session)
{
    cancel(session, &session->deciding);
    session->lease = session->awaited_revision = 0;
    session->is_current = false;
    cancel(session, &session->view_watch);
    session_watch_roster(session, false);
}

/* A report that got no answer may yet land on top of a later one. Registering again rules that out. */
static void on_reported(void *context, enum verdict verdict, uint64_t revision)
{
    struct session *session = context;
    session->reporting = NULL;
    if (verdict == VERDICT_UNKNOWN && session->lease == 0)
        session->repeats_until = clock_now() + LATE_WRITES_TAKE;
    if (verdict != VERDICT_DONE) {
        unregister(session);
        session->retry_at = clock_now() + RETRY_AFTER;
    } else if (session->lease == 0) {
        session->lease = session->sent_under;
        session->joined_revision = revision;
        session->registrations++;
        session->view_watch = watch(session, "shared/", on_shared);
    }
    if (verdict == VERDICT_DONE)
        session->confirmed = session->sent_acknowledgement;
    session->on_news(session);
}

static void put_joined(struct session *session, struct draft *draft, bool has_left)
{
    struct buffer value = {0};
    member_write_joined(&value, session->proxy_name, has_left);
    put(draft, member_key(session, session->id, "joined"), false, value);
}

void session_report(struct session *session, const struct member_report *report, bool repeats)
{
    const struct registry *registry = session->registry;
    uint64_t now = clock_now();
    if (session->lease != 0 &&
        (session->lease != registry->lease || session->data_losses != registry->data_losses)) {
        cancel(session, &session->reporting);
        unregister(session);
    }
    session->data_losses = registry->data_losses;
    if (session->reporting || registry->lease == 0 || now < session->retry_at)
        return;
    struct buffer text = {0};
    member_write_report(&text, report);
    if (session->lease != 0 && slice_equals(buffer_bytes(&text), buffer_bytes(&session->report)) &&
        !((repeats || now < session->repeats_until) && now >= session->reported_at + SECOND)) {
        buffer_free(&text);
        return;
    }
    buffer_free(&session->report);
    buffer_append(&session->report, buffer_bytes(&text));
    struct draft draft;
    draft.transaction = (struct transaction){0};
    if (session->lease == 0)
        put_joined(session, &draft, false);
    else
        require(&draft, member_key(session, session->id, "joined"), session->joined_revision);
    put(&draft, member_key(session, session->id, "report"), true, text);
    session->sent_under = registry->lease;
    session->sent_acknowledgement = report->acknowledged;
    session->reported_at = now;
    session->reporting = commit(session, &draft, on_reported);
}

bool session_is_leased(const struct session *session)
{
    const struct registry *registry = session->registry;
    return session->lease != 0 && session->lease == registry->lease &&
           session->data_losses == registry->data_losses && clock_now() < registry->lease_until;
}

/* ---- Leading */

bool session_leads(const struct session *session)
{
    return session->is_current && session->leader == session->id && session_is_leased(session);
}

bool session_may_decide(const struct session *session)
{
    return session->is_current && session_is_leased(session) && !session->deciding &&
           session->seen_revision >= session->awaited_revision && clock_now() >= session->decide_at;
}

static void on_decided(void *context, enum verdict verdict, uint64_t revision)
{
    struct session *session = context;
    session->deciding = NULL;
    if (verdict == VERDICT_DONE)
        session->awaited_revision = revision;
    else
        session->decide_at = clock_now() + RETRY_AFTER;
    session->on_news(session);
}

static void begin_decision(struct session *session, struct draft *draft)
{
    draft->transaction = (struct transaction){0};
    require(draft, shared_key(session, "leader"), session->leader_revision);
}

void session_campaign(struct session *session)
{
    struct draft draft;
    struct buffer value = {0};
    buffer_format(&value, "%" PRIu64, session->id);
    begin_decision(session, &draft);
    put(&draft, shared_key(session, "leader"), true, value);
    session->deciding = commit(session, &draft, on_decided);
}

void session_resign(struct session *session)
{
    struct draft draft;
    begin_decision(session, &draft);
    erase(&draft, shared_key(session, "leader"));
    session->deciding = commit(session, &draft, on_decided);
}

static bool names_layout(const struct ring *ring, uint64_t id)
{
    return ring && (ring->layout_id == id || ring_past(ring, id));
}

/* A past layout that does not fit follows with a later view. Until then, any key may have moved. */
static void put_layout(struct session *session, struct draft *draft, const struct layout *layout,
                       size_t *room)
{
    if (!layout || find_layout(session, layout->id) || *room == 0)
        return;
    struct buffer value = {0};
    layout_record_write(&value, layout);
    *room -= MIN(*room, buffer_length(&value));
    put(draft, layout_key(session, layout->id), false, value);
}

void session_write_view(struct session *session, const struct shared_view *shared,
                        const struct member *const *removed, uint32_t removed_count)
{
    const struct view *view = &shared->view;
    struct draft draft;
    struct buffer value = {0};
    size_t room = LAYOUT_BYTES_MAX;
    begin_decision(session, &draft);
    require(&draft, shared_key(session, "view"), session->view_revision);
    shared_view_write(&value, shared);
    put(&draft, shared_key(session, "view"), false, value);
    put_layout(session, &draft, view->now->layout, &room);
    if (view->next && !names_layout(view->now, view->next->layout_id))
        put_layout(session, &draft, view->next->layout, &(size_t){1});
    for (const struct past_layout *past = view->now->past; past < view->now->past + view->now->past_count;
         past++) {
        bool is_next = view->next && past->id == view->next->layout_id;
        put_layout(session, &draft, is_next ? view->next->layout : past->layout,
                   is_next ? &(size_t){1} : &room);
    }
    const struct past_layout *latest = view->next && view->next->past_count > 0 ? view->next->past : NULL;
    if (latest && !names_layout(view->now, latest->id)) /* a rival's, which this ring is the first to name */
        put_layout(session, &draft, latest->layout, &(size_t){1});
    for (uint32_t i = 0; i < removed_count; i++) {
        require(&draft, member_key(session, removed[i]->id, "joined"), removed[i]->joined_revision);
        erase(&draft, member_key(session, removed[i]->id, "joined"));
    }
    for (uint32_t i = 0; i < session->layout_count && draft.transaction.write_count < WRITES_MAX; i++)
        if (!names_layout(view->now, session->layouts[i].id) &&
            !names_layout(view->next, session->layouts[i].id))
            erase(&draft, layout_key(session, session->layouts[i].id));
    session->deciding = commit(session, &draft, on_decided);
}

/* ---- Coming and going */

void session_open(struct session *session, const char *pool_name)
{
    struct buffer folder = {0};
    for (const unsigned char *next = (const unsigned char *)pool_name; *next; next++) {
        if (isalnum(*next) || strchr("-_.", *next))
            buffer_format(&folder, "%c", *next);
        else
            buffer_format(&folder, "%%%02X", *next);
    }
    buffer_append(&folder, (struct slice){"/", 2});
    session->folder = folder.memory;
}

static void on_left(void *context, enum verdict verdict, uint64_t revision)
{
    (void)verdict, (void)revision;
    ((struct session *)context)->reporting = NULL;
}

void session_leave(struct session *session, enum departure departure)
{
    struct draft draft;
    draft.transaction = (struct transaction){0};
    cancel(session, &session->reporting);
    cancel(session, &session->deciding);
    if (session->leader == session->id)
        session_resign(session);
    unregister(session);
    erase(&draft, member_key(session, session->id, "report"));
    if (departure != DEPARTURE_CLEAN)
        put_joined(session, &draft, departure == DEPARTURE_IN_DEBT);
    else
        erase(&draft, member_key(session, session->id, "joined"));
    session->reporting = commit(session, &draft, on_left);
}

bool session_is_busy(const struct session *session)
{
    return session->reporting || session->deciding;
}

void session_close(struct session *session)
{
    cancel(session, &session->reporting);
    cancel(session, &session->deciding);
    unregister(session);
    shared_view_free(&session->shared);
    forget_layouts(session);
    buffer_free(&session->report);
    free(session->folder);
}
