/* charge.h - what one version of a job counts against the hub's ResourceQuotas: all the replicas
 * that it may have, as their templates ask, and their claims at a member's prices. */
#ifndef MUSTER_FLEET_CHARGE_H
#define MUSTER_FLEET_CHARGE_H

#include "base/vec.h"
#include "net/json.h"

struct fleet_member;
struct hub_job;
struct pod_shape;

struct charge_item {
    const struct pod_shape *shape;
    int32_t count;
    char *shared; /* "NAMESPACE/CLAIM/MEMBER" of a ResourceClaim, which counts once; else NULL */
};

/* A zeroed struct is nothing. */
struct charge {
    VEC(struct charge_item) items;
    json_object *prices; /* see prices.h; NULL unless charge_needs_member() */
    bool lacks_member;   /* it needs one, and only its record has priced it */
    bool is_unbounded;   /* it has an autoscaler with no maximum */
    char digest[24];     /* of the version of the job that this is from */
};

/* Whether the job has claims, or no templates, so that only a member can tell what it costs. */
bool charge_needs_member(const struct hub_job *job);

/* Whether the member has yet to say what the job's pods would be. This asks it, if need be. */
bool charge_awaits_member(const struct hub_job *job, const struct fleet_member *member);

/* For the job's latest version: nothing while it is suspended. Claims cost the higher of the job's
 * own prices and those of `member`, which is ready or NULL. Clear the result. */
void charge_of_job(struct charge *charge, const struct hub_job *job,
                   const struct fleet_member *member);
void charge_clear(struct charge *charge);

/* Whether `to` has more pods than `from`, or others. */
bool charge_grows(const struct charge *from, const struct charge *to);

#endif
