/* watch_members.c - follows jobs' pods and services, and tells the core whose member a pod is. */
#include "base/atom.h"
#include "base/text.h"
#include "kube/client/parse.h"
#include "kube/mirror/mirror.h"
#include "launch/own/shadow.h"
#include "launch/own/sweep.h"
#include "launch/own/watches.h"

static bool find_member(const struct job_controller *controller, json_object *object,
                        struct membership *member, const char **job_uid)
{
    if (!membership_read(object, member) ||
        scope_mode(controller->link.scope, member->kind) != KIND_MANAGED)
        return false;
    *job_uid = member->job_uid;
    if (!*job_uid)
        *job_uid = workload_watch_uid(controller->shared->watch, member->kind,
                                      object_ref_of(object).namespace, member->job_name);

    const struct job *job = *job_uid ? strmap_get(&controller->jobs, *job_uid) : NULL;

    /* Anybody can name any UID as an owner, from any namespace. */
    return *job_uid && (!job || !job->spec.namespace ||
                        text_equal(job->spec.namespace, object_ref_of(object).namespace));
}

static bool is_ours(const struct job_controller *controller, const char *job_uid,
                    const char *namespace)
{
    const struct job *job = strmap_get(&controller->jobs, job_uid);

    return scope_manages(controller->link.scope, namespace) && !(job && job->is_foreign);
}

bool job_controller_has_pod(const struct job_controller *controller, json_object *pod)
{
    struct membership member;
    const char *job_uid = NULL;

    return find_member(controller, pod, &member, &job_uid) &&
           is_ours(controller, job_uid, object_ref_of(pod).namespace);
}

static struct job_pod *recorded_pod(const struct job *job, const struct object_ref *ref)
{
    struct job_pod *pod = job ? strmap_get(&job->pods, ref->name) : NULL;

    return pod && text_equal(pod->uid, ref->uid) ? pod : NULL;
}

/* Whether the member of a pod that has ended is to run again. */
static enum pod_state ended_state(const struct job *job, const struct membership *member,
                                  json_object *object)
{
    struct object_ref ref = object_ref_of(object);
    const struct job_pod *known = recorded_pod(job, &ref);
    struct job_pod pod = {0};

    if (known)
        pod = (struct job_pod){.phase = known->phase, .interruption = known->interruption};
    job_pod_update(&pod, member, object, 0);

    bool done = pod.phase == MEMBER_SUCCEEDED && !pod.interruption;
    if (!done && job && job->has_object)
        done = job_pod_fate(&pod, &job->spec, &job->record) == FATE_ABANDONED;
    job_pod_clear(&pod);
    return done ? POD_DONE : POD_FAILED;
}

static void identify(void *context, json_object *object, struct pod_spec *spec)
{
    struct job_controller *controller = context;
    struct membership member;
    const char *job_uid = NULL;

    /* Pods of other namespaces are still on record, so that one which opts in can be adopted. */
    if (!find_member(controller, object, &member, &job_uid) ||
        !is_ours(controller, job_uid, spec->namespace) ||
        (!member.job_uid && spec->state == POD_FAILED))
        return;
    spec->gang =
        controller->options.shadow ? shadow_gang_uid(controller, job_uid, member.attempt) : job_uid;
    spec->role = member.kind->recipe->roles[member.role].lower;
    spec->index = (uint32_t)member.index;
    spec->attempt = member.attempt;
    if (spec->state != POD_LIVE)
        spec->state = ended_state(strmap_get(&controller->jobs, job_uid), &member, object);
}

/* `namespace` is the object's own: anybody can name any UID as an owner, from any namespace. */
static void release_name(struct strmap *owners, const struct job *job, const char *namespace,
                         const char *name)
{
    struct object_key key = object_key(namespace, name);

    if (strmap_get(owners, key.text) == job)
        strmap_remove(owners, key.text);
}

void job_forget_pod(struct job *job, struct job_pod *pod)
{
    release_name(&job->controller->pod_owners, job, pod->namespace, pod->name);
    strmap_remove(&job->pods, pod->name);
    job_pod_clear(pod);
    free(pod);
}

/* The pod has been deleted, or no longer belongs to its job. */
static void pod_left(void *context, const struct object_ref *ref)
{
    struct job_controller *controller = context;
    struct object_key key = object_key(ref->namespace, ref->name);
    struct job *job = strmap_get(&controller->pod_owners, key.text);
    struct job_pod *pod = recorded_pod(job, ref);

    free(strmap_remove(&controller->early_pods, ref->uid));
    if (!pod)
        return;
    strmap_remove(&controller->pod_owners, key.text);
    if (!pod->interruption && !job_pod_has_ended(pod))
        pod->interruption = INTERRUPTION_DELETED;
    pod->gone = true;
    if (!job->has_object)
        job_forget_pod(job, pod);
    job_wake(job);
}

/* What the core is told of such a pod depends on its job, which may be listed later. */
static void keep_if_early(struct job_controller *controller, json_object *object)
{
    struct membership member;
    const char *uid = object_ref_of(object).uid;

    if (!controller->shared->is_loading)
        return;
    free(strmap_remove(&controller->early_pods, uid));
    if (membership_read(object, &member) &&
        (!member.job_uid || (member.kind->recipe->may_spare_a_member &&
                             json_text_is(object, "status.phase", "Failed"))))
        strmap_put(&controller->early_pods, uid, xstrdup(json_dump(object, NULL)));
}

static void pod_changed(void *context, json_object *object)
{
    struct job_controller *controller = context;
    struct object_ref ref = object_ref_of(object);
    struct membership member;
    const char *job_uid = NULL;

    if (!find_member(controller, object, &member, &job_uid)) {
        pod_left(controller, &ref);
        keep_if_early(controller, object);
        return;
    }
    keep_if_early(controller, object);

    struct job *job = job_find_or_add(controller, job_uid);
    struct job_pod *pod = recorded_pod(job, &ref);
    job_wake(job);
    /* A batch Job keeps the pods of its earlier tries. */
    if (!pod && !member.job_uid && json_text_is(object, "status.phase", "Failed"))
        return;
    if (!pod) {
        pod = job_add_pod(job, ref.name);
        strmap_put(&controller->pod_owners, object_key(ref.namespace, ref.name).text, job);
    }
    job_pod_update(pod, &member, object, job_now(job));
    if (!pod->end_rank && job_pod_has_ended(pod))
        pod->end_rank = ++job->pods_ended;
}

void member_watches_replay_early(struct job_controller *controller)
{
    STRMAP_EACH (each, &controller->early_pods) {
        json_object *pod = json_parse(each.value, strlen(each.value), NULL);

        mirror_put_pod(controller->link.mirror, pod);
        pod_changed(controller, pod);
        json_free(pod);
    }
    strmap_clear(&controller->early_pods, free);
}

void job_forget_service(struct job *job, const char *name)
{
    struct job_service *service = strmap_get(&job->services, name);

    if (service && service->uid) {
        release_name(&job->controller->service_owners, job, service->namespace, name);
        ATOMS_RELEASE(service->uid, service->namespace);
    }
    free(strmap_remove(&job->services, name));
}

static void service_deleted(void *context, const struct object_ref *ref)
{
    struct job_controller *controller = context;
    struct job *job =
        strmap_remove(&controller->service_owners, object_key(ref->namespace, ref->name).text);

    if (!job)
        return;
    job_forget_service(job, ref->name);
    job_wake(job);
}

static void service_changed(void *context, json_object *object)
{
    struct job_controller *controller = context;
    struct object_ref ref = object_ref_of(object);
    struct membership member;

    if (!membership_read(object, &member) || !member.job_uid) {
        service_deleted(controller, &ref);
        return;
    }

    struct job *job = job_find_or_add(controller, member.job_uid);
    struct job_service *service = strmap_get(&job->services, ref.name);
    if (!service) {
        service = xcalloc(1, sizeof(*service));
        strmap_put(&job->services, ref.name, service);
    } else if (service->uid) {
        release_name(&controller->service_owners, job, service->namespace, ref.name);
    }
    service->role = member.role;
    service->index = member.index;
    atom_replace(&service->uid, ref.uid);
    atom_replace(&service->namespace, ref.namespace);
    strmap_put(&controller->service_owners, object_key(ref.namespace, ref.name).text, job);
    job_wake(job);
}

void member_watches_start(struct job_controller *controller)
{
    mirror_listen(controller->link.mirror, &(struct mirror_listener){
                                               .identify = identify,
                                               .pod_changed = pod_changed,
                                               .pod_deleted = pod_left,
                                               .node_changed = lost_nodes_note,
                                               .context = controller,
                                           });
    controller->services = informer_create(controller->link.client,
                                           &(struct informer_spec){
                                               .path = "/api/v1/services",
                                               .label_selector = KUBEFLOW_LABEL("operator-name"),
                                               .parse = kube_parse_metadata,
                                               .changed = service_changed,
                                               .deleted = service_deleted,
                                               .context = controller,
                                           });
}
