/* roster.c - the members, from their Secrets.
 *
 * The hub's finalizer keeps a deleted Secret until its member's jobs have been withdrawn, since
 * they could not be stopped without it. A member that is out of reach is let go at once. */
#include "base/log.h"
#include "base/text.h"
#include "fleet/names.h"
#include "fleet/objects.h"
#include "fleet/view.h"
#include "kube/client/kubeconfig.h"
#include "kube/decode/decode.h"

#define MEMBERS_MAX 100

static void member_destroy(struct fleet_member *member)
{
    struct fleet *fleet = member->fleet;

    member_disconnect(member);
    hub_jobs_member_changed(fleet, member->name);
    kube_calls_cancel(&member->secret_calls);
    json_free(member->secret);
    labels_clear(&member->labels);
    free(member->namespace);
    strmap_remove(&fleet->members, member->name);
    free(member);
}

static void on_secret_deleted(void *context, const struct object_ref *ref)
{
    struct fleet *fleet = context;
    struct fleet_member *member = strmap_get(&fleet->members, ref->name);

    if (!member)
        return;
    log_info("member %s has been removed", member->name);
    member_destroy(member);
}

static bool is_dns_label(const char *text)
{
    size_t len = strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789-");

    return len > 0 && len <= 63 && !text[len];
}

static void connect_member(struct fleet_member *member, const char *encoded, const char *namespace)
{
    struct error err = {0};
    char *kubeconfig = NULL;

    if (strmap_len(&member->fleet->members) > MEMBERS_MAX && !member->writer)
        error_set(&err, "a fleet has at most %d members", MEMBERS_MAX);
    else if (!is_dns_label(namespace))
        error_set(&err, "its annotation " MEMBER_NAMESPACE_KEY " is not a namespace's name");
    else if (text_is_empty(encoded) || !decode_base64(encoded, &kubeconfig))
        error_set(&err, "its Secret has no key named " MEMBER_KUBECONFIG_KEY);
    free(member->namespace);
    member->namespace = xstrdup(namespace);
    member_connect(member, kubeconfig, &err);
    free(kubeconfig);
}

static void take_secret(struct fleet_member *member, json_object *secret, bool is_labelled)
{
    json_object *kubeconfig = json_key(json_map(secret, "data"), MEMBER_KUBECONFIG_KEY);
    json_object *namespace =
        json_key(json_map(secret, "metadata.annotations"), MEMBER_NAMESPACE_KEY);
    uint64_t settings = json_fingerprint(json_fingerprint(0, kubeconfig), namespace);
    bool leaving = !is_labelled || object_is_deleting(secret);

    json_free(member->secret);
    member->secret = object_outline(secret);
    member->cordoned = text_equal(annotation_of(secret, MEMBER_CORDON_KEY), "true");
    labels_clear(&member->labels);
    decode_labels(json_map(secret, "metadata.labels"), &member->labels);
    labels_set(&member->labels, MEMBER_NAME_LABEL, member->name);
    if (leaving != member->leaving)
        hub_jobs_member_changed(member->fleet, member->name);
    member->leaving = leaving;
    if (settings != member->settings)
        connect_member(member, json_text(kubeconfig, ""),
                       namespace ? json_text_or_empty(namespace, "") : FLEET_DEFAULT_NAMESPACE);
    member->settings = settings;
}

static void on_secret(void *context, json_object *secret)
{
    struct fleet *fleet = context;
    struct object_ref ref = object_ref_of(secret);
    struct fleet_member *member = strmap_get(&fleet->members, ref.name);
    const char *label = json_key_text(json_map(secret, "metadata.labels"), MEMBER_LABEL);
    bool is_labelled = label && !text_equal(label, "false");

    if (!object_is_guarded(secret) && (!is_labelled || object_is_deleting(secret))) {
        on_secret_deleted(fleet, &ref);
        return;
    }
    if (!member) {
        member = xcalloc(1, sizeof(*member));
        member->fleet = fleet;
        member->name = strmap_put(&fleet->members, ref.name, member);
    }
    take_secret(member, secret, is_labelled);
}

static bool may_go(const struct fleet_member *member)
{
    if (member->health != MEMBER_READY)
        return member->health == MEMBER_UNHEALTHY;
    STRMAP_EACH (each, &member->fleet->jobs) {
        if (hub_job_holds(each.value, member))
            return false;
    }
    return true;
}

/* The caller frees it. NULL leaves the annotation as it is. */
static char *health_text(const struct fleet_member *member)
{
    if (member->health == MEMBER_UNHEALTHY)
        return xasprintf("Unhealthy: %s", member->problem.text);
    return member->health == MEMBER_READY ? xstrdup("Ready") : NULL;
}

static void on_saved(void *context, struct kube_reply *reply)
{
    struct fleet_member *member = context;

    if (reply->ok || reply->status == 409 || reply->status == 404)
        return;
    log_warn("cannot write to the Secret of member %s: %s", member->name, reply->message);
    member->save_at = loop_now(member->fleet->loop) + member->fleet->options.member_timeout;
}

static void save_secret(struct fleet_member *member)
{
    struct fleet *fleet = member->fleet;

    if (kube_calls_pending(&member->secret_calls) > 0 || loop_now(fleet->loop) < member->save_at)
        return;

    const char *saved = annotation_of(member->secret, MEMBER_HEALTH_KEY);
    bool stays = !member->leaving || !may_go(member);
    char *health = stays ? health_text(member) : NULL;
    /* A cause may hold a time or a port that differs at each try. */
    bool is_stale = health && !texts_match_but_for_numbers(health, saved);

    if (stays != object_is_guarded(member->secret) || is_stale) {
        json_object *patch = patch_guard(patch_for(member->secret), member->secret, stays);

        patch_annotate(patch, MEMBER_HEALTH_KEY, health);
        kube_send(fleet->hub,
                  &(struct kube_request){.method = KUBE_MERGE_PATCH,
                                         .body = patch,
                                         .done = on_saved,
                                         .context = member,
                                         .owner = &member->secret_calls},
                  "/api/v1/namespaces/%s/secrets/%s", fleet->options.namespace, member->name);
    }
    free(health);
}

void roster_tick(struct fleet *fleet)
{
    STRMAP_EACH (each, &fleet->members) {
        struct fleet_member *member = each.value;

        member_check(member);
        save_secret(member);
        if (member->health == MEMBER_READY)
            view_sweep(member->view);
    }
}

/* It takes no label selector, so that a Secret that loses its label can be followed to the end. */
void roster_start(struct fleet *fleet)
{
    char *path = xasprintf("/api/v1/namespaces/%s/secrets", fleet->options.namespace);

    fleet->secrets = informer_create(
        fleet->hub,
        &(struct informer_spec){
            .path = path, .changed = on_secret, .deleted = on_secret_deleted, .context = fleet});
    free(path);
}

void roster_stop(struct fleet *fleet)
{
    informer_destroy(fleet->secrets);
    STRMAP_EACH (each, &fleet->members)
        member_destroy(each.value);
}
