/* hold.h - what the webhook does to a new job whose pods another controller creates. */
#ifndef MUSTER_WEBHOOK_HOLD_H
#define MUSTER_WEBHOOK_HOLD_H

#include "workload/kind.h"
#include "workload/routing.h"

/* Suspends it until admission, and gates its templates. False if it is not valid. */
bool hold_job(const struct routing *routing, const struct kind *kind, json_object *job,
              struct error *err);

/* For a job that is not held itself, and may have a mark. The part of a marked job has its
 * templates gated. Any other loses a mark that it has copied. */
bool hold_part(const struct routing *routing, const struct kind *kind, json_object *job,
               struct error *err);

#endif
