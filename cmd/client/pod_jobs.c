#include "cmd/client/pod_jobs.h"

#include "base/strmap.h"
#include "cmd/client/lookup.h"
#include "kinds/table.h"
#include "launch/gated/controller.h"
#include "workload/outline.h"

bool pod_job_has(json_object *job, json_object *pod)
{
    struct gang_name gang = pod_gang_name(pod);

    return json_text_is(job, "kind", gang.kind->name) && json_text_is(job, "name", gang.name);
}

/* The caller frees it. */
static char *key_of(const char *namespace, const char *kind, const char *name)
{
    return xasprintf("%s/%s/%s", namespace, kind, name);
}

static bool has_other_job(const struct strmap *known, json_object *pod)
{
    struct pod_owner owner;

    if (!pod_owner_read(pod, &owner))
        return false;

    char *key = key_of(json_text_or_empty(pod, "metadata.namespace"), owner.kind->name, owner.name);
    bool found = strmap_get(known, key) || owner.kind->recipe;

    free(key);
    return found;
}

static json_object *job_from(json_object *pod, const struct gang_name *gang)
{
    struct job_request request = {0};

    job_request_read_plain(&request, pod, NULL, NULL);

    json_object *job =
        JSON_OF("kind", gang->kind->name, "namespace", json_text(pod, "metadata.namespace"), "name",
                gang->name, "state", "Succeeded", "queue", request.queue, "createdAt",
                json_text(pod, "metadata.creationTimestamp"));

    lookup_note_user(job, pod);
    job_request_clear(&request);
    return job;
}

/* A job runs if any pod is bound, else waits if any lives, and else has failed if any has. */
static void count_pod(json_object *job, json_object *pod)
{
    json_object *queued = json_find(json_array(pod, "status.conditions"), "type", "Queued");
    bool failed = json_text_is(pod, "status.phase", "Failed");
    bool lives = !failed && !json_text_is(pod, "status.phase", "Succeeded");
    int64_t bound = json_int(job, "members.bound", 0) + (lives && json_text(pod, "spec.nodeName"));

    json_set_int(job, "members.total", json_int(job, "members.total", 0) + 1);
    json_set_int(job, "members.bound", bound);
    if (lives)
        json_set_text(job, "state", bound ? "Running" : "Waiting");
    else if (failed && json_text_is(job, "state", "Succeeded"))
        json_set_text(job, "state", "Failed");
    if (bound) {
        json_remove(job, "reason");
        json_remove(job, "message");
    } else if (lives && queued) {
        json_set_text(job, "reason", json_text_or_empty(queued, "reason"));
        json_set_text(job, "message", json_text_or_empty(queued, "message"));
    }
}

void pod_jobs_add(json_object *jobs, json_object *pods)
{
    struct strmap known = {0};

    JSON_EACH (each, jobs) {
        char *key =
            key_of(json_text_or_empty(each.value, "namespace"),
                   json_text_or_empty(each.value, "kind"), json_text_or_empty(each.value, "name"));

        strmap_put(&known, key, each.value);
        free(key);
    }
    JSON_EACH (each, pods) {
        if (has_other_job(&known, each.value))
            continue;

        struct gang_name gang = pod_gang_name(each.value);
        char *key = key_of(json_text_or_empty(each.value, "metadata.namespace"), gang.kind->name,
                           gang.name);
        json_object *job = strmap_get(&known, key);

        if (!job) {
            job = job_from(each.value, &gang);
            strmap_put(&known, key, job);
            json_push(jobs, job);
        }
        count_pod(job, each.value);
        free(key);
    }
    strmap_clear(&known, NULL);
}
