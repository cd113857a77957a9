#include "capacity/stand_in.h"

#include <string.h>

#include "base/buffer.h"
#include "base/text.h"
#include "workload/routing.h"

#define SET_LABEL "muster/pod-set"
#define REQUIRED ".requiredDuringSchedulingIgnoredDuringExecution"
#define AFFINITY_PATH "spec.affinity.podAffinity" REQUIRED
#define ANTI_AFFINITY_PATH "spec.affinity.podAntiAffinity" REQUIRED

/* Each volume multiplies the terms of the node affinity. */
#define TERMS_MAX 64

/* A field can be compared with only one name at a time, and a pod must stay small. */
#define SHUNNED_MAX 500

struct builder {
    const struct node_demand *demand;
    const struct wanted_pods *set;
    const char *scale_up;
    json_object *pod;
};

/* ---- Resources ---- */

static void ask_for(json_object *container, const char *name, const char *amount)
{
    json_set_key_text(json_ensure_map(container, "resources.requests"), name, amount);
    if (strchr(name, '/') || text_starts_with(name, "hugepages-"))
        json_set_key_text(json_ensure_map(container, "resources.limits"), name, amount);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(resource_name(((const struct resource *)a)->id),
                  resource_name(((const struct resource *)b)->id));
}

/* In the order of their names, since their ids differ after a restart. */
static void add_resources(json_object *container, const struct pod_shape *shape)
{
    struct resources sorted = {0};
    struct buffer amount = {0};

    resources_copy(&sorted, &shape->request);
    VEC_SORT(&sorted, compare_names);
    VEC_EACH (entry, &sorted) {
        int64_t units = shape_plain_units(shape, entry->id);

        if (entry->id == RESOURCE_PODS || units <= 0)
            continue;
        buffer_truncate(&amount, 0);
        resource_format(&amount, entry->id, units);
        ask_for(container, resource_name(entry->id), amount.data);
    }
    buffer_clear(&amount);
    resources_clear(&sorted);
}

static void ask_for_class(json_object *container, const struct pod_claim *claim)
{
    char *name = xasprintf(CLASS_RESOURCE_PREFIX "%s", claim->source);
    char *count = xasprintf("%lld", (long long)claim->spec->requests.items[0].count);

    ask_for(container, name, count);
    free(name);
    free(count);
}

/* A claim that the members share is not made anew for each node. */
static void add_claims(json_object *pod, json_object *container, const struct pod_claims *claims)
{
    VEC_EACH (claim, &claims->list) {
        if (!claim->entry)
            ask_for_class(container, claim);
        else if (!claim->shared)
            json_push(json_ensure_array(pod, "spec.resourceClaims"),
                      JSON_OF("name", claim->entry, "resourceClaimTemplateName", claim->source));
    }
}

/* It passes the restricted Pod Security Standard. Its image is never pulled. */
static void add_container(json_object *pod, const struct pod_shape *shape)
{
    json_object *container = JSON_OF("name", "placeholder", "image", "pause",
                                     "securityContext.seccompProfile.type", "RuntimeDefault");

    json_set_flag(container, "securityContext.runAsNonRoot", true);
    json_set_flag(container, "securityContext.allowPrivilegeEscalation", false);
    json_push_text(json_ensure_array(container, "securityContext.capabilities.drop"), "ALL");
    add_resources(container, shape);
    if (shape->claims)
        add_claims(pod, container, shape->claims);
    json_push(json_ensure_array(pod, "spec.containers"), container);
    json_set_flag(pod, "spec.automountServiceAccountToken", false);
}

/* ---- Nodes ---- */

static void add_requirements(json_object *to, const char *path, const struct selector *selector)
{
    VEC_EACH (requirement, selector) {
        json_object *item =
            JSON_OF("key", requirement->key, "operator", selector_op_name(requirement->op));

        VEC_EACH (value, &requirement->values)
            json_push_text(json_ensure_array(item, "values"), *value);
        json_push(json_ensure_array(to, path), item);
    }
}

/* A node must match one of the pod's terms so far, and one of the choice's. */
static void narrow_nodes(json_object *pod, const struct node_choice *choice)
{
    json_object *old = json_array(pod, TERMS_PATH);
    size_t count = MAX(json_len(old), 1);

    if (!choice->len || (old && count * choice->len > TERMS_MAX))
        return;

    json_object *terms = json_object_new_array();

    for (size_t i = 0; i < count; i++) {
        VEC_EACH (term, choice) {
            json_object *both = old ? json_copy(json_item(old, i)) : json_object_new_object();

            add_requirements(both, "matchExpressions", &term->labels);
            add_requirements(both, "matchFields", &term->fields);
            json_push(terms, both);
        }
    }
    json_set(pod, TERMS_PATH, terms);
}

static void add_node_rules(json_object *pod, const struct node_rules *rules)
{
    static const char *const effects[] = {[TAINT_NO_SCHEDULE] = "NoSchedule",
                                          [TAINT_NO_EXECUTE] = "NoExecute",
                                          [TAINT_PREFER_NO_SCHEDULE] = "PreferNoSchedule"};

    VEC_EACH (requirement, &rules->selector)
        json_set_key_text(json_ensure_map(pod, "spec.nodeSelector"), requirement->key,
                          requirement->values.items[0]);
    narrow_nodes(pod, &rules->affinity);
    VEC_EACH (volume, &rules->volumes)
        narrow_nodes(pod, volume);
    VEC_EACH (toleration, &rules->tolerations)
        json_push(json_ensure_array(pod, "spec.tolerations"),
                  JSON_OF("key", toleration->key, "operator",
                          toleration->any_value ? "Exists" : "Equal", "value", toleration->value,
                          "effect", effects[toleration->effect]));
}

static json_object *node_terms(json_object *pod)
{
    json_object *terms = json_ensure_array(pod, TERMS_PATH);

    if (!json_len(terms))
        json_push_map(terms);
    return terms;
}

void stand_in_shun_label(json_object *pod, const char *key)
{
    JSON_EACH (term, node_terms(pod))
        json_push(json_ensure_array(term.value, "matchExpressions"),
                  JSON_OF("key", key, "operator", "DoesNotExist"));
}

void stand_in_shun_nodes(json_object *pod, const char *const *names, size_t count)
{
    JSON_EACH (term, node_terms(pod)) {
        for (size_t i = 0; i < MIN(count, SHUNNED_MAX); i++) {
            json_object *field = JSON_OF("key", "metadata.name", "operator", "NotIn");

            json_push_text(json_ensure_array(field, "values"), names[i]);
            json_push(json_ensure_array(term.value, "matchFields"), field);
        }
    }
}

/* ---- Other pods ---- */

typedef bool set_test(const struct builder *builder, const struct wanted_pods *set,
                      const void *rule);

/* A rule on the stand-ins of the sets that pass the test, or NULL if none does. */
static json_object *rule_on_sets(const struct builder *builder, const char *topology_key,
                                 set_test *test, const void *rule)
{
    json_object *sets = JSON_OF("key", SET_LABEL, "operator", "In");

    VEC_EACH (set, &builder->demand->sets) {
        char *place = xasprintf("%td", set - builder->demand->sets.items);

        if (test(builder, set, rule))
            json_push_text(json_ensure_array(sets, "values"), place);
        free(place);
    }
    if (!json_at(sets, "values")) {
        json_free(sets);
        return NULL;
    }

    const char *own_label = "labelSelector.matchLabels." SCALE_UP_LABEL;
    json_object *term = JSON_OF("topologyKey", topology_key, own_label, builder->scale_up);

    json_push(json_ensure_array(term, "labelSelector.matchExpressions"), sets);
    return term;
}

static bool is_selected(const struct builder *builder, const struct wanted_pods *set,
                        const void *selector)
{
    (void)builder;
    return selector_matches(selector, set->labels);
}

static bool shares_a_port(const struct builder *builder, const struct wanted_pods *set,
                          const void *rule)
{
    (void)rule;
    return shapes_clash_on_port(builder->set->shape, set->shape) != 0;
}

static bool shares_a_domain(const struct builder *builder, const struct wanted_pods *set,
                            const void *rule)
{
    const char *group = builder->set->wishes->topology_group;

    (void)rule;
    return set == builder->set || (group && set->wishes->topology_group == group);
}

/* The stand-in may be in another namespace, so the term names the job's. */
static json_object *rule_on_others(const struct pod_term *term, const char *namespace)
{
    json_object *rule = JSON_OF("topologyKey", term->topology_key);

    /* The selector that matches no pod is written by leaving it out. */
    if (!term->pods.len || *term->pods.items[0].key)
        add_requirements(json_ensure_map(rule, "labelSelector"), "matchExpressions", &term->pods);
    VEC_EACH (name, &term->namespaces)
        json_push_text(json_ensure_array(rule, "namespaces"), *name);
    if (term->has_namespace_selector)
        add_requirements(json_ensure_map(rule, "namespaceSelector"), "matchExpressions",
                         &term->namespace_selector);
    else if (!term->namespaces.len)
        json_push_text(json_ensure_array(rule, "namespaces"), namespace);
    return rule;
}

static void add_rule(const struct builder *builder, const char *path, json_object *rule)
{
    if (rule)
        json_push(json_ensure_array(builder->pod, path), rule);
}

static void add_spread(const struct builder *builder, const struct spread_rule *spread)
{
    json_object *rule = rule_on_sets(builder, spread->topology_key, is_selected, &spread->pods);

    if (!rule)
        return;
    json_set_int(rule, "maxSkew", spread->max_skew);
    json_set_int(rule, "minDomains", spread->min_domains);
    json_set_text(rule, "whenUnsatisfiable", "DoNotSchedule");
    add_rule(builder, "spec.topologySpreadConstraints", rule);
}

/* Stand-ins lack the members' labels, or a Service would select them. So each rule between members
 * becomes one between stand-ins. */
static void add_pod_rules(const struct builder *builder)
{
    const struct pod_shape *shape = builder->set->shape;
    const char *domain = builder->set->wishes->required_topology;

    VEC_EACH (term, &shape->affinity) {
        json_object *own = rule_on_sets(builder, term->topology_key, is_selected, &term->pods);

        add_rule(builder, AFFINITY_PATH, own ? own : rule_on_others(term, shape->namespace));
    }
    VEC_EACH (term, &shape->anti_affinity) {
        add_rule(builder, ANTI_AFFINITY_PATH,
                 rule_on_sets(builder, term->topology_key, is_selected, &term->pods));
        add_rule(builder, ANTI_AFFINITY_PATH, rule_on_others(term, shape->namespace));
    }
    VEC_EACH (spread, &shape->spread)
        add_spread(builder, spread);
    /* Pod Security may forbid a host port itself. */
    add_rule(builder, ANTI_AFFINITY_PATH,
             rule_on_sets(builder, "kubernetes.io/hostname", shares_a_port, NULL));
    if (domain)
        add_rule(builder, AFFINITY_PATH, rule_on_sets(builder, domain, shares_a_domain, NULL));
}

json_object *stand_in_build(const struct node_demand *demand, size_t place, const char *scale_up)
{
    const struct builder builder = {demand, &demand->sets.items[place], scale_up,
                                    JSON_OF("metadata.labels." SCALE_UP_LABEL, scale_up)};

    json_set_textf(builder.pod, "metadata.labels." SET_LABEL, "%zu", place);
    add_container(builder.pod, builder.set->shape);
    add_node_rules(builder.pod, &builder.set->shape->rules);
    add_pod_rules(&builder);
    return builder.pod;
}
