/* resource_quota.h - ResourceQuotas, so that a gang is admitted only if all its pods can be made.
 *
 * A quota's status lags behind the pods, so muster also counts them itself and takes the larger
 * figure, then adds the pods that it has admitted and not yet seen. */
#ifndef MUSTER_QUEUE_RESOURCE_QUOTA_H
#define MUSTER_QUEUE_RESOURCE_QUOTA_H

#include "base/strmap.h"
#include "gpu/plan.h"

struct quota_amounts {
    struct resources requests; /* "cpu" and "requests.cpu" as cpu; "pods", "count/pods" as pods */
    struct resources limits;   /* "limits.cpu" as cpu */
    struct resources objects;  /* "services" and "count/services" as services, and so on */
};

/* Strings are atoms that the struct holds. */
struct quota_spec {
    const char *namespace;
    const char *name;
    struct quota_amounts hard;
    struct quota_amounts used;

    /* Scopes, as a selector on made-up labels. A pod has "Terminating" or "NotTerminating",
     * "BestEffort" or "NotBestEffort", perhaps "CrossNamespacePodAffinity", and "PriorityClass"
     * with its class as the value. Each of spec.scopes is one SELECT_EXISTS. */
    struct selector scopes;
};

void quota_spec_clear(struct quota_spec *spec);

/* One namespace's quotas and pods. A zeroed struct is empty. */
struct resource_quotas {
    VEC(struct quota_spec) quotas; /* by name */
    struct strmap by_shape;        /* by shape key */
    struct resources unseen_objects;
};

/* Takes the contents of `spec` and leaves it zeroed. */
void resource_quotas_put(struct resource_quotas *quotas, struct quota_spec *spec);
void resource_quotas_drop(struct resource_quotas *quotas, const char *name);

enum pod_count {
    PODS_OF_GANGS,
    PODS_OF_OTHERS,
    PODS_UNSEEN,   /* admitted, and not yet seen */
    PODS_RESERVED, /* of a waiting gang that has a reservation */
    POD_COUNT_KINDS,
};

void resource_quotas_count(struct resource_quotas *quotas, const struct pod_shape *shape,
                           enum pod_count kind, int64_t change);

/* What a check counts as taken. */
enum quota_view {
    QUOTA_WITH_RESERVED,
    QUOTA_IN_USE,
    QUOTA_WITHOUT_GANGS,
};

/* The strings are borrowed until the quota changes. */
struct quota_excess {
    const char *quota;
    const char *prefix; /* "requests.", "limits." or "", to put before the resource's name */
    uint32_t resource;
    int64_t asked;
    int64_t used;
    int64_t hard;
};

/* Whether the roles' pods and the objects can be added; if not, fills `excess`. */
bool resource_quotas_allow(const struct resource_quotas *quotas, enum quota_view view,
                           const struct plan_request *pods, const struct resources *objects,
                           struct quota_excess *excess);

/* Whether a quota for that priority class has no room for so many such pods, even with none in use.
 */
bool resource_quotas_forbid_class(const struct resource_quotas *quotas,
                                  const struct pod_shape *shape, int64_t count,
                                  const char *priority_class);

/* Every count must be back at zero. */
void resource_quotas_clear(struct resource_quotas *quotas);

#endif
