/* view.h - what the hub knows of one member: a core that follows the member's own, and the copies
 * that the hub has made there. A view is built afresh whenever the member has been out of reach. */
#ifndef MUSTER_FLEET_VIEW_H
#define MUSTER_FLEET_VIEW_H

#include "fleet/state.h"
#include "kube/link.h"
#include "launch/proposal.h"

struct copy {
    const struct kind *kind;
    json_object *object; /* only an outline if its kind has a recipe */
    struct job_end end;
    struct origin origin;
    struct link suspect; /* in the view's list until it is known to have a job */
};

/* One of the hub's jobs, as the member would see it. */
struct guest {
    struct proposal *job;
    char digest[24];
    char uid[64];
    int64_t asked_at;
    bool holds_room;
};

struct member_view {
    struct fleet_member *member;
    struct cluster_link link;
    struct launcher *shadow;
    struct informer *queues;
    struct error queues_problem; /* or "" */

    struct strmap copies; /* by job_key() */
    struct strmap guests; /* likewise */
    struct list suspects;
    struct kube_calls calls;
};

struct member_view *view_create(struct fleet_member *member);

/* Accepts NULL. */
void view_destroy(struct member_view *view);

bool view_is_loaded(const struct member_view *view);

/* Why some list or watch is failing, or NULL. */
const char *view_problem(const struct member_view *view);

/* Whether a copy with this origin and UID is the one that the record stands for. */
bool origin_matches(const struct origin *origin, const char *copy_uid, const char *job_uid,
                    const struct dispatch_record *record);

/* The copy that the job's record stands for, or NULL. */
struct copy *view_find_copy(const struct member_view *view, const struct hub_job *job);

/* Whether the core holds room for the copy, or has found that it must wait. */
bool view_counts_copy(const struct member_view *view, const struct copy *copy);

/* For a kind without a recipe. */
uint32_t view_bound_pods(const struct member_view *view, const struct copy *copy);

/* Whether its member has admitted it, as far as the copy and its pods still show. */
bool view_has_admitted(const struct member_view *view, const struct copy *copy);

/* Whether any pod of the job's copy has not ended. The copy itself may be gone. */
bool view_has_live_pods(const struct member_view *view, const struct hub_job *job);

/* Made on first use, and again after an edit. NULL if the job cannot be read. */
struct guest *view_guest(struct member_view *view, const struct hub_job *job);

/* Makes the core count a job that is on its way. */
void view_hold_room(struct member_view *view, const struct hub_job *job);

void view_drop_guest(struct member_view *view, const char *key);

/* strays.c: deletes the copies that no job on the hub stands for. */
void view_sweep(struct member_view *view);

#endif
