/* submit.c - `muster submit`: runs a command as a job. */
#include "base/text.h"
#include "cmd/client/batch_manifest.h"
#include "cmd/client/follow.h"
#include "cmd/client/lookup.h"
#include "cmd/client/terminal.h"
#include "cmd/commands.h"
#include "kinds/table.h"
#include "kube/decode/decode.h"
#include "net/http_client.h"
#include "sched/after.h"
#include "workload/request.h"

struct options {
    struct batch_options job;
    bool is_dry_run;
    bool follows;
};

/* Everything after "--" is the job's, so none of it is taken for a flag. */
static int split_command(struct batch_options *job, int argc, char **argv)
{
    int own = 1;

    while (own < argc && !text_equal(argv[own], "--"))
        own++;
    job->command_len = MAX(argc - own - 1, 0);
    job->command = argv + argc - job->command_len;
    return own;
}

static void parse_options(struct client *client, struct options *options, int argc, char **argv)
{
    struct batch_options *job = &options->job;
    const struct flag flags[] = {
        {"image", "IMAGE", "The container's image", 'i', .text = &job->image},
        {"nodes", "N", "How many copies of the command start together", 'N', .number = &job->nodes},
        {"gpus", "N", "GPUs for each", 'G', .number = &job->gpus},
        {"cpus", "N", "Cores for each", 'c', .text = &job->cpus},
        {"memory", "AMOUNT", "Memory for each, such as 64Gi", .text = &job->memory},
        {"queue", "PATH", "Else where the placement rules put it", 'q', .text = &job->queue},
        {"time", "TIME", "Its run-time limit, such as 4h or 4:00:00", 't', .text = &job->time},
        {"priority", "CLASS", "The name of a PriorityClass", .text = &job->priority},
        {"after", "JOB,...", "Start once these jobs have succeeded", .values = &job->after},
        {"begin", "TIME", "Start no earlier, as in 2027-03-01T22:00:00Z", .text = &job->begin},
        {"retries", "N", "How often to start again after a failure", .number = &job->retries},
        {"env", "NAME[=VALUE]", "Set a variable, or pass yours on; repeatable", 'e',
         .values = &job->variables},
        {"volume", "CLAIM:PATH[:ro]", "Mount a PersistentVolumeClaim; repeatable", 'v',
         .values = &job->volumes},
        {"workdir", "PATH", "Where the command runs", .text = &job->workdir},
        {"node-label", "KEY=VALUE", "Use only nodes with this label; repeatable",
         .values = &job->node_labels},
        {"annotation", "KEY=VALUE", "Such as muster/checkpoint-every=30m; repeatable",
         .values = &job->annotations},
        {"dry-run", NULL, "Print the manifest, and submit nothing", .toggle = &options->is_dry_run},
        {"follow", NULL, "Show the wait and the log, and exit as the job does", 'f',
         .toggle = &options->follows},
        {0},
    };
    const struct usage usage = {
        .synopsis = "submit NAME --image IMAGE [FLAGS] [-- COMMAND [ARG...]]",
        .about = "Runs a command as a job, once on each of its nodes. The job is a PyTorchJob, so\n"
                 "torchrun needs no flags, and other programs can read MASTER_ADDR and RANK.",
        .examples =
            "  muster submit bert --image example.com/train:1 --nodes 2 --gpus 8 \\\n"
            "      --queue root.research --time 4h -- torchrun train.py\n"
            "  muster submit eval -i example.com/train:1 -G 1 --after bert -f -- python eval.py\n"
            "  muster submit big -i example.com/train:1 -N 16 -G 8 --dry-run | muster try -f -\n",
        .flags = flags,
        .min_args = 1,
        .max_args = 1,
    };

    client_start(client, &usage, TAKES_NAMESPACE, split_command(job, argc, argv), argv);
    job->name = argv[1];
    job->namespace = client->namespace;
}

/* Only a warning, since such a job may still come, or may have succeeded and been deleted. */
static void warn_of_missing_jobs(struct client *client, json_object *manifest)
{
    struct names names = {0};

    after_split(annotation_of(manifest, AFTER_KEY), &names);
    VEC_EACH (name, &names) {
        json_object *job = lookup_job(client, *name);

        if (!job && client->exit_status == EXIT_NOT_FOUND)
            command_warn("--after: %s", client->problem.text);
        json_free(job);
    }
    names_clear(&names);
}

static json_object *create(struct client *client, json_object *manifest)
{
    const char *name = json_text(manifest, "metadata.name");
    char *namespace = http_escape(client->namespace);
    char *path = kind_path(&pytorch_kind, pytorch_kind.versions[0], namespace, NULL);
    json_object *created =
        client_send(client, &(struct client_request){PEER_CLUSTER, path, .json = manifest});

    if (!created && client->http_status == 409)
        client_fail(
            client, EXIT_FAILURE,
            "pytorchjob/%s exists; choose another name, or delete it with 'muster cancel %s'", name,
            name);
    else if (!created && client->http_status == 404 && !strstr(client->problem.text, "namespaces"))
        client_fail(
            client, EXIT_FAILURE,
            "the cluster has no CRD for PyTorchJob; 'muster doctor' checks the installation");
    free(path);
    free(namespace);
    return created;
}

static bool submit(struct client *client, json_object *manifest, bool follows)
{
    json_object *created = create(client, manifest);
    const char *name = json_text(manifest, "metadata.name");

    if (!created)
        return false;
    if (follows)
        terminal_note("pytorchjob/%s submitted; Ctrl-C leaves it running", name);
    else
        terminal_line("pytorchjob/%s submitted", name);
    warn_of_missing_jobs(client, manifest);

    bool ok = !follows || follow_job(client, created);

    json_free(created);
    return ok;
}

int cmd_submit(int argc, char **argv)
{
    struct options options = {.job.nodes = 1};
    struct client client = {0};
    struct error err;

    parse_options(&client, &options, argc, argv);

    json_object *manifest = batch_manifest(&options.job, &err);
    bool ok = manifest || client_fail(&client, EXIT_USAGE, "%s", err.text);

    if (ok && options.is_dry_run)
        terminal_yaml(manifest);
    else if (ok)
        ok = submit(&client, manifest, options.follows);
    json_free(manifest);
    batch_options_clear(&options.job);
    return client_finish(&client, ok);
}
