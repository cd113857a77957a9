/* verbs.c - answers kube-scheduler. A member may use only its planned node, and a foreign pod only
 * room that no seat has. */
#include "sched/launch/verbs.h"

#include "base/atom.h"
#include "base/text.h"
#include "cluster/devices/holder.h"
#include "cluster/fit.h"
#include "sched/gang/member.h"
#include "sched/gang/notices.h"
#include "sched/gang/seat.h"
#include "sched/launch/attempt.h"
#include "sched/launch/progress.h"

/* A new text is a status write for kube-scheduler, so these have no names or numbers in them. */
static const char held[] = "muster holds this room for a gang";
static const char not_planned[] = REFUSAL_NOT_PLANNED;
static const char not_admitted[] = REFUSAL_NOT_ADMITTED;
static const char not_its_turn[] = REFUSAL_NOT_ITS_TURN;

struct turned_away {
    char *namespace;
    char *name;
    const struct pod_shape *shape;
};

void forget_turned_away(struct sched *sched, const char *uid)
{
    struct turned_away *pod = strmap_remove(&sched->filter.turned_away, uid);

    if (!pod)
        return;
    free(pod->namespace);
    free(pod->name);
    shape_release(pod->shape);
    free(pod);
}

static void remember_turned_away(struct sched *sched, const struct pod_spec *spec)
{
    struct turned_away pod = {xstrdup(spec->namespace), xstrdup(spec->name),
                              shape_hold(spec->shape)};

    forget_turned_away(sched, spec->uid);
    strmap_put(&sched->filter.turned_away, spec->uid, xmemdup(&pod, sizeof(pod)));
}

void wake_turned_away(struct sched *sched)
{
    if (!sched->filter.freed_nodes.len)
        return;
    STRMAP_EACH (each, &sched->filter.turned_away) {
        const struct turned_away *pod = each.value;

        VEC_EACH (node, &sched->filter.freed_nodes) {
            if (!resources_first_short(&(*node)->free, &pod->shape->request)) {
                notify_wake(sched, each.key, pod->namespace, pod->name);
                forget_turned_away(sched, each.key);
                break;
            }
        }
    }
    sched->filter.freed_nodes.len = 0;
}

/* kube-scheduler has checked the pods that it can see, so this is about those that it cannot. */
static bool is_held(struct cluster *cluster, struct node *node, const struct pod_shape *shape,
                    struct neighbours *neighbours)
{
    if (!node || !node->present)
        return false;
    if (resources_first_short(&node->free, &shape->request))
        return true;
    if (node->stock.holders.len && cluster->devices.floating.len &&
        !holder_try(cluster, shape, node, NULL, NULL, NULL))
        return true;

    enum refusal refusal = neighbours_check(neighbours, node);

    return refusal == REFUSAL_PORT || refusal == REFUSAL_ANTI_AFFINITY;
}

/* Returns how many of the nodes are refused. `known` may be NULL. */
static size_t filter_foreign(struct sched *sched, struct pod *known, const struct pod_shape *shape,
                             const struct labels *labels, const char *const *nodes, size_t count,
                             const char **refusals)
{
    size_t refused = 0;

    if (known)
        seat_lift(sched, &known->seat, 1);

    struct neighbours *neighbours = neighbours_create(sched->cluster, shape, labels);

    for (size_t i = 0; i < count; i++) {
        bool refuse =
            is_held(sched->cluster, cluster_find_node(sched->cluster, nodes[i]), shape, neighbours);

        refusals[i] = refuse ? held : NULL;
        refused += refuse;
    }
    neighbours_destroy(neighbours);
    if (known)
        seat_lift(sched, &known->seat, -1);
    return refused;
}

/* An adopted pod was not planned by muster, and is placed like any other. */
static bool is_foreign(const struct pod *pod)
{
    return !pod->gang || (pod->member && !pod->planned && pod->gang->launch == LAUNCH_OWN);
}

/* The seat of a pod that has lost its member is only kept in case a binding was written. */
static bool may_be_bound(const struct pod *pod)
{
    return pod->seat.booking.node &&
           (pod->gang->presence != GANG_KNOWN || (pod->member && !pod->dismissed));
}

/* A pod that the watch has not brought yet is taken at its word: the barrier checks it. */
static const char *planned_node(const struct pod *known, const struct pod_spec *spec)
{
    if (!known || known->node)
        return known ? known->node : spec->pinned;
    return may_be_bound(known) ? known->planned : NULL;
}

/* kube-scheduler takes the first devices that will do, which another member may need. */
static bool may_allocate(struct sched *sched, struct pod *pod)
{
    struct booking *booking = &pod->seat.booking;

    pod->awaits_its_turn = pod->gang && booking_floats(booking) &&
                           !holder_may_go_first(sched->cluster, booking->holder);
    if (pod->awaits_its_turn)
        gang_touch(sched, pod->gang);
    return !pod->awaits_its_turn;
}

void sched_filter(struct sched *sched, const struct pod_spec *pod, const char *const *nodes,
                  size_t count, const char **refusals)
{
    struct pod *known = strmap_get(&sched->pods, pod->uid);

    if (known ? is_foreign(known) : !pod->gang) {
        if (filter_foreign(sched, known, pod->shape, pod->labels, nodes, count, refusals))
            remember_turned_away(sched, pod);
        return;
    }

    const char *planned = planned_node(known, pod);

    for (size_t i = 0; i < count; i++) {
        refusals[i] = !planned ? not_admitted : text_equal(nodes[i], planned) ? NULL : not_planned;
        if (!refusals[i] && known && !may_allocate(sched, known))
            refusals[i] = not_its_turn;
        /* An earlier refusal stays on the pod while its volumes are provisioned. */
        if (!refusals[i] && known && known->awaits_volumes)
            known->refusal = NEWS_NONE;
    }
}

void sched_prioritize(struct sched *sched, const struct pod_spec *pod, const char *const *nodes,
                      size_t count, int *scores)
{
    struct node **found = xcalloc(count + 1, sizeof(*found));

    for (size_t i = 0; i < count; i++) {
        struct node *node = cluster_find_node(sched->cluster, nodes[i]);

        found[i] = node && node->present ? node : NULL;
    }
    if (!pod->gang) {
        planner_observe(sched->planner, &(struct plan_role){.shape = pod->shape, .count = 1});
        planner_review(sched->planner);
    }
    planner_score(sched->planner, pod->shape, found, count, scores);
    free(found);
}

static void lift_pods(struct sched *sched, const char *const *uids, size_t count, int sign)
{
    for (size_t i = 0; i < count; i++) {
        struct pod *pod = strmap_get(&sched->pods, uids[i]);

        if (pod)
            seat_lift(sched, &pod->seat, sign);
    }
}

bool sched_allow_preemption(struct sched *sched, const struct pod_spec *pod, const char *node,
                            const char *const *victims, size_t count)
{
    const char *refusal = NULL;

    if (pod->gang)
        return false;
    for (size_t i = 0; i < count; i++) {
        const struct pod *victim = strmap_get(&sched->pods, victims[i]);

        if (victim && victim->gang && victim->gang->phase != GANG_FINISHED &&
            !victim->gang->terms.never_victim)
            return false;
    }
    lift_pods(sched, victims, count, 1);
    filter_foreign(sched, strmap_get(&sched->pods, pod->uid), pod->shape, pod->labels, &node, 1,
                   &refusal);
    lift_pods(sched, victims, count, -1);
    return !refusal;
}

/* The room is taken at once, since the watch may be slow to show the binding. */
static const char *bind_foreign(struct sched *sched, struct pod *pod, const char *node)
{
    const char *refusal = NULL;

    if (filter_foreign(sched, pod, pod->shape, &pod->labels, &node, 1, &refusal))
        return refusal;
    atom_replace(&pod->planned, node);
    pod->binding = BINDING_SENT;
    pod_reseat(sched, pod);
    notify_bind(sched, pod, node);
    return NULL;
}

static const char *note_arrival(struct sched *sched, struct pod *pod, const char *node)
{
    if (!may_be_bound(pod))
        return not_admitted;
    if (!text_equal(pod->planned, node))
        return not_planned;

    enum progress before = pod_progress(pod);

    pod->arrived = true;
    progress_note(sched, pod, before);
    return NULL;
}

static const char *request_binding(struct sched *sched, struct pod *pod, const char *node)
{
    if (pod->node && !text_equal(pod->node, node))
        return "the pod is bound to another node";
    if (pod->node) {
        notify_bind(sched, pod, node);
        return NULL;
    }
    if (pod->state != POD_LIVE || pod->terminating)
        return "the pod has ended or is being deleted";
    if (pod->binding == BINDING_SENT)
        return text_equal(pod->planned, node) ? NULL : "the pod is being bound to another node";
    return is_foreign(pod) ? bind_foreign(sched, pod, node) : note_arrival(sched, pod, node);
}

enum bind_verdict sched_bind_request(struct sched *sched, const char *uid, const char *node,
                                     const char **why)
{
    struct pod *pod = strmap_get(&sched->pods, uid);

    if (!pod)
        return BIND_UNKNOWN;
    free(pod->unschedulable);
    pod->unschedulable = NULL;
    *why = request_binding(sched, pod, node);
    return *why ? BIND_REFUSE : BIND_WAIT;
}

static void note_rejection(struct sched *sched, struct pod *pod, const char *message)
{
    struct gang *gang = pod->gang;

    pod->arrived = false;
    if (!pod->member || (gang->attempt.number == 0 && gang->launch == LAUNCH_OWN))
        atom_replace(&pod->planned, NULL);
    if (!pod->member || pod->dismissed || gang->phase != GANG_LAUNCHING ||
        !member_is_required(pod->member))
        return;

    char *why = xasprintf("the API server refused to bind pod %s: %s", pod->name,
                          message ? message : "no cause was given");

    attempt_fail(sched, gang, SETBACK_LAUNCH_FAILED, why);
    free(why);
}

void sched_bind_done(struct sched *sched, const char *uid, enum bind_result result,
                     const char *message)
{
    struct pod *pod = strmap_get(&sched->pods, uid);

    if (!pod || pod->binding != BINDING_SENT)
        return;

    enum progress before = pod_progress(pod);

    pod->binding = result == BIND_UNSURE ? BINDING_UNSURE : BINDING_NONE;
    if (result == BIND_SUCCEEDED)
        atom_replace(&pod->node, pod->planned);
    else if (result == BIND_REJECTED)
        note_rejection(sched, pod, message);
    pod_reseat(sched, pod);
    progress_note(sched, pod, before);
}
