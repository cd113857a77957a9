/* review.h - answers to the API server's AdmissionReviews. None has a side effect. */
#ifndef MUSTER_WEBHOOK_REVIEW_H
#define MUSTER_WEBHOOK_REVIEW_H

#include "workload/routing.h"

struct kind;
struct queue_config;
struct scope;

struct review_policy {
    const struct scope *scope; /* may be NULL */
    struct routing routing;
    const struct queue_config *queues; /* may be NULL */
};

/* Takes an AdmissionReview and gives the one to reply with, which the caller frees; or NULL if it
 * has no request. */
typedef json_object *reviewer(const struct review_policy *policy, json_object *review);

/* Suspends jobs, gates pods, and stamps both with their submitter. */
reviewer review_mutate;

/* Likewise for a pod that no job's controller is creating. */
reviewer review_standalone;

/* Changes `job` as review_mutate() would if `user`, a UserInfo, submitted it. False if it would be
 * refused. */
bool review_rehearse(const struct review_policy *policy, const struct kind *kind, json_object *job,
                     json_object *user, struct error *err);

/* Refuses invalid Kubeflow jobs and queue files, and what guards.h does. */
reviewer review_validate;

/* Allows anything, with the warnings of spelling.h. review_validate() has them for Kubeflow jobs.
 */
reviewer review_spelling;

/* Refuses anything with PROBE_ANSWER, by which `muster doctor` knows that the call came through. */
reviewer review_probe;

#define PROBE_ANSWER "muster's webhook answers"

#endif
