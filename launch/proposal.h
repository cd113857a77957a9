/* proposal.h - a job that has not been submitted, made into the gang that it would be.
 *
 * It takes the very path of a real job: the same reader, dry runs, priority and user. So what-if
 * and a fleet's choice of member cannot disagree with admission. The core is never told of it. */
#ifndef MUSTER_LAUNCH_PROPOSAL_H
#define MUSTER_LAUNCH_PROPOSAL_H

#include "launch/launcher.h"
#include "sched/specs.h"

struct proposal;

/* `job` is as the API server would store it, with a namespace and a UID.
 * Starts its dry runs. NULL if it is not valid, or its kind is turned off. */
struct proposal *proposal_create(struct launcher *launcher, const struct kind *kind,
                                 json_object *job, struct error *err);

/* Accepts NULL. */
void proposal_destroy(struct proposal *proposal);

/* Whether its pods would be queued one by one, so that its gang is only the first. */
bool proposal_is_of_one_pod(const struct proposal *proposal);

bool proposal_awaits_shapes(const struct proposal *proposal);

/* Calls `answered` once, in a later turn, when it no longer does and every dry run is as new as
 * the proposal. */
void proposal_when_answered(struct proposal *proposal, loop_callback *answered, void *context);

/* False if it would never wait in a queue, since the API server calls its pods invalid; or if their
 * templates cannot be found. */
bool proposal_check(const struct proposal *proposal, struct error *err);

/* Its gang as things stand, which the caller may change. Valid until the next call. */
struct gang_spec *proposal_gang(struct proposal *proposal);

#endif
