#include "api/events.h"

#include "base/atom.h"
#include "base/text.h"

const char *const app_state_names[APP_STATE_COUNT] = {"New",      "Accepted",  "Running",
                                                      "Rejected", "Completed", "Failed"};

enum app_state app_state_of(enum job_state state, const char *reason)
{
    static const enum app_state states[STATE_COUNT] = {
        [STATE_WAITING] = APP_ACCEPTED,    [STATE_LAUNCHING] = APP_ACCEPTED,
        [STATE_RUNNING] = APP_RUNNING,     [STATE_SUSPENDED] = APP_NEW,
        [STATE_SUCCEEDED] = APP_COMPLETED, [STATE_FAILED] = APP_FAILED,
    };

    if (state == STATE_WAITING && !reason)
        return APP_NEW;
    if (state == STATE_WAITING && text_equal(reason, reason_name(REASON_NO_QUEUE)))
        return APP_REJECTED;
    return states[state];
}

static void event_clear(struct app_event *event)
{
    ATOMS_RELEASE(event->app_id, event->message);
}

void events_add(struct events *events, const struct app_event *event)
{
    if (!events->ring)
        events->ring = xcalloc(EVENTS_KEPT, sizeof(*events->ring));

    struct app_event *slot = &events->ring[events->next_id++ % EVENTS_KEPT];

    event_clear(slot);
    *slot = *event;
    slot->app_id = atom_get(event->app_id);
    slot->message = atom_get(event->message);
    if (events->added)
        events->added(events->context);
}

uint64_t events_first_id(const struct events *events)
{
    return events->next_id - MIN(events->next_id, EVENTS_KEPT);
}

const struct app_event *events_get(const struct events *events, uint64_t id)
{
    if (id < events_first_id(events) || id >= events->next_id)
        return NULL;
    return &events->ring[id % EVENTS_KEPT];
}

void events_clear(struct events *events)
{
    for (size_t i = 0; events->ring && i < EVENTS_KEPT; i++)
        event_clear(&events->ring[i]);
    free(events->ring);
}
