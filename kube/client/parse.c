#include "kube/client/parse.h"

#include "net/json_prune.h"

static const struct json_prune_rule metadata[] = {
    {.key = "managedFields"},
    {0},
};

static const struct json_prune_rule object[] = {
    {"metadata", metadata},
    {0},
};

static const struct json_prune_rule object_text[] = {
    {"metadata", metadata},
    {"object", object},
    {"items", object},
    {0},
};

static const struct json_prune_rule only_metadata[] = {
    {"metadata", metadata},
    {.key = "spec"},
    {.key = "status"},
    {0},
};

static const struct json_prune_rule only_metadata_text[] = {
    {"metadata", metadata}, {.key = "spec"}, {.key = "status"}, {"object", only_metadata}, {0},
};

static const struct json_prune_rule container[] = {
    {.key = "args"},
    {.key = "command"},
    {.key = "env"},
    {.key = "envFrom"},
    {.key = "image"},
    {.key = "imagePullPolicy"},
    {.key = "lifecycle"},
    {.key = "livenessProbe"},
    {.key = "readinessProbe"},
    {.key = "securityContext"},
    {.key = "startupProbe"},
    {.key = "terminationMessagePath"},
    {.key = "terminationMessagePolicy"},
    {.key = "volumeMounts"},
    {0},
};

static const struct json_prune_rule volume[] = {
    {.key = "configMap"}, {.key = "downwardAPI"}, {.key = "projected"}, {.key = "secret"}, {0},
};

static const struct json_prune_rule pod_spec[] = {
    {"containers", container},
    {"initContainers", container},
    {"volumes", volume},
    {.key = "dnsPolicy"},
    {.key = "enableServiceLinks"},
    {.key = "securityContext"},
    {.key = "serviceAccount"},
    {.key = "serviceAccountName"},

    {0},
};

static const struct json_prune_rule condition[] = {
    {.key = "lastProbeTime"},
    {.key = "lastTransitionTime"},
    {.key = "observedGeneration"},
    {0},
};

static const struct json_prune_rule container_status[] = {
    {.key = "containerID"},
    {.key = "image"},
    {.key = "imageID"},
    {.key = "started"},
    {.key = "user"},
    {.key = "volumeMounts"},
    {0},
};

static const struct json_prune_rule pod_status[] = {
    {"conditions", condition},
    {"containerStatuses", container_status},
    {"initContainerStatuses", container_status},
    {.key = "hostIP"},
    {.key = "hostIPs"},
    {.key = "podIP"},
    {.key = "podIPs"},
    {.key = "qosClass"},
    {0},
};

static const struct json_prune_rule pod[] = {
    {"metadata", metadata},
    {"spec", pod_spec},
    {"status", pod_status},
    {0},
};

static const struct json_prune_rule pod_text[] = {
    {"metadata", metadata},
    {"spec", pod_spec},
    {"status", pod_status},
    {"object", pod},
    {"Pod", pod},
    {"Nodes", object_text},
    {0},
};

static const struct json_prune_rule node_status[] = {
    {.key = "images"},
    {.key = "volumesAttached"},
    {.key = "volumesInUse"},
    {0},
};

static const struct json_prune_rule node[] = {
    {"metadata", metadata},
    {"status", node_status},
    {0},
};

static const struct json_prune_rule node_text[] = {
    {"metadata", metadata},
    {"status", node_status},
    {"object", node},
    {0},
};

json_object *kube_parse_object(const char *text, size_t len, struct error *err)
{
    return json_parse_pruned(text, len, object_text, err);
}

json_object *kube_parse_metadata(const char *text, size_t len, struct error *err)
{
    return json_parse_pruned(text, len, only_metadata_text, err);
}

json_object *kube_parse_pod(const char *text, size_t len, struct error *err)
{
    return json_parse_pruned(text, len, pod_text, err);
}

json_object *kube_parse_node(const char *text, size_t len, struct error *err)
{
    return json_parse_pruned(text, len, node_text, err);
}
