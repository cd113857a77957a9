/* mirror_pods.c - pods, from the watch and from the replies to their creation. The two arrive in
 * either order, so the mirror remembers which pods the watch has yet to show, and which it has
 * lately shown deleted. */
#include "kube/mirror/mirror_state.h"

#include "base/duration.h"
#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "cluster/mounts.h"
#include "kube/client/client.h"
#include "kube/decode/decode.h"
#include "kube/decode/storage.h"
#include "kube/driver.h"

/* Longer than any creation can stay unanswered. */
#define CREATION_MOST_MS MINUTE_MS
#define CONFIRM_WITHIN_MS (10 * SECOND_MS)

struct unconfirmed_pod {
    struct mirror *mirror;
    char *namespace;
    char *name;
    char *uid;
    int64_t replied_at;
    struct timer timer;
    struct kube_calls calls;
};

enum detail {
    ONLY_FOOTPRINT,
    WITH_RULES,
    WITH_REACH, /* of its bound volumes, so it must be made again as they change */
};

static const struct pod_shape *decode_shape(const struct mirror *mirror, json_object *pod,
                                            const char *namespace, const char *name,
                                            enum detail detail, struct error *err)
{
    struct pod_shape draft = {0};

    if (!decode_pod_footprint(pod, namespace, &draft, err) ||
        (detail >= WITH_RULES && !decode_pod_rules(pod, &draft, err))) {
        shape_draft_clear(&draft);
        return NULL;
    }
    decode_pod_mounts(pod, namespace, name, &draft);
    mirror_add_claims(mirror, pod, json_text(pod, "metadata.uid"), &draft);
    if (detail == WITH_REACH)
        mounts_add_rules(mirror_storage(mirror), &draft);

    return shape_intern(&draft);
}

const struct pod_shape *mirror_shape(const struct mirror *mirror, json_object *pod,
                                     const char *namespace, struct error *err)
{
    return decode_shape(mirror, pod, namespace, NULL, WITH_REACH, err);
}

const struct pod_shape *mirror_shape_of_peers(const struct mirror *mirror, json_object *pod,
                                              const struct pod_spec *spec)
{
    VEC_EACH (mount, &spec->shape->mounts) {
        if (mount->template)
            return decode_shape(mirror, pod, spec->namespace, NULL,
                                spec->node ? ONLY_FOOTPRINT : WITH_RULES, NULL);
    }
    return shape_hold(spec->shape);
}

bool mirror_has_claims(const struct mirror *mirror, const struct pod_shape *shape,
                       struct error *err)
{
    VEC_EACH (mount, &shape->mounts) {
        const struct claim *claim =
            storage_get(mirror_storage(mirror), STORAGE_CLAIM, mount->claim);

        if (mount->claim && !mount->template && !claim)
            return error_set(err, "the PersistentVolumeClaim %s does not exist", mount->name);
    }
    for (size_t i = 0; shape->claims && i < shape->claims->list.len; i++) {
        const struct pod_claim *claim = &shape->claims->list.items[i];

        if (!claim->spec)
            return error_set(err, "the ResourceClaim%s %s does not exist",
                             claim->shared ? "" : "Template", claim->source);
    }
    return true;
}

bool mirror_has_volume_claim(const struct mirror *mirror, const char *namespace, const char *name)
{
    return storage_get(mirror_storage(mirror), STORAGE_CLAIM, object_key(namespace, name).text) !=
           NULL;
}

static void read_claims(const struct mirror *mirror, struct decoded_pod *decoded)
{
    struct pod_spec *spec = &decoded->spec;

    decoded->has_claims = spec->shape->claims && !spec->node;
    VEC_EACH (mount, &spec->shape->mounts) {
        const struct claim *claim =
            storage_get(mirror_storage(mirror), STORAGE_CLAIM, mount->claim);

        if (mount->disk)
            continue;
        decoded->has_claims = true;
        spec->awaits_volumes |= !spec->node && !(claim && claim->is_bound);
        /* A replacement would get ephemeral volumes of its own. */
        spec->irreplaceable |= claim && !mount->template &&
                               !(claim->terms.access & (ACCESS_READ_MANY | ACCESS_WRITE_MANY));
    }
}

bool mirror_decode_pod(const struct mirror *mirror, json_object *pod, struct decoded_pod *decoded,
                       struct error *err)
{
    struct pod_spec *spec = &decoded->spec;

    *decoded = (struct decoded_pod){.spec.labels = &decoded->labels};
    decode_pod_state(pod, spec);
    decode_labels(json_at(pod, "metadata.labels"), &decoded->labels);
    VEC_EACH (listener, &mirror->listeners) {
        if (listener->identify && !spec->gang)
            listener->identify(listener->context, pod, spec);
    }
    if (!spec->gang)
        spec->pinned = NULL;

    /* Once a pod's node is settled its rules no longer matter, and without them more pods share a
     * shape. */
    spec->shape = decode_shape(mirror, pod, spec->namespace, spec->name,
                               spec->node || spec->pinned ? ONLY_FOOTPRINT : WITH_RULES, err);
    if (spec->shape && (!spec->node || spec->terminating))
        read_claims(mirror, decoded);
    return spec->shape != NULL;
}

void decoded_pod_clear(struct decoded_pod *decoded)
{
    shape_release(decoded->spec.shape);
    labels_clear(&decoded->labels);
}

/* Returns whether the pod is to be put again when its claims change. */
static bool put_pod(struct mirror *mirror, json_object *pod)
{
    struct decoded_pod decoded;
    const struct pod_spec *spec = &decoded.spec;
    struct error err;

    if (!mirror_decode_pod(mirror, pod, &decoded, &err))
        log_warn("pod %s/%s is not counted: %s", spec->namespace, spec->name, err.text);
    else if (!spec->gang && spec->state != POD_LIVE)
        sched_drop_ended_pod(driver_change(mirror->driver), spec->uid);
    else
        sched_put_pod(driver_change(mirror->driver), spec);
    if (spec->gang && spec->shape)
        MIRROR_NOTIFY(mirror, member_changed, pod, spec);
    decoded_pod_clear(&decoded);
    return decoded.has_claims;
}

void mirror_put_pod(struct mirror *mirror, json_object *pod)
{
    const char *uid = object_ref_of(pod).uid;
    json_object *kept = put_pod(mirror, pod) ? json_hold(pod) : NULL;

    json_free(strmap_remove(&mirror->with_claims, uid));
    if (kept)
        strmap_put(&mirror->with_claims, uid, kept);
}

void mirror_replay_pods(struct mirror *mirror)
{
    if (mirror->informers[WATCH_PODS])
        informer_replay(mirror->informers[WATCH_PODS]);
}

/* Whoever makes roles from pods must hear of a shape that its devices have changed. */
static void recheck(struct mirror *mirror, json_object *pod)
{
    put_pod(mirror, pod);
    if (mirror->devices->forecasts.by_spec.entries || json_at(pod, "spec.resourceClaims"))
        MIRROR_NOTIFY(mirror, pod_changed, pod);
}

static bool names_source(json_object *pod, const char *source)
{
    json_object *claims = json_array(pod, "spec.resourceClaims");

    return json_find(claims, "resourceClaimName", source) ||
           json_find(claims, "resourceClaimTemplateName", source);
}

void mirror_recheck_claims(struct mirror *mirror, const char *namespace, const char *source)
{
    VEC(json_object *) pods = {0};

    STRMAP_EACH (each, &mirror->with_claims) {
        if ((!namespace || text_equal(object_ref_of(each.value).namespace, namespace)) &&
            (!source || names_source(each.value, source)))
            VEC_PUSH(&pods, json_hold(each.value));
    }
    VEC_EACH (pod, &pods) {
        recheck(mirror, *pod);
        json_free(*pod);
    }
    VEC_CLEAR(&pods);
}

void mirror_recheck_pod(struct mirror *mirror, const char *uid)
{
    json_object *pod = json_hold(strmap_get(&mirror->with_claims, uid));

    if (pod)
        recheck(mirror, pod);
    json_free(pod);
}

static void free_unconfirmed(void *value)
{
    struct unconfirmed_pod *pod = value;

    if (!pod)
        return;
    timer_stop(&pod->timer);
    kube_calls_cancel(&pod->calls);
    free(pod->namespace);
    free(pod->name);
    free(pod->uid);
    free(pod);
}

void mirror_on_pod(void *context, json_object *pod)
{
    struct mirror *mirror = context;

    free_unconfirmed(strmap_remove(&mirror->unconfirmed, object_ref_of(pod).uid));
    mirror_put_pod(mirror, pod);
    MIRROR_NOTIFY(mirror, pod_changed, pod);
}

static void remember_deleted(struct mirror *mirror, const char *uid)
{
    int64_t now = loop_now(kube_client_loop(mirror->client));

    STRMAP_EACH (each, &mirror->deleted) {
        if (now - *(const int64_t *)each.value < CREATION_MOST_MS)
            break;
        free(strmap_remove(&mirror->deleted, each.key));
    }
    if (!strmap_get(&mirror->deleted, uid))
        strmap_put(&mirror->deleted, uid, xmemdup(&now, sizeof(now)));
}

void mirror_on_pod_deleted(void *context, const struct object_ref *ref)
{
    struct mirror *mirror = context;

    remember_deleted(mirror, ref->uid);
    json_free(strmap_remove(&mirror->with_claims, ref->uid));
    sched_drop_pod(driver_change(mirror->driver), ref->uid);
    MIRROR_NOTIFY(mirror, pod_deleted, ref);
    free_unconfirmed(strmap_remove(&mirror->unconfirmed, ref->uid));
}

static void on_looked_up(void *context, struct kube_reply *reply)
{
    struct unconfirmed_pod *pod = context;
    bool replaced = reply->ok && !json_text_is(kube_reply_json(reply), "metadata.uid", pod->uid);

    if (reply->status == 404 || replaced)
        mirror_on_pod_deleted(pod->mirror,
                              &(struct object_ref){pod->namespace, pod->name, pod->uid, NULL});
    else
        timer_after(&pod->timer, CONFIRM_WITHIN_MS);
}

/* A pod that came and went just before a new list is in no list and no event. With no such list the
 * watch is only behind, and asking would add to the load that holds it up. */
static void look_up(void *context)
{
    struct unconfirmed_pod *pod = context;
    struct kube_request request = {
        .priority = KUBE_PRIORITY_STATUS,
        .done = on_looked_up,
        .context = pod,
        .owner = &pod->calls,
    };

    if (informer_relisted_since(pod->mirror->informers[WATCH_PODS],
                                pod->replied_at - CREATION_MOST_MS))
        kube_send(pod->mirror->client, &request, "/api/v1/namespaces/%s/pods/%s", pod->namespace,
                  pod->name);
    else
        timer_after(&pod->timer, CONFIRM_WITHIN_MS);
}

void mirror_pod_created(struct mirror *mirror, json_object *pod)
{
    struct object_ref ref = object_ref_of(pod);

    if (!*ref.uid || strmap_get(&mirror->deleted, ref.uid) ||
        strmap_get(&mirror->unconfirmed, ref.uid) ||
        text_equal(informer_uid(mirror->informers[WATCH_PODS], ref.namespace, ref.name), ref.uid))
        return;

    struct unconfirmed_pod *unconfirmed = xcalloc(1, sizeof(*unconfirmed));

    unconfirmed->mirror = mirror;
    unconfirmed->namespace = xstrdup(ref.namespace);
    unconfirmed->name = xstrdup(ref.name);
    unconfirmed->uid = xstrdup(ref.uid);
    unconfirmed->replied_at = loop_now(kube_client_loop(mirror->client));
    timer_init(&unconfirmed->timer, kube_client_loop(mirror->client), look_up, unconfirmed);
    timer_after(&unconfirmed->timer, CONFIRM_WITHIN_MS);
    strmap_put(&mirror->unconfirmed, ref.uid, unconfirmed);
    mirror_put_pod(mirror, pod);
    MIRROR_NOTIFY(mirror, pod_changed, pod);
}

static void free_json(void *value)
{
    json_free(value);
}

void mirror_clear_pods(struct mirror *mirror)
{
    strmap_clear(&mirror->with_claims, free_json);
    strmap_clear(&mirror->unconfirmed, free_unconfirmed);
    strmap_clear(&mirror->deleted, free);
}
