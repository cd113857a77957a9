/* job.c - jobs that wait suspended, with no pods, and are unsuspended on admission. Their
 * pods are born gated, and each is pinned and ungated as the core gives it a node. */
#include <string.h>

#include "base/atom.h"
#include "base/text.h"
#include "kube/mirror.h"
#include "launch/gated/group.h"
#include "net/timestamp.h"
#include "workload/record.h"
#include "workload/scope.h"
#include "workload/shapes.h"

struct suspended {
    json_object *object; /* the last valid version, which the outline borrows from */
    struct outline outline;
    int64_t generation;
    struct shape_use *shapes; /* by set */
    const char *problem;      /* an atom: why there is no valid version */
    const char *queue;        /* an atom: where the annotation says that it is admitted */
    const char *suspend_path;
    uint32_t started_with; /* the minimum of an elastic job when it was admitted; 0 if unknown */
};

/* Leaves out what names the job, so that jobs with equal templates share a dry run. */
static json_object *build_probe(const struct shape_use *use)
{
    static const char *const own_labels[] = {"job-name", "controller-uid",
                                             "batch.kubernetes.io/job-name",
                                             "batch.kubernetes.io/controller-uid"};
    const struct group *group = use->owner;
    const struct suspended *job = group->state;
    json_object *pod = json_copy(job->outline.sets.items[use->role].template);
    json_object *labels = json_map(pod, "metadata.labels");
    bool selects_by_label = strstr(json_dump(pod, NULL), "atchLabelKeys\"");

    for (size_t i = 0; labels && !selects_by_label && i < ARRAY_LEN(own_labels); i++)
        json_object_object_del(labels, own_labels[i]);
    json_remove(pod, "metadata.name");
    json_set_text(pod, "apiVersion", "v1");
    json_set_text(pod, "kind", "Pod");
    json_set_text(pod, "metadata.generateName", "probe-");
    json_set_text(pod, "metadata.namespace", group->namespace);
    return pod;
}

static void shape_answered(const struct shape_use *use, bool changed)
{
    struct group *group = use->owner;

    if (changed || group->phase == GANG_LAUNCHING)
        group_touch(group);
}

const struct shape_client suspended_shape_client = {build_probe, shape_answered};

static void release_shapes(struct shape_use *uses, size_t count)
{
    for (size_t i = 0; uses && i < count; i++)
        shape_use_release(&uses[i]);
    free(uses);
}

static void look_up_shapes(struct group *group)
{
    struct suspended *job = group->state;

    job->shapes = xcalloc(job->outline.sets.len + 1, sizeof(*job->shapes));
    for (size_t i = 0; i < job->outline.sets.len; i++) {
        job->shapes[i] = (struct shape_use){.owner = group, .role = (int)i};

        json_object *probe = build_probe(&job->shapes[i]);

        shape_cache_use(group->controller->shapes, &job->shapes[i], probe);
        json_free(probe);
    }
}

static void clear(struct group *group)
{
    struct suspended *job = group->state;

    release_shapes(job->shapes, job->outline.sets.len);
    outline_clear(&job->outline);
    json_free(job->object);
    atom_release(job->problem);
    atom_release(job->queue);
    *job = (struct suspended){0};
    group->outcome.reason = group->outcome.message = NULL;
}

static void take_outline(struct group *group, struct outline *outline)
{
    struct suspended *job = group->state;
    struct suspended old = *job;

    job->outline = *outline;
    job->object = json_hold(group->object);
    job->generation = json_int(group->object, "metadata.generation", 0);
    job_request_clear(&group->request);
    group->request = job->outline.request;
    job->outline.request = (struct job_request){0};
    /* The new uses are taken first, so that an entry that both have is not asked for again. */
    if (outline->end || !old.shapes || job->generation != old.generation) {
        job->shapes = NULL;
        if (!outline->end)
            look_up_shapes(group);
        release_shapes(old.shapes, old.outline.sets.len);
    }
    outline_clear(&old.outline);
    json_free(old.object);

    group->stops_itself = outline->may_suspend;
    group->outcome.failed = outline->failed;
    group->outcome.reason = json_text(outline->end, "reason");
    group->outcome.message = json_text(outline->end, "message");
    group->outcome.finished_at = timestamp_parse(json_text(outline->end, "lastTransitionTime"), 0);
}

static void read_object(struct group *group)
{
    struct suspended *job = group->state;
    struct job_record state = {0};
    struct outline outline;
    struct error err;
    bool valid = outline_read(&outline, group->kind, group->object, &err);

    job->suspend_path = outline.suspend_path;
    job_record_read(&state, group->object, NULL);
    atom_replace(&job->queue, state.queue);
    job_record_clear(&state);
    atom_replace(&job->problem, valid ? NULL : err.text);
    if (!valid)
        group_complain(group, "InvalidJob", &err);
    /* A job that runs goes on as it was, and still ends. */
    if (valid || outline.end)
        take_outline(group, &outline);
    else
        outline_clear(&outline);
}

static bool is_suspended(const struct group *group)
{
    const struct suspended *job = group->state;

    return job->suspend_path && json_flag(group->object, job->suspend_path, false);
}

/* Under Kueue, a job that is created suspended waits for admission too. */
static bool is_held(const struct group *group)
{
    return annotation_of(group->object, HELD_KEY) ||
           (group->request.has_kueue_label && group->stops_itself &&
            json_int(group->object, "metadata.generation", 0) == 1);
}

struct workload_switch suspended_switch(const struct group *group)
{
    const struct suspended *job = group->state;

    return (struct workload_switch){job->suspend_path, false, HELD_KEY};
}

/* How many of the set's pods are to run at once from now on. */
static uint32_t members_of(const struct group *group, const struct pod_set *set)
{
    struct headcount count = group_count(group, set->name);
    int64_t succeeded = MAX(set->succeeded, count.succeeded);
    int64_t left = set->completions - succeeded;

    if (set->completions == UNTIL_ONE_SUCCEEDS)
        left = succeeded > 0 ? count.active : set->width;
    /* Which pods go when a job shrinks is for its controller to say. */
    return (uint32_t)MAX(MIN(set->width, left), count.bound);
}

void roles_from_sets(struct group *group, const struct outline *outline,
                     const struct pod_shape *const *shapes)
{
    VEC_EACH (role, &group->roles)
        role->count = 0;
    for (size_t i = 0; i < outline->sets.len; i++) {
        const struct pod_set *set = &outline->sets.items[i];
        struct group_role *role = role_declare(group, set->name, shapes[i], set->template);

        outline_add_labels(group->kind, group->name, set, &role->labels);
        role->count = members_of(group, set);
        role->required = (uint32_t)MIN(set->minimum, role->count);
        role->stage = set->stage;
    }
    GROUP_PODS_EACH(pod, group)
    atom_replace(&pod->role, pod->set);
}

/* Pods that were added must not count as lost members after a restart of muster. */
static void keep_elastic_minimum(struct group *group, struct group_role *role)
{
    struct suspended *job = group->state;
    uint32_t bound = group_count(group, NULL).bound;

    if (!job->started_with && bound > 0)
        job->started_with = bound;
    else if (!job->started_with || (bound == 0 && !group_is_admitted(group)))
        job->started_with = role->required;
    role->required = MIN(role->required, job->started_with);
}

static bool plan_roles(struct group *group, struct gang_spec *gang, struct error *why)
{
    struct suspended *job = group->state;
    const struct pod_shape **shapes = xcalloc(job->outline.sets.len + 1, sizeof(*shapes));
    bool ready = true;

    for (size_t i = 0; job->shapes && i < job->outline.sets.len; i++) {
        const struct role_shape *shape = shape_use_get(&job->shapes[i]);
        const char *name = job->outline.sets.items[i].name;

        shapes[i] = shape->shape;
        if (i == 0 || shape->priority > gang->priority) {
            gang->priority = shape->priority;
            gang->never_preempts = shape->never_preempts;
        }
        if (shape->state == SHAPE_ASKED)
            ready = error_set(why, "its %s pods are being checked with the API server", name);
        else if (shape->state != SHAPE_KNOWN && shape->state != SHAPE_GUESSED)
            ready = error_set(why, "its %s pods cannot be created: %s", name, shape->problem);
    }
    /* A job that has ended is still shown with the members that it had. */
    if (!job->outline.end || group->roles.len == 0)
        roles_from_sets(group, &job->outline, shapes);
    if (job->outline.elastic && group->roles.len > 0)
        keep_elastic_minimum(group, group->roles.items);
    free((void *)shapes);
    return ready;
}

static bool plan(struct group *group, struct gang_spec *gang, struct error *why)
{
    struct suspended *job = group->state;

    group->pins = true;
    if (!group->object) {
        gang->intent = GANG_FINISH;
        return true;
    }
    if (group->object_changed)
        read_object(group);

    bool ready = plan_roles(group, gang, why) && plan_priority(group, gang, why);

    group->is_stopping = is_suspended(group);
    gang->pods_come_later = group->stops_itself && !scope_observes(group->controller->link.scope);
    if (job->outline.end || json_at(group->object, "metadata.deletionTimestamp"))
        gang->intent = GANG_FINISH;
    else if (is_suspended(group) && !is_held(group))
        gang->intent = GANG_PAUSE;
    gang->memory.admitted = job->queue && !is_suspended(group);
    gang->memory.queue = gang->memory.admitted ? job->queue : NULL;
    return job->problem ? error_set(why, "%s", job->problem) : ready;
}

static bool shapes_are_confirmed(struct group *group, int64_t admitted_at)
{
    struct suspended *job = group->state;
    bool confirmed = true;

    for (size_t i = 0; job->shapes && i < job->outline.sets.len; i++)
        confirmed &= shape_use_confirm(&job->shapes[i], admitted_at);
    return confirmed;
}

/* `queue` is where the job is admitted, or NULL. */
static void write_handshake(struct group *group, const char *queue, bool hold)
{
    const struct suspended *job = group->state;
    char *state = queue ? job_record_text(&(struct job_record){.queue = queue}, group->uid) : NULL;
    json_object *patch = json_object_new_object();

    json_set_text(patch, "metadata.annotations." RECORD_KEY, state);
    json_set_text(patch, "metadata.annotations." HELD_KEY, hold ? "true" : NULL);
    if (group->stops_itself && (queue || hold))
        json_set_flag(patch, job->suspend_path, hold);
    group_patch(group, false, patch);
    free(state);
}

static void act(struct group *group, const struct gang_status *status)
{
    const struct suspended *job = group->state;
    bool suspended = is_suspended(group);

    if (!group->object || status->phase == GANG_FINISHED)
        return;
    if (status_is_admitted(status)) {
        if (suspended ? is_held(group) && shapes_are_confirmed(group, status->admitted_at)
                      : !job->queue && status->queue)
            write_handshake(group, status->queue, false);
    } else if (status->phase == GANG_WAITING && !suspended && group->stops_itself) {
        /* A job that is being looked at for the first time may well fit. */
        if (job->queue || group->said)
            write_handshake(group, NULL, true);
    } else if (job->queue) {
        write_handshake(group, NULL, annotation_of(group->object, HELD_KEY));
    }
}

const struct style job_style = {
    .plan = plan,
    .act = act,
    .clear = clear,
    .state_size = sizeof(struct suspended),
};
