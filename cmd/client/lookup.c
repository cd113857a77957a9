#include "cmd/client/lookup.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>
#include <strings.h>

#include "api/tally.h"
#include "base/strmap.h"
#include "base/suggest.h"
#include "base/text.h"
#include "cmd/client/hub_jobs.h"
#include "cmd/client/pod_jobs.h"
#include "cmd/client/stored_job.h"
#include "cmd/client/terminal.h"
#include "kinds/table.h"
#include "kube/decode/decode.h"
#include "net/http_client.h"
#include "queue/acl.h"
#include "workload/stamp.h"

struct job_reference job_reference(json_object *job)
{
    struct job_reference out;

    snprintf(out.text, sizeof(out.text), "%s/%s", json_text_or_empty(job, "kind"),
             json_text_or_empty(job, "name"));
    for (char *c = out.text; *c && *c != '/'; c++)
        *c = (char)tolower((unsigned char)*c);
    return out;
}

bool lookup_read_states(struct client *client, const char *text, struct buffer *out)
{
    while (text && *text) {
        size_t len = strcspn(text, ",");
        size_t i = 0;

        while (i < STATE_COUNT &&
               (strncasecmp(text, job_state_names[i], len) != 0 || job_state_names[i][len]))
            i++;
        if (i == STATE_COUNT)
            return client_fail(client, EXIT_USAGE,
                               "--state: \"%.*s\" is not waiting, launching, running, suspended, "
                               "succeeded or failed",
                               (int)len, text);
        buffer_printf(out, "%s%s", out->len ? "," : "", job_state_names[i]);
        text += len + (text[len] == ',');
    }
    return true;
}

const char *job_user(json_object *job)
{
    return json_text(job, "user") ? json_text(job, "user") : ANONYMOUS_USER;
}

bool job_has_room(json_object *job)
{
    return json_text_is(job, "state", "Running") || json_text_is(job, "state", "Launching");
}

bool job_has_ended(json_object *job)
{
    return json_text_is(job, "state", "Succeeded") || json_text_is(job, "state", "Failed");
}

void lookup_note_user(json_object *job, json_object *object)
{
    if (job && annotation_of(object, STAMP_USER_KEY))
        json_set_text(job, "user", annotation_of(object, STAMP_USER_KEY));
}

void lookup_print_cluster(json_object *job)
{
    if (json_text(job, "cluster"))
        terminal_line("Run on ManagedCluster %s", json_text(job, "cluster"));
}

void lookup_add_job_path(struct buffer *path, json_object *job)
{
    buffer_puts(path, json_text(job, "cluster") ? "/api/v1/fleet/jobs" : "/api/v1/jobs");
    path_add_segment(path, json_text_or_empty(job, "namespace"));
    path_add_segment(path, json_text_or_empty(job, "kind"));
    path_add_segment(path, json_text_or_empty(job, "name"));
}

enum client_peer lookup_add_pods_path(struct buffer *path, json_object *job, const char *namespace)
{
    if (!json_text(job, "cluster")) {
        path_add_core(path, namespace, "pods");
        return PEER_CLUSTER;
    }
    lookup_add_job_path(path, job);
    path_add_segment(path, "pods");
    return PEER_DAEMON;
}

typedef json_object *sender(struct client *client, const struct client_request *request);

static json_object *ask_daemon(struct client *client, sender *send, const char *path)
{
    if (client->not_live.text[0])
        return NULL;

    json_object *reply =
        send(client, &(struct client_request){PEER_DAEMON, path, .optional = true});

    if (!reply)
        client->not_live = client->problem;
    return reply;
}

json_object *lookup_live_list(struct client *client, const char *path)
{
    return ask_daemon(client, client_list, path);
}

json_object *lookup_live_again(struct client *client, json_object *job)
{
    struct buffer path = {0};

    lookup_add_job_path(&path, job);
    path_add_query(&path, "uid", json_text(job, "uid"));

    json_object *live = ask_daemon(client, client_send, path.data);

    buffer_clear(&path);
    return live;
}

void lookup_warn_if_stored(struct client *client)
{
    if (client->not_live.text[0] && !client_is_at_hub(client))
        command_warn("no live detail: %s", client->not_live.text);
}

json_object *lookup_stored(struct client *client, const struct kind *kind, const char *namespace,
                           const char *name)
{
    json_object *reply = NULL;
    char *space = namespace ? http_escape(namespace) : NULL;
    char *escaped = name ? http_escape(name) : NULL;

    for (size_t i = 0; i < KIND_VERSIONS_MAX && kind->versions[i]; i++) {
        char *path = kind_path(kind, kind->versions[i], space, escaped);
        struct client_request request = {.peer = PEER_CLUSTER, .path = path};

        reply = name ? client_send(client, &request) : client_list(client, &request);
        free(path);
        if (reply || client->exit_status != EXIT_NOT_FOUND)
            break;
    }
    free(escaped);
    free(space);
    return reply;
}

static json_object *list_core(struct client *client, const char *plural, const char *fields)
{
    struct buffer path = {0};

    path_add_core(&path, client->namespace, plural);
    path_add_query(&path, "fieldSelector", fields);

    json_object *items =
        client_list(client, &(struct client_request){.peer = PEER_CLUSTER, .path = path.data});

    buffer_clear(&path);
    return items;
}

static bool lacks_reason(json_object *job)
{
    return json_text_is(job, "state", "Waiting") && !json_text(job, "reason");
}

/* Times have whole seconds, so within one the version decides. */
static bool is_later(json_object *event, json_object *other)
{
    int order = strcmp(json_text_or_empty(event, "lastTimestamp"),
                       json_text_or_empty(other, "lastTimestamp"));

    if (order == 0)
        order = strverscmp(json_text_or_empty(event, "metadata.resourceVersion"),
                           json_text_or_empty(other, "metadata.resourceVersion"));
    return order > 0;
}

/* Another controller owns such a job's status, so its reason is in an event: "Reason: text". */
static void add_reasons(struct client *client, json_object *jobs)
{
    struct strmap latest = {0};
    bool needed = false;

    JSON_EACH (each, jobs)
        needed |= lacks_reason(each.value);

    json_object *events =
        needed ? list_core(client, "events", "source=muster,reason=Queued") : NULL;

    JSON_EACH (each, events) {
        const char *uid = json_text_or_empty(each.value, "involvedObject.uid");

        if (is_later(each.value, strmap_get(&latest, uid)))
            strmap_put(&latest, uid, each.value);
    }
    JSON_EACH (each, jobs) {
        const char *text = json_text(strmap_get(&latest, json_text(each.value, "uid")), "message");
        const char *end = text ? strstr(text, ": ") : NULL;

        if (end && lacks_reason(each.value)) {
            json_set_textf(each.value, "reason", "%.*s", (int)(end - text), text);
            json_set_text(each.value, "message", end + strlen(": "));
        }
    }
    strmap_clear(&latest, NULL);
    json_free(events);
}

static bool is_in_queue(json_object *job, const char *wanted)
{
    const char *queue = json_text_or_empty(job, "queue");

    /* A stored job may name its queue without the root. */
    if (!text_starts_with(queue, "root.") && text_starts_with(wanted, "root."))
        wanted += strlen("root.");

    size_t len = strlen(wanted);

    return text_equal(wanted, "root") ||
           (strncasecmp(queue, wanted, len) == 0 && (queue[len] == '\0' || queue[len] == '.'));
}

static bool has_words(json_object *job, const char *search)
{
    static const char *const fields[] = {"name", "namespace", "kind", "queue", "applicationId"};
    char *words = xstrdup(search);
    char *rest = words;
    bool found = true;

    for (const char *word; found && (word = strsep(&rest, " "));) {
        found = false;
        for (size_t i = 0; i < ARRAY_LEN(fields); i++)
            found = found || strcasestr(json_text_or_empty(job, fields[i]), word);
    }
    free(words);
    return found;
}

static bool passes(json_object *job, const struct job_filter *filter)
{
    return (!filter->queue || is_in_queue(job, filter->queue)) &&
           (!filter->states || strstr(filter->states, json_text_or_empty(job, "state"))) &&
           (!filter->search || has_words(job, filter->search));
}

/* Running jobs, then waiting ones, then the rest. */
static int rank(json_object *job)
{
    if (job_has_room(job))
        return 0;
    return json_text_is(job, "state", "Waiting") ? 1 : 2;
}

/* As the daemon sorts them, so far as that can be told without priorities. */
static int compare_jobs(const void *left, const void *right)
{
    json_object *a = *(json_object *const *)left;
    json_object *b = *(json_object *const *)right;
    int older = strcmp(json_text_or_empty(a, "createdAt"), json_text_or_empty(b, "createdAt"));

    if (rank(a) != rank(b))
        return COMPARE(rank(a), rank(b));
    if (older)
        return rank(a) == 1 ? older : -older;
    return strcmp(json_text_or_empty(a, "name"), json_text_or_empty(b, "name"));
}

/* Passes over kinds that the cluster lacks, and those that are forbidden unless all are. */
static json_object *read_all_stored(struct client *client)
{
    json_object *jobs = json_object_new_array();
    struct error refusal = {""};
    bool any = false;
    bool ok = true;

    KINDS_EACH (kind) {
        if (!ok || !kind_is_job(kind))
            continue;

        json_object *objects = lookup_stored(client, kind, client->namespace, NULL);

        JSON_EACH (each, objects) {
            json_object *job = stored_job_describe(kind, each.value, client_is_at_hub(client));

            lookup_note_user(job, each.value);
            if (job)
                json_push(jobs, job);
        }
        any = any || objects;
        if (!objects && client->exit_status == EXIT_REFUSED)
            refusal = refusal.text[0] ? refusal : client->problem;
        else if (!objects)
            ok = client->exit_status == EXIT_NOT_FOUND;
        json_free(objects);
    }
    if (ok && !any && refusal.text[0])
        ok = client_fail(client, EXIT_REFUSED, "%s", refusal.text);
    if (!ok) {
        json_free(jobs);
        return NULL;
    }

    json_object *pods = list_core(client, "pods", POD_JOBS_SELECTOR);

    pod_jobs_add(jobs, pods);
    json_free(pods);
    return jobs;
}

static json_object *list_stored(struct client *client, const struct job_filter *filter)
{
    json_object *all = read_all_stored(client);
    json_object *jobs = all ? json_object_new_array() : NULL;

    hub_jobs_update(client, all);
    JSON_EACH (each, all) {
        if (passes(each.value, filter))
            json_push(jobs, json_hold(each.value));
    }
    json_free(all);
    add_reasons(client, jobs);
    if (json_len(jobs) > 1)
        json_object_array_sort(jobs, compare_jobs);
    return jobs;
}

static json_object *find_stored(struct client *client, const struct kind *kind, const char *name)
{
    json_object *object = lookup_stored(client, kind, client->namespace, name);
    json_object *job = object ? stored_job_describe(kind, object, client_is_at_hub(client)) : NULL;
    json_object *jobs = json_object_new_array();

    lookup_note_user(job, object);
    if (job)
        json_push(jobs, json_hold(job));
    else if (object)
        client_fail(client, EXIT_FAILURE, "%s %s has no queue label, so muster does not queue it",
                    kind->name, name);
    hub_jobs_update(client, jobs);
    add_reasons(client, jobs);
    json_free(jobs);
    json_free(object);
    return job;
}

static json_object *find_pod_job(struct client *client, const char *kind, const char *name)
{
    json_object *jobs = read_all_stored(client);
    json_object *found = NULL;

    JSON_EACH (each, jobs) {
        if (!found && json_text_is(each.value, "kind", kind) &&
            json_text_is(each.value, "name", name))
            found = json_hold(each.value);
    }
    if (jobs && !found)
        client->exit_status = EXIT_NOT_FOUND;
    json_free(jobs);
    return found;
}

/* With --server and no kubeconfig, the daemon's failure is the one to tell. */
static bool can_fall_back(const struct client *client)
{
    return client->login.credentials != NULL;
}

/* Takes over `jobs`, and applies the filters that the daemon does not have. */
static json_object *narrow(json_object *jobs, const struct job_filter *filter)
{
    json_object *kept = jobs ? json_object_new_array() : NULL;

    JSON_EACH (each, jobs) {
        if ((!filter->user || text_equal(job_user(each.value), filter->user)) &&
            (!filter->name ||
             fnmatch(filter->name, json_text_or_empty(each.value, "name"), 0) == 0))
            json_push(kept, json_hold(each.value));
    }
    json_free(jobs);
    return kept;
}

json_object *lookup_jobs(struct client *client, const struct job_filter *filter)
{
    struct buffer path = {0};

    buffer_puts(&path, "/api/v1/jobs");
    path_add_query(&path, "namespace", client->namespace);
    path_add_query(&path, "queue", filter->queue);
    path_add_query(&path, "state", filter->states);
    path_add_query(&path, "search", filter->search);

    json_object *jobs = lookup_live_list(client, path.data);

    buffer_clear(&path);
    return narrow(jobs || !can_fall_back(client) ? jobs : list_stored(client, filter), filter);
}

static json_object *lookup_of_kind(struct client *client, const char *kind_name, const char *name)
{
    const struct kind *kind = kind_named(kind_name);
    const char *spelt = kind ? kind->name : NULL;
    json_object *wanted =
        JSON_OF("namespace", client->namespace, "kind", spelt ? spelt : kind_name, "name", name);
    struct buffer path = {0};

    lookup_add_job_path(&path, wanted);

    json_object *job = ask_daemon(client, client_send, path.data);

    if (!job && spelt && can_fall_back(client)) {
        job =
            kind_is_job(kind) ? find_stored(client, kind, name) : find_pod_job(client, spelt, name);
    } else if (!job && !spelt && client->exit_status != EXIT_NOT_FOUND) {
        client_fail(client, client->exit_status, "only muster knows the kind \"%s\": %s", kind_name,
                    client->not_live.text);
    }
    if (!job && client->exit_status == EXIT_NOT_FOUND)
        client_fail(client, EXIT_NOT_FOUND, "there is no %s in the namespace %s",
                    job_reference(wanted).text, client->namespace);
    buffer_clear(&path);
    json_free(wanted);
    return job;
}

/* The one job of `jobs` that has the name. Borrowed. */
static json_object *choose_by_name(struct client *client, json_object *jobs, const char *name)
{
    struct suggestion nearest = {.word = name};
    json_object *found = NULL;

    JSON_EACH (each, jobs) {
        suggestion_offer(&nearest, json_text_or_empty(each.value, "name"));
        if (!json_text_is(each.value, "name", name))
            continue;
        if (found) {
            client_fail(client, EXIT_USAGE, "\"%s\" could be %s or %s", name,
                        job_reference(found).text, job_reference(each.value).text);
            return NULL;
        }
        found = each.value;
    }
    if (!found && suggestion_is_close(&nearest))
        client_fail(client, EXIT_NOT_FOUND, "there is no job %s in the namespace %s; is it %s?",
                    name, client->namespace, nearest.best);
    else if (!found)
        client_fail(client, EXIT_NOT_FOUND, "there is no job %s in the namespace %s", name,
                    client->namespace);
    return found;
}

/* A job that has only just been submitted is stored before the daemon lists it. */
static json_object *list_for_name(struct client *client, const char *name)
{
    const struct job_filter all = {0};
    json_object *live = lookup_jobs(client, &all);

    if (!live || json_find(live, "name", name) || client->not_live.text[0] ||
        !can_fall_back(client))
        return live;

    json_object *stored = list_stored(client, &all);
    bool is_stored = json_find(stored, "name", name) != NULL;

    json_free(is_stored ? live : stored);
    return is_stored ? stored : live;
}

json_object *lookup_job(struct client *client, const char *reference)
{
    const char *slash = strchr(reference, '/');
    json_object *job = NULL;

    if (!slash) {
        json_object *jobs = list_for_name(client, reference);
        json_object *found = jobs ? choose_by_name(client, jobs, reference) : NULL;

        if (found)
            job = lookup_of_kind(client, json_text_or_empty(found, "kind"), reference);
        json_free(jobs);
    } else if (slash == reference || !slash[1] || slash[1] == '.' || strchr(slash + 1, '/')) {
        client_fail(client, EXIT_USAGE, "\"%s\" is not KIND/NAME, such as tfjob/mnist", reference);
    } else {
        char *kind = xstrndup(reference, (size_t)(slash - reference));

        job = lookup_of_kind(client, kind, slash + 1);
        free(kind);
    }
    return job;
}
