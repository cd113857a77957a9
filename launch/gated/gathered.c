#include "launch/gated/gathered.h"

#include "kinds/table.h"
#include "launch/gated/styles/job.h"
#include "workload/gathering.h"

/* The webhook has seen a bare pod already, but only the template of any other. */
static bool route(const struct routing *routing, json_object *manifest, struct pod_terms *terms)
{
    json_object *pod = manifest_pod(manifest);

    if (!routing_wants_pod(routing, pod))
        return false;
    terms->never_borrows |=
        annotation_of(pod, BY_DEFAULT_KEY) || !routing_is_asked_for(routing, pod);
    terms->is_endless &= kind_of(manifest)->replication != NULL;
    routing_take(routing, pod);
    /* A stamp is believed by its age. */
    if (pod != manifest)
        json_set_text(pod, "metadata.creationTimestamp",
                      json_text(manifest, "metadata.creationTimestamp"));
    return true;
}

struct group *gathered_propose(struct gated_controller *controller, const struct kind *kind,
                               json_object *object, struct pod_terms *terms, struct error *err)
{
    json_object *routed = json_object_new_array();
    json_object *stray = NULL;

    terms->is_endless = true;
    JSON_EACH (source, json_array(object, SOURCES_KEY)) {
        json_object *manifest = json_map(source.value, "manifest");

        if (route(&controller->routing, manifest, terms))
            json_push(routed, json_hold(source.value));
        else if (!stray)
            stray = json_hold(manifest);
    }
    json_set(object, SOURCES_KEY, routed);

    struct group *group = group_propose(controller, kind->gathering->as_job, object, err);

    if (!group && stray)
        error_wrap(err, "%s %s has no GPUs and no queue label, so it goes to another scheduler",
                   json_text(stray, "kind"), json_text_or_empty(stray, "metadata.name"));
    json_free(stray);
    return group;
}
