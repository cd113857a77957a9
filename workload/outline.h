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
    const char *role; /* that value instead, where several sets share it; else NULL */
    json_object *template;
    bool is_derived;         /* see outline_derive() */
    json_object *stored;     /* what it was derived from; may be NULL */
    json_object *batch_spec; /* of the batch Job that makes them, if one does */
    int64_t width;           /* how many run at once */
    int64_t minimum;         /* how many of those must start together */
    int64_t ceiling;         /* how many an autoscaler may make them; 0 if it has none */
    int64_t
        completions; /* how many are to succeed, or UNTIL_ONE_SUCCEEDS; `width` if each runs once */
    int64_t succeeded;     /* according to the job's status, like the next two */
    int64_t given_up;      /* indexes that have failed for good */
    int64_t ready;         /* only for the command line, while the daemon is down */
    uint32_t stage;        /* a later stage's pods are created only once an earlier one's run */
    bool follows_a_leader; /* the others may be created only once its first pod is bound */
};

/* The template as the job has it, for the webhook to change. NULL if the job has none. */
static inline json_object *pod_set_stored(const struct pod_set *set)
{
    return set->is_derived ? set->stored : set->template;
}

/* It borrows from the object that it was read from. */
struct outline {
    json_object *part; /* see `part` in kind.h; NULL while there is none, and then it has no sets */
    bool is_proposal;  /* nothing that its controller would make exists */
    json_object *kept; /* an array of what read() has made */

    struct job_request request;
    VEC(struct pod_set) sets;
    json_object *end; /* the condition that says it has ended, or NULL */
    bool failed;
    bool is_array; /* its pods do not need each other */
    bool elastic;  /* it goes on running while pods that were added to it wait */
    bool grows;    /* any pods beyond its sets' widths are members too, and join as room allows */

    /* Its owner decides on `suspend`, as a TrainJob does, so scheduling gates alone hold it. */
    bool owner_suspends;
};

/* The error names the field, and the outline then has no sets. Clear it either way. */
bool outline_read(struct outline *outline, const struct kind *kind, json_object *job,
                  struct error *err);
void outline_clear(struct outline *outline);

/* Likewise, into an outline that is zeroed but for `part`, which it takes over, and `is_proposal`.
 */
bool outline_read_into(struct outline *outline, const struct kind *kind, json_object *job,
                       struct error *err);

/* For a kind's read(): sets `end` and `failed` from the status conditions of those two types. */
void outline_find_end(struct outline *outline, json_object *job, const char *succeeded,
                      const char *failed);

/* For a kind that has no such conditions. The texts may be NULL. */
void outline_set_end(struct outline *outline, bool failed, const char *reason, const char *message,
                     const char *time);

/* Adds a set of so many pods, each of which is replaced however it ends. Valid until the next. */
struct pod_set *outline_add_servers(struct outline *outline, const char *name,
                                    json_object *template, int64_t count);

/* Gives the set a copy of its template, for read() to add what the job's controller will. */
json_object *outline_derive(struct outline *outline, struct pod_set *set);

/* Takes over the value, and lends it until the outline is cleared. */
json_object *outline_keep(struct outline *outline, json_object *value);

/* Fills the request from the job and its first set. */
bool outline_read_request(struct outline *outline, json_object *job, struct error *err);

/* Adds those that the job's controller puts on every pod of the set, and its template lacks. */
void outline_add_labels(const struct kind *kind, const char *job_name, const struct pod_set *set,
                        struct labels *labels);

/* The job that a pod belongs to. The strings are borrowed from the pod. */
struct pod_owner {
    const struct kind *kind;
    const char *name;
    const char *uid;  /* NULL if the pod does not say */
    const char *set;  /* NULL for DEFAULT_SET */
    const char *mark; /* if that is how the pod is known; see job_mark.h */
};

#endif
