#include "workload/pod_health.h"

#include "base/atom.h"
#include "base/text.h"
#include "net/timestamp.h"
#include "workload/object.h"

#define MESSAGE_MAX 400
#define CRASH_LOOP "CrashLoopBackOff"

/* What one version of a pod shows. It borrows from that. */
struct reading {
    json_object *cause; /* has a reason, and perhaps a message */
    bool is_stuck;
    json_object *exited; /* the status of the container whose bad exit counts */
    int exit_rank;
    int32_t restarts;
    size_t never_run; /* main containers that still wait for their first run */
    bool has_run;     /* any main container */
};

static json_object *bad_run_of(json_object *container)
{
    json_object *run = json_map(container, "state.terminated");

    run = run ? run : json_map(container, "lastState.terminated");
    return json_int(run, "exitCode", 0) != 0 ? run : NULL;
}

static void read_wait(struct reading *reading, json_object *container)
{
    json_object *waiting = json_map(container, "state.waiting");

    if (!waiting || reading->is_stuck)
        return;
    reading->cause = waiting;
    reading->is_stuck = !json_text_is(waiting, "reason", "PodInitializing") &&
                        !json_text_is(waiting, "reason", "ContainerCreating");
}

/* A container that stays down counts before one that was restarted, and then the main one does. */
static void read_container(struct reading *reading, json_object *container, bool is_main)
{
    int rank = 1 + 2 * (json_map(container, "state.terminated") != NULL) + is_main;

    reading->restarts += (int32_t)MIN(MAX(json_int(container, "restartCount", 0), 0), INT16_MAX);
    if (bad_run_of(container) && rank > reading->exit_rank) {
        reading->exited = container;
        reading->exit_rank = rank;
    }
    read_wait(reading, container);
}

/* A sidecar is restarted whatever the job's policy, and is killed when the pod ends. */
static void read_init_containers(struct reading *reading, json_object *pod)
{
    JSON_EACH (each, json_array(pod, "status.initContainerStatuses")) {
        json_object *container = json_find(json_array(pod, "spec.initContainers"), "name",
                                           json_text(each.value, "name"));

        if (json_text_is(container, "restartPolicy", "Always"))
            read_wait(reading, each.value);
        else
            read_container(reading, each.value, false);
    }
}

static void read_main_containers(struct reading *reading, json_object *pod, const char *main)
{
    JSON_EACH (each, json_array(pod, "status.containerStatuses")) {
        bool has_run = json_map(each.value, "state.running") ||
                       json_text(each.value, "state.terminated.startedAt") ||
                       json_text(each.value, "lastState.terminated.startedAt") ||
                       json_int(each.value, "restartCount", 0) > 0;

        reading->has_run |= has_run;
        reading->never_run += !has_run && json_map(each.value, "state.waiting");
        read_container(reading, each.value, main && json_text_is(each.value, "name", main));
    }
}

/* A kubelet may report a container that it never started like one that it has lost. Only a pod
 * that was last seen pending, and was then told to stop, is known not to have run. */
static bool may_have_run(const struct pod_health *before, const struct reading *reading,
                         json_object *pod)
{
    size_t containers = json_len(json_array(pod, "status.containerStatuses"));

    if (reading->has_run || json_text_is(pod, "status.phase", "Running") ||
        json_text_is(pod, "status.phase", "Succeeded"))
        return true;
    if (!json_text_is(pod, "status.phase", "Failed") || before->has_failed ||
        (containers > 0 && reading->never_run == containers))
        return false;
    return !before->is_pending || !(object_is_deleting(pod) || json_text(pod, "status.reason"));
}

static void take_exit(struct bad_exit *exit, json_object *container)
{
    json_object *run = bad_run_of(container);

    atom_replace(&exit->container, json_text(container, "name"));
    atom_replace(&exit->reason,
                 json_text_is(run, "reason", "Error") ? NULL : json_text(run, "reason"));
    exit->time = timestamp_parse(json_text(run, "finishedAt"), 0);
    exit->code = (int32_t)json_int(run, "exitCode", 0);
    exit->is_earlier = run && !json_map(container, "state.terminated");
}

static void set_trouble(struct pod_health *health, const char *reason, const char *message)
{
    bool has_reason = !text_is_empty(reason);
    char *text = has_reason && !text_is_empty(message)
                     ? xasprintf("%s: %.*s", reason, (int)text_cut(message, MESSAGE_MAX), message)
                     : NULL;

    atom_replace(&health->reason, has_reason ? reason : NULL);
    atom_replace(&health->trouble, text ? text : health->reason);
    free(text);
}

static void take_cause(struct pod_health *health, json_object *cause)
{
    set_trouble(health, json_text(cause, "reason"), json_text(cause, "message"));
}

/* Kubernetes says only how long it backs off, and nothing while the container has another try. */
static void take_crash_loop(struct pod_health *health)
{
    const struct bad_exit *exit = &health->exit;
    char *message =
        xasprintf("container %s exited with code %d%s%s", exit->container ? exit->container : "",
                  exit->code, exit->reason ? ", " : "", exit->reason ? exit->reason : "");

    set_trouble(health, CRASH_LOOP, message);
    health->is_stuck = true;
    free(message);
}

static void take_trouble(struct pod_health *health, const struct reading *reading, json_object *pod)
{
    bool is_looping = json_text_is(reading->cause, "reason", CRASH_LOOP) ||
                      (health->is_pending && !reading->is_stuck && health->restarts > 0);

    health->is_stuck = reading->is_stuck && !health->has_failed;
    if (!text_is_empty(json_text(pod, "status.reason")))
        take_cause(health, json_map(pod, "status"));
    else if (health->exit.code && is_looping && !health->has_failed)
        take_crash_loop(health);
    else if (health->exit.reason && !health->exit.is_earlier && !health->is_stuck)
        take_cause(health, bad_run_of(reading->exited));
    else
        take_cause(health, health->has_failed ? NULL : reading->cause);
}

void pod_health_update(struct pod_health *health, json_object *pod, const char *main)
{
    const char *phase = json_text_or_empty(pod, "status.phase");
    struct reading reading = {0};

    read_init_containers(&reading, pod);
    read_main_containers(&reading, pod, main);
    health->has_started |= may_have_run(health, &reading, pod);
    health->has_failed = text_equal(phase, "Failed");
    health->is_pending =
        !health->has_failed && !text_equal(phase, "Running") && !text_equal(phase, "Succeeded");
    health->was_stopped = json_int(pod, "spec.activeDeadlineSeconds", 0) == 1 &&
                          json_text_is(pod, "status.reason", "DeadlineExceeded");
    health->restarts = reading.restarts;
    take_exit(&health->exit, reading.exited);
    take_trouble(health, &reading, pod);
}

void pod_health_clear(struct pod_health *health)
{
    ATOMS_RELEASE(health->reason, health->trouble, health->exit.container, health->exit.reason);
    *health = (struct pod_health){0};
}
