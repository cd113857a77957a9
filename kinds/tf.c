/* tf.c - TFJob: TF_CONFIG describes the cluster. */
#include <string.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/text.h"
#include "kinds/kubeflow/build.h"
#include "kinds/table.h"
#include "workload/field.h"

enum {
    CHIEF,
    MASTER,
    PS,
    WORKER,
    EVALUATOR
};

static bool read_tf(struct job_spec *job, json_object *spec, struct error *err)
{
    struct fields fields = {spec, "spec", err};
    int all_workers = -1;

    if (!field_choice(&fields, "successPolicy", CHOICES("AllWorkers"), &all_workers) ||
        !field_bool(&fields, "enableDynamicWorker", &job->roles[WORKER].may_fail))
        return false;
    if (job->roles[CHIEF].count > 0 && job->roles[MASTER].count > 0)
        return error_set(err, "spec.tfReplicaSpecs: has both a Chief and a Master; keep one");

    if (job->roles[CHIEF].count > 0 || job->roles[MASTER].count > 0) {
        job->decider = job->roles[CHIEF].count > 0 ? CHIEF : MASTER;
        job->roles[job->decider].leaders = LEADERS_ALL;
    } else {
        job->decider = WORKER;
        job->roles[WORKER].leaders = LEADERS_FIRST;
        job->success = all_workers == 0 ? SUCCESS_ALL : SUCCESS_FIRST;
    }
    return true;
}

static void put_digits(struct buffer *out, int32_t number)
{
    char digits[10];
    size_t start = sizeof(digits);

    do {
        digits[--start] = (char)('0' + number % 10);
        number /= 10;
    } while (number > 0);
    buffer_append(out, digits + start, sizeof(digits) - start);
}

/* Names have been checked, so they need no JSON escapes. */
static void put_addresses(struct buffer *out, const struct pod_draft *pod, int role, int32_t first,
                          int32_t count)
{
    const struct job_spec *job = pod->job;
    const char *domain = pod->build->options->cluster_domain;
    char *head = xasprintf("\"%s-%s-", job->name, job->kind->recipe->roles[role].lower);
    char *tail = xasprintf(".%s.svc%s%s:%d\"", job->namespace, text_is_empty(domain) ? "" : ".",
                           domain ? domain : "", job->roles[role].port);
    size_t head_len = strlen(head);
    size_t tail_len = strlen(tail);

    /* Every pod lists every member, so a printf here would be most of the cost of a large job. */
    for (int32_t i = first; i < first + count; i++) {
        if (i > first)
            buffer_append(out, ",", 1);
        buffer_append(out, head, head_len);
        put_digits(out, i);
        buffer_append(out, tail, tail_len);
    }
    free(head);
    free(tail);
}

static void put_whole_cluster(struct buffer *out, const struct pod_draft *pod)
{
    static const int by_name[] = {CHIEF, EVALUATOR, MASTER, PS, WORKER};
    const char *separator = "";

    for (size_t i = 0; i < ARRAY_LEN(by_name); i++) {
        int role = by_name[i];

        if (!pod->job->roles[role].present)
            continue;
        buffer_printf(out, "%s\"%s\":[", separator, tf_kind.recipe->roles[role].lower);
        put_addresses(out, pod, role, 0, pod->job->roles[role].count);
        buffer_puts(out, "]");
        separator = ",";
    }
}

/* Dynamic workers come and go, so each knows only itself and the parameter servers. */
static void put_sparse_cluster(struct buffer *out, const struct pod_draft *pod)
{
    buffer_puts(out, "\"worker\":{");
    if (pod->role == WORKER) {
        buffer_printf(out, "\"%d\":", pod->index);
        put_addresses(out, pod, WORKER, pod->index, 1);
    }
    buffer_puts(out, "},\"ps\":[");
    if (pod->role == WORKER)
        put_addresses(out, pod, PS, 0, pod->job->roles[PS].count);
    else if (pod->role == PS)
        put_addresses(out, pod, PS, pod->index, 1);
    buffer_puts(out, "]");
}

static void decorate_tf(const struct pod_draft *pod)
{
    bool dynamic = json_flag(pod->build->spec, "enableDynamicWorker", false);
    struct buffer cluster = {0};

    if (pod->is_probe || job_member_count(pod->job) == 1)
        return;
    if (dynamic)
        put_sparse_cluster(&cluster, pod);
    else
        put_whole_cluster(&cluster, pod);
    draft_env_in(pod, pod->main, "TF_CONFIG",
                 "{\"cluster\":{%s},\"task\":{\"type\":\"%s\",\"index\":%d}%s}",
                 buffer_text(&cluster), tf_kind.recipe->roles[pod->role].lower, pod->index,
                 dynamic ? "" : ",\"environment\":\"cloud\"");
    buffer_clear(&cluster);
}

static const struct recipe recipe = {
    .operator_name = "tfjob-controller",
    .specs_key = "tfReplicaSpecs",
    .container = "tensorflow",
    .port_name = "tfjob-port",
    .port = 2222,
    .may_spare_a_member = true,
    .roles =
        {
            [CHIEF] = {.name = "Chief", .lower = "chief"},
            [MASTER] = {.name = "Master", .lower = "master"},
            [PS] = {.name = "PS", .lower = "ps"},
            [WORKER] = {.name = "Worker", .lower = "worker"},
            [EVALUATOR] = {.name = "Evaluator", .lower = "evaluator"},
        },
    .read = read_tf,
    .decorate = decorate_tf,
};

const struct kind tf_kind = {
    KUBEFLOW_KIND("TFJob", "tfjobs", "v1"),
    .recipe = &recipe,
};
