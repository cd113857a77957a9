#include "workload/scope.h"

#include <string.h>
#include <strings.h>

#include "base/atom.h"
#include "base/duration.h"
#include "base/error.h"
#include "base/log.h"
#include "base/strmap.h"
#include "base/text.h"
#include "kube/client/client.h"
#include "kube/decode/decode.h"
#include "kube/decode/selector_text.h"
#include "kube/watch/informer.h"
#include "net/timestamp.h"
#include "workload/kind.h"

#define NO_POLICY "the ValidatingAdmissionPolicy muster is not in force, so jobs have no user"
#define NAME_LABEL "kubernetes.io/metadata.name"
#define ADMISSION_PATH "/apis/admissionregistration.k8s.io/v1/"
#define DEPLOYMENTS_PATH "/apis/apps/v1/deployments"

static const char *const mode_names[] = {"managed", "admit-only", "off"};

/* One of --kinds. A later one overrides an earlier. */
struct mode_setting {
    char *name; /* of a kind or a family */
    enum kind_mode mode;
};

struct mode_settings {
    struct mode_setting *items;
    size_t len;
    size_t cap;
};

struct space {
    struct labels labels;
    const char *parent_queue; /* an atom */
    bool asked;               /* somebody relies on `managed` */
    bool managed;
};

struct scope_listener {
    loop_callback *changed;
    void *context;
};

struct scope {
    struct scope_options options;
    const char *own_namespace;
    struct mode_settings modes;
    VEC(struct informer *) informers;
    size_t lists_awaited;
    struct scope_listener known;
    VEC(struct scope_listener) listeners;
    struct task announce;

    struct strmap spaces; /* by name */
    struct strmap peers;  /* by the UID of a Deployment, its "namespace/name" */
    bool has_guarantees;
    json_object *selector_json;
    struct selector selector;

    /* When the policy and its binding were created; TIME_NEVER while one is missing. */
    int64_t policy_since;
    int64_t binding_since;
};

static bool read_mode(char *setting, struct mode_settings *modes, struct error *err)
{
    const char *name = strsep(&setting, "=");

    for (size_t mode = 0; mode < ARRAY_LEN(mode_names); mode++) {
        if (text_equal(setting, mode_names[mode])) {
            VEC_PUSH(modes, (struct mode_setting){xstrdup(name), (enum kind_mode)mode});
            return true;
        }
    }
    return error_set(err, "%s must be followed by =managed, =admit-only or =off", name);
}

static bool read_modes(const char *text, struct mode_settings *modes, struct error *err)
{
    char *settings = xstrdup(text);
    bool ok = true;

    for (char *rest = settings, *setting; ok && (setting = strsep(&rest, ", "));)
        ok = !*setting || read_mode(setting, modes, err);
    free(settings);
    return ok;
}

static void modes_clear(struct mode_settings *modes)
{
    VEC_EACH (setting, modes)
        free(setting->name);
    VEC_CLEAR(modes);
}

static bool is_for(const struct mode_setting *setting, const struct kind *kind)
{
    return strcasecmp(setting->name, kind->name) == 0 ||
           (kind->family && strcasecmp(setting->name, kind->family) == 0);
}

static bool check_name(const struct mode_setting *setting, const struct kind *const *kinds,
                       struct error *err)
{
    for (; *kinds; kinds++) {
        if (is_for(setting, *kinds))
            return true;
    }
    return error_set(err,
                     "\"%s\" is not a kind that muster knows, such as TFJob, Job, PodGroup or Pod, "
                     "or kubeflow for all of Kubeflow's",
                     setting->name);
}

bool scope_options_check(const struct scope_options *options, const struct kind *const *kinds,
                         struct error *err)
{
    if (options->selector && !text_equal(options->selector, "*")) {
        json_object *selector = selector_from_text(options->selector, err);

        if (!selector)
            return error_wrap(err, "--namespace-selector");
        json_free(selector);
    }

    struct mode_settings modes = {0};
    bool ok = read_modes(options->kinds, &modes, err);

    VEC_EACH (setting, &modes)
        ok = ok && check_name(setting, kinds, err);
    modes_clear(&modes);
    return ok || error_wrap(err, "--kinds");
}

static void announce(void *context)
{
    struct scope *scope = context;

    VEC_EACH (listener, &scope->listeners)
        listener->changed(listener->context);
}

static void note_change(struct scope *scope)
{
    if (scope_is_known(scope))
        task_schedule(&scope->announce);
}

static void judge(struct scope *scope, struct space *space)
{
    bool managed = selector_matches(&scope->selector, &space->labels);

    if (space->asked && managed != space->managed)
        note_change(scope);
    space->managed = managed;
}

static const char *wanted_selector(const struct scope *scope)
{
    if (scope->options.selector && !text_equal(scope->options.selector, "*"))
        return scope->options.selector;
    return strmap_len(&scope->peers) ? SCOPE_LABEL "=true" : SCOPE_LABEL "!=false";
}

static void choose_selector(struct scope *scope)
{
    char *text = xasprintf("%s," NAME_LABEL " notin (kube-system,%s)", wanted_selector(scope),
                           scope->own_namespace);
    json_object *selector = selector_from_text(text, NULL);

    if (selector && !json_object_equal(selector, scope->selector_json)) {
        json_free(scope->selector_json);
        scope->selector_json = json_hold(selector);
        selector_clear(&scope->selector);
        decode_label_selector(selector, &scope->selector, NULL);
        STRMAP_EACH (each, &scope->spaces)
            judge(scope, each.value);
        log_info("managing the namespaces that match %s", text);
        note_change(scope);
    }
    json_free(selector);
    free(text);
}

/* A namespace that the watch has yet to bring is taken to have no labels but its name. */
static struct space *space_named(struct scope *scope, const char *name)
{
    struct space *space = strmap_get(&scope->spaces, name);

    if (!space) {
        space = xcalloc(1, sizeof(*space));
        strmap_put(&scope->spaces, name, space);
        labels_set(&space->labels, NAME_LABEL, name);
        judge(scope, space);
    }
    return space;
}

static void space_destroy(void *value)
{
    struct space *space = value;

    if (space) {
        labels_clear(&space->labels);
        atom_release(space->parent_queue);
    }
    free(space);
}

static void on_namespace(void *context, json_object *object)
{
    struct scope *scope = context;
    struct space *space = space_named(scope, object_ref_of(object).name);
    struct decoded_namespace decoded = {0};
    struct error ignored;

    decode_namespace(object, &decoded, &ignored);
    labels_copy(&space->labels, &decoded.labels);
    atom_replace(&space->parent_queue, decoded.spec.parent_queue);
    scope->has_guarantees |= decoded.guaranteed.len > 0;
    decoded_namespace_clear(&decoded);
    judge(scope, space);
}

static void on_namespace_deleted(void *context, const struct object_ref *ref)
{
    struct scope *scope = context;

    space_destroy(strmap_remove(&scope->spaces, ref->name));
}

static void on_deployment_deleted(void *context, const struct object_ref *ref)
{
    struct scope *scope = context;

    free(strmap_remove(&scope->peers, ref->uid));
    if (scope_is_known(scope))
        choose_selector(scope);
}

static bool is_peer(const char *name)
{
    return strstr(name, "training-operator") || strstr(name, "mpi-operator") ||
           strstr(name, "kueue") || strstr(name, "volcano-scheduler");
}

static void on_deployment(void *context, json_object *object)
{
    struct scope *scope = context;
    struct object_ref ref = object_ref_of(object);

    if (!is_peer(ref.name) || json_int(object, "spec.replicas", 1) == 0) {
        on_deployment_deleted(scope, &ref);
        return;
    }
    if (strmap_get(&scope->peers, ref.uid))
        return;
    strmap_put(&scope->peers, ref.uid, xstrdup(ref.name));
    log_warn("Deployment %s/%s is running, so muster manages only namespaces labelled " SCOPE_LABEL
             "=true; --namespace-selector overrides this",
             ref.namespace, ref.name);
    if (scope_is_known(scope))
        choose_selector(scope);
}

static bool policy_is_in_force(const struct scope *scope)
{
    return MAX(scope->policy_since, scope->binding_since) != TIME_NEVER;
}

static void set_since(struct scope *scope, int64_t *since, json_object *object)
{
    int64_t time = timestamp_parse(json_text(object, "metadata.creationTimestamp"), TIME_NEVER);

    if (time == TIME_NEVER && policy_is_in_force(scope))
        log_warn(NO_POLICY);
    if (time != *since)
        note_change(scope);
    *since = time;
}

static void on_policy(void *context, json_object *object)
{
    struct scope *scope = context;

    set_since(scope, &scope->policy_since, object);
}

static void on_binding(void *context, json_object *object)
{
    struct scope *scope = context;
    bool denies = json_find(json_array(object, "spec.validationActions"), "", "Deny") &&
                  json_text_is(object, "spec.policyName", "muster");

    set_since(scope, &scope->binding_since, denies ? object : NULL);
}

static void on_policy_deleted(void *context, const struct object_ref *ref)
{
    (void)ref;
    on_policy(context, NULL);
}

static void on_binding_deleted(void *context, const struct object_ref *ref)
{
    (void)ref;
    on_binding(context, NULL);
}

static void on_synced(void *context)
{
    struct scope *scope = context;

    if (scope->lists_awaited == 1)
        choose_selector(scope);
    if (--scope->lists_awaited > 0)
        return;
    if (!policy_is_in_force(scope))
        log_info(NO_POLICY);
    scope->known.changed(scope->known.context);
}

static void follow(struct scope *scope, struct kube_client *client, struct informer_spec spec)
{
    spec.synced = on_synced;
    spec.context = scope;
    VEC_PUSH(&scope->informers, informer_create(client, &spec));
    scope->lists_awaited++;
}

/* Upstream's manifests and charts give their Deployments one of these labels. */
static void follow_peers(struct scope *scope, struct kube_client *client)
{
    static const char *const selectors[] = {
        "control-plane in (kubeflow-training-operator,controller-manager)",
        "app in (mpi-operator,volcano-scheduler)"};

    for (size_t i = 0; i < ARRAY_LEN(selectors); i++)
        follow(scope, client,
               (struct informer_spec){.path = DEPLOYMENTS_PATH,
                                      .label_selector = selectors[i],
                                      .changed = on_deployment,
                                      .deleted = on_deployment_deleted});
}

struct scope *scope_create(struct kube_client *client, const struct scope_options *options,
                           const char *own_namespace, loop_callback *known, void *context)
{
    struct scope *scope = xcalloc(1, sizeof(*scope));

    scope->options = *options;
    scope->own_namespace = own_namespace;
    scope->known = (struct scope_listener){known, context};
    scope->policy_since = scope->binding_since = TIME_NEVER;
    read_modes(options->kinds, &scope->modes, NULL);
    task_init(&scope->announce, kube_client_loop(client), announce, scope);
    follow(scope, client,
           (struct informer_spec){.path = "/api/v1/namespaces",
                                  .changed = on_namespace,
                                  .deleted = on_namespace_deleted});
    follow(scope, client,
           (struct informer_spec){.path = ADMISSION_PATH "validatingadmissionpolicies",
                                  .field_selector = "metadata.name=muster",
                                  .optional = true,
                                  .changed = on_policy,
                                  .deleted = on_policy_deleted});
    follow(scope, client,
           (struct informer_spec){.path = ADMISSION_PATH "validatingadmissionpolicybindings",
                                  .field_selector = "metadata.name=muster",
                                  .optional = true,
                                  .changed = on_binding,
                                  .deleted = on_binding_deleted});
    if (!options->selector && !options->observe)
        follow_peers(scope, client);
    return scope;
}

void scope_destroy(struct scope *scope)
{
    if (!scope)
        return;
    VEC_EACH (informer, &scope->informers)
        informer_destroy(*informer);
    VEC_CLEAR(&scope->informers);
    VEC_CLEAR(&scope->listeners);
    modes_clear(&scope->modes);
    task_cancel(&scope->announce);
    strmap_clear(&scope->spaces, space_destroy);
    strmap_clear(&scope->peers, free);
    json_free(scope->selector_json);
    selector_clear(&scope->selector);
    free(scope);
}

bool scope_is_known(const struct scope *scope)
{
    return scope->lists_awaited == 0;
}

const char *scope_problem(const struct scope *scope)
{
    VEC_EACH (informer, &scope->informers) {
        if (informer_problem(*informer))
            return informer_problem(*informer);
    }
    return NULL;
}

void scope_listen(struct scope *scope, loop_callback *changed, void *context)
{
    if (scope)
        VEC_PUSH(&scope->listeners, (struct scope_listener){changed, context});
}

bool scope_manages(struct scope *scope, const char *namespace)
{
    if (!scope)
        return true;

    struct space *space = space_named(scope, namespace);

    space->asked = true;
    return space->managed;
}

enum kind_mode scope_mode(const struct scope *scope, const struct kind *kind)
{
    enum kind_mode mode = KIND_MANAGED;

    for (size_t i = 0; scope && i < scope->modes.len; i++) {
        if (is_for(&scope->modes.items[i], kind))
            mode = scope->modes.items[i].mode;
    }
    return mode == KIND_MANAGED && (!kind->recipe || scope_observes(scope)) ? KIND_ADMIT_ONLY
                                                                            : mode;
}

const char *scope_parent_queue(const struct scope *scope, const char *namespace)
{
    const struct space *space = scope ? strmap_get(&scope->spaces, namespace) : NULL;

    return space ? space->parent_queue : NULL;
}

bool scope_has_guarantees(const struct scope *scope)
{
    return scope && scope->has_guarantees;
}

bool scope_observes(const struct scope *scope)
{
    return scope && scope->options.observe;
}

json_object *scope_selector(const struct scope *scope)
{
    return scope ? scope->selector_json : NULL;
}

void scope_vouch(const struct scope *scope, const struct stamp *stamp, struct gang_spec *gang)
{
    if (!scope || !stamp->user ||
        stamp->created_at < MAX(scope->policy_since, scope->binding_since))
        return;
    gang->user = stamp->user;
    gang->groups = stamp->groups;
    gang->group_count = stamp->group_count;
}
