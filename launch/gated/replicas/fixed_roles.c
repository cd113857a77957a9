#include "launch/gated/replicas/fixed_roles.h"

#include "base/atom.h"
#include "base/text.h"
#include "launch/gated/roles.h"
#include "workload/shapes.h"
#include "workload/template.h"

struct probe {
    struct shape_use use;
    struct group *group;
    json_object *pod;
};

static json_object *copy_pod(const struct shape_use *use)
{
    return json_copy(((const struct probe *)use->owner)->pod);
}

static void answered(const struct shape_use *use, bool changed)
{
    if (changed)
        group_touch(((const struct probe *)use->owner)->group);
}

static const struct shape_client shape_client = {copy_pod, answered};

static void probe_destroy(void *value)
{
    struct probe *probe = value;

    if (!probe)
        return;
    shape_use_release(&probe->use);
    json_free(probe->pod);
    free(probe);
}

void probes_clear(struct replica *replica)
{
    strmap_clear(&replica->probes, probe_destroy);
}

static json_object *pod_from(const struct group *group, json_object *template)
{
    json_object *pod = json_copy(template);

    routing_take(&group->controller->routing, pod);
    stamp_remove(pod);
    template_make_probe(pod, group->namespace);
    return pod;
}

static const struct probe *probe_for(struct group *group, const char *set, json_object *template)
{
    struct strmap *probes = &group->replica->probes;
    struct probe *probe = strmap_get(probes, set);
    json_object *pod = pod_from(group, template);

    if (probe && json_object_equal(probe->pod, pod)) {
        json_free(pod);
        return probe;
    }
    probe_destroy(strmap_remove(probes, set));
    probe = xcalloc(1, sizeof(*probe));
    *probe = (struct probe){{.client = &shape_client, .owner = probe}, group, pod};
    strmap_put(probes, set, probe);
    shape_cache_use(group->controller->shared->shapes, &probe->use, pod);
    return probe;
}

void fixed_roles_begin(struct group *group)
{
    VEC_EACH (role, &group->roles)
        role->count = role->required = 0;
    GROUP_PODS_EACH (pod, group)
        atom_replace(&pod->role, NULL);
}

static const struct pod_shape *last_shape(const struct group *group, const char *set)
{
    VEC_EACH (role, &group->roles) {
        if (text_equal(role->name, set))
            return role->shape;
    }
    return NULL;
}

struct group_role *role_of_pods(struct group *group, const char *set, uint32_t required)
{
    const struct group_pod *model = NULL;
    uint32_t count = 0;

    /* Only a pod that is not bound is sure to have its rules. */
    GROUP_PODS_EACH (pod, group) {
        if (!pod_needs_role(pod) || !text_equal(pod->set, set))
            continue;
        atom_replace(&pod->role, set);
        count++;
        if (!model || !pod->spec.node)
            model = pod;
    }
    if (!model)
        return NULL;
    probe_destroy(strmap_remove(&group->replica->probes, set));

    const struct pod_shape *last = model->spec.node ? last_shape(group, set) : NULL;
    struct group_role *role = role_declare(group, set, last ? last : model->shape, model->object);

    role->count = MAX(count, required);
    role->required = required;
    return role;
}

struct group_role *role_of_template(struct group *group, const char *set, uint32_t required,
                                    json_object *template, bool *ready, struct error *why)
{
    const struct probe *probe = probe_for(group, set, template);
    const struct role_shape *found = shape_use_get(&probe->use);
    const struct pod_shape *last = last_shape(group, set);
    bool is_certain = shape_use_is_ready(&probe->use, set, *ready ? why : NULL);
    /* Room that is held is not given up for a guess. */
    const struct pod_shape *shape = last && !is_certain ? last : found->shape;

    *ready &= is_certain;
    if (!shape)
        return NULL;

    struct group_role *role = role_declare(group, set, shape, probe->pod);

    role->count = role->required = required;
    return role;
}

void fixed_roles_end(struct group *group)
{
    GROUP_PODS_EACH (pod, group) {
        if (!pod->role && pod_needs_role(pod))
            role_of_pods(group, pod->set, 0);
    }
}
