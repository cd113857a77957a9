/* rules.c - a request fails while muster is down only if it is for a workload that muster must
 * schedule and that would otherwise slip past its queue. */
#include "webhook/rules.h"

#include <string.h>

#include "base/buffer.h"
#include "kinds/table.h"
#include "kube/queues/queue_configmap.h"
#include "workload/reapply.h"
#include "workload/record.h"
#include "workload/scope.h"

#define TIMEOUT_SECONDS 10

#define HAS(map, key) "'" key "' in " map ".orValue({})"
#define HAS_LABEL(object, key) HAS(object ".?metadata.?labels", key)
#define HAS_ANNOTATION(key) HAS("object.metadata.?annotations", key)
#define IS_NAMED(name) "object.metadata.?name.orValue('') == '" name "'"
#define NAMES_A_QUEUE(object) \
    "(" HAS_LABEL(object, QUEUE_LABEL) " || " HAS_LABEL(object, KUEUE_QUEUE_LABEL) ")"

/* As routing_wants_pod() has it. */
#define IS_ORDINARY_POD                                                     \
    "object.spec.?nodeName.orValue('') == '' && "                           \
    "!object.spec.?priorityClassName.orValue('').startsWith('system-') && " \
    "!object.metadata.?ownerReferences.orValue([]).exists(o, o.kind == 'DaemonSet')"

#define MARK(object, key) object ".metadata.?annotations[?'" key "'].orValue('')"
#define OLD_USER MARK("oldObject", STAMP_USER_KEY)
#define OLD_RECORD MARK("oldObject", RECORD_KEY)
#define OLD_HOLD MARK("oldObject", HELD_KEY)
#define OLD_HANDSHAKE MARK("oldObject", HANDSHAKE_KEY)
#define NEW_USER MARK("object", STAMP_USER_KEY)
#define NEW_RECORD MARK("object", RECORD_KEY)
#define NEW_HOLD MARK("object", HELD_KEY)

#define SUSPEND_OF(object) \
    object ".spec.?suspend.orValue(false) || " object ".spec.?runPolicy.?suspend.orValue(false)"
#define OLD_SUSPEND SUSPEND_OF("oldObject")
#define NEW_SUSPEND SUSPEND_OF("object")

#define WAS_MARKED "(" OLD_USER " + " OLD_RECORD " + " OLD_HOLD ") != ''"
#define LOSES_MARKS NEW_USER " + " NEW_RECORD " == ''"

/* Only muster changes the record, and its own writes need no review. */
#define EDITS_SPEC NEW_RECORD " == " OLD_RECORD " && object.spec != oldObject.spec"
#define IS_EDIT_OF_OWN_JOB WAS_MARKED " && (" LOSES_MARKS " || " EDITS_SPEC ")"

/* The job's controller would stop it at once, though this may be only its manifest again. */
#define SUSPENDS_HANDSHAKE \
    OLD_HANDSHAKE " != '' && " NEW_HOLD " == '' && (" NEW_SUSPEND ") && !(" OLD_SUSPEND ")"

struct hook {
    const char *name;
    const char *path;
    bool must_answer;
    bool on_update;
    bool only_on_update;
    const char *condition; /* in CEL; may be NULL */
};

static json_object *add_hook(json_object *list, const struct rules *rules, const struct hook *hook)
{
    json_object *entry = JSON_OF("sideEffects", "None", "clientConfig.caBundle", rules->ca_bundle,
                                 "failurePolicy", hook->must_answer ? "Fail" : "Ignore");

    json_set_textf(entry, "name", "%s.admission.muster", hook->name);
    json_set_int(entry, "timeoutSeconds", TIMEOUT_SECONDS);
    json_push_text(json_ensure_array(entry, "admissionReviewVersions"), "v1");
    json_set(entry, "namespaceSelector", json_copy(scope_selector(rules->policy->scope)));
    if (rules->url)
        json_set_textf(entry, "clientConfig.url", "%s%s", rules->url, hook->path);
    else
        json_set(
            entry, "clientConfig.service",
            JSON_OF("namespace", rules->namespace, "name", rules->service, "path", hook->path));
    if (hook->condition)
        json_push(json_ensure_array(entry, "matchConditions"),
                  JSON_OF("name", "is-for-muster", "expression", hook->condition));
    json_push(list, entry);
    return entry;
}

static void add_rule(json_object *entry, const struct hook *hook, const char *group,
                     const char *plural)
{
    json_object *rule = json_push_map(json_ensure_array(entry, "rules"));

    json_push_text(json_ensure_array(rule, "apiGroups"), group);
    json_push_text(json_ensure_array(rule, "apiVersions"), "*");
    json_push_text(json_ensure_array(rule, "resources"), plural);
    json_push_text(json_ensure_array(rule, "operations"),
                   hook->only_on_update ? "UPDATE" : "CREATE");
    if (hook->on_update)
        json_push_text(json_array(rule, "operations"), "UPDATE");
}

static bool is_on(const struct rules *rules, const struct kind *kind)
{
    return scope_mode(rules->policy->scope, kind) != KIND_OFF;
}

/* muster sees every job of a kind that it can run itself. */
static bool is_runnable(const struct kind *kind)
{
    return kind->recipe != NULL;
}

static bool is_other_job(const struct kind *kind)
{
    return kind_is_job(kind) && !kind->recipe;
}

static bool is_pod_group_object(const struct kind *kind)
{
    return !kind_is_job(kind) && kind->versions[0] && kind != &pod_kind;
}

static void add_kinds(json_object *list, const struct rules *rules, const struct hook *hook,
                      bool (*is_wanted)(const struct kind *kind))
{
    json_object *entry = add_hook(list, rules, hook);

    KINDS_EACH (kind) {
        if (is_wanted(kind) && is_on(rules, kind))
            add_rule(entry, hook, kind->group, kind->plural);
    }
}

static void add_job_updates(json_object *list, const struct rules *rules)
{
    const struct hook suspensions = {"suspensions", MUTATE_PATH, .must_answer = true,
                                     .only_on_update = true, .condition = SUSPENDS_HANDSHAKE};

    add_kinds(list, rules,
              &(struct hook){"job-updates", MUTATE_PATH, .only_on_update = true,
                             .condition = IS_EDIT_OF_OWN_JOB},
              kind_is_job);

    json_object *entry = add_hook(list, rules, &suspensions);

    KINDS_EACH (kind) {
        if (kind_is_job(kind) && scope_mode(rules->policy->scope, kind) == KIND_ADMIT_ONLY)
            add_rule(entry, &suspensions, kind->group, kind->plural);
    }
}

static void add_cronjobs(json_object *list, const struct rules *rules)
{
    const struct hook cronjobs = {"cronjobs", MUTATE_PATH, .on_update = true,
                                  .condition = NAMES_A_QUEUE("object.spec.jobTemplate")};

    add_rule(add_hook(list, rules, &cronjobs), &cronjobs, "batch", "cronjobs");
}

/* Pods that are to be scheduled by muster, and do not name its scheduler. */
static void write_routed(struct buffer *out, const struct rules *rules)
{
    const struct routing *routing = &rules->policy->routing;
    char *aliases = xstrdup(routing->aliases);

    buffer_printf(out, "object.spec.schedulerName != '%s' && " IS_ORDINARY_POD " && (",
                  routing->scheduler_name);
    for (char *rest = aliases, *name; (name = strsep(&rest, ","));)
        buffer_printf(out, "object.spec.schedulerName == '%s' || ", name);
    if (routing->gpu_pods)
        buffer_puts(out, USES_GPUS_CEL " || ");
    buffer_puts(out, "object.spec.schedulerName == 'default-scheduler' && (");
    buffer_puts(out, NAMES_A_QUEUE("object") " || " HAS_LABEL("object", COSCHEDULING_LABEL) "))");
    free(aliases);
}

static void add_pods(json_object *list, const struct rules *rules)
{
    struct buffer text = {0};
    struct hook hook = {"pods", MUTATE_PATH, .must_answer = false};

    /* The extender holds these back even without a gate. Those that muster makes need nothing. */
    buffer_printf(&text, "object.spec.schedulerName == '%s' && ",
                  rules->policy->routing.scheduler_name);
    buffer_puts(&text,
                "!request.?dryRun.orValue(false) && !(" HAS_ANNOTATION(
                    POD_ATTEMPT_KEY) ") && "
                                     "!object.spec.?schedulingGates.orValue([]).exists(g, g.name "
                                     "== '" ADMISSION_GATE "') || " HAS_ANNOTATION(STAMP_USER_KEY));
    hook.condition = text.data;
    add_rule(add_hook(list, rules, &hook), &hook, "", "pods");

    buffer_truncate(&text, 0);
    write_routed(&text, rules);
    hook = (struct hook){"routed-pods", MUTATE_PATH, .must_answer = true, .condition = text.data};
    add_rule(add_hook(list, rules, &hook), &hook, "", "pods");
    buffer_clear(&text);
}

static void add_pod_groups(json_object *list, const struct rules *rules)
{
    const struct hook groups = {"pod-groups", MUTATE_PATH, .must_answer = false};
    struct hook owners = {
        "volcano-owners", MUTATE_PATH, .on_update = true,
        .condition = HAS_ANNOTATION(VOLCANO_MINIMUM_KEY) " || " HAS_ANNOTATION(VOLCANO_QUEUE_KEY)};

    add_kinds(list, rules, &groups, is_pod_group_object);
    if (!routing_has_scheduler(&rules->policy->routing, "volcano"))
        return;

    json_object *entry = add_hook(list, rules, &owners);

    add_rule(entry, &owners, "apps", "deployments");
    add_rule(entry, &owners, "apps", "replicasets");
    add_rule(entry, &owners, "apps", "statefulsets");
    /* A Job's template cannot change. */
    owners.on_update = false;
    add_rule(entry, &owners, "batch", "jobs");
}

/* For ConfigMaps of muster's own namespace. */
static void add_configmaps(json_object *list, const struct rules *rules, const struct hook *hook)
{
    json_object *entry = add_hook(list, rules, hook);
    json_object *own = json_object_new_object();

    json_set_key_text(json_ensure_map(own, "matchLabels"), "kubernetes.io/metadata.name",
                      rules->namespace);
    json_set(entry, "namespaceSelector", own);
    add_rule(entry, hook, "", "configmaps");
}

#define PROBE_HOOK(name) \
    (&(struct hook){"probe", PROBE_PATH, .must_answer = true, .condition = IS_NAMED(name)})

json_object *rules_mutating(const struct rules *rules)
{
    const struct hook jobs = {"jobs", MUTATE_PATH, .must_answer = true,
                              .condition = NAMES_A_QUEUE("object")};
    json_object *list = json_object_new_array();

    add_kinds(list, rules, &(struct hook){"kubeflow", MUTATE_PATH, .must_answer = true},
              is_runnable);
    add_kinds(list, rules, &jobs, is_other_job);
    add_job_updates(list, rules);
    if (is_on(rules, &batch_job_kind))
        add_cronjobs(list, rules);
    if (is_on(rules, &pod_kind) || is_on(rules, &pod_group_kind))
        add_pods(list, rules);
    if (is_on(rules, &pod_group_kind))
        add_pod_groups(list, rules);
    add_configmaps(list, rules, PROBE_HOOK(MUTATING_PROBE));
    return list;
}

json_object *rules_validating(const struct rules *rules)
{
    const struct hook queues = {
        "queues", VALIDATE_PATH, .on_update = true,
        .condition = IS_NAMED(QUEUE_CONFIGMAP_NAME) " || " IS_NAMED(CHART_QUEUES_NAME)};
    json_object *list = json_object_new_array();

    add_configmaps(list, rules, &queues);
    add_configmaps(list, rules, PROBE_HOOK(VALIDATING_PROBE));
    add_kinds(list, rules, &(struct hook){"kubeflow", VALIDATE_PATH, .on_update = true},
              is_runnable);
    return list;
}
