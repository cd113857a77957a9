/* selection.c - turns names or filters into jobs, and reports on each. */
#include "cmd/client/selection.h"

#include "base/text.h"
#include "cmd/client/terminal.h"

struct filters {
    struct job_filter jobs;
    const char *states; /* as typed */
    bool takes_all;
};

static bool find_by_name(struct selection *selection, int count, char **names)
{
    struct client *client = &selection->client;

    if (!client->namespace)
        return client_fail(client, EXIT_USAGE, "a name needs one namespace, not -A");
    for (int i = 0; i < count; i++) {
        json_object *job = lookup_job(client, names[i]);
        bool is_repeated = false;

        if (!job)
            return false;
        JSON_EACH (each, selection->jobs)
            is_repeated |= text_equal(job_reference(each.value).text, job_reference(job).text);
        if (!is_repeated)
            json_push(selection->jobs, json_hold(job));
        json_free(job);
    }
    return true;
}

/* A namespace is often shared, so other people's jobs have to be asked for. */
static bool keep_users_jobs(struct selection *selection, json_object *jobs)
{
    bool is_for_me = !selection->user && !selection->takes_all_users;
    char *user = is_for_me ? client_user(&selection->client) : xstrdup(selection->user);

    if (is_for_me && !user)
        return false;
    JSON_EACH (each, jobs) {
        if (!user || text_equal(job_user(each.value), user))
            json_push(selection->jobs, json_hold(each.value));
    }
    if (json_len(jobs) == 0)
        terminal_note("No job matches.");
    else if (json_len(selection->jobs) == 0)
        terminal_note("No job of %s matches. Other users have %zu, which --all-users takes.", user,
                      json_len(jobs));
    free(user);
    return true;
}

static bool find_by_filter(struct selection *selection, struct filters *filters, const char *states)
{
    struct client *client = &selection->client;
    bool ok =
        lookup_read_states(client, filters->states ? filters->states : states, &selection->states);

    filters->jobs.states = selection->states.data;

    json_object *jobs = ok ? lookup_jobs(client, &filters->jobs) : NULL;

    ok = jobs && keep_users_jobs(selection, jobs);
    json_free(jobs);
    return ok;
}

static bool find_jobs(struct selection *selection, struct filters *filters, const char *states,
                      int count, char **names)
{
    const char *const values[] = {filters->jobs.queue, filters->jobs.name, filters->states,
                                  selection->user};
    struct client *client = &selection->client;
    bool narrows = filters->jobs.queue || filters->jobs.name || filters->states;

    /* A script's unset variable must not select everything. */
    for (size_t i = 0; i < ARRAY_LEN(values); i++) {
        if (values[i] && !*values[i])
            return client_fail(client, EXIT_USAGE, "a filter's value is empty");
    }
    if (selection->user && selection->takes_all_users)
        return client_fail(client, EXIT_USAGE, "give --user or --all-users, not both");
    if (count > 0 && (narrows || filters->takes_all))
        return client_fail(client, EXIT_USAGE, "give names or filters, not both");
    if (count > 0)
        return find_by_name(selection, count, names);
    /* --user goes with names too, so alone it may be a command whose name has gone missing. */
    if (!narrows && !filters->takes_all)
        return client_fail(client, EXIT_USAGE,
                           "name a job, or give a filter such as --queue or --all");
    return find_by_filter(selection, filters, states);
}

/* With names, --user is a check. */
static bool check_user(struct selection *selection)
{
    JSON_EACH (each, selection->user ? selection->jobs : NULL) {
        if (!text_equal(job_user(each.value), selection->user))
            return client_fail(&selection->client, EXIT_FAILURE, "%s belongs to %s, not to %s",
                               job_reference(each.value).text, job_user(each.value),
                               selection->user);
    }
    return true;
}

void selection_start(struct selection *selection, const struct usage *usage, const char *states,
                     int argc, char **argv)
{
    struct filters filters = {0};
    const struct flag flags[] = {
        {"all", NULL, "All your jobs", .toggle = &filters.takes_all},
        {"name", "PATTERN", "Those whose names match, as in 'sweep-*'", .text = &filters.jobs.name},
        {"queue", "PATH", "Those in this queue and below it", 'q', .text = &filters.jobs.queue},
        {"state", "STATES", "Those in these states, joined by commas", .text = &filters.states},
        {"user", "NAME", "This user's jobs in place of yours", 'u', .text = &selection->user},
        {"all-users", NULL, "Everyone's jobs in place of yours",
         .toggle = &selection->takes_all_users},
        {"dry-run", NULL, "Say what would happen, and change nothing",
         .toggle = &selection->is_dry_run},
        {0},
    };
    struct usage whole = *usage;

    whole.flags = flags;
    whole.max_args = -1;

    int count = client_start(&selection->client, &whole, TAKES_NAMESPACE | TAKES_ALL_NAMESPACES,
                             argc, argv);

    selection->is_by_name = count > 0;
    selection->jobs = json_object_new_array();
    selection->pods = json_object_new_object();
    if (!find_jobs(selection, &filters, states, count, argv + 1) || !check_user(selection)) {
        selection_report_failure(selection, NULL);
        json_free(selection->jobs);
        selection->jobs = NULL;
    }
}

void selection_reverse(struct selection *selection)
{
    if (selection->is_by_name)
        return;

    json_object *reversed = json_object_new_array();

    for (size_t i = json_len(selection->jobs); i-- > 0;)
        json_push(reversed, json_hold(json_item(selection->jobs, i)));
    json_free(selection->jobs);
    selection->jobs = reversed;
}

int selection_finish(struct selection *selection)
{
    int status = client_finish(&selection->client, true);

    json_free(selection->jobs);
    json_free(selection->pods);
    buffer_clear(&selection->states);
    return selection->exit_status ? selection->exit_status : status;
}

/* The caller frees it. */
static char *title_of(const struct selection *selection, json_object *job)
{
    if (selection->client.namespace)
        return xstrdup(job_reference(job).text);
    return xasprintf("%s in %s", job_reference(job).text, json_text_or_empty(job, "namespace"));
}

void selection_report(const struct selection *selection, json_object *job, const char *outcome)
{
    char *title = title_of(selection, job);

    terminal_line("%s %s%s", title, outcome, selection->is_dry_run ? " (dry run)" : "");
    free(title);
}

void selection_report_failure(struct selection *selection, json_object *job)
{
    char *title = job ? title_of(selection, job) : NULL;

    command_fail("%s%s%s", title ? title : "", title ? ": " : "", selection->client.problem.text);
    selection->exit_status = selection->client.exit_status;
    free(title);
}
