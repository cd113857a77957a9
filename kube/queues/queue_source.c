#include "kube/queues/queue_source.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/duration.h"
#include "base/error.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "base/utf8.h"
#include "config/queues.h"
#include "kube/client/client.h"
#include "kube/driver.h"
#include "kube/queues/queue_backup.h"
#include "kube/recorder.h"
#include "net/loop.h"

#define POLL_MS 500
#define RECALL_RETRY_MS SECOND_MS

struct queue_source {
    struct loop *loop;
    const struct cluster_link *link; /* NULL until attached */
    char *namespace;
    struct queue_source_status status;
    struct queue_config *config; /* in force; NULL until known */
    bool is_missing;             /* there is no queue file, as against a bad one */

    struct queue_backup *backup;
    bool recalling;
    struct timer recall_retry;
    void (*failed)(void *context, const struct error *err);
    void *context;

    struct queue_configmap *configmap; /* NULL for a file */
    char *configmap_uid;

    struct timer poll;
    struct stat polled; /* the file at the last poll; zeroed if absent */
    bool is_unread;
};

static struct event make_event(const struct queue_source *source, const char *reason, bool warning)
{
    return (struct event){
        .api_version = "v1",
        .kind = "ConfigMap",
        .object = {source->namespace, source->configmap ? QUEUE_CONFIGMAP_NAME : QUEUE_BACKUP_NAME,
                   source->configmap_uid ? source->configmap_uid : "", NULL},
        .warning = warning,
        .reason = reason,
    };
}

static void emit_status(const struct queue_source *source)
{
    const struct queue_source_status *status = &source->status;
    const struct event event = status->problem ? make_event(source, "QueuesRejected", true)
                                               : make_event(source, "QueuesLoaded", false);

    if (!source->link || !source->config)
        return;
    if (status->problem) {
        recorder_emit(source->link->recorder, &event, "%s; %s", status->problem,
                      status->text ? "the last good version stays in force"
                                   : "no job is admitted until it is mended");
    } else if (status->text) {
        recorder_emit(source->link->recorder, &event, "Loaded the queues from %s%s%s",
                      status->origin, status->warnings.len > 0 ? "; first warning: " : "",
                      status->warnings.len > 0 ? status->warnings.items[0] : "");
    }
}

/* It names pods of any namespace, so it goes to muster's own. */
static void emit_window(void *context, const struct action *action)
{
    const struct queue_source *source = context;
    const struct event event =
        make_event(source, "WindowStarted", action->kind == ACTION_WINDOW_WARNING);

    log_info("%s", action->text);
    recorder_emit(source->link->recorder, &event, "%s", action->text);
}

static void hand_over(struct queue_source *source)
{
    if (!source->link || !source->config)
        return;
    sched_set_queues(driver_change(source->link->driver), queue_config_copy(source->config));
    if (source->status.text)
        queue_backup_save(source->backup, source->status.text);
    emit_status(source);
}

static void put_in_force(struct queue_source *source, struct queue_config *config)
{
    bool was_holding = source->link && !source->config;

    queue_config_destroy(source->config);
    source->config = config;
    source->status.loaded_at = loop_now(source->loop);
    hand_over(source);
    if (was_holding)
        driver_release(source->link->driver);
}

static void set_problem(struct queue_source *source, const char *problem)
{
    if (problem && !text_equal(problem, source->status.problem)) {
        source->status.rejections++;
        log_error("the queue file is refused: %s", problem);
    }
    free(source->status.problem);
    source->status.problem = xstrdup(problem);
}

/* Makes `text` the one in force if it is valid. The caller puts the result in force. */
static struct queue_config *adopt(struct queue_source *source, const char *text, size_t len,
                                  struct error *err)
{
    struct queue_source_status *status = &source->status;
    struct names warnings = {0};
    struct queue_config *config = queues_parse(text, len, &warnings, err);

    if (config) {
        free(status->text);
        status->text = xstrndup(text, len);
        status->loads++;
        names_copy(&status->warnings, &warnings);
        VEC_EACH (warning, &warnings)
            log_warn("%s: %s", status->origin, *warning);
    }
    names_clear(&warnings);
    return config;
}

/* With no good version at hand: the default queues, held if the ConfigMap has a bad one. */
static void fall_back(struct queue_source *source)
{
    struct queue_config *config = queue_config_create_default();

    if (!source->is_missing) {
        config->root->settings.policy.hold = true;
        config->root->child_template.policy.hold = true;
        config->preemption_enabled = false;
        log_error("no job is admitted until the queue file is mended");
    }
    put_in_force(source, config);
}

static void report_missing(struct queue_source *source)
{
    struct error err;

    error_set(&err, "%s is gone or has no " QUEUES_KEY, source->status.origin);
    set_problem(source, source->status.text ? err.text : NULL);
}

static void on_recalled(void *context, const char *text, bool is_sure)
{
    struct queue_source *source = context;
    struct error err;

    source->recalling = false;
    if (source->config)
        return;

    struct queue_config *config = text ? adopt(source, text, strlen(text), &err) : NULL;

    if (config) {
        if (source->is_missing)
            report_missing(source);
        log_warn("using the last good queue file, from the ConfigMap %s/" QUEUE_BACKUP_NAME,
                 source->namespace);
        put_in_force(source, config);
    } else if (!source->configmap) {
        error_set(&err, "%s", source->status.problem);
        source->failed(source->context, &err);
    } else if (!is_sure) {
        timer_after(&source->recall_retry, RECALL_RETRY_MS);
    } else {
        /* A copy that no longer reads is still proof that there were limits. */
        if (text && source->is_missing) {
            error_wrap(&err, "ConfigMap " QUEUE_BACKUP_NAME);
            set_problem(source, err.text);
            source->is_missing = false;
        }
        fall_back(source);
    }
}

static void recall(void *context)
{
    struct queue_source *source = context;

    if (source->recalling || source->config)
        return;
    source->recalling = true;
    queue_backup_load(source->backup, on_recalled, source);
}

/* The latest version is bad or, with a NULL `problem`, absent. */
static void refuse(struct queue_source *source, const char *problem)
{
    source->is_missing = !problem;
    if (problem)
        set_problem(source, problem);
    else
        report_missing(source);
    if (!source->config)
        recall(source);
    else if (!source->status.text)
        fall_back(source);
    else
        emit_status(source);
}

static void offer(struct queue_source *source, const char *text, size_t len)
{
    struct queue_source_status *status = &source->status;
    struct error err;

    if (!status->problem && status->text && strlen(status->text) == len &&
        memcmp(status->text, text, len) == 0)
        return;

    struct queue_config *config = adopt(source, text, len, &err);

    if (!config) {
        error_wrap(&err, "%s", status->origin);
        refuse(source, err.text);
        return;
    }
    set_problem(source, NULL);
    log_info("loaded the queues from %s", status->origin);
    put_in_force(source, config);
}

/* A key that looks meant to be the queue file, or NULL. */
static const char *stray_key(json_object *configmap)
{
    JSON_EACH_KEY (each, json_map(configmap, "data")) {
        if (strstr(json_text_or_empty(each.value, ""), "partitions"))
            return each.key;
    }
    JSON_EACH_KEY (each, json_map(configmap, "binaryData")) {
        if (text_starts_with(each.key, "queues"))
            return each.key;
    }
    return NULL;
}

static void on_configmap(void *context, json_object *configmap, const char *chart_problem)
{
    struct queue_source *source = context;
    json_object *value = json_key(json_map(configmap, "data"), QUEUES_KEY);
    const char *text = json_text(value, "");
    struct error err;

    if (configmap) {
        free(source->configmap_uid);
        source->configmap_uid = xstrdup(object_ref_of(configmap).uid);
    }
    free(source->status.version);
    source->status.version = xstrdup(json_text(configmap, "metadata.resourceVersion"));
    free(source->status.stored_text);
    source->status.stored_text = text_is_empty(text) ? NULL : xstrdup(text);
    if (!text_is_empty(text)) {
        offer(source, text, (size_t)json_object_get_string_len(value));
    } else if (stray_key(configmap)) {
        error_set(&err, "%s: the queue file must be plain text under data." QUEUES_KEY ", not %s",
                  source->status.origin, stray_key(configmap));
        refuse(source, err.text);
    } else if (!chart_problem) {
        refuse(source, NULL);
    }
    if (chart_problem)
        refuse(source, chart_problem);
}

static void on_replaced_edit(void *context)
{
    static const char message[] = "The chart's new queues have replaced an edit, which is saved in "
                                  "the ConfigMap " QUEUE_CONFIGMAP_NAME " as " REPLACED_QUEUES_KEY;
    struct queue_source *source = context;
    const struct event event = make_event(source, "QueuesReplaced", true);

    log_warn("%s", message);
    recorder_emit(source->link ? source->link->recorder : NULL, &event, "%s", message);
}

static void read_file(struct queue_source *source)
{
    struct buffer text = {0};
    struct error err;

    if (file_read(source->status.origin, QUEUES_BYTES_MAX, &text, &err)) {
        utf8_from_marked(&text);
        offer(source, buffer_text(&text), text.len);
    } else {
        refuse(source, err.text);
    }
    buffer_clear(&text);
}

static bool file_has_changed(struct queue_source *source)
{
    struct stat before = source->polled;
    struct stat *now = &source->polled;

    if (stat(source->status.origin, now) != 0)
        *now = (struct stat){0};
    return now->st_ino != before.st_ino || now->st_size != before.st_size ||
           now->st_ctim.tv_sec != before.st_ctim.tv_sec ||
           now->st_ctim.tv_nsec != before.st_ctim.tv_nsec;
}

/* Polls, which follows the symbolic links of a mounted ConfigMap too. Half a file can be a valid
 * one, so a change is read only once it has stood for a whole interval. */
static void poll_file(void *context)
{
    struct queue_source *source = context;
    bool has_changed = file_has_changed(source);

    timer_after(&source->poll, POLL_MS);
    if (source->is_unread && !has_changed && !S_ISFIFO(source->polled.st_mode))
        read_file(source);
    source->is_unread = has_changed;
}

static char *absolute_path(const char *path)
{
    char *folder = *path == '/' ? NULL : get_current_dir_name();
    char *whole = folder ? xasprintf("%s/%s", folder, path) : xstrdup(path);

    free(folder);
    return whole;
}

struct queue_source *queue_source_create(struct kube_client *client,
                                         const struct queue_source_options *options)
{
    struct queue_source *source = xcalloc(1, sizeof(*source));

    source->loop = kube_client_loop(client);
    source->namespace = xstrdup(options->namespace);
    source->failed = options->failed;
    source->context = options->context;
    source->status.origin =
        options->path ? absolute_path(options->path)
                      : xasprintf("ConfigMap %s/" QUEUE_CONFIGMAP_NAME, options->namespace);
    source->backup = queue_backup_create(client, options->namespace, source->status.origin);
    timer_init(&source->recall_retry, source->loop, recall, source);
    timer_init(&source->poll, source->loop, poll_file, source);
    if (options->path) {
        file_has_changed(source);
        read_file(source);
        timer_after(&source->poll, POLL_MS);
    } else {
        const struct queue_configmap_listener listener = {on_configmap, on_replaced_edit, source};

        source->configmap = queue_configmap_create(client, source->namespace, &listener);
    }
    return source;
}

void queue_source_attach(struct queue_source *source, const struct cluster_link *link)
{
    source->link = link;
    driver_on_window(link->driver, emit_window, source);

    if (!source->config)
        driver_hold(link->driver);
    hand_over(source);
}

const struct queue_source_status *queue_source_status(const struct queue_source *source)
{
    return &source->status;
}

const struct queue_config *queue_source_config(const struct queue_source *source)
{
    return source->config;
}

void queue_source_destroy(struct queue_source *source)
{
    if (!source)
        return;
    timer_stop(&source->poll);
    timer_stop(&source->recall_retry);
    queue_configmap_destroy(source->configmap);
    queue_backup_destroy(source->backup);
    queue_config_destroy(source->config);
    names_clear(&source->status.warnings);

    free(source->status.origin);
    free(source->status.text);
    free(source->status.problem);
    free(source->status.version);
    free(source->status.stored_text);
    free(source->configmap_uid);
    free(source->namespace);
    free(source);
}
