#include "workload/interruption.h"

#include <string.h>

#include "base/duration.h"
#include "base/text.h"
#include "base/vec.h"
#include "kube/decode/decode.h"
#include "net/timestamp.h"
#include "workload/object.h"

/* Every node would refuse such a pod. */
static bool has_forbidden_spec(json_object *status)
{
    return json_text_is(status, "reason", "SysctlForbidden") ||
           json_text_is(status, "reason", "AppArmor");
}

static bool was_refused(json_object *status)
{
    static const char *const starts[] = {
        "OutOf",     "UnexpectedAdmissionError", "NodeAffinity",      "NodeName",
        "NodePorts", "TopologyAffinityError",    "SMTAlignmentError", "TaintToleration",
    };

    for (size_t i = 0; i < ARRAY_LEN(starts); i++) {
        if (text_starts_with(json_text_or_empty(status, "reason"), starts[i]))
            return true;
    }
    return text_starts_with(json_text_or_empty(status, "message"), "Pod was rejected") &&
           !has_forbidden_spec(status);
}

static bool says(json_object *status, const char *words)
{
    return strstr(json_text_or_empty(status, "message"), words) != NULL;
}

/* A kubelet that comes back finds its containers gone, and cannot tell how they ended. */
static bool has_lost_containers(json_object *status)
{
    JSON_EACH (each, json_array(status, "containerStatuses")) {
        if (text_ends_with(json_text_or_empty(each.value, "state.terminated.reason"), "Unknown"))
            return true;
    }
    return false;
}

/* For a pod that has ended. */
static enum interruption by_kubelet(json_object *status)
{
    const char *reason = json_text_or_empty(status, "reason");

    if (was_refused(status))
        return INTERRUPTION_REFUSED;
    if (text_equal(reason, "Terminated") || text_ends_with(reason, "Shutdown"))
        return INTERRUPTION_SHUTDOWN;
    if (text_equal(reason, "Preempting"))
        return INTERRUPTION_PREEMPTED;
    /* Without either sign, the pod went past a limit of its own. */
    if (text_equal(reason, "Evicted") &&
        (says(status, "low on resource") || status_holding(status, "DisruptionTarget")))
        return INTERRUPTION_PRESSURE;
    return INTERRUPTION_NONE;
}

static enum interruption by_condition(json_object *condition)
{
    static const struct {
        const char *reason;
        enum interruption interruption;
    } causes[] = {
        {"DeletionByTaintManager", INTERRUPTION_TAINTED},
        {"DeletionByPodGC", INTERRUPTION_NODE_LOST},
        {"PreemptionByScheduler", INTERRUPTION_PREEMPTED},
        {"TerminationByKubelet", INTERRUPTION_SHUTDOWN},
    };

    for (size_t i = 0; i < ARRAY_LEN(causes); i++) {
        if (json_text_is(condition, "reason", causes[i].reason))
            return causes[i].interruption;
    }
    return INTERRUPTION_EVICTED;
}

enum interruption pod_interruption(json_object *pod, enum interruption known)
{
    json_object *status = json_map(pod, "status");
    bool failed = json_text_is(status, "phase", "Failed");
    bool ended = failed || json_text_is(status, "phase", "Succeeded");

    /* The condition alone is only an intention, which may be given up. */
    if (known > INTERRUPTION_DELETED || (!ended && !object_is_deleting(pod)))
        return known;

    enum interruption kubelet = ended ? by_kubelet(status) : INTERRUPTION_NONE;
    json_object *target = status_holding(status, "DisruptionTarget");

    if (kubelet)
        return kubelet;
    if (target)
        return by_condition(target);
    if (object_is_deleting(pod))
        return INTERRUPTION_DELETED;
    return failed && !json_text(status, "reason") && has_lost_containers(status)
               ? INTERRUPTION_REBOOT
               : known;
}

const char *interruption_phrase(enum interruption interruption)
{
    static const char *const phrases[] = {
        [INTERRUPTION_NONE] = "was not interrupted",
        [INTERRUPTION_DELETED] = "was deleted",
        [INTERRUPTION_EVICTED] = "was evicted",
        [INTERRUPTION_TAINTED] = "was evicted for a taint of its node",
        [INTERRUPTION_PREEMPTED] = "was preempted by Kubernetes",
        [INTERRUPTION_SHUTDOWN] = "was stopped as its node shut down",
        [INTERRUPTION_PRESSURE] = "was evicted by its kubelet",
        [INTERRUPTION_REBOOT] = "was lost as its node restarted",
        [INTERRUPTION_NODE_LOST] = "was lost with its node",
        [INTERRUPTION_REFUSED] = "was rejected by its node",
    };

    return phrases[interruption];
}

/* Under pressure the kubelet names each container that used more than it had asked for. */
bool pod_has_overused(json_object *pod)
{
    json_object *status = json_map(pod, "status");

    return json_text_is(status, "reason", "Evicted") && !was_refused(status) &&
           (!says(status, "low on resource") || says(status, "was using") ||
            says(status, "exceed"));
}

int64_t pod_disrupted_at(json_object *pod)
{
    json_object *target = status_holding(json_map(pod, "status"), "DisruptionTarget");

    return timestamp_parse(json_text(target, "lastTransitionTime"), pod_deleted_at(pod));
}
