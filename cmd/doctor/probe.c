/* probe.c - learns how kube-scheduler calls the extender, from what becomes of two pods that muster
 * refuses. This works wherever the scheduler's configuration is kept. */
#include "extender/probe.h"

#include <string.h>
#include <unistd.h>

#include "cmd/doctor/doctor.h"
#include "kube/decode/decode.h"

#define POLL_MS 200

/* Its image cannot be pulled, so it runs nothing even if it is bound. The rest satisfies the
 * restricted Pod Security level and any quota, and ends it should the doctor be interrupted. */
static const char probe_pod[] =
    "{\"apiVersion\":\"v1\",\"kind\":\"Pod\",\"spec\":{\"restartPolicy\":\"Never\","
    "\"activeDeadlineSeconds\":60,\"terminationGracePeriodSeconds\":0,"
    "\"automountServiceAccountToken\":false,\"tolerations\":[{\"operator\":\"Exists\"}],"
    "\"securityContext\":{\"runAsNonRoot\":true,\"seccompProfile\":{\"type\":\"RuntimeDefault\"}},"
    "\"containers\":[{\"name\":\"probe\",\"image\":\"muster.invalid/none\","
    "\"imagePullPolicy\":\"Never\",\"resources\":{\"limits\":{\"cpu\":\"1m\",\"memory\":\"16Mi\"}},"
    "\"securityContext\":{\"allowPrivilegeEscalation\":false,"
    "\"capabilities\":{\"drop\":[\"ALL\"]}}}]}}";

struct probe {
    const char *prefix;
    const char *if_refused;
    const char *if_bound;
    const char *remedy;
};

static const struct probe probes[] = {
    {PROBE_FILTER_PREFIX, "kube-scheduler calls filter",
     "kube-scheduler does not call filter, or ignores that the call fails",
     "give it the extender as in deploy/kube-scheduler.yaml"},
    {PROBE_BIND_PREFIX, "kube-scheduler calls bind, and obeys a refusal",
     "kube-scheduler bound a pod that muster refuses, so gangs can start in part",
     "set bindVerb: bind and ignorable: false on its extender"},
};

static json_object *create_pod(struct doctor *doctor, const char *pods, const char *prefix)
{
    json_object *pod = json_parse(probe_pod, strlen(probe_pod), NULL);

    json_set_text(pod, "metadata.generateName", prefix);
    json_set_text(pod, "spec.schedulerName", doctor->scheduler_name);
    return doctor_post(doctor, pods, pod);
}

/* The pod once a scheduler has tried it, or as it is at the deadline. */
static json_object *await_try(struct doctor *doctor, const char *path)
{
    for (int64_t left = doctor->probe_timeout_ms;; left -= POLL_MS) {
        json_object *pod = doctor_get(doctor, "%s", path);

        if (!pod || left <= 0 || json_text(pod, "spec.nodeName") ||
            decode_unscheduled_condition(pod))
            return pod;
        json_free(pod);
        usleep(POLL_MS * 1000);
    }
}

/* Returns whether the next probe could tell more. */
static bool judge(struct doctor *doctor, const struct probe *probe, json_object *pod)
{
    json_object *condition = decode_unscheduled_condition(pod);
    const char *message = json_text_or_empty(condition, "message");
    bool refused = !json_text(pod, "spec.nodeName") && strstr(message, PROBE_REFUSAL);

    if (!pod)
        doctor_give_up(doctor);
    else if (refused)
        doctor_report(doctor, VERDICT_OK, NULL, "%s", probe->if_refused);
    else if (json_text(pod, "spec.nodeName"))
        doctor_report(doctor, VERDICT_FAILED, probe->remedy, "%s", probe->if_bound);
    else if (!condition)
        doctor_report(doctor, VERDICT_FAILED, "start kube-scheduler, and look in its log",
                      "no scheduler named %s has tried a pod", doctor->scheduler_name);
    else if (json_text_is(condition, "reason", "Unschedulable"))
        doctor_report(doctor, VERDICT_WARNING, "add a node that can take a pod", "not checked: %s",
                      message);
    else
        doctor_report(doctor, VERDICT_FAILED,
                      "see that muster is ready, and that urlPrefix and tlsConfig lead to it",
                      "kube-scheduler gets no answer from muster: %s", message);
    return refused;
}

static bool run_probe(struct doctor *doctor, const char *pods, const struct probe *probe)
{
    json_object *created = create_pod(doctor, pods, probe->prefix);

    if (!created) {
        doctor_give_up(doctor);
        return false;
    }

    char *path = xasprintf("%s/%s", pods, json_text_or_empty(created, "metadata.name"));
    json_object *pod = await_try(doctor, path);
    bool go_on = judge(doctor, probe, pod);
    json_object *deleted =
        client_send(&doctor->client, &(struct client_request){.path = path, .deletes = true});

    if (!deleted)
        doctor_report(doctor, VERDICT_WARNING, "delete it", "the probe %s is left: %s", path,
                      doctor->client.problem.text);
    json_free(deleted);
    json_free(pod);
    json_free(created);
    free(path);
    return go_on;
}

void check_extender(struct doctor *doctor)
{
    struct buffer pods = {0};
    bool go_on = doctor->probe_timeout_ms > 0;

    path_add_core(&pods, doctor->client.namespace, "pods");
    for (size_t i = 0; go_on && i < ARRAY_LEN(probes); i++)
        go_on = run_probe(doctor, pods.data, &probes[i]);
    buffer_clear(&pods);
}
