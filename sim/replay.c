/* replay.c - the virtual clock, and a stand-in cluster that acts on the core's decisions. */
#include "sim/replay.h"

#include <stdio.h>

#include "base/atom.h"
#include "base/buffer.h"
#include "base/duration.h"
#include "base/heap.h"
#include "sched/sched.h"
#include "sched/usage.h"
#include "sched/view.h"

/* A trace without dates begins on Monday, 1 January 2024, with a new period for every budget. */
#define UNDATED_START_MS INT64_C(1704067200000)

/* Repeating windows never leave the scheduler at rest, so the replay ends after so many of their
 * periods in which no job has. */
#define IDLE_PERIODS 4

struct uid {
    char text[40];
};

/* A job between its submission and its end. */
struct job {
    size_t index; /* in the trace */
    struct uid uid;
    struct role_spec roles[2];
    size_t role_count;

    uint32_t attempt; /* of its pods; 0 while it has none */
    uint32_t bound;
    int64_t since; /* when it began to wait, or to run */
    bool running;
    int64_t saved; /* of its duration, what its checkpoints hold */
    int64_t end;
    struct heap_handle by_end;
};

struct replay {
    const struct replay_input *input;
    struct replay_result *result;
    struct sched *sched;
    int64_t now;

    struct job **jobs; /* by index; NULL before submission and after the end */
    size_t arrived;
    size_t submitted;
    size_t started; /* at least once */
    size_t running;
    size_t finished;
    int64_t gpus_in_use;
    struct heap ends;
    struct resources idle;
    int64_t patience;     /* see IDLE_PERIODS; 0 if no window repeats */
    int64_t latest_event; /* that the trace or the windows name, or the latest end of a job */
    int64_t contended;    /* the result's, until the next job ends */
    double contended_gpu_time;
};

static const struct trace_job *traced(const struct replay *r, size_t index)
{
    return &r->input->trace->jobs.items[index];
}

/* What is added to a time of the trace. */
static int64_t time_shift(const struct replay *r)
{
    int64_t first = traced(r, 0)->submit;

    return first >= YEAR_MS ? 0 : UNDATED_START_MS - first;
}

static int64_t arrival(const struct replay *r, size_t index)
{
    return traced(r, index)->submit + time_shift(r);
}

static bool ends_before(const struct heap_handle *left, const struct heap_handle *right)
{
    const struct job *a = CONTAINER_OF(left, struct job, by_end);
    const struct job *b = CONTAINER_OF(right, struct job, by_end);

    return a->end != b->end ? a->end < b->end : a->index < b->index;
}

static struct job *next_to_end(const struct replay *r)
{
    struct heap_handle *first = heap_first(&r->ends);

    return first ? CONTAINER_OF(first, struct job, by_end) : NULL;
}

static void add_role(struct job *job, const struct trace_job *from, const char *name,
                     uint32_t count, int64_t gpus)
{
    const struct resource asked[] = {{RESOURCE_CPU, from->cpu},
                                     {RESOURCE_MEMORY, from->memory},
                                     {RESOURCE_PODS, 1},
                                     {RESOURCE_GPU, gpus}};
    struct pod_shape draft = {.namespace = atom_hold(from->namespace), .container_devices = gpus};

    for (size_t i = 0; i < ARRAY_LEN(asked); i++) {
        if (asked[i].amount > 0)
            resources_set(&draft.request, asked[i].id, asked[i].amount);
    }
    job->roles[job->role_count++] = (struct role_spec){
        .name = name, .count = count, .required = count, .shape = shape_intern(&draft)};
}

static void submit(struct replay *r, size_t index)
{
    const struct trace_job *from = traced(r, index);
    struct job *job = xcalloc(1, sizeof(*job));

    r->jobs[index] = job;
    job->index = index;
    job->since = arrival(r, index);
    /* Padded, so that a tie broken by UID keeps the trace's order. */
    (void)snprintf(job->uid.text, sizeof(job->uid.text), "%07zu", index);
    add_role(job, from, "worker", from->pods, from->gpus);
    if (from->odd_gpus > 0)
        add_role(job, from, "odd", 1, from->odd_gpus);
    sched_put_gang(r->sched,
                   &(struct gang_spec){
                       .uid = job->uid.text,
                       .kind = "Job",
                       .namespace = from->namespace,
                       .name = from->name,
                       .owner = job,
                       .queue = from->queue,
                       .kueue_name = true,
                       .user = from->user,
                       .priority = from->priority,
                       .queued_at = job->since,
                       .runtime = from->declared,
                       .not_before = from->not_before ? from->not_before + time_shift(r) : 0,
                       .after = from->after,
                       .evictable = from->evictable,
                       .checkpoint_every = from->checkpoint_every,
                       .roles = job->roles,
                       .role_count = job->role_count,
                   });
}

/* The members are numbered through both roles, of which the second has one member at most. */
static uint32_t member_count(const struct job *job)
{
    return job->roles[0].count + (job->role_count > 1);
}

static struct pod_spec member_pod(const struct replay *r, const struct job *job, uint32_t member,
                                  struct uid *uid)
{
    const struct role_spec *role = &job->roles[member == job->roles[0].count];

    (void)snprintf(uid->text, sizeof(uid->text), "%zu-%u-%u", job->index, member, job->attempt);
    return (struct pod_spec){
        .uid = uid->text,
        .namespace = traced(r, job->index)->namespace,
        .name = uid->text,
        .shape = role->shape,
        .gang = job->uid.text,
        .role = role->name,
        .index = member % job->roles[0].count,
        .attempt = job->attempt,
    };
}

static void create_pods(struct replay *r, struct job *job, uint32_t attempt)
{
    job->attempt = attempt;
    for (uint32_t member = 0; member < member_count(job); member++) {
        struct uid uid;
        struct pod_spec pod = member_pod(r, job, member, &uid);
        const char *why = NULL;

        pod.pinned = atom_get(sched_member_node(r->sched, pod.gang, pod.role, pod.index));
        sched_put_pod(r->sched, &pod);
        sched_bind_request(r->sched, pod.uid, pod.pinned, &why);
        atom_release(pod.pinned);
    }
}

static void delete_pods(struct replay *r, struct job *job)
{
    for (uint32_t member = 0; job->attempt > 0 && member < member_count(job); member++) {
        struct uid uid;

        sched_drop_pod(r->sched, member_pod(r, job, member, &uid).uid);
    }
    job->attempt = 0;
    job->bound = 0;
    if (!job->running)
        return;
    job->running = false;
    heap_remove(&r->ends, &job->by_end);
    r->running--;
    r->gpus_in_use -= trace_job_gpus(traced(r, job->index));
}

static void start_running(struct replay *r, struct job *job)
{
    struct outcome *outcome = &r->result->outcomes.items[job->index];

    outcome->waited += r->now - job->since;
    if (!outcome->evictions)
        outcome->first_wait = outcome->waited;
    r->started += outcome->evictions == 0;
    r->running++;
    r->gpus_in_use += trace_job_gpus(traced(r, job->index));
    job->running = true;
    job->since = r->now;
    job->end = r->now + traced(r, job->index)->duration - job->saved;
    heap_put(&r->ends, &job->by_end);
}

static void bind_pod(struct replay *r, const struct action *action)
{
    char *rest = NULL;
    struct job *job = r->jobs[strtoul(action->uid, &rest, 10)];
    struct uid uid;
    struct pod_spec pod = member_pod(r, job, (uint32_t)strtoul(rest + 1, NULL, 10), &uid);

    pod.node = pod.pinned = action->node;
    pod.started_at = r->now - r->now % SECOND_MS;
    sched_bind_done(r->sched, action->uid, BIND_SUCCEEDED, NULL);
    sched_put_pod(r->sched, &pod);
    if (++job->bound == member_count(job))
        start_running(r, job);
}

static void forget(struct replay *r, struct job *job)
{
    sched_drop_gang(r->sched, job->uid.text);
    delete_pods(r, job);
    for (size_t i = 0; i < job->role_count; i++)
        shape_release(job->roles[i].shape);
    r->jobs[job->index] = NULL;
    free(job);
}

/* An ended job stays known for those that come after it, even if they are submitted later. */
static void leave_outcome(struct replay *r, size_t index, enum gang_outcome outcome)
{
    struct uid uid;

    (void)snprintf(uid.text, sizeof(uid.text), "ended-%zu", index);
    sched_put_gang(r->sched, &(struct gang_spec){.uid = uid.text,
                                                 .kind = "Job",
                                                 .namespace = traced(r, index)->namespace,
                                                 .name = traced(r, index)->name,
                                                 .intent = GANG_FINISH,
                                                 .outcome = outcome});
}

static void end_job(struct replay *r, struct job *job)
{
    size_t index = job->index;
    struct outcome *outcome = &r->result->outcomes.items[index];

    outcome->finished = true;
    outcome->ended = r->now - time_shift(r);
    outcome->cut = job->running ? job->end - r->now : traced(r, index)->duration - job->saved;
    r->result->span = r->now - arrival(r, 0);
    r->result->contended = r->contended;
    r->result->contended_gpu_time = r->contended_gpu_time;
    r->latest_event = MAX(r->latest_event, r->now);
    r->finished++;
    forget(r, job);
    if (trace_awaits(r->input->trace, traced(r, index)))
        leave_outcome(r, index, outcome->cut > 0 ? GANG_FAILED : GANG_SUCCEEDED);
}

static void end_due_jobs(struct replay *r)
{
    for (struct job *job; (job = next_to_end(r)) && job->end <= r->now;)
        end_job(r, job);
}

static void count_eviction(const struct replay *r, struct job *job, struct outcome *outcome)
{
    int64_t every = traced(r, job->index)->checkpoint_every;
    int64_t ran = r->now - job->since;
    int64_t lost = every ? ran % every : ran;

    outcome->evictions++;
    outcome->lost += lost;
    job->saved += ran - lost;
    job->since = r->now;
}

/* Returns whether it told the scheduler anything. */
static bool reconcile(struct replay *r, struct job *job)
{
    struct outcome *outcome = &r->result->outcomes.items[job->index];
    struct gang_status status;
    struct uid uid;

    sched_gang_status(r->sched, job->uid.text, &status);
    atom_replace(&outcome->queue, status.queue);
    if (status.expired_limit) {
        end_job(r, job);
        return true;
    }
    if (job->attempt > 0 && !sched_pod_wanted(r->sched, member_pod(r, job, 0, &uid).uid)) {
        if (job->running)
            count_eviction(r, job, outcome);
        delete_pods(r, job);
        return true;
    }
    if (job->attempt > 0 || !sched_member_node(r->sched, job->uid.text, job->roles[0].name, 0))
        return false;
    create_pods(r, job, status.attempt);
    return true;
}

static bool submit_due_jobs(struct replay *r)
{
    size_t before = r->submitted;

    while (r->arrived < r->result->outcomes.len && arrival(r, r->arrived) <= r->now)
        r->arrived++;
    while (r->submitted < r->arrived && (!r->input->strict_order || r->submitted == r->started))
        submit(r, r->submitted++);
    return r->submitted > before;
}

/* Runs the scheduler until nothing more happens at this instant. */
static void settle(struct replay *r)
{
    bool has_news = true;

    while (submit_due_jobs(r) || has_news) {
        has_news = false;
        sched_run(r->sched, r->now);
        for (struct action action; sched_next_action(r->sched, &action);) {
            if (action.kind == ACTION_BIND)
                bind_pod(r, &action);
            has_news |= action.kind == ACTION_BIND || (action.kind == ACTION_GANG_CHANGED &&
                                                       action.owner && reconcile(r, action.owner));
        }
    }
}

/* Moves to the next instant at which something happens, if there is one. */
static bool advance(struct replay *r)
{
    const struct job *ending = next_to_end(r);
    int64_t next = MAX(sched_deadline(r->sched), r->now + 1);

    if (r->arrived < r->result->outcomes.len)
        next = MIN(next, arrival(r, r->arrived));
    if (ending)
        next = MIN(next, ending->end);
    if (next == TIME_NEVER || (r->patience && next > r->latest_event + r->patience))
        return false;
    if (r->arrived > r->running + r->finished) {
        sched_reserved_idle(r->sched, &r->idle);
        r->result->reserved_gpu_time +=
            (double)resources_get(&r->idle, RESOURCE_GPU) * (double)(next - r->now);
        r->contended += next - r->now;
        r->contended_gpu_time += (double)r->gpus_in_use * (double)(next - r->now);
    }
    r->now = next;
    return true;
}

static void explain_leftovers(struct replay *r)
{
    for (size_t i = 0; i < r->submitted; i++) {
        struct gang_status status;
        struct buffer why = {0};

        if (!r->jobs[i])
            continue;
        sched_gang_status(r->sched, r->jobs[i]->uid.text, &status);
        r->result->outcomes.items[i].reason = r->jobs[i]->running ? REASON_WINDOW : status.reason;
        if (r->result->first_stuck)
            continue;
        buffer_printf(&why, "%s: ", traced(r, i)->name);
        sched_explain(r->sched, r->jobs[i]->uid.text, &why);
        if (r->jobs[i]->running)
            buffer_puts(&why, "A repeating window requeues it each time before it ends.");
        r->result->first_stuck = buffer_take(&why);
    }
}

/* Puts the windows on the virtual clock, and works out for how long they may hold everything up. */
static struct queue_config *prepare_queues(struct replay *r)
{
    struct queue_config *config = queue_config_copy(r->input->queues);
    int64_t longest = 0;

    VEC_EACH (job, &r->input->trace->jobs) {
        longest = MAX(longest, job->duration);
        r->latest_event = MAX(r->latest_event, MAX(job->submit, job->not_before) + time_shift(r));
    }
    VEC_EACH (window, &config->windows) {
        window->start += time_shift(r);
        window->end += time_shift(r);
        r->latest_event = MAX(r->latest_event, window->every ? 0 : window->end);
        if (window->every)
            r->patience = MAX(r->patience, longest + IDLE_PERIODS * window->every);
    }
    return config;
}

static void add_use(void *days, const struct use_key *key, int64_t day, double gpu_ms,
                    double lost_ms)
{
    usage_day_add(usage_days_get(days, day), &(struct use_key){key->queue, "", "", ""}, gpu_ms,
                  lost_ms);
}

void replay_run(const struct replay_input *input, struct replay_result *result)
{
    const struct sched_options options = sched_default_options();
    size_t count = input->trace->jobs.len;
    struct replay r = {
        .input = input,
        .result = result,
        .sched = sched_create(&options),

        .jobs = xcalloc(count, sizeof(struct job *)),
        .ends = {.before = ends_before},
    };

    VEC_RESERVE(&result->outcomes, count);
    while (result->outcomes.len < count)
        VEC_ADD(&result->outcomes);
    if (input->keeps_days)
        sched_report_use(r.sched, add_use, &result->days);
    r.now = arrival(&r, 0);
    sched_set_queues(r.sched, prepare_queues(&r));
    VEC_EACH (node, &input->nodes->nodes) {
        struct node_spec spec = {0};

        openb_node_spec(input->nodes, node, &spec);
        sched_put_node(r.sched, &spec);
    }
    do {
        end_due_jobs(&r);
        settle(&r);
    } while (advance(&r));
    explain_leftovers(&r);

    for (size_t i = 0; i < count; i++) {
        if (r.jobs[i])
            forget(&r, r.jobs[i]);
    }
    free(r.jobs);
    heap_clear(&r.ends);
    resources_clear(&r.idle);
    sched_destroy(r.sched);
}

void replay_result_clear(struct replay_result *result)
{
    VEC_EACH (outcome, &result->outcomes)
        atom_release(outcome->queue);
    VEC_CLEAR(&result->outcomes);
    free(result->first_stuck);
    usage_days_clear(&result->days);
    *result = (struct replay_result){0};
}
