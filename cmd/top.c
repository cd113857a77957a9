/* top.c - `muster top`: reorders one user's waiting jobs.
 *
 * The chosen jobs stay where they are, and that user's others step back to just behind them. No job
 * moves forward, so none can pass another user's, whatever is written and however often. */
#include "base/text.h"
#include "cmd/client/selection.h"
#include "cmd/commands.h"
#include "kinds/table.h"
#include "net/timestamp.h"
#include "workload/place.h"

#define LIST_TRIES 4

struct entry {
    json_object *job; /* borrowed */
    json_object *objects;
    size_t choice; /* its place among the chosen; for any other job, how many those are */
    size_t listed;

    /* The time that orders it lies between these, since only whole seconds are shown. */
    int64_t earliest;
    int64_t latest;
    int64_t new_place; /* or 0 to stay */
};

/* The waiting jobs that share a namespace, a user, a queue and a priority. */
struct line {
    struct entry *items;
    size_t len;
    size_t cap;
};

static bool has_same(json_object *a, json_object *b, const char *field)
{
    return text_equal(json_text(a, field), json_text(b, field));
}

static bool is_same_job(json_object *a, json_object *b)
{
    return has_same(a, b, "namespace") && has_same(a, b, "kind") && has_same(a, b, "name");
}

static bool is_rival(json_object *a, json_object *b)
{
    return has_same(a, b, "namespace") && has_same(a, b, "user") && has_same(a, b, "queue");
}

static int64_t priority_of(json_object *job)
{
    return json_int(job, "priority", 0);
}

static bool shares_line(json_object *a, json_object *b)
{
    return is_rival(a, b) && priority_of(a) == priority_of(b);
}

static size_t index_in(json_object *jobs, json_object *job)
{
    size_t index = 0;

    while (index < json_len(jobs) && !is_same_job(json_item(jobs, index), job))
        index++;
    return index;
}

/* A Deployment's waiting replicas are ordered by their pods, not by it. */
static json_object *objects_that_wait(struct selection *selection, json_object *job)
{
    json_object *all = selection_objects(selection, job, PODS_LIVE_OF_GROUPS_AND_REPLICAS);
    json_object *waiting = all ? json_object_new_array() : NULL;

    JSON_EACH (each, all) {
        if (!kind_of(each.value)->replication && !json_text(each.value, "spec.nodeName"))
            json_push(waiting, json_hold(each.value));
    }
    json_free(all);
    return waiting;
}

static bool add_entry(struct selection *selection, struct line *line, json_object *job)
{
    struct entry entry = {job, objects_that_wait(selection, job), index_in(selection->jobs, job),
                          .listed = line->len};

    if (!entry.objects)
        return entry.choice == json_len(selection->jobs) &&
               selection->client.exit_status == EXIT_NOT_FOUND;
    entry.earliest = timestamp_parse(json_text(job, "queuedAt"),
                                     timestamp_parse(json_text(job, "createdAt"), 0));
    entry.latest = entry.earliest + SECOND_MS - 1;
    JSON_EACH (each, entry.objects)
        entry.earliest = MAX(entry.earliest, place_at_of(each.value));
    entry.latest = MAX(entry.latest, entry.earliest);
    VEC_PUSH(line, entry);
    return true;
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left;
    const struct entry *b = right;

    if (a->choice != b->choice)
        return COMPARE(a->choice, b->choice);
    if (a->earliest != b->earliest)
        return COMPARE(a->earliest, b->earliest);
    return COMPARE(a->listed, b->listed);
}

/* Gives a new place to each entry that might be ahead of the one before it. */
static void plan_places(struct line *line, size_t chosen)
{
    int64_t before = 0;

    VEC_SORT(line, compare_entries);
    VEC_EACH (entry, line) {
        if (entry->earliest <= before)
            entry->new_place = before = MAX(before, entry->latest) + 1;
        else if (entry->choice < chosen)
            before = entry->latest;
    }
}

/* From the back, so that the order is sound if this is cut short. */
static bool write_places(struct selection *selection, const struct line *line)
{
    for (size_t i = line->len; i-- > 0;) {
        const struct entry *entry = &line->items[i];

        if (entry->new_place &&
            !selection_annotate(selection, entry->objects, PLACE_AT_KEY,
                                timestamp_format_micro(entry->new_place).text) &&
            selection->client.exit_status != EXIT_NOT_FOUND)
            return false;
    }
    return true;
}

static void report(struct selection *selection, const struct line *line, json_object *waiting)
{
    size_t chosen = json_len(selection->jobs);

    for (size_t i = 0; i < line->len && line->items[i].choice < chosen; i++) {
        json_object *job = line->items[i].job;
        struct buffer outcome = {0};
        size_t higher = 0;

        JSON_EACH (each, waiting)
            higher += is_rival(each.value, job) && priority_of(each.value) > priority_of(job);
        buffer_printf(&outcome, "is now %zu of %zu among its user's jobs", i + 1, line->len);
        if (json_text(job, "queue"))
            buffer_printf(&outcome, " in %s", json_text(job, "queue"));
        if (higher > 0)
            buffer_printf(&outcome, ", after %zu of higher priority", higher);
        selection_report(selection, job, outcome.data);
        buffer_clear(&outcome);
    }
}

static bool reorder_line_of(struct selection *selection, json_object *job, json_object *waiting)
{
    struct line line = {0};
    bool ok = true;

    JSON_EACH (each, waiting)
        ok = ok && (!shares_line(each.value, job) || add_entry(selection, &line, each.value));
    plan_places(&line, json_len(selection->jobs));
    ok = ok && write_places(selection, &line);
    if (ok)
        report(selection, &line, waiting);
    VEC_EACH (entry, &line)
        json_free(entry->objects);
    VEC_CLEAR(&line);
    return ok;
}

/* `me` is NULL if a flag has said whose jobs are meant. */
static bool check_choice(struct client *client, json_object *job, json_object *waiting,
                         const char *me)
{
    if (index_in(waiting, job) == json_len(waiting))
        return client_fail(client, EXIT_FAILURE, "it is not waiting in a queue");
    if (me && !text_equal(job_user(job), me))
        return client_fail(client, EXIT_REFUSED,
                           "it belongs to %s, not to you; --user reorders another user's jobs",
                           job_user(job));
    return true;
}

static void reorder(struct selection *selection, json_object *waiting, const char *me)
{
    JSON_EACH (each, selection->jobs) {
        if (!check_choice(&selection->client, each.value, waiting, me))
            selection_report_failure(selection, each.value);
    }
    JSON_EACH (each, selection->exit_status ? NULL : selection->jobs) {
        bool is_done = false;

        for (size_t i = 0; i < each.index; i++)
            is_done |= shares_line(json_item(selection->jobs, i), each.value);
        if (!is_done && !reorder_line_of(selection, each.value, waiting))
            selection_report_failure(selection, each.value);
    }
}

/* The daemon and the API server describe a job differently, so all are taken from the one list. */
static void take_listed(json_object *jobs, json_object *waiting)
{
    for (size_t i = 0; i < json_len(jobs); i++) {
        json_object *listed = json_item(waiting, index_in(waiting, json_item(jobs, i)));

        if (listed)
            json_object_array_put_idx(jobs, i, json_hold(listed));
    }
}

/* The daemon may not list a job that has only just been submitted. */
static json_object *list_waiting(struct selection *selection)
{
    for (int tries = 1;; tries++) {
        json_object *waiting =
            lookup_jobs(&selection->client, &(struct job_filter){.states = "Waiting"});
        bool has_all = true;

        JSON_EACH (each, selection->jobs)
            has_all &= !json_text_is(each.value, "state", "Waiting") ||
                       index_in(waiting, each.value) < json_len(waiting);
        if (!waiting || has_all || tries == LIST_TRIES)
            return waiting;
        json_free(waiting);
        client_pause(&selection->client, SECOND_MS);
    }
}

static bool top(struct selection *selection)
{
    bool is_for_me = !selection->user && !selection->takes_all_users;
    char *me = is_for_me ? client_user(&selection->client) : NULL;

    /* Only the daemon knows each job's queue and priority, so it is asked again. */
    client_pause(&selection->client, 0);

    json_object *waiting = me || !is_for_me ? list_waiting(selection) : NULL;
    bool ok = waiting != NULL;

    if (ok) {
        lookup_warn_if_stored(&selection->client);
        take_listed(selection->jobs, waiting);
        reorder(selection, waiting, me);
    }
    json_free(waiting);
    free(me);
    return ok;
}

int cmd_top(int argc, char **argv)
{
    const struct usage usage = {
        .synopsis = "top [FLAGS] [[KIND/]NAME...]",
        .about = "Puts waiting jobs ahead of your others of the same queue and priority, in the\n"
                 "order given. Those others step back to just behind them, so no job passes\n"
                 "another user's.",
        .examples = "  muster top mnist\n"
                    "  muster top --name 'eval-*'\n",
    };
    struct selection selection = {0};

    selection_start(&selection, &usage, "waiting", argc, argv);
    if (json_len(selection.jobs) > 0 && !top(&selection))
        selection_report_failure(&selection, NULL);
    return selection_finish(&selection);
}
