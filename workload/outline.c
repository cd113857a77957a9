#include "workload/outline.h"

#include "base/error.h"
#include "base/strmap.h"
#include "cluster/labels.h"
#include "sched/specs.h"
#include "workload/object.h"

static bool check_sets(const struct outline *outline, struct error *err)
{
    int64_t total = 0;

    VEC_EACH (set, &outline->sets) {
        struct wishes wishes = {0};
        bool ok = job_request_role_wishes(&outline->request, set->template, &wishes, err);

        wishes_clear(&wishes);
        if (!ok)
            return error_wrap(err, "the annotations of the %s pods", set->name);
        if (!set->template)
            return error_set(err, "the %s pods have no template", set->name);
        total += set->width;
        if (total > GANG_MEMBERS_MAX)
            return error_set(err, "a job may run at most %d pods at once", GANG_MEMBERS_MAX);
    }
    return true;
}

static bool check_names(const struct outline *outline, struct error *err)
{
    struct strmap seen = {0};
    bool ok = true;

    VEC_EACH (set, &outline->sets) {
        if (ok && strmap_get(&seen, set->name))
            ok = error_set(err, "two sets of pods have the name \"%s\"", set->name);
        strmap_put(&seen, set->name, set);
    }
    strmap_clear(&seen, NULL);
    return ok;
}

bool outline_read(struct outline *outline, const struct kind *kind, json_object *job,
                  struct error *err)
{
    *outline = (struct outline){0};
    return outline_read_into(outline, kind, job, err);
}

bool outline_read_into(struct outline *outline, const struct kind *kind, json_object *job,
                       struct error *err)
{
    if (kind->read(kind, job, outline, err) && check_sets(outline, err) &&
        check_names(outline, err))
        return true;
    VEC_CLEAR(&outline->sets);
    return false;
}

void outline_clear(struct outline *outline)
{
    job_request_clear(&outline->request);
    VEC_CLEAR(&outline->sets);
    json_free(outline->part);
    json_free(outline->kept);
    outline->part = outline->kept = NULL;
}

json_object *outline_keep(struct outline *outline, json_object *value)
{
    if (!outline->kept)
        outline->kept = json_object_new_array();
    json_push(outline->kept, value);
    return value;
}

json_object *outline_derive(struct outline *outline, struct pod_set *set)
{
    if (!set->is_derived) {
        set->is_derived = true;
        set->stored = set->template;
        set->template =
            outline_keep(outline, set->stored ? json_copy(set->stored) : json_object_new_object());
    }
    return set->template;
}

struct pod_set *outline_add_servers(struct outline *outline, const char *name,
                                    json_object *template, int64_t count)
{
    struct pod_set *set = VEC_ADD(&outline->sets);

    *set = (struct pod_set){.name = name,
                            .template = template,
                            .width = count,
                            .minimum = count,
                            .completions = INT32_MAX};
    return set;
}

bool outline_read_request(struct outline *outline, json_object *job, struct error *err)
{
    return job_request_read_plain(&outline->request, job,
                                  outline->sets.len ? outline->sets.items[0].template : NULL, err);
}

void outline_set_end(struct outline *outline, bool failed, const char *reason, const char *message,
                     const char *time)
{
    outline->failed = failed;
    outline->end = outline_keep(
        outline, JSON_OF("reason", reason, "message", message, "lastTransitionTime", time));
}

void outline_find_end(struct outline *outline, json_object *job, const char *succeeded,
                      const char *failed)
{
    outline->end = status_holding(json_map(job, "status"), succeeded);
    if (outline->end)
        return;
    outline->end = status_holding(json_map(job, "status"), failed);
    outline->failed = outline->end != NULL;
}

void outline_add_labels(const struct kind *kind, const char *job_name, const struct pod_set *set,
                        struct labels *labels)
{
    const char *role = set->role ? set->role : set->name;

    labels_set(labels, kind->pod_labels.job, job_name);
    if (kind->pod_labels.role)
        labels_set(labels, kind->pod_labels.role, role);
    if (kind->pod_labels.role_again)
        labels_set(labels, kind->pod_labels.role_again, role);
}
