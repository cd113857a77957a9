/* What a PodGroup or a Deployment that has not been submitted is taken to be. */
#include "base/error.h"
#include "launch/gated/group.h"
#include "launch/proposal.h"
#include "tests/unit/launch/rig.h"
#include "workload/gathering.h"

#define BODY(labels, limits)                                                                   \
    "'metadata':{'labels':{" labels "}},'spec':{'containers':[{'resources':{'limits':{" limits \
    "}}}]}"
#define POD(labels, limits) \
    "{'count':1,'manifest':{'apiVersion':'v1','kind':'Pod'," BODY(labels, limits) "}}"
#define DEPLOYMENT \
    "'apiVersion':'apps/v1','kind':'Deployment','spec':{'template':{" BODY(IN_A, "") "}}"
#define GROUP(sources)                                                             \
    &native_pod_group_kind, "'spec':{'schedulingPolicy':{'gang':{'minCount':2}}}," \
                            "'" SOURCES_KEY "':[" sources "]"
#define GPU "'nvidia.com/gpu':'1'"

static const struct proposal_case {
    const char *name;
    const struct kind *kind;
    const char *object;
    bool never_borrows;
    bool is_endless;
    const char *error;
} cases[] = {
    {"pods that name a queue", GROUP(POD(IN_A, GPU) "," POD(IN_A, "")), .never_borrows = false},
    {"pods that only ask for GPUs", GROUP(POD("", GPU) "," POD("", GPU)), .never_borrows = true},
    {"a pod that goes elsewhere", GROUP(POD("", GPU) "," POD("", "")),
     .error = "has no GPUs and no queue label"},
    {"a group that serves", GROUP("{'count':2,'manifest':{" DEPLOYMENT "}}"), .is_endless = true},
    {"a Deployment has no run-time limit", &deployment_kind, DEPLOYMENT, .is_endless = true},
};

static void test_proposal(void **state)
{
    const struct proposal_case *row = *state;
    json_object *object = sample_json(
        "{'kind':'PodGroup','metadata':{'namespace':'ns','name':'g','uid':'u'},%s}", row->object);
    struct error err = {""};

    rig_open();
    rig_start();
    rig_launcher()->gated->routing.gpu_pods = true;

    struct proposal *proposal = proposal_create(rig_launcher(), row->kind, object, &err);

    assert_contains(err.text, row->error ? row->error : "");
    assert_int_equal(!proposal, row->error != NULL);
    if (proposal) {
        assert_int_equal(proposal_gang(proposal)->never_borrows, row->never_borrows);
        assert_int_equal(proposal_gang(proposal)->is_endless, row->is_endless);
    }
    proposal_destroy(proposal);
    json_free(object);
    rig_close();
}

int main(void)
{
    return RUN_TABLE(test_proposal, cases);
}
