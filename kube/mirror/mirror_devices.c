/* mirror_devices.c - slices, classes, taint rules, claims and their templates; and the claims of a
 * pod's shape. */
#include "base/atom.h"
#include "base/text.h"
#include "cluster/cluster.h"
#include "kube/client/client.h"
#include "kube/decode/decode.h"
#include "kube/decode/devices.h"
#include "kube/driver.h"
#include "kube/mirror/mirror_state.h"
#include "sched/view.h"

#define RESOURCE_API "/apis/resource.k8s.io/"

/* Slices come in bursts, and a review passes over them all. */
#define REVIEW_DELAY_MS 50

/* Taint rules came to be stable later than the rest. */
static const char *const rule_paths[RULE_VERSIONS] = {
    RESOURCE_API "v1/devicetaintrules",
    RESOURCE_API "v1beta2/devicetaintrules",
    RESOURCE_API "v1alpha3/devicetaintrules",
};

static const struct device_store *store_of(const struct mirror *mirror)
{
    return &sched_cluster(driver_sched(mirror->driver))->devices;
}

/* For the shapes that name a claim or a template, or with NULL for all. */
static void reshape(struct mirror *mirror, const struct object_ref *source)
{
    const char *namespace = source ? source->namespace : NULL;
    const char *name = source ? source->name : NULL;

    if (!mirror_is_synced(mirror))
        return;
    mirror_recheck_claims(mirror, namespace, name);
    MIRROR_NOTIFY(mirror, claims_changed, namespace, name);
}

static void review(void *context)
{
    struct mirror *mirror = context;

    if (forecasts_review(&mirror->devices->forecasts, store_of(mirror)))
        reshape(mirror, NULL);
}

static void review_soon(struct mirror *mirror)
{
    if (!timer_is_running(&mirror->devices->review))
        timer_after(&mirror->devices->review, REVIEW_DELAY_MS);
}

static void on_rule(void *context, json_object *rule)
{
    struct mirror *mirror = context;

    sched_put_taint_rule(driver_change(mirror->driver), object_ref_of(rule).name,
                         decode_taint_rule(rule));
}

static void on_rule_deleted(void *context, const struct object_ref *ref)
{
    sched_put_taint_rule(driver_change(((struct mirror *)context)->driver), ref->name, NULL);
}

/* Only a cluster that has devices is asked for them. */
static void watch_rules(struct mirror *mirror)
{
    for (size_t i = 0; i < RULE_VERSIONS && !mirror->devices->rules[i]; i++) {
        mirror->devices->rules[i] =
            informer_create(mirror->client, &(struct informer_spec){.path = rule_paths[i],
                                                                    .optional = true,
                                                                    .changed = on_rule,
                                                                    .deleted = on_rule_deleted,
                                                                    .context = mirror});
    }
}

static void put_slice(struct mirror *mirror, const struct object_ref *ref, json_object *slice)
{
    sched_put_slice(driver_change(mirror->driver), ref->name, slice ? decode_slice(slice) : NULL);
    watch_rules(mirror);
    review_soon(mirror);
}

static void put_class(struct mirror *mirror, const struct object_ref *ref, json_object *class)
{
    sched_put_device_class(driver_change(mirror->driver), ref->name,
                           class ? decode_device_class(class) : NULL);
    review_soon(mirror);
}

static void put_template(struct mirror *mirror, const struct object_ref *ref, json_object *template)
{
    struct strmap *templates = &mirror->devices->templates;
    const struct object_key key = object_key(ref->namespace, ref->name);
    const struct claim_spec *old = strmap_remove(templates, key.text);
    const struct claim_spec *spec =
        template ? decode_claim_spec(json_map(template, "spec.spec")) : NULL;

    if (spec)
        strmap_put(templates, key.text, (void *)spec);
    if (spec != old)
        reshape(mirror, ref);
    claim_spec_release(old);
}

static void put_claim(struct mirror *mirror, const struct object_ref *ref, json_object *object)
{
    const struct object_key key = object_key(ref->namespace, ref->name);
    const struct device_claim *old = strmap_get(&store_of(mirror)->claims, key.text);
    struct device_claim *claim = object ? decode_device_claim(object) : NULL;
    const struct device_claim *either = claim ? claim : old;
    bool comes_or_goes = !old != !claim;
    const char *owner = either && either->entry ? atom_hold(either->pods.items[0]) : NULL;
    bool may_be_named = either && !either->entry && !either->is_extended;

    sched_put_device_claim(driver_change(mirror->driver), key.text, claim);
    if (comes_or_goes && owner)
        mirror_recheck_pod(mirror, owner);
    if (comes_or_goes && may_be_named)
        reshape(mirror, ref);
    atom_release(owner);
    MIRROR_NOTIFY(mirror, device_claim_changed, ref, object);
}

static const struct device_kind {
    const char *path;
    void (*put)(struct mirror *mirror, const struct object_ref *ref, json_object *object);
} kinds[DEVICE_KINDS] = {
    {RESOURCE_API "v1/resourceclaims", put_claim},
    {RESOURCE_API "v1/resourceclaimtemplates", put_template},
    {RESOURCE_API "v1/deviceclasses", put_class},
    {RESOURCE_API "v1/resourceslices", put_slice},
};

static void put(const struct plain_watch *watch, const struct object_ref *ref, json_object *object)
{
    kinds[watch->slot - WATCH_DEVICES].put(watch->mirror, ref, object);
}

void mirror_watch_devices(struct mirror *mirror)
{
    mirror->devices = xcalloc(1, sizeof(*mirror->devices));
    timer_init(&mirror->devices->review, kube_client_loop(mirror->client), review, mirror);
    for (size_t kind = 0; kind < DEVICE_KINDS; kind++)
        mirror_watch_plain((struct plain_watch){mirror, WATCH_DEVICES + kind, put},
                           (struct informer_spec){.path = kinds[kind].path, .optional = true});
}

static void release_spec(void *spec)
{
    claim_spec_release(spec);
}

void mirror_clear_devices(struct mirror *mirror)
{
    for (size_t i = 0; i < RULE_VERSIONS; i++)
        informer_destroy(mirror->devices->rules[i]);
    timer_stop(&mirror->devices->review);
    forecasts_clear(&mirror->devices->forecasts);
    strmap_clear(&mirror->devices->templates, release_spec);
    free(mirror->devices);
}

static struct pod_claim *add_claim(struct pod_shape *draft)
{
    if (!draft->claims)
        draft->claims = xcalloc(1, sizeof(*draft->claims));
    return VEC_ADD(&draft->claims->list);
}

/* A template can be replaced, so the claim that was made from it counts once there is one. */
static void add_entry(const struct mirror *mirror, json_object *entry, const char *uid,
                      struct pod_shape *draft)
{
    struct pod_claim *claim = add_claim(draft);
    const char *shared = json_text(entry, "resourceClaimName");
    const char *source = shared ? shared : json_text_or_empty(entry, "resourceClaimTemplateName");
    const struct object_key key = object_key(draft->namespace, source);

    claim->entry = atom_get(json_text_or_empty(entry, "name"));
    claim->source = atom_get(source);
    claim->shared = shared ? atom_get(key.text) : NULL;

    const struct device_claim *real =
        shared ? strmap_get(&store_of(mirror)->claims, key.text)
               : devices_claim_of_pod(store_of(mirror), uid, claim->entry);

    if (real || !shared)
        claim->spec =
            claim_spec_hold(real ? real->spec : strmap_get(&mirror->devices->templates, key.text));
}

static void add_classes_as_resources(struct pod_shape *draft)
{
    VEC_EACH (entry, &draft->request) {
        const char *name = entry->id > RESOURCE_PHYSICAL_GPU ? resource_name(entry->id) : "";

        if (entry->amount <= 0 || !text_starts_with(name, CLASS_RESOURCE_PREFIX))
            continue;

        struct pod_claim *claim = add_claim(draft);
        struct claim_spec spec = {0};

        claim->source = atom_get(name + strlen(CLASS_RESOURCE_PREFIX));
        VEC_PUSH(&spec.requests, (struct device_request){.class = atom_hold(claim->source),
                                                         .count = MIN(entry->amount, INT32_MAX)});
        claim->spec = claim_spec_intern(&spec);
        entry->amount = 0;
    }
}

void mirror_add_claims(const struct mirror *mirror, json_object *pod, const char *uid,
                       struct pod_shape *draft)
{
    if (!informer_is_served(mirror->informers[WATCH_DEVICES]))
        return;
    JSON_EACH (each, json_array(pod, "spec.resourceClaims"))
        add_entry(mirror, each.value, uid, draft);
    add_classes_as_resources(draft);
    if (draft->claims)
        forecast_claims(&mirror->devices->forecasts, store_of(mirror), draft);
}
