/* outline.h - what muster needs to know of a job whose pods another controller creates: a batch
 * Job, a JobSet, or a Kubeflow job under admit-only. */
#ifndef MUSTER_WORKLOAD_OUTLINE_H
#define MUSTER_WORKLOAD_OUTLINE_H

#include "base/vec.h"
#include "workload/request.h"

#define UNTIL_ONE_SUCCEEDS (-1)
#define JOBSET_LABEL(name) "jobset.sigs.k8s.io/" name

struct labels;
struct scope;

/* Pods that share a template. */
struct pod_set {
    const char *name;
    json_object *template;
    int64_t width;       /* how many run at once */
    int64_t job_width;   /* how many of those belong to one batch Job */
    int64_t completions; /* how many are to succeed, or UNTIL_ONE_SUCCEEDS */
    int64_t succeeded;   /* according to the job's status */
    int64_t minimum;
    uint32_t stage;
};

/* It borrows from the object that it was read from. */
struct outline {
    const char *plural;
    const char *suspend_path;
    struct job_request request;
    VEC(struct pod_set) sets;
    json_object *end; /* the condition that says it has ended, or NULL */
    bool failed;
    bool elastic; /* it goes on running while pods that were added to it wait */

    /* False if its owner decides on `suspend`, as a TrainJob does. Gates alone hold it then. */
    bool may_suspend;
};

/* Whether muster queues this object, wherever it is. `kind` is given since list items lack it. */
bool outline_applies(const struct scope *scope, const char *kind, json_object *object);

/* The error names the field. Either way `plural` and `suspend_path` are set, and a clear is due. */
bool outline_read(struct outline *outline, const char *kind, json_object *object,
                  struct error *err);
void outline_clear(struct outline *outline);

/* Adds those that the job's controller puts on every pod of the set, and its template lacks. */
void outline_add_labels(const char *kind, const char *job_name, const struct pod_set *set,
                        struct labels *labels);

/* The job that a pod would belong to. The strings are borrowed from the pod. */
struct pod_owner {
    const char *kind;
    const char *name;
    const char *uid; /* NULL if the pod does not say */
    const char *set;
};

/* False if the pod's controller is of no kind that has an outline. */
bool pod_owner_read(json_object *pod, struct pod_owner *owner);

#endif
