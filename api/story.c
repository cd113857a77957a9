#include "api/story.h"

#include "api/timeline.h"
#include "api/writer.h"
#include "base/atom.h"
#include "base/log.h"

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

static double seconds_between(int64_t from, int64_t to)
{
    return (double)MAX(to - from, 0) / 1000;
}

static void take_setback(struct journal *journal, struct journal_entry *entry,
                         const struct gang_view *gang, const struct workload *workload, int64_t now)
{
    tally_of(journal, entry)->setbacks[gang->setback] += gang->setbacks - entry->setbacks;
    /* That is only how muster stops another controller's job that is to fail. */
    if (gang->setback != SETBACK_REQUEUED || !workload->failed)
        timeline_note_setback(entry, gang, now);
    if (gang->setback == SETBACK_PREEMPTED)
        log_entry(entry, setback_names[gang->setback], gang->setback_text, now);
}

static void take_phase(struct journal *journal, struct journal_entry *entry, enum gang_phase phase,
                       int64_t now)
{
    bool was_admitted = entry->phase == GANG_LAUNCHING || entry->phase == GANG_RUNNING;

    if (entry_is_admitted(entry) && !was_admitted)
        histogram_add(&tally_of(journal, entry)->waits, &wait_scale,
                      seconds_between(entry->phase_since, entry->admitted_at));
    if (phase == GANG_RUNNING)
        histogram_add(&tally_of(journal, entry)->launches, &launch_scale,
                      seconds_between(was_admitted ? entry->phase_since : entry->admitted_at, now));
    entry->phase = phase;
    entry->phase_since = now;
}

/* An end is logged only once it is stored, or a restart would find it and log it again. */
static void follow_end(struct journal *journal, struct journal_entry *entry, enum job_state was,
                       const struct workload *workload)
{
    if (!entry_is_finished(entry)) {
        entry->end_is_logged = false;
        return;
    }
    if (was != STATE_SUCCEEDED && was != STATE_FAILED)
        tally_of(journal, entry)->ended[entry->state == STATE_FAILED]++;
    if (entry->end_is_logged || workload->end_is_unstored)
        return;
    log_entry(entry, job_state_names[entry->state], workload->message, entry->finished_at);
    entry->end_is_logged = true;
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
        take_setback(journal, entry, gang, workload, now);
    entry->setbacks = gang->setbacks;
    if (gang->phase != entry->phase)
        take_phase(journal, entry, gang->phase, now);
    follow_end(journal, entry, was, workload);
    timeline_follow(journal, entry, workload, false);
    announce_state(journal, entry, workload->message);
}

/* Whether the job got to where it is before this process looked. */
static bool is_recalled(const struct journal *journal, const struct journal_entry *entry,
                        const struct workload *workload)
{
    if (entry_is_finished(entry))
        return workload->ended_before;
    return !journal->loaded && entry->admitted_at < journal->started_at;
}

void story_begin(struct journal *journal, struct journal_entry *entry, const struct gang_view *gang,
                 const struct workload *workload)
{
    int64_t now = loop_now(journal->loop);

    atom_release(entry->scale_up.answer);
    entry->scale_up = (struct scale_up_told){0};
    timeline_begin(entry, gang, now);
    entry->phase = GANG_WAITING;
    entry->phase_since = entry->queued_at;
    entry->setbacks = 0;
    entry->app_state = APP_NEW;
    entry->end_is_logged = workload->ended_before;
    if (!is_recalled(journal, entry, workload)) {
        announce(journal, entry, EVENT_ADD, APP_NEW, NULL);
        story_go_on(journal, entry, STATE_WAITING, gang, workload);
        return;
    }
    timeline_follow(journal, entry, workload, true);
    entry->app_state = app_state_of(entry->state, entry->reason);
    entry->phase = gang->phase;
    if (entry_is_admitted(entry))
        entry->phase_since = now;
}

void story_end(struct journal *journal, struct journal_entry *entry)
{
    if (entry_is_finished(entry) && !entry->end_is_logged)
        log_entry(entry, job_state_names[entry->state], VEC_LAST(&entry->past->timeline).message,
                  entry->finished_at);
    else if (!entry_is_finished(entry) && (entry->most_used.len || entry->clock.gpu_ms > 0))
        log_entry(entry, "Deleted", NULL, loop_now(journal->loop));
    announce(journal, entry, EVENT_REMOVE, APP_STATE_COUNT, NULL);
}
