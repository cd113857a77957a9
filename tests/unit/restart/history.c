#include "tests/unit/restart/history.h"

#include <stdio.h>
#include <string.h>

#include "base/duration.h"
#include "base/text.h"
#include "kube/decode/decode.h"
#include "net/timestamp.h"
#include "tests/unit/restart/wire.h"

/* A pod fills a node, and a move finds a node by its pod, so it does not matter which pod is where.
 */
#define CONTAINERS(name) \
    "'containers':[{'name':'" name "','image':'i','resources':{'limits':{'nvidia.com/gpu':'2'}}}]"
#define GATED                                                      \
    "'schedulerName':'muster','schedulingGates':[{'name':'muster/" \
    "admission'}],'restartPolicy':'Never'"
#define PRIORITY_LABEL "kueue.x-k8s.io/priority-class"
#define MEMBERS_MAX 8

static int pick(struct history *history, int limit)
{
    return (int)random_below(&history->random, (size_t)limit);
}

static bool one_in(struct history *history, int count)
{
    return pick(history, count) == 0;
}

#define PICK(history, array) ((array)[pick(history, ARRAY_LEN(array))])

/* ---- Submitting ---- */

static json_object *own_job(struct history *history, struct scripted_job *job, int size)
{
    static const char *const policies[] = {"Never", "ExitCode", "OnFailure"};
    json_object *object = sample_json(
        "{'apiVersion':'kubeflow.org/v1','kind':'%s','spec':{'runPolicy':{'backoffLimit':%d}}}",
        job->kind->name, pick(history, 3));
    json_object *worker = json_ensure_map(
        json_ensure_map(json_map(object, "spec"), job->kind->recipe->specs_key), "Worker");

    json_set_int(worker, "replicas", size);
    json_set_text(worker, "restartPolicy", PICK(history, policies));
    json_set(worker, "template.spec",
             sample_json(job->kind == &tf_kind ? "{" CONTAINERS("tensorflow") "}"
                                               : "{" CONTAINERS("jax") "}"));
    json_set_text(worker, "template.metadata.annotations.stop-code",
                  one_in(history, 2) ? "0" : "143");
    json_set_text(worker, "template.metadata.labels.job", job->name);
    if (one_in(history, 5))
        json_set_text(object, "metadata.annotations.muster/restart", "gang");
    if (one_in(history, 5))
        json_set_int(object, "spec.runPolicy.schedulingPolicy.minAvailable", 1);
    if (one_in(history, 6))
        json_set_text(object, "spec.runPolicy.cleanPodPolicy", "All");
    job->peers_exit = !one_in(history, 3) && !json_at(object, "spec.runPolicy.schedulingPolicy");
    return object;
}

/* As the webhook leaves it. */
static json_object *batch_job(struct history *history, const struct scripted_job *job, int size)
{
    json_object *object =
        sample_json("{'metadata':{'annotations':{'muster/"
                    "held':'true'}},'spec':{'suspend':true,'parallelism':%d,"
                    "'completions':%d,'backoffLimit':1,'template':{'metadata':{'labels':{'job':'%s'"
                    "}},'spec':{" GATED "," CONTAINERS("c") "}}}}",
                    size, size + 2 * pick(history, 2), job->name);

    if (one_in(history, 3))
        json_set_key_text(json_map(object, "metadata.annotations"),
                          "kueue.x-k8s.io/job-min-parallelism", "1");
    return object;
}

/* Their times lie well between two moves, also for a job that starts when another's has come. A
 * limit also ends between two ticks of the kubelets, or chance would decide which came first. */
static json_object *time_settings(struct history *history, struct scripted_job *job)
{
    json_object *metadata = json_object_new_object();
    const struct scripted_job *other = &history->jobs[pick(history, (int)history->job_count)];

    job->was_failed = true;
    if (one_in(history, 3))
        json_set_key_text(json_ensure_map(metadata, "labels"),
                          "kueue.x-k8s.io/max-exec-time-seconds", "2180");
    if (one_in(history, 3) && other != job)
        json_set_textf(metadata, "annotations.muster/after", "%s/%s",
                       other->kind == &pod_kind ? "PodGroup" : other->kind->name, other->name);
    else if (one_in(history, 4))
        json_set_text(metadata, "annotations.muster/start-after",
                      timestamp_format(wire.now + 1200 * SECOND_MS).text);
    return metadata;
}

static void add_settings(json_object *object, json_object *settings)
{
    JSON_EACH_KEY (map, settings) {
        JSON_EACH_KEY (each, map.value)
            json_set_key(json_ensure_map(json_map(object, "metadata"), map.key), each.key,
                         json_hold(each.value));
    }
}

static void add_bare_pods(const struct scripted_job *job, int size, const char *queue,
                          json_object *settings)
{
    for (int i = 0; i < size; i++) {
        json_object *pod = sample_json("{'spec':{" GATED "," CONTAINERS("c") "}}");
        json_object *labels = json_ensure_map(pod, "metadata.labels");

        json_set_textf(pod, "metadata.name", "%s-%d", job->name, i);
        json_set_key_text(labels, "job", job->name);
        json_set_key_text(labels, "muster/queue", queue);
        json_set_key_text(labels, PRIORITY_LABEL, job->name);
        json_set_key_text(labels, "kueue.x-k8s.io/pod-group-name", job->name);
        json_set(pod, "metadata.annotations",
                 sample_json("{'kueue.x-k8s.io/pod-group-total-count':'%d'}", size));
        add_settings(pod, settings);
        store_create("pods", pod);
    }
}

static void submit(struct history *history, struct scripted_job *unused)
{
    static const struct kind *const kinds[] = {&tf_kind, &jax_kind, &jax_kind, &batch_job_kind,
                                               &pod_kind};
    const char *queue = one_in(history, 2) ? "root.a" : "root.b";
    int size = 1 + pick(history, 3);

    (void)unused;
    if (history->job_count == JOBS_MAX)
        return;

    struct scripted_job *job = &history->jobs[history->job_count];

    *job = (struct scripted_job){.queue = queue, .kind = PICK(history, kinds)};
    snprintf(job->name, sizeof(job->name), "j%c", (char)('0' + history->job_count++));

    json_object *settings = history->is_timed ? time_settings(history, job) : NULL;

    if (job->kind == &pod_kind) {
        add_bare_pods(job, size, queue, settings);
        json_free(settings);
        return;
    }

    json_object *object =
        job->kind->recipe ? own_job(history, job, size) : batch_job(history, job, size);

    json_set_text(object, "metadata.name", job->name);
    json_set_text(object, "metadata.labels.muster/queue", queue);
    json_set_key_text(json_map(object, "metadata.labels"), PRIORITY_LABEL, job->name);
    if (one_in(history, 4))
        json_set_text(object, "metadata.annotations.muster/evictable", "true");
    job->runs_once = job->kind->recipe && one_in(history, 10);
    if (job->runs_once)
        json_set_text(object, "metadata.annotations.muster/on-disruption", "fail");
    add_settings(object, settings);
    json_free(settings);
    store_create(job->kind->plural, object);
}

/* ---- Members ---- */

struct members {
    json_object *pods[MEMBERS_MAX];
    size_t count;
};

/* By index, or else by age. */
static struct members running_members(const struct scripted_job *job)
{
    struct members members = {0};

    for (int index = '0'; index < '0' + (job->kind->recipe ? MEMBERS_MAX : 1); index++) {
        STORE_EACH (pod, "pods") {
            const char *own = label_of(pod, KUBEFLOW_LABEL("replica-index"));

            if (text_equal(label_of(pod, "job"), job->name) && pod_runs(pod) &&
                (!own || *own == index))
                members.pods[members.count++] = pod;
        }
    }
    return members;
}

size_t scripted_job_running(const struct scripted_job *job)
{
    return running_members(job).count;
}

static json_object *pick_member(struct history *history, const struct scripted_job *job)
{
    const struct members members = running_members(job);

    return members.pods[pick(history, (int)MAX(members.count, 1))];
}

static void finish(struct history *history, struct scripted_job *job)
{
    const struct members members = running_members(job);

    (void)history;
    for (size_t i = 0; i < members.count; i++)
        pod_exit(members.pods[i], 0, 0);
    job->was_finished |= members.count > 0;
}

static void finish_member(struct history *history, struct scripted_job *job)
{
    json_object *pod = pick_member(history, job);

    if (pod)
        pod_exit(pod, 0, 0);
    job->was_finished |= pod != NULL;
}

static void fail_member(struct history *history, struct scripted_job *job)
{
    json_object *pod = pick_member(history, job);
    int code = one_in(history, 2) ? 1 : 137;

    if (pod)
        pod_exit(pod, code, 0);
    job->was_failed |= pod != NULL;
}

static void delete_done_pods(struct history *history, struct scripted_job *job)
{
    (void)history;
    STORE_EACH (pod, "pods") {
        if (job->kind->recipe && text_equal(label_of(pod, "job"), job->name) &&
            json_text_is(pod, "status.phase", "Succeeded")) {
            job->has_lost_times |= !process_is_up();
            store_delete("pods", pod, true);
        }
    }
}

/* ---- Nodes ---- */

static void strike(struct history *history, struct scripted_job *job,
                   void (*harm)(const char *node))
{
    const struct members members = running_members(job);
    json_object *pod = pick_member(history, job);

    if (!pod)
        return;
    for (size_t i = 0; job->peers_exit && i < members.count; i++) {
        if (members.pods[i] != pod)
            pod_exit(members.pods[i], 1, 2 * SECOND_MS);
    }

    const char *node = json_text(pod, "spec.nodeName");

    store_change("nodes", store_get("nodes", node),
                 JSON_OF("metadata.annotations.harmed-at", timestamp_format(wire.now).text));
    harm(node);
}

static void drain(struct history *history, struct scripted_job *job)
{
    strike(history, job, node_drain);
}

static void shut_down(struct history *history, struct scripted_job *job)
{
    strike(history, job, node_shut_down);
}

static void kill_node(struct history *history, struct scripted_job *job)
{
    strike(history, job, node_die);
}

/* One at a time, since which of several comes first decides who gets it. */
static void recover_node(struct history *history, struct scripted_job *job)
{
    json_object *oldest = NULL;

    (void)history, (void)job;
    STORE_EACH (node, "nodes") {
        if (!node_takes_pods(json_text(node, "metadata.name")) &&
            (!oldest ||
             strcmp(annotation_of(node, "harmed-at"), annotation_of(oldest, "harmed-at")) < 0))
            oldest = node;
    }
    if (oldest)
        node_recover(json_text(oldest, "metadata.name"));
}

/* ---- Owners ---- */

/* Takes over the patch. Bare pods cannot be edited. */
static void edit(const struct scripted_job *job, json_object *patch)
{
    json_object *object = store_get(job->kind->plural, job->name);

    if (object)
        store_change(job->kind->plural, object, patch);
    else
        json_free(patch);
}

static void scale(struct history *history, struct scripted_job *job)
{
    int size = 1 + pick(history, 4);

    /* The Job controller would choose which pods go, and not always the same ones. */
    if (job->kind->recipe)
        edit(job, sample_json("{'spec':{'%s':{'Worker':{'replicas':%d}}}}",
                              job->kind->recipe->specs_key, size));
    else
        edit(job, sample_json("{'spec':{'parallelism':4}}"));
}

static void pause_or_resume(struct history *history, struct scripted_job *job)
{
    json_object *object = store_get(job->kind->plural, job->name);
    const char *path = job->kind->suspend_path;

    (void)history;
    if (!object || !path)
        return;

    json_object *patch = sample_json("{'metadata':{'annotations':{'muster/held':null}}}");

    json_set_flag(patch, path,
                  !json_flag(object, path, false) || annotation_of(object, "muster/held"));
    edit(job, patch);
}

static void break_or_mend(struct history *history, struct scripted_job *job)
{
    bool is_broken =
        annotation_of(store_get(job->kind->plural, job->name), "muster/expected-runtime");

    (void)history;
    if (is_broken || scripted_job_running(job))
        edit(job, sample_json("{'metadata':{'annotations':{'muster/expected-runtime':%s}}}",
                              is_broken ? "null" : "'soon'"));
}

static void delete_job(struct history *history, struct scripted_job *job)
{
    json_object *object = store_get(job->kind->plural, job->name);

    (void)history;
    if (object)
        store_delete(job->kind->plural, object, true);
}

static void refuse_next_pod(struct history *history, struct scripted_job *job)
{
    /* It may be the next to be submitted. */
    bool is_new = one_in(history, 2) && history->job_count < JOBS_MAX;

    refused_job = is_new ? history->jobs[history->job_count].name : job->name;
}

static const struct move moves[] = {
    {"submit", 30, submit},
    {"finish", 8, finish},
    {"finish a member", 6, finish_member},
    {"fail a member", 6, fail_member},
    {"delete its succeeded pods", 5, delete_done_pods},
    {"drain", 6, drain},
    {"shut down", 6, shut_down},
    {"kill a node", 6, kill_node},
    {"recover a node", 14, recover_node},
    {"scale", 6, scale},
    {"pause or resume", 6, pause_or_resume},
    {"break or mend", 3, break_or_mend},
    {"delete", 1, delete_job},
    {"refuse the next pod", 3, refuse_next_pod},
};

const struct move *history_choose(struct history *history)
{
    const struct move *move = moves;
    int total = 0;

    for (size_t i = 0; i < ARRAY_LEN(moves); i++)
        total += moves[i].weight;
    for (int choice = pick(history, total); history->job_count && choice >= move->weight; move++)
        choice -= move->weight;
    return move;
}

void history_make(struct history *history, const struct move *move)
{
    move->make(history, &history->jobs[pick(history, (int)MAX(history->job_count, 1))]);
}

void history_wind_up(struct history *history)
{
    refused_job = NULL;
    recover_node(history, NULL);
    for (size_t i = 0; i < history->job_count; i++)
        finish(history, &history->jobs[i]);
}

void history_begin(struct history *history, uint64_t seed, bool has_ties)
{
    static const char *const properties[] = {"weight: 1", "preemption.min-runtime: 20m",
                                             "reservation.backfill: evictable"};

    *history = (struct history){.random = {seed}, .has_ties = has_ties, .is_timed = seed % 4 == 1};
    refused_job = NULL;
    /* Each is a pool of its own, so that none is quarantined for which jobs happened to meet there.
     */
    for (int i = NODES_MAX - 2 + pick(history, 3); i > 0; i--) {
        store_create(
            "nodes",
            sample_json(
                "{'metadata':{'name':'n%d','labels':{'karpenter.sh/nodepool':'p%d'}},'status':{"
                "'allocatable':{'nvidia.com/"
                "gpu':'2','pods':'9'},'conditions':[{'type':'Ready','status':'True'}]}}",
                i, i));
    }

    for (int i = 0; i < JOBS_MAX; i++) {
        int value = has_ties ? 0 : pick(history, 100) * JOBS_MAX + i;

        store_create("priorityclasses",
                     sample_json("{'metadata':{'name':'j%d'},'value':%d}", i, value));
    }

    const char *common = has_ties ? "" : "reservation.delay: 'off', preemption.reclaim: any,";
    const char *first = PICK(history, properties);

    char windows[160] = "";

    if (history->is_timed)
        snprintf(windows, sizeof(windows),
                 "windows: [{name: w, queues: [a], every: 7000s, start: %s, end: %s}],",
                 timestamp_format(wire.now + 6885 * SECOND_MS).text,
                 timestamp_format(wire.now + 8080 * SECOND_MS).text);
    snprintf(history->queues, sizeof(history->queues),
             "partitions: [{name: default, %s queues: [{name: root, submitacl: '*', queues: ["
             "{name: a, resources: {guaranteed: {nvidia.com/gpu: 4}}, properties: {%s %s}},"
             "{name: b, resources: {guaranteed: {nvidia.com/gpu: 4}, max: {nvidia.com/gpu: 8}},"
             " properties: {%s %s}}]}]}]",
             windows, common, first, common, PICK(history, properties));
    process_configure(history->queues);
}
