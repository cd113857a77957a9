/* What the hub makes of the jobs of Trainer, KubeRay and Spark, and of their copies. */
#include "base/atom.h"
#include "fleet/view.h"
#include "kinds/table.h"
#include "sched/specs.h"
#include "tests/unit/check.h"
#include "tests/unit/kube/quoted.h"

#define POD "'template':{'spec':{'containers':[{'name':'c'}]}}"
#define RAY(cluster, workers)                                                             \
    "'submissionMode':'HTTPMode','rayClusterSpec':{" cluster "'headGroupSpec':{" POD "}," \
    "'workerGroupSpecs':[{'groupName':'w','replicas':2,'minReplicas':1," workers POD "}]}"
#define AUTOSCALED "'enableInTreeAutoscaling':true,"

static const struct charge_case {
    const char *name;
    const struct kind *kind;
    const char *spec;
    int pods; /* besides the head or the driver */
} charge_cases[] = {
    {"fixed workers", &ray_job_kind, RAY("", "'maxReplicas':5,"), 2},
    {"autoscaled workers", &ray_job_kind, RAY(AUTOSCALED, "'maxReplicas':5,'numOfHosts':2,"), 10},
    {"with no maximum", &ray_job_kind, RAY(AUTOSCALED, ""), GANG_MEMBERS_MAX},
    {"in a suspended group", &ray_job_kind, RAY(AUTOSCALED, "'suspend':true,"), 0},
    {"fixed executors", &spark_application_kind, "'dynamicAllocation':{'maxExecutors':7}", 2},
    {"dynamic executors", &spark_application_kind,
     "'dynamicAllocation':{'enabled':true,'maxExecutors':7}", 7},
    {"with no maximum either", &spark_application_kind,
     "'sparkConf':{'spark.dynamicAllocation.enabled':'true'}", GANG_MEMBERS_MAX},
};

static void test_charge(void **state)
{
    const struct charge_case *row = *state;
    json_object *manifest = quoted_json("{'spec':{%s}}", row->spec);
    const struct hub_job job = {.spec = {.kind = row->kind, .namespace = atom_get("ns")},
                                .manifest = json_dump(manifest, NULL)};
    struct charge charge;
    int pods = 0;

    charge_of_job(&charge, &job, NULL);
    VEC_EACH (item, &charge.items)
        pods += item->count;
    assert_int_equal(pods, row->pods + 1);
    assert_int_equal(charge.is_unbounded, row->pods == GANG_MEMBERS_MAX);
    charge_clear(&charge);
    atom_release(job.spec.namespace);
    json_free(manifest);
}

#define MARKED "'muster/job':'t/RayJob/j',"
#define ADMITTED "'muster/state':'{\\'version\\':1,\\'uid\\':\\'u\\',\\'admittedAt\\':1}'"

/* A member that is too old to queue a kind leaves its copies unmarked, and records nothing. */
static const struct admission_case {
    const char *name;
    const struct kind *kind;
    const char *annotations;
    bool is_suspended;
    bool is_admitted;
} admission_cases[] = {
    {"an unmarked RayJob runs at once", &ray_job_kind, "", .is_admitted = true},
    {"as does a TrainJob", &train_job_kind, "", .is_admitted = true},
    {"and a SparkApplication", &spark_application_kind, "", .is_admitted = true},
    {"unless it is suspended", &ray_job_kind, "", .is_suspended = true},
    {"a marked one goes by its record", &ray_job_kind, MARKED ADMITTED, true, true},
};

static void test_admission(void **state)
{
    const struct admission_case *row = *state;
    const struct copy copy = {
        .kind = row->kind,
        .object = quoted_json(
            "{'metadata':{'name':'j','uid':'u','annotations':{%s}},'spec':{'suspend':%s}}",
            row->annotations, row->is_suspended ? "true" : "false"),
    };

    assert_int_equal(view_has_admitted(&(struct member_view){0}, &copy), row->is_admitted);
    json_free(copy.object);
}

int main(void)
{
    return RUN_TABLE(test_charge, charge_cases) + RUN_TABLE(test_admission, admission_cases);
}
