#include "base/atom.h"
#include "launch/own/verdict.h"
#include "tests/unit/launch/sample.h"

#define RESTART(policy) "'roles':{'Worker':{'restartPolicy':'" policy "'}}"
#define LIMIT(n) "'spec':{'runPolicy':{'backoffLimit':" #n "}}"
#define WHOLE "'metadata':{'annotations':{'muster/restart':'gang'}}"
#define DYNAMIC "{'spec':{'enableDynamicWorker':true}}"
#define EXITED(code) \
    "{'phase':'Failed','containerStatuses':[{'state':{'terminated':{'exitCode':" code "}}}]}"

#define DISRUPTED "{'type':'DisruptionTarget','status':'True','reason':'TerminationByKubelet'}"

static const char *status_for(char letter)
{
    switch (letter) {
    case 'p':
        return "{'phase':'Pending'}";
    case 's':
        return "{'phase':'Succeeded'}";
    case '1':
        return EXITED("1");
    case 'k':
        return EXITED("137");
    case 'n':
        return "{'phase':'Failed','reason':'DeadlineExceeded'}";
    case 'g':
        return "{'phase':'Succeeded','conditions':[" DISRUPTED "]}";
    case 'G':
        return "{'phase':'Running','conditions':[" DISRUPTED "]}";
    case 'm':
        return "{'phase':'Failed','reason':'Evicted','message':'The node was low on resource: "
               "memory. "
               "Container c was using 9Gi, request is 1Gi.','conditions':[" DISRUPTED "]}";
    case 'M':
        return "{'phase':'Failed','reason':'Evicted','message':'The node was low on resource: "
               "memory.'}";
    case 'b':
        return "{'phase':'Failed','containerStatuses':[{'state':{'terminated':{'exitCode':255,'"
               "reason':'Unknown'}}}]}";
    case 'i':
        return "{'phase':'Failed','initContainerStatuses':[{'state':{'terminated':{'exitCode':1}}}]"
               "}";
    case 'l':
        return "{'phase':'Running','initContainerStatuses':[{'name':'logs','restartCount':5}]}";
    case 'o':
        return "{'phase':'Failed','reason':'OutOfcpu'}";
    case '2':
        return "{'phase':'Running','containerStatuses':[{'restartCount':2}]}";
    default:
        return "{'phase':'Running'}";
    }
}

/* `pods` has a letter for each member, in the order of roles: p pending, r running, s succeeded,
 * 1 exited 1, k killed, n failed with no code, o rejected by its node, 2 restarted twice,
 * d deleted while running and then exited 0, g exited 0 as its node shut down, G runs though it was
 * to be disrupted, m evicted for its use of memory, M evicted for another's, b lost in a reboot, i
 * its init container exited 1, l its sidecar restarted. Any interruption is put on record, and the
 * job judged again. */
static const struct verdict_case {
    const char *name;
    const struct kind *kind;
    const char *roles, *patch, *pods;
    int64_t retries;
    enum outcome outcome;
} cases[] = {
    {"TF ends with worker 0", &tf_kind, "PS=1 Worker=2", NULL, "rsr", 0, OUTCOME_SUCCEEDED},
    {"but not with worker 1", &tf_kind, "PS=1 Worker=2", NULL, "rrs", 0, OUTCOME_NONE},
    {"AllWorkers waits", &tf_kind, "Worker=2", "{'spec':{'successPolicy':'AllWorkers'}}", "sr", 0,
     OUTCOME_NONE},
    {"a Chief alone decides", &tf_kind, "Chief=1 Worker=1", NULL, "rs", 0, OUTCOME_NONE},
    {"a PS can fail the job", &tf_kind, "PS=1 Worker=1", NULL, "1r", 0, OUTCOME_FAILED},
    {"success beats a peer's failure", &tf_kind, "Chief=1 Worker=1", NULL, "s1", 0,
     OUTCOME_SUCCEEDED},
    {"a dynamic worker may fail", &tf_kind, "Worker=2", DYNAMIC, "r1", 0, OUTCOME_NONE},
    {"even the first", &tf_kind, "Worker=2", DYNAMIC, "1s", 0, OUTCOME_SUCCEEDED},
    {"but not all of them", &tf_kind, "Worker=2", DYNAMIC, "11", 0, OUTCOME_FAILED},
    {"JAX needs all", &jax_kind, "Worker=2", NULL, "sr", 0, OUTCOME_NONE},
    {"elastic needs any", &pytorch_kind, "Worker=2", "{'spec':{'elasticPolicy':{}}}", "rs", 0,
     OUTCOME_SUCCEEDED},
    {"a tuner ends MXTune", &mx_kind, "Tuner=1 TunerServer=1", NULL, "sr", 0, OUTCOME_SUCCEEDED},
    {"ExitCode fails below 128", &jax_kind, "Worker=1", "{" RESTART("ExitCode") "}", "1", 0,
     OUTCOME_FAILED},
    {"ExitCode retries a signal", &jax_kind, "Worker=1", "{" RESTART("ExitCode") "}", "k", 0,
     OUTCOME_REPLACE},
    {"ExitCode retries with no code", &jax_kind, "Worker=1", "{" RESTART("ExitCode") "}", "n", 0,
     OUTCOME_REPLACE},
    {"the last retry is given", &jax_kind, "Worker=1", "{" RESTART("ExitCode") "," LIMIT(2) "}",
     "k", 1, OUTCOME_REPLACE},
    {"and may run", &jax_kind, "Worker=1", "{" RESTART("ExitCode") "," LIMIT(2) "}", "r", 2,
     OUTCOME_NONE},
    {"one more is not", &jax_kind, "Worker=1", "{" RESTART("ExitCode") "," LIMIT(2) "}", "k", 2,
     OUTCOME_OUT_OF_RETRIES},
    {"restarts add up", &jax_kind, "Worker=2", "{" RESTART("OnFailure") "," LIMIT(4) "}", "22", 0,
     OUTCOME_OUT_OF_RETRIES},
    {"restarts below the limit", &jax_kind, "Worker=2", "{" RESTART("OnFailure") "," LIMIT(5) "}",
     "22", 0, OUTCOME_NONE},
    {"a rejection is free", &jax_kind, "Worker=2", "{" LIMIT(0) "}", "or", 0, OUTCOME_REPLACE},
    {"a deletion is no success", &tf_kind, "Worker=1", NULL, "d", 0, OUTCOME_RESTART},
    {"nor is a shutdown", &tf_kind, "Worker=2", "{" LIMIT(0) "}", "gr", 0, OUTCOME_RESTART},
    {"a disruption that was given up is none", &tf_kind, "Worker=1", NULL, "G", 0, OUTCOME_NONE},
    {"a reboot is an interruption", &tf_kind, "Worker=1", NULL, "b", 0, OUTCOME_RESTART},
    {"an interruption excuses the peers", &jax_kind, "Worker=3",
     "{" RESTART("ExitCode") "," LIMIT(0) "}", "1g1", 0, OUTCOME_RESTART},
    {"a killed peer is replaced for nothing", &jax_kind, "Worker=2",
     "{" RESTART("ExitCode") "," LIMIT(0) "}", "kg", 0, OUTCOME_REPLACE},
    {"a member beyond the minimum goes alone", &jax_kind, "Worker=2",
     "{'spec':{'runPolicy':{'schedulingPolicy':{'minAvailable':1}}}}", "rd", 0, OUTCOME_REPLACE},
    {"the third eviction for its own use fails it", &jax_kind, "Worker=1", NULL, "m", 0,
     OUTCOME_OVERUSED},
    {"one for another's use does not", &jax_kind, "Worker=1", NULL, "M", 0, OUTCOME_RESTART},
    {"ExitCode retries an init container", &jax_kind, "Worker=1",
     "{" RESTART("ExitCode") "," LIMIT(1) "}", "i", 0, OUTCOME_REPLACE},
    {"up to the limit", &jax_kind, "Worker=1", "{" RESTART("ExitCode") "," LIMIT(1) "}", "i", 1,
     OUTCOME_OUT_OF_RETRIES},
    {"a sidecar restarts no gang", &jax_kind, "Worker=1", "{" WHOLE "}", "l", 0, OUTCOME_NONE},
    {"and spends no retry", &jax_kind, "Worker=1", "{" RESTART("OnFailure") "," LIMIT(1) "}", "l",
     0, OUTCOME_NONE},
    {"a deletion costs no retry", &tf_kind, "Worker=1", "{" RESTART("OnFailure") "," LIMIT(0) "}",
     "d", 0, OUTCOME_REPLACE},
    {"a gang's failures count once", &jax_kind, "Worker=3", "{" WHOLE "," LIMIT(1) "}", "111", 0,
     OUTCOME_RESTART},
    {"a killed member excuses its peers", &jax_kind, "Worker=2",
     "{" WHOLE "," RESTART("ExitCode") "}", "1k", 0, OUTCOME_RESTART},
    {"an SSH launcher is retried", &mpi_ssh_kind, "Launcher=1",
     "{'roles':{'Launcher':{'restartPolicy':'Never'}}}", "1", 5, OUTCOME_REPLACE},
};

static void observe(struct job_pod *pod, const struct job_spec *job, const char *name,
                    const char *status, bool deleting)
{
    json_object *object = sample_json(
        "{'metadata':{'name':'%s','uid':'%s'%s,'ownerReferences':[{'apiVersion':'kubeflow.org/v1',"
        "'kind':'%s','name':'j','uid':'u','controller':true}]},'spec':{'nodeName':'n',"
        "'initContainers':[{'name':'logs','restartPolicy':'Always'}]},'status':%"
        "s}",
        name, name, deleting ? ",'deletionTimestamp':'x'" : "", job->kind->name, status);
    struct membership member;

    assert_true(membership_read(object, &member));
    job_pod_update(pod, &member, object, 1);
    json_free(object);
}

static void pod_free(void *pod)
{
    job_pod_clear(pod);
    free(pod);
}

static void add_pods(struct strmap *pods, const struct job_spec *job, const char *letters)
{
    for (int role = 0; role < JOB_MAX_ROLES; role++) {
        for (int32_t index = 0; index < job->roles[role].count; index++, letters++) {
            struct member_name name = job_member_name(job, role, index);
            struct job_pod *pod = xcalloc(1, sizeof(*pod));

            observe(pod, job, name.text, status_for(*letters), false);
            if (*letters == 'd')
                observe(pod, job, name.text, status_for('s'), true);
            strmap_put(pods, name.text, pod);
        }
    }
}

static void record_interruptions(struct job_record *record, const struct job_spec *job,
                                 const struct strmap *pods)
{
    STRMAP_EACH (each, pods) {
        const struct job_pod *pod = each.value;

        if (pod->interruption)
            member_set_add(&record->replacing, job_pod_role(pod, job), pod->index);
    }
    record->interruptions = record->interrupted_at = 1;
}

static void test_verdict(void **state)
{
    const struct verdict_case *row = *state;
    struct job_record record = {.retries = row->retries, .overuses = OVERUSES_MAX - 1};
    struct strmap pods = {0};
    struct sample sample;

    sample_open(&sample, row->kind, row->roles, row->patch);
    add_pods(&pods, &sample.job, row->pods);
    if (job_judge(&sample.job, &record, &pods).outcome == OUTCOME_INTERRUPTED)
        record_interruptions(&record, &sample.job, &pods);
    assert_int_equal(job_judge(&sample.job, &record, &pods).outcome, row->outcome);
    job_record_clear(&record);
    strmap_clear(&pods, pod_free);
    sample_close(&sample);
}

static void test_a_counted_pod_is_not_counted_again(void **state)
{
    struct job_record counted = {.retries = 1};
    struct strmap pods = {0};
    struct sample sample;

    (void)state;
    sample_open(&sample, &jax_kind, "Worker=1", "{" RESTART("ExitCode") "," LIMIT(1) "}");
    add_pods(&pods, &sample.job, "k");
    VEC_PUSH(&counted.counted, atom_get("j-worker-0"));
    assert_int_equal(job_judge(&sample.job, &counted, &pods).outcome, OUTCOME_REPLACE);
    job_record_clear(&counted);
    strmap_clear(&pods, pod_free);
    sample_close(&sample);
}

static void test_the_pod_at_fault_is_named_before_those_that_wait_for_it(void **state)
{
    static const char *const waiting =
        "{'phase':'Pending','containerStatuses':[{'state':{'waiting':{'reason':'%s'}}}]}";
    struct strmap pods = {0};
    struct sample sample;

    (void)state;
    sample_open(&sample, &jax_kind, "Worker=3", NULL);
    add_pods(&pods, &sample.job, "ppp");
    STRMAP_EACH (each, &pods) {
        struct job_pod *pod = each.value;
        char *status = xasprintf(waiting, pod->index == 1 ? "ImagePullBackOff" : "PodInitializing");

        observe(pod, &sample.job, each.key, status, false);
        free(status);
    }

    char *story = job_pod_story(job_judge(&sample.job, &(struct job_record){0}, &pods).unready);
    assert_string_equal(story, "pod j-worker-1 on n has not started (ImagePullBackOff)");
    free(story);
    strmap_clear(&pods, pod_free);
    sample_close(&sample);
}

static void test_a_helper_that_is_done_does_not_keep_a_pod_unready(void **state)
{
    struct job_pod pod = {0};

    (void)state;
    observe(&pod, &(struct job_spec){.kind = &jax_kind}, "j-worker-0",
            "{'phase':'Running','containerStatuses':[{'ready':true},"
            "{'ready':false,'state':{'terminated':{'exitCode':0}}}]}",
            false);
    assert_int_equal(pod.unready_since, 0);
    job_pod_clear(&pod);
}

static void test_only_a_members_own_name_makes_a_member(void **state)
{
    static const char *const names[] = {"j-worker",    "j-worker-",     "j-worker-01",
                                        "j-worker--1", "j-worker-1x",   "j-server-0",
                                        "k-worker-0",  "j-worker-10000"};
    struct membership member;

    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        json_object *pod =
            sample_json("{'metadata':{'name':'%s','ownerReferences':[{'controller':true,"
                        "'apiVersion':'kubeflow.org/v1','kind':'TFJob','name':'j'}]}}",
                        names[i]);

        assert_false(membership_read(pod, &member));
        json_free(pod);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_counted_pod_is_not_counted_again),
        cmocka_unit_test(test_the_pod_at_fault_is_named_before_those_that_wait_for_it),
        cmocka_unit_test(test_a_helper_that_is_done_does_not_keep_a_pod_unready),
        cmocka_unit_test(test_only_a_members_own_name_makes_a_member),

    };

    return RUN_TABLE(test_verdict, cases) + cmocka_run_group_tests(tests, NULL, NULL);
}
