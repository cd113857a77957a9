#include "fleet/view.h"

#include "base/duration.h"
#include "base/text.h"
#include "config/queues.h"
#include "fleet/objects.h"
#include "kube/driver.h"
#include "kube/mirror/mirror.h"
#include "kube/queues/queue_backup.h"
#include "launch/gated/shadow.h"
#include "launch/own/shadow.h"
#include "workload/job_mark.h"
#include "workload/record.h"

/* The member's own core keeps its deadlines, and this one sees what comes of them. */
#define NO_DEADLINE (HOUR_MS * 24 * 365 * 10)

/* How long a guest goes by the object that its pods are foreseen from, or by the lack of it. */
#define SOURCE_MS (5 * MINUTE_MS)
#define NO_SOURCE_MS (5 * SECOND_MS)

static void set_queues(struct member_view *view, struct queue_config *config)
{
    config->preemption_enabled = config->quota_preemption_enabled = false;
    sched_set_queues(driver_change(view->link.driver), config);
}

/* A member keeps the queue file in force in this ConfigMap, wherever it read it from. */
static void on_queues(void *context, json_object *configmap)
{
    struct member_view *view = context;
    const char *text = json_key_text(json_map(configmap, "data"), QUEUES_KEY);
    struct queue_config *config =
        text ? queues_parse(text, strlen(text), NULL, &view->queues_problem)
             : queue_config_create_default();

    if (!config) {
        error_wrap(&view->queues_problem, "the hub cannot read its queue file");
        return;
    }
    view->queues_problem.text[0] = '\0';
    set_queues(view, config);
}

static void on_queues_deleted(void *context, const struct object_ref *ref)
{
    (void)ref;
    on_queues(context, NULL);
}

static void on_queues_synced(void *context)
{
    driver_release(((struct member_view *)context)->link.driver);
}

static void watch_queues(struct member_view *view)
{
    char *path = xasprintf("/api/v1/namespaces/%s/configmaps", view->member->namespace);
    const struct informer_spec spec = {
        .path = path,
        .field_selector = "metadata.name=" QUEUE_BACKUP_NAME,
        .changed = on_queues,
        .deleted = on_queues_deleted,
        .synced = on_queues_synced,
        .context = view,
    };

    driver_hold(view->link.driver);
    on_queues(view, NULL);
    view->queues = informer_create(view->link.client, &spec);
    free(path);
}

static void copy_destroy(void *value)
{
    struct copy *copy = value;

    if (!copy)
        return;
    list_remove(&copy->suspect);
    json_free(copy->object);
    free(copy);
}

static void on_job_deleted(void *context, const struct kind *kind, const struct object_ref *ref)
{
    struct member_view *view = context;
    struct job_key key = job_key(kind, ref->namespace, ref->name);
    struct hub_job *job = strmap_get(&view->member->fleet->jobs, key.text);

    copy_destroy(strmap_remove(&view->copies, key.text));
    if (job)
        hub_job_wake(job);
}

static void on_job(void *context, const struct kind *kind, json_object *object)
{
    struct member_view *view = context;
    struct object_ref ref = object_ref_of(object);
    struct job_key key = job_key(kind, ref.namespace, ref.name);
    struct origin origin;

    on_job_deleted(view, kind, &ref);
    gated_shadow_follow(view->shadow->gated, kind, object);
    if (!origin_read(&origin, object) || !text_equal(origin.hub, view->member->fleet->id))
        return;

    struct copy *copy = xcalloc(1, sizeof(*copy));

    copy->kind = kind_variant_for(kind, object);
    copy->object = kind->recipe ? object_outline(object) : json_hold(object);
    copy->end = job_end_of(copy->kind, object);
    copy->origin = origin;
    strmap_put(&view->copies, key.text, copy);
    list_append(&view->suspects, &copy->suspect);
}

struct member_view *view_create(struct fleet_member *member)
{
    struct member_view *view = xcalloc(1, sizeof(*view));
    struct cluster_link *link = &view->link;
    struct sched_options sched = sched_default_options();
    struct job_options jobs = job_default_options();

    sched.launch_timeout = sched.replace_timeout = NO_DEADLINE;
    jobs.shadow = true;
    view->member = member;
    link->client = member->reader;
    link->driver = driver_create(member->fleet->loop, &sched);
    link->mirror = mirror_create(link->client, link->driver);
    view->shadow = launcher_create(link, &jobs,
                                   &(struct routing){.scheduler_name = jobs.build.scheduler_name});
    watch_queues(view);
    follow_dispatched_kinds(view->shadow->shared.watch,
                            &(struct workload_listener){on_job, on_job_deleted, view});
    return view;
}

void view_destroy(struct member_view *view)
{
    if (!view)
        return;
    kube_calls_cancel(&view->calls);
    STRMAP_EACH (each, &view->guests)
        view_drop_guest(view, each.key);
    strmap_clear(&view->copies, copy_destroy);
    informer_destroy(view->queues);
    launcher_destroy(view->shadow);
    mirror_destroy(view->link.mirror);
    driver_destroy(view->link.driver);
    free(view);
}

bool view_is_loaded(const struct member_view *view)
{
    return driver_is_deciding(view->link.driver);
}

const char *view_problem(const struct member_view *view)
{
    const char *problem = mirror_problem(view->link.mirror);

    if (!problem)
        problem = workload_watch_problem(view->shadow->shared.watch);
    return problem ? problem : informer_problem(view->queues);
}

bool origin_matches(const struct origin *origin, const char *copy_uid, const char *job_uid,
                    const struct dispatch_record *record)
{
    return record->member[0] && text_equal(origin->uid, job_uid) &&
           origin->ticket == record->ticket &&
           (!record->copy[0] || text_equal(record->copy, copy_uid));
}

struct copy *view_find_copy(const struct member_view *view, const struct hub_job *job)
{
    struct copy *copy = strmap_get(&view->copies, job->key);

    if (copy &&
        origin_matches(&copy->origin, object_ref_of(copy->object).uid, job->spec.uid, &job->record))
        return copy;
    return NULL;
}

bool view_counts_copy(const struct member_view *view, const struct copy *copy)
{
    if (copy->kind->recipe)
        return shadow_counts_job(view->shadow->own, object_ref_of(copy->object).uid);
    return gated_shadow_counts_job(view->shadow->gated, copy->kind, copy->object);
}

uint32_t view_bound_pods(const struct member_view *view, const struct copy *copy)
{
    return gated_shadow_bound_pods(view->shadow->gated, copy->kind, copy->object);
}

static bool is_recorded_as_admitted(json_object *copy)
{
    struct job_record record = {0};

    job_record_read(&record, copy, NULL);

    bool admitted = record.gang.admitted || record.gang.admitted_at;

    job_record_clear(&record);
    return admitted;
}

bool view_has_admitted(const struct member_view *view, const struct copy *copy)
{
    json_object *status = json_map(copy->object, "status");

    if (copy->end.is_over)
        return true;
    /* The member's muster does not queue this kind, so its operator runs the copy at once. */
    if (kind_has_marks(copy->kind) && !job_is_marked(copy->kind, copy->object))
        return !json_flag(copy->object, copy->kind->suspend_path, false);
    if (!copy->kind->recipe)
        return is_recorded_as_admitted(copy->object) || view_bound_pods(view, copy) > 0;
    /* A job that has been preempted since keeps its Running condition, as false. */
    return status_holding(status, "Admitted") ||
           json_find(json_array(status, "conditions"), "type", "Running") ||
           shadow_has_live_pods(view->shadow->own, object_ref_of(copy->object).uid);
}

bool view_has_live_pods(const struct member_view *view, const struct hub_job *job)
{
    const struct job_spec *spec = &job->spec;

    if (spec->kind->recipe)
        return shadow_has_live_pods(view->shadow->own, job->record.copy);
    return gated_shadow_has_live_pods(view->shadow->gated, spec->kind, spec->namespace, spec->name);
}

void view_drop_guest(struct member_view *view, const char *key)
{
    struct guest *guest = strmap_remove(&view->guests, key);

    if (!guest)
        return;
    if (guest->holds_room)
        sched_drop_gang(driver_change(view->link.driver), guest->uid);
    proposal_destroy(guest->job);
    free(guest);
}

static bool is_current(const struct guest *guest, const struct hub_job *job)
{
    if (!text_equal(guest->digest, job->digest))
        return false;
    if (!job->spec.kind->part.kind || guest->holds_room)
        return true;
    return loop_now(job->fleet->loop) <
           guest->asked_at + (proposal_check(guest->job, NULL) ? SOURCE_MS : NO_SOURCE_MS);
}

struct guest *view_guest(struct member_view *view, const struct hub_job *job)
{
    struct guest *guest = strmap_get(&view->guests, job->key);

    if (guest && is_current(guest, job))
        return guest;
    view_drop_guest(view, job->key);
    if (!job->manifest)
        return NULL;

    json_object *manifest = json_parse(job->manifest, strlen(job->manifest), NULL);

    json_set_text(manifest, "metadata.name", job->spec.name);
    json_set_text(manifest, "metadata.uid", job->spec.uid);

    struct proposal *made = proposal_create(view->shadow, job->spec.kind, manifest, NULL);

    json_free(manifest);
    if (!made)
        return NULL;
    guest = xcalloc(1, sizeof(*guest));
    guest->job = made;
    guest->asked_at = loop_now(job->fleet->loop);
    SET_FIELD(guest->digest, job->digest);
    SET_FIELD(guest->uid, job->spec.uid);
    strmap_put(&view->guests, job->key, guest);
    return guest;
}

void view_hold_room(struct member_view *view, const struct hub_job *job)
{
    struct guest *guest = view_guest(view, job);

    if (!guest || guest->holds_room)
        return;

    struct gang_spec *gang = proposal_gang(guest->job);
    bool has_shapes = true;

    if (gang->role_count == 0)
        return;
    /* After a restart the dry runs are unanswered, and the templates are the best there is. */
    for (size_t i = 0; i < gang->role_count; i++)
        has_shapes &= gang->roles[i].shape != NULL;
    if (has_shapes)
        gang->not_ready = NULL;
    sched_put_gang(driver_change(view->link.driver), gang);
    guest->holds_room = true;
    driver_settle(view->link.driver);
}
