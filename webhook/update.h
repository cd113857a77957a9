/* update.h - makes it harmless to apply or replace a job's unchanged manifest, which lacks all that
 * muster has added to the job since it was created. */
#ifndef MUSTER_WEBHOOK_UPDATE_H
#define MUSTER_WEBHOOK_UPDATE_H

#include "webhook/review.h"

void mutate_job_update(const struct review_policy *policy, const struct kind *kind,
                       json_object *job, json_object *old);

#endif
