/* priority.h - the priority classes that a job can name itself: Kueue's, and Kubernetes' own. */
#ifndef MUSTER_WORKLOAD_PRIORITY_H
#define MUSTER_WORKLOAD_PRIORITY_H

#include "kube/link.h"
#include "net/loop.h"
#include "workload/class_check.h"
#include "workload/request.h"

struct priorities;

/* `changed` is called when a class of either sort has come, gone or changed. */
struct priorities *priorities_create(const struct cluster_link *link, struct shape_cache *shapes,
                                     loop_callback *changed, void *context);
void priorities_destroy(struct priorities *priorities);

/* Takes the gang with its pods' priority, and gives it that of any class that the request names,
 * unless its pods would be refused that. Set the gang's intent first. False if the class does not
 * exist, or while `check` has no answer. The gang borrows from the request and the check. */
bool priorities_apply(const struct priorities *priorities, const struct job_request *request,
                      struct class_check *check, struct gang_spec *gang, struct error *err);

#endif
