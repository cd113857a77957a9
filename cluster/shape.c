/* shape.c - owns the table of interned shapes. A shape's key covers every field, and it is freed
 * with its last holder. */
#include "cluster/shape.h"

#include "base/atom.h"
#include "base/key.h"
#include "base/strmap.h"

struct interned {
    struct pod_shape shape;
    size_t holds;
};

static struct strmap shapes;

static void write_terms(struct buffer *out, const struct pod_term *terms, size_t count)
{
    key_add_number(out, (int64_t)count);
    for (size_t i = 0; i < count; i++) {
        selector_write_key(out, &terms[i].pods);
        key_add_number(out, (int64_t)terms[i].namespaces.len);
        VEC_EACH (name, &terms[i].namespaces)
            key_add_text(out, *name);
        key_add_number(out, terms[i].has_namespace_selector);
        selector_write_key(out, &terms[i].namespace_selector);
        key_add_text(out, terms[i].topology_key);
    }
}

static void write_spread(struct buffer *out, const struct spread_rule *rules, size_t count)
{
    key_add_number(out, (int64_t)count);
    for (size_t i = 0; i < count; i++) {
        selector_write_key(out, &rules[i].pods);
        key_add_text(out, rules[i].topology_key);
        key_add_number(out, rules[i].max_skew);
        key_add_number(out, rules[i].min_domains);
        key_add_number(out, rules[i].ignores_node_affinity);
        key_add_number(out, rules[i].honours_taints);
    }
}

static void write_mounts(struct buffer *out, const struct pod_shape *shape)
{
    key_add_number(out, (int64_t)shape->mounts.len);
    VEC_EACH (mount, &shape->mounts) {
        key_add_text(out, mount->name);
        key_add_text(out, mount->claim);
        key_add_text(out, mount->disk);
        key_add_text(out, mount->driver);
        key_add_number(out, mount->may_share);
        key_add_number(out, mount->template != NULL);
        if (mount->template)
            claim_write_key(out, mount->template);
    }
}

static void write_preferences(struct buffer *out, const struct preferences *preferences)
{
    key_add_number(out, (int64_t)preferences->nodes.len);
    VEC_EACH (preference, &preferences->nodes) {
        key_add_number(out, preference->weight);
        node_choice_write_key(out, &preference->nodes);
    }
    key_add_number(out, (int64_t)preferences->peers.len);
    VEC_EACH (preference, &preferences->peers) {
        key_add_number(out, preference->weight);
        write_terms(out, &preference->term, 1);
    }
    write_spread(out, preferences->spread.items, preferences->spread.len);
}

static void write_neighbour_rules(struct buffer *out, const struct pod_shape *shape)
{
    key_add_number(out, shape_minds_neighbours(shape));
    if (!shape_minds_neighbours(shape))
        return;
    key_add_number(out, (int64_t)shape->ports.len);
    VEC_EACH (port, &shape->ports) {
        key_add_text(out, port->address);
        key_add_text(out, port->protocol);
        key_add_number(out, port->port);
    }
    write_terms(out, shape->affinity.items, shape->affinity.len);
    write_terms(out, shape->anti_affinity.items, shape->anti_affinity.len);
    write_spread(out, shape->spread.items, shape->spread.len);
}

static void write_quota_facts(struct buffer *out, const struct pod_shape *shape)
{
    key_add_text(out, shape->namespace);
    key_add_resources(out, &shape->limits);
    key_add_text(out, shape->priority_class);
    key_add_number(out, shape->best_effort);
    key_add_number(out, shape->has_deadline);
    key_add_number(out, shape->crosses_namespaces);
}

/* The shorter keys are prefixes of the whole one. */
static struct interned *add_shape(struct pod_shape *draft, struct buffer *key, size_t rules_len,
                                  size_t room_len)
{
    struct interned *entry = xcalloc(1, sizeof(*entry));

    entry->shape = *draft;
    *draft = (struct pod_shape){0};
    entry->shape.key = atom_get(key->data);
    buffer_truncate(key, room_len);
    entry->shape.room_key = atom_get(key->data);
    buffer_truncate(key, rules_len);
    entry->shape.rules_key = atom_get(key->data);
    strmap_put(&shapes, entry->shape.key, entry);
    return entry;
}

const struct pod_shape *shape_intern(struct pod_shape *draft)
{
    static struct buffer key;

    buffer_truncate(&key, 0);

    if (draft->claims) {
        pod_claims_set_key(draft->claims);
        buffer_puts(&key, "claims");
        key_add_pointer(&key, draft->claims->key);
    }
    node_rules_write_key(&key, &draft->rules);
    size_t rules_len = key.len;

    key_add_resources(&key, &draft->request);
    key_add_number(&key, draft->container_devices);
    size_t room_len = key.len;

    write_neighbour_rules(&key, draft);
    write_quota_facts(&key, draft);
    if (draft->mounts.len || shape_has_preferences(draft)) {
        write_mounts(&key, draft);
        write_preferences(&key, &draft->preferences);
    }

    struct interned *entry = strmap_get(&shapes, key.data);

    if (entry)
        shape_draft_clear(draft);
    else
        entry = add_shape(draft, &key, rules_len, room_len);

    return shape_hold(&entry->shape);
}

const struct pod_shape *shape_hold(const struct pod_shape *shape)
{
    if (shape)
        CONTAINER_OF(shape, struct interned, shape)->holds++;
    return shape;
}

void shape_release(const struct pod_shape *shape)
{
    if (!shape)
        return;

    struct interned *entry = CONTAINER_OF(shape, struct interned, shape);

    if (--entry->holds > 0)
        return;
    strmap_remove(&shapes, shape->key);
    shape_draft_clear(&entry->shape);
    free(entry);
}

static void clear_term(struct pod_term *term)
{
    selector_clear(&term->pods);
    atoms_release(term->namespaces.items, term->namespaces.len);
    VEC_CLEAR(&term->namespaces);
    selector_clear(&term->namespace_selector);
    atom_release(term->topology_key);
}

static void clear_spread(struct spread_rule *rule)
{
    selector_clear(&rule->pods);
    atom_release(rule->topology_key);
}

static void clear_preferences(struct preferences *preferences)
{
    VEC_EACH (preference, &preferences->nodes)
        node_choice_clear(&preference->nodes);
    VEC_CLEAR(&preferences->nodes);
    VEC_EACH (preference, &preferences->peers)
        clear_term(&preference->term);
    VEC_CLEAR(&preferences->peers);
    VEC_EACH (rule, &preferences->spread)
        clear_spread(rule);
    VEC_CLEAR(&preferences->spread);
}

void shape_draft_clear(struct pod_shape *draft)
{
    atom_release(draft->namespace);
    resources_clear(&draft->request);
    resources_clear(&draft->limits);
    pod_claims_destroy(draft->claims);
    node_rules_clear(&draft->rules);
    VEC_EACH (port, &draft->ports) {
        atom_release(port->address);
        atom_release(port->protocol);
    }
    VEC_CLEAR(&draft->ports);
    VEC_EACH (term, &draft->affinity)
        clear_term(term);
    VEC_CLEAR(&draft->affinity);
    VEC_EACH (term, &draft->anti_affinity)
        clear_term(term);
    VEC_CLEAR(&draft->anti_affinity);
    VEC_EACH (rule, &draft->spread)
        clear_spread(rule);
    VEC_CLEAR(&draft->spread);
    VEC_EACH (mount, &draft->mounts) {
        ATOMS_RELEASE(mount->name, mount->claim, mount->disk, mount->driver);
        claim_destroy(mount->template);
    }
    VEC_CLEAR(&draft->mounts);
    clear_preferences(&draft->preferences);
    ATOMS_RELEASE(draft->priority_class, draft->key, draft->rules_key, draft->room_key);
    *draft = (struct pod_shape){0};
}

bool shape_minds_neighbours(const struct pod_shape *shape)
{
    return shape->ports.len || shape->affinity.len || shape->anti_affinity.len || shape->spread.len;
}

int32_t shapes_clash_on_port(const struct pod_shape *a, const struct pod_shape *b)
{
    VEC_EACH (first, &a->ports) {
        VEC_EACH (second, &b->ports) {
            if (first->port == second->port && first->protocol == second->protocol &&
                (first->address == second->address || !first->address || !second->address))
                return first->port;
        }
    }
    return 0;
}

bool shape_has_unnamed_claims(const struct pod_shape *shape)
{
    VEC_EACH (mount, &shape->mounts) {
        if (mount->template && !mount->claim)
            return true;
    }
    return false;
}

bool shape_shares_claims(const struct pod_shape *shape)
{
    for (size_t i = 0; shape->claims && i < shape->claims->list.len; i++) {
        if (shape->claims->list.items[i].shared)
            return true;
    }
    return false;
}
