/* extras.c - writes the few other objects that a job needs, one after another.
 *
 * They are not watched, which would take every ConfigMap and Secret of the cluster. Each is
 * created; if it exists and is the job's, it is brought up to date. */
#include "base/atom.h"
#include "base/duration.h"
#include "base/error.h"
#include "base/text.h"
#include "kinds/kubeflow/ssh_key.h"
#include "launch/own/create.h"
#include "launch/own/names.h"
#include "launch/own/sweep.h"

#define REFRESH_GAP_MS SECOND_MS /* while workers start one by one */

static const struct extra_kind {
    const char *kind;
    const char *plural;
    bool changes; /* with the job's spec or its running workers */
} extra_kinds[] = {
    {"ConfigMap", "configmaps", true},
    {"HorizontalPodAutoscaler", "horizontalpodautoscalers", true},
    {"Role", "roles", true},
    {"RoleBinding", "rolebindings", true},
    {"Secret", "secrets", false},
    {"Service", "services", false},
    {"ServiceAccount", "serviceaccounts", false},
};

static const struct extra_kind *extra_kind_of(json_object *object)
{
    const struct extra_kind *kind = extra_kinds;

    while (!json_text_is(object, "kind", kind->kind))
        kind++;
    return kind;
}

static json_object *current(const struct job *job)
{
    return json_item(job->run->extras, job->run->next_extra);
}

static struct object_key key_of(json_object *object)
{
    return object_key(extra_kind_of(object)->plural, json_text(object, "metadata.name"));
}

static void send_extra(struct job *job, enum kube_method method, json_object *body,
                       kube_callback *done)
{
    json_object *object = current(job);
    const char *version = json_text(object, "apiVersion");

    job->run->extras_busy = true;
    kube_send(
        job->controller->link.client,
        &(struct kube_request){
            .method = method, .body = body, .done = done, .context = job, .owner = &job->calls},
        "/%s/%s/namespaces/%s/%s", text_equal(version, "v1") ? "api" : "apis", version,
        job->spec.namespace,
        method == KUBE_POST ? extra_kind_of(object)->plural : key_of(object).text);
}

static void give_up(struct job *job, bool may_pass, const char *cause)
{
    json_object *object = current(job);
    char *why = xasprintf("%s %s cannot be written: %s", json_text(object, "kind"),
                          json_text(object, "metadata.name"), cause);

    job->run->extras_busy = false;
    free(strmap_remove(&job->run->extra_hashes, key_of(object).text));
    retry_later(job, &job->run->extras_retry);
    job_event(job, true, "FailedCreate", "%s", why);
    job_launch_refused(job, may_pass, why);
    free(why);
}

static void written(void *context, struct kube_reply *reply)
{
    struct job *job = context;
    struct job_run *run = job->run;
    json_object *object = current(job);
    uint64_t hash = json_fingerprint(0, object);

    if (!reply->ok) {
        give_up(job, kube_reply_is_transient(reply) || reply->status == 404, reply->message);
        return;
    }
    if (json_text_is(object, "kind", "HorizontalPodAutoscaler"))
        atom_replace(&run->autoscaler_uid, json_text(kube_reply_json(reply), "metadata.uid"));
    free(strmap_remove(&run->extra_hashes, key_of(object).text));
    strmap_put(&run->extra_hashes, key_of(object).text, xmemdup(&hash, sizeof(hash)));
    run->extras_busy = false;
    run->extras_retry.failures = 0;
    run->next_extra++;
    job_wake(job);
}

/* Changing the owner, even only its version, takes the right to delete the object. */
static void update(struct job *job)
{
    json_object *patch = json_copy(current(job));

    json_remove(patch, "metadata.ownerReferences");
    send_extra(job, KUBE_MERGE_PATCH, patch, written);
}

static void fetched(void *context, struct kube_reply *reply)
{
    struct job *job = context;
    json_object *owners = json_array(kube_reply_json(reply), "metadata.ownerReferences");

    if (reply->ok && !json_find(owners, "uid", job->uid))
        give_up(job, true, "it exists and does not belong to this job");
    else if (reply->ok && extra_kind_of(current(job))->changes)
        update(job);
    else
        written(job, reply);
}

static void created(void *context, struct kube_reply *reply)
{
    if (text_equal(reply->reason, "AlreadyExists"))
        send_extra(context, KUBE_GET, NULL, fetched);
    else
        written(context, reply);
}

static void create(struct job *job)
{
    json_object *body = json_copy(current(job));
    struct error err = {0};

    if (json_text_is(body, "kind", "Secret") && !ssh_key_add(body, &err)) {
        json_free(body);
        give_up(job, false, err.text);
        return;
    }
    send_extra(job, KUBE_POST, body, created);
}

static json_object *build_extras(const struct job *job)
{
    struct job_build build = job_build_open(&job->spec, &job->controller->options.build);
    int worker = recipe_role(job->spec.kind->recipe, "Worker");
    struct bitset running = {0};
    struct strmap pod_names = {0};

    STRMAP_EACH (each, &job->pods) {
        const struct job_pod *pod = each.value;

        if (pod->role == worker && pod->phase == MEMBER_RUNNING && !pod->dismissed)
            bitset_add(&running, (size_t)pod->index);
    }
    job_list_pod_names(job, &pod_names);
    build.running_workers = &running;
    build.pod_names = &pod_names;

    json_object *objects = job_build_extras(&build);
    job_build_close(&build);
    bitset_clear(&running);
    strmap_clear(&pod_names, free);
    return objects;
}

/* Changes whenever a pod starts or stops running. */
static uint64_t running_mark(const struct job *job)
{
    uint64_t mark = 0;

    STRMAP_EACH (each, &job->pods) {
        const struct job_pod *pod = each.value;

        if (pod->phase == MEMBER_RUNNING && !pod->dismissed)
            mark += (uint64_t)(pod->index + 1) * (uint64_t)(pod->index + 1);
    }
    return mark;
}

/* A launcher must not start with a host file that names the wrong pods. */
static void follow_pod_names(struct job *job)
{
    struct strmap pod_names = {0};
    json_object *names = json_object_new_array();

    job_list_pod_names(job, &pod_names);
    STRMAP_EACH (each, &pod_names)
        json_push_text(names, each.value);

    uint64_t mark = json_fingerprint(0, names);

    if (mark != job->run->names_mark)
        job->run->extras_current = job->run->extras_exist = false;
    job->run->names_mark = mark;
    json_free(names);
    strmap_clear(&pod_names, free);
}

static void write_next(struct job *job)
{
    struct job_run *run = job->run;

    for (; current(job); run->next_extra++) {
        const uint64_t *hash = strmap_get(&run->extra_hashes, key_of(current(job)).text);

        if (!hash) {
            create(job);
            return;
        }
        if (*hash != json_fingerprint(0, current(job))) {
            update(job);
            return;
        }
    }
    if (!json_find(run->extras, "kind", "HorizontalPodAutoscaler"))
        job_extras_stop_autoscaler(job);
    json_free(run->extras);
    run->extras = NULL;
    run->extras_exist = true;
    job_wake(job);
}

bool job_extras_ensure(struct job *job)
{
    struct job_run *run = job_run(job);

    if (!job->spec.kind->recipe->add_extras)
        return true;
    follow_pod_names(job);
    if (run->extras_busy)
        return run->extras_exist;

    uint64_t mark = job->spec.kind->recipe->port_name ? 0 : running_mark(job);
    if (!run->extras_current || (mark != run->extras_mark &&
                                 timer_await(&job->timer, run->extras_built_at + REFRESH_GAP_MS))) {
        json_free(run->extras);
        run->extras = build_extras(job);
        run->next_extra = 0;
        run->extras_current = true;
        run->extras_mark = mark;
        run->extras_built_at = job_now(job);
    }
    if (run->extras && timer_await(&job->timer, run->extras_retry.at))
        write_next(job);
    return run->extras_exist;
}

void job_extras_stop_autoscaler(struct job *job)
{
    struct job_run *run = job->run;

    if (!run || !run->autoscaler_uid)
        return;

    struct object_key key = object_key("horizontalpodautoscalers", job->spec.name);
    kube_send(
        job->controller->link.client,
        &(struct kube_request){.method = KUBE_DELETE, .body = delete_options(run->autoscaler_uid)},
        "/apis/autoscaling/v2/namespaces/%s/%s", job->spec.namespace, key.text);
    free(strmap_remove(&run->extra_hashes, key.text));
    atom_replace(&run->autoscaler_uid, NULL);
}
