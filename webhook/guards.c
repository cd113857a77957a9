#include "webhook/guards.h"

#include "base/error.h"
#include "kube/decode/decode.h"

static bool check_resize(json_object *request, struct error *err)
{
    struct pod_shape drafts[2] = {0};
    bool ok = decode_pod_resources(json_map(request, "oldObject"), &drafts[0], err) &&
              decode_pod_resources(json_map(request, "object"), &drafts[1], err);
    const struct pod_shape *before = shape_intern(&drafts[0]);
    const struct pod_shape *after = shape_intern(&drafts[1]);

    VEC_EACH (entry, &after->request) {
        if (ok && entry->amount > resources_get(&before->request, entry->id))
            ok = error_set(err,
                           "a pod in one of muster's queues cannot be given more %s than it was "
                           "admitted with; replace the pod",
                           resource_name(entry->id));
    }
    shape_release(before);
    shape_release(after);
    return ok;
}

bool guard_pod(json_object *request, struct error *err)
{
    if (json_text_is(request, "subResource", "resize"))
        return check_resize(request, err);
    if (json_map(request, "oldObject"))
        return error_set(err, "this pod's GPUs are charged to its job or group, so it cannot leave "
                              "that or join another; delete the pod");
    return error_set(err, "this pod was given a GPU or a node after muster's webhook had seen it, "
                          "and would run outside every queue; name a queue in its label "
                          "muster/queue, and no node");
}

bool guard_job(json_object *request, struct error *err)
{
    return json_flag(request, "oldObject.spec.suspend", false) ||
           error_set(err, "this Job's pods are queued one by one, and cannot move to another queue "
                          "while they run; suspend the Job first");
}
