#include "kube/mirror/gpu_notices.h"

#include <inttypes.h>

#include "base/atom.h"
#include "base/log.h"
#include "base/text.h"
#include "kube/driver.h"
#include "kube/mirror/mirror.h"
#include "kube/recorder.h"
#include "sched/view.h"

/* The events have the rest. */
#define LOGGED_MAX 20

struct gpu_notices {
    const struct cluster_link *link;
    struct strmap warned; /* a node's name to its warning, as an atom */
};

static const struct cluster *cluster_of(const struct gpu_notices *notices)
{
    return sched_cluster(driver_sched(notices->link->driver));
}

static void on_node(void *context, const char *name, json_object *object)
{
    struct gpu_notices *notices = context;
    const struct node *node = object ? cluster_find_node(cluster_of(notices), name) : NULL;
    const char *warning = node && node->gpus ? node->gpus->warning : NULL;

    if (text_equal(warning, strmap_get(&notices->warned, name)))
        return;
    atom_release(strmap_remove(&notices->warned, name));
    if (!warning)
        return;
    strmap_put(&notices->warned, name, (void *)atom_get(warning));
    if (strmap_len(&notices->warned) <= LOGGED_MAX)
        log_warn("node %s: %s", name, warning);
    recorder_emit(notices->link->recorder,
                  &(struct event){"v1", "Node", object_ref_of(object), true, "GPUsUnclear"}, "%s",
                  warning);
}

static bool may_share_a_gpu(const struct gpu_notices *notices, const struct pod_spec *pod)
{
    const struct resource *units = gpu_request(&pod->shape->request);

    struct gang_status gang = {0};

    sched_gang_status(driver_sched(notices->link->driver), pod->gang, &gang);
    if (!units || (!gang.shares_gpus && (units->amount < 2 || pod->shape->container_devices == 1)))
        return false;

    const struct node *node = cluster_find_node(cluster_of(notices), pod->node);
    const struct gpu_pool *pool = node ? gpu_model_pool(node->gpus, units->id) : NULL;

    return pool && gpu_pool_is_sliced(pool);
}

/* Warns on the pod and on its owner. */
static void warn(const struct gpu_notices *notices, json_object *pod, const char *reason,
                 const char *of_pod, const char *of_owner)
{
    json_object *owner = json_item(json_array(pod, "metadata.ownerReferences"), 0);
    const struct object_ref ref = object_ref_of(pod);
    const struct event event = {
        json_text_or_empty(owner, "apiVersion"),
        json_text_or_empty(owner, "kind"),
        {ref.namespace, json_text_or_empty(owner, "name"), json_text_or_empty(owner, "uid"), NULL},
        true,
        reason,
    };

    recorder_emit(notices->link->recorder, &(struct event){"v1", "Pod", ref, true, reason}, "%s",
                  of_pod);
    if (owner)
        recorder_emit(notices->link->recorder, &event, "%s", of_owner);
}

static char *describe_slices(const char *who, int64_t units)
{
    return xasprintf("%s gets %" PRId64 " slice%s of shared GPUs, %s; for "
                     "whole GPUs, annotate the job with " GPU_SHARING_KEY ": exclusive",
                     who, units, text_plural(units),
                     units > 1 ? "which may all be one GPU"
                               : "perhaps on the same GPU as its peers");
}

/* A pod is bound and pending only as it starts, and the recorder drops the repeats. */
static void on_member(void *context, json_object *pod, const struct pod_spec *spec)
{
    struct gpu_notices *notices = context;
    const struct pod_claims *claims = spec->shape->claims;

    if (!json_text_is(pod, "status.phase", "Pending"))
        return;
    if (claims && claims->remark && !spec->gated)
        warn(notices, pod, "ClaimUnclear", claims->remark, claims->remark);
    if (!spec->node || !may_share_a_gpu(notices, spec))
        return;

    int64_t units = gpu_request(&spec->shape->request)->amount;
    char *of_pod = describe_slices("The pod", units);
    char *of_owner = describe_slices("A pod", units);

    warn(notices, pod, "GPUSlices", of_pod, of_owner);
    free(of_pod);
    free(of_owner);
}

struct gpu_notices *gpu_notices_create(const struct cluster_link *link)
{
    struct gpu_notices *notices = xcalloc(1, sizeof(*notices));

    notices->link = link;
    mirror_listen(link->mirror, &(struct mirror_listener){.member_changed = on_member,
                                                          .node_changed = on_node,
                                                          .context = notices});
    return notices;
}

void gpu_notices_destroy(struct gpu_notices *notices)
{
    if (!notices)
        return;
    STRMAP_EACH (each, &notices->warned)
        atom_release(each.value);
    strmap_clear(&notices->warned, NULL);
    free(notices);
}
