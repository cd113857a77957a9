/* request.c - a job's queue, priority and run time, under muster's, Kueue's and YuniKorn's keys. */
#include "workload/request.h"

#include "base/atom.h"
#include "base/duration.h"
#include "base/error.h"
#include "base/text.h"
#include "workload/field.h"

#define KUEUE(name) "kueue.x-k8s.io/" name
#define YUNIKORN(name) "yunikorn.apache.org/" name

static const char *label(json_object *object, const char *key)
{
    const char *value = json_key_text(json_map(object, "metadata.labels"), key);

    return text_is_empty(value) ? NULL : value;
}

static const char *annotation(void *object, const char *key)
{
    const char *value = json_key_text(json_map(object, "metadata.annotations"), key);

    return text_is_empty(value) ? NULL : value;
}

static const char *either(const char *first, const char *second)
{
    return text_is_empty(first) ? second : first;
}

static const char *yunikorn_key_in(json_object *object, const char *key, const char *old_label)
{
    const char *value = either(label(object, key), annotation(object, key));

    return value || !old_label ? value : label(object, old_label);
}

/* YuniKorn's keys belong on pods, so the templates are searched after the job itself. */
static const char *yunikorn_key(json_object *const *templates, json_object *object, const char *key,
                                const char *old_label)
{
    const char *value = yunikorn_key_in(object, key, old_label);

    for (int role = 0; !value && role < JOB_MAX_ROLES; role++)
        value = yunikorn_key_in(templates[role], key, old_label);
    return value;
}

static const char *scheduling_policy(json_object *object, const char *key)
{
    json_object *policy = json_map(object, "spec.runPolicy.schedulingPolicy");
    const char *value = json_text(policy ? policy : json_map(object, "spec.schedulingPolicy"), key);

    return text_is_empty(value) ? NULL : value;
}

static void read_queue(struct job_request *request, json_object *const *templates,
                       json_object *object)
{
    const char *own = label(object, "muster/queue");
    const char *kueue = label(object, KUEUE("queue-name"));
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
    const char *expected = annotation(object, "muster/expected-runtime");
    const char *most = label(object, KUEUE("max-exec-time-seconds"));
    int64_t ms = 0;
    int64_t seconds = 0;

    if (expected && !duration_parse(expected, &ms, err))
        return error_wrap(err, "metadata.annotations.muster/expected-runtime");
    if (most && (!text_to_int(most, &seconds) || seconds < 1 || seconds > INT32_MAX)) {
        return error_set(err, "metadata.labels.%s: must be a number of seconds, not \"%s\"",
                         KUEUE("max-exec-time-seconds"), most);
    }
    declare_runtime(request, ms);
    declare_runtime(request, seconds * SECOND_MS);
    declare_runtime(request, MIN(deadline_seconds, INT32_MAX) * SECOND_MS);
    return true;
}

static bool read_eviction(struct job_request *request, json_object *const *templates,
                          json_object *object, struct error *err)
{
    struct fields annotations = {json_map(object, "metadata.annotations"), "metadata.annotations",
                                 err};
    const char *allowed = yunikorn_key(templates, object, YUNIKORN("allow-preemption"), NULL);
    int evictable = JOB_UNSET;
    bool ok = field_choice(&annotations, "muster/evictable", CHOICES("false", "true"), &evictable);

    request->evictable = evictable == 1;
    request->last_victim =
        evictable == 0 || (evictable == JOB_UNSET && text_equal(allowed, "false"));
    return ok;
}

bool job_request_role_wishes(const struct job_request *request, json_object *template,
                             struct wishes *wishes, struct error *err)
{
    wishes_copy(wishes, &request->wishes);
    return wishes_read(wishes, annotation, template, err);
}

static bool check_role_wishes(const struct job_request *request, const struct job_kind *kind,
                              json_object *object, struct error *err)
{
    JSON_EACH_KEY (each, json_map(json_map(object, "spec"), kind->specs_key)) {
        struct wishes wishes = {0};
        bool ok = job_request_role_wishes(request, json_map(each.value, "template"), &wishes, err);

        wishes_clear(&wishes);
        if (!ok) {
            return error_wrap(err, "spec.%s.%s.template.metadata.annotations", kind->specs_key,
                              each.key);
        }
    }
    return true;
}

/* `templates` has JOB_MAX_ROLES entries, any of which may be NULL. */
static bool read_request(struct job_request *request, json_object *object,
                         json_object *const *templates, int64_t deadline_seconds, struct error *err)
{
    *request = (struct job_request){
        .workload_class = atom_get(label(object, KUEUE("priority-class"))),
        .priority_class = atom_get(scheduling_policy(object, "priorityClass")),
        .application_id =
            atom_get(yunikorn_key(templates, object, YUNIKORN("app-id"), "applicationId")),
    };
    stamp_read(&request->stamp, object);
    read_queue(request, templates, object);
    if (!read_runtime(request, deadline_seconds, object, err) ||
        !read_eviction(request, templates, object, err))
        return false;
    return wishes_read_job(&request->wishes, annotation, object, err) ||
           error_wrap(err, "metadata.annotations");
}

bool job_request_read(struct job_request *request, const struct job_spec *job, json_object *object,
                      struct error *err)
{
    json_object *templates[JOB_MAX_ROLES];

    for (int role = 0; role < JOB_MAX_ROLES; role++)
        templates[role] = job_template(job->kind, json_map(object, "spec"), role);
    return read_request(request, object, templates, job->policy.deadline_seconds, err) &&
           check_role_wishes(request, job->kind, object, err);
}

bool job_request_read_other(struct job_request *request, json_object *object, json_object *template,
                            struct error *err)
{
    json_object *templates[JOB_MAX_ROLES] = {template};

    return read_request(request, object, templates,
                        json_int(object, "spec.activeDeadlineSeconds", 0), err);
}

void job_request_clear(struct job_request *request)
{
    atom_release(request->queue);
    atom_release(request->workload_class);
    atom_release(request->priority_class);
    atom_release(request->application_id);
    wishes_clear(&request->wishes);
    stamp_clear(&request->stamp);
    *request = (struct job_request){0};
}
