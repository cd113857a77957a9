/* routing.c - the GPU workloads that run without having been queued, and whose next pods would wait
 * once they are. The daemon charges such pods already, so it is asked. */
#include "workload/routing.h"
#include "base/text.h"
#include "cmd/client/lookup.h"
#include "cmd/doctor/workloads.h"
#include "launch/gated/replicas/parent.h"
#include "queue/tree.h"

static json_object *ask_daemon(struct doctor *doctor, const char *path, const char *name)
{
    struct buffer whole = {0};

    buffer_puts(&whole, path);
    path_add_segment(&whole, name);

    json_object *reply = client_send(
        &doctor->client, &(struct client_request){.peer = PEER_DAEMON, .path = whole.data});

    buffer_clear(&whole);
    return reply;
}

/* The queue, or one above it, that uses more than its maximum; else NULL. `known` has the replies
 * so far, by path, and the result is borrowed from it. */
static const char *queue_over_max(struct doctor *doctor, json_object *known, const char *path)
{
    while (path) {
        if (!json_key(known, path))
            json_set_key(known, path, ask_daemon(doctor, "/api/v1/queues", path));

        json_object *queue = json_key(known, path);

        if (json_flag(queue, "overMax", false))
            return json_text(queue, "path");
        path = json_text(queue, "parent");
    }
    return NULL;
}

static void check_pod(struct doctor *doctor, struct strmap *reported, json_object *queues,
                      json_object *pod, json_object *job)
{
    const char *queue = json_text(job, "queue");
    const char *full = queue_over_max(doctor, queues, queue);
    char *what =
        full ? xasprintf("is in %s, which is past its maximum, so its next pods would wait", full)
             : NULL;

    if (!queue || text_equal(queue, RECOVERY_QUEUE))
        doctor_report_workload(
            doctor, reported, pod,
            "give it the label " QUEUE_LABEL
            ", add a placement rule, or label its namespace muster/managed=false",
            "gets no queue, so its next pods would never start");
    else if (full)
        doctor_report_workload(doctor, reported, pod, "raise the maximum, or give it another queue",
                               what);
    free(what);
}

/* A replica is listed under its parent's name, and not by its own UID. */
static void index_by_parent(json_object *pod, struct strmap *parents)
{
    struct replica_id id;
    const struct kind *kind = parent_kind_of(pod, &id);

    if (!kind)
        return;

    char *key = xasprintf("%s/%s/%s", kind->name, object_ref_of(pod).namespace, id.parent);

    strmap_put(parents, key, pod);
    free(key);
}

static json_object *pod_of(json_object *job, const struct strmap *pods,
                           const struct strmap *parents)
{
    char *key = xasprintf("%s/%s/%s", json_text_or_empty(job, "kind"),
                          json_text_or_empty(job, "namespace"), json_text_or_empty(job, "name"));
    json_object *pod = strmap_get(parents, key);

    free(key);
    return pod ? pod : strmap_get(pods, json_text_or_empty(job, "uid"));
}

/* False if the daemon cannot be asked. It lists no pod of a namespace that it does not manage. */
static bool check_pods(struct doctor *doctor, const struct strmap *pods, struct strmap *reported)
{
    json_object *jobs = lookup_live_list(&doctor->client, "/api/v1/jobs");

    if (!jobs)
        return false;

    json_object *queues = json_object_new_object();
    struct strmap parents = {0};

    STRMAP_EACH (each, pods)
        index_by_parent(each.value, &parents);
    JSON_EACH (each, jobs) {
        json_object *pod = pod_of(each.value, pods, &parents);

        if (pod)
            check_pod(doctor, reported, queues, pod, each.value);
    }
    strmap_clear(&parents, NULL);
    json_free(queues);
    json_free(jobs);
    return true;
}

void check_unqueued_pods(struct doctor *doctor)
{
    json_object *pods = doctor_live_pods(doctor);
    const struct client *client = &doctor->client;
    struct strmap unqueued = {0};
    struct strmap reported = {0};

    JSON_EACH (each, pods) {
        if (pod_uses_gpus(each.value) &&
            !json_text_is(each.value, "spec.schedulerName", doctor->scheduler_name))
            strmap_put(&unqueued, json_text_or_empty(each.value, "metadata.uid"), each.value);
    }
    if (strmap_len(&unqueued) > 0 && !check_pods(doctor, &unqueued, &reported))
        doctor_report(
            doctor, VERDICT_WARNING,
            "start muster, if need be with --observe, or name it with --server",
            "not checked: muster cannot be asked about %zu GPU pods of other schedulers: %s",
            strmap_len(&unqueued),
            client->not_live.text[0] ? client->not_live.text : client->problem.text);
    else if (pods && strmap_len(&reported) == 0)
        doctor_report(doctor, VERDICT_OK, NULL,
                      "no running GPU workload would be stopped by its queue");
    strmap_clear(&unqueued, NULL);
    strmap_clear(&reported, NULL);
    json_free(pods);
}
