/* logs.c - `muster logs`: prints a pod's log. */
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#include "base/text.h"
#include "cmd/client/lookup.h"
#include "cmd/client/members.h"
#include "cmd/client/terminal.h"
#include "cmd/commands.h"

struct log_options {
    const char *job;
    const char *container;
    int64_t tail;
    int64_t since_ms;
    bool follow;
    bool previous;
    bool timestamps;
    bool raw;
};

/* By its pod's name, or as "worker-0". */
static bool is_named(json_object *member, const char *name)
{
    char *own = member_label(member);
    bool named = json_text_is(member, "pod", name) || strcasecmp(own, name) == 0 ||
                 strcasecmp(json_text_or_empty(member, "role"), name) == 0;

    free(own);
    return named;
}

/* Borrowed from `members`. Without a `name`, the pod that most likely tells how the job goes. */
static const char *choose_pod(json_object *members, const char *name)
{
    static const char *const leaders[] = {"launcher", "chief", "master", "leader", "worker"};

    for (size_t i = 0; !name && i < ARRAY_LEN(leaders); i++) {
        JSON_EACH (each, members)
            name = is_named(each.value, leaders[i]) ? leaders[i] : name;
    }
    JSON_EACH (each, members) {
        if (json_text(each.value, "pod") && (!name || is_named(each.value, name)))
            return json_text(each.value, "pod");
    }
    return NULL;
}

/* The caller frees the name. */
static char *find_pod(struct client *client, json_object *job, const char *name)
{
    json_object *members = job ? members_of(client, job) : NULL;
    char *pod = xstrdup(choose_pod(members, name));

    if (members && !choose_pod(members, NULL))
        client_fail(client, EXIT_NOT_FOUND, "%s has no pods; 'muster why %s' says why",
                    job_reference(job).text, job_reference(job).text);
    else if (members && !pod)
        client_fail(client, EXIT_NOT_FOUND, "%s has no pod %s; 'muster pods -j %s' lists them",
                    job_reference(job).text, name, job_reference(job).text);
    else if (pod && !name && json_len(members) > 1)
        fprintf(stderr, "Found %zu pods, using pod/%s\n", json_len(members), pod);
    json_free(members);
    return pod;
}

/* The API server refuses to choose among a pod's containers. */
static void add_default_container(struct client *client, struct buffer *path, size_t pod_path_len)
{
    char *pod_path = xstrndup(path->data, pod_path_len);
    json_object *pod =
        client_send(client, &(struct client_request){.peer = PEER_CLUSTER, .path = pod_path});
    const char *name = json_key_text(json_map(pod, "metadata.annotations"),
                                     "kubectl.kubernetes.io/default-container");

    if (!name)
        name = json_text(json_item(json_array(pod, "spec.containers"), 0), "name");
    path_add_query(path, "container", name);
    json_free(pod);
    free(pod_path);
}

static void add_options(struct buffer *path, const struct log_options *options)
{
    char tail[24];
    char since[24];

    snprintf(tail, sizeof(tail), "%" PRId64, options->tail);
    snprintf(since, sizeof(since), "%" PRId64, (options->since_ms + SECOND_MS - 1) / SECOND_MS);
    path_add_query(path, "container", options->container);
    path_add_query(path, "follow", options->follow ? "true" : NULL);
    path_add_query(path, "previous", options->previous ? "true" : NULL);
    path_add_query(path, "timestamps", options->timestamps ? "true" : NULL);
    path_add_query(path, "tailLines", options->tail >= 0 ? tail : NULL);
    path_add_query(path, "sinceSeconds", options->since_ms > 0 ? since : NULL);
}

struct log_printer {
    bool raw;
    struct buffer held;
};

static void print_piece(void *context, const char *bytes, size_t len)
{
    struct log_printer *printer = context;

    if (printer->raw) {
        fwrite(bytes, 1, len, stdout);
        terminal_flush();
    } else {
        terminal_print_log(&printer->held, bytes, len);
    }
}

/* `job` may be NULL. */
static bool print_log(struct client *client, json_object *job, const char *pod,
                      const struct log_options *options)
{
    struct log_printer printer = {.raw = options->raw};
    struct buffer path = {0};
    enum client_peer peer = lookup_add_pods_path(&path, job, client->namespace);

    lookup_print_cluster(job);
    path_add_segment(&path, pod);

    size_t pod_path_len = path.len;

    path_add_segment(&path, "log");
    add_options(&path, options);
    if (!options->container && peer == PEER_CLUSTER)
        add_default_container(client, &path, pod_path_len);

    struct client_request request = {peer, path.data, .data = print_piece, .context = &printer};
    json_object *ended = client_send(client, &request);
    bool ok = ended != NULL;

    print_piece(&printer, "", 0);
    json_free(ended);
    buffer_clear(&printer.held);
    buffer_clear(&path);
    return ok;
}

int cmd_logs(int argc, char **argv)
{
    struct log_options options = {.tail = -1};
    const struct flag flags[] = {
        {"job", "KIND/NAME", "The job that the pod belongs to", 'j', .text = &options.job},
        {"container", "NAME", "Else the pod's default container", 'c', .text = &options.container},
        {"follow", NULL, "Go on until the container ends", 'f', .toggle = &options.follow},
        {"previous", NULL, "From before the last restart", 'p', .toggle = &options.previous},
        {"tail", "LINES", "Only so many lines from the end", .number = &options.tail},
        {"since", "DURATION", "Only lines newer than this", .duration_ms = &options.since_ms},
        {"timestamps", NULL, "Start each line with its time", .toggle = &options.timestamps},
        {"raw", NULL, "Pass colours and control characters on", .toggle = &options.raw},
        {0},
    };
    const struct usage usage = {
        .synopsis = "logs [FLAGS] [POD] [-j [KIND/]NAME]",
        .about = "Prints a pod's log. With -j, POD may be a member such as worker-1, and without\n"
                 "POD it is the job's launcher, chief, master, leader or first worker.",
        .examples = "  muster logs mnist-worker-0 -j tfjob/mnist\n"
                    "  muster logs worker-1 -j tfjob/mnist --tail 20\n"
                    "  muster logs -f tfjob/mnist\n",
        .flags = flags,
        .max_args = 1,
    };
    struct client client = {0};
    const char *name = client_start(&client, &usage, TAKES_NAMESPACE, argc, argv) ? argv[1] : NULL;

    if (name && text_starts_with(name, "pod/")) {
        name += strlen("pod/");
    } else if (name && strchr(name, '/') && !options.job) {
        options.job = name;
        name = NULL;
    }
    if (!options.job && text_is_empty(name))
        return client_finish(&client,
                             client_fail(&client, EXIT_USAGE, "name a pod, or a job with -j"));

    json_object *job = options.job ? lookup_job(&client, options.job) : NULL;
    char *pod = options.job ? find_pod(&client, job, name) : xstrdup(name);
    bool ok = pod && print_log(&client, job, pod, &options);

    json_free(job);
    free(pod);
    return client_finish(&client, ok);
}
