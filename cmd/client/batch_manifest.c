#include "cmd/client/batch_manifest.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/buffer.h"
#include "base/clock_span.h"
#include "base/duration.h"
#include "base/instant.h"
#include "base/quantity.h"
#include "base/text.h"
#include "base/utf8.h"
#include "kinds/kubeflow/spec.h"
#include "kinds/table.h"
#include "sched/specs.h"
#include "workload/request.h"
#include "workload/routing.h"

#define MEMORY_MIN ((quantity)1000 << 20) /* 1Mi */
#define LABEL_MAX 63
#define SHARED_MEMORY "/dev/shm"

/* Kubernetes replaces $(NAME) and $$ in commands and variables, unless the $ is doubled. */
static json_object *literal(const char *text)
{
    struct buffer out = {0};

    for (; *text; text++) {
        if (*text == '$' && (text[1] == '(' || text[1] == '$'))
            buffer_puts(&out, "$");
        buffer_append(&out, text, 1);
    }

    json_object *value = json_object_new_string(buffer_text(&out));

    buffer_clear(&out);
    return value;
}

/* Of "KEY=VALUE". The caller frees it. */
static char *key_of(const char *pair)
{
    return xstrndup(pair, strcspn(pair, "="));
}

static bool add_pairs(json_object *root, const char *path, const struct flag_values *pairs,
                      const char *flag, struct error *err)
{
    VEC_EACH (pair, pairs) {
        const char *sign = strchr(*pair, '=');

        if (!sign || sign == *pair)
            return error_set(err, "--%s: \"%s\" is not KEY=VALUE", flag, *pair);

        char *key = key_of(*pair);

        json_set_key_text(json_ensure_map(root, path), key, sign + 1);
        free(key);
    }
    return true;
}

static bool add_variable(json_object *container, const char *pair, struct error *err)
{
    char *name = key_of(pair);
    const char *value = pair[strlen(name)] ? pair + strlen(name) + 1 : getenv(name);
    bool ok = *name && value;

    if (ok) {
        json_object *variable = json_push_map(json_ensure_array(container, "env"));

        json_set_text(variable, "name", name);
        json_set(variable, "value", literal(value));
    }
    free(name);
    return ok ||
           error_set(err, "--env: \"%s\" is not NAME=VALUE, or a variable that is set here", pair);
}

static bool add_resources(json_object *container, const struct batch_options *options,
                          struct error *err)
{
    quantity amount = 0;

    if (options->cpus && (!quantity_parse(options->cpus, &amount, NULL) || amount <= 0))
        return error_set(err, "--cpus: \"%s\" is not a number of cores, such as 8 or 0.5",
                         options->cpus);
    /* A bare number is megabytes to Slurm, and bytes to Kubernetes. */
    if (options->memory &&
        (!quantity_parse(options->memory, &amount, NULL) || amount < MEMORY_MIN ||
         !isalpha((unsigned char)options->memory[strlen(options->memory) - 1])))
        return error_set(err,
                         "--memory: \"%s\" is not an amount with a unit, such as 64Gi or 500Mi",
                         options->memory);
    if (options->cpus)
        json_set_text(container, "resources.requests.cpu", options->cpus);
    if (options->memory)
        json_set_text(container, "resources.limits.memory", options->memory);
    if (options->gpus > 0)
        json_set_key(json_ensure_map(container, "resources.limits"), "nvidia.com/gpu",
                     json_object_new_int64(options->gpus));
    return true;
}

/* Returns the mount, borrowed. */
static json_object *add_mount(json_object *container, json_object *volume, const char *path)
{
    json_object *mount = JSON_OF("name", json_text(volume, "name"), "mountPath", path);

    json_push(json_ensure_array(container, "volumeMounts"), mount);
    return mount;
}

/* Borrowed. A claim that is mounted twice must still be one volume. */
static json_object *volume_of_claim(json_object *pod, const char *claim)
{
    json_object *volumes = json_ensure_array(pod, "volumes");
    json_object *volume = json_find(volumes, "persistentVolumeClaim.claimName", claim);

    if (!volume) {
        volume = json_push_map(volumes);
        json_set_textf(volume, "name", "volume-%zu", json_len(volumes));
        json_set_text(volume, "persistentVolumeClaim.claimName", claim);
    }
    return volume;
}

static bool add_volume(json_object *pod, json_object *container, const char *text,
                       struct error *err)
{
    char *copy = xstrdup(text);
    char *mode = copy;
    const char *claim = strsep(&mode, ":");
    const char *path = strsep(&mode, ":");
    bool ok =
        *claim && !strchr(claim, '/') && path && *path == '/' && (!mode || text_equal(mode, "ro"));

    if (ok) {
        json_object *mount = add_mount(container, volume_of_claim(pod, claim), path);

        if (mode)
            json_set_flag(mount, "readOnly", true);
    }
    free(copy);
    return ok || error_set(err,
                           "--volume: \"%s\" is not CLAIM:/PATH or CLAIM:/PATH:ro, where CLAIM "
                           "names a PersistentVolumeClaim",
                           text);
}

/* A container's own 64 MiB are too few for NCCL and for PyTorch's data loaders. */
static void add_shared_memory(json_object *pod, json_object *container)
{
    json_object *volume = JSON_OF("name", "shared-memory", "emptyDir.medium", "Memory");

    json_push(json_ensure_array(pod, "volumes"), volume);
    add_mount(container, volume, SHARED_MEMORY);
}

static bool fill_pod(json_object *pod, const struct batch_options *options, struct error *err)
{
    json_object *container =
        JSON_OF("name", BATCH_CONTAINER, "image", options->image, "workingDir", options->workdir);

    json_push(json_ensure_array(pod, "containers"), container);
    for (int i = 0; i < options->command_len; i++)
        json_push(json_ensure_array(container, "command"), literal(options->command[i]));
    VEC_EACH (pair, &options->variables) {
        if (!add_variable(container, *pair, err))
            return false;
    }
    if (!add_resources(container, options, err))
        return false;
    VEC_EACH (text, &options->volumes) {
        if (!add_volume(pod, container, *text, err))
            return false;
    }
    if (!json_find(json_array(container, "volumeMounts"), "mountPath", SHARED_MEMORY))
        add_shared_memory(pod, container);
    if (options->priority)
        json_set_text(pod, "priorityClassName", options->priority);
    return add_pairs(pod, "nodeSelector", &options->node_labels, "node-label", err);
}

static void add_role(json_object *job, const char *name, int64_t replicas, json_object *pod)
{
    json_object *role = json_ensure_map(json_ensure_map(job, "spec.pytorchReplicaSpecs"), name);

    json_set_int(role, "replicas", replicas);
    json_set_text(role, "restartPolicy", "Never");
    json_set(role, "template.spec", json_copy(pod));
}

static bool add_roles(json_object *job, const struct batch_options *options, struct error *err)
{
    json_object *pod = json_object_new_object();
    bool ok = fill_pod(pod, options, err);

    /* Without GPUs, torchrun would start a process for each core of the whole machine. */
    if (options->gpus == 0)
        json_set_text(job, "spec.nprocPerNode", "1");
    add_role(job, "Master", 1, pod);
    if (options->nodes > 1)
        add_role(job, "Worker", options->nodes - 1, pod);
    json_free(pod);
    return ok;
}

static void annotate(json_object *job, const char *key, const char *value)
{
    json_set_key_text(json_ensure_map(job, "metadata.annotations"), key, value);
}

static void add_queue(json_object *job, const char *queue)
{
    /* Not every queue's name fits in a label. */
    if (strlen(queue) > LABEL_MAX || strpbrk(queue, ":#/@"))
        json_set_text(job, "spec.runPolicy.schedulingPolicy.queue", queue);
    else
        json_set_key_text(json_ensure_map(job, "metadata.labels"), QUEUE_LABEL, queue);
}

static bool add_limit(json_object *job, const char *time, struct error *err)
{
    int64_t ms = 0;

    if ((!duration_parse(time, &ms, NULL) && !clock_span_parse(time, &ms)) || ms < SECOND_MS)
        return error_set(err, "--time: \"%s\" is not a time such as 90m, 4h, 4:00:00 or 2-12:00:00",
                         time);

    char *seconds = xasprintf("%" PRId64, (ms + SECOND_MS - 1) / SECOND_MS);

    json_set_key_text(json_ensure_map(job, "metadata.labels"),
                      "kueue.x-k8s.io/max-exec-time-seconds", seconds);
    free(seconds);
    return true;
}

/* A bare name means a job that was submitted in the same way. */
static void add_dependencies(json_object *job, const struct flag_values *after)
{
    struct buffer list = {0};

    VEC_EACH (names, after) {
        char *copy = xstrdup(*names);

        for (char *rest = copy, *name; (name = strsep(&rest, ","));) {
            name += strspn(name, " ");
            buffer_printf(&list, "%s%s%s", list.len ? "," : "",
                          strchr(name, '/') ? "" : "pytorchjob/", name);
        }
        free(copy);
    }
    if (list.len > 0)
        annotate(job, AFTER_KEY, list.data);
    buffer_clear(&list);
}

static bool add_terms(json_object *job, const struct batch_options *options, struct error *err)
{
    if (options->time && !add_limit(job, options->time, err))
        return false;
    if (options->begin && !instant_parse(options->begin, &(int64_t){0}, err))
        return error_wrap(err, "--begin");
    if (options->begin)
        annotate(job, START_AFTER_KEY, options->begin);
    add_dependencies(job, &options->after);
    if (options->queue)
        add_queue(job, options->queue);
    /* The processes of a distributed program can only start again together. */
    if (options->retries > 0) {
        annotate(job, "muster/restart", "gang");
        json_set_int(job, "spec.runPolicy.backoffLimit", options->retries);
    }
    return add_pairs(job, "metadata.annotations", &options->annotations, "annotation", err);
}

static bool check_count(const char *flag, int64_t count, int64_t least, struct error *err)
{
    return (count >= least && count <= GANG_MEMBERS_MAX) ||
           error_set(err, "--%s must be from %" PRId64 " to %d", flag, least, GANG_MEMBERS_MAX);
}

/* The API server would replace other bytes without a word. */
static bool check_text(json_object *job, struct error *err)
{
    uint32_t code;

    for (const char *text = json_dump(job, NULL); *text; text += utf8_decode(text, &code)) {
        if (!utf8_decode(text, &code))
            return error_set(err, "the command or a flag's value is not UTF-8 text");
    }
    return true;
}

static bool check_job(json_object *job, struct error *err)
{
    struct job_spec spec;
    struct job_request request;
    bool ok = job_read(&spec, &request, &pytorch_kind, job, err);

    job_request_clear(&request);
    job_spec_clear(&spec);
    return ok;
}

json_object *batch_manifest(const struct batch_options *options, struct error *err)
{
    json_object *job =
        JSON_OF("apiVersion", pytorch_kind.versions[0], "kind", pytorch_kind.name, "metadata.name",
                options->name, "metadata.namespace", options->namespace);

    if ((!text_is_empty(options->image) ||
         error_set(err, "name the container's image with --image")) &&
        check_count("nodes", options->nodes, 1, err) &&
        check_count("gpus", options->gpus, 0, err) &&
        check_count("retries", options->retries, 0, err) && add_terms(job, options, err) &&
        add_roles(job, options, err) && check_text(job, err) && check_job(job, err))
        return job;
    json_free(job);
    return NULL;
}

void batch_options_clear(struct batch_options *options)
{
    VEC_CLEAR(&options->after);
    VEC_CLEAR(&options->variables);
    VEC_CLEAR(&options->volumes);
    VEC_CLEAR(&options->node_labels);
    VEC_CLEAR(&options->annotations);
}
