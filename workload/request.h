/* request.h - what a job's labels and annotations ask of the scheduler. */
#ifndef MUSTER_WORKLOAD_REQUEST_H
#define MUSTER_WORKLOAD_REQUEST_H

#include "gpu/wishes.h"
#include "kinds/kubeflow/spec.h"
#include "workload/stamp.h"

/* The strings are atoms, or NULL where the job says nothing. */
struct job_request {
    const char *queue;
    bool kueue_name;            /* `queue` comes from Kueue's label */
    bool has_kueue_label;       /* even if another key names the queue */
    const char *workload_class; /* Kueue's priority label */
    const char *priority_class; /* of schedulingPolicy */
    const char *application_id; /* YuniKorn's */
    int64_t runtime;            /* the shortest that is declared, or 0 */
    bool evictable;
    bool last_victim;
    struct wishes wishes; /* the job's own, which a role's template may override */
    struct stamp stamp;
};

/* `job` was read from the same `object`. The error names a label or an annotation, and what it
 * allows. Clear `request` either way. */
bool job_request_read(struct job_request *request, const struct job_spec *job, json_object *object,
                      struct error *err);

/* Likewise for an object of another controller's kind, with its pod template if it has one. */
bool job_request_read_other(struct job_request *request, json_object *object, json_object *template,
                            struct error *err);

void job_request_clear(struct job_request *request);

/* Fills a zeroed `wishes` for the role with this template. Call wishes_clear() either way. */
bool job_request_role_wishes(const struct job_request *request, json_object *template,
                             struct wishes *wishes, struct error *err);

#endif
