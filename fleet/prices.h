/* prices.h - what a job's device claims count against the hub's ResourceQuotas.
 *
 * Claims and their templates exist only on a member, so the price is learned there and kept in the
 * job's record. A price list is a JSON map from a claim's key to amounts by resource name.
 *
 * The pods of a kind that holds no templates are known only on a member too, and are priced whole.
 */
#ifndef MUSTER_FLEET_PRICES_H
#define MUSTER_FLEET_PRICES_H

#include "base/resources.h"
#include "net/json.h"

struct gang_spec;
struct member_view;
struct pod_shape;

/* Adds the most that each of the pod's claims could take on any of the member's nodes. */
void prices_learn(json_object *prices, const struct member_view *view, json_object *pod,
                  const char *namespace);

/* Adds all the gang's pods with their claims, summed by what the scopes of a quota ask about. */
void prices_learn_gang(json_object *prices, const struct member_view *view,
                       const struct gang_spec *gang);

/* If `key` is for such a sum, fills a zeroed draft as for one pod that asks for it all. */
bool prices_read_pods(json_object *prices, const char *key, struct pod_shape *draft);

/* The name in the key of a ResourceClaim; NULL for any other key. */
const char *price_key_claim(const char *key);

/* Raises `prices` to those of `other`, which may be NULL or come from a user. */
void prices_raise(json_object *prices, json_object *other);

/* Adds the price of the claims that each such pod gets for itself to its footprint. */
void prices_add_own(json_object *prices, json_object *pod, struct pod_shape *draft);

/* Likewise for one ResourceClaim that the pod names. */
void prices_add_shared(json_object *prices, const char *claim, struct pod_shape *draft);

/* Whether a ResourceQuota's key counts claims, or the devices of a class. */
bool resource_counts_claims(uint32_t id);

#endif
