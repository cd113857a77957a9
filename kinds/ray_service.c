/* ray_service.c - KubeRay's RayService. The second cluster of an upgrade is beyond its minimum. */
#include "kinds/ray_common.h"
#include "kinds/table.h"

#define CLUSTER_PATH "spec.rayClusterConfig"

static bool read_ray_service(const struct kind *kind, json_object *service, struct outline *outline,
                             struct error *err)
{
    (void)kind;
    return ray_read_cluster(outline, service, CLUSTER_PATH, err);
}

static void prepare(json_object *service, json_object *old)
{
    (void)old;
    ray_label_cluster(json_map(service, CLUSTER_PATH), service);
}

const struct kind ray_service_kind = {
    RAY_KIND("RayService", "rayservices", RAY_ORIGIN_LABEL),
    .read = read_ray_service,
    .is_endless = true,
    .prepare = prepare,
    .set_of_pod = ray_set_of_pod,
};
