/* hold.c - `muster hold` and `muster release`: pause jobs, and let them queue again. A job is
 * paused by its `suspend` flag, and pods that wait by an annotation. */
#include "cmd/client/hub_jobs.h"
#include "cmd/client/selection.h"
#include "cmd/client/stored_job.h"
#include "cmd/commands.h"
#include "kinds/kubeflow/spec.h"
#include "kinds/table.h"
#include "kube/decode/decode.h"
#include "workload/place.h"
#include "workload/reapply.h"
#include "workload/record.h"
#include "workload/request.h"
#include "workload/routing.h"
#include "workload/stamp.h"

static const char *suspend_path_of(json_object *object)
{
    const struct kind *kind = kind_variant_for(kind_of(object), object);
    struct job_spec spec;
    struct job_request request;

    if (!kind->recipe)
        return kind->suspend_path;
    job_read(&spec, &request, kind, object, NULL);

    const char *path = job_suspend_path(&spec);

    job_request_clear(&request);
    job_spec_clear(&spec);
    return path;
}

static bool set_suspended(struct selection *selection, json_object *object, bool suspended)
{
    json_object *patch = json_object_new_object();

    json_set_flag(patch, suspend_path_of(object), suspended);
    /* With this mark, the flag would only mean that the job waits for admission. */
    if (suspended)
        json_set_key_text(json_ensure_map(patch, "metadata.annotations"), HELD_KEY, NULL);
    /* And so it would without this one. */
    if (suspended && stored_job_is_unmarked_handshake(kind_of(object), object))
        json_set_key_text(json_map(patch, "metadata.annotations"), HANDSHAKE_KEY, "true");
    return selection_patch(selection, object, patch);
}

static bool is_hubs(const struct selection *selection, json_object *object)
{
    return client_is_at_hub(&selection->client) ||
           json_text_is(object, "spec.managedBy", MULTIKUEUE_MANAGER);
}

/* Its flag is up, and not by the mark that makes it wait for admission. */
static bool has_bare_flag(json_object *object)
{
    return json_flag(object, suspend_path_of(object), false) && !annotation_of(object, HELD_KEY);
}

static bool may_be_handshake(json_object *job, json_object *object)
{
    if (!kind_of(object)->recipe)
        return stored_job_is_unmarked_handshake(kind_of(object), object);
    return has_bare_flag(object) && label_of(object, KUEUE_QUEUE_LABEL) &&
           !json_text_is(job, "state", "Suspended");
}

/* Its state may be older than a hold, but a hold gives it a new generation. */
static bool is_handshake(json_object *job, json_object *object)
{
    struct job_record record = {0};
    int64_t generation = json_int(object, "metadata.generation", 0);

    job_record_read(&record, object, NULL);

    bool is_unchanged = generation == 1 || generation == record.held_generation;

    job_record_clear(&record);
    return is_unchanged && may_be_handshake(job, object);
}

static bool is_on_hold(json_object *job, json_object *object)
{
    if (!kind_is_job(kind_of(object)))
        return pods_are_paused(object);
    return has_bare_flag(object) && !is_handshake(job, object);
}

/* Under Kueue's handshake a waiting job has the flag already. Where muster itself is the job's
 * controller, only raising it anew pauses it. */
static bool suspend(struct selection *selection, json_object *job, json_object *object)
{
    bool lowers_first =
        may_be_handshake(job, object) && (kind_of(object)->recipe || is_hubs(selection, object));

    return (!lowers_first || set_suspended(selection, object, false)) &&
           set_suspended(selection, object, true);
}

/* With no webhook to gate its pods, only its flag keeps a job of Kueue's handshake from starting.
 */
static bool resume(struct selection *selection, json_object *objects)
{
    json_object *object = json_item(objects, 0);

    if (!kind_of(object)->recipe && annotation_of(object, HANDSHAKE_KEY) &&
        !annotation_of(object, STAMP_USER_KEY) && !is_hubs(selection, object))
        return selection_annotate(selection, objects, HELD_KEY, "true");
    return set_suspended(selection, object, false);
}

static bool hold(struct selection *selection, json_object *job, json_object *objects)
{
    struct client *client = &selection->client;
    json_object *first = json_item(objects, 0);
    const struct kind *kind = kind_of(first);

    if (selection_skips(selection, job, objects))
        return true;
    if (kind->replication)
        return client_fail(client, EXIT_FAILURE,
                           "a %s cannot be held; 'kubectl scale --replicas=0' stops it",
                           kind->name);
    if (!kind_is_job(kind) && job_has_room(job))
        return client_fail(
            client, EXIT_FAILURE,
            "it has started, and nothing would make its pods again; 'muster cancel' stops it");
    if (!(kind_is_job(kind) ? suspend(selection, job, first)
                            : selection_annotate(selection, objects, PAUSED_KEY, "true")))
        return false;
    selection_report(selection, job, job_has_room(job) ? "held, which stops its pods" : "held");
    return true;
}

static bool release(struct selection *selection, json_object *job, json_object *objects)
{
    json_object *first = json_item(objects, 0);
    bool is_held = false;

    JSON_EACH (each, objects)
        is_held |= is_on_hold(job, each.value);
    if (is_held &&
        !(kind_is_job(kind_of(first)) ? resume(selection, objects)
                                      : selection_annotate(selection, objects, PAUSED_KEY, NULL)))
        return false;
    if (is_held || selection->is_by_name)
        selection_report(selection, job, is_held ? "released" : "is not on hold");
    return true;
}

typedef bool change(struct selection *selection, json_object *job, json_object *objects);

static int change_each(struct selection *selection, change *apply)
{
    JSON_EACH (each, selection->jobs) {
        bool is_live = !job_has_ended(each.value) ||
                       client_fail(&selection->client, EXIT_FAILURE, "it has ended");
        json_object *objects =
            is_live ? selection_objects(selection, each.value, PODS_LIVE_OF_GROUPS) : NULL;

        if (!objects || !apply(selection, each.value, objects))
            selection_report_failure(selection, each.value);
        json_free(objects);
    }
    if (selection->jobs)
        lookup_warn_if_stored(&selection->client);
    return selection_finish(selection);
}

int cmd_hold(int argc, char **argv)
{
    const struct usage usage = {
        .synopsis = "hold [FLAGS] [[KIND/]NAME...]",
        .about =
            "Keeps jobs from running until 'muster release'. A running job's pods are stopped,\n"
            "so filters take only your waiting jobs unless --state says otherwise.",
        .examples = "  muster hold mnist\n"
                    "  muster hold --name 'sweep-*'\n",
    };
    struct selection selection = {0};

    selection_start(&selection, &usage, "waiting", argc, argv);
    /* From the back of the line, so that none of them takes the place of another. */
    selection_reverse(&selection);
    return change_each(&selection, hold);
}

int cmd_release(int argc, char **argv)
{
    const struct usage usage = {
        .synopsis = "release [FLAGS] [[KIND/]NAME...]",
        .about = "Lets jobs that are on hold run again. A job that was suspended joins the end of\n"
                 "its line. Filters take your own jobs.",
        .examples = "  muster release mnist\n"
                    "  muster release --all\n",
    };
    struct selection selection = {0};

    selection_start(&selection, &usage, "suspended,waiting", argc, argv);
    /* They are listed newest first, and are to join the line in their old order. */
    selection_reverse(&selection);
    return change_each(&selection, release);
}
