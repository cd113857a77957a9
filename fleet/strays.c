/* strays.c - deletes copies that no job stands for: the job's finalizer was forced off, or it was
 * placed again while the member was out of the fleet. The hub's API server has the last word, since
 * its watch may lag. */
#include "base/log.h"
#include "base/text.h"
#include "fleet/objects.h"
#include "fleet/view.h"
#include "fleet/writes.h"

#define QUESTIONS_AT_ONCE 8

struct question {
    struct member_view *view;
    struct job_key key;
    char uid[64]; /* of the copy */
};

static void on_removed(void *context, struct kube_reply *reply)
{
    const struct question *question = context;
    struct copy *copy = strmap_get(&question->view->copies, question->key.text);

    if (copy && !reply->ok)
        list_append(&question->view->suspects, &copy->suspect);
}

static void remove_copy(const struct question *question, const struct copy *copy)
{
    struct member_view *view = question->view;
    struct kube_request request = {
        .method = KUBE_DELETE,
        .done = on_removed,
        .context = xmemdup(question, sizeof(*question)),
        .release = free,
        .owner = &view->calls,
    };

    if (object_is_guarded(copy->object)) {
        request.method = KUBE_MERGE_PATCH;
        request.body = patch_guard(patch_for(copy->object), copy->object, false);
    } else {
        log_info("member %s: deleting %s, which no job on the hub stands for", view->member->name,
                 question->key.text);
        request.body = deletion_of(copy->object, false);
    }
    send_for_job(view->member->writer, &request, copy->kind, copy->object, "");
}

static void on_answer(void *context, struct kube_reply *reply)
{
    const struct question *question = context;
    struct member_view *view = question->view;
    struct copy *copy = strmap_get(&view->copies, question->key.text);
    json_object *job = reply->ok ? kube_reply_json(reply) : NULL;
    struct dispatch_record record;

    if (!copy || !text_equal(object_ref_of(copy->object).uid, question->uid))
        return;

    bool is_same_job = text_equal(object_ref_of(job).uid, copy->origin.uid);
    /* A job that has lost its record takes its copy back. */
    bool in_doubt = job ? is_same_job && !dispatch_record_read(&record, job) : reply->status != 404;

    if (in_doubt)
        list_append(&view->suspects, &copy->suspect);
    else if (!is_same_job ||
             !origin_matches(&copy->origin, question->uid, copy->origin.uid, &record))
        remove_copy(question, copy);
}

static void ask_hub(struct member_view *view, const struct job_key *key, const struct copy *copy)
{
    struct question *question = xcalloc(1, sizeof(*question));
    struct kube_request request = {
        .done = on_answer,
        .context = question,
        .release = free,
        .owner = &view->calls,
    };

    question->view = view;
    question->key = *key;
    SET_FIELD(question->uid, object_ref_of(copy->object).uid);
    send_for_job(view->member->fleet->hub, &request, copy->kind, copy->object, "");
}

void view_sweep(struct member_view *view)
{
    const struct fleet *fleet = view->member->fleet;

    LIST_EACH (copy, &view->suspects, struct copy, suspect) {
        struct object_ref ref = object_ref_of(copy->object);
        struct job_key key = job_key(copy->kind, ref.namespace, ref.name);
        const struct hub_job *job = strmap_get(&fleet->jobs, key.text);
        bool is_going = object_is_deleting(copy->object) && !object_is_guarded(copy->object);

        if (kube_calls_pending(&view->calls) >= QUESTIONS_AT_ONCE)
            return;
        list_remove(&copy->suspect);
        if (!is_going && !(job && view_find_copy(view, job)))
            ask_hub(view, &key, copy);
    }
}
