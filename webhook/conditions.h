/* conditions.h - tells the API server, in CEL, which pods and owners of pods are muster's business.
 * It sends no others, so those never depend on muster. */
#ifndef MUSTER_WEBHOOK_CONDITIONS_H
#define MUSTER_WEBHOOK_CONDITIONS_H

#include "workload/routing.h"

#define HAS(map, key) "'" key "' in " map ".orValue({})"
#define HAS_LABEL(object, key) HAS(object ".?metadata.?labels", key)
#define HAS_ANNOTATION(key) HAS("object.metadata.?annotations", key)
#define NAMES_A_QUEUE(object) \
    "(" HAS_LABEL(object, QUEUE_LABEL) " || " HAS_LABEL(object, KUEUE_QUEUE_LABEL) ")"

/* The caller frees each result. */
typedef char *condition(const struct routing *routing);

/* New pods. No pod meets two of the first three, before or after the webhook has changed it. */
condition pod_is_optional;    /* it is held back anyway, by the extender or by its gate */
condition pod_is_of_a_job;    /* it must be routed, and a job's controller is creating it */
condition pod_is_standalone;  /* it must be routed or has a job's mark, and anybody else is */
condition pod_has_slipped_by; /* it has an accelerator, and in the end was not routed */

/* To be met as well as any of those. */
extern const char pod_is_not_exempt[];

/* Changes to pods and batch Jobs that guards.h judges. */
condition pod_is_resized;
condition pod_changes_sides;
condition job_gains_a_queue;

/* New or changed owners of pods that are routed. */
condition owner_has_news;
condition leader_worker_set_has_news;
condition cronjob_has_news;
condition job_has_routed_pods; /* and names no queue itself */

/* Somebody has written a workload in which spelling.h may find fault. */
condition workload_may_be_misspelt;

/* A deletion gives one of muster's pods more than its own grace period; an eviction gives any. */
condition pod_is_given_longer;
extern const char eviction_names_a_grace[];

#endif
