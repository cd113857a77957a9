#include "base/buffer.h"
#include "base/error.h"
#include "kube/decode/decode.h"
#include "tests/unit/check.h"
#include "tests/unit/kube/quoted.h"

#define CPU(amount) "'resources':{'requests':{'cpu':'" amount "'}}"
#define SIDECAR(amount) "{'restartPolicy':'Always'," CPU(amount) "}"
#define REQUIRED "'requiredDuringSchedulingIgnoredDuringExecution'"
#define TERMS(terms) "'affinity':{'nodeAffinity':{" REQUIRED ":{'nodeSelectorTerms':[" terms "]}}}"
#define LABEL(key, op, values) \
    "{'matchExpressions':[{'key':'" key "','operator':'" op "','values':[" values "]}]}"
#define NAMED(names) \
    "{'matchFields':[{'key':'metadata.name','operator':'In','values':[" names "]}]}"

static bool decode(const char *spec, const char *status, struct pod_shape *draft, struct error *err)
{
    json_object *pod = quoted_json("{'metadata':{'labels':{'app':'a'}},'spec':{%s},'status':{%s}}",
                                   spec, status ? status : "");
    bool ok = decode_pod_footprint(pod, "team", draft, err) && decode_pod_rules(pod, draft, err);

    json_free(pod);
    return ok;
}

static void assert_resources(const struct resources *resources, const char *want)
{
    struct buffer text = {0};

    resources_format(&text, resources);
    assert_string_equal(buffer_text(&text), want);
    buffer_clear(&text);
}

static const struct request_case {
    const char *name;
    const char *spec;
    const char *want;
    const char *status;
} requests[] = {
    {"an empty pod still takes a place", "'containers':[{}]", .want = "pods 1"},
    {"containers add up", "'containers':[{" CPU("250m") "},{" CPU("1") "}]",
     .want = "cpu 1.25, pods 1"},
    {"a missing request takes the limit",
     "'containers':[{'resources':{'requests':{'cpu':1},'limits':{'cpu':4,'nvidia.com/gpu':2}}}]",
     .want = "cpu 1, pods 1, nvidia.com/gpu 2"},
    {"a request of zero does not take the limit",
     "'containers':[{'resources':{'requests':{'cpu':'0'},'limits':{'cpu':4}}}]", .want = "pods 1"},
    {"bytes are rounded after summing",
     "'containers':[{'resources':{'requests':{'memory':'100m'}}},"
     "{'resources':{'requests':{'memory':0.9}}}]",
     .want = "memory 1, pods 1"},
    {"the largest init container counts",
     "'initContainers':[{" CPU("3") "},{" CPU("2") "}],'containers':[{" CPU("1") "}]",
     .want = "cpu 3, pods 1"},
    {"a sidecar runs beside later init containers",
     "'initContainers':[" SIDECAR("2") ",{" CPU("3") "}],'containers':[{" CPU("1") "}]",
     .want = "cpu 5, pods 1"},
    {"a sidecar does not run beside earlier ones",
     "'initContainers':[{" CPU("3") "}," SIDECAR("2") "],'containers':[{" CPU("2") "}]",
     .want = "cpu 4, pods 1"},
    {"a pod's own request replaces the sum, and overhead is added",
     CPU("6") ",'overhead':{'cpu':'500m'},'containers':[{" CPU("1") "}]",
     .want = "cpu 6.5, pods 1"},
    {"a pod's own limit fills only what no container requests",
     "'resources':{'limits':{'cpu':8,'memory':'1Gi'}},'containers':[{" CPU("1") "}]",
     .want = "cpu 1, memory 1Gi, pods 1"},
    {"a container that is shrinking counts as it still is",
     "'containers':[{'name':'c'," CPU("1") "}]", "cpu 3, pods 1",
     "'containerStatuses':[{'name':'c'," CPU("2") ",'allocatedResources':{'cpu':3}}]"},
    {"a container that is growing counts as it will be", "'containers':[{'name':'c'," CPU("4") "}]",
     "cpu 4, pods 1", "'containerStatuses':[{'name':'c'," CPU("2") "}]"},
    {"growth that is infeasible does not count", "'containers':[{'name':'c'," CPU("400") "}]",
     "cpu 2, pods 1",
     "'conditions':[{'type':'PodResizePending','reason':'Infeasible'}],"
     "'containerStatuses':[{'name':'c'," CPU("2") "}]"},
};

static void test_request(void **state)
{
    const struct request_case *c = *state;
    struct pod_shape draft = {0};

    assert_true(decode(c->spec, c->status, &draft, NULL));
    assert_resources(&draft.request, c->want);
    shape_draft_clear(&draft);
}

static const struct invalid_case {
    const char *name;
    const char *spec;
    const char *error;
} invalid[] = {
    {"a bad quantity", "'containers':[{},{" CPU("1K") "}]",
     "spec.containers[1]: resources.requests.cpu"},
    {"a negative quantity", "'initContainers':[{" CPU("-1") "}]", "\"-1\" is negative"},
    {"a quantity of the wrong type", "'overhead':{'cpu':[1]}", "spec.overhead.cpu"},
    {"an unknown operator", TERMS(LABEL("a", "Near", "")),
     "nodeSelectorTerms[0]: matchExpressions[0]: unknown operator \"Near\""},
    {"spread without a key", "'topologySpreadConstraints':[{}]",
     "spec.topologySpreadConstraints[0]: topologyKey is missing"},
};

static void test_invalid(void **state)
{
    const struct invalid_case *c = *state;
    struct pod_shape draft = {0};
    struct error err;

    assert_false(decode(c->spec, NULL, &draft, &err));
    assert_contains(err.text, c->error);
    shape_draft_clear(&draft);
}

#define TAINTED "'taints':[{'key':'k','value':'v','effect':'NoSchedule'}]"

/* The node is named n1, and has the labels zone=a and size=8. */
static const struct rule_case {
    const char *name;
    const char *spec;
    const char *node_spec;
    enum refusal want;
} rules[] = {
    {"no rules", "", "", REFUSAL_NONE},
    {"a cordon", "", "'unschedulable':true", REFUSAL_CORDONED},
    {"a taint", "", TAINTED, REFUSAL_TAINT},
    {"a taint that only prefers", "", "'taints':[{'key':'k','effect':'PreferNoSchedule'}]",
     REFUSAL_NONE},
    {"an equal toleration", "'tolerations':[{'key':'k','value':'v'}]", TAINTED, REFUSAL_NONE},
    {"a toleration of another value", "'tolerations':[{'key':'k'}]", TAINTED, REFUSAL_TAINT},
    {"a toleration of everything", "'tolerations':[{'operator':'Exists','key':'','effect':''}]",
     TAINTED, REFUSAL_NONE},
    {"a toleration of another effect", "'tolerations':[{'operator':'Exists','effect':'NoExecute'}]",
     TAINTED, REFUSAL_TAINT},
    {"a selector that matches", "'nodeSelector':{'zone':'a'}", "", REFUSAL_NONE},
    {"a selector that does not", "'nodeSelector':{'zone':'b'}", "", REFUSAL_SELECTOR},
    {"any one term is enough", TERMS(LABEL("zone", "In", "'b'") "," LABEL("size", "Gt", "'4'")), "",
     REFUSAL_NONE},
    {"an empty term", TERMS("{}"), "", REFUSAL_SELECTOR},
    {"no terms", TERMS(""), "", REFUSAL_SELECTOR},
    {"the node's name", TERMS(NAMED("'n1'")), "", REFUSAL_NONE},
    {"another node's name", TERMS(NAMED("'n2'")), "", REFUSAL_SELECTOR},
};

static void test_rule(void **state)
{
    const struct rule_case *c = *state;
    json_object *pod = quoted_json("{'spec':{%s}}", c->spec);
    json_object *node = quoted_json(
        "{'metadata':{'name':'n1','labels':{'zone':'a','size':'8'}},'spec':{%s}}", c->node_spec);

    struct pod_shape draft = {0};
    struct node_spec spec = {0};

    assert_true(decode_node(node, &spec, NULL));
    assert_true(decode_pod_rules(pod, &draft, NULL));

    assert_int_equal(node_rules_check(&draft.rules, &spec), c->want);

    node_spec_clear(&spec);
    shape_draft_clear(&draft);
    json_free(node);
    json_free(pod);
}

static void test_host_ports(void **state)
{
    const char *ports = "'initContainers':[{'ports':[{'containerPort':1,'hostPort':1}]}],"
                        "'containers':[{'ports':[{'containerPort':80},{'containerPort':53,"
                        "'hostPort':53,'protocol':'UDP','hostIP':'0.0.0.0'}]}]";
    char *on_host = xasprintf("%s,'hostNetwork':true", ports);
    struct pod_shape plain = {0};
    struct pod_shape host = {0};

    (void)state;
    assert_true(decode(ports, NULL, &plain, NULL) && decode(on_host, NULL, &host, NULL));
    assert_int_equal(plain.ports.len, 1);
    assert_int_equal(plain.ports.items[0].port, 53);
    assert_string_equal(plain.ports.items[0].protocol, "UDP");
    assert_null(plain.ports.items[0].address);
    assert_int_equal(host.ports.len, 2);
    assert_int_equal(host.ports.items[0].port, 80);
    shape_draft_clear(&plain);
    shape_draft_clear(&host);
    free(on_host);
}

static void test_rules_about_other_pods(void **state)
{
    struct pod_shape draft = {0};
    struct labels same = {0};
    struct labels other = {0};

    (void)state;
    labels_set(&same, "app", "a");
    labels_set(&other, "app", "b");
    assert_true(decode(
        "'affinity':{'podAffinity':{" REQUIRED ":[{'topologyKey':'zone','namespaceSelector':{}}]},"
        "'podAntiAffinity':{" REQUIRED ":[{'topologyKey':'host','labelSelector':{},"
        "'mismatchLabelKeys':['app']}]}},"
        "'topologySpreadConstraints':[{'topologyKey':'x','whenUnsatisfiable':'ScheduleAnyway'},"
        "{'topologyKey':'zone','maxSkew':2,'whenUnsatisfiable':'DoNotSchedule',"
        "'labelSelector':{},'matchLabelKeys':['app','absent'],'nodeTaintsPolicy':'Honor'}]",
        NULL, &draft, NULL));
    assert_false(selector_matches(&draft.affinity.items[0].pods, &same));
    assert_true(draft.affinity.items[0].has_namespace_selector && draft.crosses_namespaces);
    assert_false(selector_matches(&draft.anti_affinity.items[0].pods, &same));
    assert_true(selector_matches(&draft.anti_affinity.items[0].pods, &other));
    assert_int_equal(draft.spread.len, 1);
    assert_int_equal(draft.spread.items[0].max_skew, 2);
    assert_true(draft.spread.items[0].honours_taints);
    assert_true(selector_matches(&draft.spread.items[0].pods, &same));
    assert_false(selector_matches(&draft.spread.items[0].pods, &other));
    labels_clear(&same);
    labels_clear(&other);
    shape_draft_clear(&draft);
}

static void test_what_quotas_and_gpus_ask(void **state)
{
    struct pod_shape draft = {0};

    (void)state;
    assert_true(decode("'overhead':{'cpu':1,'nvidia.com/gpu':1},'activeDeadlineSeconds':5,"
                       "'containers':[{'resources':{'limits':{'nvidia.com/gpu':2}}},"
                       "{'resources':{'limits':{'nvidia.com/gpu':1}}}]",
                       NULL, &draft, NULL));
    assert_resources(&draft.limits, "nvidia.com/gpu 4");
    assert_int_equal(draft.container_devices, 2);
    assert_true(draft.best_effort && draft.has_deadline);
    shape_draft_clear(&draft);
    assert_true(decode("'containers':[{'resources':{'limits':"
                       "{'amd.com/gpu':2,'nvidia.com/gpumem':3000}}}]",
                       NULL, &draft, NULL));
    assert_int_equal(draft.container_devices, 2);
    shape_draft_clear(&draft);
    assert_true(decode("'containers':[{" CPU("1m") "}]", NULL, &draft, NULL));
    assert_false(draft.best_effort);
    shape_draft_clear(&draft);
}

static const struct pin_case {
    const char *name;
    const char *spec;
    const char *want;
} pins[] = {
    {"no affinity", "", "none"},
    {"every term names it", TERMS(NAMED("'n1'") "," NAMED("'n1'")), "n1"},
    {"one term is free", TERMS(NAMED("'n1'") "," LABEL("a", "Exists", "")), "none"},
    {"two names", TERMS(NAMED("'n1','n2'")), "none"},
};

static void test_pin(void **state)
{
    const struct pin_case *c = *state;
    json_object *pod = quoted_json("{'spec':{%s}}", c->spec);
    struct pod_spec spec = {0};

    decode_pod_state(pod, &spec);
    assert_string_equal(spec.pinned ? spec.pinned : "none", c->want);
    json_free(pod);
}

static void test_a_bound_pod_is_never_unschedulable(void **state)
{
    json_object *pod = quoted_json("{'status':{'nominatedNodeName':'n2','conditions':[{"
                                   "'type':'PodScheduled','status':'False',"
                                   "'reason':'Unschedulable','message':'no room'}]}}");
    struct pod_spec waiting = {0};
    struct pod_spec bound = {0};

    (void)state;
    decode_pod_state(pod, &waiting);
    assert_string_equal(waiting.unschedulable, "no room");
    assert_string_equal(waiting.nominated, "n2");
    json_set_text(pod, "spec.nodeName", "n1");
    decode_pod_state(pod, &bound);
    assert_string_equal(bound.node, "n1");
    assert_true(!bound.unschedulable && !bound.nominated);
    json_free(pod);
}

static void test_a_pod_that_waits_for_its_group_is_not_refused(void **state)
{
    json_object *pod = quoted_json(
        "{'status':{'conditions':[{'type':'PodScheduled','status':'False','reason':'Unschedulable',"
        "'message':'pod group is unschedulable, waiting for minCount pods from a gang'}]}}");
    struct pod_spec spec = {0};

    (void)state;
    decode_pod_state(pod, &spec);
    assert_null(spec.unschedulable);
    json_free(pod);
}

int main(void)
{
    const struct CMUnitTest tests[] = {

        cmocka_unit_test(test_host_ports),
        cmocka_unit_test(test_rules_about_other_pods),
        cmocka_unit_test(test_what_quotas_and_gpus_ask),
        cmocka_unit_test(test_a_bound_pod_is_never_unschedulable),
        cmocka_unit_test(test_a_pod_that_waits_for_its_group_is_not_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL) + RUN_TABLE(test_request, requests) +
           RUN_TABLE(test_invalid, invalid) + RUN_TABLE(test_rule, rules) +
           RUN_TABLE(test_pin, pins);
}
