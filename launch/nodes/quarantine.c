#include "launch/nodes/quarantine.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/duration.h"
#include "base/log.h"
#include "base/strmap.h"
#include "base/text.h"
#include "cluster/cluster.h"
#include "kube/client/client.h"
#include "kube/decode/decode.h"
#include "kube/driver.h"
#include "kube/mirror/mirror.h"
#include "kube/recorder.h"
#include "launch/nodes/history.h"
#include "net/loop.h"
#include "net/timestamp.h"
#include "sched/view.h"

/* It doubles for each quarantine in a row, up to 16 hours. */
#define QUARANTINE_MS HOUR_MS
#define DOUBLINGS_MAX 4
#define REVIEW_MS (10 * SECOND_MS)
#define NODES_PER_QUARANTINE 10

struct watched_node {
    struct quarantine *quarantine;
    const char *name; /* the map's copy */
    struct node_history history;
    bool is_suspect;  /* as the core has been told */
    bool history_due; /* to be written, like the next */
    bool label_due;
    bool sends_label; /* in the write that is under way */
    struct kube_calls calls;
};

struct quarantine {
    struct cluster_link link;
    bool only_reads;
    struct strmap nodes; /* those that have a history, by name */
    struct timer review;
};

static int64_t now_of(const struct quarantine *quarantine)
{
    return loop_now(quarantine->review.loop);
}

static struct watched_node *watch(struct quarantine *quarantine, const char *name)
{
    struct watched_node *node = strmap_get(&quarantine->nodes, name);

    if (!node) {
        node = xcalloc(1, sizeof(*node));
        node->quarantine = quarantine;
        node->name = strmap_put(&quarantine->nodes, name, node);
        timer_by(&quarantine->review, now_of(quarantine) + REVIEW_MS);
    }
    return node;
}

static void watched_destroy(void *value)
{
    struct watched_node *node = value;

    kube_calls_cancel(&node->calls);
    history_forgive(&node->history);
    free(node);
}

static void tell_core(struct watched_node *node)
{
    if (node->is_suspect == history_is_suspect(&node->history))
        return;
    node->is_suspect = !node->is_suspect;
    sched_suspect_node(driver_change(node->quarantine->link.driver), node->name, node->is_suspect);
}

static void forget(struct watched_node *node)
{
    history_forgive(&node->history);
    tell_core(node);
    watched_destroy(strmap_remove(&node->quarantine->nodes, node->name));
}

static void save(struct watched_node *node);

/* A write that has failed is tried again at the next review. */
static void saved(void *context, struct kube_reply *reply)
{
    struct watched_node *node = context;

    if (reply->ok) {
        save(node);
        return;
    }
    node->history_due = true;
    node->label_due |= node->sends_label;
    log_debug("cannot write to node %s: %s", node->name, reply->message);
}

static void save(struct watched_node *node)
{
    if (!node->history_due || kube_calls_pending(&node->calls))
        return;

    json_object *patch = json_object_new_object();

    history_write(&node->history, patch);
    if (node->label_due)
        json_set_text(patch, "metadata.labels." QUARANTINE_LABEL,
                      node->history.until ? "true" : NULL);
    node->sends_label = node->label_due;
    node->history_due = node->label_due = false;
    kube_send(node->quarantine->link.client,
              &(struct kube_request){.method = KUBE_MERGE_PATCH,
                                     .body = patch,
                                     .repeatable = true,
                                     .done = saved,
                                     .context = node,
                                     .owner = &node->calls},
              "/api/v1/nodes/%s", node->name);
}

PRINTF_LIKE(4, 5)
static void report(const struct watched_node *node, bool warning, const char *reason,
                   const char *format, ...)
{
    DECLARE_FORMATTED(text, format);

    log_warn("%s", text);
    /* As the kubelet does, give the name as the UID, or `kubectl describe node` omits it. */
    recorder_emit(
        node->quarantine->link.recorder,
        &(struct event){"v1", "Node", {"", node->name, node->name, NULL}, warning, reason}, "%s",
        text);
    free(text);
}

static bool share_a_pool(const struct node *a, const struct node *b)
{
    static const char *const keys[] = {"cloud.google.com/gke-nodepool",
                                       "eks.amazonaws.com/nodegroup", "karpenter.sh/nodepool",
                                       "kubernetes.azure.com/agentpool"};

    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        if (labels_get(&a->spec.labels, keys[i]) != labels_get(&b->spec.labels, keys[i]))
            return false;
    }
    return a->gpus == b->gpus;
}

/* A fault that all of a pool's nodes have, or that is the jobs' own, must not empty the pool. */
static bool pool_can_spare(const struct quarantine *quarantine, const char *name)
{
    const struct cluster *cluster = sched_cluster(driver_sched(quarantine->link.driver));
    const struct node *own = cluster_find_node(cluster, name);
    size_t size = 0;
    size_t quarantined = 0;
    size_t usable = 0;

    if (!own || !own->present || own->spec.quarantined)
        return false;
    VEC_EACH (each, &cluster->nodes) {
        const struct node *node = *each;

        if (!node || !node->present || !share_a_pool(own, node))
            continue;

        const struct watched_node *watched = strmap_get(&quarantine->nodes, node->spec.name);
        bool is_out = node->spec.quarantined || (watched && watched->history.until);

        size++;
        quarantined += is_out;
        usable += !is_out && node != own && !node->spec.cordoned && !node->spec.silent;
    }
    return usable > 0 && quarantined < MAX(size / NODES_PER_QUARANTINE, 1);
}

static void lift(struct watched_node *node, const char *why)
{
    node->history.until = 0;
    node->history_due = node->label_due = true;
    report(node, false, "QuarantineLifted", "node %s takes jobs again: %s", node->name, why);
}

/* After its history has changed. */
static void judge(struct watched_node *node)
{
    struct node_history *history = &node->history;
    const char *evidence = history_evidence(history);

    if (evidence && !history->until && pool_can_spare(node->quarantine, node->name)) {
        history->until =
            now_of(node->quarantine) + (QUARANTINE_MS << MIN(history->quarantines, DOUBLINGS_MAX));
        history->quarantines++;
        node->label_due = true;
        report(node, true, "Quarantined",
               "node %s takes no jobs until %s, because %s. Remove its label " QUARANTINE_LABEL
               " to lift that sooner.",
               node->name, timestamp_format(history->until).text, evidence);
    } else if (!evidence && history->until) {
        history->quarantines--;
        lift(node, "the jobs that failed there fail elsewhere too");
    }
    node->history_due = true;
    tell_core(node);
    save(node);
}

static void review_node(struct watched_node *node, int64_t now)
{
    struct node_history *history = &node->history;
    bool is_empty = !history->failures.len && !history->quarantines;

    if (history->until && now >= history->until) {
        history_forgive(history);
        history->failed_at = now;
        lift(node, "its quarantine is over");
    } else if (!is_empty && !history->until && now >= history->failed_at + FAILURES_KEPT_MS) {
        history_forgive(history);
        history->quarantines = 0;
        node->history_due = true;
    }
    tell_core(node);
    save(node);
    if (is_empty && !node->history_due && !kube_calls_pending(&node->calls))
        forget(node);
}

static void review(void *context)
{
    struct quarantine *quarantine = context;

    if (quarantine->only_reads)
        return;
    STRMAP_EACH (each, &quarantine->nodes)
        review_node(each.value, now_of(quarantine));
    if (strmap_len(&quarantine->nodes))
        timer_after(&quarantine->review, REVIEW_MS);
}

/* The label and the history are written together, so only somebody else can have parted them. */
static bool was_lifted_by_hand(const struct watched_node *node, const struct node_history *stored,
                               json_object *object)
{
    return stored->until && stored->until == node->history.until &&
           !json_key(json_map(object, "metadata.labels"), QUARANTINE_LABEL);
}

/* Once the lists are in, muster's own copy of a history is the latest. */
static void node_changed(void *context, const char *name, json_object *object)
{
    struct quarantine *quarantine = context;
    struct watched_node *node = strmap_get(&quarantine->nodes, name);
    bool takes_stored = quarantine->only_reads || !mirror_is_synced(quarantine->link.mirror);
    struct node_history stored = {0};

    if (node && (!object || takes_stored))
        forget(node);
    if (!annotation_of(object, HISTORY_KEY))
        return;
    history_read(&stored, object);
    if (takes_stored) {
        node = watch(quarantine, name);
        history_read(&node->history, object);
        tell_core(node);
    }
    if (node && !quarantine->only_reads && was_lifted_by_hand(node, &stored, object)) {
        history_forgive(&node->history);
        node->history = (struct node_history){0};
        judge(node);
    }
    history_forgive(&stored);
}

struct quarantine *quarantine_create(const struct cluster_link *link, bool only_reads)
{
    struct quarantine *quarantine = xcalloc(1, sizeof(*quarantine));

    quarantine->link = *link;
    quarantine->only_reads = only_reads;
    timer_init(&quarantine->review, kube_client_loop(link->client), review, quarantine);
    mirror_listen(link->mirror,
                  &(struct mirror_listener){.node_changed = node_changed, .context = quarantine});
    return quarantine;
}

void quarantine_destroy(struct quarantine *quarantine)
{
    strmap_clear(&quarantine->nodes, watched_destroy);
    timer_stop(&quarantine->review);
    free(quarantine);
}

const struct node_history *quarantine_history(const struct quarantine *quarantine, const char *name)
{
    const struct watched_node *node = strmap_get(&quarantine->nodes, name);

    return node ? &node->history : NULL;
}

static uint32_t mark_of_text(const char *text)
{
    json_object *value = json_object_new_string(text);
    uint32_t mark = (uint32_t)json_fingerprint(0, value);

    json_free(value);
    return mark;
}

/* Labels are left out, since they may name the job. */
static uint32_t mark_of_template(json_object *template)
{
    uint64_t spec = json_fingerprint(0, json_at(template, "spec"));

    return template ? (uint32_t)json_fingerprint(spec, json_at(template, "metadata.annotations"))
                    : 0;
}

/* Returns whether the template has failed on any other node. */
static bool blame_elsewhere(struct quarantine *quarantine, const char *name, uint32_t template,
                            enum blame blame)
{
    bool found = false;

    STRMAP_EACH (each, &quarantine->nodes) {
        struct watched_node *node = each.value;

        if (!text_equal(node->name, name) && history_blame(&node->history, template, blame)) {
            judge(node);
            found = true;
        }
    }
    return found;
}

void quarantine_note_failure(struct quarantine *quarantine, const struct member_outcome *outcome,
                             const char *story)
{
    if (quarantine->only_reads || !outcome->node)
        return;

    const struct node *known =
        cluster_find_node(sched_cluster(driver_sched(quarantine->link.driver)), outcome->node);
    struct node_failure failure = {mark_of_text(outcome->job_uid), mark_of_text(outcome->user), 0,
                                   BLAME_UNKNOWN};

    if (!known || !known->present)
        return;
    failure.template = mark_of_template(outcome->template);
    if (blame_elsewhere(quarantine, outcome->node, failure.template, BLAME_JOB))
        failure.blame = BLAME_JOB;

    struct watched_node *node = watch(quarantine, outcome->node);

    history_add(&node->history, failure, now_of(quarantine));
    node->history.refusals += outcome->refused;
    if (!node->is_suspect && history_is_suspect(&node->history))
        report(node, true, "RepeatedJobFailures",
               "jobs keep failing on node %s, so new ones go elsewhere if they can; last, %s",
               node->name, story);
    judge(node);
}

bool quarantine_knows_failures(const struct quarantine *quarantine)
{
    return !quarantine->only_reads && strmap_len(&quarantine->nodes) > 0;
}

void quarantine_note_success(struct quarantine *quarantine, const struct member_outcome *outcome)
{
    struct watched_node *node = strmap_get(&quarantine->nodes, outcome->node);

    /* A job that began before the quarantine says little of the node as it is now. */
    if (node && !node->history.until) {
        history_forgive(&node->history);
        node->history.quarantines = 0;
        judge(node);
    }
    blame_elsewhere(quarantine, outcome->node, mark_of_template(outcome->template), BLAME_NODE);
}
