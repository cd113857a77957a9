/* device_rig.h - a core that is told of DRA objects as JSON. It has the nodes a, b and c, the
 * classes gpu, mig and nic, and the queue root.q. */
#ifndef MUSTER_TESTS_KUBE_DEVICE_RIG_H
#define MUSTER_TESTS_KUBE_DEVICE_RIG_H

#include "cluster/devices/forecast.h"
#include "sched/sched.h"

#define NVIDIA "gpu.nvidia.com"

/* Parts of slices, in the JSON of quoted.h. A backquote stands for CEL's quote. */
#define GPU_WITH(name, attributes, more)                                                           \
    "{'name':'" name "','attributes':{'type':{'string':'gpu'},'productName':{'string':'NVIDIA H1'" \
    "}" attributes "}" more "}"
#define GPU(name) GPU_WITH(name, "", "")
#define DRAWS(set, amount) \
    ",'consumesCounters':[{'counterSet':'" set "','counters':{'m':{'value':'" #amount "'}}}]"
#define MIG(name, profile, more)                                                             \
    "{'name':'" name "','attributes':{'type':{'string':'mig'},'profile':{'string':'" profile \
    "'}}" more "}"
#define COUNTERS(set) "'sharedCounters':[{'name':'" set "','counters':{'m':{'value':'7'}}}],"
#define ON(node) "'driver':'" NVIDIA "','nodeName':'" node "',"
#define EVERYWHERE "'driver':'nic.example','allNodes':true,"

/* Parts of claims. */
#define WANTS(class, more) "{'name':'r','exactly':{'deviceClassName':'" class "'" more "}}"
#define REQUESTS(list) "'requests':[" list "]"
#define WHERE(expression) ",'selectors':[{'cel':{'expression':'" expression "'}}]"

struct rig {
    struct sched *sched;
    struct forecasts forecasts;
    int64_t now;
};

/* `max` is the queue's, as the entries of a YAML map. */
void rig_open(struct rig *rig, const char *max);
void rig_close(struct rig *rig);

/* `spec` has the slice's fields but its pool, which is named as it is. NULL deletes. */
void rig_put_slice(struct rig *rig, const char *name, const char *spec);

/* `devices` has the fields of spec.devices, and `more` further ones of the claim. */
void rig_put_claim(struct rig *rig, const char *name, const char *devices, const char *more);

/* A pod with one claim, which is from a template unless `shared` names it. With no `devices` it
 * asks for one nvidia.com/gpu instead. The caller releases it. */
const struct pod_shape *rig_shape(struct rig *rig, const char *devices, const char *shared);

/* The gang's one role is "w". */
void rig_put_gang(struct rig *rig, const char *uid, const struct pod_shape *shape, uint32_t count);

void rig_run(struct rig *rig);
const struct resources *rig_used(const struct rig *rig);

#endif
