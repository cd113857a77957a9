/* request.h - asks through a ProvisioningRequest, for the whole gang or nothing. Private to
 * capacity/. */
#ifndef MUSTER_CAPACITY_REQUEST_H
#define MUSTER_CAPACITY_REQUEST_H

#include "capacity/order.h"

#define REQUEST_SETS_MAX 32

/* Creates what is missing, and tells the core of the answer. `pods` has a stand-in for each set. */
void request_advance(struct order *order, const char *namespace, const char *class,
                     const struct node_demand *demand, json_object *pods);

/* Whether some autoscaler has taken the order's request up. */
bool request_is_accepted(const struct order *order, const char *namespace);

/* Whether the autoscaler has answered Provisioned=False. */
bool request_is_unmet(const struct order *order, const char *namespace);

/* A gang's room looks free from when its demand is withdrawn until its pods are bound, and a
 * request that is answered with that room is never looked at again. So call the first while a gang
 * is in between, and the second when its scale-up is over: such requests are then made anew. */
void requests_doubt(struct orders *orders);
void requests_renew(struct orders *orders);

#endif
