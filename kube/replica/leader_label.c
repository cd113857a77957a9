/* One round at a time lists the labelled pods and corrects them, so a standby's removal of its own
 * label cannot overtake the label that it sets as leader. */
#include "kube/replica/leader_label.h"

#include "base/duration.h"
#include "base/log.h"
#include "base/text.h"

#define LEADER_KEY "muster/leader"
#define CHECK_MS (30 * SECOND_MS)
#define RETRY_MS (2 * SECOND_MS)

struct leader_label {
    struct kube_client *client;
    const struct lease *lease;
    const char *namespace;
    const char *value;
    const char *pod;
    struct kube_calls calls;
    struct timer next_round;
    int64_t pause_ms; /* after the round that is under way */
    bool warned;
};

static void on_reply(void *context, struct kube_reply *reply)
{
    struct leader_label *label = context;

    if (!reply->ok) {
        if (!label->warned)
            log_warn("cannot keep the label " LEADER_KEY " up to date: %s", reply->message);
        label->warned = true;
        label->pause_ms = MIN(label->pause_ms, RETRY_MS);
    }
    if (kube_calls_pending(&label->calls) == 0)
        timer_after(&label->next_round, label->pause_ms);
}

static void set_label(struct leader_label *label, const char *pod, const char *value)
{
    /* At the Lease's priority, which a standby may write at too. */
    struct kube_request request = {
        .method = KUBE_MERGE_PATCH,
        .priority = KUBE_PRIORITY_LEASE,
        .body = json_object_new_object(),
        .done = on_reply,
        .context = label,
        .owner = &label->calls,
    };

    json_set_key_text(json_ensure_map(request.body, "metadata.labels"), LEADER_KEY, value);
    kube_send(label->client, &request, "/api/v1/namespaces/%s/pods/%s", label->namespace, pod);
}

static void on_list(void *context, struct kube_reply *reply)
{
    struct leader_label *label = context;
    json_object *pods = json_array(kube_reply_json(reply), "items");
    bool leads = lease_is_held(label->lease);

    JSON_EACH (each, pods) {
        const char *name = json_text_or_empty(each.value, "metadata.name");

        if (text_equal(name, label->pod) != leads)
            set_label(label, name, NULL);
    }
    if (reply->ok && leads && !json_find(pods, "metadata.name", label->pod))
        set_label(label, label->pod, label->value);
    on_reply(label, reply);
}

static void begin_round(void *context)
{
    struct leader_label *label = context;
    struct kube_request request = {.done = on_list, .context = label, .owner = &label->calls};

    label->pause_ms = CHECK_MS;
    kube_send(label->client, &request,
              "/api/v1/namespaces/%s/pods?labelSelector=" LEADER_KEY "%%3D%s", label->namespace,
              label->value);
}

struct leader_label *leader_label_create(struct kube_client *client, const struct lease *lease,
                                         const struct lease_options *names, const char *pod)
{
    struct leader_label *label = xcalloc(1, sizeof(*label));

    label->client = client;
    label->lease = lease;
    label->namespace = names->namespace;
    label->value = names->name;
    label->pod = pod;
    timer_init(&label->next_round, kube_client_loop(client), begin_round, label);
    timer_after(&label->next_round, 0);
    return label;
}

void leader_label_refresh(struct leader_label *label)
{
    if (!label)
        return;
    label->pause_ms = 0;
    if (kube_calls_pending(&label->calls) == 0)
        timer_after(&label->next_round, 0);
}

void leader_label_destroy(struct leader_label *label)
{
    if (!label)
        return;
    timer_stop(&label->next_round);
    kube_calls_cancel(&label->calls);
    free(label);
}
