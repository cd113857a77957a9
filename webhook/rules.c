/* rules.c - a request fails while muster is down only if it is for a workload that muster must
 * schedule and that would otherwise slip past its queue. */
#include "webhook/rules.h"

#include "kinds/table.h"
#include "kube/queues/queue_configmap.h"
#include "webhook/conditions.h"
#include "workload/job_mark.h"
#include "workload/reapply.h"
#include "workload/record.h"
#include "workload/scope.h"

#define TIMEOUT_SECONDS 10

#define IS_NAMED(name) "object.metadata.?name.orValue('') == '" name "'"

#define MARK(object, key) object ".metadata.?annotations[?'" key "'].orValue('')"
#define OLD_USER MARK("oldObject", STAMP_USER_KEY)
#define OLD_RECORD MARK("oldObject", RECORD_KEY)
#define OLD_HOLD MARK("oldObject", HELD_KEY)
#define OLD_HANDSHAKE MARK("oldObject", HANDSHAKE_KEY)
#define OLD_JOB MARK("oldObject", JOB_MARK_KEY)
#define OLD_RAISED MARK("oldObject", RAISED_KEY)
#define NEW_USER MARK("object", STAMP_USER_KEY)
#define NEW_RECORD MARK("object", RECORD_KEY)
#define NEW_HOLD MARK("object", HELD_KEY)

#define SUSPEND_OF(object) \
    object ".spec.?suspend.orValue(false) || " object ".spec.?runPolicy.?suspend.orValue(false)"
#define OLD_SUSPEND SUSPEND_OF("oldObject")
#define NEW_SUSPEND SUSPEND_OF("object")

#define WAS_MARKED "(" OLD_USER " + " OLD_RECORD " + " OLD_HOLD " + " OLD_JOB ") != ''"
#define LOSES_MARKS NEW_USER " + " NEW_RECORD " == ''"

/* Only muster changes the record, and its own writes need no review. */
#define EDITS_SPEC NEW_RECORD " == " OLD_RECORD " && object.spec != oldObject.spec"
#define IS_EDIT_OF_OWN_JOB WAS_MARKED " && (" LOSES_MARKS " || " EDITS_SPEC ")"

/* The job's controller would stop it at once, though this may be only its manifest again. */
#define SUSPENDS_HANDSHAKE \
    OLD_HANDSHAKE " != '' && " NEW_HOLD " == '' && (" NEW_SUSPEND ") && !(" OLD_SUSPEND ")"

/* Likewise its controller would fail it, if the manifest undoes what suspension needs. */
#define CHANGES(field) "object.spec.?" field " != oldObject.spec.?" field
#define CHANGES_CLEAN_UP CHANGES("shutdownAfterJobFinishes") " || " CHANGES("deletionStrategy")
#define LOWERS_FLAG OLD_RAISED " != '' && (" NEW_SUSPEND ") && (" CHANGES_CLEAN_UP ")"

struct hook {
    const char *name;
    const char *path;
    bool must_answer;
    bool on_update;
    bool only_on_update;
    bool only_on_delete;
    const char *condition;      /* in CEL; may be NULL */
    condition *write_condition; /* or what makes it */
};

static void add_condition(json_object *entry, const char *name, const char *expression)
{
    json_push(json_ensure_array(entry, "matchConditions"),
              JSON_OF("name", name, "expression", expression));
}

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

    char *written = hook->write_condition ? hook->write_condition(&rules->policy->routing) : NULL;

    if (written || hook->condition)
        add_condition(entry, "is-for-muster", written ? written : hook->condition);
    free(written);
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
    json_push_text(json_ensure_array(rule, "operations"), hook->only_on_delete   ? "DELETE"
                                                          : hook->only_on_update ? "UPDATE"
                                                                                 : "CREATE");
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
    return !kind_is_job(kind) && kind->versions[0] && kind != &pod_kind && !kind->replication;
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
                                     .only_on_update = true,
                                     .condition = SUSPENDS_HANDSHAKE " || " LOWERS_FLAG};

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
    const struct hook cronjobs = {"cronjobs", MUTATE_PATH, .must_answer = true, .on_update = true,
                                  .write_condition = cronjob_has_news};

    add_rule(add_hook(list, rules, &cronjobs), &cronjobs, "batch", "cronjobs");
}

static void add_new_pods(json_object *list, const struct rules *rules, const struct hook *hook)
{
    json_object *entry = add_hook(list, rules, hook);

    add_condition(entry, "is-not-exempt", pod_is_not_exempt);
    add_rule(entry, hook, "", "pods");
}

static void add_pods(json_object *list, const struct rules *rules)
{
    static const struct hook hooks[] = {
        {"pods", MUTATE_PATH, .write_condition = pod_is_optional},
        {"job-pods", MUTATE_PATH, .must_answer = true, .write_condition = pod_is_of_a_job},
        {"routed-pods", STANDALONE_PATH, .must_answer = true, .write_condition = pod_is_standalone},
    };

    for (size_t i = 0; i < ARRAY_LEN(hooks); i++)
        add_new_pods(list, rules, &hooks[i]);
}

static void add_owners(json_object *list, const struct rules *rules)
{
    static const char *const plurals[] = {"deployments", "replicasets", "statefulsets",
                                          "daemonsets"};
    const struct hook owners = {"owners", MUTATE_PATH, .must_answer = true, .on_update = true,
                                .write_condition = owner_has_news};
    const struct hook jobs = {"plain-jobs", MUTATE_PATH, .must_answer = true,
                              .write_condition = job_has_routed_pods};
    const struct hook sets = {"leader-worker-sets", MUTATE_PATH, .must_answer = true,
                              .on_update = true, .write_condition = leader_worker_set_has_news};
    json_object *entry = add_hook(list, rules, &owners);

    for (size_t i = 0; i < ARRAY_LEN(plurals); i++)
        add_rule(entry, &owners, "apps", plurals[i]);
    add_rule(entry, &owners, "", "replicationcontrollers");
    add_rule(add_hook(list, rules, &sets), &sets, leader_worker_set_kind.group,
             leader_worker_set_kind.plural);
    add_rule(add_hook(list, rules, &jobs), &jobs, "batch", "jobs");
}

static bool takes_every_pod(const struct rules *rules)
{
    KINDS_EACH (kind) {
        if (!kind_is_job(kind) && !is_on(rules, kind))
            return false;
    }
    return true;
}

static void add_guards(json_object *list, const struct rules *rules)
{
    const struct hook resizes = {"resizes", VALIDATE_PATH, .must_answer = true,
                                 .only_on_update = true, .write_condition = pod_is_resized};
    const struct hook members = {"members", VALIDATE_PATH, .must_answer = true,
                                 .only_on_update = true, .write_condition = pod_changes_sides};
    const struct hook jobs = {"plain-jobs", VALIDATE_PATH, .must_answer = true,
                              .only_on_update = true, .write_condition = job_gains_a_queue};

    add_rule(add_hook(list, rules, &resizes), &resizes, "", "pods/resize");
    add_rule(add_hook(list, rules, &members), &members, "", "pods");
    add_rule(add_hook(list, rules, &jobs), &jobs, "batch", "jobs");
    if (rules->policy->routing.gpu_pods && takes_every_pod(rules))
        add_new_pods(list, rules,
                     &(struct hook){"pods", VALIDATE_PATH, .write_condition = pod_has_slipped_by});
}

static void add_deletions(json_object *list, const struct rules *rules)
{
    const struct hook deletions = {"deletions", VALIDATE_PATH, .only_on_delete = true,
                                   .write_condition = pod_is_given_longer};
    const struct hook evictions = {"evictions", VALIDATE_PATH, .condition = eviction_names_a_grace};

    add_rule(add_hook(list, rules, &deletions), &deletions, "", "pods");
    add_rule(add_hook(list, rules, &evictions), &evictions, "", "pods/eviction");
}

static bool is_other_workload(const struct kind *kind)
{
    return !kind->recipe && kind->versions[0] && kind != &pod_kind;
}

/* Pods change too often for their edits to be looked at. */
static void add_spelling(json_object *list, const struct rules *rules)
{
    struct hook spelling = {"spelling", SPELLING_PATH, .on_update = true,
                            .write_condition = workload_may_be_misspelt};

    add_kinds(list, rules, &spelling, is_other_workload);

    json_object *entry = json_item(list, json_len(list) - 1);

    add_rule(entry, &spelling, "batch", "cronjobs");
    add_rule(entry, &spelling, "apps", "replicasets");
    add_rule(entry, &spelling, "apps", "daemonsets");
    spelling.on_update = false;
    add_rule(entry, &spelling, "", "pods");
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
                              .condition =
                                  NAMES_A_QUEUE("object") " || " HAS_ANNOTATION(JOB_MARK_KEY)};
    json_object *list = json_object_new_array();

    add_kinds(list, rules, &(struct hook){"kubeflow", MUTATE_PATH, .must_answer = true},
              is_runnable);
    add_kinds(list, rules, &jobs, is_other_job);
    add_job_updates(list, rules);
    if (is_on(rules, &batch_job_kind))
        add_cronjobs(list, rules);
    if (is_on(rules, &pod_kind) || is_on(rules, &pod_group_kind)) {
        add_pods(list, rules);
        add_owners(list, rules);
    }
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
    add_guards(list, rules);
    add_deletions(list, rules);
    add_spelling(list, rules);
    return list;
}
