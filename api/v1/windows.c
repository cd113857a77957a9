/* windows.c - the windows that are open or still to come, and the nodes and queues they touch. */
#include "api/v1/windows.h"

#include "api/v1/v1.h"
#include "base/text.h"
#include "queue/config.h"

/* What one queue has on some nodes. */
struct presence {
    const char *queue; /* an atom */
    int64_t pods;
    int64_t gpus;
};

struct presences {
    struct presence *items;
    size_t len;
    size_t cap;
};

struct window_reach {
    int64_t nodes;
    struct presences shut_out; /* of the queues that may not use them while it is open */
};

struct dated_window {
    const struct window *window;
    struct occurrence next;
};

struct calendar {
    struct dated_window items[WINDOWS_MAX];
    size_t len;
};

static int compare_starts(const void *first, const void *second)
{
    const struct dated_window *a = first;
    const struct dated_window *b = second;

    if (a->next.start != b->next.start)
        return a->next.start < b->next.start ? -1 : 1;
    return strcmp(a->window->name, b->window->name);
}

/* The soonest is first. With a NULL `node`, those of any node. */
static void read_calendar(struct calendar *calendar, const struct api *api, const struct node *node)
{
    const struct queue_config *config = sched_tree(api->sched)->config;

    calendar->len = 0;
    if (!config)
        return;
    VEC_EACH (window, &config->windows) {
        struct occurrence next = window_next(window, loop_now(api->loop));

        if (next.start != TIME_NEVER &&
            (!node || selector_matches(&window->nodes, &node->spec.labels)))
            calendar->items[calendar->len++] = (struct dated_window){window, next};
    }
    qsort(calendar->items, calendar->len, sizeof(*calendar->items), compare_starts);
}

static void put_window(struct writer *out, const struct api *api, const struct dated_window *dated)
{
    put_text(out, "name", dated->window->name);
    put_flag(out, "open", dated->next.start <= loop_now(api->loop));
    put_time(out, "start", dated->next.start);
    put_time(out, "end", dated->next.end);
    put_nonzero(out, "everySeconds", dated->window->every / SECOND_MS);
    begin_list(out, "queues");
    VEC_EACH (queue, &dated->window->queues)
        put_text(out, NULL, *queue);
    end_list(out);
}

void put_node_windows(struct writer *out, const struct api *api, const struct node *node)
{
    size_t start = begin_list(out, "windows");
    struct calendar calendar;

    read_calendar(&calendar, api, node);
    VEC_EACH (dated, &calendar) {
        begin_map(out, NULL);
        put_window(out, api, dated);
        end_map(out);
    }
    end_or_omit(out, start, end_list);
}

bool node_is_in_window(const struct api *api, const struct node *node, const char *name)
{
    struct calendar calendar;

    read_calendar(&calendar, api, node);
    VEC_EACH (dated, &calendar) {
        if (text_equal(dated->window->name, name))
            return true;
    }
    return false;
}

static void presences_add(struct presences *presences, struct presence more)
{
    VEC_EACH (each, presences) {
        if (each->queue == more.queue) {
            each->pods += more.pods;
            each->gpus += more.gpus;
            return;
        }
    }
    VEC_PUSH(presences, more);
}

static void note_occupant(void *presences, const struct seat_view *seat)
{
    if (seat->stage != SEAT_RESERVED && seat->queue)
        presences_add(presences, (struct presence){seat->queue, 1, seat->gpus});
}

/* `reaches` has one for each window of the calendar. */
static void count_node(struct window_reach *reaches, const struct calendar *calendar,
                       const struct node *node)
{
    struct presences here = {0};
    bool has_looked = false;

    for (size_t i = 0; i < calendar->len; i++) {
        const struct window *window = calendar->items[i].window;

        if (!selector_matches(&window->nodes, &node->spec.labels))
            continue;
        if (!has_looked)
            sched_each_occupant(node, note_occupant, &here);
        has_looked = true;
        reaches[i].nodes++;
        VEC_EACH (presence, &here) {
            if (!window_admits(window, presence->queue))
                presences_add(&reaches[i].shut_out, *presence);
        }
    }
    VEC_CLEAR(&here);
}

static void put_reach(struct writer *out, const struct window_reach *reach)
{
    put_int(out, "nodes", reach->nodes);
    begin_list(out, "shutOut");
    VEC_EACH (presence, &reach->shut_out) {
        begin_map(out, NULL);
        put_text(out, "queue", presence->queue);
        put_int(out, "pods", presence->pods);
        put_gpus(out, "gpus", presence->gpus);
        end_map(out);
    }
    end_list(out);
}

/* The queue file gives each label one value. */
static void put_selector(struct writer *out, const struct selector *selector)
{
    begin_map(out, "nodeSelector");
    VEC_EACH (requirement, selector)
        put_text(out, requirement->key, requirement->values.items[0]);
    end_map(out);
}

void list_windows(struct call *call)
{
    struct window_reach reaches[WINDOWS_MAX] = {0};
    struct writer *out = &call->out;
    struct calendar calendar;

    read_calendar(&calendar, call->api, NULL);
    VEC_EACH (node, &sched_cluster(call->api->sched)->nodes) {
        if (*node && (*node)->present)
            count_node(reaches, &calendar, *node);
    }
    begin_map(out, NULL);
    begin_list(out, "items");
    for (size_t i = 0; i < calendar.len; i++) {
        begin_map(out, NULL);
        put_window(out, call->api, &calendar.items[i]);
        put_selector(out, &calendar.items[i].window->nodes);
        put_reach(out, &reaches[i]);
        end_map(out);
        VEC_CLEAR(&reaches[i].shut_out);
    }
    end_list(out);
    end_map(out);
    call_reply(call);
}
