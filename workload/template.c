#include "workload/template.h"

#define REQUIRED "requiredDuringSchedulingIgnoredDuringExecution"

static void merge_maps(json_object *into, json_object *from);

static bool is_named_list(json_object *value)
{
    return json_text(json_item(json_array(value, ""), 0), "name") != NULL;
}

/* False if `from` can only replace `into`. */
// NOLINTNEXTLINE(misc-no-recursion): no deeper than JSON_MAX_DEPTH
static bool merge_values(json_object *into, json_object *from)
{
    if (json_map(into, "") && json_map(from, "")) {
        merge_maps(into, from);
        return true;
    }
    if (!is_named_list(into) || !is_named_list(from))
        return false;
    JSON_EACH (each, from) {
        if (!merge_values(json_find(into, "name", json_text_or_empty(each.value, "name")),
                          each.value))
            json_push(into, json_copy(each.value));
    }
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than JSON_MAX_DEPTH
static void merge_maps(json_object *into, json_object *from)
{
    JSON_EACH_KEY (each, from) {
        if (each.value && !merge_values(json_key(into, each.key), each.value))
            json_set_key(into, each.key, json_copy(each.value));
    }
}

void template_merge(json_object *root, const char *path, json_object *value)
{
    if (value && !merge_values(json_at(root, path), value))
        json_set(root, path, json_copy(value));
}

void template_append(json_object *root, const char *path, json_object *items)
{
    JSON_EACH (each, items)
        json_push(json_ensure_array(root, path), json_copy(each.value));
}

json_object *template_add_container(json_object *template, const char *path, const char *name,
                                    const char *image, const char *cpu, const char *memory)
{
    json_object *container = JSON_OF("name", name, "image", image, "resources.requests.cpu", cpu,
                                     "resources.requests.memory", memory);

    json_push(json_ensure_array(template, path), container);
    return container;
}

static json_object *add_term(json_object *template, const char *path, const char *topology)
{
    json_object *term = JSON_OF("topologyKey", topology);

    json_push(json_ensure_array(template, path), term);
    return term;
}

static void add_expression(json_object *term, const char *key, const char *test, const char *value)
{
    json_object *expression = JSON_OF("key", key, "operator", test);

    if (value)
        json_push_text(json_ensure_array(expression, "values"), value);
    json_push(json_ensure_array(term, "labelSelector.matchExpressions"), expression);
}

json_object *template_keep_apart(json_object *template, const char *topology, const char *key,
                                 const char *value)
{
    json_object *term = add_term(template, "spec.affinity.podAntiAffinity." REQUIRED, topology);

    json_set_key_text(json_ensure_map(template, "metadata.labels"), key, value);
    add_expression(term, key, "Exists", NULL);
    add_expression(term, key, "NotIn", value);
    return term;
}

void template_keep_near(json_object *template, const char *topology, const char *key,
                        const char *value)
{
    add_expression(add_term(template, "spec.affinity.podAffinity." REQUIRED, topology), key, "In",
                   value);
}

void template_make_probe(json_object *pod, const char *namespace)
{
    json_remove(pod, "metadata.name");
    json_set_text(pod, "apiVersion", "v1");
    json_set_text(pod, "kind", "Pod");
    json_set_text(pod, "metadata.generateName", "probe-");
    json_set_text(pod, "metadata.namespace", namespace);
}
