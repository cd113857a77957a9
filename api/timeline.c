#include "api/timeline.h"

#include "base/atom.h"
#include "base/duration.h"
#include "base/text.h"
#include "sched/capacity.h"
#include "workload/startup.h"

/* Every new job is NotReady while its pods are checked, which is worth telling only if it lasts. */
#define CHECK_MS 5000

enum job_state milestone_state(const struct milestone *milestone)
{
    const char *event = milestone->event;

    if (text_equal(event, "Created"))
        return STATE_SUSPENDED;
    if (text_equal(event, "Admitted") || text_equal(event, "Starting"))
        return STATE_LAUNCHING;
    if (text_starts_with(event, "ScaleUp"))
        return STATE_WAITING;

    enum job_state state = 0;

    while (state < STATE_COUNT && !text_equal(event, job_state_names[state]))
        state++;
    return state;
}

static const struct milestone *last_state_change(const struct past *past)
{
    size_t count = past->timeline.len;

    while (count > 1 && milestone_state(&past->timeline.items[count - 1]) == STATE_COUNT)
        count--;
    return &past->timeline.items[count - 1];
}

enum job_state timeline_state(const struct journal_entry *entry)
{
    return entry->past->timeline.len ? milestone_state(last_state_change(entry->past))
                                     : STATE_COUNT;
}

static void forget_brief_check(struct past *past, int64_t now)
{
    const struct milestone *last = &VEC_LAST(&past->timeline);

    if (past->timeline.len > 1 && text_equal(last->event, job_state_names[STATE_WAITING]) &&
        now - last->time < CHECK_MS && text_equal(last->reason, reason_name(REASON_NOT_READY)))
        past_take_back_last(past);
}

static void note(struct journal_entry *entry, struct milestone milestone)
{
    forget_brief_check(entry->past, milestone.time);
    past_note(entry->past, milestone);
}

static bool is_admitted(enum job_state state)
{
    return state == STATE_LAUNCHING || state == STATE_RUNNING;
}

void timeline_note_setback(struct journal_entry *entry, const struct gang_view *gang, int64_t now)
{
    note(entry, (struct milestone){now, setback_names[gang->setback], NULL, gang->setback_text});
}

void timeline_begin(struct journal_entry *entry, const struct gang_view *gang, int64_t now)
{
    struct past *past = entry->past;

    /* Its controller may have had something to tell first. */
    if (!past->timeline.len || !text_equal(past->timeline.items[0].event, "Created")) {
        if (past->timeline.len == TIMELINE_MAX)
            past_take_back_last(past);
        VEC_INSERT(&past->timeline, 0,
                   (struct milestone){entry->created_at, atom_get("Created"), NULL, NULL});
    }
    entry->created_at = past->timeline.items[0].time;
    /* The record of a setback is sent before the timeline has it. */
    if (entry->state == STATE_WAITING && gang->setback && !gang->setbacks &&
        is_admitted(timeline_state(entry)) &&
        !text_equal(VEC_LAST(&past->timeline).event, setback_names[gang->setback]))
        timeline_note_setback(entry, gang, now);
}

static void note_wait(struct journal_entry *entry, int64_t now)
{
    if (!entry->reason)
        return;
    if (!text_equal(entry->reason, reason_name(REASON_NOT_READY)))
        forget_brief_check(entry->past, now);

    const struct milestone *last = &VEC_LAST(&entry->past->timeline);

    if (milestone_state(last) != STATE_WAITING || last->reason != entry->reason)
        note(entry, (struct milestone){now, job_state_names[STATE_WAITING], entry->reason, NULL});
}

/* A job may go through its admission between two looks at it. */
static void note_admission(struct journal_entry *entry)
{
    if (!entry->admitted_at)
        return;
    forget_brief_check(entry->past, entry->admitted_at);

    const struct milestone *last = last_state_change(entry->past);
    enum job_state told = milestone_state(last);
    bool is_untold =
        entry_is_admitted(entry) || (told != STATE_SUCCEEDED && told != STATE_FAILED &&
                                     entry->admitted_at / SECOND_MS >= last->time / SECOND_MS);

    if (!is_admitted(told) && is_untold)
        note(entry, (struct milestone){entry->admitted_at, "Admitted", NULL, NULL});
}

/* A cause such as ErrImagePull comes and goes, and is told once. */
static void note_launch(struct journal_entry *entry, const struct workload *workload, int64_t now)
{
    const struct milestone *last = last_state_change(entry->past);

    if (entry->reason && !text_equal(last->event, "Starting"))
        note(entry, (struct milestone){now, "Starting", entry->reason, workload->startup->problem});
    else if (!entry->reason && milestone_state(last) != STATE_LAUNCHING)
        note(entry, (struct milestone){now, "Admitted", NULL, NULL});
}

static void note_state(struct journal_entry *entry, const struct workload *workload, int64_t now)
{
    const char *name = job_state_names[entry->state];

    if (entry_is_admitted(entry) || entry_is_finished(entry))
        note_admission(entry);
    if (entry->state == STATE_WAITING)
        note_wait(entry, now);
    else if (entry->state == STATE_LAUNCHING)
        note_launch(entry, workload, now);
    else if (text_equal(last_state_change(entry->past)->event, name))
        return;
    else if (entry_is_finished(entry))
        note(entry, (struct milestone){entry->finished_at, name, entry->reason, workload->message});
    else
        note(entry, (struct milestone){now, name, NULL, NULL});
}

static void note_scale_up(struct journal_entry *entry, int64_t time, const char *event,
                          const char *message)
{
    note(entry, (struct milestone){time, event, entry->reason, message});
}

static void note_request(struct journal_entry *entry, const struct scale_up_view *view)
{
    struct buffer text = {0};
    double gpus = (double)view->gpus / GPU_WHOLE;

    VEC_EACH (told, &entry->past->timeline) {
        if (told->time >= view->memory->since && text_equal(told->event, "ScaleUpRequested"))
            return;
    }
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

void timeline_follow(struct journal *journal, struct journal_entry *entry,
                     const struct workload *workload, bool is_recalled)
{
    bool is_old_news = is_recalled && entry->state == STATE_RUNNING;

    follow_scale_up(journal, entry, is_recalled);
    note_state(entry, workload, is_old_news ? entry->admitted_at : loop_now(journal->loop));
}
