#include "cluster/binder.h"

#include "base/text.h"
#include "cluster/attach.h"

#define ZONE_LABEL "topology.kubernetes.io/zone"

/* One claim's search on one node. */
struct search {
    const struct binder *binder;
    const struct claim *claim;
    const char *class_name;
    const struct storage_class *class;
    const struct node *node;
    struct pick pick;
};

static const struct storage_class *class_of(const struct storage *storage,
                                            const struct claim *claim)
{
    return storage_get(storage, STORAGE_CLASS, storage_class_of(storage, claim));
}

bool claim_waits_for_pod(const struct storage *storage, const struct claim *claim)
{
    const struct storage_class *class = claim && !claim->volume ? class_of(storage, claim) : NULL;

    return class && class->waits_for_pod;
}

bool volume_reaches(const struct volume *volume, const struct node *node)
{
    VEC_EACH (choice, &volume->reach) {
        if (!node_choice_matches(choice, &node->spec))
            return false;
    }
    return true;
}

/* Until it is bound, kube-scheduler does not read a volume's zone labels. */
static bool affinity_allows(const struct volume *volume, const struct node *node)
{
    return !volume->has_affinity || node_choice_matches(volume->reach.items, &node->spec);
}

static bool is_large_and_alike(const struct search *search, const struct volume *volume)
{
    const struct volume_terms *asked = &search->claim->terms;

    return volume->terms.size >= asked->size && volume->terms.is_block == asked->is_block &&
           volume->terms.attributes == asked->attributes &&
           text_equal(volume->terms.class, search->class_name);
}

/* A volume that names the claim, or NULL. */
static const struct volume *promised_volume(const struct search *search)
{
    const struct list *volumes = strmap_get(&search->binder->storage->claimed, search->pick.claim);

    if (!volumes)
        return NULL;
    LIST_EACH (volume, volumes, struct volume, filed) {
        if ((!volume->claim_uid || volume->claim_uid == search->claim->uid) &&
            is_large_and_alike(search, volume))
            return volume;
    }
    return NULL;
}

static void weigh_volumes(struct search *search, const struct list *volumes)
{
    unsigned access = search->claim->terms.access;

    LIST_EACH (volume, volumes, struct volume, filed) {
        const struct volume *best = search->pick.volume;

        if ((!best || volume->terms.size < best->terms.size) &&
            is_large_and_alike(search, volume) && (volume->terms.access & access) == access &&
            selector_matches(&search->claim->volumes, &volume->labels) &&
            affinity_allows(volume, search->node) &&
            !strmap_get(&search->binder->taken, volume->name))
            search->pick.volume = volume;
    }
}

static int64_t capacity_left(const struct binder *binder, const struct storage_capacity *capacity)
{
    int64_t left = capacity->total;

    VEC_EACH (pick, &binder->picks)
        left -= pick->capacity == capacity ? pick->size : 0;
    return MIN(left, capacity->largest);
}

static void weigh_capacities(struct search *search, const struct list *capacities)
{
    LIST_EACH (capacity, capacities, struct storage_capacity, filed) {
        if (!search->pick.capacity && text_equal(capacity->class, search->class_name) &&
            selector_matches(&capacity->nodes, &search->node->spec.labels) &&
            capacity_left(search->binder, capacity) >= search->pick.size)
            search->pick.capacity = capacity;
    }
}

/* Goes through the lists of an index that could have something for the node. */
static void weigh_near(struct search *search, const struct strmap *index,
                       void (*weigh)(struct search *search, const struct list *list))
{
    const struct labels *labels = &search->node->spec.labels;

    for (size_t i = 0; strmap_len(index) && i <= labels->len; i++) {
        const struct list *list = strmap_get(index, i < labels->len ? labels->items[i].value : "");

        if (list)
            weigh(search, list);
    }
}

static bool find_volume(struct search *search)
{
    const struct volume *promised = promised_volume(search);

    if (!promised)
        weigh_near(search, &search->binder->storage->available, weigh_volumes);
    else if (affinity_allows(promised, search->node))
        search->pick.volume = promised;
    return search->pick.volume != NULL;
}

static bool can_provision(struct search *search)
{
    const struct storage *storage = search->binder->storage;
    const struct storage_driver *driver =
        storage_get(storage, STORAGE_DRIVER, search->class->provisioner);

    if (!search->class->provisioner ||
        !node_choice_matches(&search->class->allowed, &search->node->spec))
        return false;
    if (!driver || !driver->reports_capacity)
        return true;
    weigh_near(search, &storage->capacities, weigh_capacities);
    return search->pick.capacity != NULL;
}

static bool share_label(const struct node *a, const struct node *b, const char *key)
{
    return labels_get(&a->spec.labels, key) == labels_get(&b->spec.labels, key);
}

/* Whether a volume that is made for `first` will reach the search's node. Its driver says by which
 * labels that goes. Any other provisioner is most likely to keep to a zone. */
static bool new_volume_reaches(const struct search *search, const struct node *first)
{
    const struct storage *storage = search->binder->storage;
    const char *provisioner = search->class->provisioner;
    const struct node_driver *driver = storage_node_driver(storage, first->spec.name, provisioner);

    if (!driver)
        return (search->binder->hopes_for_reach && !strmap_get(&storage->on_nodes, provisioner)) ||
               share_label(first, search->node, ZONE_LABEL);
    VEC_EACH (key, &driver->topology_keys) {
        if (!share_label(first, search->node, *key))
            return false;
    }
    return true;
}

static const struct pick *earlier_pick(const struct binder *binder, const char *claim)
{
    for (size_t i = 0; claim && i < binder->picks.len; i++) {
        if (binder->picks.items[i].claim == claim)
            return &binder->picks.items[i];
    }
    return NULL;
}

static bool take_claim(struct binder *binder, const struct mount *mount, const struct node *node)
{
    const struct claim *claim = mount_claim(binder->storage, mount);
    const struct pick *earlier = earlier_pick(binder, mount->claim);
    struct search search = {binder,
                            claim,
                            storage_class_of(binder->storage, claim),
                            class_of(binder->storage, claim),
                            node,
                            {.claim = mount->claim, .node = node, .size = claim->terms.size}};

    if (earlier)
        return earlier->volume ? volume_reaches(earlier->volume, node)
                               : new_volume_reaches(&search, earlier->node);
    if (claim->node && claim->node != node->spec.name)
        return false;
    if ((claim->node || !find_volume(&search)) && !can_provision(&search))
        return false;
    VEC_PUSH(&binder->picks, search.pick);
    if (search.pick.volume)
        strmap_put(&binder->taken, search.pick.volume->name, binder);
    return true;
}

/* The mount that waits for its first pod and comes after `last`, smallest first; or NULL. */
static const struct mount *next_by_size(const struct storage *storage,
                                        const struct pod_shape *shape, const struct mount *last)
{
    int64_t least = last ? mount_claim(storage, last)->terms.size : -1;
    const struct mount *next = NULL;

    VEC_EACH (mount, &shape->mounts) {
        const struct claim *claim = mount_claim(storage, mount);

        if (claim_waits_for_pod(storage, claim) &&
            (claim->terms.size > least || (claim->terms.size == least && mount > last)) &&
            (!next || claim->terms.size < mount_claim(storage, next)->terms.size))
            next = mount;
    }
    return next;
}

const struct mount *binder_take(struct binder *binder, const struct pod_shape *shape,
                                const struct node *node)
{
    const struct mount *mount = NULL;

    do
        mount = next_by_size(binder->storage, shape, mount);
    while (mount && take_claim(binder, mount, node));
    return mount;
}

const struct mount *binder_try(struct binder *binder, const struct pod_shape *shape,
                               const struct node *node)
{
    size_t before = binder->picks.len;
    const struct mount *lacking = binder_take(binder, shape, node);

    while (binder->picks.len > before) {
        const struct volume *volume = VEC_POP(&binder->picks).volume;

        if (volume)
            strmap_remove(&binder->taken, volume->name);
    }
    return lacking;
}

void binder_clear(struct binder *binder)
{
    VEC_CLEAR(&binder->picks);
    strmap_clear(&binder->taken, NULL);
}

static void add_key(struct reach_keys *keys, const char *key)
{
    for (size_t i = 0; i < keys->len; i++) {
        if (text_equal(keys->items[i], key))
            return;
    }
    if (keys->len < REACH_KEYS_MAX)
        keys->items[keys->len++] = key;
}

static void add_keys_of_volumes(const struct storage *storage, const char *class,
                                struct reach_keys *keys)
{
    STRMAP_EACH (each, &storage->available) {
        LIST_EACH (volume, (const struct list *)each.value, struct volume, filed) {
            if (!volume->has_affinity || !text_equal(volume->terms.class, class))
                continue;
            VEC_EACH (term, volume->reach.items) {
                VEC_EACH (requirement, &term->labels)
                    add_key(keys, requirement->key);
            }
        }
    }
}

static void add_keys_of_driver(const struct storage *storage, const char *name,
                               struct reach_keys *keys)
{
    STRMAP_EACH (node, &storage->objects[STORAGE_NODE_DRIVERS]) {
        const struct node_driver *driver = storage_node_driver(storage, node.key, name);

        if (!driver)
            continue;
        VEC_EACH (key, &driver->topology_keys)
            add_key(keys, *key);
        return;
    }
    add_key(keys, ZONE_LABEL);
}

bool binder_list_keys(const struct storage *storage, const struct pod_shape *shape,
                      struct reach_keys *keys)
{
    bool shares = false;

    VEC_EACH (mount, &shape->mounts) {
        const struct claim *claim = mount_claim(storage, mount);

        if (mount->template || !claim_waits_for_pod(storage, claim))
            continue;
        shares = true;
        add_keys_of_volumes(storage, claim->terms.class, keys);
        if (class_of(storage, claim)->provisioner)
            add_keys_of_driver(storage, class_of(storage, claim)->provisioner, keys);
    }
    return shares;
}
