#include "workload/replication.h"

#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "workload/outline.h"
#include "workload/routing.h"

const char *apps_controller_name(json_object *pod, const char *kind_name)
{
    json_object *owner = controller_ref(pod);

    return json_text_is(owner, "kind", kind_name) &&
                   text_starts_with(json_text_or_empty(owner, "apiVersion"), "apps/")
               ? json_text(owner, "name")
               : NULL;
}

int64_t ordinal_in(const char *name, const char *prefix)
{
    int64_t ordinal = NO_ORDINAL;

    if (!name || !prefix || !text_starts_with(name, prefix) || name[strlen(prefix)] != '-' ||
        !text_to_int(name + strlen(prefix) + 1, &ordinal))
        return NO_ORDINAL;
    return ordinal >= 0 && ordinal <= INT32_MAX ? ordinal : NO_ORDINAL;
}

bool replica_id_set(struct replica_id *id, const char *parent, size_t parent_len, int64_t ordinal)
{
    if (parent_len == 0 || parent_len > OBJECT_NAME_MAX)
        return false;
    memcpy(id->parent, parent, parent_len);
    id->parent[parent_len] = '\0';
    id->ordinal = ordinal;
    return true;
}

int64_t replicas_wanted(json_object *parent)
{
    return MIN(MAX(json_int(parent, "spec.replicas", 1), 0), INT32_MAX);
}

bool ordinal_is_wanted(json_object *parent, int64_t ordinal)
{
    int64_t first = MAX(json_int(parent, "spec.ordinals.start", 0), 0);

    return ordinal >= first && ordinal - first < replicas_wanted(parent);
}

/* The counts agree once the last new pod is made, though it may never be placed. */
bool update_is_under_way(json_object *parent)
{
    json_object *status = json_map(parent, "status");
    const char *progress =
        json_text(json_find(json_array(status, "conditions"), "type", "Progressing"), "reason");

    if (json_int(status, "updatedReplicas", 0) < json_int(status, "replicas", 0))
        return true;
    if (json_text_is(parent, "spec.updateStrategy.type", "RollingUpdate"))
        return !text_equal(json_text(status, "currentRevision"),
                           json_text(status, "updateRevision"));
    return progress && !text_equal(progress, "NewReplicaSetAvailable");
}

/* A number, or a percentage of the replicas, in hundredths of a replica. */
static int64_t hundredths_at(json_object *strategy, const char *key, int64_t replicas)
{
    const char *percent = json_text(strategy, key);

    if (percent)
        return MIN(MAX(strtoll(percent, NULL, 10), 0), INT32_MAX) * replicas;
    return MIN(MAX(json_int(strategy, key, 1), 0), INT32_MAX) * 100;
}

/* maxUnavailable is rounded down and maxSurge up. If both come to 0, one replica may stop. */
const char *update_obstacle(const struct kind *kind, json_object *parent)
{
    const char *path = kind->replication->rolling_update_path;
    json_object *strategy = path ? json_map(parent, path) : NULL;
    int64_t replicas = replicas_wanted(parent);
    int64_t updated = json_int(parent, "status.updatedReplicas", 0);
    int64_t surge = (hundredths_at(strategy, "maxSurge", replicas) + 99) / 100;

    if (!strategy || surge == 0 || updated >= json_int(parent, "status.replicas", 0))
        return NULL;
    /* The StatefulSet of leaders waits for its last pod before it replaces any other. */
    if (kind->replication->has_leaders && updated <= surge)
        return "Its rolling update waits for this: no old group stops before those that maxSurge "
               "adds are ready. Set maxSurge to 0, and maxUnavailable to 1 or more, to update it "
               "within the room that it has.";
    if (hundredths_at(strategy, "maxUnavailable", replicas) < 100)
        return "Its rolling update waits for this: maxUnavailable comes to 0, so no old replica "
               "stops first. Set maxUnavailable to 1 or more to update it within the room that "
               "it has.";
    return NULL;
}

bool replicas_are_a_gang(json_object *pod)
{
    const char *gang = annotation_of(pod, GANG_ANNOTATION);

    return annotation_of(pod, VOLCANO_MINIMUM_KEY) || (gang && !text_equal(gang, "false"));
}

bool replicas_read_minimum(json_object *pod, json_object *parent, int64_t *minimum,
                           struct error *err)
{
    const char *text = annotation_of(pod, VOLCANO_MINIMUM_KEY);
    const char *gang = annotation_of(pod, GANG_ANNOTATION);

    if (text || !gang)
        return (text && text_to_int(text, minimum) && *minimum >= 1 &&
                *minimum <= GANG_MEMBERS_MAX) ||
               error_set(err, "%s must be a number from 1 to %d, not \"%s\"", VOLCANO_MINIMUM_KEY,
                         GANG_MEMBERS_MAX, text ? text : "");
    if (!text_equal(gang, "true"))
        return error_set(err, GANG_ANNOTATION " must be \"true\" or \"false\", not \"%s\"", gang);
    *minimum = replicas_wanted(parent);
    return *minimum <= GANG_MEMBERS_MAX ||
           error_set(err, "a gang may have at most %d pods", GANG_MEMBERS_MAX);
}

bool replicas_read_as_job(const struct kind *kind, json_object *parent, struct outline *outline,
                          struct error *err)
{
    json_object *template = json_map(parent, "spec.template");
    int64_t replicas = replicas_wanted(parent);
    int64_t minimum = 1;

    (void)kind;
    outline->is_array = !replicas_are_a_gang(template);
    if (!outline->is_array && !replicas_read_minimum(template, parent, &minimum, err))
        return false;
    VEC_PUSH(&outline->sets, (struct pod_set){.name = DEFAULT_SET,
                                              .template = template,
                                              .width = replicas,
                                              .minimum = minimum,
                                              .completions = replicas});
    return job_request_read_plain(&outline->request, template, NULL, err);
}
