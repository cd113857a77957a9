#include "base/buffer.h"
#include "kube/client/parse.h"
#include "kube/decode/decode.h"
#include "kube/watch/watch_lines.h"
#include "tests/unit/check.h"
#include "tests/unit/kube/quoted.h"

static void test_quota_keys(void **state)
{
    json_object *quota = quoted_json(
        "{'spec':{'scopes':['BestEffort'],'scopeSelector':{'matchExpressions':["
        "{'scopeName':'PriorityClass','operator':'In','values':['high']}]},"
        "'hard':{'cpu':'8','requests.cpu':'4','limits.memory':'1Ki','requests.nvidia.com/gpu':'4',"
        "'count/services':'3','pods':'10','count/pods':'12'}},"
        "'status':{'hard':{'requests.nvidia.com/gpu':'2'},'used':{'pods':'1','count/pods':'9'}}}");
    struct quota_spec spec = {0};

    (void)state;
    assert_true(decode_quota(quota, &spec, NULL));
    assert_int_equal(resources_get(&spec.hard.requests, RESOURCE_CPU), 4000);
    assert_int_equal(resources_get(&spec.hard.limits, RESOURCE_MEMORY), 1024);
    assert_int_equal(resources_get(&spec.hard.objects, resource_id("services")), 3);
    /* A limit that has been raised counts only once the server enforces it. */
    assert_int_equal(resources_get(&spec.hard.requests, RESOURCE_GPU), 2);
    /* Finished pods have used up more of count/pods. */
    assert_int_equal(resources_get(&spec.hard.requests, RESOURCE_PODS), 12);
    assert_int_equal(resources_get(&spec.used.requests, RESOURCE_PODS), 9);
    assert_int_equal(spec.scopes.len, 2);
    quota_spec_clear(&spec);
    json_free(quota);
}

static void test_a_bad_namespace_annotation_spoils_no_other(void **state)
{
    json_object *namespace = quoted_json(
        "{'metadata':{'name':'team','annotations':{"
        "'yunikorn.apache.org/namespace.quota':'{\\'cpu\\':\\'2\\'}',"
        "'yunikorn.apache.org/namespace.max.memory':'1Gi',"
        "'yunikorn.apache.org/namespace.guaranteed':'{\\'cpu\\':\\'1\\',\\'memory\\':\\'x\\'}',"
        "'yunikorn.apache.org/namespace.maxApps':'3','yunikorn.apache.org/"
        "parentqueue':'root.a'}}}");
    struct decoded_namespace decoded = {0};
    struct error err;

    (void)state;
    assert_false(decode_namespace(namespace, &decoded, &err));
    assert_contains(err.text, "namespace.guaranteed: memory");
    assert_null(decoded.spec.guaranteed);
    assert_int_equal(decoded.spec.max->len, 1);
    assert_int_equal(resources_get(decoded.spec.max, RESOURCE_CPU), 2000);
    assert_int_equal(decoded.spec.max_applications, 3);
    assert_string_equal(decoded.spec.parent_queue, "root.a");
    decoded_namespace_clear(&decoded);
    json_free(namespace);
}

static void test_managed_fields_are_left_out(void **state)
{
    char *text = quoted_text("{'note':',\\'managedFields\\':[','metadata':{'name':'a',"
                             "'managedFields':[{'f:x':{'k:{\\'a\\':\\']\\'}':{}}}],'uid':'u'}}");
    json_object *object = kube_parse_object(text, strlen(text), NULL);
    json_object *want = quoted_json("{'note':',\\'managedFields\\':[',"
                                    "'metadata':{'name':'a','uid':'u'}}");

    (void)state;
    assert_true(json_object_equal(object, want));
    for (size_t len = 0; len < strlen(text); len++)
        assert_null(kube_parse_object(text, len, NULL));
    json_free(want);
    json_free(object);
    free(text);
}

#define POD_AS_SENT                                                                      \
    "{'metadata':{'labels':{'image':'b','env':'prod'},'managedFields':[{}]},'spec':{"    \
    "'containers':[{'args':['[',']]'],'name':'a','env':[{}],'ports':[1]},"               \
    "{'name':'b','my-env':[2],'image':'c'}],'volumes':[{'projected':{}},{'name':'v'}]}," \
    "'status':{'conditions':[{'type':'Ready','lastProbeTime':null}]}}"
#define POD_AS_READ                                                      \
    "{'metadata':{'labels':{'image':'b','env':'prod'}},'spec':{"         \
    "'containers':[{'name':'a','ports':[1]},{'name':'b','my-env':[2]}]," \
    "'volumes':[{},{'name':'v'}]},'status':{'conditions':[{'type':'Ready'}]}}"

static const struct pruning_case {
    const char *name;
    json_object *(*parse)(const char *text, size_t len, struct error *err);
    const char *text;
    const char *want;
} prunings[] = {
    {"a pod", kube_parse_pod, POD_AS_SENT, POD_AS_READ},
    {"a pod's watch event", kube_parse_pod, "{'type':'ADDED','object':" POD_AS_SENT "}",
     "{'type':'ADDED','object':" POD_AS_READ "}"},
    {"a call to the extender", kube_parse_pod, "{'Pod':" POD_AS_SENT "}",
     "{'Pod':" POD_AS_READ "}"},
    {"a list of objects that may be written back", kube_parse_object,
     "{'items':[{'metadata':{'managedFields':[]},'spec':{'containers':[{'env':[1]}]}}]}",
     "{'items':[{'metadata':{},'spec':{'containers':[{'env':[1]}]}}]}"},
    {"a service's watch event", kube_parse_metadata,
     "{'type':'ADDED','object':{'metadata':{'labels':{'spec':'a'}},'spec':{},'status':{}}}",
     "{'type':'ADDED','object':{'metadata':{'labels':{'spec':'a'}}}}"},
    {"a node", kube_parse_node,
     "{'object':{'status':{'images':[{}],'allocatable':{'images':'1'}}}}",
     "{'object':{'status':{'allocatable':{'images':'1'}}}}"},
};

static void test_only_fields_that_nothing_reads_are_left_out(void **state)
{
    const struct pruning_case *c = *state;
    char *text = quoted_text(c->text);
    json_object *object = c->parse(text, strlen(text), NULL);
    json_object *want = quoted_json("%s", c->want);

    assert_string_equal(json_dump(object, NULL), json_dump(want, NULL));
    for (size_t len = 0; len < strlen(text); len++)
        assert_null(c->parse(text, len, NULL));
    json_free(want);
    json_free(object);
    free(text);
}

static bool gather(void *lines, const char *line, size_t len)
{
    buffer_printf(lines, "<%.*s>", (int)len, line);
    return true;
}

static void test_lines_survive_any_split(void **state)
{
    static const char stream[] = "one\n\r\n\ncaf\xc3\xa9\nunfinished";

    (void)state;
    for (size_t step = 1; step < sizeof(stream); step++) {
        struct watch_lines lines = {0};
        struct buffer seen = {0};

        for (size_t at = 0; at < strlen(stream); at += step)
            assert_true(watch_lines_feed(&lines, stream + at, MIN(step, strlen(stream) - at),
                                         gather, &seen));
        assert_string_equal(seen.data, "<one><caf\xc3\xa9>");
        watch_lines_clear(&lines);
        buffer_clear(&seen);
    }
}

static void test_a_line_has_a_limit(void **state)
{
    char *endless = xcalloc(1, WATCH_LINE_MAX);
    struct watch_lines lines = {0};

    (void)state;
    assert_true(watch_lines_feed(&lines, endless, WATCH_LINE_MAX, gather, NULL));
    assert_false(watch_lines_feed(&lines, "x", 1, gather, NULL));
    watch_lines_clear(&lines);
    free(endless);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_quota_keys),
        cmocka_unit_test(test_a_bad_namespace_annotation_spoils_no_other),
        cmocka_unit_test(test_managed_fields_are_left_out),
        cmocka_unit_test(test_lines_survive_any_split),
        cmocka_unit_test(test_a_line_has_a_limit),
    };

    return cmocka_run_group_tests(tests, NULL, NULL) +
           RUN_TABLE(test_only_fields_that_nothing_reads_are_left_out, prunings);
}
