#include "cmd/client/follow.h"

#include "base/text.h"
#include "cmd/client/batch_manifest.h"
#include "cmd/client/lookup.h"
#include "cmd/client/stored_job.h"
#include "cmd/client/terminal.h"
#include "kinds/table.h"
#include "kube/decode/decode.h"

/* It looks often just after a change, and ever less during a long wait. */
#define PAUSE_MIN_MS 200
#define PAUSE_MAX_MS (5 * SECOND_MS)

/* So much of a log's start tells whether it is still the same file. */
#define HEAD_MAX 1024

/* After so many failures in a row the user is told, and a log that has ended is given up. */
#define LOG_TRIES 3

/* A job's record is written after its status, in a burst as much as ten seconds later. */
#define RECORD_WAIT_MS (15 * SECOND_MS)

/* The log of one pod. It is read from its start each time, and what has been shown is skipped. */
struct pod_log {
    char *uid;
    struct buffer head;
    struct buffer held; /* see terminal_escape_log() */
    size_t shown;
    size_t received; /* by this request */
    int idle_checks; /* since the last bytes came */
    int failures;
    bool is_complete;
};

struct follower {
    struct client *client;
    json_object *created;
    json_object *job;    /* as in lookup.h; NULL until it has been read */
    json_object *master; /* its pod, or NULL */
    struct pod_log log;
    char *said;
    int64_t pause_ms;
    bool is_cut_off;
    bool lacks_pods; /* the caller may not list them */
};

static json_object *state_of(json_object *pod)
{
    return json_map(json_find(json_array(pod, "status.containerStatuses"), "name", BATCH_CONTAINER),
                    "state");
}

/* The hub gives all the pods of the job's copy, whatever is asked. */
static json_object *list_pods(struct follower *f, const char *role)
{
    struct buffer path = {0};
    struct buffer selector = {0};
    enum client_peer peer = lookup_add_pods_path(&path, f->job, f->client->namespace);

    buffer_printf(&selector, "%s=%s", pytorch_kind.pod_labels.job,
                  json_text_or_empty(f->job, "name"));
    if (role)
        buffer_printf(&selector, ",%s=%s", pytorch_kind.pod_labels.role, role);
    path_add_query(&path, "labelSelector", peer == PEER_CLUSTER ? selector.data : NULL);

    json_object *pods =
        client_list(f->client, &(struct client_request){.peer = peer, .path = path.data});

    buffer_clear(&selector);
    buffer_clear(&path);
    return pods;
}

/* An earlier job of the same name may have left pods. */
static bool is_of_job(const struct follower *f, json_object *pod)
{
    return json_text(f->job, "cluster") ||
           json_text_is(controller_ref(pod), "uid", json_text_or_empty(f->job, "uid"));
}

static bool is_newer(json_object *pod, json_object *other)
{
    return strcmp(json_text_or_empty(pod, "metadata.creationTimestamp"),
                  json_text_or_empty(other, "metadata.creationTimestamp")) > 0;
}

static bool find_master(struct follower *f)
{
    json_object *pods = list_pods(f, "master");
    json_object *newest = NULL;
    bool is_refused = !pods && f->client->exit_status == EXIT_REFUSED;

    if (is_refused && !f->lacks_pods)
        command_warn("cannot show the log: %s", f->client->problem.text);
    f->lacks_pods = is_refused;
    /* The hub has no pods to show while it places the job again. */
    if (!pods && !is_refused && f->client->exit_status != EXIT_NOT_FOUND)
        return false;
    JSON_EACH (each, pods) {
        if (text_equal(label_of(each.value, pytorch_kind.pod_labels.role), "master") &&
            is_of_job(f, each.value) && is_newer(each.value, newest))
            newest = each.value;
    }
    json_free(f->master);
    f->master = json_hold(newest);
    json_free(pods);
    return true;
}

static bool read_job(struct follower *f)
{
    struct client *client = f->client;
    json_object *object = lookup_stored(client, &pytorch_kind, client->namespace,
                                        json_text(f->created, "metadata.name"));
    bool is_same =
        json_text_is(object, "metadata.uid", json_text_or_empty(f->created, "metadata.uid"));

    if (is_same) {
        json_free(f->job);
        f->job = stored_job_describe(&pytorch_kind, object, false);
    } else if (object || client->exit_status == EXIT_NOT_FOUND) {
        client_fail(client, EXIT_NOT_FOUND, "the job has been deleted");
    }
    json_free(object);
    return is_same;
}

/* The caller frees it. */
static char *describe(const struct follower *f)
{
    json_object *waiting = json_map(state_of(f->master), "waiting");
    const char *state = json_text_or_empty(f->job, "state");
    const char *message = json_text(f->job, "message");

    if (json_text(waiting, "reason") && !json_text_is(f->job, "state", "Waiting"))
        return xasprintf("Starting: %s%s%s", json_text(waiting, "reason"),
                         json_text(waiting, "message") ? ": " : "",
                         json_text_or_empty(waiting, "message"));
    if (!message || text_equal(state, "Running"))
        return xstrdup(state);
    return xasprintf("%s: %s", state, message);
}

static void tell_news(struct follower *f)
{
    char *news = describe(f);
    bool is_unseen =
        json_text_is(f->job, "state", "Waiting") && !json_text(f->job, "message") && !f->said;

    /* Most jobs are seen within a moment, and the end is told after the log. */
    if (job_has_ended(f->job) || text_equal(news, f->said) ||
        (is_unseen && f->pause_ms < SECOND_MS)) {
        free(news);
        return;
    }
    terminal_note("%s%s", news, is_unseen ? ": muster has not taken the job up yet" : "");
    free(f->said);
    f->said = news;
    f->pause_ms = PAUSE_MIN_MS;
}

/* False if there is no use in trying again. */
static bool refresh(struct follower *f)
{
    bool was_cut_off = f->is_cut_off;

    f->is_cut_off = !read_job(f) || !find_master(f);
    if (!f->is_cut_off) {
        tell_news(f);
        return true;
    }
    if (f->client->exit_status == EXIT_NOT_FOUND || f->client->exit_status == EXIT_REFUSED)
        return false;
    if (!was_cut_off)
        command_warn("%s; trying again", f->client->problem.text);
    return true;
}

/* After a kubelet has rotated a log, its start is another, and all of it is shown. */
static void check_head(struct pod_log *log, const char *bytes, size_t len)
{
    size_t known = log->head.len > log->received ? MIN(log->head.len - log->received, len) : 0;

    if (known > 0 && memcmp(log->head.data + log->received, bytes, known) != 0) {
        buffer_truncate(&log->head, log->received);
        if (log->head.len > 0)
            terminal_print_log(&log->held, log->head.data, log->head.len);
        log->shown = log->received;
        known = 0;
    }
    if (log->head.len == log->received + known)
        buffer_append(&log->head, bytes + known, MIN(len - known, HEAD_MAX - log->head.len));
}

static void on_log(void *context, const char *bytes, size_t len)
{
    struct pod_log *log = &((struct follower *)context)->log;

    if (len == 0)
        return;
    check_head(log, bytes, len);

    size_t repeated = MIN(log->shown - log->received, len);

    if (repeated < len)
        terminal_print_log(&log->held, bytes + repeated, len - repeated);
    log->received += len;
    log->shown = MAX(log->shown, log->received);
    log->idle_checks = 0;
}

/* The log of a pod on a dead node never ends, so a silent one is checked on now and then. */
static bool log_goes_on(void *context)
{
    struct follower *f = context;

    if (++f->log.idle_checks % (PAUSE_MAX_MS / SECOND_MS) != 0)
        return true;
    return refresh(f) && !job_has_ended(f->job) &&
           json_text_is(f->master, "metadata.uid", f->log.uid);
}

static void end_log(struct pod_log *log)
{
    terminal_print_log(&log->held, "", 0);
    buffer_clear(&log->held);
    buffer_clear(&log->head);
    free(log->uid);
    *log = (struct pod_log){0};
}

static void stream_log(struct follower *f)
{
    struct buffer path = {0};
    enum client_peer peer = lookup_add_pods_path(&path, f->job, f->client->namespace);
    size_t shown_before = f->log.shown;
    bool has_ended = json_map(state_of(f->master), "terminated") || job_has_ended(f->job);

    path_add_segment(&path, json_text_or_empty(f->master, "metadata.name"));
    path_add_segment(&path, "log");
    path_add_query(&path, "container", BATCH_CONTAINER);
    path_add_query(&path, "follow", has_ended ? NULL : "true");
    f->log.received = 0;

    struct client_request request = {peer, path.data, .data = on_log, .goes_on = log_goes_on,
                                     .context = f};
    json_object *reply = client_send(f->client, &request);
    bool is_refused = !reply && f->client->exit_status == EXIT_REFUSED;

    f->log.failures = reply ? 0 : f->log.failures + 1;
    if (is_refused || f->log.failures == LOG_TRIES)
        command_warn("cannot read the log: %s", f->client->problem.text);
    /* A log may also end early, as when a proxy finds it idle. */
    f->log.is_complete = is_refused || (has_ended && (reply || f->log.failures >= LOG_TRIES));
    if (reply && f->log.shown > shown_before)
        f->pause_ms = PAUSE_MIN_MS;
    json_free(reply);
    buffer_clear(&path);
}

/* Returns whether the Master's log may have more. */
static bool show_log(struct follower *f)
{
    json_object *state = state_of(f->master);
    const char *uid = json_text(f->master, "metadata.uid");

    if (!json_map(state, "running") && !json_map(state, "terminated"))
        return false;
    if (!text_equal(uid, f->log.uid)) {
        if (f->log.uid)
            terminal_note("The job has started again, and this is its new log.");
        end_log(&f->log);
        f->log.uid = xstrdup(uid);
    }
    if (!f->log.is_complete)
        stream_log(f);
    return !f->log.is_complete;
}

static bool names_pod(const char *message, const char *pod)
{
    const char *found = strstr(message, pod);

    return found && !strspn(found + strlen(pod), "0123456789");
}

/* The job's message names the member that has failed it. Its peers were only stopped. Returns 0 if
 * that member's pod cannot be read. */
static int64_t exit_code_from_pods(struct follower *f)
{
    const char *message = json_text_or_empty(f->job, "message");
    json_object *pods = list_pods(f, NULL);
    int64_t status = 0;

    JSON_EACH (each, pods) {
        const char *name = json_text_or_empty(each.value, "metadata.name");
        int64_t code = json_int(state_of(each.value), "terminated.exitCode", 0);

        if (!is_of_job(f, each.value) || !names_pod(message, name) || code <= 0 || code > UINT8_MAX)
            continue;
        status = code;
        if (!json_text_is(f->master, "metadata.name", name))
            terminal_note("The log of the member that failed: muster logs %s -j %s -n %s", name,
                          job_reference(f->job).text, f->client->namespace);
    }
    json_free(pods);
    return status;
}

static int64_t exit_code_from_record(struct follower *f)
{
    char *prefix = xasprintf("%s-", json_text_or_empty(f->job, "name"));
    /* A hub keeps no such record. */
    bool is_expected =
        strstr(json_text_or_empty(f->job, "message"), prefix) && !json_text(f->job, "cluster");

    free(prefix);
    for (int64_t waited = 0; is_expected && !json_map(f->job, "failure") && waited < RECORD_WAIT_MS;
         waited += PAUSE_MIN_MS) {
        client_pause(f->client, PAUSE_MIN_MS);
        if (!read_job(f))
            break;
    }
    return json_int(f->job, "failure.exitCode", 0);
}

static bool report_failure(struct follower *f)
{
    int64_t code = exit_code_from_pods(f);

    if (code == 0)
        code = exit_code_from_record(f);
    return client_fail(f->client, code > 0 && code <= UINT8_MAX ? (int)code : EXIT_FAILURE,
                       "%s failed: %s", job_reference(f->job).text,
                       json_text_or_empty(f->job, "message"));
}

static bool await_end(struct follower *f)
{
    while (refresh(f)) {
        bool has_ended = !f->is_cut_off && job_has_ended(f->job);
        bool has_more = !f->is_cut_off && show_log(f);

        if (has_ended && !has_more)
            return true;
        client_pause(f->client, f->pause_ms);
        f->pause_ms = MIN(f->pause_ms + f->pause_ms / 4, PAUSE_MAX_MS);
    }
    return false;
}

bool follow_job(struct client *client, json_object *created)
{
    struct follower f = {.client = client, .created = created, .pause_ms = PAUSE_MIN_MS};
    bool ok = await_end(&f);

    end_log(&f.log);
    ok = ok && (json_text_is(f.job, "state", "Succeeded") || report_failure(&f));
    if (ok)
        terminal_note("Succeeded");
    json_free(f.job);
    json_free(f.master);
    free(f.said);
    return ok;
}
