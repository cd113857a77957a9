#include "tests/unit/restart/actors.h"

#include <inttypes.h>

#include "base/duration.h"
#include "base/text.h"
#include "kinds/kubeflow/spec.h"
#include "kube/decode/decode.h"
#include "net/timestamp.h"
#include "tests/unit/restart/wire.h"
#include "workload/autoscaling.h"
#include "workload/object.h"

#define STOP_MS (3 * SECOND_MS)
/* Pods that muster or their controller stops end together, at one of these ticks, even if it was
 * killed half way through stopping them. Their room would otherwise come free in other portions,
 * and rightly go to other jobs. */
#define TICK_MS (40 * SECOND_MS)
#define NOTICED_MS (50 * SECOND_MS)
#define TOLERATED_MS MINUTE_MS

const char *refused_job;

static int64_t next_due;

/* Which member is bound first is a race, so only a first one is refused. */
static bool is_to_be_refused(json_object *pod)
{
    const char *index = label_of(pod, KUBEFLOW_LABEL("replica-index"));

    return refused_job && text_equal(label_of(pod, "job"), refused_job) &&
           (!index || text_equal(index, "0"));
}

static bool has_come(json_object *object, const char *path, int64_t delay_ms)
{
    int64_t time = timestamp_parse(json_text(object, path), 0);

    if (time && time + delay_ms > wire.now)
        next_due = MIN(next_due, time + delay_ms);
    return time && time + delay_ms <= wire.now;
}

static json_object *node_of(json_object *pod)
{
    return store_get("nodes", json_text(pod, "spec.nodeName"));
}

static bool is_alive(json_object *node)
{
    return node && !annotation_of(node, "died-at");
}

static bool has_ended(json_object *pod)
{
    return json_text_is(pod, "status.phase", "Succeeded") ||
           json_text_is(pod, "status.phase", "Failed");
}

bool pod_runs(json_object *pod)
{
    return json_text_is(pod, "status.phase", "Running") && !object_is_deleting(pod) &&
           is_alive(node_of(pod));
}

/* ---- Kubelets ---- */

static json_object *disruption(const char *reason)
{
    return sample_json(
        "{'status':{'conditions':[{'type':'DisruptionTarget','status':'True','reason':'%s'}]}}",
        reason);
}

static void run_pod(json_object *pod, int64_t restarts)
{
    const char *start = json_text(pod, "status.startTime");

    store_change("pods", pod,
                 sample_json("{'metadata':{'annotations':{'exit-at':null}},'status':{'phase':'"
                             "Running','startTime':'%s',"
                             "'containerStatuses':[{'ready':true,'restartCount':%" PRId64 "}]}}",
                             start ? start : timestamp_format(wire.now).text, restarts));
}

static int64_t restarts_of(json_object *pod)
{
    return json_int(json_item(json_array(pod, "status.containerStatuses"), 0), "restartCount", 0);
}

/* Takes over `patch`, which may have more to say of the pod. */
static void end_pod(json_object *pod, int code, json_object *patch)
{
    json_set_text(patch, "status.phase", code ? "Failed" : "Succeeded");
    json_set(
        patch, "status.containerStatuses",
        sample_json("[{'restartCount':%" PRId64
                    ",'state':{'terminated':{'exitCode':%d,'reason':'Error','finishedAt':'%s'}}}]",
                    restarts_of(pod), code, timestamp_format(wire.now).text));
    store_change("pods", pod, patch);
}

static int number_in(json_object *pod, const char *key, int absent)
{
    int64_t number = absent;

    if (annotation_of(pod, key))
        assert_true(text_to_int(annotation_of(pod, key), &number));
    return (int)number;
}

void pod_exit(json_object *pod, int code, int64_t delay_ms)
{
    store_change("pods", pod,
                 sample_json("{'metadata':{'annotations':{'exit-at':'%s','exit-code':'%d'}}}",
                             timestamp_format(wire.now + delay_ms).text, code));
}

static bool has_stopped(json_object *pod)
{
    if (status_holding(json_map(pod, "status"), "DisruptionTarget"))
        return has_come(pod, "metadata.deletionTimestamp", STOP_MS);
    if (!annotation_of(pod, "stop-at"))
        json_set_text(pod, "metadata.annotations.stop-at",
                      timestamp_format(((wire.now + TICK_MS / 3) / TICK_MS + 1) * TICK_MS).text);
    return has_come(pod, "metadata.annotations.stop-at", 0);
}

static void step_live_pod(json_object *pod, json_object *node)
{
    int stop_code = number_in(pod, "stop-code", 143);
    int exit_code = number_in(pod, "exit-code", 0);
    bool is_pending = json_text_is(pod, "status.phase", "Pending");

    if (object_is_deleting(pod) && (is_pending || has_stopped(pod))) {
        if (is_pending)
            store_delete("pods", pod, true);
        else
            end_pod(pod, stop_code, json_object_new_object());
    } else if (is_pending && (is_to_be_refused(pod) || annotation_of(node, "shutdown-at"))) {
        refused_job = is_to_be_refused(pod) ? NULL : refused_job;
        store_change("pods", pod, sample_json("{'status':{'phase':'Failed','reason':'OutOfcpu'}}"));
    } else if (is_pending) {
        run_pod(pod, 0);
    } else if (has_come(node, "metadata.annotations.shutdown-at", STOP_MS)) {
        end_pod(pod, stop_code, disruption("TerminationByKubelet"));
    } else if (json_int(pod, "spec.activeDeadlineSeconds", 0) == 1 && has_stopped(pod)) {
        end_pod(pod, 143, JSON_OF("status.reason", "DeadlineExceeded"));
    } else if (has_come(pod, "metadata.annotations.exit-at", 0)) {
        if (exit_code && json_text_is(pod, "spec.restartPolicy", "OnFailure"))
            run_pod(pod, restarts_of(pod) + 1);
        else
            end_pod(pod, exit_code, json_object_new_object());
    }
}

static void evict(json_object *pod, const char *reason)
{
    if (object_is_deleting(pod))
        return;
    store_change("pods", pod, disruption(reason));
    store_delete("pods", pod, false);
}

static void step_pod(json_object *pod)
{
    json_object *node = node_of(pod);

    if (is_alive(node) && !has_ended(pod))
        step_live_pod(pod, node);
    else if (is_alive(node) && json_int(pod, "metadata.deletionGracePeriodSeconds", 0) > 0)
        store_delete("pods", pod, true);
    else if (!has_ended(pod) &&
             has_come(node, "metadata.annotations.died-at", NOTICED_MS + TOLERATED_MS))
        evict(pod, "DeletionByTaintManager");
}

/* ---- Nodes ---- */

static void set_ready(json_object *node, const char *status, const char *taint)
{
    json_object *patch = sample_json("{'spec':{'taints':[]},'status':{'conditions':[{'type':'Ready'"
                                     ",'status':'%s','lastTransitionTime':'%s'}]}}",
                                     status, timestamp_format(wire.now).text);

    if (taint)
        json_push(json_array(patch, "spec.taints"), JSON_OF("key", taint, "effect", "NoExecute"));
    if (json_text_is(node_ready_condition(node), "status", status))
        json_free(patch);
    else
        store_change("nodes", node, patch);
}

static void mark_node(const char *name, const char *key)
{
    store_change("nodes", store_get("nodes", name),
                 sample_json("{'metadata':{'annotations':{'%s':'%s'}}}", key,
                             timestamp_format(wire.now).text));
}

void node_drain(const char *name)
{
    store_change("nodes", store_get("nodes", name), sample_json("{'spec':{'unschedulable':true}}"));
    STORE_EACH (pod, "pods") {
        if (json_text_is(pod, "spec.nodeName", name) && !has_ended(pod))
            evict(pod, "EvictionByEvictionAPI");
    }
}

void node_shut_down(const char *name)
{
    mark_node(name, "shutdown-at");
    set_ready(store_get("nodes", name), "False", "node.kubernetes.io/not-ready");
}

void node_die(const char *name)
{
    mark_node(name, "died-at");
}

void node_recover(const char *name)
{
    json_object *node = store_get("nodes", name);

    store_change("nodes", node,
                 sample_json("{'metadata':{'annotations':{'died-at':null,'shutdown-at':null}},'"
                             "spec':{'unschedulable':null}}"));
    set_ready(node, "True", NULL);
}

bool node_takes_pods(const char *name)
{
    json_object *node = store_get("nodes", name);
    json_object *taints = json_at(node, "spec.taints");

    return node && !json_flag(node, "spec.unschedulable", false) &&
           json_len(taints) == (json_find(taints, "key", QUEUED_TAINT) != NULL);
}

/* ---- The Job controller, for Jobs with a rule to ignore disruptions ---- */

static void stop_tracking(json_object *pod)
{
    store_change("pods", pod, sample_json("{'metadata':{'finalizers':null}}"));
}

static void count_pod(json_object *job, json_object *pod)
{
    bool succeeded = json_text_is(pod, "status.phase", "Succeeded");
    const char *path = succeeded ? "status.succeeded" : "status.failed";
    json_object *patch = json_object_new_object();

    json_set_int(patch, path,
                 json_int(job, path, 0) +
                     (succeeded || !status_holding(json_map(pod, "status"), "DisruptionTarget")));
    store_change("jobs", job, patch);
    stop_tracking(pod);
}

static void add_pod(json_object *job)
{
    json_object *pod = json_copy(json_map(job, "spec.template"));
    const char *name = json_text(job, "metadata.name");

    json_set_textf(pod, "metadata.name", "%s-%" PRId64, name, store_version());
    json_set_text(pod, "metadata.generateName", name);
    json_set(pod, "metadata.finalizers", sample_json("['batch.kubernetes.io/job-tracking']"));
    json_set(
        pod, "metadata.ownerReferences",
        sample_json(
            "[{'apiVersion':'batch/v1','kind':'Job','name':'%s','uid':'%s','controller':true}]",
            name, json_text(job, "metadata.uid")));
    store_create("pods", pod);
}

static void end_job(json_object *job, const char *type)
{
    store_change(
        "jobs", job,
        sample_json(
            "{'status':{'conditions':[{'type':'%s','status':'True','lastTransitionTime':'%s'}]}}",
            type, timestamp_format(wire.now).text));
}

static void step_job(json_object *job)
{
    int64_t left = json_int(job, "spec.completions", 0) - json_int(job, "status.succeeded", 0);
    bool has_failed = json_int(job, "status.failed", 0) > json_int(job, "spec.backoffLimit", 0) ||
                      json_at(job, "spec.activeDeadlineSeconds");
    int64_t wanted = has_failed || json_flag(job, "spec.suspend", false)
                         ? 0
                         : MIN(left, json_int(job, "spec.parallelism", 0));
    int64_t live = 0;
    int64_t active = 0;

    STORE_EACH (pod, "pods") {
        if (!json_text_is(controller_ref(pod), "uid", json_text(job, "metadata.uid")))
            continue;
        if (has_ended(pod) && json_at(pod, "metadata.finalizers")) {
            count_pod(job, pod);
            return;
        }
        if (has_ended(pod))
            continue;
        live++;
        if (!object_is_deleting(pod) && ++active > wanted) {
            stop_tracking(pod);
            store_delete("pods", pod, false);
        }
    }
    if (live < wanted)
        add_pod(job);
    else if (!live && (has_failed || !left) && !json_at(job, "status.conditions"))
        end_job(job, has_failed ? "Failed" : "Complete");
}

/* Pods go at once: while they stop, only a muster that saw their job still charges them. */
static void collect_garbage(const char *plural)
{
    STORE_EACH (object, plural) {
        json_object *owner = controller_ref(object);

        if (!owner || store_get(kind_of(owner)->plural, json_text(owner, "name")))
            continue;
        if (json_at(object, "metadata.finalizers"))
            stop_tracking(object);
        else
            store_delete(plural, object, true);
    }
}

int64_t actors_step(void)
{
    for (int64_t version = 0; version != store_version();) {
        version = store_version();
        next_due = TIME_NEVER;
        STORE_EACH (node, "nodes") {
            if (has_come(node, "metadata.annotations.died-at", NOTICED_MS))
                set_ready(node, "Unknown", "node.kubernetes.io/unreachable");
        }
        STORE_EACH (pod, "pods")
            step_pod(pod);
        STORE_EACH (job, "jobs")
            step_job(job);
        collect_garbage("pods");
        collect_garbage("services");
    }
    return next_due;
}
