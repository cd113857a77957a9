#include "cmd/client/members.h"

#include <inttypes.h>

#include "base/strmap.h"
#include "base/text.h"
#include "cmd/client/lookup.h"
#include "cmd/client/pod_jobs.h"
#include "kinds/table.h"
#include "kube/decode/decode.h"
#include "workload/job_mark.h"
#include "workload/outline.h"
#include "workload/pod_health.h"

static const char *state_of(json_object *pod)
{
    const char *phase = json_text_or_empty(pod, "status.phase");

    if (text_equal(phase, "Succeeded") || text_equal(phase, "Failed"))
        return phase;
    if (json_text(pod, "metadata.deletionTimestamp"))
        return "Stopping";
    if (text_equal(phase, "Running"))
        return phase;
    return json_text(pod, "spec.nodeName") ? "Bound" : "Pending";
}

/* Notes the first container that is held up or has failed, and counts restarts. */
static void add_containers(json_object *member, json_object *statuses)
{
    JSON_EACH (each, statuses) {
        bool failed = json_int(each.value, "state.terminated.exitCode", 0) != 0;
        json_object *trouble = json_map(each.value, failed ? "state.terminated" : "state.waiting");
        int64_t restarts = json_int(each.value, "restartCount", 0);

        json_set_int(member, "restarts", json_int(member, "restarts", 0) + restarts);
        if (!json_text(trouble, "reason") || json_text(member, "status"))
            continue;
        json_set_text(member, "status", json_text(trouble, "reason"));
        if (json_text(trouble, "message"))
            json_set_text(member, "message", json_text(trouble, "message"));
        else if (failed)
            json_set_textf(member, "message", "%s exited with code %d",
                           json_text_or_empty(each.value, "name"),
                           (int)json_int(trouble, "exitCode", 0));
    }
}

static void show_as_stopped(json_object *member)
{
    json_set_text(member, "state", "Stopped");
    json_remove(member, "status");
    json_remove(member, "message");
}

/* A pod that muster stops ends like one that has failed. */
static void add_health(json_object *member, json_object *pod)
{
    struct pod_health health = {0};

    pod_health_update(&health, pod, NULL);
    if (health.was_stopped)
        show_as_stopped(member);
    else if (health.has_failed && health.exit.code)
        json_set_int(member, "exitCode", health.exit.code);
    pod_health_clear(&health);
}

/* `kind` is NULL for a job that is only pods. */
static json_object *member_from(const struct kind *kind, json_object *pod)
{
    json_object *labels = json_map(pod, "metadata.labels");
    const char *index_text = kind ? json_key_text(labels, kind->pod_labels.index) : NULL;
    const char *role =
        kind && kind->pod_labels.role ? json_key_text(labels, kind->pod_labels.role) : DEFAULT_SET;
    const char *rejection = json_text(decode_unscheduled_condition(pod), "message");
    json_object *member =
        JSON_OF("role", role, "state", state_of(pod), "pod", json_text(pod, "metadata.name"),
                "node", json_text(pod, "spec.nodeName"), "status", json_text(pod, "status.reason"),
                "message", rejection ? rejection : json_text(pod, "status.message"), "createdAt",
                json_text(pod, "metadata.creationTimestamp"));
    int64_t index = 0;

    json_set_int(member, "index", index_text && text_to_int(index_text, &index) ? index : 0);
    json_set_int(member, "restarts", 0);
    add_containers(member, json_array(pod, "status.initContainerStatuses"));
    add_containers(member, json_array(pod, "status.containerStatuses"));
    add_health(member, pod);
    return member;
}

/* Jobs of two kinds may share a name, and so their pods' labels. */
static bool belongs_to(json_object *pod, json_object *job)
{
    json_object *owners = json_array(pod, "metadata.ownerReferences");

    if (job_mark_of(pod))
        return job_mark_name(job_mark_of(pod), json_text(job, "kind")) != NULL;
    JSON_EACH (each, owners) {
        if (json_text_is(each.value, "name", json_text_or_empty(job, "name")))
            return json_text_is(each.value, "uid", json_text_or_empty(job, "uid"));
    }
    return true;
}

/* For pods that have no label with an index. */
static void number_by_role(json_object *members)
{
    json_object *counts = json_object_new_object();

    JSON_EACH (each, members) {
        const char *role = json_text_or_empty(each.value, "role");
        int64_t index = json_int(json_key(counts, role), "", 0);

        json_set_int(each.value, "index", index);
        json_set_key(counts, role, json_object_new_int64(index + 1));
    }
    json_free(counts);
}

static bool waits_unexplained(json_object *member)
{
    return json_text_is(member, "state", "Bound") && !json_text(member, "message");
}

/* A kubelet tells only in events of a volume that it cannot mount, such as a missing secret's. */
static void add_warnings(struct client *client, const char *namespace, json_object *pods,
                         json_object *members)
{
    struct strmap waiting = {0};
    struct strmap uids = {0};
    struct buffer path = {0};

    JSON_EACH (each, members) {
        if (waits_unexplained(each.value))
            strmap_put(&waiting, json_text_or_empty(each.value, "pod"), each.value);
    }
    JSON_EACH (each, pods) {
        json_object *member = strmap_get(&waiting, json_text_or_empty(each.value, "metadata.name"));

        if (member)
            strmap_put(&uids, json_text_or_empty(each.value, "metadata.uid"), member);
    }
    path_add_core(&path, namespace, "events");
    path_add_query(&path, "fieldSelector", "type=Warning,involvedObject.kind=Pod");

    struct client_request request = {.peer = PEER_CLUSTER, .path = path.data, .optional = true};
    json_object *events = strmap_len(&uids) ? client_list(client, &request) : NULL;

    JSON_EACH (each, events) {
        json_object *member =
            strmap_get(&uids, json_text_or_empty(each.value, "involvedObject.uid"));

        if (member && !json_text_is(each.value, "reason", "FailedScheduling"))
            json_set_textf(member, "message", "%s: %s", json_text_or_empty(each.value, "reason"),
                           json_text_or_empty(each.value, "message"));
    }
    json_free(events);
    buffer_clear(&path);
    strmap_clear(&uids, NULL);
    strmap_clear(&waiting, NULL);
}

static json_object *stored_members(struct client *client, json_object *job)
{
    const struct kind *kind = kind_named(json_text_or_empty(job, "kind"));

    if (!kind)
        return NULL;
    kind = kind_is_job(kind) ? kind : NULL;

    char *selector =
        kind ? xasprintf("%s=%s", kind->pod_labels.job, json_text_or_empty(job, "name")) : NULL;
    struct buffer path = {0};

    enum client_peer peer = lookup_add_pods_path(&path, job, json_text_or_empty(job, "namespace"));

    path_add_query(&path, "labelSelector", peer == PEER_CLUSTER ? selector : NULL);

    json_object *pods =
        client_list(client, &(struct client_request){.peer = peer, .path = path.data});
    json_object *members = pods ? json_object_new_array() : NULL;

    JSON_EACH (each, pods) {
        if (kind ? belongs_to(each.value, job) : pod_job_has(job, each.value))
            json_push(members, member_from(kind, each.value));
    }
    if (kind && !kind->pod_labels.index)
        number_by_role(members);
    if (peer == PEER_CLUSTER)
        add_warnings(client, json_text_or_empty(job, "namespace"), pods, members);
    json_free(pods);
    buffer_clear(&path);
    free(selector);
    return members;
}

static json_object *live_members(struct client *client, json_object *job)
{
    struct buffer path = {0};

    lookup_add_job_path(&path, job);
    path_add_segment(&path, "members");

    json_object *members = lookup_live_list(client, path.data);

    buffer_clear(&path);
    return members;
}

/* The pod's own state is the later news, but it cannot tell of the barrier. */
static bool daemon_knows_better(json_object *member, const char *key)
{
    if (text_equal(key, "state"))
        return json_text_is(member, "state", "Pending");
    return !text_equal(key, "message") || !json_text(member, "message") ||
           json_text_is(member, "status", "CrashLoopBackOff");
}

static void merge(json_object *members, json_object *live)
{
    struct strmap by_pod = {0};

    JSON_EACH (each, members)
        strmap_put(&by_pod, json_text_or_empty(each.value, "pod"), each.value);
    JSON_EACH (each, live) {
        json_object *member = strmap_get(&by_pod, json_text(each.value, "pod"));

        if (!member) {
            json_push(members, json_hold(each.value));
            continue;
        }
        if (json_text_is(each.value, "state", "Stopped"))
            show_as_stopped(member);
        JSON_EACH_KEY (field, each.value) {
            if (daemon_knows_better(member, field.key))
                json_set_key(member, field.key, json_hold(field.value));
        }
    }
    strmap_clear(&by_pod, NULL);
}

static int compare_members(const void *left, const void *right)
{
    json_object *a = *(json_object *const *)left;
    json_object *b = *(json_object *const *)right;
    int order = json_flag(b, "failedFirst", false) - json_flag(a, "failedFirst", false);

    if (!order)
        order = strcasecmp(json_text_or_empty(a, "role"), json_text_or_empty(b, "role"));
    return order ? order : COMPARE(json_int(a, "index", 0), json_int(b, "index", 0));
}

json_object *members_of(struct client *client, json_object *job)
{
    json_object *live = json_text(job, "cluster") ? NULL : live_members(client, job);
    json_object *members = stored_members(client, job);

    if (!members)
        return live;
    merge(members, live);
    json_free(live);
    if (json_len(members) > 1)
        json_object_array_sort(members, compare_members);
    return members;
}

char *member_label(json_object *member)
{
    const char *role = json_text_or_empty(member, "role");
    int64_t index = json_int(member, "index", -1);

    return index < 0 ? xstrdup(role) : xasprintf("%s-%" PRId64, role, index);
}

const char *member_status(json_object *member)
{
    const char *status = json_text(member, "status");

    return status ? status : json_text_or_empty(member, "state");
}
