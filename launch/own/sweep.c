#include "launch/own/sweep.h"
#include "base/text.h"
#include "launch/eviction.h"
#include "launch/own/create.h"
#include "launch/own/save.h"
#include "launch/own/watches.h"

/* The record is looked up again by name on the reply, since it may have gone meanwhile. */
struct removal {
    struct job *job;
    bool is_pod;
    bool is_deletion;
    struct member_name name;
};

json_object *delete_options(const char *uid)
{
    return JSON_OF("preconditions.uid", uid, "propagationPolicy", "Background");
}

static void removal_done(void *context, struct kube_reply *reply)
{
    const struct removal *removal = context;
    struct job *job = removal->job;
    const char *name = removal->name.text;
    struct job_pod *pod = removal->is_pod ? strmap_get(&job->pods, name) : NULL;
    struct job_service *service = removal->is_pod ? NULL : strmap_get(&job->services, name);

    job_wake(job);
    if (reply->ok) {
        job_run(job)->delete_retry.failures = 0;
        if (removal->is_deletion)
            job_batch_add(job, removal->is_pod ? PODS_DELETED : SERVICES_DELETED, name);
        return;
    }

    /* After 404 or 409 the object is gone, and the watch is about to say so. */
    bool is_gone = reply->status == 404 || reply->status == 409;

    if (pod) {
        pod->asked = false;
        pod->forced &= is_gone;
        /* A ResourceQuota for pods with deadlines may be full. */
        pod->unstoppable |= !removal->is_deletion && !kube_reply_is_transient(reply) && !is_gone;
    }
    if (service)
        service->asked = false;
    retry_later(job, &job_run(job)->delete_retry);
    if (!kube_reply_is_transient(reply) && !is_gone) {
        job_event(job, true, removal->is_pod ? "FailedDeletePod" : "FailedDeleteService", "%s: %s",
                  name, reply->message);
    }
}

static struct kube_request request_for(struct job *job, bool is_pod, bool is_deletion,
                                       const char *name, kube_callback *done)
{
    struct removal *removal = xcalloc(1, sizeof(*removal));

    *removal = (struct removal){job, is_pod, is_deletion, {{0}}};
    memcpy(removal->name.text, name, text_cut(name, sizeof(removal->name.text) - 1));
    return (struct kube_request){
        .done = done, .context = removal, .release = free, .owner = &job->calls};
}

static void send_removal(struct job *job, bool is_pod, const char *name, enum kube_method method,
                         json_object *body)
{
    struct kube_request request =
        request_for(job, is_pod, method == KUBE_DELETE, name, removal_done);

    request.method = method;
    request.body = body;
    kube_send(job->controller->link.client, &request, "/api/v1/namespaces/%s/%s/%s",
              job->spec.namespace, is_pod ? "pods" : "services", name);
}

static bool may_ask(struct job *job, bool *asked)
{
    if (*asked || !timer_await(&job->timer, job_run(job)->delete_retry.at))
        return false;
    *asked = true;
    return true;
}

/* The batch Job through which mpi-operator ran an adopted launcher would make another pod. */
static void delete_batch_job(const struct job *job)
{
    kube_send(job->controller->link.client,
              &(struct kube_request){.method = KUBE_DELETE, .body = delete_options(NULL)},
              "/apis/batch/v1/namespaces/%s/jobs/%s-launcher", job->spec.namespace, job->spec.name);
}

static void delete_pod(struct job *job, struct job_pod *pod)
{
    if ((pod->deleting && !pod->half_deleted) || !may_ask(job, &pod->asked))
        return;
    if (pod->in_batch_job)
        delete_batch_job(job);
    send_removal(job, true, pod->name, KUBE_DELETE, delete_options(pod->uid));
}

static void eviction_done(void *context, struct kube_reply *reply)
{
    const struct removal *removal = context;
    struct job *job = removal->job;
    struct job_pod *pod = strmap_get(&job->pods, removal->name.text);

    if (reply->ok || !pod) {
        removal_done(context, reply);
        return;
    }
    if (!pod->protected && reply->status != 404 && reply->status != 409)
        job_event(job, true, "EvictionDelayed", "%s: %s", pod->name, reply->message);
    pod->protected = true;
    pod->asked = false;
    job_run(job)->delete_retry.at = job_now(job) + EVICT_AGAIN_MS;
    job_wake(job);
}

/* Only a pod that runs and has been preempted is evicted. */
static void remove_pod(struct job *job, struct job_pod *pod, int64_t evict_by)
{
    if (!evict_by || !pod->node || job_pod_has_ended(pod) || pod->in_batch_job) {
        delete_pod(job, pod);
    } else if (!pod->deleting && may_ask(job, &pod->asked)) {
        pod->evict_by = pod->evict_by ? pod->evict_by : evict_by;
        victim_remove(job->controller->link.client,
                      &(struct victim){pod->namespace, pod->name, pod->uid, pod->grace,
                                       pod->evict_by, pod->protected},
                      request_for(job, true, true, pod->name, eviction_done));
    }
}

void job_force_delete_pod(struct job *job, struct job_pod *pod)
{
    if (!pod->interruption || pod->interruption == INTERRUPTION_DELETED)
        pod->interruption = INTERRUPTION_NODE_LOST;
    if (!may_ask(job, &pod->forced))
        return;

    json_object *options = delete_options(pod->uid);

    json_set_int(options, "gracePeriodSeconds", 0);
    send_removal(job, true, pod->name, KUBE_DELETE, options);
}

/* The kubelet kills a pod that is past its deadline, and the pod stays, with its logs. */
static void stop_pod(struct job *job, struct job_pod *pod)
{
    if (pod->stopped || pod->deleting || !may_ask(job, &pod->asked))
        return;

    json_object *patch = JSON_OF("metadata.uid", pod->uid);
    json_set_int(patch, "spec.activeDeadlineSeconds", 1);
    send_removal(job, true, pod->name, KUBE_MERGE_PATCH, patch);
}

static void notice_done(void *context, struct kube_reply *reply)
{
    const struct removal *removal = context;
    struct job_pod *pod = strmap_get(&removal->job->pods, removal->name.text);

    if (pod && pod->notice.is_sending)
        pod_notice_sent(&pod->notice, reply, job_now(removal->job));
    job_wake(removal->job);
}

static void give_notice(struct job *job, struct job_pod *pod, int64_t evict_at)
{
    if (pod->gone || pod->deleting || job_pod_has_ended(pod) ||
        !timer_await(&job->timer, pod->notice.retry_at))
        return;

    struct kube_request request = request_for(job, true, false, pod->name, notice_done);

    request.method = KUBE_MERGE_PATCH;
    request.repeatable = true;
    request.body = pod_notice_patch(&pod->notice, pod->uid, evict_at);
    kube_send(job->controller->link.client, &request, "/api/v1/namespaces/%s/pods/%s",
              pod->namespace, pod->name);
}

static void report_coming_stop(struct job *job, const struct gang_status *gang)
{
    char *news = job->run ? notice_news(gang, &job->run->stop_reported) : NULL;

    if (news)
        job_event(job, true, "Notice", "%s", news);
    free(news);
}

static void delete_service(struct job *job, const char *name, struct job_service *service)
{
    if (service->uid && may_ask(job, &service->asked))
        send_removal(job, false, name, KUBE_DELETE, delete_options(service->uid));
}

/* Bound pods stay until their attempt's end is stored, or a restart would complete a half-deleted
 * gang. */
static bool may_sweep(const struct job *job, const struct job_pod *pod)
{
    return !pod->node || !job_awaits_record(job);
}

void job_sweep(struct job *job, bool keep_services)
{
    struct gang_status gang = {0};

    sched_gang_status(driver_sched(job->controller->link.driver), job->uid, &gang);
    STRMAP_EACH (each, &job->pods) {
        struct job_pod *pod = each.value;

        /* A member that is done stays on record when its pod has gone, so it still counts. */
        if (pod->gone && (pod->dismissed || pod->index >= job->spec.roles[pod->role].count)) {
            if (pod->in_batch_job)
                delete_batch_job(job);
            job_forget_pod(job, pod);
            job_wake(job);
        } else if (pod->half_deleted && !pod->gone && !pod->forced) {
            delete_pod(job, pod);
        } else if (pod->dismissed && may_sweep(job, pod)) {
            remove_pod(job, pod, gang.evict_by);
        } else if (pod_notice_is_stale(&pod->notice, gang.evict_at) && !pod->dismissed) {
            give_notice(job, pod, gang.evict_at);
        }
    }
    report_coming_stop(job, &gang);
    STRMAP_EACH (each, &job->services) {
        struct job_service *service = each.value;

        if (!keep_services || service->index >= job->spec.roles[service->role].count)
            delete_service(job, each.key, service);
    }
}

enum clean_policy job_clean_policy(const struct job *job)
{
    const struct condition *failed = job_status_find(&job->status, JOB_FAILED);
    bool is_out_of_time =
        job->record.gang.time.expired || (failed && text_ends_with(failed->reason, OUT_OF_TIME));

    /* A spec that cannot be read does not say that its pods may be touched. */
    enum clean_policy policy = job->spec.text ? job->spec.policy.clean : CLEAN_NONE;

    return policy == CLEAN_NONE && is_out_of_time ? CLEAN_STOP : policy;
}

/* Its grace period must not reach into a window. */
static void clean_up_pod(struct job *job, struct job_pod *pod, int64_t clear_by)
{
    bool is_pressed = clear_by && !pod->deleting && job_now(job) + pod->grace > clear_by;

    remove_pod(job, pod, is_pressed ? clear_by : 0);
}

void job_clean_up(struct job *job)
{
    enum clean_policy policy = job_clean_policy(job);
    struct gang_status gang = {0};

    sched_gang_status(driver_sched(job->controller->link.driver), job->uid, &gang);
    STRMAP_EACH (each, &job->pods) {
        struct job_pod *pod = each.value;
        bool live = !job_pod_has_ended(pod);
        bool never_binds = live && !pod->node && pod->attempt > 0;

        if (pod->gone)
            job_forget_pod(job, pod);
        else if (policy == CLEAN_ALL || (live && (policy == CLEAN_RUNNING || pod->dismissed)) ||
                 never_binds || (live && policy == CLEAN_STOP && (!pod->node || pod->unstoppable)))
            clean_up_pod(job, pod, gang.clear_by);
        else if (live && policy == CLEAN_STOP)
            stop_pod(job, pod);
    }
    if (policy != CLEAN_ALL && policy != CLEAN_RUNNING)
        return;

    struct bitset kept = {0};

    JOB_PODS_EACH (pod, job) {
        if (!pod->asked && !pod->deleting)
            bitset_add(&kept, member_slot(pod->role, pod->index));
    }
    STRMAP_EACH (each, &job->services) {
        struct job_service *service = each.value;

        if (!bitset_has(&kept, member_slot(service->role, service->index)))
            delete_service(job, each.key, service);
    }
    bitset_clear(&kept);
}
