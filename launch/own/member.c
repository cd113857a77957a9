/* member.c - reads members' pods, and applies the restart policy to one. */
#include "launch/own/member.h"

#include <string.h>

#include "base/atom.h"
#include "base/buffer.h"
#include "base/text.h"
#include "kinds/mpi_common.h"
#include "kinds/table.h"
#include "kube/decode/decode.h"
#include "net/timestamp.h"

#define FIRST_SIGNAL_EXIT_CODE 128
#define TROUBLE_MAX 400

/* `rest` is what follows the job's name, such as "-worker-3". */
static bool read_role_and_index(const char *rest, struct membership *member)
{
    if (*rest++ != '-')
        return false;
    for (size_t role = 0; role < recipe_role_count(member->kind->recipe); role++) {
        const struct role_kind *kind = &member->kind->recipe->roles[role];
        int64_t index = 0;

        if (!text_starts_with(rest, kind->lower))
            continue;

        const char *end = rest + strlen(kind->lower);
        bool numbered = end[0] == '-' && (text_equal(end, "-0") || end[1] > '0') &&
                        text_to_int(end + 1, &index) && index < JOB_MAX_MEMBERS;
        if (kind->unnumbered ? *end == '\0' : numbered) {
            member->role = (int)role;
            member->index = (int32_t)index;
            return true;
        }
    }
    return false;
}

static bool read_batch_launcher(json_object *object, json_object *owner, struct membership *member)
{
    const char *job_name = label_of(object, KUBEFLOW_LABEL("job-name"));
    const char *name = json_text_or_empty(owner, "name");

    *member = (struct membership){.kind = &mpi_kind, .job_name = job_name};
    return text_equal(label_of(object, KUBEFLOW_LABEL("operator-name")),
                      mpi_ssh_kind.recipe->operator_name) &&
           job_name && text_starts_with(name, job_name) &&
           text_equal(name + strlen(job_name), "-launcher");
}

bool membership_read(json_object *object, struct membership *member)
{
    json_object *owner = controller_ref(object);
    const struct kind *kind = kind_of(owner);
    const char *name = json_text_or_empty(object, "metadata.name");
    const char *attempt = annotation_of(object, POD_ATTEMPT_KEY);
    int64_t number = 0;

    if (kind == &batch_job_kind)
        return read_batch_launcher(object, owner, member);
    if (!kind || !kind->recipe)
        return false;
    if (!attempt || !text_to_int(attempt, &number) || number < 0 || number > INT32_MAX)
        number = 0;
    *member = (struct membership){
        .kind = kind,
        .job_name = json_text_or_empty(owner, "name"),
        .job_uid = json_text_or_empty(owner, "uid"),
        .attempt = (uint32_t)number,
    };
    return text_starts_with(name, member->job_name) &&
           read_role_and_index(name + strlen(member->job_name), member);
}

static enum member_phase read_phase(json_object *status)
{
    if (json_text_is(status, "phase", "Running"))
        return MEMBER_RUNNING;
    if (json_text_is(status, "phase", "Succeeded"))
        return MEMBER_SUCCEEDED;
    return json_text_is(status, "phase", "Failed") ? MEMBER_FAILED : MEMBER_PENDING;
}

/* Unlike the Ready condition, this does not mind a helper container that has done its work. */
static bool is_ready(json_object *status)
{
    json_object *containers = json_array(status, "containerStatuses");

    if (status_holding(status, "Ready"))
        return true;
    JSON_EACH (each, containers) {
        if (!json_flag(each.value, "ready", false) &&
            json_int(each.value, "state.terminated.exitCode", JOB_UNSET) != 0)
            return false;
    }
    return json_len(containers) > 0;
}

/* `source` has a reason, and perhaps a message. */
static void set_trouble(struct job_pod *pod, json_object *source)
{
    const char *message = json_text_or_empty(source, "message");
    char *text = xasprintf("%s%s%.*s", json_text_or_empty(source, "reason"), message[0] ? ": " : "",
                           (int)text_cut(message, TROUBLE_MAX), message);

    atom_replace(&pod->trouble, text[0] ? text : NULL);
    free(text);
}

static void read_container(struct job_pod *pod, json_object *container, bool is_main)
{
    json_object *waiting = json_map(container, "state.waiting");
    json_object *ended = json_map(container, "state.terminated");
    int64_t code = json_int(ended, "exitCode", 0);

    pod->restarts += (int32_t)MIN(json_int(container, "restartCount", 0), INT16_MAX);
    if (code != 0 && (is_main || pod->exit_code == JOB_UNSET)) {
        pod->exit_code = (int32_t)code;
        if (!json_text_is(ended, "reason", "Error"))
            set_trouble(pod, ended);
    } else if (waiting && !pod->stuck && pod->phase != MEMBER_FAILED) {
        pod->stuck = !json_text_is(waiting, "reason", "PodInitializing") &&
                     !json_text_is(waiting, "reason", "ContainerCreating");
        set_trouble(pod, waiting);
    }
}

/* The reasons for which a kubelet turns down a pod that was bound to its node. */
static bool is_rejection(const char *reason)
{
    static const char *const starts[] = {
        "OutOf",     "UnexpectedAdmissionError", "NodeAffinity",      "NodeName",
        "NodePorts", "TopologyAffinityError",    "SMTAlignmentError", "TaintToleration",
    };

    for (size_t i = 0; i < ARRAY_LEN(starts); i++) {
        if (text_starts_with(reason, starts[i]))
            return true;
    }
    return false;
}

static void read_status(struct job_pod *pod, const struct kind *kind, json_object *object)
{
    json_object *status = json_map(object, "status");
    const char *main = json_text_or_empty(job_main_container(kind, object), "name");
    const char *reason = json_text_or_empty(status, "reason");

    pod->phase = read_phase(status);
    pod->has_run |= pod->phase == MEMBER_RUNNING;
    pod->exit_code = JOB_UNSET;
    pod->restarts = 0;
    pod->stuck = false;
    atom_replace(&pod->trouble, NULL);
    JSON_EACH (each, json_array(status, "initContainerStatuses"))
        read_container(pod, each.value, false);
    JSON_EACH (each, json_array(status, "containerStatuses"))
        read_container(pod, each.value, json_text_is(each.value, "name", main));
    if (reason[0])
        set_trouble(pod, status);
    pod->rejected = !pod->has_run &&
                    (is_rejection(reason) ||
                     text_starts_with(json_text_or_empty(status, "message"), "Pod was rejected"));
    pod->evicted = text_equal(reason, "Evicted");
    if (pod->phase != MEMBER_PENDING && is_ready(status))
        pod->unready_since = 0;
}

static void read_identity(struct job_pod *pod, const struct membership *member, json_object *object,
                          int64_t now)
{
    json_object *metadata = json_map(object, "metadata");
    bool is_ours = json_key(json_map(metadata, "annotations"), POD_ATTEMPT_KEY) != NULL;

    pod->uid = atom_get(json_text_or_empty(metadata, "uid"));
    pod->namespace = atom_get(json_text_or_empty(metadata, "namespace"));
    pod->name = atom_get(json_text_or_empty(metadata, "name"));
    if (is_ours)
        pod->queue = atom_get(json_key_text(json_map(metadata, "annotations"), POD_QUEUE_KEY));
    pod->role = member->role;
    pod->index = member->index;
    pod->attempt = member->attempt;
    pod->in_batch_job = !member->job_uid;
    pod->created_at = timestamp_parse(json_text(metadata, "creationTimestamp"), now);

    /* A pod that is past Pending may have been ready before muster saw it. */
    pod->unready_since = now;
    if (is_ours && json_text_is(object, "status.phase", "Pending"))
        pod->unready_since = MIN(now, pod->created_at + 1000);

    /* It may be muster that deleted it, before a restart. */
    pod->dismissed = object_is_deleting(object);
    pod->interrupted = pod->dismissed;
}

void job_pod_update(struct job_pod *pod, const struct membership *member, json_object *object,
                    int64_t now)
{
    if (!pod->uid)
        read_identity(pod, member, object, now);
    pod->deleting = object_is_deleting(object);
    pod->interrupted |= pod->deleting && !job_pod_has_ended(pod);
    pod->stopped = json_int(object, "spec.activeDeadlineSeconds", 0) == 1;
    atom_replace(&pod->node, json_text(object, "spec.nodeName"));
    read_status(pod, member->kind, object);
}

void job_pod_clear(struct job_pod *pod)
{
    ATOMS_RELEASE(pod->uid, pod->namespace, pod->name, pod->node, pod->queue, pod->trouble);
    *pod = (struct job_pod){0};
}

bool job_pod_has_ended(const struct job_pod *pod)
{
    return pod->phase == MEMBER_SUCCEEDED || pod->phase == MEMBER_FAILED;
}

enum pod_fate job_pod_fate(const struct job_pod *pod, const struct job_spec *job)
{
    const struct job_role *role = &job->roles[pod->role];
    bool retries = role->restart != RESTART_NEVER || role->always_retried || job->restarts_whole;

    /* However such a pod ends, even with code 0, it was told to. */
    if (pod->interrupted)
        return retries || role->may_fail || !pod->has_run ? FATE_REPLACED : FATE_FATAL;
    if (pod->phase == MEMBER_SUCCEEDED)
        return FATE_SUCCEEDED;
    if (pod->phase != MEMBER_FAILED)
        return job->restarts_whole && pod->restarts > 0 ? FATE_RETRIED : FATE_LIVE;
    if (pod->rejected)
        return FATE_REPLACED;
    if (role->restart == RESTART_EXIT_CODE && pod->exit_code != JOB_UNSET &&
        pod->exit_code < FIRST_SIGNAL_EXIT_CODE && !pod->evicted)
        retries = false;
    if (retries)
        return FATE_RETRIED;
    return role->may_fail ? FATE_ABANDONED : FATE_FATAL;
}

char *job_pod_story(const struct job_pod *pod)
{
    struct buffer out = {0};

    buffer_printf(&out, "pod %s", pod->name);
    if (pod->node)
        buffer_printf(&out, " on %s", pod->node);
    if (pod->interrupted)
        buffer_puts(&out, pod->node_lost ? " was lost with its node" : " was deleted");
    else if (pod->phase == MEMBER_FAILED && pod->exit_code != JOB_UNSET)
        buffer_printf(&out, " exited with code %d", pod->exit_code);
    else if (pod->phase == MEMBER_FAILED)
        buffer_puts(&out, pod->rejected ? " was rejected by its node" : " failed");
    else if (pod->restarts > 0)
        buffer_printf(&out, " restarted %d time%s", pod->restarts, text_plural(pod->restarts));
    else if (pod->phase == MEMBER_PENDING)
        buffer_puts(&out, " has not started");
    else
        buffer_puts(&out, " runs but is not ready");
    if (pod->trouble && !pod->interrupted)
        buffer_printf(&out, " (%s)", pod->trouble);
    return buffer_take(&out);
}
