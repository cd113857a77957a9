/* gang.c - roles for the core, and pins for kube-scheduler. */
#include "launch/own/gang.h"

#include "base/text.h"
#include "kube/decode/decode.h"

/* Above this, members that a selector tells apart by index are planned as if it did not. */
#define SINGLED_OUT_MAX 256

#define REQUIRED "requiredDuringSchedulingIgnoredDuringExecution"

static bool selector_reads(const struct selector *selector, const char *key)
{
    VEC_EACH (requirement, selector) {
        if (text_equal(requirement->key, key))
            return true;
    }
    return false;
}

static bool any_shape_reads(const struct pod_shape *const *shapes, const char *key)
{
    bool reads = false;

    for (int role = 0; role < JOB_MAX_ROLES; role++) {
        if (!shapes[role])
            continue;
        VEC_EACH (term, &shapes[role]->affinity)
            reads |= selector_reads(&term->pods, key);
        VEC_EACH (term, &shapes[role]->anti_affinity)
            reads |= selector_reads(&term->pods, key);
        VEC_EACH (rule, &shapes[role]->spread)
            reads |= selector_reads(&rule->pods, key);
    }
    return reads;
}

/* The labels that the members `first` to `first + count - 1` all have. */
static void read_common_labels(const struct job_build *build, int role, int32_t first,
                               int32_t count, struct labels *labels)
{
    json_object *map = job_build_labels(build, role, first + count - 1);

    if (count > 1)
        json_object_object_del(map, KUBEFLOW_LABEL("replica-index"));
    decode_labels(map, labels);
    json_free(map);
}

static void add_members(struct job_gang *gang, const struct job_build *build,
                        const struct job_request *request, const struct pod_shape *shape, int role,
                        int32_t first, int32_t count)
{
    const struct job_role *source = &build->job->roles[role];
    struct role_spec *spec = VEC_ADD(&gang->roles);

    *spec = (struct role_spec){
        .name = build->job->kind->recipe->roles[role].lower,
        .first = (uint32_t)first,
        .count = (uint32_t)count,
        .required = (uint32_t)MIN(count, MAX(source->minimum - first, 0)),
        .stage = source->starts_last ? 1 : 0,
        .shape = shape,
    };
    job_request_role_wishes(request, job_template(build->job->kind, build->spec, role),
                            &spec->wishes, NULL);
    read_common_labels(build, role, first, count, VEC_ADD(&gang->labels));
}

/* How many of a role's first members have labels of their own that some selector reads. */
static int32_t singled_out(const struct job_role *role, const struct pod_shape *const *shapes)
{
    if (any_shape_reads(shapes, KUBEFLOW_LABEL("replica-index")))
        return MIN(role->count, SINGLED_OUT_MAX);
    if (role->leaders == LEADERS_FIRST && any_shape_reads(shapes, KUBEFLOW_LABEL("job-role")))
        return MIN(role->count, 1);
    return 0;
}

void job_gang_fill(struct job_gang *gang, const struct job_build *build,
                   const struct job_request *request, const struct pod_shape *const *shapes)
{
    const struct job_spec *job = build->job;
    int64_t services = job->kind->recipe->shares_service;

    *gang = (struct job_gang){0};
    for (int role = 0; role < JOB_MAX_ROLES; role++) {
        int32_t alone = singled_out(&job->roles[role], shapes);
        int32_t rest = job->roles[role].count - alone;

        for (int32_t i = 0; i < alone; i++)
            add_members(gang, build, request, shapes[role], role, i, 1);
        if (rest > 0)
            add_members(gang, build, request, shapes[role], role, alone, rest);
        services += job->kind->recipe->port_name ? job->roles[role].minimum : 0;
    }
    for (size_t i = 0; i < gang->roles.len; i++)
        gang->roles.items[i].labels = &gang->labels.items[i];
    resources_set(&gang->objects, resource_id("services"), services);
    gang->spec = (struct gang_spec){
        .uid = job->uid,
        .kind = job->kind->name,
        .namespace = job->namespace,
        .name = job->name,
        .roles = gang->roles.items,
        .role_count = gang->roles.len,
        .objects = &gang->objects,
    };
}

void job_gang_clear(struct job_gang *gang)
{
    VEC_EACH (role, &gang->roles)
        wishes_clear(&role->wishes);
    VEC_EACH (labels, &gang->labels)
        labels_clear(labels);
    VEC_CLEAR(&gang->roles);
    VEC_CLEAR(&gang->labels);
    resources_clear(&gang->objects);
}

static bool selects_member(const struct job_build *build, const struct selector *selector, int role,
                           int32_t index)
{
    struct labels labels = {0};

    read_common_labels(build, role, index, 1, &labels);
    bool matches = selector_matches(selector, &labels);
    labels_clear(&labels);
    return matches;
}

static bool is_between_members(const struct job_build *build, json_object *rule)
{
    struct selector selector = {0};
    bool ok = decode_label_selector(json_map(rule, "labelSelector"), &selector, NULL);
    int32_t distinct =
        selector_reads(&selector, KUBEFLOW_LABEL("replica-index")) ? SINGLED_OUT_MAX + 1 : 2;
    bool found = false;

    for (int role = 0; ok && role < JOB_MAX_ROLES; role++) {
        for (int32_t i = 0; !found && i < MIN(build->job->roles[role].count, distinct); i++)
            found = selects_member(build, &selector, role, i);
    }
    selector_clear(&selector);
    return found;
}

static void drop_rules_between_members(const struct job_build *build, json_object *pod,
                                       const char *path)
{
    json_object *rules = json_array(pod, path);

    for (size_t i = json_len(rules); i-- > 0;) {
        json_object *rule = json_item(rules, i);

        if (!json_text_is(rule, "whenUnsatisfiable", "ScheduleAnyway") &&
            is_between_members(build, rule))
            json_object_array_del_idx(rules, i, 1);
    }
}

static void add_pin(json_object *term, const char *node)
{
    json_object *pin = JSON_OF("key", "metadata.name", "operator", "In");

    json_push_text(json_ensure_array(pin, "values"), node);
    json_push(json_ensure_array(term, "matchFields"), pin);
}

void pin_terms(json_object *terms, const char *node)
{
    if (json_len(terms) == 0)
        json_push_map(terms);
    /* Terms are alternatives, so each needs the pin. */
    JSON_EACH (each, terms) {
        if (json_map(each.value, ""))
            add_pin(each.value, node);
    }
}

void job_gang_pin(const struct job_build *build, json_object *pod, const char *node)
{
    pin_terms(json_ensure_array(pod, "spec.affinity.nodeAffinity." REQUIRED ".nodeSelectorTerms"),
              node);
    /* Anti-affinity stays: any order of binding meets it, and it keeps later pods away. */
    drop_rules_between_members(build, pod, "spec.affinity.podAffinity." REQUIRED);
    drop_rules_between_members(build, pod, "spec.topologySpreadConstraints");
}
