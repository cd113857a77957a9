#include "api/journal.h"

#include "api/last_run.h"
#include "api/parents.h"
#include "api/story.h"
#include "api/timeline.h"
#include "base/atom.h"
#include "base/duration.h"
#include "base/text.h"
#include "kube/driver.h"
#include "workload/startup.h"

#define RECORDS_PER_TURN 256
#define START_CHECK_MS 5

bool entry_is_admitted(const struct journal_entry *entry)
{
    return entry->state == STATE_LAUNCHING || entry->state == STATE_RUNNING;
}

bool entry_is_finished(const struct journal_entry *entry)
{
    return entry->state == STATE_SUCCEEDED || entry->state == STATE_FAILED;
}

const struct member_failure *entry_failure(const struct journal_entry *entry)
{
    return entry->state == STATE_FAILED && entry->member_is_cause && entry->past->failure.pod
               ? &entry->past->failure
               : NULL;
}

const struct journal_entry *journal_find(const struct journal *journal, const char *uid)
{
    const struct journal_entry *entry = strmap_get(&journal->by_uid, uid);

    return entry && entry->slot ? entry : NULL;
}

struct workload workload_of(const struct gang_view *gang)
{
    const struct gang_owner *owner = gang->owner;
    struct workload workload = {0};

    if (owner && owner->class)
        owner->class->describe(owner, &workload);
    return workload;
}

static void entry_destroy(void *value)
{
    struct journal_entry *entry = value;

    ATOMS_RELEASE(entry->namespace, entry->queue, entry->reason, entry->kind, entry->name,
                  entry->user, entry->label, entry->app_id, entry->problem, entry->scale_up.answer);
    past_release(entry->past);
    list_remove(&entry->stale);
    resources_clear(&entry->request);
    resources_clear(&entry->used);
    resources_clear(&entry->most_used);
    free(entry->words);
    free(entry);
}

static void on_gang(void *context, const char *uid)
{
    struct journal *journal = context;
    struct journal_entry *entry = strmap_get(&journal->by_uid, uid);

    if (!entry) {
        entry = xcalloc(1, sizeof(*entry));
        entry->uid = strmap_put(&journal->by_uid, uid, entry);
        entry->serial = ++journal->serials;
    }
    list_append(&journal->stale, &entry->stale);
    task_schedule(&journal->task);
}

static void take_app_id(struct journal *journal, struct journal_entry *entry, const char *id)
{
    if (entry->app_id)
        strmap_remove(&journal->by_app_id, entry->app_id);
    atom_replace(&entry->app_id, id);
    if (id)
        strmap_put(&journal->by_app_id, id, entry);
}

static void take_suffixed_id(struct journal *journal, struct journal_entry *entry, const char *base)
{
    char *id = xasprintf("%s-%.8s", base, entry->uid);

    for (int more = 2; strmap_get(&journal->by_app_id, id); more++) {
        free(id);
        id = xasprintf("%s-%.8s-%d", base, entry->uid, more);
    }
    take_app_id(journal, entry, id);
    free(id);
}

/* Within a second, only a job that has waited has its time of creation on record. */
static bool came_first(const struct journal_entry *entry, const struct journal_entry *other)
{
    bool same_second = entry->created_at / SECOND_MS == other->created_at / SECOND_MS;

    if (same_second && entry_is_admitted(entry) != entry_is_admitted(other))
        return entry_is_admitted(entry);
    if (entry->created_at != other->created_at)
        return entry->created_at < other->created_at;
    return strcmp(entry->uid, other->uid) < 0;
}

/* A shared id goes bare to a job that has not finished, and after a restart to the same one. */
static bool has_better_claim(const struct journal *journal, const struct journal_entry *entry,
                             const struct journal_entry *holder)
{
    if (entry_is_finished(entry) != entry_is_finished(holder))
        return entry_is_finished(holder);
    return !journal->loaded && came_first(entry, holder);
}

static void choose_app_id(struct journal *journal, struct journal_entry *entry)
{
    char *base = entry->label ? xstrdup(entry->label)
                              : xasprintf("%s-%s-%s", entry->kind, entry->namespace, entry->name);

    if (!entry->label)
        text_lower(base);
    take_app_id(journal, entry, NULL);

    struct journal_entry *holder = strmap_get(&journal->by_app_id, base);

    if (holder && !has_better_claim(journal, entry, holder)) {
        take_suffixed_id(journal, entry, base);
    } else {
        if (holder)
            take_suffixed_id(journal, holder, base);
        take_app_id(journal, entry, base);
    }
    free(base);
}

static void write_words(struct journal_entry *entry)
{
    const char *parts[] = {entry->name,  entry->namespace, entry->kind,
                           entry->queue, entry->user,      entry->label};
    struct buffer words = {0};

    for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
        buffer_puts(&words, parts[i] ? parts[i] : "");
        buffer_puts(&words, " ");
    }
    text_lower(words.data);
    free(entry->words);
    entry->words = xstrdup(words.data);
    buffer_clear(&words);
}

/* Returns whether it differed. */
static bool update_text(const char **atom, const char *text)
{
    if (text_equal(*atom, text))
        return false;
    atom_replace(atom, text);
    return true;
}

/* Once it has run, pods that come and go make it start again only if one is stuck. */
static bool is_starting(const struct journal_entry *entry, const struct startup *startup)
{
    return startup && !startup->is_complete &&
           (startup->reason || timeline_state(entry) != STATE_RUNNING);
}

static enum job_state state_of(const struct journal_entry *entry, const struct gang_view *gang,
                               const struct workload *workload)
{
    static const enum job_state states[] = {
        [GANG_WAITING] = STATE_WAITING,
        [GANG_LAUNCHING] = STATE_LAUNCHING,
        [GANG_RUNNING] = STATE_RUNNING,
        [GANG_PAUSED] = STATE_SUSPENDED,
    };

    if (gang->phase == GANG_FINISHED)
        return workload->failed ? STATE_FAILED : STATE_SUCCEEDED;
    if (gang->phase == GANG_RUNNING && is_starting(entry, workload->startup))
        return STATE_LAUNCHING;
    if (gang->phase != GANG_RUNNING && gang->phase != GANG_LAUNCHING &&
        workload->is_stopped_for_good)
        return STATE_FAILED;
    return states[gang->phase];
}

static void read_cause(struct journal_entry *entry, const struct gang_view *gang,
                       const struct workload *workload)
{
    const struct startup *startup = entry_is_admitted(entry) ? workload->startup : NULL;
    const char *reason = gang->reason ? reason_name(gang->reason) : NULL;

    entry->member_is_cause = !workload->has_other_cause;
    if (startup)
        reason = startup->reason;
    else if (entry_is_finished(entry))
        reason = workload->reason;
    if (!reason && entry_failure(entry))
        reason = entry_failure(entry)->reason;
    update_text(&entry->reason, reason);
    update_text(&entry->problem, startup ? startup->problem : NULL);
}

static void read_request(const struct journal *journal, struct journal_entry *entry)
{
    struct resources request = {0};

    sched_gang_request(journal->sched, entry->uid, &journal->samples, &request);
    if (request.len)
        resources_copy(&entry->request, &request);
    resources_clear(&request);
}

static void read_gang(struct journal *journal, struct journal_entry *entry,
                      const struct gang_view *gang, const struct workload *workload)
{
    bool relabelled = update_text(&entry->label, workload->application_id);
    bool reworded = relabelled || !entry->words;

    entry->state = state_of(entry, gang, workload);
    update_text(&entry->kind, gang->kind ? gang->kind : "Job");
    update_text(&entry->namespace, gang->namespace);
    update_text(&entry->name, gang->name);
    reworded |=
        update_text(&entry->queue, last_run_of(entry) ? entry->past->run.queue : gang->queue);
    reworded |= update_text(&entry->user, gang->user);
    entry->priority = gang->priority;
    entry->queued_at = gang->queued_at;
    entry->place_at = gang->place_at;
    if (!entry->created_at)
        entry->created_at = workload->created_at ? workload->created_at : gang->queued_at;
    entry->admitted_at = gang->admitted_at;
    if (entry_is_finished(entry)) {
        entry->admitted_at = gang->admitted_at ? gang->admitted_at : workload->started_at;
        entry->finished_at = MAX(entry->finished_at, workload->finished_at);
        if (!entry->finished_at)
            entry->finished_at = loop_now(journal->loop);
    } else {
        entry->finished_at = 0;
    }
    read_cause(entry, gang, workload);
    read_request(journal, entry);
    last_run_follow(journal->sched, entry, gang);
    if (reworded)
        write_words(entry);
    if (relabelled || !entry->app_id)
        choose_app_id(journal, entry);
}

/* The core's clock goes when the gang does, which may be before this looks. */
static void read_use(struct journal_entry *entry, const struct gang_view *gang, int64_t now)
{
    if (gang->clock)
        entry->clock = *gang->clock;
    entry->clock = (struct gpu_clock){gpu_clock_read(&entry->clock, now), now,
                                      resources_get(gang->used, RESOURCE_PHYSICAL_GPU)};
    resources_copy(&entry->used, gang->used);
    raise_to(&entry->most_used, gang->used);
}

static void count(struct journal *journal, const struct journal_entry *entry, int sign, int64_t now)
{
    if (entry->slot)
        tallies_count_job(&journal->tallies, entry->queue, entry->state, entry->reason,
                          &entry->request, sign);
    if (entry->slot && !entry->parent)
        tallies_count_shown(&journal->tallies, entry->queue, entry->state, entry->reason, sign);
    if (entry->namespace)
        tallies_count_gpus(&journal->tallies, entry->queue, entry->namespace, &entry->used, sign,
                           now);
}

static void unlist(struct journal *journal, struct journal_entry *entry)
{
    struct journal_entry *last = VEC_POP(&journal->listed);

    story_end(journal, entry);
    parents_remove(journal, entry);
    journal->listed.items[entry->slot - 1] = last;
    last->slot = entry->slot;
    entry->slot = 0;
    take_app_id(journal, entry, NULL);
}

/* Returns whether it is another than the entry had. `past` is NULL if no record keeps one. */
static bool take_past(struct journal_entry *entry, struct past *past)
{
    if (entry->slot && (!past || past == entry->past))
        return false;

    struct past *old = entry->past;

    entry->past = past ? past_hold(past) : past_create();
    past_release(old);
    return true;
}

static void refresh_listed(struct journal *journal, struct journal_entry *entry,
                           const struct gang_view *gang, const struct workload *workload)
{
    enum job_state was = entry->state;
    bool is_new = take_past(entry, workload->past);

    read_gang(journal, entry, gang, workload);
    parents_note(journal, entry, workload);

    bool has_held = entry_is_finished(entry) && entry->most_used.len;
    const struct resources *size = has_held ? &entry->most_used : &entry->request;

    entry->gpus =
        resources_get(entry_is_admitted(entry) ? &entry->used : size, RESOURCE_PHYSICAL_GPU);
    if (!entry->slot) {
        VEC_PUSH(&journal->listed, entry);
        entry->slot = journal->listed.len;
    }
    if (is_new)
        story_begin(journal, entry, gang, workload);
    else
        story_go_on(journal, entry, was, gang, workload);
}

/* A deleted job's pods are charged until they have gone, so its entry stays as long, unlisted. */
static void refresh(struct journal *journal, struct journal_entry *entry)
{
    static const struct resources nothing;
    struct gang_view gang = {.used = &nothing};
    int64_t now = loop_now(journal->loop);

    sched_gang_view(journal->sched, entry->uid, &gang);

    struct workload workload = workload_of(&gang);

    count(journal, entry, -1, now);
    read_use(entry, &gang, now);
    if (gang.known && !workload.is_deleted)
        refresh_listed(journal, entry, &gang, &workload);
    else if (entry->slot)
        unlist(journal, entry);
    count(journal, entry, 1, now);
    if (!gang.known && resources_equal(gang.used, &nothing))
        entry_destroy(strmap_remove(&journal->by_uid, entry->uid));
}

/* What a waiting job's GPU units are worth depends on which models there are. */
static void follow_gpu_models(struct journal *journal)
{
    const struct cluster *cluster = sched_cluster(journal->sched);
    uint64_t mark = 0;

    if (journal->sampled_in == cluster->node_epoch)
        return;
    journal->sampled_in = cluster->node_epoch;
    gpu_samples_take(&journal->samples, cluster);
    VEC_EACH (node, &journal->samples.nodes)
        mark += (*node)->gpus->hash;
    if (mark == journal->models_mark)
        return;
    journal->models_mark = mark;
    VEC_EACH (entry, &journal->listed) {
        if (!entry_is_finished(*entry))
            list_append(&journal->stale, &(*entry)->stale);
    }
}

void journal_catch_up(struct journal *journal)
{
    if (!driver_is_deciding(journal->driver)) {
        timer_after(&journal->start_timer, START_CHECK_MS);
        return;
    }
    follow_gpu_models(journal);
    for (int left = RECORDS_PER_TURN; left > 0 && journal->stale.first; left--) {
        struct journal_entry *entry = LIST_ITEM(journal->stale.first, struct journal_entry, stale);

        list_remove(&entry->stale);
        refresh(journal, entry);
    }
    parents_count(journal);
    if (journal->stale.len)
        task_schedule(&journal->task);
    else
        journal->loaded = true;
}

static void catch_up(void *journal)
{
    journal_catch_up(journal);
}

void journal_tidy(struct journal *journal)
{
    journal_catch_up(journal);
    tallies_sweep(&journal->tallies, sched_tree(journal->sched), loop_now(journal->loop));
}

void journal_start(struct journal *journal, struct loop *loop, struct driver *driver)
{
    journal->loop = loop;
    journal->driver = driver;
    journal->sched = driver_sched(driver);
    journal->started_at = loop_now(loop);
    task_init(&journal->task, loop, catch_up, journal);
    timer_init(&journal->start_timer, loop, catch_up, journal);
    task_schedule(&journal->task);
    sched_watch_gangs(journal->sched, on_gang, journal);
}

void journal_clear(struct journal *journal)
{
    sched_watch_gangs(journal->sched, NULL, NULL);
    task_cancel(&journal->task);
    timer_stop(&journal->start_timer);
    strmap_clear(&journal->by_app_id, NULL);
    strmap_clear(&journal->by_uid, entry_destroy);
    parents_forget(journal);
    VEC_CLEAR(&journal->listed);
    VEC_CLEAR(&journal->samples.nodes);
    tallies_clear(&journal->tallies);
    events_clear(&journal->events);
}
