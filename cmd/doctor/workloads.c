#include "cmd/doctor/workloads.h"

#include "kube/decode/decode.h"

json_object *doctor_live_pods(struct doctor *doctor)
{
    json_object *pods = doctor_list(
        doctor, "/api/v1/pods?fieldSelector=status.phase!%3DSucceeded,status.phase!%3DFailed");

    if (!pods)
        doctor_give_up(doctor);
    return pods;
}

void doctor_report_workload(struct doctor *doctor, struct strmap *reported, json_object *pod,
                            const char *remedy, const char *what)
{
    json_object *owner = controller_ref(pod);
    char *message =
        xasprintf("%s %s/%s %s", owner ? json_text_or_empty(owner, "kind") : "Pod",
                  json_text_or_empty(pod, "metadata.namespace"),
                  json_text_or_empty(owner ? owner : json_map(pod, "metadata"), "name"), what);

    if (!strmap_get(reported, message)) {
        strmap_put(reported, message, pod);
        doctor_report(doctor, VERDICT_WARNING, remedy, "%s", message);
    }
    free(message);
}
