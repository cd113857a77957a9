/* guards.h - refuses what would take a pod past its queue after the mutating webhook has seen it.
 * conditions.h says which requests come here. */
#ifndef MUSTER_WEBHOOK_GUARDS_H
#define MUSTER_WEBHOOK_GUARDS_H

#include "net/json.h"

/* Each takes an AdmissionReview's request, and returns false, with the cause, to refuse it. */
bool guard_pod(json_object *request, struct error *err);
bool guard_job(json_object *request, struct error *err);

#endif
