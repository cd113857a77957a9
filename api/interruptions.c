#include "api/interruptions.h"

#include "base/atom.h"
#include "base/text.h"
#include "kube/recorder.h"

#define INTERRUPTIONS_KEPT 1000

static void interruption_clear(struct job_interruption *each)
{
    ATOMS_RELEASE(each->event, each->message, each->uid, each->kind, each->namespace, each->name,
                  each->queue);
}

static bool is_interruption(const struct event *event)
{
    return text_equal(event->reason, "Interrupted") || text_equal(event->reason, "Preempted") ||
           text_equal(event->reason, "Shrunk");
}

static void on_event(void *context, const struct event *event, const char *message)
{
    struct interruptions *interruptions = context;

    if (!is_interruption(event))
        return;
    if (interruptions->latest.len == INTERRUPTIONS_KEPT) {
        interruptions->since = interruptions->latest.items[0].time;
        interruption_clear(&interruptions->latest.items[0]);
        VEC_REMOVE(&interruptions->latest, 0);
    }

    const struct journal_entry *job = journal_find(interruptions->journal, event->object.uid);
    struct job_interruption added = {
        .time = loop_now(interruptions->journal->loop),
        .event = atom_get(event->reason),
        .message = atom_get(message),
        .uid = atom_get(event->object.uid),
        .kind = atom_get(event->kind),
        .namespace = atom_get(event->object.namespace),
        .name = atom_get(event->object.name),
        .queue = atom_get(job ? job->queue : NULL),
    };

    VEC_PUSH(&interruptions->latest, added);
}

void interruptions_start(struct interruptions *interruptions, struct recorder *recorder,
                         const struct journal *journal)
{
    interruptions->recorder = recorder;
    interruptions->journal = journal;
    interruptions->since = loop_now(journal->loop);
    if (recorder)
        recorder_watch(recorder, on_event, interruptions);
}

void interruptions_clear(struct interruptions *interruptions)
{
    if (interruptions->recorder)
        recorder_watch(interruptions->recorder, NULL, NULL);
    VEC_EACH (each, &interruptions->latest)
        interruption_clear(each);
    VEC_CLEAR(&interruptions->latest);
}
