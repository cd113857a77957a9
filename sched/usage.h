/* usage.h - for whoever stores past use, and brings it back after a restart.
 *
 * Stored totals are complete up to one moment. A new scheduler counts from there, by the times of
 * the pods and by what each gang's memory says of pods that have gone. docs/usage.md has the rule.
 */
#ifndef MUSTER_SCHED_USAGE_H
#define MUSTER_SCHED_USAGE_H

#include "queue/past_use.h"
#include "sched/sched.h"

/* Has `sink` told of use as it is counted. The call may only add it up. NULL stops it. */
void sched_report_use(struct sched *sched, use_sink *sink, void *context);

/* Before the first run: stored use is to come, though perhaps only after that run. */
void sched_await_use(struct sched *sched);

/* The stored use is complete up to `time`. The caller then recalls it into the result. */
struct past_use *sched_resume_use(struct sched *sched, int64_t time);

/* After the first run: brings the sums up to `now`, for a question that comes between runs. */
void sched_count_use(struct sched *sched, int64_t now);

/* After the first run: hands the sink all use up to a moment, which it returns. */
int64_t sched_cut_use(struct sched *sched, int64_t now);

/* The same for a report, which will not be stored. */
void sched_flush_use(struct sched *sched, int64_t now);

/* The totals up to that cut have been stored, so gangs need not remember what came before. */
void sched_use_stored(struct sched *sched, int64_t cut);

/* Replaces `memory` with the gang's use up to `now`. The gang must be known. */
void sched_gang_use(struct sched *sched, const char *uid, int64_t now, struct use_memory *memory);

/* How a waiting gang's queue, or its user, stands with the others that wait beside it. */
struct standing_view {
    const char *name; /* the queue's path, or the user's name */
    size_t place;     /* from 1 */
    size_t rivals;    /* how many have a place, itself included */
    double recent_gpus;
    bool below_guarantee;
};

/* Both are false unless there is more than one to compare. The first takes any queue, and the
 * second gives a place only in a leaf whose users take turns. */
bool sched_queue_standing(const struct sched *sched, const char *path, struct standing_view *view);
bool sched_user_standing(struct sched *sched, const char *uid, struct standing_view *view);

#endif
