/* What the chart and the webhook say of kinds, against the table. A failure names what to add. */
#include "base/buffer.h"
#include "base/error.h"
#include "base/text.h"
#include "config/yaml.h"
#include "fleet/intake.h"
#include "kinds/table.h"
#include "tests/unit/check.h"
#include "webhook/rules.h"

#define FILES "deploy/chart/files/"

static bool is_stored(const struct kind *kind)
{
    return kind->versions[0] != NULL;
}

static bool is_runnable(const struct kind *kind)
{
    return kind->recipe != NULL;
}

static bool is_written(const struct kind *kind)
{
    return is_stored(kind) && !kind->replication && kind != &native_pod_group_kind;
}

static bool is_group_object(const struct kind *kind)
{
    return is_written(kind) && !kind_is_job(kind) && kind != &pod_kind;
}

static const struct need {
    const char *name, *file, *object;
    bool (*applies)(const struct kind *kind);
    const char *subresource;
    const char *verbs[5];
} needs[] = {
    {"muster's watches", "rbac.yaml", "muster", is_stored, "", {"list", "watch", "delete"}},
    {"muster's writes", "rbac.yaml", "muster", is_written, "", {"patch"}},
    {"a job's status", "rbac.yaml", "muster", is_runnable, "/status", {"patch"}},
    {"a group's status", "rbac.yaml", "muster", is_group_object, "/status", {"patch"}},
    {"owner references", "rbac.yaml", "muster", is_runnable, "/finalizers", {"update"}},
    {"the guard of stamps", "admission.yaml", "muster", is_stored, "", {"CREATE", "UPDATE"}},
    {"viewers", "user-roles.yaml", "muster-view", is_runnable, "", {"get", "list", "watch"}},
    {"editors", "user-roles.yaml", "muster-edit", is_runnable, "", {"create", "patch", "delete"}},
    {"a hub's jobs", "fleet/hub.yaml", "muster-fleet", kind_is_dispatched, "",
     .verbs = {"list", "watch", "patch", "delete"}},
    {"a hub's statuses",
     "fleet/hub.yaml",
     "muster-fleet",
     kind_is_dispatched,
     "/status",
     {"patch"}},
    {"a member's jobs", "fleet/member.yaml", "muster-hub", kind_is_job, "", {"list", "watch"}},
    {"a member's copies", "fleet/member.yaml", "muster-hub", kind_is_dispatched, "",
     .verbs = {"list", "watch", "create", "patch", "delete"}},
};

static bool lists(const struct yaml *rule, const char *key, const char *word)
{
    const struct yaml *list = yaml_get(rule, key);

    for (size_t i = 0; i < yaml_len(list); i++) {
        if (text_equal(yaml_at(list, i)->text, word))
            return true;
    }
    return false;
}

/* The rules of RBAC, of an admission policy and of a webhook have one form. */
static bool allows(const struct yaml *rules, const char *group, const char *resource,
                   const char *verb)
{
    for (size_t i = 0; i < yaml_len(rules); i++) {
        const struct yaml *rule = yaml_at(rules, i);

        if (lists(rule, "apiGroups", group) && lists(rule, "resources", resource) &&
            (lists(rule, "verbs", verb) || lists(rule, "operations", verb)) &&
            !yaml_get(rule, "resourceNames"))
            return true;
    }
    return false;
}

static const struct yaml *cluster_rules(const struct yaml_file *file, const char *name)
{
    VEC_EACH (each, &file->documents) {
        const char *kind = yaml_get_text(*each, "kind");

        if (!text_equal(yaml_get_text(yaml_get(*each, "metadata"), "name"), name))
            continue;
        if (text_equal(kind, "ClusterRole"))
            return yaml_get(*each, "rules");
        if (text_equal(kind, "ValidatingAdmissionPolicy"))
            return yaml_get(yaml_get(yaml_get(*each, "spec"), "matchConstraints"), "resourceRules");
    }
    return NULL;
}

static void test_the_chart_covers_every_kind(void **state)
{
    const struct need *row = *state;
    char *path = xasprintf(FILES "%s", row->file);
    struct yaml_file *file = yaml_read(path, NULL);

    assert_non_null(file);
    KINDS_EACH (kind) {
        char *resource = xasprintf("%s%s", kind->plural, row->subresource);

        for (size_t i = 0; i < ARRAY_LEN(row->verbs) && row->verbs[i] && row->applies(kind); i++) {
            if (!allows(cluster_rules(file, row->object), kind->group, resource, row->verbs[i]))
                fail_msg("%s: %s lacks %s on %s of the group \"%s\"", path, row->object,
                         row->verbs[i], resource, kind->group);
        }
        free(resource);
    }
    yaml_destroy(file);
    free(path);
}

static bool is_in_table(const char *group, const char *resource)
{
    KINDS_EACH (kind) {
        size_t len = strcspn(resource, "/");

        if (text_equal(kind->group, group) && strlen(kind->plural) == len &&
            strncmp(kind->plural, resource, len) == 0)
            return true;
    }
    return false;
}

/* Such as a TrainJob's runtime. */
static bool is_only_read(const struct yaml *rule)
{
    return yaml_len(yaml_get(rule, "verbs")) == 1 && lists(rule, "verbs", "get");
}

static void test_muster_has_no_right_to_a_workload_that_it_does_not_know(void **state)
{
    struct yaml_file *file = yaml_read(FILES "rbac.yaml", NULL);
    const struct yaml *rules = cluster_rules(file, "muster");

    (void)state;
    KINDS_EACH (kind) {
        VEC_EACH (rule, &rules->items) {
            if (!*kind->group || !lists(*rule, "apiGroups", kind->group) ||
                lists(*rule, "resources", "priorityclasses"))
                continue;
            VEC_EACH (resource, &yaml_get(*rule, "resources")->items) {
                if (!is_in_table(kind->group, (*resource)->text) && !is_only_read(*rule))
                    fail_msg("%s of the group %s is in no row", (*resource)->text, kind->group);
            }
        }
    }
    yaml_destroy(file);
}

static bool some_hook_sees(json_object *hooks, const struct kind *kind, const char *operation)
{
    const char *text = json_dump(hooks, NULL);
    struct yaml_file *file = yaml_parse(text, strlen(text), NULL);
    bool sees = false;

    VEC_EACH (hook, &yaml_first(file)->items)
        sees |= allows(yaml_get(*hook, "rules"), kind->group, kind->plural, operation);
    yaml_destroy(file);
    return sees;
}

static void test_the_webhook_sees_every_kind(void **state)
{
    const struct review_policy policy = {.routing = {.scheduler_name = "muster", .aliases = ""}};
    const struct rules rules = {&policy, "muster-system", NULL, "muster", ""};
    json_object *mutating = rules_mutating(&rules);
    json_object *validating = rules_validating(&rules);

    (void)state;
    KINDS_EACH (kind) {
        assert_int_equal(some_hook_sees(mutating, kind, "CREATE"), is_stored(kind));
        assert_int_equal(some_hook_sees(validating, kind, "UPDATE"), is_stored(kind));
    }
    json_free(mutating);
    json_free(validating);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_muster_has_no_right_to_a_workload_that_it_does_not_know),
        cmocka_unit_test(test_the_webhook_sees_every_kind),
    };

    return RUN_TABLE(test_the_chart_covers_every_kind, needs) +
           cmocka_run_group_tests(tests, NULL, NULL);
}
