/* budget_notices.h - a warning event when a queue's budget runs low, and another when it is spent.
 */
#ifndef MUSTER_USAGE_BUDGET_NOTICES_H
#define MUSTER_USAGE_BUDGET_NOTICES_H

#include "kube/link.h"

struct budget_notices;

/* The events are about the ConfigMap of past use, in that namespace. */
struct budget_notices *budget_notices_create(const struct cluster_link *link,
                                             const char *namespace);

/* Accepts NULL. */
void budget_notices_destroy(struct budget_notices *notices);

#endif
