/* selection_objects.c - finds the objects that stand for a job, and changes them. */
#include "cmd/client/hub_jobs.h"
#include "cmd/client/pod_jobs.h"
#include "cmd/client/selection.h"
#include "cmd/client/stored_job.h"
#include "kinds/table.h"

/* A pod group may have no object, or one of several kinds that are all called PodGroup. */
static bool add_object(struct client *client, json_object *job, json_object *objects)
{
    KINDS_EACH (kind) {
        if (!kind->versions[0] || !json_text_is(job, "kind", kind->name))
            continue;

        json_object *object = lookup_stored(client, kind, json_text_or_empty(job, "namespace"),
                                            json_text_or_empty(job, "name"));
        bool is_required = kind_is_job(kind) || kind->replication || kind == &pod_kind;

        if (!object && client->exit_status != EXIT_NOT_FOUND &&
            (is_required || client->exit_status != EXIT_REFUSED))
            return false;
        if (!object)
            continue;
        json_push(objects, object);
        if (kind_is_job(kind) &&
            !json_text_is(object, "metadata.uid", json_text_or_empty(job, "uid")))
            return client_fail(client, EXIT_NOT_FOUND, "another of that name has just replaced it");
    }
    return true;
}

/* Of any scheduler, since only the daemon knows which names are muster's. Borrowed. */
static json_object *pods_in(struct selection *selection, const char *namespace)
{
    struct buffer path = {0};
    json_object *pods = json_key(selection->pods, namespace);

    if (pods)
        return pods;
    path_add_core(&path, namespace, "pods");
    pods = client_list(&selection->client,
                       &(struct client_request){.peer = PEER_CLUSTER, .path = path.data});
    if (pods)
        json_set_key(selection->pods, namespace, pods);
    buffer_clear(&path);
    return pods;
}

static bool has_ended(json_object *pod)
{
    return json_text_is(pod, "status.phase", "Succeeded") ||
           json_text_is(pod, "status.phase", "Failed");
}

static bool add_pods(struct selection *selection, json_object *job, enum pod_choice choice,
                     json_object *objects)
{
    json_object *pods = pods_in(selection, json_text_or_empty(job, "namespace"));

    JSON_EACH (each, pods) {
        if (!pod_job_has(job, each.value) ||
            (has_ended(each.value) && choice != PODS_ALL_OF_GROUPS))
            continue;
        /* The items of a list have neither. */
        json_set_text(each.value, "kind", pod_kind.name);
        json_set_text(each.value, "apiVersion", pod_kind.versions[0]);
        json_push(objects, json_hold(each.value));
    }
    return pods != NULL;
}

json_object *selection_objects(struct selection *selection, json_object *job,
                               enum pod_choice choice)
{
    const struct kind *kind = kind_named(json_text_or_empty(job, "kind"));
    bool takes_pods = kind && !kind_is_job(kind) && kind != &pod_kind &&
                      (choice == PODS_LIVE_OF_GROUPS_AND_REPLICAS || !kind->replication);
    json_object *objects = json_object_new_array();

    if (add_object(&selection->client, job, objects) &&
        (!takes_pods || add_pods(selection, job, choice, objects)) &&
        (json_len(objects) > 0 || client_fail(&selection->client, EXIT_NOT_FOUND, "it is gone")))
        return objects;
    json_free(objects);
    return NULL;
}

/* The daemon knows of an admission before the objects show it, so they are the second choice. The
 * caller frees the result, which is NULL if neither says. */
static json_object *describe_again(struct client *client, json_object *job, json_object *objects)
{
    json_object *first = json_item(objects, 0);
    json_object *live = lookup_live_again(client, job);

    if (live)
        return live;
    if (kind_is_job(kind_of(first)))
        return stored_job_describe(kind_of(first), first, client_is_at_hub(client));
    JSON_EACH (each, objects) {
        if (json_text(each.value, "spec.nodeName") && !has_ended(each.value))
            return JSON_OF("state", "Running");
    }
    return NULL;
}

static bool has_started(json_object *job)
{
    return job_has_room(job) || job_has_ended(job);
}

bool selection_skips(struct selection *selection, json_object *job, json_object *objects)
{
    if (selection->is_by_name || has_started(job))
        return false;

    json_object *now = describe_again(&selection->client, job, objects);
    bool skips = has_started(now) &&
                 !strstr(buffer_text(&selection->states), json_text_or_empty(now, "state"));

    if (skips)
        selection_report(selection, job, "skipped, since it has started meanwhile");
    json_free(now);
    return skips;
}

/* Takes over the request's body. */
static bool send_change(struct selection *selection, json_object *object,
                        struct client_request *request)
{
    char *own =
        kind_path(kind_of(object), json_text(object, "apiVersion"),
                  json_text(object, "metadata.namespace"), json_text(object, "metadata.name"));
    struct buffer path = {0};

    buffer_puts(&path, own);
    path_add_query(&path, "dryRun", selection->is_dry_run ? "All" : NULL);
    request->peer = PEER_CLUSTER;
    request->path = path.data;

    json_object *reply = client_send(&selection->client, request);
    bool ok = reply != NULL;

    json_free(reply);
    json_free(request->json);
    buffer_clear(&path);
    free(own);
    return ok;
}

bool selection_patch(struct selection *selection, json_object *object, json_object *patch)
{
    json_set_text(patch, "metadata.uid", json_text(object, "metadata.uid"));
    return send_change(selection, object, &(struct client_request){.json = patch, .patches = true});
}

bool selection_delete(struct selection *selection, json_object *object)
{
    /* Without a policy, a batch Job would leave its pods running. */
    json_object *options = JSON_OF("propagationPolicy", "Background", "preconditions.uid",
                                   json_text(object, "metadata.uid"));

    /* Where a deletion has a body, the API server ignores the query. */
    if (selection->is_dry_run)
        json_push_text(json_ensure_array(options, "dryRun"), "All");
    return send_change(selection, object,
                       &(struct client_request){.json = options, .deletes = true}) ||
           selection->client.exit_status == EXIT_NOT_FOUND;
}

bool selection_annotate(struct selection *selection, json_object *objects, const char *key,
                        const char *value)
{
    JSON_EACH (each, objects) {
        json_object *patch = json_object_new_object();

        json_set_key_text(json_ensure_map(patch, "metadata.annotations"), key, value);
        if (!selection_patch(selection, each.value, patch))
            return false;
    }
    return true;
}
