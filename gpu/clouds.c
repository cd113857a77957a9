/* clouds.c - the table of the labels by which clouds and vendors describe accelerators. NVIDIA's
 * own are in pool.c. */
#include "gpu/clouds.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

#include "base/text.h"

#define GKE "cloud.google.com/gke-"
#define KARPENTER_AWS "karpenter.k8s.aws/instance-"
#define EKS_AUTO "eks.amazonaws.com/instance-"
#define KARPENTER_AZURE "karpenter.azure.com/sku-"

/* Far above any real count or size in MiB, and low enough that no product overflows. */
#define NUMBER_MAX 10000000

#define GPUS (FAMILY_NVIDIA | FAMILY_AMD)

/* Each fact comes from the first row that has it. */
static const struct scheme {
    unsigned families;
    const char *product;
    const char *count;
    const char *mebibytes;
} schemes[] = {
    {FAMILY_NVIDIA, GKE "accelerator", .count = GKE "accelerator-count"},
    {FAMILY_TPU, .product = GKE "tpu-accelerator"},
    /* Intel's product.name is that of the server. */
    {FAMILY_GAUDI, .product = "habana.ai/device.type"},
    {GPUS | FAMILY_GAUDI, KARPENTER_AWS "gpu-name", KARPENTER_AWS "gpu-count",
     KARPENTER_AWS "gpu-memory"},
    {FAMILY_NEURON, KARPENTER_AWS "accelerator-name", .count = KARPENTER_AWS "accelerator-count"},
    {GPUS, EKS_AUTO "gpu-name", EKS_AUTO "gpu-count", EKS_AUTO "gpu-memory"},
    {GPUS, .product = "k8s.amazonaws.com/accelerator"},
    {GPUS, KARPENTER_AZURE "gpu-name", .count = KARPENTER_AZURE "gpu-count"},
};

/* GKE has no label for memory. Where NVIDIA's label and EC2's figure differ, this is the lower. */
static const struct card {
    const char *product;
    int64_t mebibytes;
} gke_cards[] = {
    {"nvidia-tesla-t4", 15360},       {"nvidia-tesla-v100", 16384},  {"nvidia-l4", 22888},
    {"nvidia-tesla-a100", 40960},     {"nvidia-a100-80gb", 81920},   {"nvidia-h100-80gb", 81559},
    {"nvidia-h100-mega-80gb", 81559}, {"nvidia-h200-141gb", 144384}, {"nvidia-b200", 183359},
};

/* NULL if it is absent or empty. */
static const char *text_at(const struct labels *labels, const char *key)
{
    const char *text = key ? labels_get(labels, key) : NULL;

    return text_is_empty(text) ? NULL : text;
}

/* 0 if it is absent or no number. */
static int64_t number_at(const struct labels *labels, const char *key)
{
    const char *text = text_at(labels, key);
    int64_t value = 0;

    return text && text_to_int(text, &value) && value > 0 && value <= NUMBER_MAX ? value : 0;
}

static void read_scheme(struct cloud_facts *facts, const struct labels *labels,
                        const struct scheme *scheme)
{
    const char *product = text_at(labels, scheme->product);

    if (product && !*facts->product)
        (void)snprintf(facts->product, sizeof(facts->product), "%s", product);
    if (!facts->count)
        facts->count = number_at(labels, scheme->count);
    if (!facts->memory)
        facts->memory = number_at(labels, scheme->mebibytes) << 20;
}

/* A profile such as 3g.20gb names its memory. That is rounded up from GiB, so GB is nearer. */
static int64_t profile_memory(const char *profile)
{
    const char *dot = strchr(profile, '.');
    char *unit = NULL;
    long gigabytes = dot ? strtol(dot + 1, &unit, 10) : 0;

    if (gigabytes <= 0 || gigabytes > NUMBER_MAX || !text_starts_with(unit, "gb"))
        return 0;
    return gigabytes * INT64_C(1000000000);
}

static void read_gke(struct cloud_facts *facts, const struct labels *labels)
{
    const char *strategy = text_at(labels, GKE "gpu-sharing-strategy");

    facts->tells_sharing = strategy || text_at(labels, GKE "accelerator");
    facts->clients = number_at(labels, GKE "max-shared-clients-per-gpu");
    if (strategy && facts->clients != 1)
        facts->strategy = strcasecmp(strategy, "mps") == 0 ? GPU_MPS : GPU_TIME_SLICING;
    for (size_t i = 0; i < ARRAY_LEN(gke_cards); i++) {
        if (text_equal(text_at(labels, GKE "accelerator"), gke_cards[i].product))
            facts->memory = gke_cards[i].mebibytes << 20;
    }
    facts->profile = text_at(labels, GKE "gpu-partition-size");
    if (facts->profile) {
        facts->memory = profile_memory(facts->profile);
        facts->count = 0; /* it counts cards, and the units are instances */
    }
}

/* AKS's own label names only the vendor. The product is the part of the machine's size, as in
 * Standard_NC24ads_A100_v4, that follows the series and has a capital first and a digit. */
static void read_azure_size(struct cloud_facts *facts, const struct labels *labels)
{
    const char *size = text_at(labels, "node.kubernetes.io/instance-type");

    if (!size || !text_starts_with(size, "Standard_N"))
        return;
    for (const char *part = size + strlen("Standard_"); (part = strchr(part, '_'));) {
        size_t len = strcspn(++part, "_");

        /* A version, such as V3, is shorter than any product that starts with that letter. */
        if (isupper((unsigned char)*part) && strcspn(part, "0123456789") < len &&
            (*part != 'V' || len > 2)) {
            (void)snprintf(facts->product, sizeof(facts->product), "%.*s", (int)len, part);
            return;
        }
    }
}

void cloud_read(struct cloud_facts *facts, const struct labels *labels, enum gpu_family family)
{
    *facts = (struct cloud_facts){0};
    for (size_t i = 0; i < ARRAY_LEN(schemes); i++) {
        if (schemes[i].families & family)
            read_scheme(facts, labels, &schemes[i]);
    }
    if (family == FAMILY_NVIDIA)
        read_gke(facts, labels);
    if (family & GPUS && !*facts->product)
        read_azure_size(facts, labels);
}
