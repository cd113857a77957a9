/* pods.c - a job's pods and their logs, fetched from its member for callers whom the hub's RBAC
 * allows. Only pods that the job's copy owns are shown. */
#include "api/hub/hub.h"
#include "api/v1/logs.h"
#include "base/error.h"
#include "base/text.h"
#include "kinds/table.h"
#include "launch/own/member.h"
#include "net/http_client.h"
#include "workload/outline.h"

#define PAGE_SIZE 250

enum {
    NAMESPACE,
    KIND,
    JOB,
    POD
};

struct visit {
    struct fleet_borrower borrower;
    struct call *call;
    struct copy_place place;
    int64_t count;
};

static void release_visit(void *data)
{
    list_remove(&((struct visit *)data)->borrower.link);
    free(data);
}

static void recall(struct fleet_borrower *borrower)
{
    struct call *call = CONTAINER_OF(borrower, struct visit, borrower)->call;

    if (call->streaming)
        call_end_stream(call, false);
    else
        call_fail(call, 502, "the member has just been removed or changed");
}

static struct visit *visit_create(struct call *call)
{
    struct visit *visit = xcalloc(1, sizeof(*visit));

    visit->call = call;
    visit->borrower.recall = recall;
    return visit;
}

/* Answers the call and returns false unless there is a copy, or `may_lack` one. */
static bool find_copy(struct visit *visit, bool may_lack)
{
    struct call *call = visit->call;
    char *const *params = call->params.items;
    struct error err;
    enum copy_search found = fleet_find_copy(call->api->fleet, params[NAMESPACE], params[KIND],
                                             params[JOB], &visit->borrower, &visit->place, &err);

    if (found == COPY_FOUND || (found == COPY_NONE && may_lack))
        return true;
    return call_fail(call, found == COPY_OUT_OF_REACH ? 502 : 404, "%s", err.text);
}

static bool is_of_copy(const void *context, json_object *pod)
{
    const struct visit *visit = context;
    struct membership member;
    struct pod_owner owner;

    if (visit->place.kind->recipe)
        return membership_read(pod, &member) && text_equal(member.job_uid, visit->place.uid);
    return pod_owner_read(pod, &owner) && owner.kind == visit->place.kind &&
           text_equal(owner.name, visit->call->params.items[JOB]) &&
           (!owner.uid || text_equal(owner.uid, visit->place.uid)) &&
           (!owner.mark || text_equal(owner.mark, visit->place.mark));
}

/* Leaves out the pod's spec, where a member's own admission may have put anything. */
static void put_pod(struct writer *out, json_object *pod)
{
    static const char *const kept[] = {
        "metadata.name",
        "metadata.creationTimestamp",
        "metadata.deletionTimestamp",
        "metadata.labels",
        "spec.nodeName",
        "status",
    };
    json_object *outline = json_object_new_object();

    for (size_t i = 0; i < ARRAY_LEN(kept); i++) {
        if (json_at(pod, kept[i]))
            json_set(outline, kept[i], json_hold(json_at(pod, kept[i])));
    }
    buffer_printf(&out->text, "%s%s", out->needs_comma ? "," : "", json_dump(outline, NULL));
    out->needs_comma = true;
    json_free(outline);
}

static void end_pods(struct call *call)
{
    end_list(&call->out);
    put_int(&call->out, "total", ((const struct visit *)call->data)->count);
    end_map(&call->out);
    call_reply(call);
}

static void ask_for_pods(struct call *call, const char *token);

static void on_pods(void *context, struct kube_reply *reply)
{
    struct call *call = context;
    struct visit *visit = call->data;
    json_object *page = reply->ok ? kube_reply_json(reply) : NULL;

    if (!page) {
        call_fail(call, 502, "member %s: %s", visit->place.member, reply->message);
        return;
    }
    JSON_EACH (each, json_array(page, "items")) {
        if (is_of_copy(visit, each.value)) {
            put_pod(&call->out, each.value);
            visit->count++;
        }
    }
    if (text_is_empty(json_text(page, "metadata.continue")))
        end_pods(call);
    else
        ask_for_pods(call, json_text(page, "metadata.continue"));
}

/* Both names are those of a job that exists, so they are safe in a path. */
static void ask_for_pods(struct call *call, const char *token)
{
    const struct visit *visit = call->data;
    char *escaped = http_escape(token);

    kube_send(visit->place.client,
              &(struct kube_request){.done = on_pods, .context = call, .owner = &call->requests},
              "/api/v1/namespaces/%s/pods?labelSelector=%s%%3D%s&limit=%d&continue=%s",
              call->params.items[NAMESPACE], visit->place.kind->pod_labels.job,
              call->params.items[JOB], PAGE_SIZE, escaped);
    free(escaped);
}

static void begin_pods(struct call *call)
{
    struct visit *visit = visit_create(call);

    call->data = visit;
    call->release = release_visit;
    if (!find_copy(visit, true))
        return;
    begin_map(&call->out, NULL);
    put_text(&call->out, "cluster", visit->place.member[0] ? visit->place.member : NULL);
    begin_list(&call->out, "items");
    if (visit->place.client)
        ask_for_pods(call, "");
    else
        end_pods(call);
}

void list_fleet_pods(struct call *call)
{
    const struct right right = {
        .verb = "list",
        .resource = "pods",
        .namespace = call->params.items[NAMESPACE],
    };

    review_rights(call, &right, 1, false, begin_pods);
}

static struct kube_client *locate_log(void *context)
{
    struct visit *visit = context;

    return find_copy(visit, false) ? visit->place.client : NULL;
}

void get_fleet_pod_log(struct call *call)
{
    const struct log_source source = {
        .namespace = call->params.items[NAMESPACE],
        .pod = call->params.items[POD],
        .locate = locate_log,
        .allows = is_of_copy,
        .release = release_visit,
        .context = visit_create(call),
    };

    relay_log(call, &source);
}
