#include "api/story.h"

#include "api/writer.h"
#include "base/atom.h"
#include "base/log.h"
#include "base/text.h"
#include "sched/capacity.h"

/* Past this, the oldest milestones after the first make room. */
#define TIMELINE_MAX 64

/* Every new job is NotReady while its pods are checked, which is worth telling only if it lasts. */
#define CHECK_MS 5000

static void milestone_clear(struct milestone *milestone)
{
    ATOMS_RELEASE(milestone->reason, milestone->message);
}

void story_clear(struct journal_entry *entry)
{
    VEC_EACH (milestone, &entry->timeline)
        milestone_clear(milestone);
    VEC_CLEAR(&entry->timeline);
    atom_release(entry->scale_up.answer);
    entry->scale_up = (struct scale_up_told){0};
}

static bool was_only_checked(const struct milestone *last, int64_t now)
{
    return text_equal(last->event, job_state_names[STATE_WAITING]) && now - last->time < CHECK_MS &&
           text_equal(last->reason, reason_name(REASON_NOT_READY));
}

static void note(struct journal_entry *entry, struct milestone milestone)
{
    if (entry->timeline.len && was_only_checked(&VEC_LAST(&entry->timeline), milestone.time))
        milestone_clear(&VEC_POP(&entry->timeline));
    if (entry->timeline.len == TIMELINE_MAX) {
        milestone_clear(&entry->timeline.items[1]);
        VEC_REMOVE(&entry->timeline, 1);
    }
    if (entry->timeline.len)
        milestone.time = MAX(milestone.time, VEC_LAST(&entry->timeline).time);
    milestone.reason = atom_get(milestone.reason);
    milestone.message = atom_get(milestone.message);
    VEC_PUSH(&entry->timeline, milestone);
}

/* One line of JSON, for whoever keeps accounts. */
static void log_entry(const struct journal_entry *entry, const char *outcome, const char *message,
                      int64_t now)
{
    struct writer out = {0};

    begin_map(&out, NULL);
    put_text(&out, "outcome", outcome);
    put_text(&out, "kind", entry->kind);
    put_text(&out, "namespace", entry->namespace);
    put_text(&out, "name", entry->name);
    put_text(&out, "uid", entry->uid);
    put_text(&out, "queue", entry->queue);
    put_text(&out, "user", entry->user);
    put_text(&out, "applicationId", entry->label);
    put_time(&out, "createdAt", entry->created_at);
    put_time(&out, "admittedAt", entry->admitted_at);
    put_time(&out, "endedAt", now);
    put_resources(&out, "resources",
                  entry->most_used.len || !entry->admitted_at ? &entry->most_used
                                                              : &entry->request);
    put_number(&out, "gpuSeconds", (double)(int64_t)entry->clock.gpu_ms / 1000);
    put_text(&out, "message", message);
    end_map(&out);
    log_info("job record: %s", out.text.data);
    buffer_clear(&out.text);
}

static struct tally *tally_of(struct journal *journal, const struct journal_entry *entry)
{
    return tallies_get(&journal->tallies, entry->queue);
}

static void announce(struct journal *journal, const struct journal_entry *entry,
                     enum event_change change, enum app_state state, const char *message)
{
    events_add(&journal->events,
               &(struct app_event){loop_now(journal->loop), change, state, entry->app_id, message});
}

static bool has_told_reason(const struct journal_entry *entry)
{
    const struct milestone *last = &VEC_LAST(&entry->timeline);

    return last->state == STATE_WAITING && text_equal(last->reason, entry->reason);
}

static void note_state(struct journal_entry *entry, const struct workload *workload, int64_t time)
{
    bool launching = entry->state == STATE_LAUNCHING;

    if (entry->state == STATE_WAITING && (!entry->reason || has_told_reason(entry)))
        return;
    note(entry, (struct milestone){
                    time, launching ? "Admitted" : job_state_names[entry->state], entry->reason,
                    entry_is_finished(entry) ? workload->message : NULL, entry->state});
}

static double seconds_between(int64_t from, int64_t to)
{
    return (double)MAX(to - from, 0) / 1000;
}

static void take_setback(struct journal *journal, struct journal_entry *entry,
                         const struct gang_view *gang, int64_t now)
{
    const char *name = setback_names[gang->setback];

    tally_of(journal, entry)->setbacks[gang->setback] += gang->setbacks - entry->setbacks;
    note(entry, (struct milestone){now, name, NULL, gang->setback_text, entry->state});
    if (gang->setback == SETBACK_PREEMPTED)
        log_entry(entry, name, gang->setback_text, now);
}

static void take_state(struct journal *journal, struct journal_entry *entry, enum job_state was,
                       const struct workload *workload, int64_t now)
{
    bool was_admitted = was == STATE_LAUNCHING || was == STATE_RUNNING;

    if (entry_is_admitted(entry) && !was_admitted)
        histogram_add(&tally_of(journal, entry)->waits, &wait_scale,
                      seconds_between(entry->state_since, entry->admitted_at));
    if (entry->state == STATE_RUNNING && !was_admitted)
        note(entry,
             (struct milestone){entry->admitted_at, "Admitted", NULL, NULL, STATE_LAUNCHING});
    if (entry->state == STATE_RUNNING)
        histogram_add(&tally_of(journal, entry)->launches, &launch_scale,
                      seconds_between(was_admitted ? entry->state_since : entry->admitted_at, now));
    if (entry_is_finished(entry)) {
        entry->finished_at = entry->finished_at ? entry->finished_at : now;
        tally_of(journal, entry)->ended[entry->state == STATE_FAILED]++;
        log_entry(entry, job_state_names[entry->state], workload->message, entry->finished_at);
    }
    entry->state_since = now;
    note_state(entry, workload, now);
}

static void note_scale_up(struct journal_entry *entry, int64_t time, const char *event,
                          const char *message)
{
    note(entry, (struct milestone){time, event, entry->reason, message, STATE_WAITING});
}

static void note_request(struct journal_entry *entry, const struct scale_up_view *view)
{
    struct buffer text = {0};
    double gpus = (double)view->gpus / GPU_WHOLE;

    /* Its roles are not known at once after a restart. */
    if (view->members)
        buffer_printf(&text, "room for %u pod%s", view->members, text_plural(view->members));
    if (view->gpus)
        buffer_printf(&text, " with %g GPU%s", gpus, view->gpus == GPU_WHOLE ? "" : "s");
    note_scale_up(entry, view->memory->since, "ScaleUpRequested", text.data);
    buffer_clear(&text);
}

/* A failure from before this process looked is no news, and its time is not known. */
static void follow_scale_up(struct journal *journal, struct journal_entry *entry, bool is_recalled)
{
    struct scale_up_told *told = &entry->scale_up;
    int64_t now = loop_now(journal->loop);
    struct scale_up_view view;

    if (entry->state != STATE_WAITING || !sched_scale_up_view(journal->sched, entry->uid, &view))
        return;
    if (view.memory->failure && view.memory->paused_until != told->paused_until && !is_recalled)
        note_scale_up(entry, now, "ScaleUpFailed", view.memory->failure);
    if (view.memory->since && view.memory->since != told->since) {
        note_request(entry, &view);
        atom_replace(&told->answer, NULL);
    }
    if (view.answer && view.answer != told->answer)
        note_scale_up(entry, now, "ScaleUpProgress", view.answer);
    told->since = view.memory->since;
    told->paused_until = view.memory->paused_until;
    atom_replace(&told->answer, view.answer);
}

static void announce_state(struct journal *journal, struct journal_entry *entry,
                           const char *message)
{
    enum app_state state = app_state_of(entry->state, entry->reason);

    if (state != entry->app_state)
        announce(journal, entry, state == APP_REJECTED ? EVENT_REMOVE : EVENT_SET, state, message);
    entry->app_state = state;
}

void story_go_on(struct journal *journal, struct journal_entry *entry, enum job_state was,
                 const struct gang_view *gang, const struct workload *workload)
{
    int64_t now = loop_now(journal->loop);

    if (gang->setbacks > entry->setbacks)
        take_setback(journal, entry, gang, now);
    entry->setbacks = gang->setbacks;
    if (entry->state != was)
        take_state(journal, entry, was, workload, now);
    follow_scale_up(journal, entry, false);
    if (entry->state == STATE_WAITING)
        note_state(entry, workload, now);
    announce_state(journal, entry, workload->message);
}

/* For a job that got to where it is before this process looked. */
static void recall(struct journal_entry *entry, const struct workload *workload, int64_t now)
{
    bool finished = entry_is_finished(entry);

    if (entry->admitted_at && (finished || entry->state == STATE_RUNNING))
        note(entry,
             (struct milestone){entry->admitted_at, "Admitted", NULL, NULL, STATE_LAUNCHING});
    if (entry_is_admitted(entry))
        note_state(entry, workload, entry->admitted_at);
    else
        note_state(entry, workload, finished ? entry->finished_at : now);
    entry->app_state = app_state_of(entry->state, entry->reason);
}

void story_begin(struct journal *journal, struct journal_entry *entry, const struct gang_view *gang,
                 const struct workload *workload)
{
    int64_t changed_at = entry_is_finished(entry) ? entry->finished_at : entry->admitted_at;

    story_clear(entry);
    note(entry, (struct milestone){entry->created_at, "Created", NULL, NULL, STATE_SUSPENDED});
    entry->state_since = entry->queued_at;
    entry->setbacks = 0;
    entry->app_state = APP_NEW;
    if (!journal->loaded && changed_at < journal->started_at && !workload->end_is_unlogged) {
        follow_scale_up(journal, entry, true);
        recall(entry, workload, loop_now(journal->loop));
        if (entry_is_admitted(entry))
            entry->state_since = loop_now(journal->loop);
        return;
    }
    announce(journal, entry, EVENT_ADD, APP_NEW, NULL);
    story_go_on(journal, entry, STATE_WAITING, gang, workload);
}

void story_end(struct journal *journal, struct journal_entry *entry)
{
    if (!entry_is_finished(entry) && (entry->most_used.len || entry->clock.gpu_ms > 0))
        log_entry(entry, "Deleted", NULL, loop_now(journal->loop));
    announce(journal, entry, EVENT_REMOVE, APP_STATE_COUNT, NULL);
}
