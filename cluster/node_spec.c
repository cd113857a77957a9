/* node_spec.c - kube-scheduler's filters that read only the node: cordons, taints, selectors, node
 * affinity and volumes. */
#include "cluster/node_spec.h"

#include "base/atom.h"
#include "base/key.h"
#include "base/text.h"

static bool taints_equal(const struct node_spec *a, const struct node_spec *b)
{
    if (a->taints.len != b->taints.len)
        return false;
    for (size_t i = 0; i < a->taints.len; i++) {
        const struct taint *first = &a->taints.items[i];
        const struct taint *second = &b->taints.items[i];

        if (first->key != second->key || first->value != second->value ||
            first->effect != second->effect)
            return false;
    }
    return true;
}

bool node_spec_equal(const struct node_spec *a, const struct node_spec *b)
{
    return a->name == b->name && a->cordoned == b->cordoned && a->silent == b->silent &&
           a->quarantined == b->quarantined && a->leaving == b->leaving &&
           a->dedicated == b->dedicated && a->created_at == b->created_at &&
           a->topology == b->topology && labels_equal(&a->labels, &b->labels) &&
           resources_equal(&a->capacity, &b->capacity) &&
           resources_equal(&a->allocatable, &b->allocatable) && taints_equal(a, b);
}

void node_spec_clear(struct node_spec *spec)
{
    atom_release(spec->name);
    atom_release(spec->topology);
    labels_clear(&spec->labels);
    resources_clear(&spec->capacity);
    resources_clear(&spec->allocatable);
    VEC_EACH (taint, &spec->taints) {
        atom_release(taint->key);
        atom_release(taint->value);
    }
    VEC_CLEAR(&spec->taints);
    *spec = (struct node_spec){0};
}

const char *refusal_phrase(enum refusal refusal)
{
    static const char *const phrases[REFUSAL_COUNT] = {
        [REFUSAL_NONE] = "usable",
        [REFUSAL_GONE] = "deleted",
        [REFUSAL_CORDONED] = "cordoned",
        [REFUSAL_QUARANTINED] = "quarantined",
        [REFUSAL_LEAVING] = "about to be removed",
        [REFUSAL_TAINT] = "with an untolerated taint",
        [REFUSAL_SELECTOR] = "outside its node selector or affinity",
        [REFUSAL_VOLUME] = "out of reach of its volumes",
        [REFUSAL_NO_DEVICE] = "without the devices that it claims",
        [REFUSAL_GPU_CLAIMS_ONLY] = "with GPUs that only a claim can have",
        [REFUSAL_GPU_SHARED] = "with shared GPUs, where it needs exclusive ones",
        [REFUSAL_GPU_UNSHARED] = "with unshared GPUs, where it asks for slices",
        [REFUSAL_GPU_MEMORY] = "with too little memory for each GPU unit",
        [REFUSAL_GPU_ONE_SLICE] = "allowing a container only one GPU slice",
        [REFUSAL_GPU_TOPOLOGY] = "with a topology policy that would refuse it",
        [REFUSAL_NO_DOMAIN] = "without its topology label",
        [REFUSAL_TOO_SMALL] = "too small",
        [REFUSAL_FULL] = "too full",
        [REFUSAL_PORT] = "with its host port taken",
        [REFUSAL_AFFINITY] = "ruled out by pod affinity",
        [REFUSAL_ANTI_AFFINITY] = "ruled out by pod anti-affinity",
        [REFUSAL_SPREAD] = "ruled out by topology spread",
        [REFUSAL_CLAIM_UNBOUND] = "of no use until its claim is bound",
        [REFUSAL_CLAIM_IN_USE] = "of no use while another pod has its ReadWriteOncePod claim",
        [REFUSAL_NO_VOLUME] = "with no volume or capacity for its claim",
        [REFUSAL_DISK_IN_USE] = "where another pod has its disk",
        [REFUSAL_ATTACH_LIMIT] = "unable to attach another volume",
        [REFUSAL_DEVICES_TAKEN] = "with no free devices for its claim",

    };

    return phrases[refusal];
}

bool tolerations_cover(const struct toleration *list, size_t count, const struct taint *taint)
{
    for (size_t i = 0; i < count; i++) {
        const struct toleration *toleration = &list[i];

        if ((toleration->effect == TAINT_ANY || toleration->effect == taint->effect) &&
            (!toleration->key || text_equal(toleration->key, taint->key)) &&
            (toleration->any_value || toleration->value == taint->value))
            return true;
    }
    return false;
}

void tolerations_write_key(struct buffer *out, const struct toleration *list, size_t count)
{
    key_add_number(out, (int64_t)count);
    for (size_t i = 0; i < count; i++) {
        key_add_text(out, list[i].key);
        key_add_text(out, list[i].value);
        key_add_number(out, list[i].any_value);
        key_add_number(out, list[i].effect);
    }
}

static bool tolerates(const struct node_rules *rules, const struct taint *taint)
{
    return tolerations_cover(rules->tolerations.items, rules->tolerations.len, taint);
}

const struct taint *node_rules_untolerated(const struct node_rules *rules,
                                           const struct node_spec *node)
{
    VEC_EACH (taint, &node->taints) {
        if (taint->effect != TAINT_PREFER_NO_SCHEDULE && !tolerates(rules, taint))
            return taint;
    }
    return NULL;
}

bool node_choice_matches(const struct node_choice *choice, const struct node_spec *node)
{
    struct label name = {"metadata.name", node->name};
    const struct labels fields = {&name, 1, 1};

    VEC_EACH (term, choice) {
        if (term->labels.len + term->fields.len > 0 &&
            selector_matches(&term->labels, &node->labels) &&
            selector_matches(&term->fields, &fields))
            return true;
    }
    return choice->len == 0;
}

bool node_rules_select(const struct node_rules *rules, const struct node_spec *node)
{
    return selector_matches(&rules->selector, &node->labels) &&
           node_choice_matches(&rules->affinity, node);
}

enum refusal node_rules_check(const struct node_rules *rules, const struct node_spec *node)
{
    static const struct taint cordon = {"node.kubernetes.io/unschedulable", NULL,
                                        TAINT_NO_SCHEDULE};

    if (node->cordoned && !tolerates(rules, &cordon))
        return REFUSAL_CORDONED;
    if (node->quarantined)
        return REFUSAL_QUARANTINED;
    if (node->leaving)
        return REFUSAL_LEAVING;
    if (node_rules_untolerated(rules, node))
        return REFUSAL_TAINT;
    if (!node_rules_select(rules, node))
        return REFUSAL_SELECTOR;
    VEC_EACH (volume, &rules->volumes) {
        if (!node_choice_matches(volume, node))
            return REFUSAL_VOLUME;
    }
    return REFUSAL_NONE;
}

int node_rules_count_soft_taints(const struct node_rules *rules, const struct node_spec *node)
{
    int count = 0;

    VEC_EACH (taint, &node->taints)
        count += taint->effect == TAINT_PREFER_NO_SCHEDULE && !tolerates(rules, taint);
    return count;
}

void node_choice_copy(struct node_choice *to, const struct node_choice *from)
{
    VEC_EACH (term, from) {
        struct node_term *copy = VEC_ADD(to);

        selector_copy(&copy->labels, &term->labels);
        selector_copy(&copy->fields, &term->fields);
    }
}

void node_choice_clear(struct node_choice *choice)
{
    VEC_EACH (term, choice) {
        selector_clear(&term->labels);
        selector_clear(&term->fields);
    }
    VEC_CLEAR(choice);
}

void node_choice_write_key(struct buffer *out, const struct node_choice *choice)
{
    key_add_number(out, (int64_t)choice->len);
    VEC_EACH (term, choice) {
        selector_write_key(out, &term->labels);
        selector_write_key(out, &term->fields);
    }
}

void node_rules_write_key(struct buffer *out, const struct node_rules *rules)
{
    selector_write_key(out, &rules->selector);
    node_choice_write_key(out, &rules->affinity);
    key_add_number(out, (int64_t)rules->volumes.len);
    VEC_EACH (volume, &rules->volumes)
        node_choice_write_key(out, volume);
    tolerations_write_key(out, rules->tolerations.items, rules->tolerations.len);
}

void node_rules_clear(struct node_rules *rules)
{
    selector_clear(&rules->selector);
    node_choice_clear(&rules->affinity);
    VEC_EACH (volume, &rules->volumes)
        node_choice_clear(volume);
    VEC_CLEAR(&rules->volumes);
    VEC_EACH (toleration, &rules->tolerations) {
        atom_release(toleration->key);
        atom_release(toleration->value);
    }
    VEC_CLEAR(&rules->tolerations);
}
