#include "launch/gated/replicas/trial.h"

#include "kinds/leader_worker_set.h"
#include "launch/gated/replicas/volumes.h"
#include "launch/gated/styles/job.h"
#include "workload/replication.h"

static void make_like_its_pods(const struct routing *routing, json_object *parent,
                               json_object *template)
{
    const char *topology = annotation_of(parent, LWS_KEY("exclusive-topology"));

    routing_take(routing, template);
    /* A stamp is believed by its age. */
    json_set_text(template, "metadata.creationTimestamp",
                  json_text(parent, "metadata.creationTimestamp"));
    if (topology)
        lws_make_exclusive(template, topology, LWS_KEY("group-key"), object_ref_of(parent).uid);
}

struct group *parent_propose(struct gated_controller *controller, const struct kind *kind,
                             json_object *parent, bool *never_borrows, struct error *err)
{
    const struct routing *routing = &controller->routing;
    bool is_routed = false;

    TEMPLATES_EACH (template, kind, parent) {
        if (!routing_wants_pod(routing, template))
            continue;
        is_routed = true;
        *never_borrows |= !routing_is_asked_for(routing, template);
        make_like_its_pods(routing, parent, template);
        add_claimed_volumes(controller->link.mirror, parent, NULL, template);
    }
    if (is_routed)
        return group_propose(controller, kind->replication->as_job, parent, err);
    error_set(err, "muster queues a %s only if it names a queue or its pods ask for an accelerator",
              kind->name);
    return NULL;
}
