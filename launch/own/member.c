/* member.c - reads members' pods. */
#include "launch/own/member.h"

#include <string.h>

#include "base/atom.h"
#include "base/buffer.h"
#include "base/text.h"
#include "kinds/mpi_common.h"
#include "kinds/table.h"
#include "kube/decode/decode.h"
#include "launch/eviction.h"
#include "net/timestamp.h"
#include "workload/routing.h"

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

/* The same, for a name that may end as in "-worker-3-r1". */
static bool read_pod_name(const char *rest, struct membership *member)
{
    const char *mark = strrchr(rest, '-');
    int64_t number = 0;

    member->is_renamed = mark && text_starts_with(mark, RENAMED_MARK) &&
                         text_to_int(mark + strlen(RENAMED_MARK), &number);
    if (!member->is_renamed)
        return read_role_and_index(rest, member);

    char *own = xstrndup(rest, (size_t)(mark - rest));
    bool ok = read_role_and_index(own, member);

    free(own);
    return ok;
}

static int64_t number_in(json_object *pod, const char *key, int64_t most)
{
    const char *text = annotation_of(pod, key);
    int64_t number = 0;

    return text && text_to_int(text, &number) && number >= 0 && number <= most ? number : 0;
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

    if (annotation_of(object, STANDALONE_KEY))
        return false;
    if (kind == &batch_job_kind)
        return read_batch_launcher(object, owner, member);
    if (!kind || !kind->recipe)
        return false;

    *member = (struct membership){
        .kind = kind,
        .job_name = json_text_or_empty(owner, "name"),
        .job_uid = json_text_or_empty(owner, "uid"),
        .attempt = (uint32_t)number_in(object, POD_ATTEMPT_KEY, INT32_MAX),
    };
    return text_starts_with(name, member->job_name) &&
           read_pod_name(name + strlen(member->job_name), member);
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

static void read_container(struct job_pod *pod, json_object *container, bool is_main)
{
    int64_t code = json_int(container, "state.terminated.exitCode", 0);

    pod->main_restarted |= is_main && json_int(container, "restartCount", 0) > 0;
    if (code != 0 && (is_main || pod->exit_code == JOB_UNSET))
        pod->exit_code = (int32_t)code;
}

/* A sidecar is restarted whatever the job's policy, and is killed when the pod ends. */
static void read_init_containers(struct job_pod *pod, json_object *object)
{
    JSON_EACH (each, json_array(object, "status.initContainerStatuses")) {
        json_object *container = json_find(json_array(object, "spec.initContainers"), "name",
                                           json_text(each.value, "name"));

        if (!json_text_is(container, "restartPolicy", "Always"))
            read_container(pod, each.value, false);
    }
    pod->failed_in_init = pod->exit_code != JOB_UNSET;
}

static void read_status(struct job_pod *pod, const struct kind *kind, json_object *object)
{
    json_object *status = json_map(object, "status");
    const char *main = json_text_or_empty(job_main_container(kind, object), "name");
    const char *reason = json_text_or_empty(status, "reason");

    pod->phase = read_phase(status);
    pod_health_update(&pod->health, object, main);
    /* A pod that is interrupted while it is pending ends as failed, too. */
    pod->has_run |= pod->interruption
                        ? pod->health.has_started && pod->interruption != INTERRUPTION_REFUSED
                        : pod->phase != MEMBER_PENDING;
    pod->ended_at = job_pod_has_ended(pod) ? decode_pod_end(object) : 0;
    pod->exit_code = JOB_UNSET;
    pod->restarts = pod->health.restarts;
    read_init_containers(pod, object);
    JSON_EACH (each, json_array(status, "containerStatuses"))
        read_container(pod, each.value, json_text_is(each.value, "name", main));
    pod->evicted = text_equal(reason, "Evicted");
    pod->overused = pod->evicted && pod_has_overused(object);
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
    pod->loan_at = number_in(object, POD_LOAN_KEY, INT64_MAX / 2);
    pod->interruptions = number_in(object, POD_INTERRUPTIONS_KEY, INT32_MAX);
    pod->is_renamed = member->is_renamed;
    pod->grace = pod_grace(object);
    pod_notice_read(&pod->notice, object);
    pod->in_batch_job = !member->job_uid;
    pod->created_at = timestamp_parse(json_text(metadata, "creationTimestamp"), now);

    /* A pod that is past Pending may have been ready before muster saw it. */
    pod->unready_since = now;
    if (is_ours && json_text_is(object, "status.phase", "Pending"))
        pod->unready_since = MIN(now, pod->created_at + 1000);
}

void job_pod_update(struct job_pod *pod, const struct membership *member, json_object *object,
                    int64_t now)
{
    if (!pod->uid)
        read_identity(pod, member, object, now);
    pod->deleting = object_is_deleting(object);
    pod->half_deleted = pod->deleting &&
                        json_int(object, "metadata.deletionGracePeriodSeconds", 1) == 0 &&
                        !json_len(json_array(object, "metadata.finalizers"));
    if (!job_pod_has_ended(pod))
        pod->interruption = pod_interruption(object, pod->interruption);
    if (pod->interruption && !pod->disrupted_at)
        pod->disrupted_at = pod_disrupted_at(object);
    pod->stopped = json_int(object, "spec.activeDeadlineSeconds", 0) == 1;
    atom_replace(&pod->node, json_text(object, "spec.nodeName"));
    read_status(pod, member->kind, object);
}

void job_pod_clear(struct job_pod *pod)
{
    ATOMS_RELEASE(pod->uid, pod->namespace, pod->name, pod->node, pod->queue);
    pod_health_clear(&pod->health);
    *pod = (struct job_pod){0};
}

bool job_pod_has_ended(const struct job_pod *pod)
{
    return pod->phase == MEMBER_SUCCEEDED || pod->phase == MEMBER_FAILED;
}

bool job_pod_ended_before(const struct job_pod *pod, const struct job_pod *other)
{
    if (pod->ended_at && other->ended_at && pod->ended_at != other->ended_at)
        return pod->ended_at < other->ended_at;
    return pod->end_rank && pod->end_rank < other->end_rank;
}

char *job_pod_story(const struct job_pod *pod)
{
    struct buffer out = {0};

    buffer_printf(&out, "pod %s", pod->name);
    if (pod->node)
        buffer_printf(&out, " on %s", pod->node);
    if (pod->interruption)
        buffer_printf(&out, " %s%s", interruption_phrase(pod->interruption),
                      pod->stranded ? ", and may still run there" : "");
    else if (pod->phase == MEMBER_FAILED && pod->exit_code != JOB_UNSET)
        buffer_printf(&out, " exited with code %d", pod->exit_code);
    else if (pod->phase == MEMBER_FAILED)
        buffer_puts(&out, " failed");
    else if (pod->phase == MEMBER_SUCCEEDED)
        buffer_puts(&out, " exited as a peer was interrupted");
    else if (pod->restarts > 0)
        buffer_printf(&out, " restarted %d time%s", pod->restarts, text_plural(pod->restarts));
    else if (pod->phase == MEMBER_PENDING)
        buffer_puts(&out, " has not started");
    else
        buffer_puts(&out, " runs but is not ready");
    if (pod->health.trouble &&
        (!pod->interruption || pod->evicted || pod->interruption == INTERRUPTION_REFUSED))
        buffer_printf(&out, " (%s)", pod->health.trouble);
    return buffer_take(&out);
}
