#include "workload/outline.h"

#include "base/error.h"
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

bool outline_read(struct outline *outline, const struct kind *kind, json_object *job,
                  struct error *err)
{
    *outline = (struct outline){0};
    if (kind->read(kind, job, outline, err) && check_sets(outline, err))
        return true;
    VEC_CLEAR(&outline->sets);
    return false;
}

void outline_clear(struct outline *outline)
{
    job_request_clear(&outline->request);
    VEC_CLEAR(&outline->sets);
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
    labels_set(labels, kind->pod_labels.job, job_name);
    if (kind->pod_labels.role)
        labels_set(labels, kind->pod_labels.role, set->name);
    if (kind->pod_labels.role_again)
        labels_set(labels, kind->pod_labels.role_again, set->name);
}
