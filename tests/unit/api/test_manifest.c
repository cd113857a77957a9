/* Which job what-if finds in a file, and which pods it finds for a PodGroup. */
#include <inttypes.h>

#include "api/document.h"
#include "api/manifest.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/file.h"
#include "kinds/table.h"
#include "tests/unit/check.h"
#include "workload/gathering.h"

#define GROUP(policy)                                                                     \
    "---\n{apiVersion: scheduling.k8s.io/v1alpha2, kind: PodGroup, metadata: {name: g}, " \
    "spec: {schedulingPolicy: " policy "}}\n"
#define GANG(count) GROUP("{gang: {minCount: " #count "}}")
#define SPEC(group, container) \
    "spec: {schedulingGroup: {podGroupName: " group "}, containers: [{" container "}]}"
#define POD_WITH(metadata, spec) \
    "---\n{apiVersion: v1, kind: Pod, metadata: {" metadata "}, " spec "}\n"
#define POD(name, container) POD_WITH("name: " name, SPEC("g", container))
#define QUEUED "labels: {muster/queue: a}"
#define OWNER(version, kind, metadata, fields)                                                \
    "---\n{apiVersion: " version ", kind: " kind ", metadata: {" metadata "}, spec: {" fields \
    ", template: {metadata: {" QUEUED "}, " SPEC("g", "") "}}}\n"

static const struct manifest_case {
    const char *name;
    const char *text;
    const char *found; /* the kind and a group's sets, or part of the error */
} cases[] = {
    {"ranks are one role", GANG(2) POD("a", "args: [0]") POD("b", "args: [1]") POD("c", ""),
     "PodGroup main 2/3;"},
    {"the first pods are the minimum",
     POD("a", "image: x") GANG(2) POD("b", "image: z") POD("c", "image: z"),
     "PodGroup main 1/1; main-2 1/2;"},
    {"a basic group", GROUP("{basic: {}}") POD("a", "") POD("b", ""), "PodGroup main 1/2;"},
    {"a Deployment's pods", GANG(2) OWNER("apps/v1", "Deployment", "", "replicas: 3"),
     "PodGroup main 2/3;"},
    {"the pods of a Job that names no queue",
     GANG(2) OWNER("batch/v1", "Job", "labels: {a: b}", "parallelism: 9, completions: 4"),
     "PodGroup main 2/4;"},
    {"a queued Job is the job", GANG(2) OWNER("batch/v1", "Job", QUEUED, "parallelism: 2"), "Job;"},
    {"as is one that gets its template's labels",
     GANG(2) OWNER("batch/v1", "Job", "", "parallelism: 2"), "Job;"},
    {"pods that come in turn", GANG(2) OWNER("apps/v1", "StatefulSet", "", "replicas: 2"),
     "PodGroup g needs 2 pods at once, and the text makes 1"},
    {"pods of another group or namespace",
     GANG(1) POD_WITH("", SPEC("h", "")) POD_WITH("namespace: other", SPEC("g", "")),
     "needs 1 pod at once, and the text makes 0"},
    {"two queues", GANG(2) POD("a", "") POD_WITH(QUEUED, SPEC("g", "")),
     "disagree on muster/queue"},
    {"no minimum", GANG(0) POD("a", ""), "minCount must be a number from 1"},
    {"two groups", GANG(1) GANG(1), "holds 2 jobs"},
    {"pods alone", POD("a", ""), "kind \"Pod\" of apiVersion \"v1\" is not a job"},
};

static bool describe_sets(struct buffer *out, json_object *group, struct error *err)
{
    struct outline outline;
    bool ok = outline_read(&outline, kind_of(group)->gathering->as_job, group, err);

    VEC_EACH (set, &outline.sets)
        buffer_printf(out, " %s %" PRId64 "/%" PRId64 ";", set->name, set->minimum, set->width);
    outline_clear(&outline);
    return ok;
}

static void expect_found(const char *text, const char *found)
{
    json_object *documents = documents_parse(text, strlen(text), NULL);
    struct buffer out = {0};
    struct error err = {""};

    assert_non_null(documents);

    json_object *job = manifest_find_job(documents, "ns", &err);

    if (job)
        buffer_printf(&out, "%s%s", kind_of(job)->name, kind_of(job)->gathering ? "" : ";");
    if (job && (!kind_of(job)->gathering || describe_sets(&out, job, &err)))
        assert_string_equal(buffer_text(&out), found);
    else
        assert_contains(err.text, found);
    buffer_clear(&out);
    json_free(documents);
}

static void test_manifest(void **state)
{
    const struct manifest_case *row = *state;

    expect_found(row->text, row->found);
}

static void test_the_example(void **state)
{
    struct buffer text = {0};

    (void)state;
    assert_true(file_read("deploy/examples/podgroup.yaml", 1 << 20, &text, NULL));
    expect_found(text.data, "PodGroup main 2/2;");
    buffer_clear(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_the_example)};

    return RUN_TABLE(test_manifest, cases) + cmocka_run_group_tests(tests, NULL, NULL);
}
