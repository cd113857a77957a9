/* v1.h - the handlers of /api/v1, which api/openapi.yaml describes, and what they share. */
#ifndef MUSTER_API_V1_V1_H
#define MUSTER_API_V1_V1_H

#include "api/state.h"
#include "sched/usage.h"

call_step get_openapi, get_session, get_overview, get_history;
call_step list_queues, get_queue, get_usage;
call_step list_jobs, get_job, list_members;
call_step suspend_job, resume_job, delete_job;
call_step get_pod, get_pod_log;
call_step post_what_if;
call_step list_nodes, get_node;
call_step list_windows, list_scale_ups, list_interruptions;
call_step get_queue_file, put_queue_file, validate_queue_file, preview_queue_file;

/* Writes a Budget, if the queue has one. */
void put_budget(struct writer *out, const char *key, const struct queue *queue);

/* Writes a Standing. */
void put_standing(struct writer *out, const char *key, const struct standing_view *standing);

/* Writes a JobRef's fields. */
void put_job_ref(struct writer *out, const struct journal_entry *entry);

/* Writes a Job's fields. `place` may be 0. */
void put_job(struct writer *out, const struct api *api, const struct journal_entry *entry,
             size_t place);

/* Writes a Job's `scaleUp`, if it has one. */
void put_scale_up(struct writer *out, const struct sched *sched, const struct journal_entry *entry);

/* Writes the Overview's `autoscaler`. */
void put_autoscaler(struct writer *out, const struct provisioner *provisioner);

void put_job_counts(struct writer *out, const char *key, const int64_t counts[STATE_COUNT]);

/* The job that the route's three wildcards name; or answers 404 or 409, and returns NULL. */
const struct journal_entry *find_job(struct call *call);

/* By the kind or its plural, in any case. */
bool kind_is_named(const char *kind, const char *name);

/* Whether `path`, which may be NULL, is the queue `ancestor` or lies below it, in any case. */
bool path_is_under(const char *path, const char *ancestor);

#endif
