/* accrual.c - a pod counts from its start on a node until its end, by the times in its status. So
 * it makes no difference when the news comes, or to which process. */
#include "sched/usage/accrual.h"

#include "base/atom.h"
#include "base/text.h"
#include "gpu/claimed.h"
#include "gpu/model.h"
#include "sched/gang/clock.h"
#include "sched/gang/notices.h"
#include "sched/gang/submission.h"
#include "sched/usage.h"
#include "sched/usage/steps.h"

/* How long a kubelet may take to report that a pod has ended. */
#define REPORT_MS (10 * SECOND_MS)

struct price {
    int64_t gpus;
    const char *product;
};

static int64_t time_now(const struct sched *sched)
{
    return sched->tree->past.now;
}

static struct price price_of_cost(const struct resources *cost)
{
    struct price price = {resources_get(cost, RESOURCE_PHYSICAL_GPU), ""};

    VEC_EACH (entry, cost) {
        if (entry->id > RESOURCE_PHYSICAL_GPU && entry->amount > 0 &&
            resource_is_physical_gpu(entry->id))
            price.product = resource_name(entry->id) + strlen(GPU_PRODUCT_PREFIX);
    }
    return price;
}

/* A pod that has ended has no seat, and then only its shape and its node tell. */
static struct price price_of(const struct sched *sched, const struct pod *pod)
{
    if (pod->seat.account)
        return price_of_cost(&pod->seat.cost);

    const struct node *node = cluster_find_node(sched->cluster, pod->node);
    struct resources cost = {0};

    gpu_add_worth(&cost, node ? node->gpus : NULL, &pod->shape->request);

    struct price price = price_of_cost(&cost);

    resources_clear(&cost);
    price.gpus += shape_claims_worth(pod->shape);
    return price;
}

/* The gang holds the result until it asks for another. */
static struct past_line *line_for(struct sched *sched, struct gang *gang, const char *queue,
                                  const char *product)
{
    struct past_line *line = gang->use.line;

    if (line && line->of.queue == queue && text_equal(line->of.product, product))
        return line;

    const struct submitter who = submission_submitter(gang->submission);
    const struct use_key key = {queue, submitter_user(&who), gang->space->name, product};
    char *turn = charged_user(queue_tree_find(sched->tree, queue), key.user);

    gang->use.line = past_line_get(&sched->tree->past, &key, turn);
    past_line_release(line);
    free(turn);
    return gang->use.line;
}

static const char *queue_of(const struct gang *gang)
{
    if (gang->charge.queue_path || !gang->use.line)
        return gang->charge.queue_path;
    return gang->use.line->of.queue;
}

static void take_step(struct sched *sched, struct gang *gang, struct past_step step)
{
    past_use_step(&step);
    steps_add(gang, step, sched->accrual.stored_to);
    if (gang->charge.account)
        account_changed(gang->charge.account, false);
}

/* ---- Pods ---- */

/* One that cannot be deleted, since its node has died, may never say when it ended. */
static bool has_stopped(const struct pod *pod)
{
    return pod->state != POD_LIVE || pod_is_stuck(pod);
}

/* 0 if only the moment of the news can tell. */
static int64_t end_of(const struct pod *pod)
{
    return pod->ended_at ? MAX(pod->ended_at, pod->use.from) : 0;
}

static void begin_pod(struct sched *sched, struct pod *pod, struct price price)
{
    struct pod_use *use = &pod->use;

    use->from = MIN(MAX(use->from, pod->started_at), time_now(sched));
    use->gpus = price.gpus;
    use->line = past_line_hold(line_for(sched, pod->gang, queue_of(pod->gang), price.product));
    take_step(sched, pod->gang, (struct past_step){use->line, use->from, use->gpus, 0});
}

/* Takes over the step's hold on its line. */
static void take_last_step(struct sched *sched, struct gang *gang, struct past_step step)
{
    step.time = step.time ? MIN(step.time, time_now(sched)) : time_now(sched);
    take_step(sched, gang, step);
    past_line_release(step.line);
}

static struct past_step last_step(struct pod *pod, int64_t time)
{
    const struct past_step step = {pod->use.line, time, -pod->use.gpus, 0};

    pod->use.line = NULL;
    pod->use.from = TIME_NEVER;
    return step;
}

/* Whether it has ended with nothing left to count, as most have that a restart finds. */
static bool is_history(const struct sched *sched, const struct pod *pod)
{
    const struct past_use *past = &sched->tree->past;

    return has_stopped(pod) &&
           pod->ended_at <= MAX(pod->use.from, past->is_unread ? 0 : past->counts_from);
}

static bool has_new_price(const struct pod *pod, struct price price)
{
    return pod->seat.account &&
           (price.gpus != pod->use.gpus || !text_equal(price.product, pod->use.line->of.product));
}

/* For one that both started and got stuck while muster was down. It ran until its deletion. */
static void count_if_unseen(struct sched *sched, struct pod *pod)
{
    struct gang *gang = pod->gang;

    if (pod->use.line || pod->state != POD_LIVE || !gang->space || !queue_of(gang) ||
        pod->started_at <= MAX(pod->use.from, gang->use.recalled.until))
        return;

    const struct price price = price_of(sched, pod);

    if (price.gpus == 0)
        return;
    begin_pod(sched, pod, price);
    take_last_step(sched, gang, last_step(pod, MAX(pod->deleted_at, pod->use.from)));
}

static void count_pod(struct sched *sched, struct pod *pod)
{
    struct pod_use *use = &pod->use;

    list_remove(&use->changed);
    if (pod_is_stuck(pod))
        count_if_unseen(sched, pod);
    if (!use->line && (is_history(sched, pod) || !pod->gang->space || !queue_of(pod->gang)))
        return;
    if (!use->line || !has_stopped(pod)) {
        struct price price = price_of(sched, pod);

        if (use->line && has_new_price(pod, price))
            take_last_step(sched, pod->gang, last_step(pod, 0));
        if (!use->line && price.gpus > 0)
            begin_pod(sched, pod, price);
        else if (!use->line && pod->seat.account)
            use->from = TIME_NEVER;
    }
    if (use->line && has_stopped(pod)) {
        take_last_step(sched, pod->gang, last_step(pod, end_of(pod)));
        use->is_over = true;
    }
}

/* One that has started unseen may have been counted before it was dropped and put again. */
void accrual_note_new_pod(const struct sched *sched, struct pod *pod, const struct pod_spec *spec)
{
    if (sched->runs)
        pod->use.from = spec->started_at ? TIME_NEVER : time_now(sched) - SECOND_MS;
}

void accrual_note_pod(struct sched *sched, struct pod *pod)
{
    if (!pod->started_at || !pod->gang || !pod->node || pod->use.is_over)
        return;
    list_append(&pod->gang->use.changed, &pod->use.changed);
    list_append(&sched->accrual.uncounted, &pod->gang->use.uncounted);
}

void accrual_note_departure(struct sched *sched, struct pod *pod)
{
    struct gang_use *use = &pod->gang->use;

    list_remove(&pod->use.changed);
    if (pod->stranded)
        count_if_unseen(sched, pod);
    /* It leaves before the gap is made up, and so will seem to have vanished. */
    if (pod->stranded && use->recalled.until && pod->deleted_at > use->recalled.until)
        use->gone_at = MAX(use->gone_at, pod->deleted_at);
    if (!pod->use.line && !pod->use.is_over)
        return;
    use->gone_at = MAX(use->gone_at, pod->ended_at ? pod->ended_at : TIME_NEVER);
    list_append(&sched->accrual.uncounted, &use->uncounted);
    if (pod->use.line) {
        const struct past_step step = last_step(pod, end_of(pod));

        VEC_PUSH(&use->departed, step);
    }
}

static void lose_pod(struct sched *sched, struct gang *gang, const struct pod *pod)
{
    if (!pod || !pod->use.line || pod->terminating || pod->dismissed)
        return;

    /* A loss in the very second of a cut comes after it. */
    int64_t time = MAX(time_now(sched), sched->accrual.cut_at + SECOND_MS);
    double lost = (double)pod->use.gpus / GPU_WHOLE * (double)(time_now(sched) - pod->started_at);

    if (lost > 0)
        take_step(sched, gang, (struct past_step){pod->use.line, time, 0, lost});
}

void accrual_note_eviction(struct sched *sched, struct gang *gang, const struct member *member)
{
    if (member) {
        lose_pod(sched, gang, member->pod);
        return;
    }
    LIST_EACH (pod, &gang->pods, struct pod, in_gang)
        lose_pod(sched, gang, pod);
}

/* ---- After a restart ---- */

/* Later, the gang may be one that this scheduler has counted under another name. */
void accrual_recall(struct sched *sched, struct gang *gang, const struct use_memory *memory)
{
    if (sched->runs || !memory->until)
        return;
    use_memory_copy(&gang->use.recalled, memory);
    list_append(&sched->accrual.uncounted, &gang->use.uncounted);
}

/* Takes the remembered steps, and undoes them where the memory ends. Returns what ran then. */
static int64_t replay_memory(struct sched *sched, struct gang *gang, int64_t until)
{
    int64_t running = 0;

    VEC_EACH (step, &gang->use.recalled.steps) {
        struct past_line *line = line_for(sched, gang, step->queue, step->product);
        int64_t time = step->gpus ? MIN(step->time, until) : step->time;

        take_step(sched, gang, (struct past_step){line, time, step->gpus, step->lost_ms});
        if (step->gpus)
            take_step(sched, gang, (struct past_step){line, until, -step->gpus, 0});
        running += step->gpus;
    }
    return running;
}

/* Has the pods count from `until`. Returns how much of what ran then they do not account for. A pod
 * that is being deleted and that the memory leaves out had been stranded. */
static int64_t match_pods(struct sched *sched, struct gang *gang, int64_t until, int64_t running)
{
    for (int terminating = 0; terminating <= 1; terminating++) {
        LIST_EACH (pod, &gang->use.changed, struct pod, use.changed) {
            if (pod->terminating != terminating)
                continue;
            pod->use.from = until;
            if (pod->started_at > until || (has_stopped(pod) && pod->ended_at < until))
                continue;

            int64_t gpus = price_of(sched, pod).gpus;

            pod->use.is_over = terminating && pod->started_at < until && gpus > running;
            if (pod->use.is_over)
                list_remove(&pod->use.changed);
            else
                running -= gpus;
        }
    }
    return running;
}

/* Takes back what the memory has counted, at most `missing`, for pods that had ended but not yet
 * said so. Returns how much. */
static int64_t mend_late_ends(struct sched *sched, struct gang *gang, int64_t until,
                              int64_t missing)
{
    int64_t late = 0;
    int64_t end = 0;

    LIST_EACH (pod, &gang->use.changed, struct pod, use.changed) {
        if (pod->ended_at < until && pod->ended_at >= until - REPORT_MS) {
            late += price_of(sched, pod).gpus;
            end = MAX(end, pod->ended_at);
        }
    }
    VEC_EACH (step, &gang->use.recalled.steps)
        late += step->time >= until - REPORT_MS && step->time < until ? MIN(step->gpus, 0) : 0;
    late = MIN(late, missing);
    if (late <= 0)
        return 0;
    take_step(sched, gang, (struct past_step){gang->use.line, until, late, 0});
    take_step(sched, gang, (struct past_step){gang->use.line, end, -late, 0});
    return late;
}

/* A running gang's pod that has vanished most likely went when its peers ended. If none has, the
 * middle of the gap favours nobody. A pod of any other gang was on its way out. */
static int64_t presumed_end(const struct sched *sched, const struct gang *gang, int64_t until)
{
    int64_t last_seen = MAX(until, sched->accrual.stored_to);
    int64_t end = last_seen;

    if (gang->use.gone_at)
        return MIN(gang->use.gone_at, time_now(sched));
    if (gang->charge.gap != GAP_ADMITTED)
        return until;
    LIST_EACH (pod, &gang->pods, struct pod, in_gang)
        end = MAX(end, pod_is_stuck(pod) ? pod->deleted_at : pod->ended_at);
    if (end == last_seen && gang_is_admitted(gang))
        end += (time_now(sched) - last_seen) / (2 * SECOND_MS) * SECOND_MS;
    return MIN(end, time_now(sched));
}

static void make_up_gap(struct sched *sched, struct gang *gang)
{
    int64_t until = MIN(gang->use.recalled.until, time_now(sched));
    int64_t vanished = match_pods(sched, gang, until, replay_memory(sched, gang, until));
    struct past_line *line = gang->use.line;

    vanished -= mend_late_ends(sched, gang, until, vanished);
    if (vanished > 0) {
        take_step(sched, gang, (struct past_step){line, until, vanished, 0});
        take_step(sched, gang,
                  (struct past_step){line, presumed_end(sched, gang, until), -vanished, 0});
    }
    /* Or the next restart would take those pods to have run until then. */
    if (vanished > 0 && gang_is_admitted(gang))
        clock_store_now(sched, gang);
    use_memory_clear(&gang->use.recalled);
}

/* ---- Gangs ---- */

/* Any other gang is stored again as its pods go, for the sake of its clock. */
static void note_unrecorded_ends(struct sched *sched, struct gang *gang)
{
    int64_t gone_at = MIN(gang->use.gone_at, time_now(sched));

    gang->use.gone_at = 0;
    if (gang->phase != GANG_FINISHED ||
        gone_at <= MAX(gang->charge.stored_at, sched->accrual.stored_to))
        return;
    gang->use.untraced++;
    gang_announce(sched, gang);
}

static void count_gang(struct sched *sched, struct gang *gang)
{
    struct gang_use *use = &gang->use;

    list_remove(&use->uncounted);
    if (use->recalled.until)
        make_up_gap(sched, gang);
    VEC_EACH (step, &use->departed)
        take_last_step(sched, gang, *step);
    VEC_CLEAR(&use->departed);
    note_unrecorded_ends(sched, gang);
    LIST_EACH (pod, &use->changed, struct pod, use.changed)
        count_pod(sched, pod);
}

void accrual_count(struct sched *sched)
{
    LIST_EACH (gang, &sched->accrual.uncounted, struct gang, use.uncounted)
        count_gang(sched, gang);
}

void accrual_clear(struct sched *sched, struct gang *gang)
{
    if (gang->use.uncounted.list)
        count_gang(sched, gang);
    steps_clear(gang);
    past_line_release(gang->use.line);
}

void sched_gang_use(struct sched *sched, const char *uid, int64_t now, struct use_memory *memory)
{
    struct gang *gang = strmap_get(&sched->gangs, uid);

    if (!sched->runs) {
        use_memory_copy(memory, &gang->use.recalled);
        return;
    }
    /* The pods whose ends have just been reported may be deleted before the next run. */
    past_use_set_time(&sched->tree->past, now);
    count_gang(sched, gang);
    use_memory_clear(memory);
    /* Even with no steps, it tells that a stranded pod is not being counted. */
    memory->until = gang->use.line || gang->charge.clock.gpu_ms > 0 ? time_now(sched) : 0;
    memory->untraced = gang->use.untraced;
    steps_remember(gang, sched->accrual.stored_to, memory);
}
