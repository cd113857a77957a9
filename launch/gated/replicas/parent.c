#include "launch/gated/replicas/parent.h"

#include <inttypes.h>

#include "base/atom.h"
#include "base/text.h"
#include "kinds/leader_worker_set.h"
#include "kinds/table.h"
#include "launch/gated/replicas/census.h"
#include "launch/gated/replicas/fixed_roles.h"
#include "launch/gated/replicas/room_store.h"

const struct kind *parent_kind_of(json_object *pod, struct replica_id *id)
{
    KINDS_EACH (kind) {
        if (kind->replication && kind->replication->identify(pod, id))
            return kind;
    }
    return NULL;
}

static struct parent *parent_find(struct gated_controller *controller, const struct kind *kind,
                                  const char *namespace, const char *name, bool add)
{
    char *key = xasprintf("%s/%s/%s", kind->name, namespace, name);
    struct parent *parent = strmap_get(&controller->parents, key);

    if (!parent && add) {
        parent = xcalloc(1, sizeof(*parent));
        parent->kind = kind;
        parent->name = atom_get(name);
        parent->key = strmap_put(&controller->parents, key, parent);
    }
    free(key);
    return parent;
}

static void parent_destroy(void *value)
{
    struct parent *parent = value;

    atom_release(parent->name);
    atom_release(parent->terms_had);
    resources_clear(&parent->had);
    json_free(parent->object);
    json_free(parent->room);
    free(parent);
}

static void drop_if_unused(struct gated_controller *controller, struct parent *parent)
{
    if (!parent->object && parent->replicas.len == 0)
        parent_destroy(strmap_remove(&controller->parents, parent->key));
}

static void take_object(struct parent *parent, const struct kind *kind, json_object *object)
{
    json_object *old = parent->object;
    bool is_news =
        !old || !object ||
        json_int(old, "metadata.generation", 0) != json_int(object, "metadata.generation", 0) ||
        update_is_under_way(old) != update_is_under_way(object) ||
        update_obstacle(kind, old) != update_obstacle(kind, object);

    parent->object = json_hold(object);
    json_free(old);
    if (!is_news)
        return;
    REPLICAS_EACH (replica, parent)
        group_touch(replica->group);
}

void parent_changed(void *context, const struct kind *kind, json_object *object)
{
    struct gated_controller *controller = context;
    struct object_ref ref = object_ref_of(object);
    bool is_routed = names_a_queue(object);

    TEMPLATES_EACH (template, kind, object)
        is_routed |= routing_wants_pod(&controller->routing, template);

    struct parent *parent = parent_find(controller, kind, ref.namespace, ref.name, is_routed);

    if (!parent)
        return;
    parent->size_had = MIN(parent->size_had, replicas_wanted(object));
    take_object(parent, kind, object);
}

void parent_deleted(void *context, const struct kind *kind, const struct object_ref *ref)
{
    struct parent *parent = parent_find(context, kind, ref->namespace, ref->name, false);

    if (!parent)
        return;
    take_object(parent, kind, NULL);
    parent->warned_in = 0;
    drop_if_unused(context, parent);
}

void parents_clear(struct gated_controller *controller)
{
    strmap_clear(&controller->parents, parent_destroy);
}

/* Pods of another user or queue never share a gang, nor its room. */
static char *terms_of(const struct group_pod *pod)
{
    static const char *const keys[] = {STAMP_USER_KEY, STAMP_GROUPS_KEY, VOLCANO_QUEUE_KEY};
    json_object *terms = json_object_new_array();
    struct job_request request = {0};

    job_request_read_plain(&request, pod->object, NULL, NULL);
    json_push_text(terms, request.queue ? request.queue : "");
    json_push_text(terms, request.kueue_name ? "alias" : "");
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        const char *value = annotation_of(pod->object, keys[i]);

        json_push_text(terms, value ? value : "");
    }

    char *text = xstrdup(json_dump(terms, NULL));

    job_request_clear(&request);
    json_free(terms);
    return text;
}

void terms_read_stamp(const char *terms, struct stamp *stamp)
{
    json_object *list = json_parse(terms, strlen(terms), NULL);
    json_object *pod = JSON_OF(
        "metadata.annotations." STAMP_USER_KEY, json_text(json_item(list, 2), ""),
        "metadata.annotations." STAMP_GROUPS_KEY, json_text_or_empty(json_item(list, 3), ""));

    stamp_read(stamp, pod);
    json_free(pod);
    json_free(list);
}

static const struct style *style_for(const struct kind *kind, const struct group_pod *pod)
{
    if (pod->routed && kind->replication->has_leaders)
        return &leader_workers_style;
    return pod->routed && replicas_are_a_gang(pod->object) ? &all_replicas_style
                                                           : &one_replica_style;
}

/* Equal for the pods of one group. */
static char *key_for(const struct style *style, const struct group_pod *pod,
                     const struct replica_id *id, const char *terms)
{
    const char *revision = label_of(pod->object, LWS_KEY("template-revision-hash"));

    if (style == &leader_workers_style)
        return xasprintf("%s/%" PRId64 "/%s/%s", id->parent, id->ordinal, revision ? revision : "",
                         terms);
    /* Room that is borrowed must not pass to pods that are never evicted. */
    if (style == &all_replicas_style)
        return xasprintf("%s/%d/%s", id->parent, annotation_of(pod->object, BY_DEFAULT_KEY) != NULL,
                         terms);
    return xstrdup(pod->spec.uid);
}

static void replica_create(struct group *group, const struct replica_id *id, const char *terms)
{
    struct replica *replica = xcalloc(1, sizeof(*replica));
    char *name = group->style == &leader_workers_style
                     ? xasprintf("%s-%" PRId64, id->parent, id->ordinal)
                     : xstrdup(id->parent);

    replica->group = group;
    replica->parent =
        parent_find(group->controller, group->kind, group->namespace, id->parent, true);
    replica->ordinal = group->style == &all_replicas_style ? NO_ORDINAL : id->ordinal;
    replica->terms = atom_get(terms);
    list_append(&replica->parent->replicas, &replica->in_parent);
    group->replica = replica;
    atom_replace(&group->name, name);
    free(name);
}

struct group *replica_group_create(struct gated_controller *controller, const struct parent *parent,
                                   const struct style *style, int64_t ordinal, const char *terms)
{
    struct group *group = group_create(controller, style, parent->kind,
                                       object_ref_of(parent->object).namespace, parent->name);
    struct replica_id id = {0};

    replica_id_set(&id, parent->name, strlen(parent->name), ordinal);
    replica_create(group, &id, terms);
    return group;
}

/* Where a set is older than muster's webhook for sets, each of its StatefulSets has no stamp or
 * that of the controller's account. No person's pod joins another's group by this. */
static bool follows(const struct group_pod *worker, const struct group_pod *leader)
{
    const char *user = annotation_of(worker->object, STAMP_USER_KEY);

    if (!text_equal(label_of(worker->object, LWS_KEY("template-revision-hash")),
                    label_of(leader->object, LWS_KEY("template-revision-hash"))))
        return false;
    return !user || (text_starts_with(user, "system:serviceaccount:") &&
                     !annotation_of(leader->object, STAMP_USER_KEY));
}

/* NULL unless the worker takes its terms from its leader. */
static struct group *group_of_leader(const struct parent *parent, const struct group_pod *worker)
{
    const char *name = apps_controller_name(worker->object, "StatefulSet");

    if (!parent || lws_member_number(worker->object) == 0)
        return NULL;
    REPLICAS_EACH (replica, parent) {
        const struct group_pod *leader = strmap_get(&replica->group->pods, name);

        if (leader && replica->group->style == &leader_workers_style && follows(worker, leader))
            return replica->group;
    }
    return NULL;
}

struct group *replica_group_for(struct gated_controller *controller, const struct group_pod *pod)
{
    struct replica_id id;
    const struct kind *kind = parent_kind_of(pod->object, &id);
    const struct style *style = style_for(kind, pod);
    const struct parent *parent =
        parent_find(controller, kind, pod->spec.namespace, id.parent, false);
    struct group *led = style == &leader_workers_style ? group_of_leader(parent, pod) : NULL;

    if (led)
        return led;

    char *terms = terms_of(pod);
    char *key = key_for(style, pod, &id, terms);
    struct group *group = group_find(controller, style, kind, pod->spec.namespace, key, true);

    if (!group->replica)
        replica_create(group, &id, terms);
    free(key);
    free(terms);
    return group;
}

void replica_destroy(struct replica *replica)
{
    if (!replica)
        return;
    census_forget(replica);
    room_store_note(replica);
    list_remove(&replica->in_parent);
    list_remove(&replica->in_vacant);
    list_remove(&replica->in_with_room);
    drop_if_unused(replica->group->controller, replica->parent);
    probes_clear(replica);
    atom_release(replica->terms);
    resources_clear(&replica->had);
    json_free(replica->recalled_nodes);
    free(replica);
}
