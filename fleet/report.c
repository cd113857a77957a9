#include "fleet/report.h"

#include "base/text.h"
#include "fleet/objects.h"
#include "fleet/show.h"
#include "fleet/view.h"
#include "kinds/table.h"
#include "kube/driver.h"
#include "launch/gated/shadow.h"
#include "launch/launcher.h"
#include "sched/view.h"
#include "workload/job_mark.h"
#include "workload/record.h"

const char *const fleet_job_state_names[] = {
    [FLEET_JOB_UNREACHABLE] = UNREACHABLE_CONDITION,
    [FLEET_JOB_RUNNING] = "Running",
    [FLEET_JOB_LAUNCHING] = "Launching",
    [FLEET_JOB_WAITING] = "Waiting",
    [FLEET_JOB_SUSPENDED] = "Suspended",
    [FLEET_JOB_FAILED] = "Failed",
    [FLEET_JOB_SUCCEEDED] = "Succeeded",
    [FLEET_JOB_STATES] = NULL,
};

static const char *member_state(const struct fleet_member *member)
{
    if (member->health != MEMBER_READY)
        return member->health == MEMBER_UNHEALTHY ? "Unhealthy" : "Connecting";
    if (member->leaving)
        return "Leaving";
    /* It gets no job until then. */
    if (!object_is_guarded(member->secret))
        return "Connecting";
    return member->cordoned ? "Cordoned" : "Ready";
}

static void add_nodes(struct member_report *report, const struct cluster *cluster)
{
    report->has_nodes = true;
    report->nodes = cluster->present;
    resources_copy(&report->capacity, &cluster->allocatable);
    resources_copy(&report->used, &cluster->allocatable);
    VEC_EACH (node, &cluster->nodes) {
        if (*node && (*node)->present) {
            resources_subtract(&report->used, &(*node)->free);
            resources_subtract(&report->used, &(*node)->reserved);
        }
    }
}

static int compare_reports(const void *left, const void *right)
{
    return strcmp(((const struct member_report *)left)->name,
                  ((const struct member_report *)right)->name);
}

void fleet_each_member(const struct fleet *fleet,
                       void (*visit)(void *context, const struct member_report *member),
                       void *context)
{
    VEC(struct member_report) reports = {0};

    STRMAP_EACH (each, &fleet->members) {
        const struct fleet_member *member = each.value;
        struct member_report *report = VEC_ADD(&reports);

        report->name = member->name;
        report->state = member_state(member);
        report->message = member->health == MEMBER_UNHEALTHY ? member->problem.text : NULL;
        report->since = member->health_since;
        report->labels = &member->labels;
        if (member->health == MEMBER_READY)
            add_nodes(report, sched_cluster(driver_sched(member->view->link.driver)));
    }
    VEC_SORT(&reports, compare_reports);
    STRMAP_EACH (each, &fleet->jobs) {
        const struct hub_job *job = each.value;
        struct member_report *report =
            reports.items ? bsearch(&(struct member_report){.name = job->record.member},
                                    reports.items, reports.len, sizeof(*report), compare_reports)
                          : NULL;

        if (report && !hub_job_is_finished(job))
            report->jobs++;
    }
    VEC_EACH (report, &reports) {
        visit(context, report);
        resources_clear(&report->capacity);
        resources_clear(&report->used);
    }
    VEC_CLEAR(&reports);
}

static enum fleet_job_state job_state(const char *condition)
{
    if (text_equal(condition, "Admitted") || text_equal(condition, "Restarting"))
        return FLEET_JOB_LAUNCHING;
    for (enum fleet_job_state state = 0; state < FLEET_JOB_STATES; state++) {
        if (text_equal(condition, fleet_job_state_names[state]))
            return state;
    }
    return FLEET_JOB_WAITING;
}

static enum fleet_job_state gated_job_state(const struct hub_job *job, int64_t bound)
{
    if (job->end.is_over)
        return job->end.failed ? FLEET_JOB_FAILED : FLEET_JOB_SUCCEEDED;
    if (hub_job_is_placed(job) && text_equal(job->said_reason, UNREACHABLE_REASON))
        return FLEET_JOB_UNREACHABLE;
    if (job->spec.policy.suspend)
        return FLEET_JOB_SUSPENDED;
    if (job->said || !job->record.admitted)
        return FLEET_JOB_WAITING;
    return bound > 0 ? FLEET_JOB_RUNNING : FLEET_JOB_LAUNCHING;
}

static void describe_start(const struct member_view *view, const struct copy *copy,
                           struct job_report *report)
{
    const struct startup *startup =
        gated_shadow_startup(view->shadow->gated, copy->kind, copy->object);

    if (!startup || !startup->reason)
        return;
    report->state = startup->is_complete ? FLEET_JOB_RUNNING : FLEET_JOB_LAUNCHING;
    report->reason = startup->reason;
    report->message = startup->problem;
}

/* A copy whose kind cannot say that it has failed only stays suspended. */
static void describe_time_out(const struct copy *copy, struct job_report *report)
{
    struct job_record record = {0};

    job_record_read(&record, copy->object, NULL);
    if (record.doom && record.gang.time.expired) {
        report->state = FLEET_JOB_FAILED;
        report->reason = "OutOfTime";
        report->message = "it has used up its run-time limit";
    }
    job_record_clear(&record);
}

static void describe_state(const struct hub_job *job, struct job_report *report)
{
    json_object *last = status_last_condition(json_map(job->object, "status"));
    bool has_recipe = job->spec.kind->recipe != NULL;
    const struct fleet_member *member = has_recipe ? NULL : hub_job_member(job);
    const struct copy *copy = member ? view_find_copy(member->view, job) : NULL;

    report->bound = copy ? (int64_t)view_bound_pods(member->view, copy) : -1;
    report->state =
        has_recipe ? job_state(json_text(last, "type")) : gated_job_state(job, report->bound);
    if (job->reason) {
        report->reason = job->reason;
        report->message = job->message;
    } else if (has_recipe || job->end.is_over) {
        report->reason = json_text(last, "reason");
        report->message = json_text(last, "message");
    } else {
        report->reason = job->said_reason;
        report->message = job->said;
    }
    if (copy && report->state == FLEET_JOB_RUNNING)
        describe_start(member->view, copy, report);
    else if (copy && (report->state == FLEET_JOB_WAITING || report->state == FLEET_JOB_LAUNCHING))
        describe_time_out(copy, report);
}

bool fleet_report_job(const struct fleet *fleet, const char *key, struct job_report *report)
{
    const struct hub_job *job = strmap_get(&fleet->jobs, key);

    if (!job)
        return false;
    *report = (struct job_report){
        .key = job->key,
        .uid = job->spec.uid,
        .kind = job->spec.kind->name,
        .namespace = job->spec.namespace,
        .name = job->spec.name,
        .member = hub_job_is_placed(job) ? job->record.member : NULL,
        .priority = job->priority,
        .replicas = job->replicas,
        .created_at = job->created_at,
        .serial = (int64_t)job->serial,
    };
    describe_state(job, report);
    return true;
}

void fleet_each_job(const struct fleet *fleet,
                    void (*visit)(void *context, const struct job_report *job), void *context)
{
    struct job_report report;

    STRMAP_EACH (each, &fleet->jobs) {
        if (fleet_report_job(fleet, each.key, &report))
            visit(context, &report);
    }
}

enum copy_search fleet_find_copy(struct fleet *fleet, const char *namespace, const char *kind,
                                 const char *name, struct fleet_borrower *borrower,
                                 struct copy_place *place, struct error *err)
{
    const struct kind *named = kind_named(kind);
    const struct hub_job *job =
        named ? strmap_get(&fleet->jobs, job_key(named, namespace, name).text) : NULL;

    if (!job) {
        error_set(err, "there is no %s %s/%s", kind, namespace, name);
        return COPY_NO_JOB;
    }

    struct fleet_member *member = hub_job_member(job);
    const struct copy *copy = member ? view_find_copy(member->view, job) : NULL;

    SET_FIELD(place->member, job->record.member);
    if (!member && hub_job_is_placed(job)) {
        error_set(err, "the hub cannot reach member %s, which has the job", job->record.member);
        return COPY_OUT_OF_REACH;
    }
    if (!copy) {
        error_set(err, "%s %s/%s has no pods", named->name, namespace, name);
        return COPY_NONE;
    }
    place->client = member->reader;
    place->kind = copy->kind;
    SET_FIELD(place->mark, job_mark_of(copy->object));
    SET_FIELD(place->uid, object_ref_of(copy->object).uid);
    list_append(&member->borrowers, &borrower->link);
    return COPY_FOUND;
}
