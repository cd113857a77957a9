/* The kinds of Trainer, KubeRay and Spark as sets of pods, and the job that a marked pod is of. */
#include <inttypes.h>

#include "base/buffer.h"
#include "kube/decode/decode.h"
#include "tests/unit/launch/sample.h"
#include "workload/outline.h"

#define POD \
    "'template':{'spec':{'containers':[{'name':'node','resources':{'requests':{'cpu':'1'}}}]}}"
#define HEAD "'headGroupSpec':{" POD "}"
#define WORKERS(entries) HEAD ",'workerGroupSpecs':[{'groupName':'w'," POD "," entries "}]"
#define CLUSTER(entries) "'spec':{" entries "}"
#define RAY_JOB(entries) "'spec':{'rayClusterSpec':{" HEAD "}," entries "}"
#define SPARK(entries) "'spec':{'type':'Scala'," entries "}"
#define DRIVER "driver 1 in 0: 1000m 1408Mi;"

#define STEP(name, labels) \
    "{'name':'" name "','template':{'metadata':{'labels':{" labels "}},'spec':{" POD "}}}"
#define TRAINER "'trainer.kubeflow.org/trainjob-ancestor-step':'trainer'"
#define RUNTIME(policy, steps) \
    "'spec':{'mlPolicy':{" policy "},'template':{'spec':{'replicatedJobs':[" steps "]}}}"
#define TRAIN(entries) "'spec':{'runtimeRef':{'name':'r'},'trainer':{" entries "}}"
#define LARGE "'numNodes':3,'resourcesPerNode':{'requests':{'cpu':'2'}}"
#define MPI_STEPS STEP("node", "") "," STEP("launcher", TRAINER)
#define EXCLUSIVE(replicas)                                                                   \
    "'metadata':{'annotations':{'alpha.jobset.sigs.k8s.io/exclusive-topology':'rack'}},"      \
    "'spec':{'replicatedJobs':[{'name':'a','replicas':" #replicas ",'template':{'spec':{" POD \
    ",'parallelism':3}}}]}"

static const struct size_case {
    const char *name;
    const struct kind *kind;
    const char *job;
    const char *sets; /* each as "name minimum in stage: cpu memory" */
    const char *error;
    const char *runtime;
} size_cases[] = {
    {"replicas times hosts", &ray_cluster_kind, CLUSTER(WORKERS("'replicas':3,'numOfHosts':2")),
     .sets = "headgroup 1 in 0: 1000m 0Mi;w 6 in 0: 1000m 256Mi;"},
    {"replicas above the most", &ray_cluster_kind, CLUSTER(WORKERS("'replicas':9,'maxReplicas':4")),
     .sets = "headgroup 1 in 0: 1000m 0Mi;w 4 in 0: 1000m 256Mi;"},
    {"a suspended group", &ray_cluster_kind, CLUSTER(WORKERS("'minReplicas':2,'suspend':true")),
     .sets = "headgroup 1 in 0: 1000m 0Mi;w 0 in 0: 1000m 256Mi;"},
    {"an autoscaler", &ray_cluster_kind,
     CLUSTER("'enableInTreeAutoscaling':true," WORKERS("'replicas':5,'minReplicas':2")),
     .sets = "headgroup 1 in 0: 1500m 512Mi;w 2 in 0: 1000m 256Mi;"},
    {"the largest numbers", &ray_cluster_kind,
     CLUSTER(WORKERS("'replicas':2147483647,'numOfHosts':2147483647")), "",
     .error = "at most 100000"},
    {"replicas in words", &ray_cluster_kind, CLUSTER(WORKERS("'replicas':'two'")), "",
     .error = "spec.workerGroupSpecs[0].replicas"},
    {"no head", &ray_service_kind, "'spec':{}", "", .error = "spec.rayClusterConfig.headGroupSpec"},
    {"a group with the head's name", &ray_cluster_kind,
     CLUSTER(HEAD ",'workerGroupSpecs':[{'groupName':'headgroup'," POD "}]"), "",
     .error = "two sets"},
    {"a submitter's pod", &ray_job_kind, RAY_JOB("'entrypoint':'a'"),
     .sets = "headgroup 1 in 0: 1000m 0Mi;submitter 1 in 1: 500m 200Mi;"},
    {"a submitter in the head", &ray_job_kind, RAY_JOB("'submissionMode':'SidecarMode'"),
     .sets = "headgroup 1 in 0: 1500m 200Mi;"},
    {"no submitter", &ray_job_kind, RAY_JOB("'submissionMode':'HTTPMode'"),
     .sets = "headgroup 1 in 0: 1000m 0Mi;"},

    {"Spark's defaults", &spark_application_kind, SPARK("'mode':'cluster'"),
     .sets = DRIVER "executor 2 in 1: 1000m 1408Mi;"},
    {"a tenth for the JVM", &spark_application_kind,
     SPARK("'executor':{'instances':3,'cores':4,'coreRequest':'500m','memory':'10G'}"),
     .sets = DRIVER "executor 3 in 1: 500m 11264Mi;"},
    {"more for Python", &spark_application_kind,
     "'spec':{'type':'Python','sparkConf':{'spark.executor.pyspark.memory':'100'}}",
     .sets = "driver 1 in 0: 1000m 1433Mi;executor 2 in 1: 1000m 1533Mi;"},
    {"sizes in sparkConf", &spark_application_kind,
     SPARK("'sparkConf':{'spark.executor.instances':'5','spark.executor.cores':'2',"
           "'spark.executor.memoryOverhead':'1g','spark.memory.offHeap.enabled':'true',"
           "'spark.memory.offHeap.size':'2097152'}"),
     .sets = DRIVER "executor 5 in 1: 2000m 2050Mi;"},
    {"dynamic allocation", &spark_application_kind,
     SPARK("'executor':{'instances':8},'dynamicAllocation':{'enabled':true,'minExecutors':1}"),
     .sets = DRIVER "executor 1 in 1: 1000m 1408Mi;"},
    {"memory in Kubernetes' units", &spark_application_kind, SPARK("'driver':{'memory':'1Gi'}"), "",
     .error = "spec.driver: \"1Gi\""},
    {"more memory than there is", &spark_application_kind,
     SPARK("'driver':{'memory':'99999999999999999999p'}"), "", .error = "not an amount"},
    {"a factor that is no number", &spark_application_kind, SPARK("'memoryOverheadFactor':'nan'"),
     "", .error = "spec.memoryOverheadFactor"},

    {"the runtime's nodes", &train_job_kind, TRAIN(""), "node 2 in 0: 1000m 0Mi;",
     .runtime = RUNTIME("'numNodes':2", STEP("node", TRAINER))},
    {"the job's nodes", &train_job_kind, TRAIN(LARGE),
     "init 1 in 0: 1000m 0Mi;node 3 in 0: 2000m 0Mi;",
     .runtime = RUNTIME("'numNodes':2", STEP("init", "") "," STEP("node", TRAINER))},
    {"a launcher beside the nodes", &train_job_kind, TRAIN(LARGE),
     "node 3 in 0: 2000m 0Mi;launcher 1 in 0: 1000m 0Mi;",
     .runtime = RUNTIME("'mpi':{}", MPI_STEPS)},
    {"a launcher among the nodes", &train_job_kind, TRAIN(LARGE),
     "node 2 in 0: 2000m 0Mi;launcher 1 in 0: 2000m 0Mi;",
     .runtime = RUNTIME("'mpi':{'runLauncherAsNode':true}", MPI_STEPS)},

    {"a set for each exclusive Job", &jobset_kind, EXCLUSIVE(2),
     .sets = "a-0 3 in 0: 1000m 0Mi;a-1 3 in 0: 1000m 0Mi;"},
    {"too many exclusive Jobs", &jobset_kind, EXCLUSIVE(2000000000), "",
     .error = "at most 1000 Jobs"},
};

static void describe_set(struct buffer *out, const struct pod_set *set)
{
    struct pod_shape draft = {0};

    assert_true(decode_pod_resources(set->template, &draft, NULL));

    const struct pod_shape *shape = shape_intern(&draft);

    buffer_printf(out, "%s %" PRId64 " in %" PRIu32 ": %" PRId64 "m %" PRId64 "Mi;", set->name,
                  set->minimum, set->stage, resources_get(&shape->request, RESOURCE_CPU),
                  resources_get(&shape->request, RESOURCE_MEMORY) >> 20);
    shape_release(shape);
}

static void test_size(void **state)
{
    const struct size_case *row = *state;
    json_object *job = sample_json("{%s}", row->job);
    json_object *before = json_copy(job);
    json_object *runtime = row->runtime ? sample_json("{%s}", row->runtime) : NULL;
    struct outline outline = {.part = runtime ? row->kind->part.foresee(job, runtime) : NULL};
    struct buffer sets = {0};
    struct error err = {""};

    assert_int_equal(outline_read_into(&outline, row->kind, job, &err), !row->error);
    if (row->error && !strstr(err.text, row->error))
        fail_msg("the error is: %s", err.text);
    VEC_EACH (set, &outline.sets)
        describe_set(&sets, set);
    assert_string_equal(buffer_text(&sets), row->sets);
    assert_true(json_object_equal(job, before));
    buffer_clear(&sets);
    outline_clear(&outline);
    json_free(runtime);
    json_free(before);
    json_free(job);
}

#define RAY_STATUS(deployment, job) "'jobDeploymentStatus':'" deployment "','jobStatus':'" job "'"

static const struct end_case {
    const char *name;
    const struct kind *kind;
    const char *status;
    const char *end;
} end_cases[] = {
    {"a RayJob's success", &ray_job_kind, RAY_STATUS("Complete", "SUCCEEDED"), "succeeded"},
    {"a stopped RayJob", &ray_job_kind, RAY_STATUS("Complete", "STOPPED"), "failed"},
    {"an invalid RayJob", &ray_job_kind, RAY_STATUS("ValidationFailed", ""), "failed"},
    {"a RayJob that tries again", &ray_job_kind, RAY_STATUS("Retrying", "FAILED"), "none"},
    {"Spark's success", &spark_application_kind, "'applicationState':{'state':'COMPLETED'}",
     "succeeded"},
    {"Spark's failure", &spark_application_kind, "'applicationState':{'state':'FAILED'}", "failed"},
    {"Spark may submit again", &spark_application_kind,
     "'applicationState':{'state':'SUBMISSION_FAILED'}", "none"},
    {"a TrainJob's failure", &train_job_kind, "'conditions':[{'type':'Failed','status':'True'}]",
     "failed"},
};

static void test_end(void **state)
{
    const struct end_case *row = *state;
    json_object *job = sample_json("{'status':{%s}}", row->status);
    struct outline outline;

    outline_read(&outline, row->kind, job, NULL);
    assert_string_equal(!outline.end ? "none" : outline.failed ? "failed" : "succeeded", row->end);
    outline_clear(&outline);
    json_free(job);
}

#define OF_CLUSTER "'apiVersion':'ray.io/v1','kind':'RayCluster','name':'c'"
#define OF_JOB "'apiVersion':'batch/v1','kind':'Job','name':'j'"
#define OF_APP "'apiVersion':'sparkoperator.k8s.io/v1beta2','kind':'SparkApplication','name':'s'"
#define IN_GROUP "'ray.io/group':'w'"
#define IN_JOBSET \
    "'jobset.sigs.k8s.io/jobset-name':'t','jobset.sigs.k8s.io/replicatedjob-name':'node'"

static const struct owner_case {
    const char *name, *mark, *owner, *labels;
    const char *found;
} owner_cases[] = {
    {"a RayJob's worker", "x/RayJob/a", OF_CLUSTER, IN_GROUP, "RayJob a w"},
    {"a RayJob's submitter", "x/RayJob/a", OF_JOB, "", "RayJob a submitter"},
    {"a RayService has no Job", "x/RayService/a", OF_JOB, IN_GROUP, "Job j -"},
    {"another cluster's mark", "x/RayCluster/a", OF_CLUSTER, IN_GROUP, "RayCluster c w"},
    {"a TrainJob's node", "x/TrainJob/t", OF_JOB, IN_JOBSET, "TrainJob t node"},
    {"another TrainJob's mark", "x/TrainJob/a", OF_JOB, IN_JOBSET, "JobSet t node"},
    {"a driver", "x/SparkApplication/s", OF_APP, "", "SparkApplication s driver"},
    {"another driver's mark", "x/SparkApplication/a", OF_APP, "", "SparkApplication s -"},
    {"a mark with no token", "RayJob", OF_JOB, "", "Job j -"},
};

static void test_owner(void **state)
{
    const struct owner_case *row = *state;
    json_object *pod = sample_json("{'metadata':{'annotations':{'muster/job':'%s'},'labels':{%s},"
                                   "'ownerReferences':[{'controller':true,%s}]}}",
                                   row->mark, row->labels, row->owner);
    struct pod_owner owner;

    assert_true(pod_owner_read(pod, &owner));

    char *found = xasprintf("%s %s %s", owner.kind->name, owner.name, owner.set ? owner.set : "-");

    assert_string_equal(found, row->found);
    free(found);
    json_free(pod);
}

#define STRATEGY "'deletionStrategy':{'deletionRules':[{'policy':'DeleteCluster'}]}"

/* KubeRay fails a suspended RayJob that lacks the flag, and one that has both it and rules. */
static void test_a_deletion_strategy_is_set_aside_while_its_job_is_suspended(void **state)
{
    json_object *job = sample_json("{" RAY_JOB(STRATEGY) "}");
    json_object *patch = json_object_new_object();
    struct outline outline;

    (void)state;
    assert_true(outline_read(&outline, &ray_job_kind, job, NULL));
    assert_false(outline.owner_suspends);
    outline_clear(&outline);
    kind_follow_suspension(&ray_job_kind, job, true, patch);
    assert_json(json_at(patch, "spec"),
                "{'shutdownAfterJobFinishes':true,'deletionStrategy':null}");

    kind_follow_suspension(&ray_job_kind, job, true, job);
    assert_null(json_at(job, "spec.deletionStrategy"));
    kind_follow_suspension(&ray_job_kind, job, false, patch);
    assert_json(patch, "{'metadata':{'annotations':{'muster/raised':null,'muster/set-aside':null}},"
                       "'spec':{'shutdownAfterJobFinishes':false," STRATEGY "}}");
    json_free(patch);
    json_free(job);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_deletion_strategy_is_set_aside_while_its_job_is_suspended),
    };

    return cmocka_run_group_tests(tests, NULL, NULL) + RUN_TABLE(test_size, size_cases) +
           RUN_TABLE(test_end, end_cases) + RUN_TABLE(test_owner, owner_cases);
}
