/* job.c - jobs that wait suspended, with no pods, and are unsuspended on admission. Their
 * pods are born gated, and each is pinned and ungated as the core gives it a node. */
#include <string.h>

#include "base/atom.h"
#include "base/text.h"
#include "launch/gated/act.h"
#include "launch/gated/evict.h"
#include "launch/gated/interruptions.h"
#include "launch/gated/memory.h"
#include "launch/gated/parts.h"
#include "launch/gated/roles.h"
#include "launch/gated/styles/job.h"
#include "launch/gated/styles/job_roles.h"
#include "launch/gated/styles/job_stop.h"
#include "launch/gated/submit.h"
#include "net/timestamp.h"
#include "workload/last_valid.h"
#include "workload/object.h"
#include "workload/reapply.h"
#include "workload/record.h"
#include "workload/scope.h"
#include "workload/shapes.h"
#include "workload/stamp.h"
#include "workload/template.h"

#define ALLOWANCE_DOUBLINGS_MAX 4U

struct held_job {
    json_object *object; /* the last valid version, which the outline borrows from */
    struct outline outline;
    int64_t generation;
    struct shape_uses shapes; /* by set; none once it has ended */
    const char *problem;      /* an atom: why there is no valid version */
    bool is_recorded;         /* the record has `object` as the last valid version */
    uint32_t started_with;    /* the minimum of an elastic job when it was admitted; 0 if unknown */
    bool has_remains;         /* it has ended or is being deleted, and yet pods of it run */
    int64_t stop_by;          /* see job_stop.h */
};

/* Leaves out what names the job, so that jobs with equal templates share a dry run. */
static json_object *build_probe(const struct shape_use *use)
{
    static const char *const own_labels[] = {"job-name", "controller-uid",
                                             "batch.kubernetes.io/job-name",
                                             "batch.kubernetes.io/controller-uid"};
    const struct group *group = use->owner;
    const struct held_job *job = group->state;
    json_object *pod = json_copy(job->outline.sets.items[use->role].template);
    json_object *labels = json_map(pod, "metadata.labels");
    bool selects_by_label = strstr(json_dump(pod, NULL), "atchLabelKeys\"");

    for (size_t i = 0; labels && !selects_by_label && i < ARRAY_LEN(own_labels); i++)
        json_object_object_del(labels, own_labels[i]);
    template_make_probe(pod, group->namespace);
    return pod;
}

static void shape_answered(const struct shape_use *use, bool changed)
{
    struct group *group = use->owner;

    if (changed || group->phase == GANG_LAUNCHING)
        group_touch(group);
}

static const struct shape_client shape_client = {build_probe, shape_answered};

static void release_shapes(struct shape_uses shapes)
{
    shape_uses_release(shapes);
    free(shapes.items);
}

static void look_up_shapes(struct group *group)
{
    struct held_job *job = group->state;
    size_t count = job->outline.sets.len;

    job->shapes = (struct shape_uses){xcalloc(count + 1, sizeof(struct shape_use)), count};
    for (size_t i = 0; i < count; i++) {
        struct shape_use *use = &job->shapes.items[i];

        *use = (struct shape_use){.client = &shape_client, .owner = group, .role = (int)i};

        json_object *probe = build_probe(use);

        shape_cache_use(group->controller->shared->shapes, use, probe);
        json_free(probe);
    }
}

struct shape_uses group_shapes(const struct group *group)
{
    return ((const struct held_job *)group->state)->shapes;
}

json_object *group_probe(const struct group *group)
{
    struct shape_uses shapes = group_shapes(group);

    return shapes.len ? build_probe(shapes.items) : NULL;
}

json_object *group_template(const struct group *group, const char *set)
{
    VEC_EACH (each, &((const struct held_job *)group->state)->outline.sets) {
        if (text_equal(each->name, set))
            return each->template;
    }
    return NULL;
}

bool group_check_templates(const struct group *group, struct error *err)
{
    const struct held_job *job = group->state;

    for (size_t i = 0; i < job->shapes.len; i++) {
        const struct role_shape *shape = shape_use_get(&job->shapes.items[i]);

        if (shape->state == SHAPE_INVALID)
            return error_set(err, "the template of the %s pods: %s",
                             job->outline.sets.items[i].name, shape->problem);
    }
    return true;
}

static void clear(struct group *group)
{
    struct held_job *job = group->state;

    release_shapes(job->shapes);
    outline_clear(&job->outline);
    json_free(job->object);
    atom_release(job->problem);
    *job = (struct held_job){0};
    group->outcome.reason = group->outcome.message = NULL;
}

static int64_t total_minimum(const struct outline *outline)
{
    int64_t total = 0;

    VEC_EACH (set, &outline->sets)
        total += set->minimum;
    return total;
}

static bool parts_differ(const struct outline *outline, const struct outline *other)
{
    return outline->part != other->part &&
           !json_object_equal(json_map(outline->part, "spec"), json_map(other->part, "spec"));
}

static void take_outline(struct group *group, struct outline *outline, json_object *object)
{
    struct held_job *job = group->state;
    struct held_job old = *job;

    job->outline = *outline;
    job->object = json_hold(object);
    job->is_recorded = false;
    job->generation = json_int(group->object, "metadata.generation", 0);
    job_request_clear(&group->request);
    group->request = job->outline.request;
    job->outline.request = (struct job_request){0};
    /* The new uses are taken first, so that an entry that both have is not asked for again. */
    if (outline->end || !old.shapes.items || job->generation != old.generation ||
        outline->sets.len != old.shapes.len || parts_differ(outline, &old.outline)) {
        job->shapes = (struct shape_uses){0};
        if (!outline->end)
            look_up_shapes(group);
        release_shapes(old.shapes);
    }
    /* A set that has shrunk may grow again before the next restart. */
    if (group->record.gang.admitted && !outline->end &&
        total_minimum(outline) < total_minimum(&old.outline))
        group_save_record(group);
    outline_clear(&old.outline);
    json_free(old.object);

    group->stops_itself = !outline->owner_suspends;
    group->has_own_end = outline->end != NULL;
    group->outcome.failed = outline->failed;
    group->outcome.reason = json_text(outline->end, "reason");
    group->outcome.message = json_text(outline->end, "message");
    group->outcome.finished_at = timestamp_parse(json_text(outline->end, "lastTransitionTime"), 0);
}

/* A part that has been deleted is made again as it was. */
static json_object *part_of(const struct group *group)
{
    const struct held_job *job = group->state;
    json_object *part = group->kind->part.kind && !group->is_proposal
                            ? parts_find(group->controller->parts, group->object)
                            : NULL;

    return part ? part : job->outline.part;
}

static bool read_outline(struct group *group, json_object *object, struct error *err)
{
    struct outline outline = {.part = json_hold(part_of(group)), .is_proposal = group->is_proposal};
    bool valid = outline_read_into(&outline, group->kind, object, err);

    if (valid || outline.end)
        take_outline(group, &outline, object);
    else
        outline_clear(&outline);
    return valid;
}

/* Leaves out what muster changes itself, so that releasing the job does not outdate the record. */
static const char *version_text(const struct group *group)
{
    const struct held_job *job = group->state;
    json_object *version = json_object_new_object();

    json_set(version, "metadata.labels", json_hold(json_map(job->object, "metadata.labels")));
    json_set(version, "metadata.annotations",
             json_copy(json_map(job->object, "metadata.annotations")));
    json_set(version, "spec", json_copy(json_map(job->object, "spec")));
    json_remove(version, group->kind->suspend_path);
    json_remove(version, "metadata.annotations." HELD_KEY);
    json_remove(version, "metadata.annotations." HANDSHAKE_KEY);

    const char *settings = job_settings_text(version);
    const char *text = last_valid_text(settings, json_dump(json_at(version, "spec"), NULL));

    atom_release(settings);
    json_free(version);
    return text;
}

/* An edit may come while muster is down, so an admitted job's version is recorded beforehand. */
static void keep_last_valid(struct group *group)
{
    struct held_job *job = group->state;
    bool admitted = group->record.gang.admitted;

    if (job->problem || (admitted && job->is_recorded))
        return;

    const char *text = admitted ? version_text(group) : NULL;

    if (text != group->record.last_valid)
        group_save_record(group);
    atom_release(group->record.last_valid);
    group->record.last_valid = text;
    job->is_recorded = admitted;
}

/* A job that runs goes on as it was, and still ends. */
static void read_last_valid(struct group *group)
{
    if (!group->record.last_valid)
        return;

    json_object *valid = last_valid_restore(group->object, group->record.last_valid);

    read_outline(group, valid, NULL);
    json_free(valid);
}

static void read_object(struct group *group)
{
    struct held_job *job = group->state;
    bool has_record = annotation_of(group->object, RECORD_KEY) != NULL;
    struct error err;
    bool valid = read_outline(group, group->object, &err);

    /* Replacing the whole object takes its annotations away, where nothing guards them. */
    if (group->has_record && !has_record)
        group_save_record(group);
    group->has_record = has_record;
    atom_replace(&job->problem, valid ? NULL : err.text);
    if (valid)
        return;
    group_complain(group, "InvalidJob", &err);
    read_last_valid(group);
}

static bool is_suspended(const struct group *group)
{
    return json_flag(group->object, group->kind->suspend_path, false);
}

/* Under Kueue, a job that is created suspended waits for admission too. Once the webhook or muster
 * has marked it, HELD_KEY alone says so, since its owner pauses it by removing that. */
static bool is_unmarked_handshake(const struct group *group)
{
    return group->request.has_kueue_label && group->stops_itself && is_suspended(group) &&
           json_int(group->object, "metadata.generation", 0) == 1 &&
           !annotation_of(group->object, STAMP_USER_KEY) &&
           !annotation_of(group->object, HANDSHAKE_KEY);
}

static bool is_held(const struct group *group)
{
    return annotation_of(group->object, HELD_KEY) || is_unmarked_handshake(group);
}

/* Pods that are added to an elastic job are beyond its minimum. */
static void keep_elastic_minimum(struct group *group, struct group_role *role)
{
    struct held_job *job = group->state;
    uint32_t bound = group_count(group, NULL).bound;

    if (!job->started_with && record_is_open(&group->record))
        job->started_with = role_sizes_get(&group->record.gang.sizes, role->name);
    if (!job->started_with && bound > 0)
        job->started_with = bound;
    else if (!job->started_with || (bound == 0 && !group->record.gang.admitted))
        job->started_with = role->required;
    role->required = MIN(role->required, job->started_with);
}

static bool is_over(const struct group *group)
{
    return ((const struct held_job *)group->state)->outline.end ||
           object_is_deleting(group->object);
}

/* The pods of a finished gang cannot be preempted, and a RayJob may keep its cluster for ever. So
 * such a job runs until they stop. */
static void choose_roles(struct group *group)
{
    struct held_job *job = group->state;
    bool had_remains = job->has_remains;

    job->has_remains =
        kind_has_marks(group->kind) && is_over(group) && group_count(group, NULL).bound > 0;
    group->request.runs_once &= !job->has_remains;
    /* A job that has ended is still shown with the members that it had. */
    if (job->has_remains)
        roles_from_remains(group);
    else if (!job->outline.end || group->roles.len == 0 || had_remains)
        roles_from_outline(group, &job->outline, job->shapes);
}

static bool plan_roles(struct group *group, struct gang_spec *gang, struct error *why)
{
    struct held_job *job = group->state;
    bool ready = true;

    shape_uses_set_priority(job->shapes, gang);
    for (size_t i = 0; i < job->shapes.len; i++)
        ready &= shape_use_is_ready(&job->shapes.items[i], job->outline.sets.items[i].name, why);
    if (group->kind->part.kind && !job->outline.part && !job->outline.end)
        ready =
            error_set(why, "its controller has not made its %s yet", group->kind->part.kind->name);
    choose_roles(group);
    /* An array that is scaled until all its pods could run at once does not turn into a gang. */
    group->record.is_array =
        job->outline.is_array || (group->record.is_array && group->record.gang.admitted);
    if (group->roles.len > 0 && (job->outline.elastic || group->record.is_array))
        keep_elastic_minimum(group, group->roles.items);
    else
        job->started_with = 0;
    return ready;
}

static bool plan(struct group *group, struct gang_spec *gang, struct error *why)
{
    struct held_job *job = group->state;

    group->pins = true;
    if (!group->object) {
        gang->intent = GANG_FINISH;
        return true;
    }
    if (group->object_changed)
        read_object(group);

    bool ready = plan_roles(group, gang, why);

    group->is_stopping = is_suspended(group);
    gang->is_array = group->record.is_array;
    if (job->outline.end)
        gang->outcome = job->outline.failed ? GANG_FAILED : GANG_SUCCEEDED;
    gang->pods_come_later = group->stops_itself && !scope_observes(group->controller->link.scope);
    gang->stores_requeues = gang->pods_come_later && !group->controller->is_shadow;
    if (is_over(group) && !job->has_remains)
        gang->intent = GANG_FINISH;
    else if (is_suspended(group) && !is_held(group))
        gang->intent = GANG_PAUSE;

    return job->problem ? error_set(why, "%s", job->problem) : ready;
}

static void set_hold(struct group *group, bool holds)
{
    json_object *patch = json_object_new_object();

    json_set_text(patch, "metadata.annotations." HELD_KEY, holds ? "true" : NULL);
    if (group->stops_itself) {
        json_set_flag(patch, group->kind->suspend_path, holds);
        kind_follow_suspension(group->kind, group->object, holds, patch);
    }
    if (is_unmarked_handshake(group))
        json_set_text(patch, "metadata.annotations." HANDSHAKE_KEY, "true");
    group_patch(group, false, patch);
}

/* The launch deadline counts from the first pod, if that comes within the kind's allowance. This
 * doubles with each failure, so that a start which is always slow is in the end waited for. */
static void allow_slow_start(struct group *group, const struct gang_status *status)
{
    if (!group->kind->start_allowance || status->phase != GANG_LAUNCHING)
        return;

    uint32_t doublings = MIN(group->record.gang.setbacks.failures, ALLOWANCE_DOUBLINGS_MAX);
    int64_t until = status->admitted_at + (group->kind->start_allowance << doublings);
    bool is_awaited = group_count(group, NULL).active == 0 && !timer_await(&group->timer, until);

    sched_defer_launch(driver_change(group->controller->link.driver), group->uid, is_awaited);
}

static void act(struct group *group, const struct gang_status *status)
{
    struct held_job *job = group->state;
    bool waits = status->phase == GANG_WAITING;
    /* A job that is being looked at for the first time may well fit, and then needs no write. */
    bool may_fit = waits && !group->said && !group->record.gang.setbacks.last && !group->has_record;

    /* No controller stops what an ended job has left. */
    if (job->has_remains)
        job->stop_by = group_now(group);
    if (kind_has_marks(group->kind))
        group_see_pods_out(group, status, &job->stop_by);
    if (!group->object || may_fit)
        return;
    allow_slow_start(group, status);
    keep_last_valid(group);
    if ((status->phase != GANG_FINISHED && group_meet_doom(group)) ||
        group_evicts_first(group, status))
        group_store_record(group);
    else if (waits && group->stops_itself && (!is_suspended(group) || is_unmarked_handshake(group)))
        set_hold(group, true);
    else if (!status_is_admitted(status) || !is_suspended(group))
        group_store_record(group);
    else if (is_held(group) && shape_uses_confirm(group_shapes(group), status->admitted_at))
        set_hold(group, false);
}

struct group *group_propose(struct gated_controller *controller, const struct kind *kind,
                            json_object *job, struct error *err)
{
    struct object_ref ref = object_ref_of(job);
    struct outline outline;
    bool valid = outline_read(&outline, kind, job, err);

    outline_clear(&outline);
    if (!valid)
        return NULL;

    struct group *group = group_create(controller, &job_style, kind, ref.namespace, ref.name);

    group->is_proposal = true;
    group->uid = atom_get(ref.uid);
    group->queued_at = group_now(group);
    group_take_object(group, job);
    return group;
}

void group_foresee(struct group *group, json_object *source)
{
    struct held_job *job = group->state;

    job->outline.part = group->kind->part.foresee(group->object, source);
    group->object_changed = true;
}

const struct style job_style = {
    .plan = plan,
    .act = act,
    .clear = clear,
    .state_size = sizeof(struct held_job),
};
