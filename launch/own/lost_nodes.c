/* lost_nodes.c - no kubelet will ever finish deleting the pods of a node that is gone or out of
 * service. Such nodes are remembered, since a pod's binding or deletion may be reported later. */
#include "base/duration.h"
#include "base/text.h"
#include "launch/own/sweep.h"

/* Longer than a watch can lag. */
#define REMEMBER_GONE_MS (10 * MINUTE_MS)

struct lost_node {
    int64_t gone_at; /* 0 if it is only out of service */
};

static void forget_old(struct job_controller *controller)
{
    STRMAP_EACH (each, &controller->lost_nodes) {
        const struct lost_node *lost = each.value;

        if (lost->gone_at && lost->gone_at + REMEMBER_GONE_MS < loop_now(controller->loop))
            free(strmap_remove(&controller->lost_nodes, each.key));
    }
}

void lost_nodes_note(void *context, const char *name, json_object *node)
{
    struct job_controller *controller = context;
    struct lost_node lost = {node ? 0 : loop_now(controller->loop)};

    free(strmap_remove(&controller->lost_nodes, name));
    if (node &&
        !json_find(json_array(node, "spec.taints"), "key", "node.kubernetes.io/out-of-service"))
        return;
    forget_old(controller);
    strmap_put(&controller->lost_nodes, name, xmemdup(&lost, sizeof(lost)));

    STRMAP_EACH (each, &controller->pod_owners) {
        struct job *job = each.value;
        const struct job_pod *pod = strmap_get(&job->pods, strchr(each.key, '/') + 1);

        if (text_equal(pod->node, name))
            job_wake(job);
    }
}

void job_leave_lost_nodes(struct job *job)
{
    const struct strmap *nodes = &job->controller->lost_nodes;

    if (strmap_len(nodes) == 0)
        return;
    STRMAP_EACH (each, &job->pods) {
        struct job_pod *pod = each.value;
        const struct lost_node *lost = strmap_get(nodes, pod->node);

        if (lost && !pod->gone && !job_pod_has_ended(pod) && (lost->gone_at || pod->deleting))
            job_force_delete_pod(job, pod);
    }
}
