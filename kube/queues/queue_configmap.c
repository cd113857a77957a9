#include "kube/queues/queue_configmap.h"

#include <gnutls/crypto.h>
#include <string.h>

#include "base/duration.h"
#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "config/queues.h"
#include "kube/client/client.h"
#include "kube/decode/decode.h"
#include "kube/watch/informer.h"
#include "net/loop.h"
#include "net/timestamp.h"

#define COLLECTION "/api/v1/namespaces/%s/configmaps"
#define DIGEST_KEY "muster/chart-queues"
#define RETRY_MS SECOND_MS
#define SHA256_BYTES 32

struct watched {
    struct queue_configmap *follower;
    struct informer *informer;
    json_object *object; /* with its managedFields; NULL if there is none */
};

struct queue_configmap {
    struct kube_client *client;
    const char *namespace;
    struct queue_configmap_listener listener;
    struct watched config;
    struct watched chart;

    json_object *wanted; /* muster-config as it is to be written; NULL if it needs no write */
    bool replaces_edit;  /* by that write */
    bool last_write_failed;
    struct kube_calls calls;
    struct timer write;
};

struct digest {
    char text[2 * SHA256_BYTES + 1];
};

static struct digest digest_of(const char *text)
{
    unsigned char bytes[SHA256_BYTES];
    struct digest digest = {""};
    size_t size = sizeof(digest.text);

    gnutls_hash_fast(GNUTLS_DIG_SHA256, text, strlen(text), bytes);
    gnutls_hex_encode(&(gnutls_datum_t){bytes, sizeof(bytes)}, digest.text, &size);
    return digest;
}

static const char *text_of(json_object *configmap)
{
    return json_text_or_empty(json_key(json_map(configmap, "data"), QUEUES_KEY), "");
}

/* The entry of managedFields for whoever last wrote the key of the map at `path`, or NULL. */
static json_object *writer_of(json_object *configmap, const char *path, const char *key)
{
    JSON_EACH (each, json_array(configmap, "metadata.managedFields")) {
        if (json_key(json_map(json_map(each.value, "fieldsV1"), path), key))
            return each.value;
    }
    return NULL;
}

static json_object *text_writer(json_object *configmap)
{
    return writer_of(configmap, "f:data", "f:" QUEUES_KEY);
}

static int64_t text_written_at(json_object *configmap)
{
    return timestamp_parse(json_text(text_writer(configmap), "time"), 0);
}

/* muster 0.1.0's chart made muster-config itself, and gave it this annotation. */
static json_object *first_chart(json_object *config)
{
    return writer_of(config, "f:metadata.f:annotations", "f:helm.sh/resource-policy");
}

/* Whether the text is somebody's own, as against an earlier value of the chart's. */
static bool is_edited(json_object *config)
{
    const char *taken = annotation_of(config, DIGEST_KEY);

    if (taken)
        return !text_equal(taken, digest_of(text_of(config)).text);
    return !first_chart(config) || first_chart(config) != text_writer(config);
}

/* Whether a value whose digest muster-config does not bear is to replace its text. */
static bool chart_wins(json_object *config, json_object *chart)
{
    if (annotation_of(config, DIGEST_KEY) || text_is_empty(text_of(config)))
        return true;
    /* What that chart's value was is not known, so it counts as unchanged. */
    if (first_chart(config))
        return !is_edited(config);
    /* It was made by hand, or `kubectl replace` has dropped the digest: the later text wins. */
    return text_written_at(chart) >= text_written_at(config);
}

static bool check_text(const char *text, struct error *err)
{
    struct names warnings = {0};
    struct queue_config *config = queues_parse(text, strlen(text), &warnings, err);
    bool valid = config != NULL;

    queue_config_destroy(config);
    names_clear(&warnings);
    return valid || error_wrap(err, "the chart's value, in the ConfigMap " CHART_QUEUES_NAME);
}

/* Sets `wanted` and `replaces_edit`. Returns false if the chart's value is new and not valid. */
static bool plan_write(struct queue_configmap *follower, struct error *err)
{
    json_object *config = follower->config.object;
    const char *value = text_of(follower->chart.object);
    const struct digest digest = digest_of(value);

    if (text_is_empty(value) || text_equal(annotation_of(config, DIGEST_KEY), digest.text))
        return true;

    bool replaces =
        chart_wins(config, follower->chart.object) && !text_equal(text_of(config), value);

    if (replaces && !check_text(value, err))
        return false;

    json_object *wanted =
        config ? json_copy(config) : JSON_OF("metadata.name", QUEUE_CONFIGMAP_NAME);

    json_remove(wanted, "metadata.managedFields");
    json_set_key_text(json_ensure_map(wanted, "metadata.annotations"), DIGEST_KEY, digest.text);
    follower->replaces_edit = replaces && !text_is_empty(text_of(config)) && is_edited(config);
    if (follower->replaces_edit)
        json_set_key_text(json_map(wanted, "data"), REPLACED_QUEUES_KEY, text_of(config));
    if (replaces)
        json_set_key_text(json_ensure_map(wanted, "data"), QUEUES_KEY, value);
    follower->wanted = wanted;
    return true;
}

/* After a conflict the watch brings the newer version, and with it a new plan. */
static void on_written(void *context, struct kube_reply *reply)
{
    struct queue_configmap *follower = context;

    if (reply->ok || reply->status == 409)
        return;
    if (!follower->last_write_failed)
        log_warn("cannot store the chart's queues in " QUEUE_CONFIGMAP_NAME ": %s", reply->message);
    follower->last_write_failed = true;
    timer_after(&follower->write, RETRY_MS);
}

/* The resourceVersion in the patch keeps it from overwriting an edit that it has not seen. */
static void write_wanted(void *context)
{
    struct queue_configmap *follower = context;
    bool exists = follower->config.object != NULL;

    if (kube_client_write_refusal(follower->client)) {
        timer_after(&follower->write, RETRY_MS);
        return;
    }

    const struct kube_request request = {
        .method = exists ? KUBE_MERGE_PATCH : KUBE_POST,
        .body = json_hold(follower->wanted),
        .done = on_written,
        .context = follower,
        .owner = &follower->calls,
    };

    kube_send(follower->client, &request, COLLECTION "%s", follower->namespace,
              exists ? "/" QUEUE_CONFIGMAP_NAME : "");
}

static void drop_plan(struct queue_configmap *follower)
{
    kube_calls_cancel(&follower->calls);
    timer_stop(&follower->write);
    json_free(follower->wanted);
    follower->wanted = NULL;
    follower->replaces_edit = follower->last_write_failed = false;
}

static void reconcile(void *context)
{
    struct queue_configmap *follower = ((struct watched *)context)->follower;
    const struct queue_configmap_listener *listener = &follower->listener;
    struct error err;

    if (!informer_is_synced(follower->config.informer) ||
        !informer_is_synced(follower->chart.informer))
        return;
    if (follower->replaces_edit && json_object_equal(json_map(follower->wanted, "data"),
                                                     json_map(follower->config.object, "data")))
        listener->replaced_edit(listener->context);
    drop_plan(follower);

    bool valid = plan_write(follower, &err);

    if (follower->wanted)
        timer_after(&follower->write, 0);
    listener->changed(listener->context,
                      follower->wanted ? follower->wanted : follower->config.object,
                      valid ? NULL : err.text);
}

static void on_changed(void *context, json_object *object)
{
    struct watched *watched = context;

    json_free(watched->object);
    watched->object = json_hold(object);
    reconcile(watched);
}

static void on_deleted(void *context, const struct object_ref *ref)
{
    (void)ref;
    on_changed(context, NULL);
}

static void watch(struct queue_configmap *follower, struct watched *watched, const char *selector)
{
    char *path = xasprintf(COLLECTION, follower->namespace);
    const struct informer_spec spec = {
        .path = path,
        .field_selector = selector,
        .parse = json_parse,
        .changed = on_changed,
        .deleted = on_deleted,
        .synced = reconcile,
        .context = watched,
    };

    watched->follower = follower;
    watched->informer = informer_create(follower->client, &spec);
    free(path);
}

struct queue_configmap *queue_configmap_create(struct kube_client *client, const char *namespace,
                                               const struct queue_configmap_listener *listener)
{
    struct queue_configmap *follower = xcalloc(1, sizeof(*follower));

    follower->client = client;
    follower->namespace = namespace;
    follower->listener = *listener;
    timer_init(&follower->write, kube_client_loop(client), write_wanted, follower);
    watch(follower, &follower->config, "metadata.name=" QUEUE_CONFIGMAP_NAME);
    watch(follower, &follower->chart, "metadata.name=" CHART_QUEUES_NAME);
    return follower;
}

void queue_configmap_destroy(struct queue_configmap *follower)
{
    if (!follower)
        return;
    drop_plan(follower);
    informer_destroy(follower->config.informer);
    informer_destroy(follower->chart.informer);
    json_free(follower->config.object);
    json_free(follower->chart.object);
    free(follower);
}
