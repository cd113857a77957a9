/* What muster writes to other controllers' pods and jobs as they come, start and end. */
#include <inttypes.h>
#include <time.h>

#include "base/duration.h"
#include "base/text.h"
#include "sched/sched.h"
#include "tests/unit/launch/rig.h"

#define GATES "spec.schedulingGates"
#define REQUIRED "requiredDuringSchedulingIgnoredDuringExecution"
#define PIN "{'key':'metadata.name','operator':'In','values':['n1']}"
#define ZONE(name) "'matchExpressions':[{'key':'zone','operator':'In','values':['" name "']}]"
#define KUEUE_PAIR "'kueue.x-k8s.io/pod-group-name':'k','kueue.x-k8s.io/pod-group-total-count':'2'"

static int set_up(void **state)
{
    (void)state;
    rig_open();
    rig_start();
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    rig_close();
    return 0;
}

static bool is_ungated(const char *request)
{
    return json_at(rig_written(request), GATES) != NULL;
}

static const char *record_in(const char *request)
{
    return json_text(rig_written(request), "metadata.annotations.muster/state");
}

static void test_admission_unsuspends_a_job_and_records_its_queue(void **state)
{
    (void)state;
    rig_put((struct objects){JOB, .annotations = "'muster/held':'true'", .spec = "'suspend':true"});

    json_object *patch = rig_written("PATCH g");

    assert_json(json_at(patch, "spec"), "{'suspend':false}");
    assert_contains(json_dump(patch, NULL), "\"muster/held\":null");
    assert_contains(record_in("PATCH g"), "\"uid\":\"g\",\"queue\":\"root.a\"");
    assert_non_null(json_text(patch, "metadata.resourceVersion"));
}

static void test_a_job_that_is_unsuspended_early_is_held_again(void **state)
{
    (void)state;
    rig_put((struct objects){JOB, .spec = "'parallelism':9"});
    rig_put((struct objects){.pods = 1, .owner = OF_JOB});
    rig_await("PATCH g", "spec");
    assert_json(json_at(rig_written("PATCH g"), "spec"), "{'suspend':true}");
    assert_json(json_at(rig_written("PATCH g"), "metadata.annotations.muster/held"), "'true'");
    assert_false(is_ungated("PATCH p1"));
}

static void test_a_jobs_pods_are_pinned_as_they_are_ungated(void **state)
{
    const char *terms = "spec.affinity.nodeAffinity." REQUIRED ".nodeSelectorTerms";

    (void)state;
    rig_put((struct objects){JOB, .spec = "'parallelism':2"});
    rig_put((struct objects){.pods = 1, .owner = OF_JOB});
    rig_put((struct objects){.pods = 1,
                             .owner = OF_JOB,
                             .spec =
                                 "'affinity':{'nodeAffinity':{'" REQUIRED
                                 "':{'nodeSelectorTerms':[{" ZONE("x") "},{" ZONE("y") "}]}}}"});
    assert_json(rig_written("PATCH p1"),
                "{'metadata':{'uid':'p1','annotations':{'muster/pinned':'n1'}},'spec':{"
                "'schedulingGates':[{'name':'muster/admission','$patch':'delete'}],'affinity':{"
                "'nodeAffinity':{'" REQUIRED "':{'nodeSelectorTerms':[{'matchFields':[" PIN
                "]}]}}}}}");
    /* Terms are alternatives, and Kubernetes lets a gated pod's only be narrowed. */
    assert_json(json_at(rig_written("PATCH p2"), terms),
                "[{" ZONE("x") ",'matchFields':[" PIN "]},{" ZONE("y") ",'matchFields':[" PIN
                                                                       "]}]");
}

static void test_a_pods_room_passes_to_the_next_of_its_job(void **state)
{
    (void)state;
    rig_put((struct objects){JOB, .spec = "'parallelism':1,'completions':3"});
    rig_put((struct objects){.pods = 1, .spec = BOUND, .owner = OF_JOB});
    rig_put((struct objects){.pods = 1, .name = "rival", .spec = CPUS(8)});
    rig_put((struct objects){
        .pods = 1, .name = "p1", .spec = BOUND, .status = "'phase':'Succeeded'", .owner = OF_JOB});
    rig_put((struct objects){.pods = 1, .owner = OF_JOB});
    assert_true(is_ungated("PATCH p2"));
    assert_false(is_ungated("PATCH rival"));
}

static void test_a_group_is_ungated_once_it_is_complete(void **state)
{
    (void)state;
    rig_put((struct objects){.pods = 1, .labels = KUEUE_PAIR});
    assert_false(is_ungated("PATCH p1"));
    rig_put((struct objects){.pods = 1, .labels = KUEUE_PAIR});
    assert_true(is_ungated("PATCH p1") && is_ungated("PATCH p2"));
    assert_contains(record_in("PATCH p2"), "\"uid\":\"p2\",\"queue\":\"root.default\"");
    /* A pin is for good, and nothing would make a bare pod again. */
    assert_null(json_at(rig_written("PATCH p1"), "spec.affinity"));
}

static void test_a_waiting_pod_shows_why_and_records_its_place(void **state)
{
    (void)state;
    rig_put((struct objects){.pods = 2, .spec = CPUS(5)});
    rig_await("PATCH p2/status", "status.conditions");

    json_object *conditions = json_array(rig_written("PATCH p2/status"), "status.conditions");

    assert_contains(json_text(json_find(conditions, "type", "Queued"), "message"), "cpu");
    assert_contains(record_in("PATCH p2/status"), "\"queuedAt\":1700000000001");
    rig_delete_pod("p1");
    assert_true(is_ungated("PATCH p2"));
    assert_json(json_at(rig_written("PATCH p2/status"), "status.conditions"),
                "[{'type':'Queued','$patch':'delete'}]");
}

static void test_the_newest_surplus_pod_is_deleted(void **state)
{
    (void)state;
    rig_put((struct objects){.pods = 3, .labels = KUEUE_PAIR});
    assert_json(json_at(rig_written("DELETE p3"), "preconditions"), "{'uid':'p3'}");
    assert_false(is_ungated("PATCH p3"));
    assert_null(rig_written("DELETE p1"));
    assert_null(rig_written("DELETE p2"));
    assert_contains(rig_warnings(), "ExcessPodDeleted: pod p3");
}

static void test_a_failed_pods_replacement_is_no_surplus(void **state)
{
    (void)state;
    rig_put((struct objects){.pods = 2, .labels = KUEUE_PAIR, .spec = BOUND});
    rig_put((struct objects){.pods = 1,
                             .name = "p2",
                             .labels = KUEUE_PAIR,
                             .spec = BOUND,
                             .status = "'phase':'Failed'"});
    rig_put((struct objects){.pods = 1, .labels = KUEUE_PAIR});
    assert_true(is_ungated("PATCH p3"));
    assert_null(rig_written("DELETE p3"));
}

static void test_pods_beyond_the_minimum_join_as_room_allows(void **state)
{
    (void)state;
    rig_put((struct objects){.pods = 1, .name = "other", .spec = BOUND "," CPUS(7)});
    rig_put((struct objects){.kind = &coscheduling_kind, .spec = "'minMember':1"});
    rig_put((struct objects){.pods = 1,
                             .labels = "'scheduling.x-k8s.io/pod-group':'g'",
                             .spec = BOUND,
                             .status = "'phase':'Running'"});
    rig_put((struct objects){.pods = 1, .labels = "'scheduling.x-k8s.io/pod-group':'g'"});
    assert_false(is_ungated("PATCH p2"));
    rig_delete_pod("other");
    assert_true(is_ungated("PATCH p2"));
}

static void test_volcano_may_create_pods_once_there_is_room(void **state)
{
    struct objects group = {.kind = &volcano_kind,
                            .spec = "'minMember':2,'minResources':{'cpu':'4'}",
                            .status = "'phase':'Pending'"};

    (void)state;
    rig_put((struct objects){.pods = 1, .spec = BOUND "," CPUS(5)});
    rig_put(group);
    assert_false(json_text_is(rig_written("PATCH g/status"), "status.phase", "Inqueue"));
    rig_delete_pod("p1");
    rig_put(group); /* each version is patched only once */
    assert_json(json_at(rig_written("PATCH g/status"), "status.phase"), "'Inqueue'");
}

static void test_another_schedulers_pod_group_is_left_alone(void **state)
{
    (void)state;
    rig_put((struct objects){.kind = &volcano_kind, .status = "'phase':'Running','running':1"});
    assert_null(rig_written("PATCH g/status"));
}

static void test_a_pod_follows_the_member_that_it_must_be_near(void **state)
{
    const char *why = NULL;

    (void)state;
    rig_put((struct objects){.pods = 1, .labels = KUEUE_PAIR ",'app':'ps'"});
    rig_put((struct objects){
        .pods = 1,
        .labels = KUEUE_PAIR,
        .spec = "'affinity':{'podAffinity':{'" REQUIRED
                "':[{'topologyKey':'zone','labelSelector':{'matchLabels':{'app':'ps'}}}]}}"});
    assert_true(is_ungated("PATCH p1"));
    rig_put((struct objects){.pods = 1,
                             .name = "p1",
                             .labels = KUEUE_PAIR ",'app':'ps'",
                             .spec = "'schedulingGates':[]"});
    assert_false(is_ungated("PATCH p2"));
    assert_int_equal(sched_bind_request(rig_sched(), "p1", "n1", &why), BIND_WAIT);
    rig_await("PATCH p2", GATES);
}

static const struct submission {
    const char *name;
    int minutes; /* since its admission */
    int failures;
    int drivers;
    const char *phase; /* once the launch deadline has passed */
} submissions[] = {
    {"spark-submit may be slower than a launch", 2, .phase = "launching"},
    {"but not without end", 6, .phase = "waiting"},
    {"the next attempt has longer", 6, .failures = 1, .phase = "launching"},
    {"a driver that exists has the usual time", 2, .drivers = 1, .phase = "waiting"},
};

static void test_slow_submission(void **state)
{
    const struct submission *row = *state;
    const char *mark = "'muster/job':'t/SparkApplication/g'";
    char *annotations =
        xasprintf("%s," RECORD("g", "'queue':'root.a','admitted':true,'admittedAt':%" PRId64
                                    ",'failedAttempts':%d"),
                  mark, time(NULL) * SECOND_MS - row->minutes * MINUTE_MS, row->failures);
    const struct objects objects[] = {
        {.kind = &spark_application_kind, .labels = IN_A, .annotations = annotations},
        {.pods = row->drivers,
         .annotations = mark,
         .owner = "'apiVersion':'sparkoperator.k8s.io/"
                  "v1beta2','kind':'SparkApplication','name':'g','uid':'g'"},
    };

    rig_start_with(objects, ARRAY_LEN(objects));
    assert_contains(rig_gangs(), "launching");
    rig_pass_time(2 * MINUTE_MS);
    assert_contains(rig_gangs(), row->phase);
    rig_close();
    free(annotations);
}

#define RIG_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(test_admission_unsuspends_a_job_and_records_its_queue),
        RIG_TEST(test_a_job_that_is_unsuspended_early_is_held_again),
        RIG_TEST(test_a_jobs_pods_are_pinned_as_they_are_ungated),
        RIG_TEST(test_a_pods_room_passes_to_the_next_of_its_job),
        RIG_TEST(test_a_group_is_ungated_once_it_is_complete),
        RIG_TEST(test_a_waiting_pod_shows_why_and_records_its_place),
        RIG_TEST(test_the_newest_surplus_pod_is_deleted),
        RIG_TEST(test_a_failed_pods_replacement_is_no_surplus),
        RIG_TEST(test_pods_beyond_the_minimum_join_as_room_allows),
        RIG_TEST(test_volcano_may_create_pods_once_there_is_room),
        RIG_TEST(test_another_schedulers_pod_group_is_left_alone),
        RIG_TEST(test_a_pod_follows_the_member_that_it_must_be_near),
    };

    return RUN_TABLE(test_slow_submission, submissions) + cmocka_run_group_tests(tests, NULL, NULL);
}
