#include "base/bitset.h"
#include "base/buffer.h"
#include "base/text.h"
#include "kinds/kubeflow/ssh_key.h"
#include "launch/own/gang.h"
#include "tests/unit/launch/sample.h"

#define DYNAMIC "{'spec':{'enableDynamicWorker':true}}"

static const struct env_case {
    const char *name;
    const struct kind *kind;
    const char *roles, *patch, *role;
    int32_t index;
    const char *env;
} env_cases[] = {
    {"TF", &tf_kind, "Worker=2 PS=1", NULL, "Worker", 1,
     "TF_CONFIG={'cluster':{'ps':['j-ps-0.ns.svc:2222'],'worker':['j-worker-0.ns.svc:2222',"
     "'j-worker-1.ns.svc:2222']},'task':{'type':'worker','index':1},'environment':'cloud'}"},
    {"TF alone", &tf_kind, "Worker=1", NULL, "Worker", 0, ""},
    {"a dynamic worker", &tf_kind, "PS=1 Worker=2", DYNAMIC, "Worker", 1,
     "TF_CONFIG={'cluster':{'worker':{'1':'j-worker-1.ns.svc:2222'},'ps':['j-ps-0.ns.svc:2222']},"
     "'task':{'type':'worker','index':1}}"},
    {"a PS of dynamic workers", &tf_kind, "PS=2 Worker=2", DYNAMIC, "PS", 1,
     "TF_CONFIG={'cluster':{'worker':{},'ps':['j-ps-1.ns.svc:2222']},"
     "'task':{'type':'ps','index':1}}"},
    {"PyTorch", &pytorch_kind, "Master=1 Worker=2", NULL, "Worker", 1,
     "PYTHONUNBUFFERED=1 MASTER_PORT=23456 PET_MASTER_PORT=23456 MASTER_ADDR=j-master-0 "
     "PET_MASTER_ADDR=j-master-0 WORLD_SIZE=3 RANK=2 PET_NODE_RANK=2 PET_NPROC_PER_NODE=auto "
     "PET_NNODES=3"},
    {"PyTorch with processes", &pytorch_kind, "Master=1 Worker=1", "{'spec':{'nprocPerNode':'4'}}",
     "Master", 0,
     "PYTHONUNBUFFERED=1 MASTER_PORT=23456 PET_MASTER_PORT=23456 MASTER_ADDR=j-master-0 "
     "PET_MASTER_ADDR=j-master-0 WORLD_SIZE=8 RANK=0 PET_NODE_RANK=0 PET_NPROC_PER_NODE=4 "
     "PET_NNODES=2"},
    {"elastic PyTorch", &pytorch_kind, "Worker=2",
     "{'spec':{'elasticPolicy':{'maxReplicas':3,'maxRestarts':5,'nProcPerNode':2,'rdzvId':'r',"
     "'standalone':true,'rdzvConf':[{'key':'a','value':'1'},{'key':'b','value':'2'}]}}}",
     "Worker", 0,
     "PYTHONUNBUFFERED=1 PET_RDZV_ENDPOINT=j-worker-0:23456 PET_RDZV_BACKEND=c10d PET_NNODES=3:3 "
     "PET_MAX_RESTARTS=5 PET_NPROC_PER_NODE=2 PET_RDZV_ID=r PET_RDZV_CONF=a=1,b=2 PET_STANDALONE="},
    {"JAX, after the user's own and with the user's port", &jax_kind, "Worker=2",
     "{'roles':{'Worker':{'template':{'spec':{'containers':[{'name':'jax','image':'i',"
     "'env':[{'name':'A','value':'b'}],'ports':[{'name':'jaxjob-port','containerPort':7}]}]}}}}}",
     "Worker", 1,
     "A=b PYTHONUNBUFFERED=1 COORDINATOR_PORT=7 COORDINATOR_ADDRESS=j-worker-0 NUM_PROCESSES=2 "
     "PROCESS_ID=1"},
    {"MXNet", &mx_kind, "Worker=1 Server=1 Scheduler=1", NULL, "Worker", 0,
     "MX_CONFIG={'cluster':{'scheduler':[{'url':'j-scheduler-0','port':9091}],'server':[{'url':"
     "'j-server-0','port':9091}],'worker':[{'url':'j-worker-0','port':9091}]},'labels':{"
     "'scheduler':'','server':'','worker':''},'task':{'type':'worker','index':0}} "
     "DMLC_PS_ROOT_PORT=9091 DMLC_PS_ROOT_URI=j-scheduler-0 DMLC_NUM_SERVER=1 DMLC_NUM_WORKER=1 "
     "DMLC_ROLE=worker DMLC_USE_KUBERNETES=1 DMLC_WORKER_ID=0"},
    {"XGBoost", &xgboost_kind, "Master=1 Worker=2", NULL, "Worker", 1,
     "MASTER_PORT=9999 MASTER_ADDR=j-master-0 WORLD_SIZE=3 RANK=2 PYTHONUNBUFFERED=1 "
     "WORKER_PORT=9999 WORKER_ADDRS=j-worker-0,j-worker-1"},
    {"Paddle's leader", &paddle_kind, "Worker=2", NULL, "Worker", 0,
     "PYTHONUNBUFFERED=1 PADDLE_JOB_ID=j PADDLE_NNODES=2 POD_IP_DUMMY=status.podIP "
     "PADDLE_MASTER=$(POD_IP_DUMMY):36543"},
    {"Paddle with a master", &paddle_kind, "Master=1 Worker=1", NULL, "Worker", 0,
     "PYTHONUNBUFFERED=1 PADDLE_JOB_ID=j PADDLE_NNODES=2 PADDLE_MASTER=j-master-0:36543 "
     "PADDLE_TRAINER_NUM=1"},
    {"an Intel MPI launcher", &mpi_ssh_kind, "Launcher=1 Worker=1",
     "{'spec':{'mpiImplementation':'Intel','slotsPerWorker':4,'runLauncherAsWorker':true}}",
     "Launcher", 0,
     "K_MPI_JOB_ROLE=launcher I_MPI_HYDRA_HOST_FILE=/etc/mpi/hostfile "
     "I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS=-o ConnectionAttempts=10 I_MPI_PERHOST=4"},
};

static void test_env(void **state)
{
    const struct env_case *row = *state;
    struct buffer text = {0};
    struct sample sample;

    sample_open(&sample, row->kind, row->roles, row->patch);
    json_object *pod =
        job_build_pod(&sample.build, recipe_role(row->kind->recipe, row->role), row->index);
    json_object *env = json_array(job_main_container(row->kind, pod), "env");
    json_object *last = json_item(env, json_len(env) - 1);

    /* No sample asks for a GPU. */
    assert_string_equal(json_text(last, "name"), "NVIDIA_VISIBLE_DEVICES");
    assert_string_equal(json_text(last, "value"), "void");
    JSON_EACH (each, env) {
        if (each.value == last)
            break;
        buffer_printf(&text, "%s%s=%s%s", each.index ? " " : "", json_text(each.value, "name"),
                      json_text_or_empty(each.value, "value"),
                      json_text_or_empty(each.value, "valueFrom.fieldRef.fieldPath"));
    }
    for (size_t i = 0; i < text.len; i++) {
        if (text.data[i] == '"')
            text.data[i] = '\'';
    }
    assert_string_equal(buffer_text(&text), row->env);
    buffer_clear(&text);
    json_free(pod);
    sample_close(&sample);
}

static void test_a_pod_and_its_service(void **state)
{
    struct sample sample;

    (void)state;
    sample_open(&sample, &tf_kind, "Worker=1",
                "{'metadata':{'labels':{'of':'job'}},'roles':{'Worker':{'restartPolicy':'ExitCode',"
                "'template':{'metadata':{'labels':{'of':'pod'},'creationTimestamp':null},'spec':{"
                "'schedulerName':'other','containers':[{'name':'tensorflow','image':'i',"
                "'ports':[{'containerPort':6006},{'containerPort':2222}]}]}}}}}");
    json_object *pod = job_build_pod(&sample.build, sample.job.decider, 0);
    json_object *service = job_build_service(&sample.build, sample.job.decider, 0);

    assert_json(json_at(pod, "metadata"),
                "{'name':'j-worker-0','namespace':'ns','labels':{'of':'pod',"
                "'training.kubeflow.org/job-name':'j','training.kubeflow.org/job-role':'master',"
                "'training.kubeflow.org/operator-name':'tfjob-controller',"
                "'training.kubeflow.org/replica-type':'worker',"
                "'training.kubeflow.org/replica-index':'0'},'ownerReferences':[{"
                "'apiVersion':'kubeflow.org/v1','kind':'TFJob','name':'j','uid':'u',"
                "'controller':true,'blockOwnerDeletion':true}]}");
    assert_string_equal(json_text(pod, "spec.restartPolicy"), "Never");
    assert_string_equal(json_text(pod, "spec.schedulerName"), "muster");
    assert_int_equal(json_len(json_at(service, "spec.selector")), 4);
    assert_json(json_at(service, "spec.ports"),
                "[{'name':'tfjob-port','port':2222,'protocol':'TCP'},"
                "{'name':'unnamed-port-1','port':6006,'protocol':'TCP'}]");
    json_free(pod);
    json_free(service);
    sample_close(&sample);
}

static void test_jobs_with_equal_templates_have_equal_probes(void **state)
{
    (void)state;
    KINDS_EACH (kind) {
        if (!kind->recipe)
            continue;

        const char *lead = kind == &jax_kind ? "Worker" : kind->recipe->roles[0].name;
        char *few = xasprintf("%s=1 Worker=1", lead);
        char *many = xasprintf("%s=1 Worker=9", lead);
        int worker = recipe_role(kind->recipe, "Worker");
        struct sample a;
        struct sample b;

        sample_open(&a, kind, few, NULL);
        sample_open(&b, kind, many, "{'metadata':{'name':'other','uid':'v'}}");
        json_object *probes[] = {job_build_probe(&a.build, worker),
                                 job_build_probe(&b.build, worker)};
        assert_string_equal(json_dump(probes[0], NULL), json_dump(probes[1], NULL));
        json_free(probes[0]);
        json_free(probes[1]);
        sample_close(&a);
        sample_close(&b);
        free(few);
        free(many);
    }
}

#define TERM(value) "{'topologyKey':'k','labelSelector':{'matchLabels':{'app':'" value "'}}}"
#define REQUIRED "requiredDuringSchedulingIgnoredDuringExecution"
#define PIN "'matchFields':[{'key':'metadata.name','operator':'In','values':['n']}]"

static void test_pinning(void **state)
{
    struct sample sample;

    (void)state;
    sample_open(&sample, &tf_kind, "PS=1 Worker=1",
                "{'roles':{'PS':{'template':{'metadata':{'labels':{'app':'ps'}}}},"
                "'Worker':{'template':{'spec':{'topologySpreadConstraints':[" TERM(
                    "ps") "],"
                          "'affinity':{'nodeAffinity':{'" REQUIRED
                          "':{'nodeSelectorTerms':[{'a':1},{'b':2}]}},"
                          "'podAffinity':{'" REQUIRED
                          "':[" TERM("ps") "," TERM("cache") "]},"
                                                             "'podAntiAffinity':{'" REQUIRED
                                                             "':[" TERM("ps") "]}}}}}}}");
    json_object *pod = job_build_pod(&sample.build, sample.job.decider, 0);

    job_gang_pin(&sample.build, pod, "n");
    assert_json(json_at(pod, "spec.affinity"),
                "{'nodeAffinity':{'" REQUIRED "':{'nodeSelectorTerms':"
                "[{'a':1," PIN "},{'b':2," PIN "}]}},"
                "'podAffinity':{'" REQUIRED "':[" TERM("cache") "]},"
                                                                "'podAntiAffinity':{'" REQUIRED
                                                                "':[" TERM("ps") "]}}");
    assert_int_equal(json_len(json_at(pod, "spec.topologySpreadConstraints")), 0);
    json_free(pod);
    sample_close(&sample);
}

static void test_mpi_discovers_only_running_workers(void **state)
{
    struct bitset running = {0};
    struct sample sample;

    (void)state;
    sample_open(&sample, &mpi_kind, "Launcher=1 Worker=2", "{'spec':{'slotsPerWorker':3}}");
    bitset_add(&running, 1);
    sample.build.running_workers = &running;
    json_object *extras = job_build_extras(&sample.build);
    json_object *files = json_map(json_find(extras, "kind", "ConfigMap"), "data");

    assert_string_equal(json_key_text(files, "hostfile"),
                        "j-worker-0 slots=3\nj-worker-1 slots=3\n");
    assert_string_equal(json_key_text(files, "discover_hosts.sh"),
                        "#!/bin/sh\necho j-worker-1:3\n");
    json_free(extras);
    bitset_clear(&running);
    sample_close(&sample);
}

static void test_a_launcher_without_workers_may_exec_nowhere(void **state)
{
    struct sample sample;

    (void)state;
    sample_open(&sample, &mpi_kind, "Launcher=1", NULL);
    json_object *extras = job_build_extras(&sample.build);

    assert_json(json_at(json_find(extras, "kind", "Role"), "rules"),
                "[{'apiGroups':[''],'resources':['pods'],'verbs':['get','list','watch']}]");
    json_free(extras);
    sample_close(&sample);
}

static void test_each_ssh_key_is_new(void **state)
{
    json_object *secrets[] = {json_object_new_object(), json_object_new_object()};

    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(secrets); i++) {
        assert_true(ssh_key_add(secrets[i], NULL));
        assert_contains(json_text(secrets[i], "stringData.ssh-privatekey"), "BEGIN EC PRIVATE KEY");
        /* The type, the curve and the length of the point, in base64. */
        assert_true(text_starts_with(
            json_text(secrets[i], "stringData.ssh-publickey"),
            "ecdsa-sha2-nistp256 AAAAE2VjZHNhLXNoYTItbmlzdHAyNTYAAAAIbmlzdHAyNTYAAABBB"));
    }
    assert_false(json_object_equal(secrets[0], secrets[1]));
    json_free(secrets[0]);
    json_free(secrets[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_pod_and_its_service),
        cmocka_unit_test(test_jobs_with_equal_templates_have_equal_probes),
        cmocka_unit_test(test_pinning),
        cmocka_unit_test(test_mpi_discovers_only_running_workers),
        cmocka_unit_test(test_a_launcher_without_workers_may_exec_nowhere),
        cmocka_unit_test(test_each_ssh_key_is_new),
    };

    return RUN_TABLE(test_env, env_cases) + cmocka_run_group_tests(tests, NULL, NULL);
}
