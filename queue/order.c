#include "queue/order.h"

#include <assert.h>

#include "queue/share.h"

/* A walk in order soon meets a free line if there are many. It passes one closed line for each so
 * many free ones, and then the free ones are gathered from their gates and sorted. */
#define FREE_PER_PASSED 2

/* Most offers end within this many tries, so the rest are sorted only then. */
#define FEW_TRIES 3

static int compare_ranks(const struct queue *within, const struct rank *a, const struct rank *b)
{
    int priority = COMPARE(b->priority, a->priority);
    int share = COMPARE(a->share, b->share);

    if (priority && within->settings.policy.sort_by_priority)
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

static bool waiter_before(const struct heap_handle *a, const struct heap_handle *b)
{
    const struct waiter *first = CONTAINER_OF(a, struct waiter, handle);
    const struct waiter *second = CONTAINER_OF(b, struct waiter, handle);

    return rank_is_ahead(first->line->leaf, &first->rank, &second->rank);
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

size_t line_place(const struct line *line)
{
    const struct queue *leaf = line->leaf;

    return place_of(leaf, (void *const *)leaf->lines.items, leaf->lines.len,
                    offsetof(struct line, rank), &line->rank);
}

static size_t contender_place(const struct queue *queue)
{
    const struct queue *parent = queue->parent;

    return place_of(parent, (void *const *)parent->contenders.items, parent->contenders.len,
                    offsetof(struct queue, rank), &queue->rank);
}

/* Moves the line to where its head now belongs. */
static void rerank_line(struct queue_tree *tree, struct line *line)
{
    struct queue *leaf = line->leaf;
    struct heap_handle *first = heap_first(&line->waiters);
    struct waiter *head = first ? CONTAINER_OF(first, struct waiter, handle) : NULL;

    if (head == line->head)
        return;
    if (line->head) {
        size_t place = line_place(line);

        assert(leaf->lines.items[place] == line);
        VEC_REMOVE(&leaf->lines, place);
        leaf->closed_lines -= place < leaf->closed_lines;
    }
    line->head = head;
    if (head) {
        line->rank = head->rank;

        size_t place = line_place(line);

        VEC_INSERT(&leaf->lines, place, line);
        leaf->closed_lines = MIN(leaf->closed_lines, place);
    }
    leaf_doubt_hold(tree, leaf);
    list_append(&tree->unranked, &leaf->unranked);
}

void line_reopen(struct queue_tree *tree, struct line *line)
{
    gate_park(&tree->untried, 1, &line->party);
    tree->untried.level = 1;
    gate_stir(&tree->stirred, &tree->untried);
}

void line_hold(struct queue_tree *tree, struct line *line)
{
    gate_park(&line->leaf->held, 1, &line->party);
    list_append(&tree->holding, &line->leaf->holding);
}

size_t leaf_held_lines(const struct queue *leaf)
{
    return leaf->held.steps.len ? leaf->held.steps.items[0]->parties.len : 0;
}

void leaf_doubt_hold(struct queue_tree *tree, struct queue *leaf)
{
    if (leaf->holding.list)
        list_append(&tree->doubted, &leaf->doubted);
}

void line_join(struct queue_tree *tree, struct line *line, struct waiter *waiter)
{
    bool was_listed = line->waiters.handles.len > 0;

    waiter->line = line;
    line->waiters.before = waiter_before;
    heap_put(&line->waiters, &waiter->handle);
    rerank_line(tree, line);
    if (!was_listed)
        line_reopen(tree, line);
}

bool line_leave(struct queue_tree *tree, struct waiter *waiter)
{
    struct line *line = waiter->line;

    heap_remove(&line->waiters, &waiter->handle);
    waiter->line = NULL;
    rerank_line(tree, line);
    if (line->waiters.handles.len)
        return false;
    gate_leave(&line->party);
    heap_clear(&line->waiters);
    return true;
}

static void withdraw(struct queue *queue)
{
    size_t place = contender_place(queue);

    /* A rank that is out of date can be the same as another's. */
    while (queue->parent->contenders.items[place] != queue)
        place++;
    VEC_REMOVE(&queue->parent->contenders, place);
    queue->parent->closed_contenders -= place < queue->parent->closed_contenders;
}

static void rerank_queue(const struct queue_tree *tree, struct queue *queue)
{
    if (queue->contends)
        withdraw(queue);
    queue->contends = queue->lines.len || queue->contenders.len;
    if (!queue->contends)
        return;
    queue->rank = queue->lines.len ? queue->lines.items[0]->rank : queue->contenders.items[0]->rank;
    queue->rank.priority = queue_lift_priority(queue, queue->rank.priority);
    queue->rank.share = queue_share(tree, queue);

    size_t place = contender_place(queue);

    VEC_INSERT(&queue->parent->contenders, place, queue);
    queue->parent->closed_contenders = MIN(queue->parent->closed_contenders, place);
}

void order_update(struct queue_tree *tree)
{
    LIST_EACH (changed, &tree->unranked, struct queue, unranked) {
        list_remove(&changed->unranked);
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
    if (from->lines.len && visit(context, from))
        return true;
    VEC_EACH (child, &from->contenders) {
        if (order_visit(*child, visit, context))
            return true;
    }
    return false;
}

static const struct rank *rank_within(const struct queue *ancestor, const struct line *line)
{
    const struct rank *rank = &line->rank;

    for (const struct queue *queue = line->leaf; queue != ancestor; queue = queue->parent)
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
        own.share = queue_share(tree, queue);
    }
    return rank_is_ahead(ancestor, rank_within(ancestor, other->lines.items[0]), &own);
}

static int compare_lines(const void *a, const void *b)
{
    const struct line *first = *(struct line *const *)a;
    const struct line *second = *(struct line *const *)b;
    const struct queue *ancestor = queue_common_ancestor(first->leaf, second->leaf);

    return compare_ranks(ancestor, rank_within(ancestor, first), rank_within(ancestor, second));
}

struct offer {
    struct queue_tree *tree;
    bool (*try)(void *context, struct line *line);
    void *context;
    size_t left;   /* free lines not yet offered, at most */
    size_t passed; /* closed lines and queues since the last free line */
    bool changed;
};

/* Returns whether to stop. */
static bool offer_line(struct offer *offer, struct line *line)
{
    uint64_t stirs = offer->tree->stirred.stirs;

    if (!gate_party_is_free(&line->party))
        return ++offer->passed > offer->left / FREE_PER_PASSED;
    offer->passed = 0;
    offer->changed = offer->try(offer->context, line) || offer->tree->stirred.stirs != stirs;
    return offer->changed || --offer->left == 0;
}

/* Returns whether to stop. It goes on from where the last walk stopped, if nothing has opened. */
static bool offer_queue(struct offer *offer, struct queue *queue)
{
    if (queue->closed_at != offer->tree->stirred.stirs) {
        queue->closed_at = offer->tree->stirred.stirs;
        queue->closed_lines = queue->closed_contenders = 0;
    }

    /* Held lines are mostly the last, so they seldom have to be looked at. */
    size_t unheld = queue->lines.len - leaf_held_lines(queue);

    for (; unheld && queue->closed_lines < queue->lines.len; queue->closed_lines++) {
        struct line *line = queue->lines.items[queue->closed_lines];

        unheld -= !line_is_held(line);
        if (offer_line(offer, line))
            return true;
    }
    for (; queue->closed_contenders < queue->contenders.len; queue->closed_contenders++) {
        if (offer_queue(offer, queue->contenders.items[queue->closed_contenders]))
            return true;
    }
    return ++offer->passed > offer->left / FREE_PER_PASSED;
}

static void bring_first_forward(struct line **lines, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct line *line = lines[i];

        if (compare_lines(&line, lines) < 0) {
            lines[i] = lines[0];
            lines[0] = line;
        }
    }
}

static void offer_from_gates(struct offer *offer)
{
    VEC(struct line *) lines = {0};

    VEC_RESERVE(&lines, offer->left);
    LIST_EACH (gate, &offer->tree->stirred.gates, struct gate, stirred) {
        VEC_EACH (step, &gate->steps) {
            if ((*step)->threshold > gate->level)
                break;
            VEC_EACH (party, &(*step)->parties)
                VEC_PUSH(&lines, CONTAINER_OF(*party, struct line, party));
        }
    }
    for (size_t i = 0; i < lines.len && !offer->changed && offer->left; i++) {
        if (i < FEW_TRIES)
            bring_first_forward(lines.items + i, lines.len - i);
        else if (i == FEW_TRIES)
            qsort(lines.items + i, lines.len - i, VEC_ITEM_SIZE(&lines), compare_lines);
        offer_line(offer, lines.items[i]);
    }
    VEC_CLEAR(&lines);
}

bool order_offer(struct queue_tree *tree, bool (*try)(void *context, struct line *line),
                 void *context)
{
    struct offer offer = {tree, try, context, .left = gates_measure(&tree->stirred)};

    order_update(tree);
    if (offer.left && offer_queue(&offer, tree->root) && offer.left && !offer.changed)
        offer_from_gates(&offer);
    return offer.changed;
}
