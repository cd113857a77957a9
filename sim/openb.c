/* openb.c - reads the lists of nodes and pods, and turns their rows into the core's specs. */
#include "sim/openb.h"

#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#include "base/atom.h"
#include "base/error.h"
#include "base/strmap.h"
#include "base/text.h"
#include "sim/csv.h"

#define PRODUCT_LABEL "nvidia.com/gpu.product"

#define CPU_MAX INT64_C(1000000000)
#define MIB_MAX INT64_C(1000000000)
#define GPUS_MAX 1024
#define MODELS_MAX 64

/* The trace has no limit. */
#define PODS_PER_NODE 1000000

/* The columns of either list. */
struct columns {
    int name;
    int cpu;
    int memory;
    int gpus;
    int share; /* pods only */
    int model; /* may be absent */
};

struct row {
    int64_t cpu;
    int64_t memory;
    int64_t gpus;
};

static const char *const common_columns[] = {"cpu_milli", "memory_mib", NULL};

static bool require_columns(const struct csv *csv, const char *name, const char *gpus,
                            struct columns *columns, struct error *err)
{
    return csv_require(csv, name, &columns->name, err) &&
           csv_require(csv, "cpu_milli", &columns->cpu, err) &&
           csv_require(csv, "memory_mib", &columns->memory, err) &&
           csv_require(csv, gpus, &columns->gpus, err);
}

static bool read_row(const struct csv *csv, const struct columns *columns, size_t rows_so_far,
                     struct row *row, struct error *err)
{
    if (rows_so_far == OPENB_ROWS_MAX)
        return csv_fail(csv, err, "more than %d rows", OPENB_ROWS_MAX);
    if (!*csv_text(csv, columns->name))
        return csv_fail(csv, err, "the name is empty");
    if (strcasecmp(csv_text(csv, columns->name), "total") == 0)
        return csv_fail(csv, err, "this looks like a row of totals; remove it");
    if (!csv_integer(csv, columns->cpu, 0, CPU_MAX, &row->cpu, err) ||
        !csv_integer(csv, columns->memory, 0, MIB_MAX, &row->memory, err) ||
        !csv_integer(csv, columns->gpus, 0, GPUS_MAX, &row->gpus, err))
        return false;
    row->memory <<= 20;
    return true;
}

static bool add_node(struct openb *openb, struct csv *csv, const struct columns *columns,
                     struct strmap *names, struct error *err)
{
    const char *name = csv_text(csv, columns->name);
    struct row row = {0};

    if (!read_row(csv, columns, openb->nodes.len, &row, err))
        return false;
    if (strmap_get(names, name))
        return csv_fail(csv, err, "a second node named \"%.80s\"", name);
    strmap_put(names, name, names);
    VEC_PUSH(&openb->nodes,
             (struct openb_node){atom_get(name), atom_get(csv_text(csv, columns->model)), row.cpu,
                                 row.memory, row.gpus});
    return true;
}

bool openb_read_nodes(struct openb *openb, const char *path, struct error *err)
{
    struct csv *csv = csv_open(path, common_columns, err);
    struct columns columns = {.model = csv ? csv_column(csv, "model") : -1};
    struct strmap names = {0};
    enum csv_step step = CSV_ERROR;
    bool ok = csv && require_columns(csv, "sn", "gpu", &columns, err);
    bool has_gpus = false;

    while (ok && (step = csv_next(csv, err)) == CSV_ROW) {
        ok = add_node(openb, csv, &columns, &names, err);
        has_gpus |= ok && VEC_LAST(&openb->nodes).gpus > 0;
    }
    strmap_clear(&names, NULL);
    csv_close(csv);
    return step == CSV_END && (has_gpus || error_set(err, "%s: no node has a GPU", path));
}

static bool require_models(struct pod_shape *draft, const char *text)
{
    const char *models[MODELS_MAX];
    char *copy = xstrdup(text);
    char *rest = NULL;
    const char *model = strtok_r(copy, "| ", &rest);
    size_t count = 0;

    for (; model && count < MODELS_MAX; model = strtok_r(NULL, "| ", &rest))
        models[count++] = model;
    if (count && !model)
        selector_require(&draft->rules.selector, PRODUCT_LABEL, SELECT_IN, models, count);
    free(copy);
    return !model;
}

static bool add_pod(struct openb *openb, struct csv *csv, const struct columns *columns,
                    struct error *err)
{
    struct pod_shape draft = {0};
    struct row row = {0};
    int64_t share = 0;

    if (!read_row(csv, columns, openb->pods.len, &row, err) ||
        !csv_integer(csv, columns->share, 0, 1000, &share, err))
        return false;
    if (!require_models(&draft, csv_text(csv, columns->model)))
        return csv_fail(csv, err, "gpu_spec: more than %d models", MODELS_MAX);
    draft.container_devices = row.gpus * ((share * openb->slices + 999) / 1000);
    resources_set(&draft.request, RESOURCE_CPU, row.cpu);
    resources_set(&draft.request, RESOURCE_MEMORY, row.memory);
    resources_set(&draft.request, RESOURCE_PODS, 1);
    resources_set(&draft.request, RESOURCE_GPU, draft.container_devices);
    VEC_PUSH(&openb->pods,
             (struct openb_pod){atom_get(csv_text(csv, columns->name)), shape_intern(&draft)});
    return true;
}

static int compare_pods(const void *left, const void *right)
{
    const struct openb_pod *a = left;
    const struct openb_pod *b = right;

    return a->name != b->name ? strcmp(a->name, b->name) : strcmp(a->shape->key, b->shape->key);
}

bool openb_read_pods(struct openb *openb, const char *path, struct error *err)
{
    struct csv *csv = csv_open(path, common_columns, err);
    struct columns columns = {.model = csv ? csv_column(csv, "gpu_spec") : -1};
    enum csv_step step = CSV_ERROR;
    bool ok = csv && require_columns(csv, "name", "num_gpu", &columns, err) &&
              csv_require(csv, "gpu_milli", &columns.share, err);
    bool wants_gpus = false;

    while (ok && (step = csv_next(csv, err)) == CSV_ROW) {
        ok = add_pod(openb, csv, &columns, err);
        wants_gpus |= ok && VEC_LAST(&openb->pods).shape->container_devices > 0;
    }
    csv_close(csv);
    VEC_SORT(&openb->pods, compare_pods);
    return step == CSV_END && (wants_gpus || error_set(err, "%s: no pod asks for a GPU", path));
}

void openb_clear(struct openb *openb)
{
    VEC_EACH (node, &openb->nodes) {
        ATOMS_RELEASE(node->name, node->model);
    }
    VEC_EACH (pod, &openb->pods) {
        atom_release(pod->name);
        shape_release(pod->shape);
    }
    VEC_CLEAR(&openb->nodes);
    VEC_CLEAR(&openb->pods);
}

static void set_number(struct labels *labels, const char *key, int64_t number)
{
    char text[24];

    (void)snprintf(text, sizeof(text), "%" PRId64, number);
    labels_set(labels, key, text);
}

void openb_node_spec(const struct openb *openb, const struct openb_node *node,
                     struct node_spec *spec)
{
    spec->name = atom_hold(node->name);
    resources_set(&spec->capacity, RESOURCE_CPU, node->cpu);
    resources_set(&spec->capacity, RESOURCE_MEMORY, node->memory);
    resources_set(&spec->capacity, RESOURCE_PODS, PODS_PER_NODE);
    if (node->gpus) {
        resources_set(&spec->capacity, RESOURCE_GPU, node->gpus * openb->slices);
        set_number(&spec->labels, "nvidia.com/gpu.count", node->gpus);
        set_number(&spec->labels, "nvidia.com/gpu.replicas", openb->slices);
    }
    if (node->gpus && !text_is_empty(node->model))
        labels_set(&spec->labels, PRODUCT_LABEL, node->model);
    resources_copy(&spec->allocatable, &spec->capacity);
}
