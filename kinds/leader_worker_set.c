#include "kinds/leader_worker_set.h"

#include <string.h>

#include "base/atom.h"
#include "base/error.h"
#include "base/text.h"
#include "kinds/table.h"
#include "kube/decode/decode.h"
#include "workload/outline.h"
#include "workload/replication.h"
#include "workload/template.h"

#define LEADER_PATH "spec.leaderWorkerTemplate.leaderTemplate"
#define WORKER_PATH "spec.leaderWorkerTemplate.workerTemplate"
#define SIZE_PATH "spec.leaderWorkerTemplate.size"

json_object *lws_leader_template(json_object *set)
{
    json_object *own = json_map(set, LEADER_PATH);

    return own ? own : lws_worker_template(set);
}

json_object *lws_worker_template(json_object *set)
{
    return json_map(set, WORKER_PATH);
}

static bool is_leader(json_object *pod)
{
    return text_equal(apps_controller_name(pod, "StatefulSet"), label_of(pod, LWS_KEY("name")));
}

int64_t lws_member_number(json_object *pod)
{
    if (is_leader(pod))
        return 0;
    return ordinal_in(json_text(pod, "metadata.name"), apps_controller_name(pod, "StatefulSet"));
}

/* Where the workers alone fill the subgroups, the leader is an extra. */
int64_t lws_subgroup_of(int64_t member, int64_t size, int64_t subgroup_size)
{
    return (size % subgroup_size == 0 ? member : MAX(member - 1, 0)) / subgroup_size;
}

void lws_make_exclusive(json_object *template, const char *topology, const char *key,
                        const char *value)
{
    template_keep_near(template, topology, key, value);
    template_keep_apart(template, topology, key, value);
}

/* By names, since the labels that number a pod come from a webhook that may run after muster's. */
static bool identify(json_object *pod, struct replica_id *id)
{
    const char *name = label_of(pod, LWS_KEY("name"));
    const char *owner = apps_controller_name(pod, "StatefulSet");

    if (!name || !owner)
        return false;

    int64_t group = ordinal_in(is_leader(pod) ? json_text(pod, "metadata.name") : owner, name);

    return group != NO_ORDINAL && (is_leader(pod) || lws_member_number(pod) > 0) &&
           replica_id_set(id, name, strlen(name), group);
}

static void add_set(struct outline *outline, const char *name, json_object *template, int64_t pods)
{
    VEC_PUSH(&outline->sets, (struct pod_set){.name = name,
                                              .template = template,
                                              .width = pods,
                                              .minimum = pods,
                                              .completions = pods});
}

static bool read_one_group(const struct kind *kind, json_object *set, struct outline *outline,
                           struct error *err)
{
    const char *topology = annotation_of(set, LWS_KEY("exclusive-topology"));
    int64_t size = json_int(set, SIZE_PATH, 1);
    struct wishes *wishes = &outline->request.wishes;

    (void)kind;
    if (size < 1 || size > GANG_MEMBERS_MAX)
        return error_set(err, SIZE_PATH ": must be from 1 to %d", GANG_MEMBERS_MAX);
    add_set(outline, LEADER_SET, lws_leader_template(set), 1);
    if (size > 1)
        add_set(outline, WORKER_SET, lws_worker_template(set), size - 1);

    bool valid = job_request_read_plain(&outline->request, lws_leader_template(set), NULL, err);

    wishes_clear(wishes);
    *wishes = (struct wishes){.required_topology = atom_get(topology),
                              .topology_group = atom_get(topology)};
    return valid;
}

static const struct kind as_job = {
    .name = "LeaderWorkerSet",
    .group = "leaderworkerset.x-k8s.io",
    .plural = "leaderworkersets",
    .versions = {"leaderworkerset.x-k8s.io/v1"},
    .read = read_one_group,
    .suspend_path = "spec.suspend",
    .pod_labels.job = LWS_KEY("name"),
};

static const struct replication replication = {
    .identify = identify,
    .templates = {LEADER_PATH, WORKER_PATH},
    .has_leaders = true,
    .rolling_update_path = "spec.rolloutStrategy.rollingUpdateConfiguration",
    .as_job = &as_job,
};

const struct kind leader_worker_set_kind = {
    .name = "LeaderWorkerSet",
    .group = "leaderworkerset.x-k8s.io",
    .plural = "leaderworkersets",
    .family = "Pod",
    .versions = {"leaderworkerset.x-k8s.io/v1"},
    .replication = &replication,
};
