/* why.c - `muster why`: says what a job is waiting for. */
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "cmd/client/failure.h"
#include "cmd/client/lookup.h"
#include "cmd/client/members.h"
#include "cmd/client/terminal.h"
#include "cmd/commands.h"
#include "net/timestamp.h"

#define PODS_SHOWN 5

static void print_field(const char *label, const char *text)
{
    if (!text_is_empty(text))
        terminal_line("  %-10s%s", label, text);
}

static void print_headline(json_object *job, int64_t now)
{
    const char *state = json_text_or_empty(job, "state");
    const char *queued = json_text(job, "queuedAt");
    const char *finished = json_text(job, "finishedAt");
    struct job_reference name = job_reference(job);

    if (text_equal(state, "Waiting"))
        terminal_line("%s has been waiting for %s.", name.text,
                      format_age(queued ? queued : json_text(job, "createdAt"), now).text);
    else if (finished)
        terminal_line("%s %s %s ago.", name.text,
                      text_equal(state, "Failed") ? "failed" : "succeeded",
                      format_age(finished, now).text);
    else
        terminal_line("%s is %c%s.", name.text, *state | ' ', *state ? state + 1 : "");
}

static void print_outlook(json_object *job, int64_t now)
{
    const char *start = json_text(job, "estimatedStart");
    const char *stop = json_text(job, "outOfTimeAt");
    int64_t place = json_int(job, "place", 0);

    if (place > 0)
        terminal_line("  %-10s%" PRId64 " of %" PRId64 " in line", "Place:", place,
                      json_int(job, "inLine", place));
    if (start)
        terminal_line("  %-10sin about %s (%s), if jobs end when they say",
                      "Start:", format_span(timestamp_parse(start, now) - now).text, start);
    else if (place > 0 && !json_text_is(job, "reason", "OverBudget") &&
             !json_text_is(job, "reason", "Provisioning"))
        print_field("Start:", "no estimate, which needs the jobs in its way to declare run times");
    if (stop)
        terminal_line("  %-10sits run-time limit ends it in %s (%s)",
                      "Limit:", format_span(timestamp_parse(stop, now) - now).text, stop);
    if (json_flag(job, "reserving", false))
        print_field("Room:", "is being kept for it");
    if (json_text_is(job, "state", "Waiting") && !json_text(job, "reason"))
        print_field("Why:", "muster has not given a reason yet; check that it is running");
}

static void print_time_ahead(const char *label, const char *what, const char *time, int64_t now)
{
    int64_t left = timestamp_parse(time, now) - now;

    if (left > 0)
        terminal_line("  %-10s%s in %s (%s)", label, what, format_span(left).text, time);
}

/* The job's message has what was asked for and the answer, and often the failure. */
static void print_scale_up(json_object *job, int64_t now)
{
    json_object *scale_up = json_map(job, "scaleUp");
    const char *since = json_text(scale_up, "since");
    const char *failure = json_text(scale_up, "failure");
    int64_t nodes = json_int(scale_up, "newNodes", 0);

    if (since)
        terminal_line("  %-10s%s, asked %s ago, holds %" PRId64 " new node%s",
                      "Scale-up:", json_text_or_empty(scale_up, "name"),
                      format_age(since, now).text, nodes, text_plural(nodes));
    print_time_ahead("", "gives up", json_text(scale_up, "deadline"), now);
    print_time_ahead("Scale-up:", "failed, and may ask again", json_text(scale_up, "pausedUntil"),
                     now);
    if (failure && !strstr(json_text_or_empty(job, "message"), failure))
        terminal_line("  %-10sa scale-up failed: %s", "Earlier:", failure);
}

static void print_standing(json_object *standing, const char *sort, const char *rivals)
{
    terminal_line(
        "  %-10s%s %s is %" PRId64 " of %" PRId64 " %s that wait, %s%.2f GPUs of recent use",
        "Standing:", sort, json_text_or_empty(standing, "name"), json_int(standing, "place", 0),
        json_int(standing, "of", 0), rivals,
        json_flag(standing, "belowGuarantee", false) ? "below its guarantee and with " : "with ",
        json_object_get_double(json_key(standing, "recentGpus")));
}

static void print_standings(json_object *job)
{
    if (json_map(job, "userStanding"))
        print_standing(json_map(job, "userStanding"), "user", "users");
    JSON_EACH (each, json_array(job, "queueStandings"))
        print_standing(each.value, "queue", "siblings");
}

static void print_blocker(const char *label, json_object *blocker)
{
    const char *user = json_text(blocker, "user");
    struct short_text gpus = format_amount(blocker, "gpus");

    terminal_line("  %-10s%s -n %s: %s in %s, %s GPU%s%s%s", label, job_reference(blocker).text,
                  json_text_or_empty(blocker, "namespace"), json_text_or_empty(blocker, "state"),
                  json_text_or_empty(blocker, "queue"), gpus.text,
                  text_equal(gpus.text, "1") ? "" : "s", user ? ", by " : "", user ? user : "");
}

static void print_in_the_way(json_object *in_the_way)
{
    json_object *named = json_array(in_the_way, "items");
    int64_t hidden = json_int(in_the_way, "hidden", 0);
    int64_t more = json_int(in_the_way, "total", 0) - hidden - (int64_t)json_len(named);

    JSON_EACH (each, named)
        print_blocker(each.index ? "" : "Behind:", each.value);
    if (more > 0)
        terminal_line("  %-10sand %" PRId64 " more", "", more);
    if (hidden > 0)
        terminal_line("  %-10s%" PRId64 " job%s in other namespaces",
                      json_len(named) ? "" : "Behind:", hidden, text_plural(hidden));
}

static void print_timeline(json_object *job, int64_t now)
{
    json_object *timeline = json_array(job, "timeline");
    struct table table = {0};

    JSON_EACH (each, timeline) {
        table_cell(&table, "AGO", "%s", format_age(json_text(each.value, "time"), now).text);
        table_cell(&table, "EVENT", "%s", json_text_or_empty(each.value, "event"));
        table_cell(&table, "REASON", "%s", json_text_or_empty(each.value, "reason"));
        table_cell(&table, "MESSAGE", "%s", json_text_or_empty(each.value, "message"));
    }
    if (json_len(timeline) > 0)
        terminal_line("%s", "");
    table_print(&table);
}

/* Once a job has been admitted, what holds it up is in its pods. */
static void print_troubled_pods(struct client *client, json_object *job)
{
    json_object *members = members_of(client, job);
    int count = 0;

    JSON_EACH (each, members) {
        const char *status = member_status(each.value);
        const char *pod = json_text(each.value, "pod");
        const char *message = json_text(each.value, "message");

        if (!pod || text_equal(status, "Running") || text_equal(status, "Succeeded"))
            continue;
        if (++count <= PODS_SHOWN)
            terminal_line("  %-10s%s: %s%s%s", count == 1 ? "Pods:" : "", pod, status,
                          message ? ": " : "", message ? message : "");
    }
    if (count > PODS_SHOWN)
        terminal_line("  %-10sand %d more that do not run", "", count - PODS_SHOWN);
    json_free(members);
}

static void explain(struct client *client, json_object *job)
{
    int64_t now = loop_now(client->loop);
    json_object *members = json_map(job, "members");
    struct short_text gpus = format_amount(job, "gpus");

    print_headline(job, now);
    print_field("Reason:", json_text(job, "reason"));
    print_field("Why:", json_text(job, "message"));
    print_in_the_way(json_map(job, "inTheWay"));
    print_outlook(job, now);
    print_scale_up(job, now);
    print_standings(job);
    print_field("Queue:", json_text(job, "queue"));
    print_field("Cluster:", json_text(job, "cluster"));
    terminal_line("  %-10s%s, of which %s bound", "Members:", format_amount(members, "total").text,
                  format_amount(members, "bound").text);
    print_field("GPUs:", gpus.text);
    if (!json_text_is(job, "state", "Waiting") && !json_text_is(job, "state", "Succeeded"))
        print_troubled_pods(client, job);
    failure_print_log(client, job);
    if (client->output == OUTPUT_WIDE)
        print_timeline(job, now);
}

int cmd_why(int argc, char **argv)
{
    const struct usage usage = {
        .synopsis = "why [FLAGS] [KIND/]NAME",
        .about = "Says why a job is not running: its reason, the jobs in its way, its place in\n"
                 "line and when it may start, or which of its pods hold it up. -o wide adds its\n"
                 "timeline.",
        .examples = "  muster why tfjob/mnist\n"
                    "  muster why mnist -n team-a -o json\n",
        .min_args = 1,
        .max_args = 2,
    };
    struct client client = {0};
    int count = client_start(&client, &usage, TAKES_NAMESPACE | TAKES_OUTPUT, argc, argv);
    char *reference = count == 2 ? xasprintf("%s/%s", argv[1], argv[2]) : xstrdup(argv[1]);
    json_object *job = lookup_job(&client, reference);
    bool ok = job != NULL;

    if (ok)
        lookup_warn_if_stored(&client);
    if (ok && client.output == OUTPUT_JSON)
        terminal_json(job);
    else if (ok)
        explain(&client, job);
    json_free(job);
    free(reference);
    return client_finish(&client, ok);
}
