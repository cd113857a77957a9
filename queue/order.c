/* order.c - keeps each leaf's classes and each parent's children sorted, and walks them to find the
 * ready classes. */
#include "queue/order.h"

#include <assert.h>

#include "queue/fair_share.h"
#include "queue/share.h"

/* If many classes are ready, a walk in order soon meets one. If few are, it is quicker to gather
 * them from their waitlists and sort them. So the walk gives up after passing one parked class for
 * each so many ready ones. */
#define READY_PER_PASSED 2

/* Most offers end within this many tries, so the rest are sorted only then. That saves about 3% of
 * the core's instructions. */
#define FEW_TRIES 3

static int compare_ranks(const struct queue *within, const struct rank *a, const struct rank *b)
{
    int priority = COMPARE(b->priority, a->priority);
    int share = COMPARE(a->share, b->share);

    /* No priority takes a queue past one that is below its guarantee. */
    if (priority && within->settings.policy.sort_by_priority && (a->share < 0) == (b->share < 0))
        return priority;
    if (share)
        return share;
    if (priority && !within->is_leaf)
        return priority;
    if (a->queued_at != b->queued_at)
        return COMPARE(a->queued_at, b->queued_at);
    return COMPARE(a->serial, b->serial);
}

bool rank_is_ahead(const struct queue *leaf, const struct rank *a, const struct rank *b)
{
    return compare_ranks(leaf, a, b) < 0;
}

bool waiter_is_ahead(const struct waiter *a, const struct waiter *b)
{
    const struct rank ranks[] = {waiter_rank(a), waiter_rank(b)};

    return rank_is_ahead(a->eqclass->leaf, &ranks[0], &ranks[1]);
}

static bool waiter_before(const struct heap_handle *a, const struct heap_handle *b)
{
    const struct waiter *first = CONTAINER_OF(a, struct waiter, handle);
    const struct waiter *second = CONTAINER_OF(b, struct waiter, handle);

    return rank_is_ahead(first->eqclass->leaf, &first->rank, &second->rank);
}

/* Where `rank` is or belongs among sorted items, which each have a rank at `offset`. */
static size_t place_of(const struct queue *within, void *const *items, size_t count, size_t offset,
                       const struct rank *rank)
{
    size_t low = 0;

    while (low < count) {
        size_t middle = (low + count) / 2;

        if (rank_is_ahead(within, (const struct rank *)((char *)items[middle] + offset), rank))
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

size_t eqclass_place(const struct eqclass *eqclass)
{
    const struct queue *leaf = eqclass->leaf;

    return place_of(leaf, (void *const *)leaf->classes.items, leaf->classes.len,
                    offsetof(struct eqclass, rank), &eqclass->rank);
}

static size_t contender_place(const struct queue *queue)
{
    const struct queue *parent = queue->parent;

    return place_of(parent, (void *const *)parent->contenders.items, parent->contenders.len,
                    offsetof(struct queue, rank), &queue->rank);
}

/* Moves the class to where its head now belongs. */
static void rerank_class(struct queue_tree *tree, struct eqclass *eqclass)
{
    struct queue *leaf = eqclass->leaf;
    struct heap_handle *first = heap_first(&eqclass->waiters);
    struct waiter *head = first ? CONTAINER_OF(first, struct waiter, handle) : NULL;

    if (head == eqclass->head)
        return;
    if (eqclass->head) {
        size_t place = eqclass_place(eqclass);

        assert(leaf->classes.items[place] == eqclass);
        VEC_REMOVE(&leaf->classes, place);
        leaf->parked_classes -= place < leaf->parked_classes;
    }
    eqclass->head = head;
    if (head) {
        eqclass->rank = waiter_rank(head);

        size_t place = eqclass_place(eqclass);

        VEC_INSERT(&leaf->classes, place, eqclass);
        leaf->parked_classes = MIN(leaf->parked_classes, place);
    }
    leaf_recheck_blocking(tree, leaf);
    list_append(&tree->unranked, &leaf->unranked);
}

void eqclass_reopen(struct queue_tree *tree, struct eqclass *eqclass)
{
    waitlist_park(&tree->untried, 1, &eqclass->entry);
    tree->untried.level = 1;
    waitlist_wake(&tree->wakeups, &tree->untried);
}

void eqclass_block(struct queue_tree *tree, struct eqclass *eqclass)
{
    waitlist_park(&eqclass->leaf->blocked, 1, &eqclass->entry);
    list_append(&tree->blocking, &eqclass->leaf->blocking);
}

size_t leaf_blocked_classes(const struct queue *leaf)
{
    return leaf->blocked.steps.len ? leaf->blocked.steps.items[0]->entries.len : 0;
}

void leaf_recheck_blocking(struct queue_tree *tree, struct queue *leaf)
{
    if (leaf->blocking.list)
        list_append(&tree->to_recheck, &leaf->to_recheck);
}

void eqclass_join(struct queue_tree *tree, struct eqclass *eqclass, struct waiter *waiter)
{
    bool was_listed = eqclass->waiters.handles.len > 0;

    waiter->eqclass = eqclass;
    eqclass->waiters.before = waiter_before;
    if (!was_listed)
        eqclass->rank.share = user_standing(tree, eqclass->user);
    heap_put(&eqclass->waiters, &waiter->handle);
    rerank_class(tree, eqclass);
    if (!was_listed)
        eqclass_reopen(tree, eqclass);
}

bool eqclass_leave(struct queue_tree *tree, struct waiter *waiter)
{
    struct eqclass *eqclass = waiter->eqclass;

    heap_remove(&eqclass->waiters, &waiter->handle);
    waiter->eqclass = NULL;
    rerank_class(tree, eqclass);
    if (eqclass->waiters.handles.len)
        return false;
    waitlist_leave(&eqclass->entry);
    heap_clear(&eqclass->waiters);
    return true;
}

static void withdraw(struct queue *queue)
{
    size_t place = contender_place(queue);

    /* A rank that is out of date can be the same as another's. */
    while (queue->parent->contenders.items[place] != queue)
        place++;
    VEC_REMOVE(&queue->parent->contenders, place);
    queue->parent->parked_contenders -= place < queue->parent->parked_contenders;
}

static void rerank_queue(struct queue_tree *tree, struct queue *queue)
{
    bool had_claim = queue->rank.share < 0;

    if (queue->contends)
        withdraw(queue);
    queue->contends = queue->classes.len || queue->contenders.len;
    if (!queue->contends)
        return;
    queue->rank =
        queue->classes.len ? queue->classes.items[0]->rank : queue->contenders.items[0]->rank;
    queue->rank.priority = queue_lift_priority(queue, queue->rank.priority);
    queue->rank.share = queue_standing(tree, queue);
    tree->claims_changed |= had_claim != (queue->rank.share < 0);

    size_t place = contender_place(queue);

    VEC_INSERT(&queue->parent->contenders, place, queue);
    queue->parent->parked_contenders = MIN(queue->parent->parked_contenders, place);
}

/* Few classes change places at a time, so this sorts by insertion. */
static void rerank_users(struct queue_tree *tree, struct queue *leaf)
{
    struct eqclass **classes = leaf->classes.items;

    for (size_t i = 0; i < leaf->classes.len; i++) {
        struct eqclass *eqclass = classes[i];
        size_t place = i;

        eqclass->rank.share = user_standing(tree, eqclass->user);
        for (; place && rank_is_ahead(leaf, &eqclass->rank, &classes[place - 1]->rank); place--)
            classes[place] = classes[place - 1];
        if (place == i)
            continue;
        classes[place] = eqclass;
        leaf->parked_classes = MIN(leaf->parked_classes, place);
        leaf_recheck_blocking(tree, leaf);
    }
}

void order_update(struct queue_tree *tree)
{
    LIST_EACH (changed, &tree->unranked, struct queue, unranked) {
        list_remove(&changed->unranked);
        if (changed->settings.policy.sort == QUEUE_SORT_FAIR)
            rerank_users(tree, changed);
        for (struct queue *queue = changed; queue->parent; queue = queue->parent)
            rerank_queue(tree, queue);
    }
}

static bool invalidate(void *context, struct queue *leaf)
{
    struct queue_tree *tree = context;

    list_append(&tree->unranked, &leaf->unranked);
    return false;
}

void order_invalidate(struct queue_tree *tree)
{
    order_visit(tree->root, invalidate, tree);
}

bool order_visit(struct queue *from, bool (*visit)(void *context, struct queue *leaf),
                 void *context)
{
    if (from->classes.len && visit(context, from))
        return true;
    VEC_EACH (child, &from->contenders) {
        if (order_visit(*child, visit, context))
            return true;
    }
    return false;
}

static const struct rank *rank_within(const struct queue *ancestor, const struct eqclass *eqclass)
{
    const struct rank *rank = &eqclass->rank;

    for (const struct queue *queue = eqclass->leaf; queue != ancestor; queue = queue->parent)
        rank = &queue->rank;
    return rank;
}

bool rank_is_below_queues(const struct queue *leaf, const struct rank *rank)
{
    int64_t priority = rank->priority;

    for (const struct queue *queue = leaf; queue->parent; queue = queue->parent) {
        priority = queue_lift_priority(queue, priority);
        if (queue->contends && queue->rank.priority > priority)
            return true;
    }
    return false;
}

bool rank_is_behind_leaf(const struct queue_tree *tree, const struct queue *leaf,
                         const struct rank *rank, const struct queue *other)
{
    const struct queue *ancestor = queue_common_ancestor(leaf, other);
    struct rank own = *rank;

    for (const struct queue *queue = leaf; queue != ancestor; queue = queue->parent) {
        int64_t priority = queue_lift_priority(queue, own.priority);

        if (queue->contends)
            own = queue->rank;
        own.priority = priority;
        own.share = queue_standing(tree, queue);
    }
    return rank_is_ahead(ancestor, rank_within(ancestor, other->classes.items[0]), &own);
}

static int compare_classes(const void *a, const void *b)
{
    const struct eqclass *first = *(struct eqclass *const *)a;
    const struct eqclass *second = *(struct eqclass *const *)b;
    const struct queue *ancestor = queue_common_ancestor(first->leaf, second->leaf);

    return compare_ranks(ancestor, rank_within(ancestor, first), rank_within(ancestor, second));
}

struct offer {
    struct queue_tree *tree;
    bool (*try)(void *context, struct eqclass *eqclass);
    void *context;
    size_t left;   /* ready classes not yet offered, at most */
    size_t passed; /* parked classes and queues since the last ready class */
    bool changed;
};

/* Returns whether to stop. */
static bool offer_class(struct offer *offer, struct eqclass *eqclass)
{
    uint64_t wakes = offer->tree->wakeups.wakes;

    if (!waitlist_entry_is_ready(&eqclass->entry))
        return ++offer->passed > offer->left / READY_PER_PASSED;
    offer->passed = 0;
    offer->changed = offer->try(offer->context, eqclass) || offer->tree->wakeups.wakes != wakes;
    return offer->changed || --offer->left == 0;
}

/* Returns whether to stop. It goes on from where the last walk stopped, unless a waitlist has been
 * woken since. */
static bool offer_queue(struct offer *offer, struct queue *queue)
{
    if (queue->parked_at != offer->tree->wakeups.wakes) {
        queue->parked_at = offer->tree->wakeups.wakes;
        queue->parked_classes = queue->parked_contenders = 0;
    }

    /* Blocked classes are mostly the last, so they seldom have to be looked at. */
    size_t unblocked = queue->classes.len - leaf_blocked_classes(queue);

    for (; unblocked && queue->parked_classes < queue->classes.len; queue->parked_classes++) {
        struct eqclass *eqclass = queue->classes.items[queue->parked_classes];

        unblocked -= !eqclass_is_blocked(eqclass);
        if (offer_class(offer, eqclass))
            return true;
    }
    for (; queue->parked_contenders < queue->contenders.len; queue->parked_contenders++) {
        if (offer_queue(offer, queue->contenders.items[queue->parked_contenders]))
            return true;
    }
    return ++offer->passed > offer->left / READY_PER_PASSED;
}

static void bring_first_forward(struct eqclass **classes, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct eqclass *eqclass = classes[i];

        if (compare_classes(&eqclass, classes) < 0) {
            classes[i] = classes[0];
            classes[0] = eqclass;
        }
    }
}

static void offer_from_waitlists(struct offer *offer)
{
    VEC(struct eqclass *) classes = {0};

    VEC_RESERVE(&classes, offer->left);
    LIST_EACH (waitlist, &offer->tree->wakeups.waitlists, struct waitlist, woken) {
        VEC_EACH (step, &waitlist->steps) {
            if ((*step)->threshold > waitlist->level)
                break;
            VEC_EACH (entry, &(*step)->entries)
                VEC_PUSH(&classes, CONTAINER_OF(*entry, struct eqclass, entry));
        }
    }
    for (size_t i = 0; i < classes.len && !offer->changed && offer->left; i++) {
        if (i < FEW_TRIES)
            bring_first_forward(classes.items + i, classes.len - i);
        else if (i == FEW_TRIES)
            qsort(classes.items + i, classes.len - i, VEC_ITEM_SIZE(&classes), compare_classes);
        offer_class(offer, classes.items[i]);
    }
    VEC_CLEAR(&classes);
}

bool order_offer(struct queue_tree *tree, bool (*try)(void *context, struct eqclass *eqclass),
                 void *context)
{
    struct offer offer = {tree, try, context, .left = waitlists_measure(&tree->wakeups)};

    order_update(tree);
    if (offer.left && offer_queue(&offer, tree->root) && offer.left && !offer.changed)
        offer_from_waitlists(&offer);
    return offer.changed;
}
