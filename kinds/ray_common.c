#include "kinds/ray_common.h"

#include "base/error.h"
#include "base/text.h"
#include "kinds/table.h"
#include "kube/decode/decode.h"
#include "workload/field.h"
#include "workload/template.h"

#define HEAD_GROUP "headgroup"

static json_object *first_container(json_object *template)
{
    return json_item(json_array(template, "spec.containers"), 0);
}

const char *ray_image(json_object *cluster)
{
    return json_text_or_empty(first_container(json_map(cluster, "headGroupSpec.template")),
                              "image");
}

static void set_limits(json_object *container, const char *cpu, const char *memory)
{
    json_set(container, "resources.limits", JSON_OF("cpu", cpu, "memory", memory));
}

static void apply_options(json_object *container, json_object *options)
{
    if (json_map(options, "resources"))
        json_set(container, "resources", json_copy(json_map(options, "resources")));
    template_merge(container, "image", json_at(options, "image"));
    template_merge(container, "securityContext", json_map(options, "securityContext"));
}

static void add_autoscaler(json_object *template, json_object *cluster)
{
    json_object *container = template_add_container(template, "spec.containers", "autoscaler",
                                                    ray_image(cluster), "500m", "512Mi");

    set_limits(container, "500m", "512Mi");
    apply_options(container, json_map(cluster, "autoscalerOptions"));
}

static void add_collector(json_object *template, json_object *cluster)
{
    json_object *options = json_map(cluster, "historyServerOptions.collectorOptions");

    if (!options)
        return;

    json_object *container = template_add_container(template, "spec.containers", "collector",
                                                    ray_image(cluster), "50m", "64Mi");

    set_limits(container, "200m", "256Mi");
    apply_options(container, options);
}

/* It matters for a worker that asks for less itself. */
static void add_wait_for_head(json_object *template, json_object *cluster)
{
    const char *name = "wait-gcs-ready";

    if (json_find(json_array(template, "spec.initContainers"), "name", name))
        return;

    json_object *container = template_add_container(template, "spec.initContainers", name,
                                                    ray_image(cluster), "200m", "256Mi");

    set_limits(container, "200m", "256Mi");
    template_merge(container, "securityContext",
                   json_map(first_container(template), "securityContext"));
}

/* Returns the template of the set, to which KubeRay's containers can be added. */
static json_object *add_group(struct outline *outline, json_object *cluster, json_object *group,
                              const char *name, int64_t count)
{
    struct pod_set *set = outline_add_servers(outline, name, json_map(group, "template"), count);
    json_object *template = outline_derive(outline, set);

    template_merge(template, "metadata.labels", json_map(group, "labels"));
    add_collector(template, cluster);
    return template;
}

static bool check_template(json_object *group, const char *where, struct error *err)
{
    return json_map(first_container(json_map(group, "template")), "") ||
           error_set(err, "%s.template.spec.containers: is required", where);
}

/* What the autoscaler adds is beyond the minimum, and so is what it may take away. */
static bool count_workers(const struct fields *fields, bool is_autoscaled, int64_t *count,
                          int64_t *ceiling)
{
    int64_t least = 0;
    int64_t most = INT32_MAX;
    int64_t replicas = 0;
    int64_t hosts = 1;
    bool is_suspended = false;

    if (!field_int(fields, "minReplicas", 0, INT32_MAX, &least) ||
        !field_int(fields, "maxReplicas", 0, INT32_MAX, &most) ||
        !field_int(fields, "replicas", 0, INT32_MAX, &replicas) ||
        !field_int(fields, "numOfHosts", 0, INT32_MAX, &hosts) ||
        !field_bool(fields, "suspend", &is_suspended))
        return false;
    replicas = is_autoscaled || replicas < least ? least : MIN(replicas, most);
    *count = is_suspended ? 0 : replicas * hosts;
    *ceiling = is_autoscaled && !is_suspended ? most * hosts : 0;
    return true;
}

static bool read_workers(struct outline *outline, json_object *cluster, const struct fields *fields)
{
    const char *name = json_text(fields->parent, "groupName");
    int64_t count = 0;
    int64_t ceiling = 0;

    if (text_is_empty(name))
        return error_set(fields->err, "%s.groupName: is required", fields->where);
    if (!check_template(fields->parent, fields->where, fields->err) ||
        !count_workers(fields, json_flag(cluster, "enableInTreeAutoscaling", false), &count,
                       &ceiling))
        return false;
    add_wait_for_head(add_group(outline, cluster, fields->parent, name, count), cluster);
    VEC_LAST(&outline->sets).ceiling = ceiling;
    return true;
}

static bool read_head(struct outline *outline, json_object *cluster, const char *path,
                      struct error *err)
{
    json_object *group = json_map(cluster, "headGroupSpec");
    char *where = xasprintf("%s.headGroupSpec", path);
    bool valid = check_template(group, where, err);

    free(where);
    if (!valid)
        return false;

    json_object *template = add_group(outline, cluster, group, HEAD_GROUP, 1);

    if (json_flag(cluster, "enableInTreeAutoscaling", false))
        add_autoscaler(template, cluster);
    return true;
}

bool ray_read_cluster(struct outline *outline, json_object *job, const char *path,
                      struct error *err)
{
    json_object *cluster = json_map(job, path);
    bool valid = read_head(outline, cluster, path, err);

    outline->grows = true;
    JSON_EACH (each, json_array(cluster, "workerGroupSpecs")) {
        char *where = xasprintf("%s.workerGroupSpecs[%zu]", path, each.index);

        valid = valid && read_workers(outline, cluster, &(struct fields){each.value, where, err});
        free(where);
    }
    return valid && outline_read_request(outline, job, err);
}

void ray_label_template(json_object *template, json_object *job)
{
    if (template)
        json_set_key_text(json_ensure_map(template, "metadata.labels"), RAY_ORIGIN_LABEL,
                          json_text_or_empty(job, "metadata.name"));
}

void ray_label_cluster(json_object *cluster, json_object *job)
{
    ray_label_template(json_map(cluster, "headGroupSpec.template"), job);
    JSON_EACH (each, json_array(cluster, "workerGroupSpecs"))
        ray_label_template(json_map(each.value, "template"), job);
}

const char *ray_set_of_pod(json_object *pod, const char *job_name)
{
    (void)job_name;
    return kind_of(controller_ref(pod)) == &ray_cluster_kind ? label_of(pod, RAY_GROUP_LABEL)
                                                             : NULL;
}
