/* inspect.c - copies gangs, members and seats into the views of inspect.h, so that no caller sees
 * the structs of state.h. */
#include "sched/inspect.h"

#include "base/bitset.h"
#include "base/text.h"
#include "gpu/claimed.h"
#include "sched/gang/roles.h"
#include "sched/gang/submission.h"

void sched_watch_gangs(struct sched *sched, void (*watcher)(void *context, const char *uid),
                       void *context)
{
    sched->outbox.watcher = watcher;
    sched->outbox.watcher_context = context;
}

bool sched_gang_view(const struct sched *sched, const char *uid, struct gang_view *view)
{
    const struct gang *gang = strmap_get(&sched->gangs, uid);

    if (!gang)
        return false;

    const struct submitter who = submission_submitter(gang->submission);

    *view = (struct gang_view){
        .known = gang->presence == GANG_KNOWN,
        .owner = gang->owner,
        .kind = gang->kind,
        .namespace = gang->space ? gang->space->name : NULL,
        .name = gang->name,
        .user = who.user,
        .groups = who.groups,
        .group_count = who.group_count,
        .queue = gang->charge.queue_path,
        .account = gang->charge.account,
        .phase = gang->phase,
        .reason = gang->phase == GANG_WAITING ? gang->wait.reason : REASON_NONE,
        .reserving = gang->wait.reservation != NULL,
        .priority = gang->terms.priority,
        .queued_at = gang->terms.queued_at,
        .place_at = gang_place_at(gang),
        .admitted_at = gang->attempt.admitted_at,
        .runtime = gang->terms.runtime,
        .time = &gang->time,
        .backoff_until =
            gang->setbacks.backoff_until > sched->now ? gang->setbacks.backoff_until : 0,
        .attempt = gang->attempt.number,
        .setbacks = gang->setbacks.count,
        .setback = gang->setbacks.last,
        .setback_text = gang->setbacks.text,
        .used = &gang->charge.used,
        .clock = &gang->charge.clock,
    };
    return true;
}

void gpu_samples_take(struct gpu_samples *samples, const struct cluster *cluster)
{
    struct bitset seen = {0};

    samples->nodes.len = 0;
    VEC_EACH (each, &cluster->nodes) {
        const struct node *node = *each;

        if (node && node->present && node->gpus && !bitset_has(&seen, node->gpus->slot)) {
            bitset_add(&seen, node->gpus->slot);
            VEC_PUSH(&samples->nodes, node);
        }
    }
    bitset_clear(&seen);
}

/* Of one member. Models whose sample would take it count before those whose sample would not. */
static int64_t dearest_worth(const struct sched *sched, const struct gang *gang,
                             const struct role *role, const struct gpu_samples *samples)
{
    const struct resources *request = &role->shape->request;
    const struct resource *units = gpu_request(request);
    int64_t of_any = 0;
    int64_t of_usable = 0;

    if (!units)
        return shape_claims_worth(role->shape);
    VEC_EACH (node, &samples->nodes) {
        if (!gpu_model_pool((*node)->gpus, units->id))
            continue;

        int64_t worth = gpu_worth((*node)->gpus, request);

        of_any = MAX(of_any, worth);
        if (worth > of_usable && gang->charge.account) {
            struct plan_role planned = role_for_planner(gang, role);

            of_usable = planner_refusal(sched->planner, &planned, *node) ? of_usable : worth;
        }
    }
    if (!of_any)
        return gpu_worth(NULL, request);
    return of_usable ? of_usable : of_any;
}

void sched_gang_request(const struct sched *sched, const char *uid,
                        const struct gpu_samples *samples, struct resources *request)
{
    const struct gang *gang = strmap_get(&sched->gangs, uid);
    quantity gpus = 0;

    request->len = 0;
    if (!gang)
        return;
    VEC_EACH (role, &gang->roles) {
        if (!role->shape)
            continue;
        resources_add_times(request, &role->shape->request, role->required);
        gpus += (quantity)dearest_worth(sched, gang, role, samples) * role->required;
    }
    if (gpus)
        resources_set(request, RESOURCE_PHYSICAL_GPU, (int64_t)MIN(gpus, AMOUNT_MAX));
}

struct asked {
    const struct queue *leaf;
    struct rank rank;
    size_t *place;
};

static int compare_asked(const void *a, const void *b)
{
    const struct asked *first = a;
    const struct asked *second = b;

    if (first->leaf != second->leaf)
        return strcmp(first->leaf->path, second->leaf->path);
    return rank_is_ahead(first->leaf, &first->rank, &second->rank) ? -1 : 1;
}

/* Each waiter is counted for the first asked gang that it does not stand behind. */
static void count_waiter(const struct asked *asked, size_t count, const struct rank *rank)
{
    size_t low = 0;
    size_t high = count - 1;

    if (rank_is_ahead(asked->leaf, &asked[high].rank, rank))
        return;
    while (low < high) {
        size_t middle = (low + high) / 2;

        if (rank_is_ahead(asked->leaf, &asked[middle].rank, rank))
            low = middle + 1;
        else
            high = middle;
    }
    ++*asked[low].place;
}

static void place_in_leaf(const struct asked *asked, size_t count)
{
    VEC_EACH (eqclass, &asked->leaf->classes) {
        if (rank_is_ahead(asked->leaf, &asked[count - 1].rank, &(*eqclass)->rank))
            break;
        VEC_EACH (handle, &(*eqclass)->waiters.handles) {
            const struct rank rank = waiter_rank(CONTAINER_OF(*handle, struct waiter, handle));

            count_waiter(asked, count, &rank);
        }
    }
    for (size_t i = 1; i < count; i++)
        *asked[i].place += *asked[i - 1].place;
}

void sched_places(const struct sched *sched, const char *const *uids, size_t count, size_t *places)
{
    VEC(struct asked) asked = {0};

    for (size_t i = 0; i < count; i++) {
        const struct gang *gang = strmap_get(&sched->gangs, uids[i]);

        places[i] = 0;
        if (gang && gang->wait.waiter.eqclass)
            VEC_PUSH(&asked,
                     (struct asked){gang_leaf(gang), waiter_rank(&gang->wait.waiter), &places[i]});
    }
    VEC_SORT(&asked, compare_asked);
    for (size_t first = 0, end = 0; first < asked.len; first = end) {
        while (end < asked.len && asked.items[end].leaf == asked.items[first].leaf)
            end++;
        place_in_leaf(&asked.items[first], end - first);
    }
    VEC_CLEAR(&asked);
}

void sched_each_role(const struct sched *sched, const char *uid,
                     void (*visit)(void *context, const struct role_view *role), void *context)
{
    const struct gang *gang = strmap_get(&sched->gangs, uid);
    struct role_view view = {0};

    if (!gang)
        return;
    VEC_EACH (role, &gang->roles) {
        if (view.name && !text_equal(view.name, role->name)) {
            visit(context, &view);
            view = (struct role_view){0};
        }
        view.name = role->name;
        view.count += role->count;
        view.required += role->required;
        view.request = role->shape ? &role->shape->request : &no_resources;
    }
    if (view.name)
        visit(context, &view);
}

static struct seat_view view_seat(const struct seat *seat, const struct gang *gang)
{
    const struct node *node = seat->booking.node;
    struct seat_view view = {
        .gang = gang ? gang->uid : NULL,
        .queue = seat->account ? seat->account->leaf->path : NULL,
        .namespace = gang && gang->space ? gang->space->name : NULL,
        .node = node ? node->spec.name : NULL,
        .request = seat->booking.shape ? &seat->booking.shape->request : &no_resources,
        .holder = seat->booking.holder,
    };

    view.gpus = node ? gpu_booking_worth(&seat->booking) : 0;
    return view;
}

static enum seat_stage pod_stage(const struct pod *pod)
{
    if (pod->state != POD_LIVE)
        return pod->state == POD_DONE ? SEAT_DONE : SEAT_FAILED;
    if (pod->terminating || pod->dismissed)
        return SEAT_STOPPING;
    if (pod->node)
        return SEAT_BOUND;
    if (!pod->seat.booking.node)
        return SEAT_WANTED;
    return pod->arrived ? SEAT_ARRIVED : SEAT_PENDING;
}

static struct seat_view view_pod(const struct pod *pod)
{
    struct seat_view view = view_seat(&pod->seat, pod->gang);

    view.stage = pod_stage(pod);
    view.namespace = pod->space->name;
    view.role = pod->role;
    view.index = pod->index;
    view.pod_uid = pod->uid;
    view.pod_name = pod->name;
    view.unschedulable = pod->unschedulable;
    view.node = pod->node ? pod->node : view.node;
    view.request = &pod->shape->request;
    return view;
}

static struct seat_view view_member(const struct member *member, const struct gang *gang)
{
    struct seat_view view = view_seat(&member->seat, gang);

    view.stage = view.node ? SEAT_PLANNED : SEAT_WANTED;
    if (member->fate == FATE_DONE)
        view.stage = SEAT_DONE;
    view.role = member->role->name;
    view.index = member->role->first + (uint32_t)(member - member->role->members);
    if (member->role->shape)
        view.request = &member->role->shape->request;
    return view;
}

void sched_each_member(const struct sched *sched, const char *uid, seat_visitor *visit,
                       void *context)
{
    const struct gang *gang = strmap_get(&sched->gangs, uid);
    struct seat_view view;

    if (!gang)
        return;
    LIST_EACH (pod, &gang->pods, struct pod, in_gang) {
        view = view_pod(pod);
        visit(context, &view);
    }
    GANG_MEMBERS_EACH (member, gang) {
        if (member->pod)
            continue;
        view = view_member(member, gang);
        visit(context, &view);
    }
}

void sched_each_occupant(const struct node *node, seat_visitor *visit, void *context)
{
    SEATS_EACH (seat, node) {
        struct seat_view view;

        if (seat->booking.reservation) {
            view = view_seat(seat, seat->gang);
            view.stage = SEAT_RESERVED;
            view.queue = seat->gang->charge.queue_path;
        } else if (seat->of_pod) {
            view = view_pod(CONTAINER_OF(seat, struct pod, seat));
        } else {
            view = view_member(CONTAINER_OF(seat, struct member, seat), seat->gang);
        }
        visit(context, &view);
    }
}
