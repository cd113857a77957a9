#include <string.h>

#include "base/duration.h"
#include "kinds/table.h"
#include "net/certificate.h"
#include "tests/unit/check.h"
#include "tests/unit/kube/quoted.h"
#include "webhook/review.h"

#define ACCOUNT(name) "system:serviceaccount:kube-system:" name
#define STAMPED "'annotations':{'muster/user':'ada'}"
#define QUEUED "'labels':{'muster/queue':'a'}"
#define GPU_POD "'containers':[{'resources':{'limits':{'nvidia.com/gpu':'1'}}}]"
#define OF_JOBSET                                                                          \
    "'ownerReferences':[{'kind':'JobSet','controller':true,'apiVersion':'jobset.x-k8s.io/" \
    "v1alpha2'}]"
#define HELD_POD "'schedulerName':'muster','schedulingGates':[{'name':'muster/admission'}]," GPU_POD

static const struct patch_case {
    const char *name;
    const char *kind;
    const char *user;
    const char *object;
    const char *present; /* in the patch; either may be NULL */
    const char *absent;
} patch_cases[] = {
    {"a forged stamp is overwritten", "Job", "bob",
     "{'metadata':{" QUEUED "," STAMPED "},'spec':{'template':{}}}",
     "muster~1user\",\"value\":\"bob\"", NULL},
    {"a CronJob's Job keeps its author", "Job", ACCOUNT("cronjob-controller"),
     "{'metadata':{" QUEUED "," STAMPED "},'spec':{'template':{}}}", "/spec/suspend",
     "muster~1user"},
    {"a pod keeps its template's stamp", "Pod", ACCOUNT("replicaset-controller"),
     "{'metadata':{" STAMPED "},'spec':{" GPU_POD "}}", "muster/admission", "muster~1user"},
    {"a JobSet's Job is not queued again", "Job", "jobset",
     "{'metadata':{" QUEUED "," OF_JOBSET "},'spec':{'template':{}}}", NULL, "suspend"},
    {"a held JobSet's Job keeps the pod spec that it was given", "Job", "jobset",
     "{'metadata':{" QUEUED "," OF_JOBSET "},'spec':{'template':{'spec':{" HELD_POD "}}}}", NULL,
     "/spec/template/spec"},
    {"a JobSet's Job hands its queue down to its pods", "Job", "jobset",
     "{'metadata':{" QUEUED "," OF_JOBSET "},'spec':{'template':{'metadata':{'labels':{}}}}}",
     "/spec/template/metadata/labels/muster~1queue\",\"value\":\"a\"", "held"},
    {"a Job that claims a JobSet passes no forged stamp to its pods", "Job", "bob",
     "{'metadata':{" OF_JOBSET "," STAMPED "},'spec':{'template':{'metadata':{" STAMPED
     "},'spec':{" GPU_POD "}}}}",
     "/spec/template/metadata/annotations/muster~1user\",\"value\":\"bob\"", "\"ada\""},
    {"a JobSet's Job without GPUs or a queue is not stamped", "Job", "jobset",
     "{'metadata':{" OF_JOBSET "},'spec':{'template':{'spec':{'containers':[{}]}}}}", NULL,
     "muster/user"},
    {"a JobSet's Jobs are gated through its templates, which lose any stamp", "JobSet", "cy",
     "{'metadata':{" QUEUED
     "},'spec':{'replicatedJobs':[{'name':'a','template':{'spec':{'template':{'metadata':{" STAMPED
     "},'spec':{" GPU_POD "}}}}}]}}",
     "muster/admission", "\"ada\""},
    {"a Job of another group's JobSet is queued", "Job", "ada",
     "{'metadata':{" QUEUED ",'ownerReferences':[{'apiVersion':'other.test/v1','kind':'JobSet',"
     "'controller':true}]},'spec':{'template':{}}}",
     "/spec/suspend", NULL},
    {"an alias is replaced", "Pod", "ada", "{'spec':{'schedulerName':'volcano'}}",
     "muster/admission", NULL},
    {"part of an alias is none", "Pod", "ada", "{'spec':{'schedulerName':'volc'}}", NULL,
     "schedulerName"},
    {"a DaemonSet's GPU pod is routed", "Pod", "ada",
     "{'metadata':{'ownerReferences':[{'kind':'DaemonSet'}]},'spec':{" GPU_POD "}}",
     "schedulerName", NULL},
    {"a member is marked for the cluster's own scheduler", "Pod", "ada",
     "{'spec':{'schedulerName':'muster','containers':[{}]}}", "\"muster/member\":\"0\"", NULL},
    {"a Job hands Volcano's minimum down to its pods", "Job", "ada",
     "{'metadata':{'annotations':{'scheduling.volcano.sh/"
     "group-min-member':'2'}},'spec':{'template':{}}}",
     "group-min-member", "suspend"},
    {"a named node becomes an affinity", "Pod", "ada", "{'spec':{'nodeName':'a'," GPU_POD "}}",
     "matchFields", NULL},
};

static const struct review_policy policy = {.routing = {.scheduler_name = "muster",
                                                        .aliases = "yunikorn,volcano",
                                                        .member_resource = "muster/member",
                                                        .gpu_pods = true}};

static void test_patch(void **state)
{
    const struct patch_case *row = *state;
    json_object *review = quoted_json(
        "{'request':{'uid':'u','kind':{'group':'%s','kind':'%s'},'userInfo':{'username':'%s'},"
        "'object':%s}}",
        kind_named(row->kind)->group, row->kind, row->user, row->object);
    json_object *reply = review_mutate(&policy, review);
    char *patch = secret_value(json_map(reply, "response"), "patch");

    assert_true(json_flag(reply, "response.allowed", false));
    assert_string_equal(json_text(reply, "response.uid"), "u");
    if (row->present)
        assert_contains(patch, row->present);
    if (row->absent && patch)
        assert_null(strstr(patch, row->absent));
    free(patch);
    json_free(reply);
    json_free(review);
}

static void test_a_kind_of_another_group_is_refused_by_name(void **state)
{
    json_object *review =
        quoted_json("{'request':{'uid':'u','kind':{'group':'batch.volcano.sh','kind':'Job'},"
                    "'object':{'metadata':{" QUEUED "},'spec':{'template':{}}}}}");
    json_object *reply = review_mutate(&policy, review);

    (void)state;
    assert_false(json_flag(reply, "response.allowed", true));
    assert_contains(json_text(reply, "response.status.message"), "batch.volcano.sh");
    json_free(reply);
    json_free(review);
}

static void test_a_review_needs_a_request(void **state)
{
    json_object *review = quoted_json("{'request':{'uid':1,'object':[]}}");

    (void)state;
    assert_null(review_mutate(&policy, review));
    assert_null(review_validate(&policy, review));
    json_free(review);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_kind_of_another_group_is_refused_by_name),
        cmocka_unit_test(test_a_review_needs_a_request),
    };

    return RUN_TABLE(test_patch, patch_cases) + cmocka_run_group_tests(tests, NULL, NULL);
}
