#include "tests/unit/gpu/rig.h"

#include "base/atom.h"
#include "base/error.h"
#include "base/text.h"
#include "tests/unit/check.h"

struct rig *rig_create(void)
{
    struct rig *rig = xcalloc(1, sizeof(*rig));

    rig->cluster = cluster_create();
    rig->planner = planner_create(rig->cluster);
    return rig;
}

static void forget_request(struct rig *rig)
{
    for (size_t i = 0; i < rig->request.role_count; i++) {
        shape_release(rig->roles[i].shape);
        wishes_clear(&rig->roles[i].wishes);
        labels_clear(&rig->extras[i].labels);
    }
    resources_clear(&rig->gpu_quota);
    rig->request = (struct plan_request){.roles = rig->roles, .gpu_quota = &rig->gpu_quota};
}

void rig_end(struct rig *rig, size_t booking)
{
    struct booking *ended = rig->bookings.items[booking];

    cluster_release(rig->cluster, ended);
    shape_release(ended->shape);
    free(ended);
    VEC_REMOVE(&rig->bookings, booking);
}

void rig_destroy(struct rig *rig)
{
    while (rig->bookings.len)
        rig_end(rig, rig->bookings.len - 1);
    forget_request(rig);
    planner_destroy(rig->planner);
    VEC_EACH (node, &rig->cluster->nodes) {
        if (*node)
            gpu_model_release((*node)->gpus);
    }
    cluster_destroy(rig->cluster);
    VEC_CLEAR(&rig->bookings);
    plan_clear(&rig->plan);
    buffer_clear(&rig->text);
    free(rig);
}

/* Splits the text in place. A word without "=" is the value of "name". */
static struct labels read_words(char *text)
{
    struct labels words = {0};

    for (char *word = NULL; (word = strsep(&text, " "));) {
        const char *key = strsep(&word, "=");

        if (*key)
            labels_set(&words, word ? key : "name", word ? word : key);
    }
    return words;
}

static int64_t amount(const struct labels *words, const char *key, uint32_t id, int64_t otherwise)
{
    quantity value = 0;

    if (!labels_get(words, key))
        return otherwise;
    assert_true(quantity_parse(labels_get(words, key), &value, NULL));
    return resource_amount(id, value);
}

static void keep_booking(struct rig *rig, const struct pod_shape *shape, struct node *node)
{
    struct booking *booking = xcalloc(1, sizeof(*booking));

    booking->shape = shape_hold(shape);
    cluster_book(rig->cluster, booking, node);
    VEC_PUSH(&rig->bookings, booking);
}

static struct pod_shape draft_of(const struct labels *words, const char *gpu, const char *cpu)
{
    struct pod_shape draft = {.namespace = atom_get("default")};

    draft.container_devices = amount(words, gpu, RESOURCE_GPU, 0);
    resources_set(&draft.request, RESOURCE_PODS, 1);
    resources_set(&draft.request, RESOURCE_CPU, amount(words, cpu, RESOURCE_CPU, 0));
    resources_set(&draft.request, RESOURCE_GPU, draft.container_devices);
    return draft;
}

static void set_label(struct node_spec *spec, const char *key, const char *value,
                      const char *otherwise)
{
    labels_set(&spec->labels, key, value ? value : otherwise);
}

static void add_gpus(struct node_spec *spec, const struct labels *words)
{
    resources_set(&spec->capacity, RESOURCE_GPU,
                  amount(words, "gpus", RESOURCE_GPU, 0) *
                      amount(words, "slices", RESOURCE_GPU, 1));
    set_label(spec, "nvidia.com/gpu.count", labels_get(words, "gpus"), NULL);
    set_label(spec, "nvidia.com/gpu.replicas", labels_get(words, "slices"), "1");
    set_label(spec, "nvidia.com/gpu.product", labels_get(words, "product"), "T4");
    set_label(spec, "nvidia.com/gpu.memory", labels_get(words, "mib"), "16384");
    if (labels_get(words, "layout")) {
        char *layout = xasprintf("v1 %s", labels_get(words, "layout"));

        for (char *mark = NULL; (mark = strchr(layout, ';'));)
            *mark = ' ';
        spec->topology = atom_get(layout);
        free(layout);
    }
}

static void put_node(struct rig *rig, char *text)
{
    struct node_spec spec = {.labels = read_words(text)};
    struct labels words = {0};

    labels_copy(&words, &spec.labels);
    spec.name = atom_get(labels_get(&words, "name"));
    resources_set(&spec.capacity, RESOURCE_CPU, amount(&words, "cpu", RESOURCE_CPU, 64000));
    resources_set(&spec.capacity, RESOURCE_PODS, 110);
    if (labels_get(&words, "gpus"))
        add_gpus(&spec, &words);
    resources_copy(&spec.allocatable, &spec.capacity);

    const struct gpu_model *old = cluster_name_node(rig->cluster, spec.name)->gpus;
    struct node *node = cluster_put_node(rig->cluster, &spec, gpu_model_get(&spec));

    gpu_model_release(old);
    if (labels_get(&words, "busy") || labels_get(&words, "busycpu")) {
        struct pod_shape draft = draft_of(&words, "busy", "busycpu");
        const struct pod_shape *shape = shape_intern(&draft);

        keep_booking(rig, shape, node);
        shape_release(shape);
    }
    labels_clear(&words);
}

static void each_piece(struct rig *rig, const char *text, void (*take)(struct rig *, char *))
{
    char *copy = xstrdup(text);
    char *rest = copy;

    while (rest)
        take(rig, strsep(&rest, "|"));
    free(copy);
}

void rig_nodes(struct rig *rig, const char *nodes)
{
    each_piece(rig, nodes, put_node);
}

/* Requires `label` to have the value after the colon, and gives the text before it as an atom. */
static const char *require_pair(struct selector *selector, const char *label, const char *pair)
{
    const char *value = strchr(pair, ':') + 1;
    char *key = xstrndup(pair, (size_t)(value - 1 - pair));
    const char *atom = atom_get(key);

    selector_require(selector, label ? label : key, SELECT_IN, &value, 1);
    free(key);
    return atom;
}

static void add_rules(struct pod_shape *draft, const struct labels *words)
{
    const char *app = labels_get(words, "app");

    if (labels_get(words, "select"))
        atom_release(require_pair(&draft->rules.selector, NULL, labels_get(words, "select")));
    if (labels_get(words, "port"))
        VEC_ADD(&draft->ports)->port = (int32_t)amount(words, "port", RESOURCE_PODS, 0);
    if (labels_get(words, "near")) {
        struct pod_term *term = VEC_ADD(&draft->affinity);

        term->topology_key = require_pair(&term->pods, "app", labels_get(words, "near"));
    }
    if (labels_get(words, "apart")) {
        struct pod_term *term = VEC_ADD(&draft->anti_affinity);

        term->topology_key = require_pair(&term->pods, "app", labels_get(words, "apart"));
    }
    if (labels_get(words, "spread")) {
        struct spread_rule *rule = VEC_ADD(&draft->spread);

        rule->topology_key = atom_get(labels_get(words, "spread"));
        rule->max_skew = 1;
        selector_require(&rule->pods, "app", SELECT_IN, &app, 1);
    }
}

static const char *get_word(void *words, const char *key)
{
    return labels_get(words, key);
}

static void add_role(struct rig *rig, char *text)
{
    struct rig_role *extra = &rig->extras[rig->request.role_count];
    struct plan_role *role = &rig->roles[rig->request.role_count++];

    extra->labels = read_words(text);

    struct pod_shape draft = draft_of(&extra->labels, "gpu", "cpu");
    const char *seated = labels_get(&extra->labels, "seated");

    add_rules(&draft, &extra->labels);
    extra->seated = seated ? cluster_find_node(rig->cluster, seated) : NULL;
    *role = (struct plan_role){
        .shape = shape_intern(&draft),
        .labels = &extra->labels,
        .count = (uint32_t)amount(&extra->labels, "n", RESOURCE_PODS, 1),
        .seated = &extra->seated,
        .seated_count = seated != NULL,
    };
    assert_true(wishes_read(&role->wishes, get_word, &extra->labels, NULL));
}

static void set_gpu_quota(struct rig *rig, char *text)
{
    struct labels words = read_words(text);

    VEC_EACH (word, &words) {
        uint32_t id = resource_id(word->key);

        resources_set(&rig->gpu_quota, id, amount(&words, word->key, id, 0));
    }
    labels_clear(&words);
}

void rig_ask(struct rig *rig, const char *roles, const char *gpu_quota)
{
    forget_request(rig);
    each_piece(rig, roles, add_role);
    if (gpu_quota)
        each_piece(rig, gpu_quota, set_gpu_quota);
}

const char *rig_plan(struct rig *rig)
{
    const struct plan *plan = &rig->plan;
    bool found = planner_plan(rig->planner, &rig->request, &rig->plan);

    assert_int_equal(found, plan->outcome == PLAN_FOUND);
    buffer_truncate(&rig->text, 0);
    if (plan->outcome == PLAN_NO_ROOM)
        buffer_printf(&rig->text, "no room for role %zu after %u", plan->role, plan->placed);
    if (plan->outcome == PLAN_OVER_QUOTA)
        buffer_printf(&rig->text, "over %s", resource_name(plan->resource));
    if (plan->outcome == PLAN_NO_DOMAIN)
        buffer_printf(&rig->text, "no domain for role %zu", plan->role);
    VEC_EACH (node, &plan->nodes)
        buffer_printf(&rig->text, "%s%s", rig->text.len ? " " : "", (*node)->spec.name);
    return buffer_text(&rig->text);
}

void rig_keep(struct rig *rig)
{
    struct node **node = rig->plan.nodes.items;

    assert_int_equal(rig->plan.outcome, PLAN_FOUND);
    for (size_t i = 0; i < rig->request.role_count; i++) {
        for (uint32_t j = 0; j < rig->roles[i].count; j++)
            keep_booking(rig, rig->roles[i].shape, *node++);
    }
}
