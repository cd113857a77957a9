/* Batch Jobs and JobSets as sets of pods, and the job that each pod belongs to. */
#include <inttypes.h>

#include "base/buffer.h"
#include "tests/unit/launch/sample.h"
#include "workload/outline.h"

#define SPEC(entries) "'spec':{'template':{}," entries "}"
#define LEAST(n) "'metadata':{'annotations':{'kueue.x-k8s.io/job-min-parallelism':'" #n "'}},"
#define JOBS(list) "'spec':{'replicatedJobs':[" list "]}"
#define JOB(name, replicas, entries) \
    "{'name':'" name "','replicas':" #replicas ",'template':{" SPEC(entries) "}}"
#define PAIR "'parallelism':2,'completions':2"

static const struct size_case {
    const char *name;
    const struct kind *kind;
    const char *job;
    const char *sets; /* each as "name minimum/width of completions in stage" */
    const char *error;
} size_cases[] = {
    {"one pod by default", &batch_job_kind, "'spec':{'template':{}}",
     .sets = "main 1/1 of -1 in 0;"},
    {"completions alone run one by one", &batch_job_kind, SPEC("'completions':5"),
     .sets = "main 1/1 of 5 in 0;"},
    {"no wider than its completions", &batch_job_kind, SPEC("'parallelism':8,'completions':3"),
     .sets = "main 3/3 of 3 in 0;"},
    {"a work queue", &batch_job_kind, SPEC("'parallelism':4"), .sets = "main 4/4 of -1 in 0;"},
    {"a parallelism of 0", &batch_job_kind, SPEC("'parallelism':0"),
     .sets = "main 0/0 of -1 in 0;"},
    {"Kueue's minimum", &batch_job_kind, LEAST(2) SPEC("'parallelism':4"),
     .sets = "main 2/4 of -1 in 0;"},
    {"a minimum of 0", &batch_job_kind, LEAST(0) SPEC(PAIR), "", "job-min-parallelism: must be"},
    {"a minimum in words", &batch_job_kind, LEAST(two) SPEC(PAIR), "", "not \"two\""},
    {"no template", &batch_job_kind, "'spec':{}", "", "the main pods have no template"},
    {"replicas multiply", &jobset_kind,
     JOBS(JOB("a", 3, "'parallelism':2,'completions':4") "," JOB("b", 1, PAIR)),
     .sets = "a 6/6 of 12 in 0;b 2/2 of 2 in 0;"},
    {"one work queue's success ends no other", &jobset_kind, JOBS(JOB("a", 3, "'parallelism':2")),
     .sets = "a 6/6 of 6 in 0;"},
    {"in order", &jobset_kind,
     "'spec':{'startupPolicy':{'startupPolicyOrder':'InOrder'},'replicatedJobs':[" JOB(
         "a", 1, PAIR) "," JOB("b", 1, PAIR) "]}",
     .sets = "a 2/2 of 2 in 0;b 2/2 of 2 in 1;"},
    {"too many in all", &jobset_kind, JOBS(JOB("a", 30000, PAIR) "," JOB("b", 30000, PAIR)), "",
     "at most 100000 pods"},
    {"the largest numbers", &jobset_kind, JOBS(JOB("a", 2147483647, "'parallelism':2147483647")),
     "", "at most 100000 pods"},
    {"a bad wish on one template", &jobset_kind,
     JOBS(JOB("a", 1, PAIR) ",{'name':'b','template':{'spec':{'template':{'metadata':{'annotations'"
                            ":{'muster/gpu-sharing':'yes'}}}}}}"),
     "", "the b pods: annotation muster/gpu-sharing"},
};

static void test_size(void **state)
{
    const struct size_case *row = *state;
    json_object *job = sample_json("{%s}", row->job);
    struct outline outline;
    struct buffer sets = {0};
    struct error err;

    assert_int_equal(outline_read(&outline, row->kind, job, &err), !row->error);
    if (row->error)
        assert_contains(err.text, row->error);
    VEC_EACH (set, &outline.sets)
        buffer_printf(&sets, "%s %" PRId64 "/%" PRId64 " of %" PRId64 " in %" PRIu32 ";", set->name,
                      set->minimum, set->width, set->completions, set->stage);
    assert_string_equal(buffer_text(&sets), row->sets);
    buffer_clear(&sets);
    outline_clear(&outline);
    json_free(job);
}

static const struct end_case {
    const char *name;
    const struct kind *kind;
    const char *type, *status;
    bool ended, failed;
} end_cases[] = {
    {"a Job is Complete", &batch_job_kind, "Complete", "True", true, false},
    {"a Job has Failed", &batch_job_kind, "Failed", "True", true, true},
    {"a condition that is False", &batch_job_kind, "Failed", "False", false, false},
    {"a Job whose pods are still stopping", &batch_job_kind, "FailureTarget", "True", false, false},
    {"a JobSet is Completed", &jobset_kind, "Completed", "True", true, false},
    {"a JobSet has Failed", &jobset_kind, "Failed", "True", true, true},
};

static void test_end(void **state)
{
    const struct end_case *row = *state;
    json_object *job = sample_json("{'spec':{'template':{}},'status':{'conditions':[{'type':"
                                   "'Suspended','status':'True'},{'type':'%s','status':'%s'}]}}",
                                   row->type, row->status);
    struct outline outline;

    assert_true(outline_read(&outline, row->kind, job, NULL));
    assert_int_equal(outline.end != NULL, row->ended);
    assert_int_equal(outline.failed, row->failed);
    outline_clear(&outline);
    json_free(job);
}

#define OWNER(version, kind)                                                         \
    "'ownerReferences':[{'controller':true,'apiVersion':'" version "','kind':'" kind \
    "','name':'o'}]"
#define IN_JOBSET                                                            \
    ",'labels':{'jobset.sigs.k8s.io/jobset-name':'set','jobset.sigs.k8s.io/" \
    "replicatedjob-name':'a'}"

static const struct owner_case {
    const char *name;
    const char *metadata;
    const struct kind *kind;
    const char *job, *set;
} owner_cases[] = {
    {"a Job's pod", OWNER("batch/v1", "Job"), &batch_job_kind, "o", DEFAULT_SET},
    {"a JobSet's pod", OWNER("batch/v1", "Job") IN_JOBSET, &jobset_kind, "set", "a"},
    {"a Volcano Job is no batch Job", OWNER("batch.volcano.sh/v1alpha1", "Job"), .kind = NULL},
    {"JobSet's labels on another pod", OWNER("apps/v1", "ReplicaSet") IN_JOBSET, .kind = NULL},
};

static void test_owner(void **state)
{
    const struct owner_case *row = *state;
    json_object *pod = sample_json("{'metadata':{%s}}", row->metadata);
    struct pod_owner owner;

    assert_int_equal(pod_owner_read(pod, &owner), row->kind != NULL);
    if (row->kind) {
        assert_ptr_equal(owner.kind, row->kind);
        assert_string_equal(owner.name, row->job);
        assert_string_equal(owner.set ? owner.set : DEFAULT_SET, row->set);
    }
    json_free(pod);
}

#define QUEUED "'labels':{'muster/queue':'a'}"

static const struct taken_case {
    const char *name;
    const char *job;
    bool taken;
} taken_cases[] = {
    {"muster's label", "'metadata':{" QUEUED "}", true},
    {"Kueue's label", "'metadata':{'labels':{'kueue.x-k8s.io/queue-name':'a'}}", true},
    {"YuniKorn's label", "'metadata':{'labels':{'queue':'a'}}", false},
    {"from a CronJob", "'metadata':{" QUEUED "," OWNER("batch/v1", "CronJob") "}", true},
    {"part of a JobSet", "'metadata':{" QUEUED "," OWNER("jobset.x-k8s.io/v1alpha2", "JobSet") "}",
     false},
    {"left to MultiKueue",
     "'metadata':{" QUEUED "},'spec':{'managedBy':'kueue.x-k8s.io/multikueue'}", false},
};

static void test_taken(void **state)
{
    const struct taken_case *row = *state;
    json_object *job = sample_json("{%s}", row->job);

    assert_int_equal(job_is_gated_launch(NULL, &batch_job_kind, job), row->taken);
    json_free(job);
}

int main(void)
{
    return RUN_TABLE(test_size, size_cases) + RUN_TABLE(test_end, end_cases) +
           RUN_TABLE(test_owner, owner_cases) + RUN_TABLE(test_taken, taken_cases);
}
