/* request.c - a job's queue, priority and run time, under muster's, Kueue's and YuniKorn's keys. */
#include "workload/request.h"

#include "base/atom.h"
#include "base/duration.h"
#include "base/error.h"
#include "base/instant.h"
#include "base/text.h"
#include "kube/decode/checkpoint.h"
#include "sched/after.h"
#include "workload/autoscaling.h"
#include "workload/field.h"
#include "workload/place.h"
#include "workload/routing.h"
#include "workload/scope.h"

#define KUEUE(name) "kueue.x-k8s.io/" name
#define YUNIKORN(name) "yunikorn.apache.org/" name

static const char *wish_in(void *object, const char *key)
{
    return annotation_of(object, key);
}

static const char *either(const char *first, const char *second)
{
    return text_is_empty(first) ? second : first;
}

static const char *yunikorn_key_in(json_object *object, const char *key, const char *old_label)
{
    const char *value = mark_of(object, key);

    return value || !old_label ? value : label_of(object, old_label);
}

/* YuniKorn's keys belong on pods, so the templates are searched after the job itself. */
static const char *yunikorn_key(json_object *templates, json_object *object, const char *key,
                                const char *old_label)
{
    const char *value = yunikorn_key_in(object, key, old_label);

    for (size_t i = 0; !value && i < json_len(templates); i++)
        value = yunikorn_key_in(json_item(templates, i), key, old_label);
    return value;
}

static const char *scheduling_policy(json_object *object, const char *key)
{
    json_object *policy = json_map(object, "spec.runPolicy.schedulingPolicy");
    const char *value = json_text(policy ? policy : json_map(object, "spec.schedulingPolicy"), key);

    return text_is_empty(value) ? NULL : value;
}

static void read_queue(struct job_request *request, json_object *templates, json_object *object)
{
    const char *own = label_of(object, QUEUE_LABEL);
    const char *kueue = label_of(object, KUEUE_QUEUE_LABEL);
    const char *queue = either(either(own, kueue), scheduling_policy(object, "queue"));

    request->queue =
        atom_get(queue ? queue : yunikorn_key(templates, object, YUNIKORN("queue"), "queue"));
    request->has_kueue_label = kueue != NULL;
    request->kueue_name = kueue && !own;
}

static void declare_runtime(struct job_request *request, int64_t ms)
{
    if (ms > 0 && (request->runtime == 0 || ms < request->runtime))
        request->runtime = ms;
}

static bool read_runtime(struct job_request *request, int64_t deadline_seconds, json_object *object,
                         struct error *err)
{
    const char *expected = annotation_of(object, "muster/expected-runtime");
    const char *most = label_of(object, KUEUE("max-exec-time-seconds"));
    int64_t ms = 0;
    int64_t seconds = 0;

    if (expected && !duration_parse(expected, &ms, err))
        return error_wrap(err, "metadata.annotations.muster/expected-runtime");
    if (most && (!text_to_int(most, &seconds) || seconds < 1 || seconds > INT32_MAX)) {
        return error_set(err, "metadata.labels.%s: must be a number of seconds, not \"%s\"",
                         KUEUE("max-exec-time-seconds"), most);
    }
    request->runtime_limit = seconds * SECOND_MS;
    declare_runtime(request, ms);
    declare_runtime(request, seconds * SECOND_MS);
    declare_runtime(request, MIN(deadline_seconds, INT32_MAX) * SECOND_MS);
    return true;
}

static bool read_sequence(struct job_request *request, json_object *object, struct error *err)
{
    const char *after = annotation_of(object, AFTER_KEY);
    const char *start = annotation_of(object, START_AFTER_KEY);

    if (!text_is_empty(start) && !instant_parse(start, &request->not_before, err))
        return error_wrap(err, "metadata.annotations." START_AFTER_KEY);
    if (text_is_empty(after))
        return true;
    request->after = after_parse(after, err);
    return request->after || error_wrap(err, "metadata.annotations." AFTER_KEY);
}

static bool read_eviction(struct job_request *request, json_object *templates, json_object *object,
                          struct error *err)
{
    struct fields annotations = {json_map(object, "metadata.annotations"), "metadata.annotations",
                                 err};
    const char *allowed = yunikorn_key(templates, object, YUNIKORN("allow-preemption"), NULL);
    int evictable = JOB_UNSET;
    int fails = 0;
    int movable = 0;
    bool ok =
        field_choice(&annotations, "muster/evictable", CHOICES("false", "true"), &evictable) &&
        field_choice(&annotations, ON_DISRUPTION_KEY, CHOICES("requeue", "fail"), &fails) &&
        field_choice(&annotations, MOVABLE_KEY, CHOICES("false", "true"), &movable);

    request->runs_once = fails == 1;
    request->movable = movable == 1 && !request->runs_once;
    request->evictable = evictable == 1;
    request->last_victim = evictable == 0 || (evictable == JOB_UNSET &&
                                              (request->runs_once || text_equal(allowed, "false")));
    return ok;
}

static bool read_span(json_object *object, const char *key, int64_t *ms, struct error *err)
{
    const char *text = annotation_of(object, key);

    return text_is_empty(text) || duration_parse(text, ms, err) ||
           error_wrap(err, "metadata.annotations.%s", key);
}

/* A report is written by a program while the job runs, so a bad one is ignored and does not make
 * the job invalid. */
static bool read_checkpoints(struct job_request *request, json_object *object, struct error *err)
{
    request->checkpointed_at = decode_checkpoint(object);
    return read_span(object, CHECKPOINT_EVERY_KEY, &request->checkpoint_every, err) &&
           read_span(object, NOTICE_KEY, &request->notice, err);
}

bool job_request_role_wishes(const struct job_request *request, json_object *template,
                             struct wishes *wishes, struct error *err)
{
    wishes_copy(wishes, &request->wishes);
    return wishes_read(wishes, wish_in, template, err);
}

bool job_request_read(struct job_request *request, json_object *object, json_object *templates,
                      int64_t deadline_seconds, struct error *err)
{
    *request = (struct job_request){
        .workload_class = atom_get(label_of(object, KUEUE("priority-class"))),
        .priority_class = atom_get(scheduling_policy(object, "priorityClass")),
        .application_id =
            atom_get(yunikorn_key(templates, object, YUNIKORN("app-id"), "applicationId")),
    };
    request->place_at = place_at_of(object);
    stamp_read(&request->stamp, object);
    read_queue(request, templates, object);
    if (!read_runtime(request, deadline_seconds, object, err) ||
        !read_eviction(request, templates, object, err) || !read_sequence(request, object, err) ||
        !read_checkpoints(request, object, err))
        return false;
    return wishes_read_job(&request->wishes, wish_in, object, err) ||
           error_wrap(err, "metadata.annotations");
}

bool job_request_read_plain(struct job_request *request, json_object *object, json_object *template,
                            struct error *err)
{
    json_object *templates = json_object_new_array();

    json_push(templates, json_hold(template));

    bool ok = job_request_read(request, object, templates,
                               json_int(object, "spec.activeDeadlineSeconds", 0), err);

    json_free(templates);
    return ok;
}

const char *job_request_class(const struct job_request *request)
{
    return either(request->workload_class, request->priority_class);
}

void job_request_describe(const struct job_request *request, const struct scope *scope,
                          struct gang_spec *gang)
{
    if (!gang->queue) {
        gang->queue = request->queue;
        gang->kueue_name = request->kueue_name;
    }
    gang->runtime = request->runtime;
    gang->runtime_limit = request->runtime_limit;
    gang->place_at = request->place_at;
    gang->not_before = request->not_before;
    gang->after = request->after;
    gang->evictable = request->evictable;
    gang->last_victim = request->last_victim;
    gang->runs_once = request->runs_once;
    gang->movable = request->movable;
    gang->checkpoint_every = request->checkpoint_every;
    gang->checkpointed_at = request->checkpointed_at;
    gang->notice = request->notice;
    scope_vouch(scope, &request->stamp, gang);
}

void job_request_clear(struct job_request *request)
{
    ATOMS_RELEASE(request->queue, request->workload_class, request->priority_class,
                  request->application_id, request->after);
    wishes_clear(&request->wishes);
    stamp_clear(&request->stamp);
    *request = (struct job_request){0};
}
