/* One JSON text as a pod, a node, a quota, a namespace and a selector. */
#include "kube/client/parse.h"
#include "kube/decode/decode.h"
#include "tests/fuzz/fuzz.h"

static void try_pod(json_object *object, struct error *err)
{
    struct pod_shape draft = {0};
    struct pod_spec state = {0};

    decode_pod_state(object, &state);
    if (accepted(decode_pod_footprint(object, "team", &draft, err), err) &&
        accepted(decode_pod_rules(object, &draft, err), err))
        shape_release(shape_intern(&draft));
    shape_draft_clear(&draft);
}

static void try_selector(json_object *object, struct error *err)
{
    struct selector selector = {0};
    struct labels labels = {0};

    decode_labels(json_map(object, "metadata.labels"), &labels);
    if (accepted(decode_label_selector(json_map(object, "selector"), &selector, err), err))
        selector_matches(&selector, &labels);
    selector_clear(&selector);
    labels_clear(&labels);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error err = {0};
    json_object *object = kube_parse_object((const char *)data, size, &err);
    struct decoded_namespace namespace = {0};
    struct quota_spec quota = {0};
    struct node_spec node = {0};

    if (!accepted(object != NULL, &err))
        return 0;
    try_pod(object, &err);
    try_selector(object, &err);
    accepted(decode_node(object, &node, &err), &err);
    accepted(decode_quota(object, &quota, &err), &err);
    accepted(decode_namespace(object, &namespace, &err), &err);
    node_spec_clear(&node);
    quota_spec_clear(&quota);
    decoded_namespace_clear(&namespace);
    json_free(object);
    return 0;
}
