/* proposal.c - hands the job to the code that would launch it, and keeps it out of the core. */
#include "launch/proposal.h"

#include "base/error.h"
#include "kinds/table.h"
#include "launch/gated/first_pod.h"
#include "launch/gated/replicas/trial.h"
#include "launch/gated/styles/job.h"
#include "launch/gated/submit.h"
#include "launch/own/submit.h"

struct proposal {
    struct launcher *launcher;
    const struct kind *kind;
    struct job *own; /* one of these two, as its kind's mode says */
    struct group *gated;
    struct shape_uses shapes;
    struct pod_terms terms;

    struct job_gang gang;
    struct role_specs gated_roles;
    struct error why; /* the gang is not ready */

    struct kube_calls calls; /* for the source of its part; see kind.h */
    struct error no_source;  /* why that could not be read */

    struct shape_listener listener;
    int64_t asked_at; /* `answered` waits for dry runs that were sent since */
    loop_callback *answered;
    void *context;
};

static struct class_check *class_check_of(const struct proposal *proposal)
{
    return proposal->own ? &proposal->own->class_check : &proposal->gated->class_check;
}

/* An older answer may be from before a service account or a class was made or deleted. A real job
 * finds that out a moment later. */
static bool renew_shapes(const struct proposal *proposal)
{
    const struct shape_uses of_class = {&class_check_of(proposal)->use, 1};
    bool are_new = shape_uses_renew(proposal->shapes, proposal->asked_at);

    return shape_uses_renew(of_class, proposal->asked_at) && are_new;
}

static void on_dry_run(void *context)
{
    struct proposal *proposal = context;

    if (!renew_shapes(proposal) || proposal_awaits_shapes(proposal))
        return;
    list_remove(&proposal->listener.link);
    proposal->answered(proposal->context);
}

static void start_dry_runs(struct proposal *proposal)
{
    proposal_gang(proposal);
    proposal->shapes = proposal->own ? job_shapes(proposal->own) : group_shapes(proposal->gated);
}

static void on_source(void *context, struct kube_reply *reply)
{
    struct proposal *proposal = context;

    if (reply->ok && kube_reply_json(reply)) {
        group_foresee(proposal->gated, kube_reply_json(reply));
        start_dry_runs(proposal);
    } else {
        error_set(&proposal->no_source, "cannot tell what its pods would be: %s", reply->message);
    }
    if (proposal->answered)
        task_schedule(&proposal->listener.task);
}

static void ask_for_source(struct proposal *proposal, const struct kind *kind, json_object *job)
{
    char *path = kind->part.source_path(job, &proposal->no_source);

    if (path)
        kube_send(proposal->launcher->shared.link.client,
                  &(struct kube_request){.method = KUBE_GET,
                                         .done = on_source,
                                         .context = proposal,
                                         .owner = &proposal->calls},
                  "%s", path);
    free(path);
}

struct proposal *proposal_create(struct launcher *launcher, const struct kind *kind,
                                 json_object *job, struct error *err)
{
    struct proposal *proposal = xcalloc(1, sizeof(*proposal));
    enum kind_mode mode = scope_mode(launcher->shared.link.scope, kind);

    proposal->launcher = launcher;
    proposal->kind = kind;
    proposal->asked_at = loop_now(launcher->start_timer.loop);
    proposal->terms.is_endless = kind->replication != NULL;
    task_init(&proposal->listener.task, launcher->start_timer.loop, on_dry_run, proposal);
    if (mode == KIND_OFF)
        error_set(err, "muster leaves each %s alone, as its flag --kinds says", kind->name);
    else if (kind->is_queueable && !kind->is_queueable(job))
        error_set(err, "this %s cannot wait as a whole, so muster queues only its pods",
                  kind->name);
    else if (kind->replication)
        proposal->gated =
            parent_propose(launcher->gated, kind, job, &proposal->terms.never_borrows, err);
    else if (kind->gathering)
        proposal->gated = gathered_propose(launcher->gated, kind, job, &proposal->terms, err);
    else if (job_has_lone_pods(launcher->gated, kind, job))
        proposal->gated = first_pod_propose(launcher->gated, job, &proposal->terms, err);
    else if (!kind->recipe && !job_is_gated_launch(launcher->shared.link.scope, kind, job))
        error_set(err,
                  "muster queues a %s as a whole only if it has the label " QUEUE_LABEL
                  " or Kueue's, and no other controller has charge of it",
                  kind->name);
    else if (mode == KIND_MANAGED)
        proposal->own = job_propose(launcher->own, kind, job, err);
    else
        proposal->gated = group_propose(launcher->gated, kind, job, err);
    if (!proposal->own && !proposal->gated) {
        free(proposal);
        return NULL;
    }
    start_dry_runs(proposal);
    if (kind->part.kind)
        ask_for_source(proposal, kind, job);
    return proposal;
}

void proposal_destroy(struct proposal *proposal)
{
    if (!proposal)
        return;
    list_remove(&proposal->listener.link);
    task_cancel(&proposal->listener.task);
    kube_calls_cancel(&proposal->calls);
    job_gang_clear(&proposal->gang);
    VEC_CLEAR(&proposal->gated_roles);
    if (proposal->own)
        job_destroy(proposal->own);
    else
        group_destroy(proposal->gated);
    free(proposal);
}

bool proposal_is_of_one_pod(const struct proposal *proposal)
{
    return proposal->gated &&
           job_has_lone_pods(proposal->launcher->gated, proposal->kind, proposal->gated->object);
}

bool proposal_awaits_shapes(const struct proposal *proposal)
{
    return kube_calls_pending(&proposal->calls) > 0 || shape_uses_are_awaited(proposal->shapes) ||
           class_check_is_awaited(class_check_of(proposal));
}

void proposal_when_answered(struct proposal *proposal, loop_callback *answered, void *context)
{
    proposal->answered = answered;
    proposal->context = context;
    shape_cache_listen(proposal->launcher->shared.shapes, &proposal->listener);
    task_schedule(&proposal->listener.task);
}

bool proposal_check(const struct proposal *proposal, struct error *err)
{
    if (proposal->no_source.text[0])
        return error_set(err, "%s", proposal->no_source.text);
    if (proposal->own)
        return job_check_templates(proposal->own, err) || error_wrap(err, "it would fail at once");
    /* Another controller's job waits until its pods can be made, and its gang says so. */
    return kind_is_job(proposal->kind) || group_check_templates(proposal->gated, err);
}

struct gang_spec *proposal_gang(struct proposal *proposal)
{
    struct gang_spec *gang = &proposal->gang.spec;

    job_gang_clear(&proposal->gang);
    VEC_CLEAR(&proposal->gated_roles);
    if (proposal->own)
        job_describe(proposal->own, &proposal->gang, &proposal->why);
    else
        group_describe(proposal->gated, gang, &proposal->gated_roles, &proposal->why);
    gang->owner = NULL;
    gang->never_borrows |= proposal->terms.never_borrows;
    gang->is_endless |= proposal->terms.is_endless;
    /* It has no past, whatever record its manifest carries. */
    gang->memory = (struct gang_memory){0};
    gang->queued_at = loop_now(proposal->launcher->start_timer.loop);
    gang->pods_come_later = gang->pods_wait;
    return gang;
}
