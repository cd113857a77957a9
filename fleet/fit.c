#include "fleet/fit.h"

#include "fleet/names.h"
#include "fleet/objects.h"
#include "fleet/view.h"
#include "kube/driver.h"
#include "sched/view.h"

bool fit_refuse(struct fit *fit, const char *reason, const char *format, ...)
{
    DECLARE_FORMATTED(why, format);
    *fit = (struct fit){.reason = reason};
    error_set(&fit->why, "%s", why);
    free(why);
    return false;
}

static bool is_open(const struct fleet_member *member, struct fit *fit)
{
    static const char reason[] = "MemberUnavailable";

    if (member->leaving)
        return fit_refuse(fit, reason, "It is being removed.");
    if (member->cordoned)
        return fit_refuse(fit, reason, "It is annotated " MEMBER_CORDON_KEY ".");
    if (member->health == MEMBER_UNHEALTHY)
        return fit_refuse(fit, reason, "It is unhealthy: %s.", member->problem.text);
    if (member->health != MEMBER_READY || !object_is_guarded(member->secret))
        return fit_refuse(fit, reason, "The hub is connecting to it.");
    if (view_problem(member->view))
        return fit_refuse(fit, reason, "The hub is reconnecting: %s.", view_problem(member->view));
    if (member_is_slow(member))
        return fit_refuse(fit, reason, "It is slow to answer.");
    if (member->view->queues_problem.text[0])
        return fit_refuse(fit, reason, "%s.", member->view->queues_problem.text);
    return true;
}

bool fit_is_possible(struct fleet_member *member, const struct hub_job *job, struct fit *fit)
{
    const struct job_spec *spec = &job->spec;
    const struct shun *shun = strmap_get(&job->shuns, member->name);
    const struct member_view *view = member->view;

    if (!selector_matches(&job->selector, &member->labels))
        return fit_refuse(fit, "NotSelected", "It does not match " SELECTOR_KEY ".");
    if (!is_open(member, fit))
        return false;
    if (!workload_watch_serves(view->shadow->shared.watch, spec->kind))
        return fit_refuse(fit, "MissingCRD", "It has no CRD for %s in %s.", spec->kind->name,
                          spec->kind->versions[0]);
    if (!strmap_get(&sched_cluster(driver_sched(view->link.driver))->namespaces, spec->namespace))
        return fit_refuse(fit, "MissingNamespace", "It has no namespace %s.", spec->namespace);
    if (workload_watch_uid(view->shadow->shared.watch, spec->kind, spec->namespace, spec->name))
        return fit_refuse(fit, "NameTaken", "It has another %s named %s/%s.", spec->kind->name,
                          spec->namespace, spec->name);
    if (shun && loop_now(job->fleet->loop) < shun->until)
        return fit_refuse(fit, "MemberRefused", "%s", shun->why.text);
    return true;
}

/* A device if the gang asks for any, else CPU, else memory. */
static uint32_t main_resource(const struct gang_spec *gang)
{
    uint32_t main = RESOURCE_MEMORY;

    for (size_t i = 0; i < gang->role_count; i++) {
        VEC_EACH (entry, &gang->roles[i].shape->request) {
            if (entry->amount > 0 && resource_is_extended(entry->id))
                return entry->id;
            if (entry->amount > 0 && entry->id == RESOURCE_CPU)
                main = RESOURCE_CPU;
        }
    }
    return main;
}

static void measure(struct fit *fit, const struct cluster *cluster, const struct gang_spec *gang,
                    const struct what_if *outcome)
{
    uint32_t id = main_resource(gang);
    struct strmap counted = {0};
    double taken = 0;

    for (size_t i = 0; i < gang->role_count; i++)
        taken +=
            (double)resources_get(&gang->roles[i].shape->request, id) * gang->roles[i].required;
    fit->left_on_nodes = fit->left_on_member = -taken;
    VEC_EACH (placement, &outcome->placements) {
        struct node *node = cluster_find_node(cluster, placement->node);

        if (!strmap_get(&counted, placement->node))
            fit->left_on_nodes += (double)resources_get(&node->free, id);
        strmap_put(&counted, placement->node, node);
    }
    VEC_EACH (node, &cluster->nodes) {
        if (*node && (*node)->present)
            fit->left_on_member += (double)resources_get(&(*node)->free, id);
    }
    strmap_clear(&counted, NULL);
}

void fit_try(struct fleet_member *member, const struct hub_job *job, struct fit *fit)
{
    struct sched *sched = driver_sched(member->view->link.driver);
    const struct guest *guest = view_guest(member->view, job);
    struct what_if outcome;
    struct error why;

    if (!guest) {
        fit_refuse(fit, reason_name(REASON_NOT_READY), "The job cannot be read.");
        return;
    }
    if (job->spec.kind->part.kind && !proposal_check(guest->job, &why)) {
        fit_refuse(fit, reason_name(REASON_NOT_READY), "%s.", why.text);
        return;
    }

    const struct gang_spec *gang = proposal_gang(guest->job);

    sched_what_if(sched, gang, &outcome);
    if (outcome.outlook == OUTLOOK_STARTS) {
        *fit = (struct fit){.fits = true,
                            .doubted = loop_now(job->fleet->loop) < member->doubted_until};
        measure(fit, sched_cluster(sched), gang, &outcome);
    } else {
        fit_refuse(fit, reason_name(outcome.reason), "%s", buffer_text(&outcome.why));
        fit->room_helps = outcome.reason == REASON_SHORTAGE || outcome.reason == REASON_FRAGMENTED;
    }
    what_if_clear(&outcome);
}

bool fit_is_better(const struct fit *a, const struct fit *b)
{
    if (a->doubted != b->doubted)
        return b->doubted;
    if (a->left_on_nodes != b->left_on_nodes)
        return a->left_on_nodes < b->left_on_nodes;
    return a->left_on_member < b->left_on_member;
}
