/* A fill is the copying in a warm-up. While the view is filling, it scans each server in service, and copies
 * the items that the next ring gives another target, at warm_up_rate. Writes meanwhile leave debts, which
 * pay.h turns into copies too. If the view is called off and proposed again, the copying starts afresh. */
#pragma once

#include "jobs/fingerprints.h"
#include "jobs/pace.h"
#include "jobs/scan.h"
#include "store/shared_view.h"

struct coordinator;
struct node;

struct fill {
    uint64_t started_at;  /* of the warm-up, over all its attempts; 0 if there is none */
    const char *given_up; /* why the change is to take effect without a fill, or NULL */

    uint64_t idle_at; /* since when the view has been steady */
    uint64_t refused; /* orders to drain up to this epoch have failed, for the reason in `outcome` */
    char outcome[TROUBLE_SIZE]; /* why the last fill was not complete, or empty */

    /* The attempt under way. */
    uint64_t run, attempted_at;
    bool has_begun; /* the workers note debts, so marks may be taken and copies made */
    bool is_copying, is_done;
    struct node *source;
    struct fill_pass {
        uint32_t number; /* over this source, from 0 */
        bool must_repeat, has_neighbours;
        uint64_t keys_done, keys_copied; /* before the first */
    } pass;
    struct scan *scan;
    uint32_t under_way;
    struct pace pace;
    uint64_t keys_total, keys_done, passed_over; /* of the sources, whether they move or not */
    uint64_t keys_copied;
    /* Any replica may be the only one that has a key, so all are listed. These copies need not be made again.
     */
    struct fingerprints copied;
    char trouble[TROUBLE_SIZE]; /* why not everything was copied, or empty */
};

/* Whether changes are filled that the operator has not ordered. */
bool fill_is_wanted(const struct coordinator *coordinator);
/* Why a change cannot be filled now, or NULL. */
const char *fill_obstacle(const struct coordinator *coordinator);

/* A step calls the first before it makes the next view, and the second after. */
void fill_review(struct coordinator *coordinator);
void fill_tend(struct coordinator *coordinator);

/* Voids the orders to drain or refill that cannot be carried out, just before view_next() reads them. */
void fill_review_reports(struct coordinator *coordinator, struct reports *reports);
/* Voids the orders to drain up to this epoch, in every proxy of a cluster. */
void fill_call_off_drains(struct coordinator *coordinator, uint64_t epoch);
void fill_note_refusal(struct coordinator *coordinator, const struct node *node);
/* The change is to take effect without a fill. `why` must last. */
void fill_give_up(struct coordinator *coordinator, const char *why);
/* How the leader's fills ended goes to the other proxies in the shared view. `outcome` may be NULL. */
void fill_tell_outcome(const struct coordinator *coordinator, char *outcome, uint64_t *refused);
void fill_note_outcome(struct coordinator *coordinator, const char *outcome, uint64_t refused);

void fill_note_view(struct coordinator *coordinator);
/* The view's next ring is about to come into force. */
void fill_note_commit(struct coordinator *coordinator);
void fill_stop(struct coordinator *coordinator);

/* From 0 to 1. Keys come and go meanwhile, so it is an estimate. */
double fill_progress(const struct fill *fill);
