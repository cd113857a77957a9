#include "kube/queues/queue_backup.h"

#include "base/duration.h"
#include "base/log.h"
#include "base/text.h"
#include "config/queues.h"
#include "kube/client/client.h"
#include "net/loop.h"

#define COLLECTION "/api/v1/namespaces/%s/configmaps"
#define LOAD_TIMEOUT_MS (5 * SECOND_MS)
#define RETRY_FIRST_MS SECOND_MS
#define RETRY_MOST_MS (5 * MINUTE_MS)

struct queue_backup {
    struct kube_client *client;
    char *namespace;
    char *origin;
    struct kube_calls calls;

    queue_backup_loaded *loaded;
    void *context;
    bool load_was_refused;

    char *text;
    bool saving; /* one write at a time, so that an older text cannot land last */
    bool stale;  /* `text` has changed since that write began */
    struct timer retry;
    int64_t retry_ms; /* 0 unless the last write failed */
};

static void send_copy(struct queue_backup *backup, enum kube_method method, kube_callback *done)
{
    struct kube_request request = {
        .method = method,
        .body = JSON_OF("apiVersion", "v1", "kind", "ConfigMap", "metadata.name", QUEUE_BACKUP_NAME,
                        "data.origin", backup->origin),
        .done = done,
        .context = backup,
        .owner = &backup->calls,
    };

    json_set_key_text(json_map(request.body, "data"), QUEUES_KEY, backup->text);
    kube_send(backup->client, &request, COLLECTION "%s", backup->namespace,
              method == KUBE_PUT ? "/" QUEUE_BACKUP_NAME : "");
}

static void on_saved(void *context, struct kube_reply *reply)
{
    struct queue_backup *backup = context;

    backup->saving = false;
    if (!reply->ok && backup->retry_ms == 0) {
        log_warn("cannot keep a copy of the queue file in the ConfigMap %s/" QUEUE_BACKUP_NAME
                 ": %s",
                 backup->namespace, reply->message);
    }
    backup->retry_ms =
        reply->ok ? 0 : MIN(MAX(2 * backup->retry_ms, RETRY_FIRST_MS), RETRY_MOST_MS);
    if (backup->stale || !reply->ok)
        timer_after(&backup->retry, backup->stale ? 0 : backup->retry_ms);
}

static void on_namespace_created(void *context, struct kube_reply *reply)
{
    if (reply->ok)
        send_copy(context, KUBE_POST, on_saved);
    else
        on_saved(context, reply);
}

/* On a bare control plane nothing else has made muster's namespace. */
static void on_created(void *context, struct kube_reply *reply)
{
    struct queue_backup *backup = context;

    if (!text_equal(reply->reason, "NotFound")) {
        on_saved(backup, reply);
        return;
    }

    const struct kube_request request = {
        .method = KUBE_POST,
        .body =
            JSON_OF("apiVersion", "v1", "kind", "Namespace", "metadata.name", backup->namespace),
        .done = on_namespace_created,
        .context = backup,
        .owner = &backup->calls,
    };

    kube_send(backup->client, &request, "/api/v1/namespaces");
}

static void on_replaced(void *context, struct kube_reply *reply)
{
    if (text_equal(reply->reason, "NotFound"))
        send_copy(context, KUBE_POST, on_created);
    else
        on_saved(context, reply);
}

static void start_saving(void *context)
{
    struct queue_backup *backup = context;

    timer_stop(&backup->retry);
    backup->saving = true;
    backup->stale = false;
    send_copy(backup, KUBE_PUT, on_replaced);
}

void queue_backup_save(struct queue_backup *backup, const char *text)
{
    free(backup->text);
    backup->text = xstrdup(text);
    backup->stale = true;
    if (!backup->saving)
        start_saving(backup);
}

static void on_loaded(void *context, struct kube_reply *reply)
{
    struct queue_backup *backup = context;
    json_object *data = reply->ok ? json_map(kube_reply_json(reply), "data") : NULL;
    bool is_ours = text_equal(json_text(data, "origin"), backup->origin);
    bool is_sure = reply->ok || text_equal(reply->reason, "NotFound");

    /* The client reports an unreachable server itself. */
    if (!is_sure && reply->status != 0 && !backup->load_was_refused) {
        backup->load_was_refused = true;
        log_warn("cannot read the ConfigMap %s/" QUEUE_BACKUP_NAME ": %s", backup->namespace,
                 reply->message);
    }
    backup->loaded(backup->context, is_ours ? json_key_text(data, QUEUES_KEY) : NULL, is_sure);
}

void queue_backup_load(struct queue_backup *backup, queue_backup_loaded *loaded, void *context)
{
    const struct kube_request request = {
        .once = true,
        .timeout_ms = LOAD_TIMEOUT_MS,
        .done = on_loaded,
        .context = backup,
        .owner = &backup->calls,
    };

    backup->loaded = loaded;
    backup->context = context;
    kube_send(backup->client, &request, COLLECTION "/" QUEUE_BACKUP_NAME, backup->namespace);
}

struct queue_backup *queue_backup_create(struct kube_client *client, const char *namespace,
                                         const char *origin)
{
    struct queue_backup *backup = xcalloc(1, sizeof(*backup));

    backup->client = client;
    backup->namespace = xstrdup(namespace);
    backup->origin = xstrdup(origin);
    timer_init(&backup->retry, kube_client_loop(client), start_saving, backup);
    return backup;
}

void queue_backup_destroy(struct queue_backup *backup)
{
    if (!backup)
        return;
    kube_calls_cancel(&backup->calls);
    timer_stop(&backup->retry);
    free(backup->namespace);
    free(backup->origin);
    free(backup->text);
    free(backup);
}
