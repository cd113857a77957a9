/* What is said about a queue file that is wrong or suspect. */
#include <glob.h>

#include "base/buffer.h"
#include "base/error.h"
#include "tests/unit/check.h"
#include "tests/unit/config/sample.h"

struct message {
    const char *name;
    const char *text;
    const char *message;
};

#define QUEUE(fields) CHILDREN("{name: a, " fields "}")
#define RULE(rule) PARTITION("placementrules: [" rule "],", "{name: leaf}, {name: p, parent: true}")

#define WINDOW(fields) PARTITION("windows: [\n{name: w,\n" fields "}],", "{name: a}")
#define STARTING(time) WINDOW("end: 2027-03-02T00:00:00Z,\nstart: " time)
#define DAILY(fields) WINDOW("start: 2027-03-01T22:00:00Z, end: 2027-03-02T00:00:00Z,\n" fields)

static const struct message errors[] = {
    {"empty", "# nothing\n", "line 1: the file is empty"},
    {"a misspelt top key", "partition: []", "did you mean \"partitions\"?"},
    {"another kind of object", "kind: Pod", "neither \"partitions\" nor a queues.yaml key"},
    {"no partitions", "partitions: []", "must list 1 to 16"},
    {"no default partition", "partitions: [{name: a}, {name: b}]", "is named \"default\""},
    {"no queues", "partitions: [{name: default}]", "has no \"queues\""},
    {"two files", CHILDREN("") "\n---\n" CHILDREN(""), "line 3: a second queue file"},
    {"compressed", "binaryData: {queues.yaml.gz: H4sI}", "queues.yaml.gz is not read"},
    {"an empty ConfigMap value", "data: {queues.yaml: ''}", "must hold one document"},
    {"a block counts the outer file's lines",
     "kind: ConfigMap\ndata:\n  queues.yaml: |\n    partitions:\n    - queues:\n      - name: a\n"
     "        maxApplications: 1\n",
     "line 7: queue root.a: unknown key \"maxApplications\" in a queue; did you mean "
     "\"maxapplications\"?"},
    {"quoted text counts its own lines", "a: b\nqueues.yaml: \"\\n\\npartitions: 3\"",
     "in queues.yaml on line 2: line 3: partitions must be a list"},
    {"a key like no other", QUEUE("resources: {limits: {}}"), "is one of guaranteed or max"},
    {"a time without a zone", STARTING("2027-03-01T22:00:00"),
     "line 4: window w: start: \"2027-03-01T22:00:00\" could be in any time zone"},
    {"a zone by its name", STARTING("2027-03-01 22:00 CST"), "could be in any time zone"},
    {"a minute of one digit", STARTING("2027-03-01T22:5Z"),
     "line 4: window w: start: \"2027-03-01T22:5Z\" needs a 24-hour clock with two digits"},
    {"a 12-hour clock", STARTING("2027-03-01 10:00 PM UTC"), "needs a 24-hour clock"},
    {"a date alone", STARTING("2027-03-01"), "needs a time of day and a zone"},
    {"the day or the month first", STARTING("01/03/2027 22:00Z"),
     "line 4: window w: start: \"01/03/2027 22:00Z\" is not a time with the year first"},
    {"a year of two digits", STARTING("27-03-01T22:00:00Z"), "with the year first"},
    {"a day too many", STARTING("2027-02-29T22:00:00Z"), "a day that does not exist"},
    {"an end first, by its offset", STARTING("2027-03-01T22:00:00-02:00"),
     "line 3: window w: its end is not after its start"},
    {"no start", WINDOW("end: 2027-03-02T00:00:00Z"), "window w: it has no \"start\""},
    {"a window that never closes", DAILY("every: 2h"), "line 4: window w: every: \"2h\" must be"},
    {"a period in days", DAILY("every: 7d"), "a week 168h"},
    {"a misspelt queue", DAILY("queues: [b]"), "line 4: window w: there is no queue root.b"},
    {"forgotten labels", DAILY("nodeselector: "), "nodeselector is empty"},
    {"a selector that is not equality", DAILY("nodeselector: pool!=a"), "each label one value"},
    {"two windows of one name", DAILY("}, {name: W"), "duplicate window \"W\""},
    {"a limit without a unit", QUEUE("properties: {runtime.max: 30}"),
     "runtime.max: \"30\" is not a duration"},
    {"a limit of nothing", QUEUE("properties: {runtime.max: 0}"), "for no limit, write off"},
    {"a default above the maximum", QUEUE("properties: {runtime.default: 2h, runtime.max: 1h}"),
     "runtime.default: 2h is above runtime.max"},
    {"swapped letters", QUEUE("resources: {gauranteed: {}}"), "did you mean \"guaranteed\"?"},
    {"no name", CHILDREN("{nmae: a}"), "queue root: a queue below it has no \"name\""},
    {"a bad name", CHILDREN("{name: a b}"), "\"a b\" is not 1 to 64 letters"},
    {"twins in another case", CHILDREN("{name: a}, {name: A}"), "duplicate queue name \"a\""},
    {"a negative count", QUEUE("maxapplications: -1"), "must be a whole number from 0 up"},
    {"a bad flag", QUEUE("parent: maybe"), "parent must be true or false"},
    {"a bad unit", QUEUE("resources: {max: {memory: 1GB}}"), "max memory: \"1GB\" is not a"},
    {"digits apart", QUEUE("resources: {max: {cpu: 1 000}}"), "\"1 000\" is not a quantity"},
    {"a negative amount", QUEUE("resources: {max: {cpu: -1}}"), "-1 is negative"},
    {"a huge amount", QUEUE("resources: {max: {memory: 9Ei}}"), "9Ei is too large"},
    {"no amount", QUEUE("resources: {max: {memory: }}"), "memory needs a number"},
    {"cpu twice", QUEUE("resources: {max: {cpu: 1, vcore: 2}}"), "both vcore and cpu"},
    {"guaranteed above max", QUEUE("resources: {max: {cpu: 1}, guaranteed: {cpu: 1500m}}"),
     "queue root.a: guaranteed cpu 1.5 is above its max of 1"},
    {"max above a grandparent's",
     QUEUE("resources: {max: {cpu: 1}}, queues: [{name: b, queues: [{name: c, resources: {max: "
           "{cpu: 2}}}]}]"),
     "queue root.a.b.c: max cpu 2 is above root.a's max of 1"},
    {"guarantees sum past a queue that has none",
     QUEUE(
         "resources: {guaranteed: {cpu: 3}}, queues: [{name: b, resources: {guaranteed: {cpu: 2}}},"
         "{name: c, queues: [{name: d, resources: {guaranteed: {cpu: 2}}}]}]"),
     "queue root.a: the sum of its children's guaranteed cpu 4 is above its own guaranteed of 3"},
    {"guarantees sum past max",
     QUEUE("resources: {max: {cpu: 3}}, queues: [{name: b, resources: {guaranteed: {cpu: 2}}},"
           "{name: c, resources: {guaranteed: {cpu: 2}}}]"),
     "cpu 4 is above root.a's max of 3"},
    {"a child without maxapplications", QUEUE("maxapplications: 2, queues: [{name: b}]"),
     "queue root.a.b: maxapplications must be set and at most 2"},
    {"a bad value of muster's own", QUEUE("properties: {admission: hlod}"),
     "property admission: \"hlod\" is not one of open or hold"},
    {"a delay without a unit", QUEUE("properties: {reservation.delay: 5}"), "not a duration"},
    {"no weight", QUEUE("properties: {weight: 0}"), "below the least weight"},
    {"not a weight", QUEUE("properties: {weight: nan}"), "is not a number"},
    {"no half-life", QUEUE("properties: {fairshare.half-life: 0s}"),
     "write off to ignore past use"},
    {"a half-life without a unit", QUEUE("properties: {fairshare.half-life: 7}"), "not a duration"},
    {"a budget that reads two ways", QUEUE("properties: {budget.gpu-hours: '1,500'}"),
     "line 1: queue root.a: property budget.gpu-hours: \"1,500\" is not a number of GPU-hours"},
    {"a budget with a point for thousands", QUEUE("properties: {budget.gpu-hours: 12.000}"),
     "is not a number of GPU-hours"},
    {"a budget that may be octal", QUEUE("properties: {budget.gpu-hours: 01500}"),
     "is not a number of GPU-hours"},
    {"a negative budget", QUEUE("properties: {budget.gpu-hours: -1}"),
     "is not a number of GPU-hours"},
    {"a bad period", QUEUE("properties: {budget.period: year}"), "not one of month, week or day"},
    {"a negative node weight", PARTITION("nodesortpolicy: {resourceweights: {vcore: -1}},", ""),
     "the weight of vcore"},
    {"a bad node sort", PARTITION("nodesortpolicy: {type: tight},", ""), "binpacking or fair"},
    {"an alias without a namespace", QUEUE("aliases: [x]"), "not of the form namespace/name"},
    {"an alias on a parent", QUEUE("parent: true, aliases: [n/x]"), "only a leaf"},
    {"an alias twice", CHILDREN("{name: a, aliases: [n/x]}, {name: b, aliases: [n/x]}"),
     "queue root.b: the alias n/x already names root.a"},
    {"a limit on nobody", QUEUE("limits: [{maxapplications: 1}]"), "needs users or groups"},
    {"a limit of nothing", QUEUE("limits: [{users: [u], maxresources: {cpu: 0}}]"), "above 0"},
    {"a user twice", QUEUE("limits: [{users: [u, u], maxapplications: 1}]"), "more than one limit"},
    {"a limit above an ancestor's wildcard",
     QUEUE("limits: [{users: ['*'], maxapplications: 1}],"
           "queues: [{name: b, limits: [{users: [u], maxapplications: 2}]}]"),
     "maxapplications 2 is above root.a's limit on user * of 1"},
    {"a limit above the partition's",
     PARTITION("limits: [{groups: [g], maxresources: {cpu: 1}}],",
               "{name: a, limits: [{groups: [g], maxresources: {cpu: 2}}]}"),
     "cpu 2 is above root's limit on group g of 1"},
    {"two sets of limits for root",
     "partitions: [{limits: [{users: [u], maxapplications: 1}],"
     "queues: [{name: root, limits: [{users: [u], maxapplications: 2}]}]}]",
     "differ from root's"},
    {"an unknown rule", RULE("{name: label}"), "placement rule 1: name \"label\" is not one of"},
    {"a tag without a value", RULE("{name: tag}"), "a tag rule needs a \"value\""},
    {"a fixed parent", RULE("{name: fixed, value: root.p}"), "root.p is a parent"},
    {"a fixed queue that is missing", RULE("{name: fixed, value: x}"), "root.x does not exist"},
    {"a leaf as a parent", RULE("{name: user, parent: {name: fixed, value: leaf}}"),
     "root.leaf is a leaf"},
    {"a full path with a parent", RULE("{name: fixed, value: root.leaf, parent: {name: user}}"),
     "may not have a parent rule"},
    {"a bad pattern", RULE("{name: user, filter: {users: ['a(']}}"), "regular expression"},
    {"a costly pattern", RULE("{name: user, filter: {users: ['((a{99}){99}){99}']}}"),
     "repeats more than"},
};

static void test_error(void **state)
{
    const struct message *c = *state;
    struct error err;

    assert_null(queues_parse(c->text, strlen(c->text), NULL, &err));
    assert_contains(err.text, c->message);
}

/* A NULL message means that there is no warning. */
static const struct message warnings[] = {
    {"a misspelt property", QUEUE("properties: {preemption.polcy: fence}"),
     "line 1: queue root.a: unknown property \"preemption.polcy\" has no effect; did you mean "
     "\"preemption.policy\"?"},
    {"a bad value of YuniKorn's", QUEUE("properties: {priority.offset: high}"), "is ignored"},
    {"a misspelt resource", QUEUE("resources: {max: {memroy: 1Gi}}"), "did you mean \"memory\"?"},
    {"a misspelt domain", QUEUE("resources: {max: {nivdia.con/gpu: 1}}"),
     "did you mean \"nvidia.com/gpu\"?"},
    {"a bare gpu", QUEUE("resources: {max: {gpus: 1}}"), "did you mean \"nvidia.com/gpu\"?"},
    {"a misspelt vendor", QUEUE("resources: {max: {nvida.com/gpu: 1}}"), "\"nvidia.com/gpu\"?"},
    {"other real resources",
     QUEUE("resources: {max: {google.com/tpu: 1, nvidia.com/mig-1g.5gb: 1, muster/gpu.A100: 1,"
           "hugepages-2Mi: 1Gi, nvidia.com/gpu.shared: 1, rdma/hca: 1, nvidia.com/gpumem: 1}}"),
     NULL},
    {"memory without a unit", QUEUE("resources: {max: {memory: 1000}}"), "is in bytes"},
    {"a cap without a value", QUEUE("maxapplications: "), "maxapplications has no value"},
    {"a max of zeros", QUEUE("resources: {max: {memory: 0}}"), "means no max"},
    {"a space after a comma", QUEUE("adminacl: 'ann, bo'"), "after the space are groups"},
    {"no ACL", "partitions: [{queues: [{name: a}]}]", "nobody may submit to queue root.a;"},
    {"a template that many inherit warns once",
     QUEUE("childtemplate: {properties: {x: y}}, queues: [{name: b, parent: true}]"), "\"x\""},
    {"an unknown tag", RULE("{name: tag, value: team}"), "never matches"},
};

static void test_warning(void **state)
{
    const struct message *c = *state;
    struct names found = {0};
    struct error err = {""};

    queue_config_destroy(queues_parse(c->text, strlen(c->text), &found, &err));
    assert_string_equal(err.text, "");
    assert_int_equal(found.len, c->message != NULL);
    if (c->message)
        assert_contains(found.items[0], c->message);
    names_clear(&found);
}

static void test_size_limits(void **state)
{
    struct buffer text = {0};
    struct error err;

    (void)state;
    buffer_puts(&text, "partitions:\n- queues:\n");
    for (int i = 0; i <= QUEUES_MAX; i++)
        buffer_printf(&text, "  - name: q%d\n", i);
    assert_null(queues_parse(text.data, text.len, NULL, &err));
    assert_contains(err.text, "more than 10000 queues");

    buffer_truncate(&text, strlen("partitions:\n- queues:\n"));
    for (int i = 1; i <= QUEUE_DEPTH_MAX; i++)
        buffer_printf(&text, "%*s- name: q\n%*s  queues:\n", 2 * i, "", 2 * i, "");
    assert_null(queues_parse(text.data, text.len, NULL, &err));
    assert_contains(err.text, "deeper than 16 levels");
    buffer_clear(&text);
}

/* YuniKorn's published files. */
static const struct published {
    const char *name;
    const char *cause;
} invalid[] = {
    {"acl-three-fields", "line 5: queue root: adminacl"},
    {"core-limit", "queue root.level1: the wildcard group \"*\" must come after a named group"},
    {"docs-wrong-text", "line 7: a partition must be a map"},
    {"dot-in-name", "\"no.in-name\" has a dot"},
    {"duplicate-partition", "line 8: duplicate partition \"part1\""},
    {"duplicate-queue", "line 5: queue root: duplicate queue name \"test\""},
    {"filter-type", "line 8: placement rule 1: filter type \"bogus\""},
    {"limit-over-queue-max", "root.level1: the limit's maxresources cpu 100 is above the queue's"},
    {"resource-not-number", "line 7: queue root.test: max memory: \"text\" is not a quantity"},
    {"root-resources", "line 6: queue root: root may not have resources"},
    {"user-after-wildcard", "user \"user1\" comes after the wildcard"},
};

static void test_published_invalid(void **state)
{
    const struct published *c = *state;
    char *path = xasprintf("%s/%s.yaml", check_data("yunikorn/queues/invalid"), c->name);
    struct error err;

    assert_null(queues_read(path, NULL, &err));
    assert_contains(err.text, c->cause);
    free(path);
}

static void test_published_valid(void **state)
{
    char *pattern = xasprintf("%s/*.yaml", check_data("yunikorn/queues/valid"));
    glob_t files;

    (void)state;
    assert_int_equal(glob(pattern, 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        struct error err = {""};

        queue_config_destroy(queues_read(files.gl_pathv[i], NULL, &err));
        assert_string_equal(err.text, "");
    }
    globfree(&files);
    free(pattern);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_size_limits),
        cmocka_unit_test(test_published_valid),
    };

    return RUN_TABLE(test_error, errors) + RUN_TABLE(test_warning, warnings) +
           RUN_TABLE(test_published_invalid, invalid) + cmocka_run_group_tests(tests, NULL, NULL);
}
