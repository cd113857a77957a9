#include "tests/unit/restart/process.h"

#include <string.h>

#include "base/duration.h"
#include "base/text.h"
#include "config/queues.h"
#include "kube/client/client.h"
#include "kube/client/credentials.h"
#include "kube/driver.h"
#include "kube/mirror/mirror.h"
#include "kube/recorder.h"
#include "launch/launcher.h"
#include "sched/view.h"
#include "tests/unit/restart/wire.h"
#include "usage/report.h"
#include "workload/autoscaling.h"
#include "workload/object.h"
#include "workload/routing.h"

#define OFFER_AGAIN_MS SECOND_MS

static struct {
    struct loop *loop; /* NULL while muster is down */
    struct cluster_link link;
    struct launcher *launcher;
    struct usage_store *usage;
    struct provisioner *provisioner;
    const struct provisioner_options *autoscaler;
    json_object *gangs;  /* their UIDs are its keys */
    json_object *offers; /* when each pod is next offered, by its UID */
    const char *queues;
    int64_t starts_at;
    int starts;
} process;

static void set_queues(void)
{
    sched_set_queues(driver_change(process.link.driver),
                     queues_parse(process.queues, strlen(process.queues), NULL, NULL));
}

void process_configure(const char *queues)
{
    process.queues = queues;
    if (process.loop)
        set_queues();
}

void process_use_autoscaler(const struct provisioner_options *options)
{
    process.autoscaler = options;
}

/* ---- kube-scheduler and the extender ---- */

static void offer_at(const char *uid, int64_t time)
{
    json_set_key(process.offers, uid, json_object_new_int64(time));
}

static void take_action(void *context, const struct action *action)
{
    json_object *pod = store_get("pods", action->name);
    bool may_bind = json_text_is(pod, "metadata.uid", action->uid) && !object_is_deleting(pod);

    (void)context;
    if (action->kind != ACTION_BIND) {
        offer_at(action->uid, wire.now);
    } else if (wire_allows_write()) {
        if (may_bind)
            store_change("pods", pod, JSON_OF("spec.nodeName", action->node));
        sched_bind_done(driver_change(process.link.driver), action->uid,
                        may_bind ? BIND_SUCCEEDED : BIND_REJECTED, NULL);
    }
}

/* Returns when to offer pods again, if nothing changes. */
static int64_t offer_pods(void)
{
    int64_t next = TIME_NEVER;

    STORE_EACH (pod, "pods") {
        const char *uid = json_text(pod, "metadata.uid");
        const char *why = NULL;

        if (json_text(pod, "spec.nodeName") || pod_is_gated(pod) || object_is_deleting(pod))
            continue;
        if (json_int(json_key(process.offers, uid), "", 0) <= wire.now) {
            const char *node = sched_pod_node(driver_sched(process.link.driver), uid);
            bool waits = node_takes_pods(node) &&
                         sched_bind_request(driver_change(process.link.driver), uid, node, &why) ==
                             BIND_WAIT;

            offer_at(uid, waits ? TIME_NEVER : wire.now + OFFER_AGAIN_MS);
        }
        next = MIN(next, json_int(json_key(process.offers, uid), "", 0));
    }
    return next;
}

/* ---- Muster ---- */

static void note_gang(void *context, const char *uid)
{
    (void)context;
    json_set_key_text(process.gangs, uid, "");
}

static void start(void)
{
    struct credentials *credentials = xcalloc(1, sizeof(*credentials));
    struct sched_options sched = sched_default_options();
    struct job_options jobs = job_default_options();
    struct cluster_link *link = &process.link;

    jobs.namespace = "ns";
    jobs.guards_nodes = process.autoscaler != NULL;
    jobs.dedicates_nodes =
        process.autoscaler && text_equal(process.autoscaler->class, QUEUED_CLASS);
    sched.dedicated_taint = jobs.dedicates_nodes ? QUEUED_TAINT : NULL;
    sched.dedicated_label = QUEUED_LABEL;
    process.starts++;
    process.loop = loop_create();
    process.gangs = json_object_new_object();
    process.offers = json_object_new_object();
    credentials->server = xstrdup("http://127.0.0.1:1");
    link->client = kube_client_create(process.loop, credentials);
    link->driver = driver_create(process.loop, &sched);
    link->recorder = recorder_create(link->client);
    link->mirror = mirror_create(link->client, link->driver);
    set_queues();
    sched_watch_gangs(driver_sched(link->driver), note_gang, NULL);
    driver_on_pod_action(link->driver, take_action, NULL);
    process.usage = usage_store_create(link, "ns");
    process.launcher = launcher_create(link, &jobs, &(struct routing){.scheduler_name = "muster"});
    process.provisioner = process.autoscaler ? provisioner_create(link, process.autoscaler) : NULL;
}

void process_kill(int64_t down_ms)
{
    process.starts_at = wire.now + down_ms;
    if (!process.loop)
        return;
    sched_watch_gangs(driver_sched(process.link.driver), NULL, NULL);
    provisioner_destroy(process.provisioner);
    launcher_destroy(process.launcher);
    usage_store_destroy(process.usage);
    mirror_destroy(process.link.mirror);
    recorder_destroy(process.link.recorder);
    driver_destroy(process.link.driver);
    kube_client_destroy(process.link.client);
    loop_destroy(process.loop);
    json_free(process.gangs);
    json_free(process.offers);
    process.loop = NULL;
}

void process_run(int64_t ms, int64_t down_ms)
{
    int64_t end = wire.now + ms;
    int64_t version = 0;
    int64_t due = 0;

    while (wire.now < end) {
        if (!process.loop && wire.now >= process.starts_at)
            start();
        if (version != store_version() || wire.now >= due) {
            due = actors_step();
            if (process.loop)
                due =
                    MIN(due, driver_is_deciding(process.link.driver) ? offer_pods() : wire.now + 1);
            version = store_version();
        }
        wire.horizon = MIN(due, end);
        if (process.loop) {
            loop_turn(process.loop);
        } else {
            wire.now = MIN(wire.horizon, process.starts_at);
            due = 0;
        }
        if (wire.writes_left == 0) {
            process_kill(down_ms);
            wire.writes_left = -1;
        }
    }
}

bool process_is_up(void)
{
    return process.loop != NULL;
}

int process_starts(void)
{
    return process.starts;
}

bool process_find_gang(const char *name, struct gang_view *view)
{
    return sched_gang_view(process_sched(), process_gang_uid(name), view);
}

struct sched *process_sched(void)
{
    return driver_sched(process.link.driver);
}

const char *process_gang_uid(const char *name)
{
    struct gang_view view;

    JSON_EACH_KEY (each, process.gangs) {
        if (sched_gang_view(process_sched(), each.key, &view) && view.known &&
            text_equal(view.name, name))
            return each.key;
    }
    return NULL;
}

int64_t process_gpus_used(const char *queue)
{
    return resources_get(
        &queue_tree_find(sched_tree(driver_sched(process.link.driver)), queue)->meter.used,
        RESOURCE_GPU);
}

const struct usage_status *process_usage_status(void)
{
    return usage_store_status(process.usage);
}

struct gpu_seconds process_usage(const char *queue)
{
    const struct usage_question question = {.until = wire.now + DAY_MS, .queue = queue};
    struct usage_report report = {0};

    usage_report_make(&report, usage_store_days(process.usage), &question);
    usage_report_clear(&report);
    return (struct gpu_seconds){report.all.gpu_ms / SECOND_MS, report.all.lost_ms / SECOND_MS};
}

const struct past_sum *process_past(const char *queue)
{
    return queue_tree_find(sched_tree(driver_sched(process.link.driver)), queue)->meter.past;
}
