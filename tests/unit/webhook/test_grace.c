#include <string.h>

#include "base/duration.h"
#include "base/error.h"
#include "config/queues.h"
#include "kinds/table.h"
#include "launch/eviction.h"
#include "tests/unit/check.h"
#include "tests/unit/kube/quoted.h"
#include "webhook/grace.h"
#include "workload/outline.h"

#define DAY 86400
#define GRACE(seconds) "'terminationGracePeriodSeconds':" #seconds
#define GATE "'schedulingGates':[{'name':'muster/admission'}]"
#define GATED(seconds) "{'spec':{" GATE "," GRACE(seconds) "," CONTAINERS "}}"
#define UNGATED(seconds) "{'spec':{" GRACE(seconds) "," CONTAINERS "}}"
#define CONTAINERS "'containers':[{'name':'tensorflow','image':'i'}]"

#define JOB(template) "{'template':" template "}"
#define REPLICATED(name, template) "{'name':'" name "','template':{'spec':" JOB(template) "}}"
#define JOBSET(a, b) "{'replicatedJobs':[" REPLICATED("a", a) "," REPLICATED("b", b) "]}"
#define TFJOB(ps, worker) "{'tfReplicaSpecs':{'PS':" JOB(ps) ",'Worker':" JOB(worker) "}}"

static const char queues[] =
    "partitions: [{name: default, placementrules: [{name: provided, create: true}], queues: [{"
    "name: root, submitacl: '*', queues: ["
    "{name: owner, resources: {guaranteed: {nvidia.com/gpu: 1}}},"
    "{name: default},"
    "{name: limited, properties: {preemption.policy: disabled, runtime.max: 1h}},"
    "{name: short, properties: {preemption.max-grace: 30s}},"
    "{name: long, properties: {preemption.max-grace: 1h}},"
    "{name: teams, parent: true, childtemplate: {properties: {preemption.max-grace: 45s}}}]}]}]";

static struct queue_config *read_queues(void)
{
    struct error err;
    struct queue_config *config = queues_parse(queues, strlen(queues), NULL, &err);

    if (!config)
        fail_msg("%s", err.text);
    return config;
}

static void check_warning(struct names *warnings, const char *want)
{
    assert_int_equal(warnings->len, want != NULL);
    if (want)
        assert_contains(warnings->items[0], want);
    names_clear(warnings);
}

static const struct job_case {
    const char *name;
    const char *kind;
    const char *queue;
    const char *spec;
    const char *old; /* the spec before an update */
    int64_t want[2]; /* in seconds, for each template */
    const char *warning;
} job_cases[] = {
    {"each Job of a JobSet, with one warning", "JobSet", "root.short",
     JOBSET(GATED(86400), GATED(31)), .want = {30, 30}, .warning = "of root.short"},
    {"a shorter period stays", "JobSet", "root.short", JOBSET(GATED(5), GATED(30)),
     .want = {5, 30}},
    {"each role of an admit-only job", "TFJob", "root.long", TFJOB(GATED(86400), GATED(86400)),
     .want = {3600, 3600}, .warning = "of root.long"},
    {"a job that muster runs is capped later, pod by pod", "TFJob", "root.short",
     TFJOB(UNGATED(86400), UNGATED(86400)), .want = {DAY, DAY}},
    {"a queue that is yet to be created has its child template's", "Job", "root.teams.new",
     JOB(GATED(86400)), .want = {45}, .warning = "of root.teams.new"},
    {"a Job's file comes out as at first, though its queue now allows more", "Job", "root.long",
     JOB(GATED(86400)), JOB(GATED(30)), .want = {30}},
    {"a Job's fixed template is not lowered by a move", "Job", "root.short", JOB(GATED(3600)),
     JOB(GATED(3600)), .want = {3600}},
    {"each Job of a JobSet keeps its own", "JobSet", "root.long",
     JOBSET(GATED(86400), GATED(86400)), JOBSET(GATED(30), GATED(45)), .want = {30, 45}},
    {"an admit-only job is lowered by a move", "TFJob", "root.short", TFJOB(GATED(3600), GATED(5)),
     TFJOB(GATED(3600), GATED(5)), .want = {30, 5}, .warning = "of root.short"},
};

static json_object *job_of(const struct job_case *row, const char *spec)
{
    return quoted_json("{'apiVersion':'%s','kind':'%s','metadata':{'name':'j','namespace':'ns',"
                       "'labels':{'muster/queue':'%s'}},'spec':%s}",
                       kind_named(row->kind)->versions[0], row->kind, row->queue, spec);
}

static void test_job(void **state)
{
    const struct job_case *row = *state;
    const struct kind *kind = kind_named(row->kind);
    struct queue_config *config = read_queues();
    json_object *job = job_of(row, row->spec);
    json_object *old = row->old ? job_of(row, row->old) : NULL;
    struct names warnings = {0};
    struct outline outline;

    grace_cap_job(&(struct review_policy){.queues = config}, "ns", kind, job, old, &warnings);
    assert_true(outline_read(&outline, kind, job, NULL));
    assert_int_equal(outline.sets.len, row->want[1] ? 2 : 1);
    for (size_t i = 0; i < outline.sets.len; i++)
        assert_int_equal(pod_grace(outline.sets.items[i].template), row->want[i] * SECOND_MS);
    check_warning(&warnings, row->warning);
    outline_clear(&outline);
    json_free(old);
    json_free(job);
    queue_config_destroy(config);
}

#define BY_DEFAULT_IN_LIMITED \
    "'annotations':{'muster/routed-by-default':'true'},'labels':{'muster/queue':'root.limited'}"
#define IN_GROUP "'scheduling.x-k8s.io/pod-group':'g'"

static const struct pod_case {
    const char *name;
    const char *metadata;
    int64_t want;
    const char *warning;
} pod_cases[] = {
    {"a PodGroup may name any queue, so its pod gets the longest", "'labels':{" IN_GROUP "}", 3600,
     "of any queue"},
    {"unless the pod names the queue", "'labels':{" IN_GROUP ",'muster/queue':'root.short'}", 30,
     "of root.short"},
    {"a run-time limit cannot be outlasted", "'labels':{'muster/queue':'root.limited'}", 600,
     "of root.limited"},
    {"a lone pod that names none is placed by the rules", "", 600, "of root.default"},
    {"a pod that is routed by default is never evicted",
     "'annotations':{'muster/routed-by-default':'true'}", DAY, NULL},
    {"but a run-time limit ends it", BY_DEFAULT_IN_LIMITED, 600, "of root.limited"},
    {"unless it serves",
     BY_DEFAULT_IN_LIMITED ",'ownerReferences':[{'apiVersion':'apps/"
                           "v1','kind':'ReplicaSet','name':'r','uid':'u','controller':true}]",
     DAY, NULL},
};

static void test_pod(void **state)
{
    const struct pod_case *row = *state;
    struct queue_config *config = read_queues();
    json_object *pod =
        quoted_json("{'metadata':{%s},'spec':{" GATE "," GRACE(86400) "}}", row->metadata);
    struct names warnings = {0};

    grace_cap_pod(&(struct review_policy){.queues = config}, "ns", pod, &warnings);
    assert_int_equal(pod_grace(pod), row->want * SECOND_MS);
    check_warning(&warnings, row->warning);
    json_free(pod);
    queue_config_destroy(config);
}

int main(void)
{
    return RUN_TABLE(test_job, job_cases) + RUN_TABLE(test_pod, pod_cases);
}
