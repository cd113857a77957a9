/* placeholders.h - asks through pods that are marked unschedulable. Private to capacity/.
 *
 * They are in muster's own namespace, so no ResourceQuota or queue is charged for them. They name a
 * scheduler that does not exist, so they never run. */
#ifndef MUSTER_CAPACITY_PLACEHOLDERS_H
#define MUSTER_CAPACITY_PLACEHOLDERS_H

#include "capacity/order.h"

/* Creates what is missing. `pods` has a stand-in for each set, and may be changed. None is marked
 * until all exist and `may_mark`, or an autoscaler would buy nodes for a part of the gang. */
void placeholders_advance(struct order *order, const char *job_namespace,
                          const struct node_demand *demand, json_object *pods, bool may_mark);

/* An autoscaler answers them with Events. */
void placeholders_see_event(struct orders *orders, json_object *event);

#endif
