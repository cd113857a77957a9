/* outline.h - a job of any kind, as its sets of pods, what it asks of its queue, and its end. It is
 * all that muster needs to know of a job whose pods another controller creates. */
#ifndef MUSTER_WORKLOAD_OUTLINE_H
#define MUSTER_WORKLOAD_OUTLINE_H

#include "base/vec.h"
#include "workload/kind.h"
#include "workload/request.h"

#define UNTIL_ONE_SUCCEEDS (-1)

/* The name of the one set of a kind that has no roles. */
#define DEFAULT_SET "main"

struct labels;

/* Pods that share a template. */
struct pod_set {
    const char *name; /* the value of the kind's role label on these pods, or DEFAULT_SET */
    json_object *template;
    json_object *batch_spec; /* of the batch Job that makes them, if one does */
    int64_t width;           /* how many run at once */
    int64_t minimum;         /* how many of those must start together */
    int64_t
        completions; /* how many are to succeed, or UNTIL_ONE_SUCCEEDS; `width` if each runs once */
    int64_t succeeded; /* according to the job's status, like the next two */
    int64_t given_up;  /* indexes that have failed for good */
    int64_t ready;     /* only for the command line, while the daemon is down */
    uint32_t stage;    /* a later stage's pods are created only once an earlier one's run */
};

/* It borrows from the object that it was read from. */
struct outline {
    struct job_request request;
    VEC(struct pod_set) sets;
    json_object *end; /* the condition that says it has ended, or NULL */
    bool failed;
    bool is_array; /* its pods do not need each other */
    bool elastic;  /* it goes on running while pods that were added to it wait */

    /* Its owner decides on `suspend`, as a TrainJob does, so scheduling gates alone hold it. */
    bool owner_suspends;
};

/* The error names the field, and the outline then has no sets. Clear it either way. */
bool outline_read(struct outline *outline, const struct kind *kind, json_object *job,
                  struct error *err);
void outline_clear(struct outline *outline);

/* For a kind's read(): sets `end` and `failed` from the status conditions of those two types. */
void outline_find_end(struct outline *outline, json_object *job, const char *succeeded,
                      const char *failed);

/* Adds those that the job's controller puts on every pod of the set, and its template lacks. */
void outline_add_labels(const struct kind *kind, const char *job_name, const struct pod_set *set,
                        struct labels *labels);

/* The job that a pod belongs to. The strings are borrowed from the pod. */
struct pod_owner {
    const struct kind *kind;
    const char *name;
    const char *uid; /* NULL if the pod does not say */
    const char *set; /* NULL for DEFAULT_SET */
};

#endif
