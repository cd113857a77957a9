/* request.h - what a job's labels and annotations ask of the scheduler. */
#ifndef MUSTER_WORKLOAD_REQUEST_H
#define MUSTER_WORKLOAD_REQUEST_H

#include "gpu/wishes.h"
#include "workload/stamp.h"

#define ON_DISRUPTION_KEY "muster/on-disruption"
#define AFTER_KEY "muster/after"
#define START_AFTER_KEY "muster/start-after"
#define CHECKPOINT_EVERY_KEY "muster/checkpoint-every"
#define NOTICE_KEY "muster/notice"

struct gang_spec;
struct scope;

/* The strings are atoms, or NULL where the job says nothing. */
struct job_request {
    const char *queue;
    bool kueue_name;            /* `queue` comes from Kueue's label */
    bool has_kueue_label;       /* even if another key names the queue */
    const char *workload_class; /* Kueue's priority label */
    const char *priority_class; /* of schedulingPolicy */
    const char *application_id; /* YuniKorn's */
    int64_t runtime;            /* the shortest that is declared, or 0 */
    int64_t runtime_limit;      /* Kueue's, or 0 */
    int64_t not_before;         /* or 0 */
    int64_t place_at;           /* or 0 */
    const char *after;          /* see sched/after.h */
    int64_t checkpoint_every;   /* or 0 */
    int64_t checkpointed_at;    /* or 0 */
    int64_t notice;             /* or 0 */
    bool evictable;
    bool last_victim;
    bool movable;
    bool runs_once;       /* muster/on-disruption: fail */
    struct wishes wishes; /* the job's own, which a role's template may override */
    struct stamp stamp;
};

/* `templates` is an array of its pod templates. The error names a label or an annotation, and what
 * it allows. Clear `request` either way. */
bool job_request_read(struct job_request *request, json_object *object, json_object *templates,
                      int64_t deadline_seconds, struct error *err);

/* Likewise for an object with one template or NULL, and any deadline directly under `spec`. */
bool job_request_read_plain(struct job_request *request, json_object *object, json_object *template,
                            struct error *err);

/* The priority class that it names, of either sort; or NULL. */
const char *job_request_class(const struct job_request *request);

/* Gives the gang its queue unless it has one, its times and dependencies, how it may be evicted,
 * and its user if the scope vouches for that. The gang borrows the strings. */
void job_request_describe(const struct job_request *request, const struct scope *scope,
                          struct gang_spec *gang);

void job_request_clear(struct job_request *request);

/* Fills a zeroed `wishes` for the role with this template. Call wishes_clear() either way. */
bool job_request_role_wishes(const struct job_request *request, json_object *template,
                             struct wishes *wishes, struct error *err);

#endif
