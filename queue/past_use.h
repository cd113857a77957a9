/* past_use.h - what has been used, as running sums.
 *
 * Use has one way in: a step in the GPUs that a line holds. The fading averages of fair share, what
 * budgets have spent, and the totals by day that go to the sink all follow from those steps. Time
 * moves in whole seconds, as the times of pods do. */
#ifndef MUSTER_QUEUE_PAST_USE_H
#define MUSTER_QUEUE_PAST_USE_H

#include "base/calendar.h"
#include "base/list.h"
#include "base/strmap.h"
#include "queue/config.h"

/* Nothing older is counted or kept. */
#define PAST_DAYS_MAX 400

/* Sums that nothing holds. Beyond so many, the one that has been idle longest is forgotten. */
#define IDLE_SUMS_MAX 10000

/* Who used which GPUs. No string is NULL, and `product` is "" if it is not known. */
struct use_key {
    const char *queue; /* a leaf's path */
    const char *user;
    const char *namespace;
    const char *product;
};

/* Of a queue with all below it, or of one user in a leaf. */
struct past_sum {
    struct past_use *past;
    const char *key;
    const char *queue; /* an atom, like the next */
    const char *user;  /* NULL for a queue's own */
    int64_t half_life;

    int64_t held; /* in parts of GPU_WHOLE, since `counted_at` */
    int64_t counted_at;
    double recent;              /* GPUs, as a fading average up to then */
    double spent[PERIOD_COUNT]; /* GPU-milliseconds, in the periods of that moment */

    size_t holds;
    struct link idle;
};

/* What one key holds now. */
struct past_line {
    struct past_use *past;
    const char *key;
    struct use_key of; /* atoms */
    VEC(struct past_sum *) sums;
    int64_t held;
    int64_t counted_at;
    size_t holds;
};

/* A change in what a line holds, or else a loss. */
struct past_step {
    struct past_line *line;
    int64_t time;
    int64_t gpus;   /* in parts of GPU_WHOLE, from then on */
    double lost_ms; /* GPU time, already counted as use, that an eviction wasted then */
};

/* Adds to a day's totals. `gpu_ms` is negative where news of an end has come late. */
typedef void use_sink(void *context, const struct use_key *key, int64_t day, double gpu_ms,
                      double lost_ms);

/* A zeroed struct has no past. */
struct past_use {
    const struct queue_config *config; /* may be NULL */
    int64_t now;
    int64_t starts[PERIOD_COUNT];
    int64_t counts_from; /* all use before this has been recalled, and is not counted again */

    /* Until the stored use has been read, steps from before `counts_from` are put aside. */
    bool is_unread;
    VEC(struct past_step) put_aside;

    struct strmap lines;
    struct strmap sums;
    struct list idle;

    use_sink *sink; /* may be NULL */
    void *sink_context;
};

/* Every line and sum must have been released. */
void past_use_clear(struct past_use *past);

/* Borrows the configuration until the next call. */
void past_use_configure(struct past_use *past, const struct queue_config *config);

/* Time never goes back. */
void past_use_set_time(struct past_use *past, int64_t now);

/* Hands the sink all that it lacks up to now. It takes a pass over the lines. */
void past_use_flush(struct past_use *past);

/* `turn` is the name under which the user takes turns in the leaf. Pair it with a release. */
struct past_line *past_line_get(struct past_use *past, const struct use_key *key, const char *turn);

/* Both accept NULL. */
struct past_line *past_line_hold(struct past_line *line);
void past_line_release(struct past_line *line);

/* The step may lie in the past. */
void past_use_step(const struct past_step *step);

/* `user` is NULL for the queue's own sum. Pair it with a release, which accepts NULL. */
struct past_sum *past_sum_get(struct past_use *past, const char *queue, const char *user);
void past_sum_release(struct past_sum *sum);

/* The fading average at `time`, or at the sum's last change if that is later. */
double past_sum_recent(const struct past_sum *sum, int64_t time);

/* GPU-milliseconds in the present period. */
double past_sum_spent(const struct past_sum *sum, enum period period);

/* ---- Stored use, in this order ---- */

/* All use before `time` is about to be recalled. */
void past_use_resume(struct past_use *past, int64_t time);

/* A day's total, for budgets. With `fades`, it also stands in for averages that have been lost. */
void past_use_recall_day(struct past_use *past, const struct use_key *key, int64_t day,
                         double gpu_ms, bool fades);

/* A sum's average, as it was at the time of past_use_resume(). */
void past_use_recall_recent(struct past_use *past, const char *queue, const char *user,
                            double gpus);

#endif
