#include <stdio.h>

#include "base/atom.h"
#include "base/duration.h"
#include "base/text.h"
#include "kube/client/reply.h"
#include "kube/mirror/mirror.h"
#include "launch/eviction.h"
#include "launch/own/create.h"
#include "launch/own/lifecycle.h"
#include "launch/own/names.h"
#include "launch/own/turns.h"
#include "launch/own/watches.h"
#include "sched/capacity.h"
#include "workload/autoscaling.h"
#include <inttypes.h>

/* Of one job. More would only wait in the client, ahead of other jobs and taking memory. */
#define CREATIONS_AT_ONCE 256

/* Long enough for the objects of a deleted job of the same name to be collected. */
#define BLOCKED_MOST_MS (5 * SECOND_MS)

struct creation {
    struct job *job;
    int role;
    int32_t index;
    bool of_service;
    struct launch_lane *lane; /* which counts it; NULL for a gang that runs already */
    struct member_name name;
};

void job_batch_add(struct job *job, enum batch_kind kind, const char *name)
{
    struct batch *batch = &job_run(job)->batches[kind];

    if (batch->count++ == 0)
        atom_replace(&batch->first, name);
}

void job_batches_report(struct job *job)
{
    static const struct {
        const char *reason, *verb, *noun;
    } words[] = {
        [PODS_CREATED] = {"SuccessfulCreatePod", "Created", "pod"},
        [SERVICES_CREATED] = {"SuccessfulCreateService", "Created", "service"},
        [PODS_DELETED] = {"SuccessfulDeletePod", "Deleted", "pod"},
        [SERVICES_DELETED] = {"SuccessfulDeleteService", "Deleted", "service"},
    };

    if (!job->run || kube_calls_pending(&job->run->creations) + kube_calls_pending(&job->calls) > 0)
        return;
    for (size_t i = 0; i < ARRAY_LEN(words); i++) {
        struct batch *batch = &job->run->batches[i];

        if (batch->count == 1) {
            job_event(job, false, words[i].reason, "%s %s: %s", words[i].verb, words[i].noun,
                      batch->first);
        } else if (batch->count > 1) {
            job_event(job, false, words[i].reason, "%s %d %ss: %s and %d more", words[i].verb,
                      batch->count, words[i].noun, batch->first, batch->count - 1);
        }
        batch->count = 0;
    }
}

void job_launch_refused(struct job *job, bool may_pass, const char *why)
{
    struct driver *driver = job->controller->link.driver;
    struct job_run *run = job_run(job);
    struct gang_status gang;

    if (!sched_gang_status(driver_sched(driver), job->uid, &gang) || gang.phase != GANG_LAUNCHING)
        return;
    if (!run->blocked_since)
        run->blocked_since = job_now(job);
    if (!may_pass || job_now(job) >= run->blocked_since + BLOCKED_MOST_MS)
        sched_requeue(driver_change(driver), job->uid, why, NULL, 0);
}

static void creation_free(void *context)
{
    struct creation *creation = context;

    if (creation->lane)
        launch_lane_creation_ended(creation->lane);
    free(creation);
}

static void send_request(const struct creation *creation, enum kube_method method,
                         json_object *body, kube_callback *done)
{
    struct job *job = creation->job;
    const char *plural = creation->of_service ? "services" : "pods";

    if (creation->lane)
        creation->lane->creations++;
    kube_send(job->controller->link.client,
              &(struct kube_request){
                  .method = method,
                  .body = body,
                  .done = done,
                  .context = xmemdup(creation, sizeof(*creation)),
                  .release = creation_free,
                  .owner = creation->of_service ? &job->calls : &job->run->creations,
              },
              "/api/v1/namespaces/%s/%s", job->spec.namespace,
              method == KUBE_GET ? object_key(plural, creation->name.text).text : plural);
}

static void compare_with_shape(const struct job *job, int role, json_object *pod)
{
    const struct role_shape *expected = shape_use_get(&job->shapes[role]);
    const struct pod_shape *real =
        mirror_shape(job->controller->link.mirror, pod, job->spec.namespace, NULL);

    if (real && expected && expected->shape &&
        !resources_equal(&real->request, &expected->shape->request))
        shape_use_doubt(&job->shapes[role]);
    shape_release(real);
}

static bool is_current(const struct job_pod *pod)
{
    return pod && !pod->gone && !pod->dismissed;
}

static void creation_succeeded(const struct creation *creation, struct kube_reply *reply)
{
    struct job *job = creation->job;
    struct job_run *run = job->run;
    const char *name = creation->name.text;

    job_batch_add(job, creation->of_service ? SERVICES_CREATED : PODS_CREATED, name);
    job_wake(job);
    if (creation->of_service) {
        run->service_retry.failures = 0;
        return;
    }
    bitset_remove(&run->creating, member_slot(creation->role, creation->index));
    run->pod_retry.failures = 0;
    run->blocked_since = 0;
    /* The watch has often shown it first. */
    if (creation->index > 0 && is_current(strmap_get(&job->pods, name)))
        return;

    json_object *pod = kube_reply_pod(reply);
    if (pod)
        mirror_pod_created(job->controller->link.mirror, pod);
    if (pod && creation->index == 0)
        compare_with_shape(job, creation->role, pod);
}

static void try_again_later(const struct creation *creation)
{
    struct job *job = creation->job;
    const char *name = creation->name.text;
    const struct job_service *service = strmap_get(&job->services, name);

    if (!creation->of_service)
        bitset_remove(&job->run->creating, member_slot(creation->role, creation->index));
    else if (service && !service->uid)
        job_forget_service(job, name);
    retry_later(job, creation->of_service ? &job->run->service_retry : &job->run->pod_retry);
}

enum denial {
    DENIAL_MAY_PASS,
    DENIAL_FIRM,
    DENIAL_INVALID
};

static void creation_refused(const struct creation *creation, enum denial denial, const char *cause)
{
    struct job *job = creation->job;
    const struct job_spec *spec = &job->spec;
    char *why = xasprintf("%s %s cannot be created: %s", creation->of_service ? "service" : "pod",
                          creation->name.text, cause);

    job_event(job, true, creation->of_service ? "FailedCreateService" : "FailedCreatePod", "%s",
              why);
    if (denial == DENIAL_INVALID && !job->run->launched)
        job_fail(job, FAILED_VALIDATION, "%s", why);
    else if (creation->index < spec->roles[creation->role].minimum)
        job_launch_refused(job, denial == DENIAL_MAY_PASS, why);
    free(why);
}

/* After a lost reply, the object that has the name is the job's own. */
static void namesake_fetched(void *context, struct kube_reply *reply)
{
    const struct creation *creation = context;
    json_object *owners = json_array(kube_reply_json(reply), "metadata.ownerReferences");

    if (reply->ok && json_find(owners, "uid", creation->job->uid)) {
        creation_succeeded(creation, reply);
        return;
    }
    try_again_later(creation);
    if (reply->ok)
        creation_refused(creation, DENIAL_MAY_PASS, "one of that name is not this job's");
}

static void creation_done(void *context, struct kube_reply *reply)
{
    const struct creation *creation = context;

    if (reply->ok) {
        creation_succeeded(creation, reply);
        return;
    }
    if (text_equal(reply->reason, "AlreadyExists")) {
        send_request(creation, KUBE_GET, NULL, namesake_fetched);
        return;
    }
    try_again_later(creation);
    /* A conflict comes from parallel creations updating the namespace's quota. */
    if (kube_reply_is_transient(reply) || text_equal(reply->reason, "Conflict"))
        return;
    /* The API server may hear later than muster that a quota has room again. */
    if (strstr(reply->message, "exceeded quota"))
        creation_refused(creation, DENIAL_MAY_PASS, reply->message);
    else if (reply->status == 400 || reply->status == 422)
        creation_refused(creation, DENIAL_INVALID, reply->message);
    else
        creation_refused(creation, DENIAL_FIRM, reply->message);
}

/* Templates are parsed only if something is to be built. */
static const struct job_build *opened(struct job_build *build, const struct job *job)
{
    const struct strmap *pod_names = build->pod_names;

    if (!build->spec)
        *build = job_build_open(&job->spec, &job->controller->options.build);
    build->pod_names = pod_names;
    return build;
}

static void annotate_number(json_object *annotations, const char *key, int64_t number)
{
    char text[24];

    snprintf(text, sizeof(text), "%" PRId64, number);
    json_set_key_text(annotations, key, text);
}

static void create_pod(const struct creation *creation, struct job_build *build,
                       const struct gang_status *gang, const char *node)
{
    struct job *job = creation->job;
    json_object *pod = job_build_pod(opened(build, job), creation->role, creation->index);
    json_object *annotations = json_ensure_map(pod, "metadata.annotations");

    /* An adopted gang is at attempt 0, and so are the members that muster adds to it. */
    annotate_number(annotations, POD_ATTEMPT_KEY, gang->attempt);
    json_set_key_text(annotations, POD_QUEUE_KEY, gang->queue ? gang->queue : "");
    /* The template's own could excuse its failures, or end its loan. */
    json_object_object_del(annotations, POD_LOAN_KEY);
    json_object_object_del(annotations, POD_INTERRUPTIONS_KEY);
    if (job->record.gang.loan_at)
        annotate_number(annotations, POD_LOAN_KEY, job->record.gang.loan_at);
    if (job->record.interruptions)
        annotate_number(annotations, POD_INTERRUPTIONS_KEY, job->record.interruptions);
    /* A kubelet does not shorten a grace period that has begun. */
    if (pod_cap_grace(pod, gang->max_grace) && creation->index == 0)
        job_event(job, true, "GraceCapped", GRACE_CAPPED, gang->max_grace / SECOND_MS, gang->queue);
    if (job->controller->shared->guards_nodes)
        pod_guard_from_scale_down(pod, pod, gang);
    if (gang->scale_up_at &&
        sched_node_is_dedicated(driver_sched(job->controller->link.driver), node))
        pod_consume_scale_up(pod, job->uid, gang);
    job_gang_pin(build, pod, node);
    bitset_add(&job->run->creating, member_slot(creation->role, creation->index));
    send_request(creation, KUBE_POST, pod, creation_done);
}

static void create_service(const struct creation *creation, struct job_build *build,
                           const char *name)
{
    struct job *job = creation->job;
    struct job_service *service = xcalloc(1, sizeof(*service));

    *service = (struct job_service){.role = creation->role, .index = creation->index};
    strmap_put(&job->services, name, service);
    send_request(creation, KUBE_POST,
                 job_build_service(opened(build, job), creation->role, creation->index),
                 creation_done);
}

/* A creation that is sure to fail would still be charged to the namespace's quota. */
static bool name_is_free(struct job *job, const struct strmap *owners, struct retry *retry,
                         const char *what, const char *name)
{
    const struct job *owner = strmap_get(owners, object_key(job->spec.namespace, name).text);

    if (owner && owner != job) {
        char *why =
            xasprintf("the %s name %s is taken by %s", what, name,
                      owner->has_object ? "another job" : "a deleted job that is still stopping");

        retry->failures = MIN(retry->failures, 1);
        retry_later(job, retry);
        job_launch_refused(job, true, why);
        free(why);
    }
    return !owner;
}

static void launch_member(struct creation member, struct job_build *build,
                          const struct gang_status *gang, bool may_start)
{
    struct job *job = member.job;
    struct job_controller *controller = job->controller;
    struct job_run *run = job->run;

    member.name = job_build_pod_name(build, member.role, member.index);

    const struct job_pod *pod = strmap_get(&job->pods, member.name.text);
    bool has_pod =
        is_current(pod) || bitset_has(&run->creating, member_slot(member.role, member.index));
    const char *node = has_pod ? NULL
                               : sched_member_node(driver_sched(controller->link.driver), job->uid,
                                                   job->spec.kind->recipe->roles[member.role].lower,
                                                   (uint32_t)member.index);

    if (node && may_start && (!pod || pod->dismissed) &&
        timer_await(&job->timer, run->pod_retry.at) &&
        name_is_free(job, &controller->pod_owners, &run->pod_retry, "pod", member.name.text))
        create_pod(&member, build, gang, node);
    member.name = job_member_name(&job->spec, member.role, member.index);
    member.of_service = true;
    if ((has_pod || node) && job->spec.kind->recipe->port_name &&
        !strmap_get(&job->services, member.name.text) &&
        timer_await(&job->timer, run->service_retry.at) &&
        name_is_free(job, &controller->service_owners, &run->service_retry, "service",
                     member.name.text))
        create_service(&member, build, member.name.text);
}

/* A gang that was admitted on an old or guessed shape waits for a new dry run. If that differs, the
 * core hears of it before any pod is made. */
static bool confirm_shapes(struct job *job, const struct gang_status *gang)
{
    if (job->run->shapes_confirmed || gang->phase == GANG_RUNNING)
        return true;
    job->run->shapes_confirmed = shape_uses_confirm(job_shapes(job), gang->admitted_at);
    return job->run->shapes_confirmed;
}

static bool others_are_ready(const struct job *job, int role)
{
    int32_t missing = -job->spec.roles[role].minimum;

    for (int other = 0; other < JOB_MAX_ROLES; other++)
        missing += job->spec.roles[other].minimum;
    STRMAP_EACH (each, &job->pods) {
        const struct job_pod *pod = each.value;

        missing -= pod->role != role && !pod->dismissed && pod->unready_since == 0;
    }
    return missing <= 0;
}

/* Adds the slots of members that have a pod and a service, or are getting them. That is most of
 * them in most passes, and costs less than looking each up by name. */
static void find_launched(const struct job *job, struct bitset *launched)
{
    struct bitset with_pod = {0};

    STRMAP_EACH (each, &job->pods) {
        const struct job_pod *pod = each.value;

        /* A stranded pod that still counts has yet to be put on record. */
        if (is_current(pod) && !pod->in_batch_job)
            bitset_add(job->spec.kind->recipe->port_name && !pod->stranded ? &with_pod : launched,
                       member_slot(pod->role, pod->index));
    }
    STRMAP_EACH (each, &job->services) {
        const struct job_service *service = each.value;
        size_t slot = member_slot(service->role, service->index);

        if (bitset_has(&with_pod, slot) || bitset_has(&job->run->creating, slot))
            bitset_add(launched, slot);
    }
    bitset_clear(&with_pod);
}

void job_launch(struct job *job, const struct gang_status *gang)
{
    struct job_run *run = job_run(job);
    struct strmap pod_names = {0};
    struct job_build build = {.job = &job->spec, .pod_names = &pod_names};
    struct bitset launched = {0};
    /* A gang that runs has no deadline, so it could hold up a lane for ever. */
    struct launch_lane *lane = gang->phase == GANG_LAUNCHING ? job_lane(job) : NULL;

    if (!confirm_shapes(job, gang) || !job_extras_ensure(job) ||
        (lane && !job_take_turn(job, lane)))
        return;
    find_launched(job, &launched);
    job_list_pod_names(job, &pod_names);
    for (int role = 0; role < JOB_MAX_ROLES; role++) {
        const struct job_role *members = &job->spec.roles[role];
        bool may_start = !members->starts_last || others_are_ready(job, role);

        for (int32_t index = 0; index < members->count; index++) {
            if (kube_calls_pending(&run->creations) + kube_calls_pending(&job->calls) >=
                CREATIONS_AT_ONCE)
                break;
            if (!bitset_has(&launched, member_slot(role, index)))
                launch_member(
                    (struct creation){.job = job, .role = role, .index = index, .lane = lane},
                    &build, gang, may_start);
        }
    }
    strmap_clear(&pod_names, free);
    bitset_clear(&launched);
    job_build_close(&build);
}
