/* bypasses.c - the ways to use a GPU without asking for one, as far as pods show them. No scheduler
 * can close these. A variable that an image sets cannot be seen. */
#include <string.h>

#include "base/text.h"
#include "cmd/doctor/workloads.h"
#include "workload/routing.h"

#define IGNORE_THE_VARIABLE                                                                 \
    "give the device plugin DEVICE_LIST_STRATEGY=volume-mounts, and the container toolkit " \
    "accept-nvidia-visible-devices-envvar-when-unprivileged=false"
#define ENFORCE_BASELINE "label its namespace pod-security.kubernetes.io/enforce=baseline"

static json_object *variable(json_object *container, const char *name)
{
    return json_find(json_array(container, "env"), "name", name);
}

static bool names_devices(json_object *container)
{
    json_object *entry = variable(container, VISIBLE_DEVICES);
    const char *value = json_text_or_empty(entry, "value");

    return json_map(entry, "valueFrom") ||
           (*value && !text_equal(value, "void") && !text_equal(value, "none"));
}

static bool is_privileged(json_object *container)
{
    return json_flag(container, "securityContext.privileged", false);
}

static bool is_device_plugin(json_object *container)
{
    return strstr(json_text_or_empty(container, "image"), "nvidia/k8s-device-plugin") &&
           (json_text_is(container, "name", "nvidia-device-plugin") ||
            json_text_is(container, "name", "nvidia-device-plugin-ctr"));
}

static bool passes_devices_by_variable(json_object *container)
{
    const char *strategy = json_text(variable(container, "DEVICE_LIST_STRATEGY"), "value");

    return is_device_plugin(container) && (!strategy || strstr(strategy, "envvar"));
}

static bool any_container(json_object *pod, bool (*test)(json_object *container))
{
    static const char *const paths[] = {"spec.containers", "spec.initContainers",
                                        "spec.ephemeralContainers"};

    for (size_t i = 0; i < ARRAY_LEN(paths); i++) {
        JSON_EACH (each, json_array(pod, paths[i])) {
            if (test(each.value))
                return true;
        }
    }
    return false;
}

static bool mounts_devices(json_object *pod)
{
    JSON_EACH (each, json_array(pod, "spec.volumes")) {
        const char *path = json_text_or_empty(each.value, "hostPath.path");

        if (text_equal(path, "/dev") || text_starts_with(path, "/dev/nvidia") ||
            text_starts_with(path, "/dev/dri") || text_equal(path, "/dev/kfd"))
            return true;
    }
    return false;
}

/* Drivers, monitors and the like need the devices. */
static bool is_infrastructure(json_object *pod)
{
    const char *namespace = json_text_or_empty(pod, "metadata.namespace");

    return text_equal(namespace, "kube-system") || text_ends_with(namespace, "gpu-operator") ||
           json_text_is(controller_ref(pod), "kind", "DaemonSet");
}

static void check_pod(struct doctor *doctor, struct strmap *reported, json_object *pod)
{
    if (any_container(pod, passes_devices_by_variable))
        doctor_report_workload(doctor, reported, pod, IGNORE_THE_VARIABLE,
                               "seems to hand out GPUs by " VISIBLE_DEVICES
                               ", which any pod or image can set for itself");
    if (is_infrastructure(pod))
        return;
    if (any_container(pod, names_devices))
        doctor_report_workload(doctor, reported, pod, IGNORE_THE_VARIABLE,
                               "sets " VISIBLE_DEVICES
                               ", and so may use GPUs that it has not asked for");
    if (any_container(pod, is_privileged) || mounts_devices(pod))
        doctor_report_workload(
            doctor, reported, pod, ENFORCE_BASELINE,
            "is privileged or mounts the host's devices, and so may use every GPU of its node");
}

void check_unasked_gpus(struct doctor *doctor)
{
    json_object *pods = doctor_live_pods(doctor);
    struct strmap reported = {0};

    JSON_EACH (each, pods)
        check_pod(doctor, &reported, each.value);
    if (pods && strmap_len(&reported) == 0)
        doctor_report(doctor, VERDICT_OK, NULL,
                      "no pod shows a way to a GPU that it has not asked for");
    strmap_clear(&reported, NULL);
    json_free(pods);
}
