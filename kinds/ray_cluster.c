/* ray_cluster.c - KubeRay's RayCluster, where it is not part of a RayJob or a RayService. */
#include "kinds/ray_common.h"
#include "kinds/table.h"
#include "kube/decode/decode.h"

static bool read_ray_cluster(const struct kind *kind, json_object *cluster, struct outline *outline,
                             struct error *err)
{
    (void)kind;
    return ray_read_cluster(outline, cluster, "spec", err);
}

/* It has its owner's queue label, even if muster has not taken the owner. */
static bool is_queueable(json_object *cluster)
{
    const struct kind *owner = kind_of(controller_ref(cluster));

    return owner != &ray_job_kind && owner != &ray_service_kind;
}

static const char *set_of_pod(json_object *pod, const char *name)
{
    return json_text_is(controller_ref(pod), "name", name) ? ray_set_of_pod(pod, name) : NULL;
}

const struct kind ray_cluster_kind = {
    RAY_KIND("RayCluster", "rayclusters", "ray.io/cluster"),
    .read = read_ray_cluster,
    .is_endless = true,
    .is_queueable = is_queueable,
    .set_of_pod = set_of_pod,
};
