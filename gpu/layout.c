/* layout.c - reads and writes the topology annotation, and predicts the kubelet's topology manager
 * from it. */
#include "gpu/layout.h"

#include <string.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/text.h"

static const char *const policy_names[] = {
    [NUMA_POLICY_UNKNOWN] = "unknown",         [NUMA_POLICY_NONE] = "none",
    [NUMA_POLICY_BEST_EFFORT] = "best-effort", [NUMA_POLICY_RESTRICTED] = "restricted",
    [NUMA_POLICY_SINGLE] = "single-numa-node",
};

const char *numa_policy_name(enum numa_policy policy)
{
    return policy_names[policy];
}

bool numa_policy_parse(const char *text, enum numa_policy *policy, struct error *err)
{
    for (size_t i = NUMA_POLICY_NONE; i < ARRAY_LEN(policy_names); i++) {
        if (text_equal(text, policy_names[i])) {
            *policy = (enum numa_policy)i;
            return true;
        }
    }
    return error_set(
        err, "\"%.80s\" is not one of none, best-effort, restricted or single-numa-node", text);
}

bool numa_scope_parse(const char *text, bool *pod_scope, struct error *err)
{
    *pod_scope = text_equal(text, "pod");
    return *pod_scope || text_equal(text, "container") ||
           error_set(err, "\"%.80s\" is not container or pod", text);
}

static bool parse_groups(char *text, struct gpu_groups *groups, struct error *err)
{
    groups->len = 0;
    for (const char *item = strsep(&text, ","); item; item = strsep(&text, ",")) {
        int64_t size = 0;

        if (!text_to_int(item, &size) || size < 0 || size > UINT8_MAX)
            return error_set(err, "\"%.80s\" is not a number of GPUs", item);
        if (groups->len == LAYOUT_GROUPS_MAX)
            return error_set(err, "more than %d groups", LAYOUT_GROUPS_MAX);
        groups->sizes[groups->len++] = (uint8_t)size;
    }
    return true;
}

static bool parse_field(const char *name, char *value, struct layout *layout, struct error *err)
{
    if (!value)
        return error_set(err, "no value");
    if (text_equal(name, "numa"))
        return parse_groups(value, &layout->numa, err);
    if (text_equal(name, "pcie"))
        return parse_groups(value, &layout->pcie, err);
    if (text_equal(name, "nvlink"))
        return parse_groups(value, &layout->nvlink, err);
    if (text_equal(name, "policy"))
        return numa_policy_parse(value, &layout->policy, err);
    if (text_equal(name, "scope"))
        return numa_scope_parse(value, &layout->pod_scope, err);
    return true;
}

static int64_t total_of(const struct gpu_groups *groups)
{
    int64_t total = 0;

    for (size_t i = 0; i < groups->len; i++)
        total += groups->sizes[i];
    return total;
}

int64_t layout_gpus(const struct layout *layout)
{
    return total_of(&layout->numa);
}

static bool parse_fields(char *text, struct layout *layout, struct error *err)
{
    static const char blanks[] = " \t\r\n";
    char *rest = NULL;

    if (!text_equal(strtok_r(text, blanks, &rest), "v1"))
        return error_set(err, "it does not start with v1");
    for (char *field = NULL; (field = strtok_r(NULL, blanks, &rest));) {
        const char *name = strsep(&field, "=");

        if (!parse_field(name, field, layout, err))
            return error_wrap(err, "%.80s", name);
    }
    if (!layout->numa.len)
        return error_set(err, "it has no numa field");
    if (MAX(total_of(&layout->pcie), total_of(&layout->nvlink)) > layout_gpus(layout))
        return error_set(err, "its groups have more GPUs than its NUMA nodes");
    return true;
}

bool layout_parse(const char *text, struct layout *layout, struct error *err)
{
    *layout = (struct layout){0};
    if (strlen(text) > LAYOUT_TEXT_MAX)
        return error_set(err, "it is longer than %d bytes", LAYOUT_TEXT_MAX);

    char *copy = xstrdup(text);
    bool ok = parse_fields(copy, layout, err);

    if (!ok)
        *layout = (struct layout){0};
    free(copy);
    return ok;
}

static void format_groups(struct buffer *out, const char *name, const struct gpu_groups *groups)
{
    if (groups->len)
        buffer_printf(out, " %s=", name);
    for (size_t i = 0; i < groups->len; i++)
        buffer_printf(out, "%s%d", i ? "," : "", groups->sizes[i]);
}

void layout_format(struct buffer *out, const struct layout *layout)
{
    buffer_puts(out, "v1");
    format_groups(out, "numa", &layout->numa);
    format_groups(out, "pcie", &layout->pcie);
    format_groups(out, "nvlink", &layout->nvlink);
    if (layout->policy != NUMA_POLICY_UNKNOWN) {
        buffer_printf(out, " policy=%s scope=%s", numa_policy_name(layout->policy),
                      layout->pod_scope ? "pod" : "container");
    }
}

/* How many groups have at least `gpus`. */
static int64_t groups_of_at_least(const struct gpu_groups *groups, int64_t gpus)
{
    int64_t count = 0;

    for (size_t i = 0; i < groups->len; i++)
        count += groups->sizes[i] >= gpus;
    return count;
}

/* Whether some group has `units` free, however the `free_units` among `all_units` are spread. */
static bool surely_together(const struct gpu_groups *groups, int64_t replicas, int64_t all_units,
                            int64_t units, int64_t free_units)
{
    int64_t most_without = all_units - total_of(groups) * replicas;

    for (size_t i = 0; i < groups->len; i++)
        most_without += MIN(groups->sizes[i] * replicas, units - 1);
    return free_units > most_without;
}

static bool fits_one_numa_node(const struct layout *layout, int64_t replicas, int64_t units)
{
    return groups_of_at_least(&layout->numa, (units - 1) / replicas + 1) > 0;
}

bool layout_refuses(const struct layout *layout, int64_t replicas, int64_t units)
{
    return layout->policy == NUMA_POLICY_SINGLE && !fits_one_numa_node(layout, replicas, units);
}

bool layout_may_refuse(const struct layout *layout, int64_t replicas, int64_t units,
                       int64_t free_units)
{
    int64_t all_units = layout_gpus(layout) * replicas;

    if (layout->policy != NUMA_POLICY_SINGLE && layout->policy != NUMA_POLICY_RESTRICTED)
        return false;
    if (fits_one_numa_node(layout, replicas, units))
        return !surely_together(&layout->numa, replicas, all_units, units, free_units);

    /* `restricted` allows only as many NUMA nodes as the empty machine would need. */
    return groups_of_at_least(&layout->numa, 1) > 2 && free_units < all_units;
}

int64_t layout_aligned_pods(const struct layout *layout, int64_t replicas, int64_t units)
{
    int64_t pods = 0;

    for (size_t i = 0; i < layout->numa.len; i++)
        pods += layout->numa.sizes[i] * replicas / units;
    return pods;
}

enum closeness layout_closeness(const struct layout *layout, int64_t units, int64_t free_units)
{
    int64_t gpus = layout_gpus(layout);

    if (!gpus)
        return CLOSE_UNKNOWN;
    if (surely_together(&layout->nvlink, 1, gpus, units, free_units))
        return CLOSE_BY_NVLINK;
    if (surely_together(&layout->pcie, 1, gpus, units, free_units))
        return CLOSE_BY_PCIE;
    if (surely_together(&layout->numa, 1, gpus, units, free_units))
        return CLOSE_BY_NUMA;
    return fits_one_numa_node(layout, 1, units) ? CLOSE_UNKNOWN : CLOSE_NOT;
}
