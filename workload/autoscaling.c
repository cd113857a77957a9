#include "workload/autoscaling.h"

#include <inttypes.h>
#include <stdio.h>

#include "kube/decode/decode.h"
#include "sched/sched.h"

#define SAFE_TO_EVICT_KEY "cluster-autoscaler.kubernetes.io/safe-to-evict"

struct scale_up_name scale_up_name(const char *gang_uid, int64_t since)
{
    json_object *text = json_object_new_string(gang_uid);
    struct scale_up_name name;

    snprintf(name.text, sizeof(name.text), "muster-%016" PRIx64,
             json_fingerprint((uint64_t)since, text));
    json_free(text);
    return name;
}

static void annotate(json_object *to, const char *key, const char *value)
{
    json_set_key_text(json_ensure_map(to, "metadata.annotations"), key, value);
}

void pod_guard_from_scale_down(json_object *to, json_object *pod, const struct gang_status *gang)
{
    if (!gang->has_end || annotation_of(pod, SAFE_TO_EVICT_KEY) ||
        annotation_of(pod, DO_NOT_DISRUPT_KEY))
        return;
    /* Unless it is told, the Cluster Autoscaler evicts no pod of a controller that it does not
     * know. */
    annotate(to, SAFE_TO_EVICT_KEY, gang->is_movable ? "true" : "false");
    if (!gang->is_movable)
        annotate(to, DO_NOT_DISRUPT_KEY, "true");
}

void pod_consume_scale_up(json_object *to, const char *gang_uid, const struct gang_status *gang)
{
    annotate(to, "autoscaling.x-k8s.io/consume-provisioning-request",
             scale_up_name(gang_uid, gang->scale_up_at).text);
    annotate(to, "autoscaling.x-k8s.io/provisioning-class-name", QUEUED_CLASS);
    json_push(json_ensure_array(to, "spec.tolerations"),
              JSON_OF("key", QUEUED_TAINT, "operator", "Exists"));
}
