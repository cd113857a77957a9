/* queue_file.c - shows, checks, previews and stores the queue file. */
#include "api/v1/v1.h"
#include "base/duration.h"
#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "config/queues.h"
#include "sched/preview.h"

#define EFFECTS_LISTED 200
#define SAME_TIME_MS (2 * SECOND_MS) /* evictions are reviewed about once a second */
#define STALE_EDIT "somebody else has changed the queue file since you read it; load it again"

/* What holds without a file, for an editor to start from. */
static const char default_text[] = "partitions:\n"
                                   "  - name: default\n"
                                   "    placementrules:\n"
                                   "      - name: provided\n"
                                   "        create: true\n"
                                   "      - name: tag\n"
                                   "        value: namespace\n"
                                   "        create: true\n"
                                   "    queues:\n"
                                   "      - name: root\n"
                                   "        submitacl: \"*\"\n";

static void put_remark(struct writer *out, const char *key, const char *text)
{
    begin_map(out, key);
    put_text(out, "message", text);
    if (text_starts_with(text, "line "))
        put_nonzero(out, "line", strtoll(text + strlen("line "), NULL, 10));
    end_map(out);
}

static void put_warnings(struct writer *out, const struct names *warnings)
{
    begin_list(out, "warnings");
    VEC_EACH (warning, warnings)
        put_remark(out, NULL, *warning);
    end_list(out);
}

void get_queue_file(struct call *call)
{
    const struct queue_source_status *file = call->api->options.queue_file;
    struct writer *out = &call->out;

    if (!file->loaded_at) {
        call_fail(call, 503, "muster is still loading the queue file");
        return;
    }
    begin_map(out, NULL);
    put_text(out, "text", file->text ? file->text : default_text);
    put_text(out, "version", file->version ? file->version : "");
    if (!text_equal(file->stored_text, file->text))
        put_text(out, "storedText", file->stored_text);
    put_text(out, "origin", file->origin);
    put_flag(out, "editable", call->api->options.namespace != NULL);
    put_flag(out, "default", !file->text);
    put_time(out, "loadedAt", file->loaded_at);
    put_text(out, "problem", file->problem);
    put_warnings(out, &file->warnings);
    end_map(out);
    call_reply(call);
}

/* An edit, as a snapshot reads it. Nothing frees it there. */
struct edit {
    json_object *body;
    struct queue_config *config; /* NULL if the text is not valid */
    struct names warnings;
    struct error err;
};

/* Returns false if the request itself is malformed. */
static bool read_edit(const struct call *call, struct edit *edit)
{
    size_t len;
    const char *body = http_body(call->exchange, &len);

    *edit = (struct edit){0};
    edit->body = json_parse(body, len, &edit->err);
    if (!edit->body)
        return error_wrap(&edit->err, "the body must be JSON, with the file under \"text\"");

    const char *text = json_text(edit->body, "text");

    if (!text)
        return error_set(&edit->err, "text: the queue file must be given as a string");
    len = (size_t)json_object_get_string_len(json_at(edit->body, "text"));
    edit->config = queues_parse(text, len, &edit->warnings, &edit->err);
    return true;
}

static int validate(struct call *call)
{
    struct edit edit;

    if (!read_edit(call, &edit))
        return snapshot_fail(call, 400, "%s", edit.err.text);
    begin_map(&call->out, NULL);
    put_flag(&call->out, "valid", edit.config != NULL);
    if (!edit.config)
        put_remark(&call->out, "error", edit.err.text);
    put_warnings(&call->out, &edit.warnings);
    end_map(&call->out);
    return 200;
}

void validate_queue_file(struct call *call)
{
    snapshot_run(call, validate, call_reply);
}

static bool same_limits(const struct queue_settings *a, const struct queue_settings *b)
{
    return resources_equal(&a->guaranteed, &b->guaranteed) && a->max.len == b->max.len &&
           resources_equal(&a->max, &b->max) && a->max_applications == b->max_applications;
}

/* `old` or `new` may be NULL. */
static void put_queue_change(struct writer *out, const struct queue *old,
                             const struct queue_spec *new)
{
    static const struct queue nothing;
    const struct queue *was = old ? old : &nothing;
    const struct queue_settings *settings = new ? &new->settings : &nothing.settings;

    begin_map(out, NULL);
    put_text(out, "path", new ? new->path : was->path);
    put_text(out, "change", !new ? "removed" : old ? "changed" : "added");
    put_resources(out, "used", &was->meter.used);
    put_resources(out, "guaranteed", &settings->guaranteed);
    put_limits(out, "max", &settings->max);
    put_resources(out, "oldGuaranteed", &was->settings.guaranteed);
    put_limits(out, "oldMax", &was->settings.max);
    end_map(out);
}

static void put_queue_changes(struct writer *out, const struct queue_tree *tree,
                              const struct queue_config *config)
{
    begin_list(out, "queues");
    for (const struct queue_spec *spec = config->root; spec; spec = queue_spec_next(spec)) {
        const struct queue *old = queue_tree_find(tree, spec->path);

        if (!old || !same_limits(&old->settings, &spec->settings))
            put_queue_change(out, old, spec);
    }
    STRMAP_EACH (each, &tree->by_path) {
        const struct queue *old = each.value;

        if (old->origin == QUEUE_CONFIGURED && !queue_config_find(config, old->path))
            put_queue_change(out, old, NULL);
    }
    end_list(out);
}

/* What becomes of the jobs if nothing is changed: by UID, when each is admitted or evicted. */
static void note_fate(void *fates, const struct effect *effect)
{
    if (!effect->at)
        return;

    json_object *fate = json_object_new_object();

    json_set_int(fate, "at", effect->at);
    json_set_int(fate, "members", effect->members);
    json_set_key(fates, effect->uid, fate);
}

static int foresee_without_edit(struct call *call)
{
    json_object *fates = json_object_new_object();
    struct edit edit;

    if (!read_edit(call, &edit))
        return snapshot_fail(call, 400, "%s", edit.err.text);
    if (!edit.config)
        return snapshot_fail(call, 422, "%s", edit.err.text);
    sched_preview(call->api->sched, &(struct preview_request){.now = loop_now(call->api->loop),
                                                              .visit = note_fate,
                                                              .context = fates});
    buffer_puts(&call->out.text, json_dump(fates, NULL));
    return 200;
}

struct effects {
    const struct api *api;
    int64_t now;
    json_object *fates; /* from note_fate() */
    struct writer items[EFFECT_COUNT];
    int64_t totals[EFFECT_COUNT];
};

/* An eviction is the edit's doing only if it would otherwise come later, take less, or not come. */
static bool comes_anyway(const struct effects *effects, const struct effect *effect)
{
    json_object *fate = json_key(effects->fates, effect->uid);
    int64_t members = json_int(fate, "members", 0); /* 0 is the whole job */
    bool takes_more = members && (!effect->members || effect->members > members);

    return effect->at && !takes_more &&
           json_int(fate, "at", TIME_NEVER) <= effect->at + SAME_TIME_MS;
}

static void list_effect(struct effects *effects, const struct effect *effect)
{
    struct writer *out = &effects->items[effect->kind];
    const struct journal_entry *entry = journal_find(&effects->api->journal, effect->uid);
    struct gang_view gang;

    if (!entry || ++effects->totals[effect->kind] > EFFECTS_LISTED)
        return;

    struct journal_entry moved = *entry;

    if (!entry_is_admitted(entry) && sched_gang_view(effects->api->sched, effect->uid, &gang) &&
        gang.queue)
        moved.queue = gang.queue;
    begin_map(out, NULL);
    put_job_ref(out, &moved);
    put_gpus(out, "gpus", entry->gpus);
    put_text(out, "message", effect->why);
    put_nonzero(out, "members", effect->members);
    put_time(out, "at", effect->at);
    if (effect->at)
        put_int(out, "afterSeconds", (effect->at - effects->now + SECOND_MS / 2) / SECOND_MS);
    end_map(out);
}

/* A job that a window would evict in any case may still be over quota until then. */
static void add_effect(void *effects, const struct effect *effect)
{
    if (!comes_anyway(effects, effect))
        list_effect(effects, effect);
    else if (effect->excess)
        list_effect(
            effects,
            &(struct effect){.kind = EFFECT_OVER_QUOTA, .uid = effect->uid, .why = effect->excess});
}

/* The call's text is that of foresee_without_edit(), which has also checked the edit. */
static int foresee_edit(struct call *call)
{
    static const char *const keys[] = {[EFFECT_ADMITTED] = "admitted",
                                       [EFFECT_EVICTED] = "evicted",
                                       [EFFECT_OVER_QUOTA] = "overQuota",
                                       [EFFECT_BLOCKED] = "blocked"};
    struct api *api = call->api;
    struct writer *out = &call->out;
    struct effects effects = {.api = api,
                              .now = loop_now(api->loop),
                              .fates = json_parse(out->text.data, out->text.len, NULL)};
    struct edit edit;

    buffer_truncate(&out->text, 0);
    read_edit(call, &edit);
    begin_map(out, NULL);
    put_warnings(out, &edit.warnings);
    put_queue_changes(out, sched_tree(api->sched), edit.config);

    const struct preview_request request = {edit.config, effects.now, EFFECTS_LISTED, add_effect,
                                            &effects};

    put_int(out, "horizonSeconds", (sched_preview(api->sched, &request) - effects.now) / SECOND_MS);
    for (int kind = 0; kind < EFFECT_COUNT; kind++) {
        begin_map(out, keys[kind]);
        put_int(out, "total", effects.totals[kind]);
        begin_list(out, "items");
        buffer_puts(&out->text, buffer_text(&effects.items[kind].text));
        end_list(out);
        end_map(out);
    }
    end_map(out);
    return 200;
}

static void preview_edit(struct call *call)
{
    snapshot_run(call, foresee_edit, call_reply);
}

/* Each future needs a copy of its own. */
void preview_queue_file(struct call *call)
{
    snapshot_run(call, foresee_without_edit, preview_edit);
}

/* Whether there was a ConfigMap when the caller's rights were checked. */
static bool existed(const struct call *call)
{
    return *(const bool *)call->data;
}

/* The body is known to be two strings by now. The caller frees the result. */
static json_object *parse_checked_edit(const struct call *call)
{
    size_t len;
    const char *body = http_body(call->exchange, &len);

    return json_parse(body, len, NULL);
}

static void answer_store(struct call *call, struct kube_reply *reply)
{
    if (reply->status == 404 && existed(call)) {
        call_fail(call, 409, STALE_EDIT);
    } else if (kube_reply_is_transient(reply)) {
        call_fail(call, 504, "the Kubernetes API server has not confirmed the write: %s",
                  reply->message);
    } else if (!reply->ok) {
        call_fail_for(call, reply);
    } else {
        log_info("%s changed the queue file", json_text_or_empty(call->user, "username"));
        call->out.needs_comma = true;
        put_text(&call->out, "version",
                 json_text(kube_reply_json(reply), "metadata.resourceVersion"));
        end_map(&call->out);
        call_reply(call);
    }
}

static void on_read_back(void *context, struct kube_reply *reply)
{
    struct call *call = context;
    json_object *edit = parse_checked_edit(call);
    const char *stored = json_key_text(json_map(kube_reply_json(reply), "data"), QUEUES_KEY);

    if (reply->ok && !text_equal(stored, json_text(edit, "text")))
        call_fail(call, 409, STALE_EDIT);
    else
        answer_store(call, reply);
    json_free(edit);
}

/* The conflict may be with an earlier try of this very write, whose reply was lost. */
static void on_stored(void *context, struct kube_reply *reply)
{
    struct call *call = context;
    struct kube_request read = {.done = on_read_back, .context = call, .owner = &call->requests};

    if (reply->status == 409)
        kube_send(call->api->client, &read, "/api/v1/namespaces/%s/configmaps/%s",
                  call->api->options.namespace, QUEUE_CONFIGMAP_NAME);
    else
        answer_store(call, reply);
}

static void store(struct call *call)
{
    json_object *edit = parse_checked_edit(call);
    const char *version = json_text(edit, "version");
    struct kube_request request = {
        .method = *version ? KUBE_MERGE_PATCH : KUBE_POST,
        .body = JSON_OF("metadata.name", QUEUE_CONFIGMAP_NAME, "metadata.resourceVersion",
                        *version ? version : NULL),
        .repeatable = true,
        .done = on_stored,
        .context = call,
        .owner = &call->requests,
    };

    json_set_key_text(json_ensure_map(request.body, "data"), QUEUES_KEY, json_text(edit, "text"));
    kube_send(call->api->client, &request, "/api/v1/namespaces/%s/configmaps%s",
              call->api->options.namespace, *version ? "/" QUEUE_CONFIGMAP_NAME : "");
    json_free(edit);
}

/* "0" would tell the API server to overwrite any version. */
static bool is_version(const char *version)
{
    return version && *version != '0' && !version[strspn(version, "0123456789")];
}

/* Leaves the reply open, for the new version. */
static int check_edit(struct call *call)
{
    struct edit edit;

    if (!read_edit(call, &edit))
        return snapshot_fail(call, 400, "%s", edit.err.text);
    if (!is_version(json_text(edit.body, "version")) || json_len(edit.body) != 2)
        return snapshot_fail(call, 400,
                             "the body must have just \"text\" and the \"version\" that was read");
    if (!edit.config)
        return snapshot_fail(call, 422, "%s", edit.err.text);
    if (text_is_empty(json_text(edit.body, "version")) == existed(call))
        return snapshot_fail(call, 409, STALE_EDIT);
    begin_map(&call->out, NULL);
    put_warnings(&call->out, &edit.warnings);
    return 200;
}

static void check_and_store(struct call *call)
{
    snapshot_run(call, check_edit, store);
}

void put_queue_file(struct call *call)
{
    const struct api_options *options = &call->api->options;
    bool exists = options->queue_file->version != NULL;
    const struct right rights[] = {
        {.verb = "update",
         .resource = "configmaps",
         .namespace = options->namespace,
         .name = QUEUE_CONFIGMAP_NAME},
        {.verb = "patch",
         .resource = "configmaps",
         .namespace = options->namespace,
         .name = QUEUE_CONFIGMAP_NAME},
        {.verb = "create", .resource = "configmaps", .namespace = options->namespace},
    };

    call->data = xmemdup(&exists, sizeof(exists));
    call->release = free;
    if (!options->namespace) {
        http_add_header(call->exchange, "Allow", "GET");
        call_fail(call, 405,
                  "muster reads its queues from the file %s, so they must be changed there",
                  options->queue_file->origin);
    } else if (exists) {
        review_rights(call, rights, 2, false, check_and_store);
    } else {
        review_rights(call, rights + 2, 1, false, check_and_store);
    }
}
