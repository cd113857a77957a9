#include "tests/unit/restart/pod_times.h"

#include "base/atom.h"
#include "base/duration.h"
#include "base/text.h"
#include "kube/decode/decode.h"
#include "net/timestamp.h"
#include "tests/unit/restart/store.h"
#include "tests/unit/restart/wire.h"
#include "workload/object.h"

struct run {
    const char *job; /* an atom */
    int64_t start;
    int64_t end; /* 0 while it runs */
    bool is_given_up;
};

static struct strmap runs; /* by the pod's UID */
static int departures;

static int64_t this_second(void)
{
    return wire.now - wire.now % SECOND_MS;
}

static bool is_given_up(json_object *pod)
{
    json_object *node = store_get("nodes", json_text(pod, "spec.nodeName"));

    return object_is_deleting(pod) &&
           (json_int(pod, "metadata.deletionGracePeriodSeconds", 1) == 0 ||
            json_text_is(node_ready_condition(node), "status", "Unknown"));
}

static void observe_pod(json_object *pod)
{
    int64_t start = timestamp_parse(json_text(pod, "status.startTime"), 0);
    const char *uid = json_text(pod, "metadata.uid");
    struct run *run = strmap_get(&runs, uid);

    if (!start)
        return;
    if (!run) {
        run = xmemdup(&(struct run){atom_get(label_of(pod, "job")), start, .end = 0}, sizeof(*run));
        strmap_put(&runs, uid, run);
    }
    departures += is_given_up(pod) && !run->is_given_up;
    run->is_given_up |= is_given_up(pod);
    if (!run->end && (!json_text_is(pod, "status.phase", "Running") || is_given_up(pod)))
        run->end = this_second();
}

void pod_times_observe(json_object *object)
{
    if (json_at(object, "status.allocatable")) {
        STORE_EACH (pod, "pods")
            observe_pod(pod);
    } else if (json_text(object, "spec.nodeName")) {
        observe_pod(object);
    }
}

double pod_times_total(const char *job)
{
    int64_t total = 0;

    STRMAP_EACH (each, &runs) {
        const struct run *run = each.value;

        if (text_equal(run->job, job))
            total += POD_GPUS * ((run->end ? run->end : this_second()) - run->start);
    }
    return (double)total / SECOND_MS;
}

int pod_times_take_departures(void)
{
    int count = departures;

    departures = 0;
    return count;
}

static void run_destroy(void *run)
{
    atom_release(((struct run *)run)->job);
    free(run);
}

void pod_times_clear(void)
{
    strmap_clear(&runs, run_destroy);
}
