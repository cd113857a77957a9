/* volumes.h - what PersistentVolumes and their claims mean for where a pod may go. A zeroed struct
 * knows of none. */
#ifndef MUSTER_KUBE_MIRROR_VOLUMES_H
#define MUSTER_KUBE_MIRROR_VOLUMES_H

#include "base/strmap.h"
#include "cluster/node_spec.h"
#include "net/json.h"

struct volumes {
    struct strmap claims;     /* "NAMESPACE/NAME" to its volume's name, or "" while unbound */
    struct strmap affinities; /* a volume's name to its node affinity as JSON text, if it has any */
    struct strmap one_node; /* "NAMESPACE/NAME" of each claim that only one node may mount, to "" */
};

/* Each returns whether anything that matters has changed. NULL removes the object. */
bool volumes_put_claim(struct volumes *volumes, const char *namespace, const char *name,
                       json_object *claim);
bool volumes_put_volume(struct volumes *volumes, const char *name, json_object *volume);

struct pod_volumes {
    bool has_claims;
    bool unbound;  /* some claim has no volume yet */
    bool one_node; /* some claim that its replacement would use too may be mounted on only one node
                    */
    const char *missing; /* a claim that does not exist, borrowed from the pod; or NULL */
};

/* Looks up the claims of a pod or template. Unless `rules` is NULL, adds the node affinity of each
 * bound volume to it. */
struct pod_volumes volumes_of_pod(const struct volumes *volumes, json_object *pod,
                                  const char *namespace, struct node_rules *rules);

void volumes_clear(struct volumes *volumes);

#endif
