/* proposal.c - hands the job to the code that would launch it, and keeps it out of the core. */
#include "launch/proposal.h"

#include "base/error.h"
#include "kinds/table.h"
#include "launch/gated/replicas/trial.h"
#include "launch/gated/styles/job.h"
#include "launch/gated/submit.h"
#include "launch/own/submit.h"

struct proposal {
    struct launcher *launcher;
    struct job *own; /* one of these two, as its kind's mode says */
    struct group *gated;
    struct shape_uses shapes;
    bool never_borrows;

    struct job_gang gang;
    struct role_specs gated_roles;
    struct error why; /* the gang is not ready */

    struct shape_listener listener;
    loop_callback *answered;
    void *context;
};

static void on_dry_run(void *context)
{
    struct proposal *proposal = context;

    if (proposal_awaits_shapes(proposal))
        return;
    list_remove(&proposal->listener.link);
    proposal->answered(proposal->context);
}

struct proposal *proposal_create(struct launcher *launcher, const struct kind *kind,
                                 json_object *job, struct error *err)
{
    struct proposal *proposal = xcalloc(1, sizeof(*proposal));
    enum kind_mode mode = scope_mode(launcher->shared.link.scope, kind);

    proposal->launcher = launcher;
    task_init(&proposal->listener.task, launcher->start_timer.loop, on_dry_run, proposal);
    if (mode == KIND_OFF)
        error_set(err, "muster leaves each %s alone, as its flag --kinds says", kind->name);
    else if (kind->replication)
        proposal->gated = parent_propose(launcher->gated, kind, job, &proposal->never_borrows, err);
    else if (!kind->recipe && !job_is_gated_launch(launcher->shared.link.scope, kind, job))
        error_set(err,
                  "muster queues a %s only if it has the label " QUEUE_LABEL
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
    proposal_gang(proposal); /* which starts the dry runs */
    proposal->shapes = proposal->own ? job_shapes(proposal->own) : group_shapes(proposal->gated);
    return proposal;
}

void proposal_destroy(struct proposal *proposal)
{
    if (!proposal)
        return;
    list_remove(&proposal->listener.link);
    task_cancel(&proposal->listener.task);
    job_gang_clear(&proposal->gang);
    VEC_CLEAR(&proposal->gated_roles);
    if (proposal->own)
        job_destroy(proposal->own);
    else
        group_destroy(proposal->gated);
    free(proposal);
}

bool proposal_awaits_shapes(const struct proposal *proposal)
{
    return shape_uses_are_awaited(proposal->shapes) ||
           class_check_is_awaited(proposal->own ? &proposal->own->class_check
                                                : &proposal->gated->class_check);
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
    return proposal->own ? job_check_templates(proposal->own, err)
                         : group_check_templates(proposal->gated, err);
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
    gang->never_borrows |= proposal->never_borrows;
    /* It has no past, whatever record its manifest carries. */
    gang->memory = (struct gang_memory){0};
    gang->queued_at = loop_now(proposal->launcher->start_timer.loop);
    gang->pods_come_later = gang->pods_wait;
    return gang;
}
