/* leader_worker_set.h - the LeaderWorkerSet, each of whose replicas is a group of pods. One
 * StatefulSet makes the leaders, and each leader gets another that makes its workers. */
#ifndef MUSTER_KINDS_LEADER_WORKER_SET_H
#define MUSTER_KINDS_LEADER_WORKER_SET_H

#include "net/json.h"

/* The labels and annotations of its pods. */
#define LWS_KEY(name) "leaderworkerset.sigs.k8s.io/" name

#define LEADER_SET "leader"
#define WORKER_SET "worker"

json_object *lws_leader_template(json_object *set);
json_object *lws_worker_template(json_object *set);

/* Of a pod that the kind has identified: 0 for a leader, and a worker's number from 1. */
int64_t lws_member_number(json_object *pod);

/* The subgroup of that member, in a group of `size`. */
int64_t lws_subgroup_of(int64_t member, int64_t size, int64_t subgroup_size);

/* Does to a template what the set's own webhook does to its pods: those with this label share a
 * domain, and those with another value keep out. */
void lws_make_exclusive(json_object *template, const char *topology, const char *key,
                        const char *value);

#endif
