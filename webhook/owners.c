#include "webhook/owners.h"

#include "base/text.h"
#include "workload/replication.h"
#include "workload/stamp.h"

bool request_is_from_controller(json_object *request, const char *account)
{
    const char *user = json_text_or_empty(request, "userInfo.username");

    /* Some small clusters run their controllers as the administrator. */
    if (controller_ref(json_map(request, "object")) &&
        json_find(json_array(request, "userInfo.groups"), "", "system:masters"))
        return true;
    return text_equal(user, "system:kube-controller-manager") ||
           (text_starts_with(user, CONTROLLER_ACCOUNTS) && text_ends_with(user, account));
}

void hand_down_group(json_object *owner)
{
    static const char *const keys[] = {VOLCANO_MINIMUM_KEY, VOLCANO_QUEUE_KEY};
    json_object *template = json_map(owner, "spec.template");

    /* A Deployment copies its annotations to its ReplicaSets, and compares their templates. */
    if (!template || json_text_is(controller_ref(owner), "kind", "Deployment"))
        return;
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        if (annotation_of(owner, keys[i]))
            json_set_key_text(json_ensure_map(template, "metadata.annotations"), keys[i],
                              annotation_of(owner, keys[i]));
    }
}

/* A label that `old` had, and that the owner has lost, leaves the template too. */
static void hand_down_queue(json_object *owner, json_object *old, json_object *template)
{
    static const char *const keys[] = {QUEUE_LABEL, KUEUE_QUEUE_LABEL};

    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        const char *queue = label_of(owner, keys[i]);
        const char *before = label_of(old, keys[i]);

        if (json_key(json_map(owner, "spec.selector.matchLabels"), keys[i]))
            continue;
        if (queue)
            json_set_key_text(json_ensure_map(template, "metadata.labels"), keys[i], queue);
        else if (before && text_equal(before, label_of(template, keys[i])))
            json_object_object_del(json_map(template, "metadata.labels"), keys[i]);
    }
}

static json_object *without_stamp(json_object *template)
{
    json_object *copy = json_copy(template);

    stamp_remove(copy);
    json_ensure_map(copy, "metadata.annotations");
    return copy;
}

static bool differ_beyond_stamp(json_object *template, json_object *other)
{
    json_object *copies[] = {without_stamp(template), without_stamp(other)};
    bool differ = !json_object_equal(copies[0], copies[1]);

    json_free(copies[0]);
    json_free(copies[1]);
    return differ;
}

/* Its pods run as whoever last changed their template. A stamp changes only along with the rest,
 * or it would restart the pods by itself. */
void mutate_owner(const struct routing *routing, json_object *request, json_object *owner)
{
    json_object *template = json_map(owner, "spec.template");
    json_object *before = json_map(request, "oldObject.spec.template");

    if (!template || (json_text_is(request, "kind.kind", "ReplicaSet") &&
                      request_is_from_controller(request, ":deployment-controller")))
        return;
    hand_down_group(owner);
    hand_down_queue(owner, json_map(request, "oldObject"), template);
    if (before && !differ_beyond_stamp(template, before))
        stamp_copy(template, before);
    else if (routing_wants_pod(routing, template))
        stamp_write(template, json_map(request, "userInfo"));
    else
        stamp_remove(template);
}

/* Its pods are one gang, and so have one queue. */
static void share_queue(json_object *from, json_object *to)
{
    if (from && to && !names_a_queue(to))
        hand_down_queue(from, NULL, to);
}

/* Likewise, and all its templates change hands together. */
void mutate_parent(const struct routing *routing, json_object *request, const struct kind *kind,
                   json_object *parent)
{
    const char *const *paths = kind->replication->templates;
    json_object *old = json_map(request, "oldObject");
    const char *gang = annotation_of(parent, GANG_ANNOTATION);
    bool is_changed = !old;

    hand_down_group(parent);
    TEMPLATES_EACH (template, kind, parent) {
        hand_down_queue(parent, old, template);
        if (gang)
            json_set_text(template, "metadata.annotations." GANG_ANNOTATION, gang);
        else if (annotation_of(old, GANG_ANNOTATION))
            json_remove(template, "metadata.annotations." GANG_ANNOTATION);
    }
    for (size_t i = 0; paths[1] && i < TEMPLATES_MAX; i++)
        share_queue(json_map(parent, paths[i]), json_map(parent, paths[1 - i]));
    TEMPLATES_EACH (template, kind, parent) {
        json_object *before = json_map(old, *template_path);

        is_changed |= !before || differ_beyond_stamp(template, before);
    }
    TEMPLATES_EACH (template, kind, parent) {
        if (!is_changed)
            stamp_copy(template, json_map(old, *template_path));
        else if (routing_wants_pod(routing, template))
            stamp_write(template, json_map(request, "userInfo"));
        else
            stamp_remove(template);
    }
}

/* Its Jobs run as whoever last changed their template. */
void mutate_cronjob(const struct routing *routing, json_object *request, json_object *cronjob)
{
    json_object *template = json_map(cronjob, "spec.jobTemplate");
    json_object *before = json_map(request, "oldObject.spec.jobTemplate");

    if (!template)
        return;
    hand_down_queue(cronjob, json_map(request, "oldObject"), template);
    if (before && !differ_beyond_stamp(template, before))
        stamp_copy(template, before);
    else if (names_a_queue(template) ||
             routing_wants_pod(routing, json_map(template, "spec.template")))
        stamp_write(template, json_map(request, "userInfo"));
    else
        stamp_remove(template);
}

void hand_down_from_job(const struct routing *routing, json_object *job)
{
    json_object *template = json_map(job, "spec.template");

    if (!template)
        return;
    hand_down_queue(job, NULL, template);
    if (!routing_wants_pod(routing, template))
        stamp_remove(job);
    stamp_copy(template, job);
}
