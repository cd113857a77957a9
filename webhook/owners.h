/* owners.h - hands a workload's queue and submitter down to its pod template. Its controller then
 * copies them to each pod that it makes, so no owner reference has to be believed. */
#ifndef MUSTER_WEBHOOK_OWNERS_H
#define MUSTER_WEBHOOK_OWNERS_H

#include "workload/kind.h"
#include "workload/routing.h"

#define CONTROLLER_ACCOUNTS "system:serviceaccount:kube-system:"

/* Each takes an AdmissionReview's request. */

/* Whether it comes from a controller of Kubernetes whose account's name ends with `account`. */
bool request_is_from_controller(json_object *request, const char *account);

/* For a kind that has a `replication`. */
void mutate_parent(const struct routing *routing, json_object *request, const struct kind *kind,
                   json_object *parent);

/* For a ReplicaSet, a DaemonSet or a ReplicationController. */
void mutate_owner(const struct routing *routing, json_object *request, json_object *owner);

void mutate_cronjob(const struct routing *routing, json_object *request, json_object *cronjob);

/* For a batch Job, stamped already, that does not wait as a whole. */
void hand_down_from_job(const struct routing *routing, json_object *job);

/* Volcano reads its annotations from a pod's owner, and muster watches only the pods. */
void hand_down_group(json_object *owner);

#endif
