#include "api/tally.h"

#include "base/atom.h"
#include "base/duration.h"
#include "base/text.h"

#define IDLE_KEPT (24 * HOUR_MS)

const char *const job_state_names[STATE_COUNT + 1] = {"Waiting",   "Launching", "Running",
                                                      "Suspended", "Succeeded", "Failed"};

const struct histogram_scale wait_scale = {{1, 5, 15, 60, 300, 900, 3600, 14400, 43200, 172800}};
const struct histogram_scale launch_scale = {{0.1, 0.25, 0.5, 1, 2.5, 5, 15, 30, 60, 300}};

struct tally *tallies_get(struct tallies *tallies, const char *path)
{
    struct tally *tally = path ? strmap_get(&tallies->by_path, path) : &tallies->all;

    if (tally)
        return tally;

    const char *dot = strrchr(path, '.');
    char *parent = dot ? xstrndup(path, (size_t)(dot - path)) : NULL;

    tally = xcalloc(1, sizeof(*tally));
    tally->parent = tallies_get(tallies, parent);
    tally->parent->children++;
    strmap_put(&tallies->by_path, path, tally);
    free(parent);
    return tally;
}

const struct tally *tallies_find(const struct tallies *tallies, const char *path)
{
    static const struct tally none;
    const struct tally *tally = strmap_get(&tallies->by_path, path);

    return tally ? tally : &none;
}

/* Such a job asks nothing of its queue yet. */
static bool waits_by_choice(const char *reason)
{
    return text_equal(reason, reason_name(REASON_DEPENDENCY)) ||
           text_equal(reason, reason_name(REASON_NOT_BEFORE));
}

static void count_reason(int64_t *counts, enum job_state state, const char *reason, int sign)
{
    for (int each = 1; state == STATE_WAITING && reason && each < REASON_COUNT; each++) {
        if (text_equal(reason, reason_name((enum reason)each)))
            counts[each] += sign;
    }
}

void tallies_count_shown(struct tallies *tallies, const char *path, enum job_state state,
                         const char *reason, int sign)
{
    for (struct tally *tally = tallies_get(tallies, path); tally; tally = tally->parent)
        tally->shown[state] += sign;
    count_reason(tallies->shown_reasons, state, reason, sign);
}

void tallies_count_job(struct tallies *tallies, const char *path, enum job_state state,
                       const char *reason, const struct resources *request, int sign)
{
    void (*count)(struct resources *, const struct resources *) =
        sign > 0 ? resources_add : resources_subtract;

    for (struct tally *tally = tallies_get(tallies, path); tally; tally = tally->parent) {
        tally->jobs[state] += sign;
        if (state != STATE_WAITING)
            continue;
        if (!waits_by_choice(reason))
            count(&tally->waiting, request);
        tally->largest_waiting =
            tally->jobs[state] ? MAX(tally->largest_waiting, resources_get(request, RESOURCE_PODS))
                               : 0;
    }
    count_reason(tallies->reasons, state, reason, sign);
    if (state <= STATE_RUNNING && resources_get(request, RESOURCE_PHYSICAL_GPU))
        count(&tallies->gpu_demand, request);
}

double gpu_time_seconds(const struct gpu_time *time, int64_t now)
{
    return time->seconds + (double)time->held / GPU_WHOLE * (double)(now - time->since) / 1000;
}

static void count_product(struct tallies *tallies, const struct gpu_time *change)
{
    char *key = xasprintf("%s %s %s", change->queue, change->namespace, change->product);
    struct gpu_time *time = strmap_get(&tallies->gpu_times, key);

    if (!time) {
        time = xcalloc(1, sizeof(*time));
        time->queue = atom_get(change->queue);
        time->namespace = atom_get(change->namespace);
        time->product = atom_get(change->product);
        strmap_put(&tallies->gpu_times, key, time);
    }
    time->seconds = gpu_time_seconds(time, change->since);
    time->since = change->since;
    time->held += change->held;
    free(key);
}

void tallies_count_gpus(struct tallies *tallies, const char *path, const char *namespace,
                        const struct resources *used, int sign, int64_t now)
{
    struct gpu_time change = {.queue = path ? path : "", .namespace = namespace, .since = now};
    int64_t unnamed = resources_get(used, RESOURCE_PHYSICAL_GPU);

    VEC_EACH (entry, used) {
        if (!entry->amount || entry->id == RESOURCE_PHYSICAL_GPU ||
            !resource_is_physical_gpu(entry->id))
            continue;
        change.product = strchr(resource_name(entry->id), '.') + 1;
        change.held = sign * entry->amount;
        count_product(tallies, &change);
        unnamed -= entry->amount;
    }
    change.product = "";
    change.held = sign * unnamed;
    if (unnamed > 0)
        count_product(tallies, &change);
}

static void tally_destroy(void *value)
{
    resources_clear(&((struct tally *)value)->waiting);
    free(value);
}

static void gpu_time_destroy(void *value)
{
    struct gpu_time *time = value;

    atom_release(time->queue);
    ATOMS_RELEASE(time->namespace, time->product);
    free(time);
}

/* When each of some entries was last needed. */
struct idle_times {
    int64_t *items;
    size_t len;
    size_t cap;
};

static int compare_times(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

/* Records that were last needed at this time or earlier are to go. Clears `times`. */
static int64_t cutoff_of(struct idle_times *times, int64_t now)
{
    int64_t cutoff = now - IDLE_KEPT;

    if (times->len > TALLIES_IDLE_MAX) {
        VEC_SORT(times, compare_times);
        cutoff = MAX(cutoff, times->items[times->len - TALLIES_IDLE_MAX - 1]);
    }
    VEC_CLEAR(times);
    return cutoff;
}

static bool is_idle(const struct tally *tally, int64_t now)
{
    for (int state = 0; state < STATE_COUNT; state++) {
        if (tally->jobs[state])
            return false;
    }
    return !tally->children && tally->needed_at < now;
}

static void sweep_queues(struct tallies *tallies, const struct queue_tree *tree, int64_t now)
{
    struct idle_times times = {0};

    STRMAP_EACH (each, &tallies->by_path) {
        struct tally *tally = each.value;

        if (!tally->needed_at || queue_tree_find(tree, each.key))
            tally->needed_at = now;
        if (is_idle(tally, now))
            VEC_PUSH(&times, tally->needed_at);
    }

    int64_t cutoff = cutoff_of(&times, now);

    STRMAP_EACH (each, &tallies->by_path) {
        struct tally *tally = each.value;

        if (is_idle(tally, now) && tally->needed_at <= cutoff) {
            tally->parent->children--;
            tally_destroy(strmap_remove(&tallies->by_path, each.key));
        }
    }
}

static void sweep_gpu_times(struct tallies *tallies, int64_t now)
{
    struct idle_times times = {0};

    STRMAP_EACH (each, &tallies->gpu_times) {
        const struct gpu_time *time = each.value;

        if (!time->held)
            VEC_PUSH(&times, time->since);
    }

    int64_t cutoff = cutoff_of(&times, now);

    STRMAP_EACH (each, &tallies->gpu_times) {
        const struct gpu_time *time = each.value;

        if (!time->held && time->since <= cutoff)
            gpu_time_destroy(strmap_remove(&tallies->gpu_times, each.key));
    }
}

void tallies_sweep(struct tallies *tallies, const struct queue_tree *tree, int64_t now)
{
    sweep_queues(tallies, tree, now);
    sweep_gpu_times(tallies, now);
}

void tallies_clear(struct tallies *tallies)
{
    strmap_clear(&tallies->by_path, tally_destroy);
    strmap_clear(&tallies->gpu_times, gpu_time_destroy);
    resources_clear(&tallies->all.waiting);
    resources_clear(&tallies->gpu_demand);
}
