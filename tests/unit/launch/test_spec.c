#include "base/buffer.h"
#include "base/text.h"
#include "tests/unit/launch/sample.h"
#include "workload/request.h"

#define WORKER_TEMPLATE(json) "{'roles':{'Worker':{'template':" json "}}}"
#define ANNOTATED(pairs) "{'metadata':{'annotations':{" pairs "}}}"
#define TEN "abcdefghij"

static const struct refusal {
    const char *name;
    const struct kind *kind;
    const char *roles, *patch, *says;
} refusals[] = {
    {"no roles", &tf_kind, "", NULL, "spec.tfReplicaSpecs: must map"},
    {"an unknown role", &tf_kind, "Wroker=1", NULL, "spec.tfReplicaSpecs.Wroker: unknown role"},
    {"a role twice", &tf_kind, "Worker=1 WORKER=1", NULL, "Worker is given twice"},
    {"a null role", &tf_kind, "PS=1", "{'roles':{'Worker':null}}",
     "Worker.template.spec.containers"},
    {"negative replicas", &tf_kind, "Worker=-1", NULL, "Worker.replicas: must be from 0 to 10000"},
    {"absurd replicas", &jax_kind, "Worker=2000000000", NULL, "not 2000000000"},
    {"too many in all", &tf_kind, "PS=1 Worker=10000", NULL, "not 10001"},
    {"none in all", &tf_kind, "Worker=0", NULL, "between 1 and 10000, not 0"},
    {"replicas as text", &tf_kind, "Worker='2'", NULL, "must be a whole number, not \"2\""},
    {"a bad restart policy", &tf_kind, "Worker=1", "{'roles':{'Worker':{'restartPolicy':'No'}}}",
     "must be Never, OnFailure, Always or ExitCode"},
    {"another container", &jax_kind, "Worker=1",
     WORKER_TEMPLATE("{'spec':{'containers':[{'name':'a','image':'i'}]}}"), "container named jax"},
    {"no image", &jax_kind, "Worker=1", WORKER_TEMPLATE("{'spec':{'containers':[{'name':'jax'}]}}"),
     "containers[0].image: is missing"},
    {"variables as a map", &jax_kind, "Worker=1",
     WORKER_TEMPLATE("{'spec':{'containers':[{'name':'jax','image':'i','env':{'A':'b'}}]}}"),
     "containers[0].env: must be a list"},
    {"a node name", &jax_kind, "Worker=1", WORKER_TEMPLATE("{'spec':{'nodeName':'n'}}"),
     "nodeName: would skip the scheduler"},
    {"a name with a dot", &tf_kind, "Worker=1", "{'metadata':{'name':'a.b'}}",
     "cannot name a service"},
    {"a name that the last index makes too long", &tf_kind, "Worker=11",
     "{'metadata':{'name':'" TEN TEN TEN TEN TEN "abcd'}}", "too long by 1"},
    {"Chief and Master", &tf_kind, "Chief=1 Master=1", NULL, "both a Chief and a Master"},
    {"a bad success policy", &tf_kind, "Worker=1", "{'spec':{'successPolicy':'All'}}",
     "AllWorkers"},
    {"two PyTorch masters", &pytorch_kind, "Master=2", NULL, "Master.replicas: must be 1"},
    {"elastic without workers", &pytorch_kind, "Master=1", "{'spec':{'elasticPolicy':{}}}",
     "needs spec.pytorchReplicaSpecs.Worker"},
    {"crossed elastic bounds", &pytorch_kind, "Worker=2",
     "{'spec':{'elasticPolicy':{'minReplicas':3,'maxReplicas':2}}}", "above maxReplicas"},
    {"two process counts", &pytorch_kind, "Worker=2",
     "{'spec':{'nprocPerNode':'2','elasticPolicy':{'nProcPerNode':2}}}", "clashes"},
    {"XGBoost without a master", &xgboost_kind, "Worker=1", NULL, "Master: is missing"},
    {"MPI without a launcher", &mpi_kind, "Worker=1", NULL, "Launcher: is missing"},
    {"shell in mainContainer", &mpi_kind, "Launcher=1", "{'spec':{'mainContainer':'a;b'}}",
     "spec.mainContainer"},
    {"a bad MPI", &mpi_ssh_kind, "Launcher=1", "{'spec':{'mpiImplementation':'x'}}",
     "Intel or MPICH"},
    {"a negative limit", &tf_kind, "Worker=1", "{'spec':{'runPolicy':{'backoffLimit':-1}}}",
     "spec.runPolicy.backoffLimit"},
    {"a bad flat policy", &tf_kind, "Worker=1", "{'spec':{'cleanPodPolicy':'all'}}",
     "spec.cleanPodPolicy: must be All, Running or None"},
    {"a bad restart scope", &tf_kind, "Worker=1", ANNOTATED("'muster/restart':'all'"),
     "muster/restart: must be member or gang"},
    {"a bad run time", &tf_kind, "Worker=1", ANNOTATED("'muster/expected-runtime':'soon'"),
     "muster/expected-runtime"},
    {"a bad sharing wish on a role", &tf_kind, "Worker=1",
     WORKER_TEMPLATE("{'metadata':{'annotations':{'muster/gpu-sharing':'yes'}}}"),
     "Worker.template.metadata.annotations"},
};

static void test_refusal(void **state)
{
    const struct refusal *row = *state;
    json_object *object = sample_object(row->kind, row->roles, row->patch);
    struct job_spec job;
    struct job_request request = {0};
    struct error err = {0};

    assert_false(job_read(&job, &request, row->kind, object, &err));
    assert_contains(err.text, row->says);
    assert_string_equal(job.name, json_text(object, "metadata.name"));
    job_request_clear(&request);
    job_spec_clear(&job);
    json_free(object);
}

#define MIN_AVAILABLE(n) "{'spec':{'runPolicy':{'schedulingPolicy':{'minAvailable':" #n "}}}}"

static const struct minimum {
    const char *name;
    const struct kind *kind;
    const char *roles, *patch, *expected;
} minimums[] = {
    {"all by default, in any case", &tf_kind, "ps=2 WORKER=3", NULL, "PS=2 Worker=3 "},
    {"roles fill in order", &tf_kind, "Evaluator=1 Worker=4 PS=1 Chief=1", MIN_AVAILABLE(4),
     "Chief=1 PS=1 Worker=2 Evaluator=0 "},
    {"the deciding member is always in", &tf_kind, "PS=2 Worker=3", MIN_AVAILABLE(2),
     "PS=1 Worker=1 "},
    {"zero means one", &jax_kind, "Worker=3", MIN_AVAILABLE(0), "Worker=1 "},
    {"more than there are means all", &jax_kind, "Worker=3", MIN_AVAILABLE(9), "Worker=3 "},
    {"elastic starts with its minimum", &pytorch_kind, "Worker=4",
     "{'spec':{'elasticPolicy':{'minReplicas':2,'maxReplicas':8}}}", "Worker=2 "},
    {"MPI workers default to none", &mpi_kind, "Launcher=null Worker=null", NULL,
     "Launcher=1 Worker=0 "},
};

static void test_minimum(void **state)
{
    const struct minimum *row = *state;
    struct buffer text = {0};
    struct sample sample;

    sample_open(&sample, row->kind, row->roles, row->patch);
    for (int role = 0; role < JOB_MAX_ROLES; role++) {
        if (sample.job.roles[role].present)
            buffer_printf(&text, "%s=%d ", row->kind->recipe->roles[role].name,
                          sample.job.roles[role].minimum);
    }
    assert_string_equal(buffer_text(&text), row->expected);
    buffer_clear(&text);
    sample_close(&sample);
}

#define IN_TEMPLATE "'roles':{'Worker':{'template':{'metadata':{'labels':{'queue':'pod'}}}}}"
#define IN_POLICY "'spec':{'runPolicy':{'schedulingPolicy':{'queue':'policy'}}}"

static const struct queue_case {
    const char *name, *patch, *queue;
    bool kueue_name;
} queue_cases[] = {
    {"none", NULL, NULL, false},
    {"a template's label", "{" IN_TEMPLATE "}", "pod", false},
    {"YuniKorn's key on the job",
     "{" IN_TEMPLATE ",'metadata':{'annotations':{'yunikorn.apache.org/queue':'job'}}}", "job",
     false},
    {"the scheduling policy", "{" IN_TEMPLATE "," IN_POLICY "}", "policy", false},
    {"Kueue's label", "{" IN_POLICY ",'metadata':{'labels':{'kueue.x-k8s.io/queue-name':'k'}}}",
     "k", true},
    {"muster's label",
     "{'metadata':{'labels':{'kueue.x-k8s.io/queue-name':'k','muster/queue':'m'}}}", "m", false},
};

static void test_queue(void **state)
{
    const struct queue_case *row = *state;
    struct sample sample;

    sample_open(&sample, &tf_kind, "PS=1 Worker=1", row->patch);
    assert_true(text_equal(sample.request.queue, row->queue));
    assert_int_equal(sample.request.kueue_name, row->kueue_name);
    sample_close(&sample);
}

static void test_run_policy_wins_over_flat_fields(void **state)
{
    struct sample sample;

    (void)state;
    sample_open(&sample, &tf_kind, "Worker=1",
                "{'spec':{'backoffLimit':1,'activeDeadlineSeconds':90,'cleanPodPolicy':'All',"
                "'runPolicy':{'backoffLimit':2}},"
                "'metadata':{'annotations':{'muster/expected-runtime':'2m'}}}");
    assert_int_equal(sample.job.policy.backoff_limit, 2);
    assert_int_equal(sample.job.policy.clean, CLEAN_ALL);
    assert_int_equal(sample.job.policy.ttl_seconds, JOB_UNSET);
    assert_int_equal(sample.request.runtime, 90000);
    sample_close(&sample);
}

static void test_the_two_kinds_of_mpijob_are_told_apart(void **state)
{
    json_object *object = sample_object(&mpi_kind, "Launcher=1", NULL);

    (void)state;
    assert_ptr_equal(kind_variant_for(kind_of(object), object), &mpi_kind);
    json_set_text(object, "apiVersion", "kubeflow.org/v2beta1");
    assert_ptr_equal(kind_variant_for(kind_of(object), object), &mpi_ssh_kind);

    /* A stored job is shown in whichever version was asked for, so only its fields tell. */
    json_set_text(object, "metadata.resourceVersion", "1");
    assert_ptr_equal(kind_variant_for(&mpi_kind, object), &mpi_kind);
    json_set_text(object, "spec.sshAuthMountPath", "/root/.ssh");
    assert_ptr_equal(kind_variant_for(&mpi_kind, object), &mpi_ssh_kind);
    json_free(object);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_run_policy_wins_over_flat_fields),
        cmocka_unit_test(test_the_two_kinds_of_mpijob_are_told_apart),
    };

    return RUN_TABLE(test_refusal, refusals) + RUN_TABLE(test_minimum, minimums) +
           RUN_TABLE(test_queue, queue_cases) + cmocka_run_group_tests(tests, NULL, NULL);
}
