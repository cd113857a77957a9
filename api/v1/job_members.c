/* job_members.c - a job's members: where each is, how it fares, and which devices it has. */
#include "api/last_run.h"
#include "api/parents.h"
#include "api/rows.h"
#include "api/v1/v1.h"
#include "base/bitset.h"
#include "base/text.h"
#include "cluster/devices/holder.h"
#include "kube/driver.h"

struct seats {
    struct seat_view *items;
    size_t len;
    size_t cap;
};

static void add_seat(void *seats, const struct seat_view *seat)
{
    VEC_PUSH((struct seats *)seats, *seat);
}

static struct workload_pod pod_of(const struct sched *sched, const struct seat_view *seat)
{
    struct workload_pod pod = {0};
    struct gang_view gang = {0};

    sched_gang_view(sched, seat->gang, &gang);

    const struct gang_owner *owner = gang.owner;

    if (seat->pod_name && owner && owner->class && owner->class->describe_pod)
        owner->class->describe_pod(owner, seat->pod_name, &pod);
    return pod;
}

/* The core forgets the index of another controller's pod as that ends. */
static void number_ended_pods(const struct sched *sched, struct seats *seats)
{
    VEC_EACH (seat, seats) {
        if (seat->index != UINT32_MAX || seat->stage < SEAT_STOPPING)
            continue;

        struct workload_pod pod = pod_of(sched, seat);

        if (pod.has_index)
            seat->index = pod.index;
    }
}

static bool is_failure_of(const struct member_failure *failure, const struct seat_view *seat)
{
    if (!failure || seat->pod_name)
        return failure && text_equal(seat->pod_name, failure->pod);
    return seat->stage == SEAT_FAILED;
}

/* A member whose pod has been deleted is SEAT_STOPPING, or SEAT_FAILED if it failed first. */
static void add_deleted(struct seats *seats, const struct past_role *role,
                        const struct member_failure *failure)
{
    struct seat_view deleted = {.role = role->name, .index = UINT32_MAX};
    bool lacks_failure = failure && text_equal(failure->role, role->name);
    struct bitset taken = {0};
    uint32_t shown = 0;
    bool are_numbered = true;

    VEC_EACH (seat, seats) {
        if (!text_equal(seat->role, role->name))
            continue;
        shown++;
        lacks_failure &= !is_failure_of(failure, seat);
        are_numbered &= seat->index != UINT32_MAX;
        if (seat->index < role->count)
            bitset_add(&taken, seat->index);
    }
    if (lacks_failure) {
        struct seat_view failed = deleted;

        failed.stage = SEAT_FAILED;
        failed.node = failure->node;
        failed.index = (uint32_t)failure->index;
        are_numbered &= failure->index >= 0;
        if (failed.index < role->count)
            bitset_add(&taken, failed.index);
        VEC_PUSH(seats, failed);
        shown++;
    }
    deleted.stage = SEAT_STOPPING;
    for (uint32_t index = 0; index < role->count && shown < role->count; index++) {
        if (bitset_has(&taken, index))
            continue;
        deleted.index = are_numbered ? index : UINT32_MAX;
        VEC_PUSH(seats, deleted);
        shown++;
    }
    bitset_clear(&taken);
}

/* The core's seats of a finished job that have no pod say nothing of how it ended. */
static void show_as_ended(struct seats *seats, const struct journal_entry *entry,
                          const struct member_failure *failure)
{
    const struct past_run *run = last_run_of(entry);
    size_t kept = 0;

    VEC_EACH (seat, seats) {
        if (seat->pod_name)
            seats->items[kept++] = *seat;
    }
    seats->len = kept;
    if (!run || entry->state != STATE_FAILED)
        return;
    VEC_EACH (role, &run->roles)
        add_deleted(seats, role, failure);
}

static int compare_members(const void *first, const void *second)
{
    const struct seat_view *a = first;
    const struct seat_view *b = second;
    int order = strcmp(a->role ? a->role : "", b->role ? b->role : "");

    if (order || a->index != b->index)
        return order ? order : COMPARE(a->index, b->index);
    return strcmp(a->pod_name ? a->pod_name : "~", b->pod_name ? b->pod_name : "~");
}

static void put_device(struct writer *out, const char *driver, const char *pool, const char *name,
                       bool is_allocated)
{
    begin_map(out, NULL);
    put_text(out, "driver", driver);
    put_text(out, "pool", pool);
    put_text(out, "name", name);
    put_flag(out, "allocated", is_allocated);
    end_map(out);
}

static void put_planned_devices(struct writer *out, const struct grants *grants)
{
    VEC_EACH (grant, grants) {
        const struct device *device = grant->device;

        if (device)
            put_device(out, grant->driver, device->slice->pool_name, device->name, false);
    }
}

static void put_devices(struct writer *out, const struct holder *holder)
{
    size_t start = begin_list(out, "devices");

    VEC_EACH (claim, &holder->claims) {
        VEC_EACH (result, &(*claim)->results)
            put_device(out, result->driver, result->pool, result->name, true);
        if (!(*claim)->is_allocated)
            put_planned_devices(out, &(*claim)->grants);
    }
    put_planned_devices(out, &holder->planned);
    end_or_omit(out, start, end_list);
}

/* Its exit code then means nothing. */
static bool was_stopped(const struct seat_view *seat, const struct workload_pod *pod)
{
    if (!seat->pod_name)
        return seat->stage == SEAT_STOPPING;
    return seat->stage >= SEAT_DONE && pod->health &&
           (pod->health->was_stopped || pod->interruption);
}

static const char *state_name(const struct seat_view *seat, const struct workload_pod *pod)
{
    static const char *const stages[] = {
        [SEAT_WANTED] = "Waiting",    [SEAT_RESERVED] = "Waiting", [SEAT_PLANNED] = "Planned",
        [SEAT_PENDING] = "Pending",   [SEAT_ARRIVED] = "Arrived",  [SEAT_BOUND] = "Bound",
        [SEAT_STOPPING] = "Stopping", [SEAT_DONE] = "Succeeded",   [SEAT_FAILED] = "Failed",
    };

    return seat->stage == SEAT_BOUND && pod->running ? "Running" : stages[seat->stage];
}

static void put_stop(struct writer *out, const struct seat_view *seat,
                     const struct workload_pod *pod)
{
    put_text(out, "state", "Stopped");
    if (!seat->pod_name)
        put_text(out, "message", "Its pod has been deleted");
    else if (pod->interruption)
        put_textf(out, "message", "It %s", interruption_phrase(pod->interruption));
}

static void put_state(struct writer *out, const struct seat_view *seat,
                      const struct workload_pod *pod)
{
    const char *trouble = pod->health ? pod->health->trouble : NULL;

    put_text(out, "state", state_name(seat, pod));
    put_text(out, "message", seat->unschedulable ? seat->unschedulable : trouble);
    if (pod->health && seat->stage == SEAT_FAILED)
        put_nonzero(out, "exitCode", pod->health->exit.code);
}

static void put_member(struct writer *out, const struct sched *sched, const struct seat_view *seat,
                       const struct member_failure *failure)
{
    struct workload_pod pod = pod_of(sched, seat);
    bool failed_first = is_failure_of(failure, seat);

    begin_map(out, NULL);
    put_text(out, "role", seat->role ? seat->role : "");
    if (seat->index != UINT32_MAX)
        put_int(out, "index", seat->index);
    if (!failed_first && was_stopped(seat, &pod))
        put_stop(out, seat, &pod);
    else
        put_state(out, seat, &pod);
    if (failed_first)
        put_flag(out, "failedFirst", true);
    if (failed_first && !seat->pod_name)
        put_nonzero(out, "exitCode", failure->exit_code);
    put_text(out, "pod", seat->pod_name);
    put_text(out, "node", seat->node);
    put_gpus(out, "gpus", seat->gpus);
    put_nonzero(out, "restarts", pod.health ? pod.health->restarts : 0);
    if (seat->holder)
        put_devices(out, seat->holder);
    end_map(out);
}

static void choose_rows(struct rows *rows, const struct call *call, const struct seats *seats,
                        const struct page *page, const struct member_failure *failure)
{
    const char *role = call_query(call, "role");
    const char *node = call_query(call, "node");

    VEC_EACH (seat, seats) {
        const char *host = seat->node ? seat->node : "";

        if ((role && (!seat->role || strcasecmp(seat->role, role) != 0)) ||
            (node && !text_equal(seat->node, node)))
            continue;
        VEC_PUSH(rows, (struct row){.numbers = {!is_failure_of(failure, seat)},
                                    .text = page->sort ? host : NULL,
                                    .serial = (int64_t)rows->len,
                                    .item = seat});
    }
}

void list_members(struct call *call)
{
    static const char *const orders[] = {"role", "node", NULL};
    const struct sched *sched = call->api->sched;
    const struct journal_entry *entry = find_job(call);
    struct page page;

    if (!entry || !call_query_page(call, orders, &page))
        return;

    const struct member_failure *failure = entry_failure(entry);
    struct seats seats = {0};
    struct rows rows = {0};

    entry_each_member(sched, entry, add_seat, &seats);
    if (entry_is_finished(entry) && !entry->parent) {
        number_ended_pods(sched, &seats);
        show_as_ended(&seats, entry, failure);
    }
    VEC_SORT(&seats, compare_members);
    choose_rows(&rows, call, &seats, &page, failure);
    begin_map(&call->out, NULL);
    begin_page(&call->out, &page, rows.len);
    rows_keep_page(&rows, &page);
    VEC_EACH (row, &rows)
        put_member(&call->out, sched, row->item, failure);
    end_list(&call->out);
    end_map(&call->out);
    VEC_CLEAR(&rows);
    VEC_CLEAR(&seats);
    call_reply(call);
}
