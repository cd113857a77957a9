/* success_store.h - keeps the list of sched/successes.h in a ConfigMap of muster's namespace. Each
 * function accepts a NULL store. */
#ifndef MUSTER_LAUNCH_SUCCESS_STORE_H
#define MUSTER_LAUNCH_SUCCESS_STORE_H

#include <stdbool.h>

#include "kube/link.h"

#define SUCCESS_STORE_NAME "muster-successes"

/* Starts to read. `namespace` must outlive the result. */
struct success_store *success_store_create(const struct cluster_link *link, const char *namespace);
void success_store_destroy(struct success_store *store);

/* The steps of start-up, in order: whether it has been read; the core has every job, and has yet to
 * decide. If it is read only later, it counts from then on. */
bool success_store_is_loaded(const struct success_store *store);
void success_store_begin(struct success_store *store);

#endif
