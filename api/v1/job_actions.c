/* job_actions.c - suspends, resumes and deletes a job, for a caller who could do so with kubectl.
 */
#include "api/v1/v1.h"
#include "base/log.h"
#include "kinds/table.h"
#include "kube/driver.h"

enum change {
    SUSPEND,
    RESUME,
    DELETE,
};

struct action_state {
    enum change change;
    char *uid;
    char *path;     /* of the object */
    char *title;    /* "TFJob team-a/train" */
    bool releasing; /* a flag that was set only until admission is being cleared first */
};

static void release_state(void *data)
{
    struct action_state *state = data;

    free(state->uid);
    free(state->path);
    free(state->title);
    free(state);
}

static void send_change(struct call *call);

static void on_changed(void *context, struct kube_reply *reply)
{
    static const char *const verbs[] = {"suspended", "resumed", "deleted"};
    struct call *call = context;
    const struct action_state *state = call->data;

    if (!reply->ok) {
        call_fail_for(call, reply);
        return;
    }
    if (state->releasing) {
        send_change(call);
        return;
    }
    log_info("%s %s %s", json_text_or_empty(call->user, "username"), verbs[state->change],
             state->title);
    begin_map(&call->out, NULL);
    put_textf(&call->out, "message", "%s is %s", state->title, verbs[state->change]);
    end_map(&call->out);
    call_reply(call);
}

static json_object *switch_patch(struct action_state *state, const struct gang_owner *owner)
{
    struct workload_switch flag = owner->class->find_switch(owner);
    json_object *patch = JSON_OF("metadata.uid", state->uid);

    state->releasing = state->change == SUSPEND && flag.held && !state->releasing;
    json_set_flag(patch, flag.path, state->change == SUSPEND && !state->releasing);
    if (flag.mark && state->change == SUSPEND)
        json_set_key_text(json_ensure_map(patch, "metadata.annotations"), flag.mark, NULL);
    return patch;
}

static void send_change(struct call *call)
{
    struct action_state *state = call->data;
    struct kube_request request = {.done = on_changed, .context = call, .owner = &call->requests};
    struct gang_view gang;

    if (!sched_gang_view(call->api->sched, state->uid, &gang) || !gang.known) {
        call_fail(call, 404, "%s has just been deleted", state->title);
        return;
    }
    request.method = state->change == DELETE ? KUBE_DELETE : KUBE_MERGE_PATCH;

    const char *parent = workload_of(&gang).parent_uid;

    if (state->change == DELETE)
        request.body = JSON_OF("propagationPolicy", "Background", "preconditions.uid",
                               parent ? parent : state->uid);
    else
        request.body = switch_patch(state, gang.owner);
    kube_send(call->api->client, &request, "%s", state->path);
}

/* Only a caller with the right learns what state the job is in. */
static void check_state(struct call *call)
{
    const struct action_state *state = call->data;
    const struct journal_entry *entry = journal_find(&call->api->journal, state->uid);

    if (entry && state->change != DELETE && entry_is_finished(entry))
        call_fail(call, 409, "%s has finished", state->title);
    else if (entry && state->change == RESUME && entry->state != STATE_SUSPENDED)
        call_fail(call, 409, "%s is not suspended", state->title);
    else
        send_change(call);
}

static const char *verb_for(enum change change)
{
    return change == DELETE ? "delete" : "patch";
}

static void find_target(struct call *call)
{
    struct action_state *state = call->data;
    enum change change = state->change;
    const struct journal_entry *entry = find_job(call);
    struct gang_view gang = {0};

    if (!entry)
        return;
    sched_gang_view(call->api->sched, entry->uid, &gang);

    struct workload workload = workload_of(&gang);

    if (!workload.kind || (change != DELETE && !workload.suspendable)) {
        call_fail(call, 422, "muster cannot %s a %s",
                  change == DELETE ? "delete" : "suspend or resume", entry->kind);
        return;
    }

    *state = (struct action_state){
        .change = change,
        .uid = xstrdup(entry->uid),
        .path = kind_path(workload.kind, workload.api_version, entry->namespace, entry->name),
        .title = xasprintf("%s %s/%s", entry->kind, entry->namespace, entry->name),
    };
    const struct right right = {
        .verb = verb_for(change),
        .api_version = workload.api_version,
        .resource = workload.kind->plural,
        .namespace = entry->namespace,
        .name = entry->name,
    };

    review_rights(call, &right, 1, false, check_state);
}

/* A caller with no right to a job of that name does not learn whether there is one. Kinds of
 * several groups may share a name, so the right is checked again once the job is known. */
static void start_change(struct call *call, enum change change)
{
    char *const *params = call->params.items;
    VEC(struct right) rights = {0};

    call->data = xmemdup(&(struct action_state){.change = change}, sizeof(struct action_state));
    call->release = release_state;
    KINDS_EACH (kind) {
        if (kind_is_named(kind->name, params[1]))
            VEC_PUSH(&rights, (struct right){.verb = verb_for(change),
                                             .api_version = kind->versions[0],
                                             .resource = kind->plural ? kind->plural : "pods",
                                             .namespace = params[0],
                                             .name = params[2]});
    }
    if (rights.len)
        review_rights(call, rights.items, rights.len, false, find_target);
    else
        find_target(call);
    VEC_CLEAR(&rights);
}

void suspend_job(struct call *call)
{
    start_change(call, SUSPEND);
}

void resume_job(struct call *call)
{
    start_change(call, RESUME);
}

void delete_job(struct call *call)
{
    start_change(call, DELETE);
}
