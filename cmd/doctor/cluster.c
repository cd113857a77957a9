/* cluster.c - the checks that only read what the cluster has. */
#include <string.h>

#include "base/text.h"
#include "cmd/doctor/doctor.h"
#include "gpu/model.h"
#include "kinds/table.h"
#include "kube/decode/decode.h"

#define OLDEST_VERSION "v1.30.2"
#define NODES_SHOWN 10

void check_version(struct doctor *doctor, json_object *version)
{
    const char *text = json_text_or_empty(version, "gitVersion");

    if (strverscmp(text, OLDEST_VERSION) < 0)
        doctor_report(doctor, VERDICT_FAILED, "upgrade the cluster",
                      "Kubernetes %s is older than " OLDEST_VERSION, text);
    else
        doctor_report(doctor, VERDICT_OK, NULL, "Kubernetes %s", text);
}

/* Appends the served versions. Returns whether muster can write a job's status. */
static bool list_versions(const struct kind *kind, json_object *crd, struct buffer *out)
{
    bool usable = false;

    JSON_EACH (each, json_array(crd, "spec.versions")) {
        const char *name = json_text_or_empty(each.value, "name");
        bool is_read = false;

        for (size_t i = 0; i < KIND_VERSIONS_MAX && kind->versions[i]; i++)
            is_read |= text_equal(strchr(kind->versions[i], '/') + 1, name);

        if (!json_flag(each.value, "served", false))
            continue;
        buffer_printf(out, "%s%s", out->len ? ", " : "", name);
        usable |= is_read && json_map(each.value, "subresources.status");
    }
    return usable;
}

static void check_crd(struct doctor *doctor, const struct kind *kind, json_object *crd)
{
    struct buffer versions = {0};

    if (list_versions(kind, crd, &versions))
        doctor_report(doctor, VERDICT_OK, NULL, "%s is served at %s", kind->name, versions.data);
    else
        doctor_report(doctor, VERDICT_FAILED, "apply its file from deploy/crds, or upstream's",
                      "%s is not served at %s with a status subresource; its versions are: %s",
                      kind->name, kind->versions[0], versions.len ? versions.data : "none");
    buffer_clear(&versions);
}

void check_crds(struct doctor *doctor)
{
    KINDS_EACH (kind) {
        if (!kind->recipe)
            continue;

        json_object *crd =
            doctor_get(doctor, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/%s.%s",
                       kind->plural, kind->group);

        if (crd) {
            check_crd(doctor, kind, crd);
        } else if (doctor->client.exit_status == EXIT_NOT_FOUND) {
            doctor_report(doctor, VERDICT_WARNING, "create its file from deploy/crds",
                          "%s has no CRD, so none can be submitted", kind->name);
        } else {
            doctor_give_up(doctor);
            return;
        }
        json_free(crd);
    }
}

static const char *labelling_advice(const struct gpu_model *gpus)
{
    VEC_EACH (pool, &gpus->pools) {
        if (gpu_kind_of(pool->resource)->family == FAMILY_NVIDIA)
            return "run NVIDIA's GPU feature discovery there, configured as the device plugin is";
    }
    return "check the node's device plugin and labels";
}

static void check_node(struct doctor *doctor, json_object *node, size_t *with_gpus, size_t *unclear)
{
    struct node_spec spec = {0};
    const struct gpu_model *gpus = decode_node(node, &spec, NULL) ? gpu_model_get(&spec) : NULL;
    const struct gpu_pool *nvidia = gpu_model_pool(gpus, RESOURCE_GPU);
    const char *warning = gpus ? gpus->warning : NULL;

    *with_gpus += gpus != NULL;
    if (!warning && nvidia && !nvidia->product)
        warning = "it has no label nvidia.com/gpu.product, so no cap on a product covers it";
    if (warning && ++*unclear <= NODES_SHOWN)
        doctor_report(doctor, VERDICT_WARNING, labelling_advice(gpus), "node %s: %s",
                      json_text_or_empty(node, "metadata.name"), warning);
    gpu_model_release(gpus);
    node_spec_clear(&spec);
}

static size_t count_claimed_gpus(struct doctor *doctor)
{
    json_object *slices = doctor_list(doctor, "/apis/resource.k8s.io/v1/resourceslices");
    size_t count = 0;

    JSON_EACH (each, slices) {
        if (gpu_resource_of_driver(json_text_or_empty(each.value, "spec.driver")))
            count += json_len(json_array(each.value, "spec.devices"));
    }
    json_free(slices);
    return count;
}

void check_gpus(struct doctor *doctor)
{
    json_object *nodes = doctor_list(doctor, "/api/v1/nodes");
    size_t claimed = nodes ? count_claimed_gpus(doctor) : 0;
    size_t with_gpus = 0;
    size_t unclear = 0;

    JSON_EACH (each, nodes)
        check_node(doctor, each.value, &with_gpus, &unclear);
    if (claimed)
        doctor_report(doctor, VERDICT_OK, NULL, "GPUs and partitions that can be claimed: %zu",
                      claimed);
    if (!nodes)
        doctor_give_up(doctor);
    else if (with_gpus + claimed == 0)
        doctor_report(doctor, VERDICT_WARNING, "if there are any, install their device plugin",
                      "no node offers GPUs");
    else if (unclear > NODES_SHOWN)
        doctor_report(doctor, VERDICT_WARNING, NULL, "and %zu more nodes", unclear - NODES_SHOWN);
    else if (unclear == 0 && with_gpus)
        doctor_report(doctor, VERDICT_OK, NULL, "nodes with labelled GPUs: %zu", with_gpus);
    json_free(nodes);
}

/* The image, if it is that of a controller that acts on the same jobs; else NULL. */
static const char *rival_image(json_object *deployment)
{
    static const char *const names[] = {"training-operator", "mpi-operator", "tf-operator",
                                        "pytorch-operator",  "kueue",        "vc-scheduler"};

    JSON_EACH (each, json_array(deployment, "spec.template.spec.containers")) {
        const char *image = json_text_or_empty(each.value, "image");
        const char *slash = strrchr(image, '/');
        const char *name = slash ? slash + 1 : image;

        for (size_t i = 0; i < ARRAY_LEN(names); i++) {
            if (text_starts_with(name, names[i]) && strcspn(name, ":@") == strlen(names[i]))
                return image;
        }
    }
    return NULL;
}

void check_rivals(struct doctor *doctor)
{
    json_object *deployments = doctor_list(doctor, "/apis/apps/v1/deployments");
    bool found = false;

    JSON_EACH (each, deployments) {
        const char *image = rival_image(each.value);

        if (!image || json_int(each.value, "spec.replicas", 1) == 0)
            continue;
        found = true;
        doctor_report(doctor, VERDICT_WARNING,
                      "scale it to 0, or see docs/migrating.md for running beside it",
                      "the Deployment %s/%s runs %s, which may act on the same jobs",
                      json_text_or_empty(each.value, "metadata.namespace"),
                      json_text_or_empty(each.value, "metadata.name"), image);
    }
    if (!deployments)
        doctor_give_up(doctor);
    else if (!found)
        doctor_report(doctor, VERDICT_OK, NULL,
                      "no Kubeflow operator, Kueue or Volcano is deployed");
    json_free(deployments);
}
