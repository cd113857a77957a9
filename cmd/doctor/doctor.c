/* doctor.c - `muster doctor`: runs the checks and prints what they find. */
#include "cmd/doctor/doctor.h"

#include "cmd/client/terminal.h"
#include "cmd/commands.h"

static const char *const verdict_names[] = {"ok", "warning", "failed"};

static const struct {
    const char *name;
    void (*run)(struct doctor *doctor);
} checks[] = {
    {"crds", check_crds},
    {"rights", check_rights},
    {"extender", check_extender},
    {"webhooks", check_webhooks},
    {"gpus", check_gpus},
    {"rivals", check_rivals},
    {"bypasses", check_unasked_gpus},
    {"routing", check_unqueued_pods},
    {"autoscaler", check_autoscaler},
};

void doctor_report(struct doctor *doctor, enum verdict verdict, const char *remedy,
                   const char *format, ...)
{
    DECLARE_FORMATTED(message, format);

    json_push(doctor->findings, JSON_OF("check", doctor->check, "verdict", verdict_names[verdict],
                                        "message", message, "remedy", remedy));
    if (doctor->client.output != OUTPUT_JSON) {
        terminal_line("%-8s %-10s %s", verdict_names[verdict], doctor->check, message);
        if (remedy)
            terminal_line("%19s To mend it: %s", "", remedy);
    }
    free(message);
}

void doctor_give_up(struct doctor *doctor)
{
    bool refused = doctor->client.exit_status == EXIT_REFUSED;

    doctor_report(doctor, VERDICT_WARNING, refused ? "run this as a cluster administrator" : NULL,
                  "not checked: %s", doctor->client.problem.text);
}

json_object *doctor_get(struct doctor *doctor, const char *path, ...)
{
    DECLARE_FORMATTED(whole, path);

    json_object *reply = client_send(&doctor->client, &(struct client_request){.path = whole});

    free(whole);
    return reply;
}

json_object *doctor_list(struct doctor *doctor, const char *path)
{
    return client_list(&doctor->client, &(struct client_request){.path = path});
}

json_object *doctor_post(struct doctor *doctor, const char *path, json_object *body)
{
    struct buffer text = {0};

    buffer_puts(&text, json_dump(body, NULL));

    json_object *reply =
        client_send(&doctor->client, &(struct client_request){.path = path, .yaml = &text});

    buffer_clear(&text);
    json_free(body);
    return reply;
}

/* Returns false if the cluster cannot be reached or a check has failed. */
static bool examine(struct doctor *doctor)
{
    json_object *version = doctor_get(doctor, "/version");

    if (!version)
        return false;
    doctor->check = "version";
    check_version(doctor, version);
    json_free(version);
    for (size_t i = 0; i < ARRAY_LEN(checks); i++) {
        doctor->check = checks[i].name;
        checks[i].run(doctor);
    }
    if (doctor->client.output == OUTPUT_JSON)
        terminal_json(doctor->findings);
    return !json_find(doctor->findings, "verdict", verdict_names[VERDICT_FAILED]) ||
           client_fail(&doctor->client, EXIT_FAILURE, "a check has failed");
}

int cmd_doctor(int argc, char **argv)
{
    struct doctor doctor = {
        .client.namespace = "muster-system",
        .account = "muster",
        .scheduler_name = "muster",
        .probe_timeout_ms = 30 * SECOND_MS,
    };
    const struct flag flags[] = {
        {"namespace", "NAME", "Where muster is installed", 'n', .text = &doctor.client.namespace},
        {"service-account", "NAME", "muster's account there", .text = &doctor.account},
        {"scheduler-name", "NAME", "The kube-scheduler profile that calls the extender",
         .text = &doctor.scheduler_name},
        {"probe-timeout", "DURATION", "How long kube-scheduler may take; 0 creates no probe pods",
         .duration_ms = &doctor.probe_timeout_ms},
        {0},
    };
    const struct usage usage = {
        .synopsis = "doctor [FLAGS]",
        .about = "Checks an installation, and says how to mend what it finds. It creates two pods\n"
                 "in muster's namespace, which run nothing, and deletes them again.",
        .examples = "  muster doctor\n  muster doctor -n scheduling -o json\n",
        .flags = flags,
    };

    client_start(&doctor.client, &usage, TAKES_OUTPUT, argc, argv);
    doctor.findings = json_object_new_array();

    bool ok = examine(&doctor);

    json_free(doctor.findings);
    return client_finish(&doctor.client, ok);
}
