#include <glob.h>

#include "base/buffer.h"
#include "base/error.h"
#include "config/kueue.h"
#include "config/yaml.h"
#include "tests/unit/check.h"
#include "tests/unit/config/sample.h"

#define OBJECT(kind, metadata, spec)                                                 \
    "---\n{apiVersion: kueue.x-k8s.io/v1beta2, kind: " kind ", metadata: {" metadata \
    "}, spec: {" spec "}}\n"
#define CLUSTER_QUEUE(name, spec) \
    OBJECT("ClusterQueue", "name: " name, "namespaceSelector: {}, " spec)
#define LOCAL_QUEUE(namespace, spec) OBJECT("LocalQueue", "name: q, namespace: " namespace, spec)
#define QUOTA(resources) "resourceGroups: [{flavors: [{name: f, resources: [" resources "]}]}]"
#define ONE_CPU QUOTA("{name: cpu, nominalQuota: 1}")

/* Returns the queue file, or the error. */
static char *convert(struct yaml_file *file)
{
    struct kueue_import *import = kueue_import_create();
    struct buffer out = {0};
    struct error err;

    assert_non_null(file);
    if (!kueue_import_add(import, "in.yaml", file, &err) || !kueue_import_write(import, &out, &err))
        buffer_printf(&out, "error: %s", err.text);
    kueue_import_destroy(import);
    yaml_destroy(file);
    return buffer_take(&out);
}

static char *convert_text(const char *text)
{
    return convert(yaml_parse(text, strlen(text), NULL));
}

#define CONFIGURATION                                                   \
    "{apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration, " \
    "admissionFairSharing: {usageHalfLifeTime: 36h}}"
#define BY_USAGE \
    CLUSTER_QUEUE("a", "admissionScope: {admissionMode: UsageBasedAdmissionFairSharing}," ONE_CPU)

static void test_admission_fair_sharing(void **state)
{
    static const char *const inputs[] = {
        CONFIGURATION "\n" BY_USAGE,
        "{apiVersion: v1, kind: ConfigMap, data: {controller_manager_config.yaml: '" CONFIGURATION
        "'}}\n" BY_USAGE,
    };

    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(inputs); i++) {
        char *text = convert_text(inputs[i]);
        struct queue_config *config = sample_config(text);
        const struct queue_policy *policy = &sample_queue(config, "root.a")->settings.policy;

        assert_int_equal(policy->half_life, 36 * HOUR_MS);
        assert_int_equal(policy->sort, QUEUE_SORT_FAIR);
        queue_config_destroy(config);
        free(text);
    }
}

static void test_quota_arithmetic(void **state)
{
    /* clang-format off */
    char *text = convert_text(
        OBJECT("Cohort", "name: org", QUOTA("{name: cpu, nominalQuota: 2}"))
        OBJECT("Cohort", "name: lab", "parentName: org, fairSharing: {weight: 750m}")
        CLUSTER_QUEUE("a", "cohortName: lab, preemption: {reclaimWithinCohort: Any},"
                      QUOTA("{name: cpu, nominalQuota: 9, borrowingLimit: 3},"
                            "{name: nvidia.com/gpu, nominalQuota: 4, borrowingLimit: 100}"))
        CLUSTER_QUEUE("b.c", "cohort: org, stopPolicy: Hold," QUOTA("{name: cpu, nominalQuota: 500m}"))
        CLUSTER_QUEUE("alone", "preemption: {withinClusterQueue: LowerPriority},"
                      QUOTA("{name: memory, nominalQuota: 1073741825}"))
        LOCAL_QUEUE("ml", "clusterQueue: a"));
    /* clang-format on */
    struct queue_config *config = sample_config(text);
    const struct queue_settings *org = &sample_queue(config, "root.org")->settings;
    const struct queue_settings *lab = &sample_queue(config, "root.org.lab")->settings;
    const struct queue_spec *a = sample_queue(config, "root.org.lab.a");
    const struct queue_settings *b = &sample_queue(config, "root.org.b_dot_c")->settings;
    const struct queue_settings *alone = &sample_queue(config, "root.alone")->settings;

    (void)state;
    assert_resources(&org->guaranteed, "cpu 11.5, nvidia.com/gpu 4");
    assert_resources(&org->max, "cpu 11.5, nvidia.com/gpu 4");
    assert_resources(&lab->max, "");
    assert_true(lab->policy.weight == 0.75);
    assert_resources(&a->settings.guaranteed, "cpu 9, nvidia.com/gpu 4");
    assert_resources(&a->settings.max, "cpu 11.5, nvidia.com/gpu 4");
    assert_int_equal(a->settings.policy.reclaim, QUEUE_RECLAIM_ANY);
    assert_string_equal(a->aliases.items[0].namespace, "ml");
    assert_true(a->submit_acl.everyone);
    assert_resources(&b->max, "nvidia.com/gpu 0");
    assert_true(b->policy.hold && b->policy.reclaim == QUEUE_RECLAIM_NEVER);
    assert_false(b->policy.preempt_within_queue);
    assert_int_equal(resources_get(&alone->max, RESOURCE_MEMORY), 1073741825);
    assert_true(alone->policy.preempt_within_queue);
    queue_config_destroy(config);
    free(text);
}

static const struct conversion {
    const char *name;
    const char *objects;
    const char *part; /* of the output */
} conversions[] = {
    {"a lending limit", CLUSTER_QUEUE("a", QUOTA("{name: cpu, nominalQuota: 2, lendingLimit: 1}")),
     "# - ClusterQueue a: the lendingLimit on cpu has no equivalent"},
    {"flavors add up",
     CLUSTER_QUEUE("a", "resourceGroups: [{flavors: [{resources: [{name: cpu, nominalQuota: 2}]},"
                        "{resources: [{name: cpu, nominalQuota: 3}]}]}]"),
     "vcore: 5"},
    {"an unknown field", CLUSTER_QUEUE("a", "admissionChecks: [x]"), "admissionChecks has no"},
    {"a check that provisions",
     CLUSTER_QUEUE("a", "")
         OBJECT("AdmissionCheck", "name: x", "controllerName: kueue.x-k8s.io/provisioning-request"),
     "AdmissionCheck x: it is not needed"},
    {"its class",
     CLUSTER_QUEUE("a", "")
         OBJECT("ProvisioningRequestConfig", "name: x", "provisioningClassName: c"),
     "--provisioning-class"},
    {"no quota is not unlimited", CLUSTER_QUEUE("a", QUOTA("{name: cpu, nominalQuota: 0}")),
     "admission: \"hold\""},
    {"namespaces by name",
     OBJECT("ClusterQueue", "name: a",
            "namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ml}}"),
     "submitacl: \" system:serviceaccounts:ml\""},
    {"namespaces by another label",
     OBJECT("ClusterQueue", "name: a", "namespaceSelector: {matchLabels: {team: x}}")
         LOCAL_QUEUE("nlp", "clusterQueue: a"),
     "submitacl: \" system:serviceaccounts:nlp\""},
    {"a cohort and a queue of one name",
     CLUSTER_QUEUE("a", "cohortName: b," ONE_CPU) CLUSTER_QUEUE("b", ONE_CPU), "named b-2 here"},
    {"a LocalQueue that leads nowhere", CLUSTER_QUEUE("a", "") LOCAL_QUEUE("ml", "clusterQueue: x"),
     "LocalQueue ml/q: it is left out"},
    {"a list",
     "{kind: List, items: [{apiVersion: v1, kind: Pod}, {apiVersion: kueue.x-k8s.io/v1beta1,"
     "kind: Cohort, metadata: {name: c}}]}",
     "parent: true"},
    {"a line break in a key", CLUSTER_QUEUE("a", "\"x\\npartitions\\L\": 1"), "x?partitions???"},
    {"a cycle",
     OBJECT("Cohort", "name: a", "parentName: b") OBJECT("Cohort", "name: b", "parentName: a"),
     "error: Cohort a: its parents form a cycle"},
    {"a bad quantity", CLUSTER_QUEUE("a", QUOTA("{name: cpu, nominalQuota: lots}")),
     "error: in.yaml: line 2: ClusterQueue a: nominalQuota: \"lots\" is not a quantity"},
    {"no queues", "{apiVersion: v1, kind: Pod}", "error: the input has no ClusterQueue"},
    {"no version", "kind: Cohort", "error: in.yaml: line 1: this object has no apiVersion"},
};

static void test_conversion(void **state)
{
    const struct conversion *c = *state;
    char *text = convert_text(c->objects);

    assert_contains(text, c->part);
    free(text);
}

static void test_published_files(void **state)
{
    char *pattern = xasprintf("%s/{*,*/*}/*.yaml", check_data("peers/kueue"));
    size_t converted = 0;
    glob_t files;

    (void)state;
    assert_int_equal(glob(pattern, GLOB_BRACE, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        char *text = convert(yaml_read(files.gl_pathv[i], NULL));

        if (!strstr(text, "error: the input has no ClusterQueue")) {
            assert_contains(text, "# Imported from Kueue");
            queue_config_destroy(sample_config(text));
            converted++;
        }
        free(text);
    }
    assert_in_range(converted, 14, files.gl_pathc);
    globfree(&files);
    free(pattern);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_quota_arithmetic),
        cmocka_unit_test(test_admission_fair_sharing),
        cmocka_unit_test(test_published_files),
    };

    return RUN_TABLE(test_conversion, conversions) + cmocka_run_group_tests(tests, NULL, NULL);
}
