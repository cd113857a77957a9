/* past_use.c - a sum knows its rate, so it is touched only when that changes. Nothing here takes a
 * pass over the running gangs. */
#include "queue/past_use.h"

#include <assert.h>
#include <math.h>

#include "base/atom.h"
#include "base/key.h"

static double in_gpus(int64_t parts)
{
    return (double)parts / GPU_WHOLE;
}

/* ---- Sums ---- */

/* Those who compete must fade alike, so it is the half-life of the queue that they are in. With
 * fair share off the sum is still kept, for when it is turned on. */
static int64_t half_life_of(const struct past_sum *sum)
{
    const struct queue_config *config = sum->past->config;

    if (!config)
        return DEFAULT_HALF_LIFE;

    const struct queue_spec *spec = queue_config_nearest(config, sum->queue);
    const struct queue_policy *policy = &spec->settings.policy;
    bool is_configured = strcmp(spec->path, sum->queue) == 0;

    if (sum->user && !is_configured)
        policy = &spec->child_template.policy;
    else if (!sum->user && is_configured && spec->parent)
        policy = &spec->parent->settings.policy;
    return policy->half_life == TIME_NEVER ? DEFAULT_HALF_LIFE : policy->half_life;
}

/* What is left of something that is so old. */
static double fade(const struct past_sum *sum, int64_t age)
{
    return age > 0 ? exp2(-(double)age / (double)sum->half_life) : 1;
}

struct past_sum *past_sum_get(struct past_use *past, const char *queue, const char *user)
{
    struct buffer key = {0};

    key_add_text(&key, queue);
    key_add_text(&key, user);

    struct past_sum *sum = strmap_get(&past->sums, key.data);

    if (!sum) {
        sum = xmalloc(sizeof(*sum));
        *sum = (struct past_sum){.past = past,
                                 .key = strmap_put(&past->sums, key.data, sum),
                                 .queue = atom_get(queue),
                                 .user = atom_get(user)};
        sum->half_life = half_life_of(sum);
    }
    buffer_clear(&key);
    list_remove(&sum->idle);
    sum->holds++;
    return sum;
}

static void sum_destroy(struct past_sum *sum)
{
    assert(!sum->holds);
    list_remove(&sum->idle);
    ATOMS_RELEASE(sum->queue, sum->user);
    strmap_remove(&sum->past->sums, sum->key);
    free(sum);
}

void past_sum_release(struct past_sum *sum)
{
    if (!sum || --sum->holds > 0)
        return;

    struct list *idle = &sum->past->idle;

    list_append(idle, &sum->idle);
    if (sum->recent == 0 && sum->spent[PERIOD_MONTH] == 0 && sum->spent[PERIOD_WEEK] == 0)
        sum_destroy(sum);
    else if (idle->len > IDLE_SUMS_MAX)
        sum_destroy(LIST_ITEM(idle->first, struct past_sum, idle));
}

double past_sum_recent(const struct past_sum *sum, int64_t time)
{
    double held = in_gpus(sum->held);

    if (time <= sum->counted_at || sum->recent == held)
        return sum->recent;
    return held + (sum->recent - held) * fade(sum, time - sum->counted_at);
}

double past_sum_spent(const struct past_sum *sum, enum period period)
{
    int64_t start = sum->past->starts[period];

    return (sum->counted_at < start ? 0 : sum->spent[period]) +
           in_gpus(sum->held) * (double)(sum->past->now - MAX(sum->counted_at, start));
}

static void sum_advance(struct past_sum *sum)
{
    int64_t now = sum->past->now;

    if (sum->counted_at == now)
        return;
    sum->recent = past_sum_recent(sum, now);
    for (enum period period = 0; period < PERIOD_COUNT; period++)
        sum->spent[period] = past_sum_spent(sum, period);
    sum->counted_at = now;
}

static void sum_step(struct past_sum *sum, int64_t time, int64_t gpus)
{
    const struct past_use *past = sum->past;

    sum_advance(sum);
    sum->held += gpus;
    if (time == past->now)
        return;
    sum->recent += in_gpus(gpus) * (1 - fade(sum, past->now - time));
    for (enum period period = 0; period < PERIOD_COUNT; period++)
        sum->spent[period] += in_gpus(gpus) * (double)(past->now - MAX(time, past->starts[period]));
}

/* ---- Lines ---- */

static struct past_line *line_create(struct past_use *past, const struct use_key *of,
                                     const char *turn)
{
    struct past_line *line = xcalloc(1, sizeof(*line));
    char *path = xstrdup(of->queue);

    line->past = past;
    line->of = (struct use_key){atom_get(of->queue), atom_get(of->user), atom_get(of->namespace),
                                atom_get(of->product)};
    VEC_PUSH(&line->sums, past_sum_get(past, path, turn));
    for (char *end = path + strlen(path); end; end = strrchr(path, '.')) {
        *end = '\0';
        VEC_PUSH(&line->sums, past_sum_get(past, path, NULL));
    }
    free(path);
    return line;
}

struct past_line *past_line_get(struct past_use *past, const struct use_key *key, const char *turn)
{
    struct buffer text = {0};

    key_add_text(&text, key->queue);
    key_add_text(&text, key->user);
    key_add_text(&text, key->namespace);
    key_add_text(&text, key->product);

    struct past_line *line = strmap_get(&past->lines, text.data);

    if (!line) {
        line = line_create(past, key, turn);
        line->key = strmap_put(&past->lines, text.data, line);
    }
    buffer_clear(&text);
    return past_line_hold(line);
}

struct past_line *past_line_hold(struct past_line *line)
{
    if (line)
        line->holds++;
    return line;
}

void past_line_release(struct past_line *line)
{
    if (!line || --line->holds > 0)
        return;
    assert(!line->held);
    VEC_EACH (sum, &line->sums)
        past_sum_release(*sum);
    VEC_CLEAR(&line->sums);
    ATOMS_RELEASE(line->of.queue, line->of.user, line->of.namespace, line->of.product);
    strmap_remove(&line->past->lines, line->key);
    free(line);
}

/* Tells the sink of so many GPUs, from then until now. */
static void emit(const struct past_line *line, int64_t from, int64_t gpus)
{
    const struct past_use *past = line->past;

    while (past->sink && gpus && from < past->now) {
        int64_t day = period_start(PERIOD_DAY, from);
        int64_t until = MIN(day + DAY_MS, past->now);

        past->sink(past->sink_context, &line->of, day, in_gpus(gpus) * (double)(until - from), 0);
        from = until;
    }
}

static void line_advance(struct past_line *line)
{
    emit(line, line->counted_at, line->held);
    line->counted_at = line->past->now;
}

static void line_step(struct past_line *line, int64_t time, int64_t gpus)
{
    const struct past_use *past = line->past;

    time = MIN(MAX(time, MAX(past->counts_from, past->now - PAST_DAYS_MAX * DAY_MS)), past->now);
    line_advance(line);
    emit(line, time, gpus);
    line->held += gpus;
    VEC_EACH (sum, &line->sums)
        sum_step(*sum, time, gpus);
}

void past_use_step(const struct past_step *step)
{
    struct past_use *past = step->line->past;

    if (past->is_unread && step->time <= past->counts_from) {
        VEC_PUSH(&past->put_aside, *step);
        past_line_hold(step->line);
    }
    if (step->gpus)
        line_step(step->line, step->time, step->gpus);
    else if (past->sink && step->time > past->counts_from)
        past->sink(past->sink_context, &step->line->of,
                   period_start(PERIOD_DAY, MIN(step->time, past->now)), 0, step->lost_ms);
}

/* ---- The whole ---- */

void past_use_configure(struct past_use *past, const struct queue_config *config)
{
    past->config = config;
    STRMAP_EACH (each, &past->sums) {
        struct past_sum *sum = each.value;

        sum_advance(sum);
        sum->half_life = half_life_of(sum);
    }
}

void past_use_set_time(struct past_use *past, int64_t now)
{
    bool is_first = !past->now;

    past->now = MAX(past->now, now - now % SECOND_MS);
    if (is_first && past->is_unread)
        past->counts_from = past->now;
    if (!is_first && past->now < past->starts[PERIOD_DAY] + DAY_MS)
        return;
    for (enum period period = 0; period < PERIOD_COUNT; period++)
        past->starts[period] = period_start(period, past->now);
}

void past_use_flush(struct past_use *past)
{
    STRMAP_EACH (line, &past->lines)
        line_advance(line.value);
}

static void forget_put_aside(struct past_use *past)
{
    VEC_EACH (step, &past->put_aside)
        past_line_release(step->line);
    VEC_CLEAR(&past->put_aside);
}

void past_use_clear(struct past_use *past)
{
    forget_put_aside(past);
    STRMAP_EACH (sum, &past->sums)
        sum_destroy(sum.value);
}

/* ---- Stored use ---- */

void past_use_resume(struct past_use *past, int64_t time)
{
    int64_t counted_from = past->counts_from;

    past->is_unread = false;
    past->counts_from = time;
    past_use_set_time(past, time);
    /* Each has so far been counted only from the first run. */
    VEC_EACH (step, &past->put_aside) {
        past_use_step(step);
        if (step->gpus)
            line_step(step->line, counted_from, -step->gpus);
    }
    forget_put_aside(past);
}

static void sum_recall_day(struct past_sum *sum, int64_t day, double gpu_ms, bool fades)
{
    const struct past_use *past = sum->past;
    int64_t age = past->now - day;

    sum_advance(sum);
    if (fades)
        sum->recent += gpu_ms / DAY_MS * (fade(sum, age - DAY_MS) - fade(sum, age));
    for (enum period period = 0; period < PERIOD_COUNT; period++)
        sum->spent[period] += day >= past->starts[period] ? gpu_ms : 0;
}

void past_use_recall_day(struct past_use *past, const struct use_key *key, int64_t day,
                         double gpu_ms, bool fades)
{
    if (!fades && day < MIN(past->starts[PERIOD_MONTH], past->starts[PERIOD_WEEK]))
        return;

    struct past_line *line = past_line_get(past, key, key->user);

    VEC_EACH (sum, &line->sums) {
        if (fades || !(*sum)->user)
            sum_recall_day(*sum, day, gpu_ms, fades);
    }
    past_line_release(line);
}

void past_use_recall_recent(struct past_use *past, const char *queue, const char *user, double gpus)
{
    struct past_sum *sum = past_sum_get(past, queue, user);

    sum_advance(sum);
    sum->recent += gpus * fade(sum, past->now - past->counts_from);
    past_sum_release(sum);
}
