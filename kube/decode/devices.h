/* devices.h - the objects of dynamic resource allocation as the core's structs. The API server has
 * validated them, so what cannot be read is left out. The caller owns each result. */
#ifndef MUSTER_KUBE_DECODE_DEVICES_H
#define MUSTER_KUBE_DECODE_DEVICES_H

#include "cluster/devices/store.h"
#include "net/json.h"

struct slice *decode_slice(json_object *slice);
struct device_class *decode_device_class(json_object *class);

/* NULL for a rule that keeps nothing from being allocated. */
struct taint_rule *decode_taint_rule(json_object *rule);

/* From the map that has `devices`. */
const struct claim_spec *decode_claim_spec(json_object *spec);

struct device_claim *decode_device_claim(json_object *claim);

#endif
