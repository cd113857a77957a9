/* account.c - owns the accounts, and the meters of users and groups, which last as long as an
 * account needs them. */
#include "queue/account.h"

#include "base/key.h"
#include "base/text.h"

#define SERVICE_ACCOUNT "system:serviceaccount:"

struct meter_waitlist {
    struct waitlist waitlist;
    const struct meter *meter;
    uint32_t resource;
    bool with_reserved;
};

static struct strmap *meters_of(struct queue *queue, enum meter_kind kind)
{
    return kind == METER_USER ? &queue->users : &queue->groups;
}

static struct meter *named_meter(struct queue *queue, enum meter_kind kind, const char *name)
{
    struct meter *meter = strmap_get(meters_of(queue, kind), name);

    if (!meter) {
        meter = xcalloc(1, sizeof(*meter));
        meter->kind = kind;
        meter->queue = queue;
        meter->name = strmap_put(meters_of(queue, kind), name, meter);
        meter_configure(meter);
    }
    return meter;
}

static struct account *account_create(struct queue_tree *tree, struct queue *leaf, const char *user,
                                      const char *group)
{
    struct account *account = xcalloc(1, sizeof(*account));

    account->tree = tree;
    account->leaf = leaf;
    for (struct queue *queue = leaf; queue; queue = queue->parent) {
        VEC_PUSH(&account->meters, named_meter(queue, METER_USER, user));
        if (group)
            VEC_PUSH(&account->meters, named_meter(queue, METER_GROUP, group));
        VEC_PUSH(&account->meters, &queue->meter);
    }
    VEC_EACH (meter, &account->meters)
        (*meter)->accounts++;
    return account;
}

static bool is_named_by_a_limit(const struct queue *leaf, const char *user)
{
    for (const struct queue *queue = leaf; queue; queue = queue->parent) {
        if (queue->spec && queue_spec_limit(queue->spec, false, user))
            return true;
    }
    return false;
}

/* Whoever may submit can make any number of service accounts, so those of a namespace count as one
 * user, with the name of their group. */
char *charged_user(const struct queue *leaf, const char *user)
{
    if (!text_starts_with(user, SERVICE_ACCOUNT) || is_named_by_a_limit(leaf, user))
        return xstrdup(user);

    const char *namespace = user + strlen(SERVICE_ACCOUNT);

    return xasprintf("system:serviceaccounts:%.*s", (int)strcspn(namespace, ":"), namespace);
}

struct account *account_get(struct queue_tree *tree, struct queue *leaf,
                            const struct submitter *who)
{
    const struct queue_spec *spec =
        leaf->spec ? leaf->spec : queue_config_nearest(tree->config, leaf->path);
    const char *group = placement_charged_group(spec, who);
    char *user = charged_user(leaf, submitter_user(who));
    struct buffer key = {0};

    key_add_pointer(&key, leaf);
    key_add_text(&key, user);
    key_add_text(&key, group);

    struct account *account = strmap_get(&tree->accounts, key.data);

    if (!account) {
        account = account_create(tree, leaf, user, group);
        account->key = strmap_put(&tree->accounts, key.data, account);
    }
    buffer_clear(&key);
    free(user);
    return account_hold(account);
}

struct account *account_hold(struct account *account)
{
    if (account)
        account->holds++;
    return account;
}

void meter_clear(struct meter *meter)
{
    VEC_EACH (waitlist, &meter->waitlists) {
        waitlist_clear(&(*waitlist)->waitlist);
        free(*waitlist);
    }
    VEC_CLEAR(&meter->waitlists);
    resources_clear(&meter->used);
    resources_clear(&meter->reserved);
    resources_clear(&meter->promised);
    past_sum_release(meter->past);
}

void account_release(struct account *account)
{
    if (!account || --account->holds > 0)
        return;
    VEC_EACH (each, &account->meters) {
        struct meter *meter = *each;

        if (--meter->accounts > 0 || meter->kind == METER_QUEUE)
            continue;
        strmap_remove(meters_of(meter->queue, meter->kind), meter->name);
        meter_clear(meter);
        free(meter);
    }
    account->tree->epoch++;
    list_append(&account->tree->idle, &account->leaf->idle);
    strmap_remove(&account->tree->accounts, account->key);
    VEC_CLEAR(&account->meters);
    free(account);
}

static void add_signed(struct resources *total, const struct resources *part, int sign)
{
    if (sign > 0)
        resources_add(total, part);
    else
        resources_subtract(total, part);
}

void account_charge(struct account *account, const struct resources *cost, int sign)
{
    VEC_EACH (meter, &account->meters)
        add_signed(&(*meter)->used, cost, sign);
}

void account_count_job(struct account *account, int sign)
{
    VEC_EACH (meter, &account->meters)
        (*meter)->jobs += sign;
}

void account_reserve(struct account *account, const struct resources *cost, size_t reach,
                     bool promised, int sign)
{
    for (size_t i = 0; i < reach; i++) {
        add_signed(&account->meters.items[i]->reserved, cost, sign);
        if (!promised)
            continue;
        add_signed(&account->meters.items[i]->promised, cost, sign);
        account->meters.items[i]->promised_jobs += sign;
    }
}

void meter_wake(struct queue_tree *tree, struct meter *meter)
{
    VEC_EACH (waitlist, &meter->waitlists)
        waitlist_wake(&tree->wakeups, &(*waitlist)->waitlist);
}

void account_changed(struct account *account, bool fell)
{
    list_append(&account->tree->unranked, &account->leaf->unranked);
    if (!fell)
        return;
    VEC_EACH (meter, &account->meters)
        meter_wake(account->tree, *meter);
}

/* The limit that the resource comes under for want of its own, or NULL. */
static const struct resource *covering_limit(const struct meter *meter, uint32_t id)
{
    return id > RESOURCE_PHYSICAL_GPU ? gpu_covering_limit(meter->max, id) : NULL;
}

int64_t meter_count(const struct meter *meter, const struct resources *amounts, uint32_t resource)
{
    quantity count = resources_get(amounts, resource);

    if (!resource_is_gpu(resource))
        return (int64_t)MIN(count, AMOUNT_MAX);
    for (size_t i = amounts->len; i > 0 && amounts->items[i - 1].id > RESOURCE_PHYSICAL_GPU; i--) {
        const struct resource *other = &amounts->items[i - 1];
        const struct resource *limit = gpu_covering_limit(meter->max, other->id);

        if (limit && limit->id == resource)
            count += (quantity)other->amount * gpu_covered_weight(other->id, resource);
    }
    return (int64_t)MIN(count, AMOUNT_MAX);
}

int64_t meter_headroom(const struct meter *meter, uint32_t resource, bool with_reserved)
{
    if (resource == METER_JOBS) {
        int64_t taken = meter->jobs + (with_reserved ? meter->promised_jobs : 0);

        return meter->max_jobs ? meter->max_jobs - taken : INT64_MAX;
    }

    if (!meter->max)
        return INT64_MAX;

    const struct resource *limit = resources_find(meter->max, resource);

    if (!limit)
        limit = covering_limit(meter, resource);
    if (!limit)
        return INT64_MAX;

    quantity left = (quantity)limit->amount - meter_count(meter, &meter->used, limit->id) -
                    (with_reserved ? meter_count(meter, &meter->reserved, limit->id) : 0);

    if (limit->id != resource && left > 0)
        left /= gpu_covered_weight(resource, limit->id);
    return (int64_t)MAX(MIN(left, AMOUNT_MAX), -AMOUNT_MAX);
}

static bool meter_allows(struct meter *meter, const struct resources *cost, bool new_job,
                         bool with_reserved, struct overrun *overrun)
{
    if (new_job && meter_headroom(meter, METER_JOBS, with_reserved) < 1) {
        *overrun = (struct overrun){meter, METER_JOBS, 1, false};
        return false;
    }
    if (!meter->max)
        return true;
    VEC_EACH (limit, meter->max) {
        int64_t asked = meter_count(meter, cost, limit->id);

        if (asked > 0 && asked > meter_headroom(meter, limit->id, with_reserved)) {
            *overrun = (struct overrun){meter, limit->id, asked, false};
            return false;
        }
    }
    return true;
}

static bool could_ever_allow(struct meter *meter, const struct resources *cost,
                             struct overrun *overrun)
{
    VEC_EACH (limit, meter->max) {
        int64_t asked = meter_count(meter, cost, limit->id);

        if (asked > limit->amount) {
            *overrun = (struct overrun){meter, limit->id, asked, true};
            return false;
        }
    }
    return true;
}

bool account_allows(const struct account *account, const struct resources *cost, bool new_job,
                    bool with_reserved, struct overrun *overrun)
{
    bool allowed = true;

    VEC_EACH (meter, &account->meters) {
        if (!(*meter)->max && !(*meter)->max_jobs)
            continue;

        if ((*meter)->max && !could_ever_allow(*meter, cost, overrun))
            return false;
        allowed = allowed && meter_allows(*meter, cost, new_job, with_reserved, overrun);
    }
    return allowed;
}

void account_gpu_maximum(const struct account *account, struct resources *gpu_quota)
{
    account_gpu_quota(account, gpu_quota);
    VEC_EACH (limit, gpu_quota) {
        limit->amount = INT64_MAX;
        VEC_EACH (meter, &account->meters) {
            const struct resource *max =
                (*meter)->max ? resources_find((*meter)->max, limit->id) : NULL;

            limit->amount = max ? MIN(limit->amount, max->amount) : limit->amount;
        }
    }
}

struct meter *account_tightest(const struct account *account, uint32_t resource)
{
    struct meter *tightest = NULL;
    int64_t least = INT64_MAX;

    VEC_EACH (meter, &account->meters) {
        int64_t headroom = meter_headroom(*meter, resource, true);

        if (headroom < least) {
            least = headroom;
            tightest = *meter;
        }
    }
    return tightest;
}

void account_gpu_quota(const struct account *account, struct resources *gpu_quota)
{
    gpu_quota->len = 0;
    VEC_EACH (meter, &account->meters) {
        if (!(*meter)->max)
            continue;
        VEC_EACH (limit, (*meter)->max) {
            if (!resource_is_physical_gpu(limit->id) || resources_find(gpu_quota, limit->id))
                continue;

            int64_t least = meter_headroom(account_tightest(account, limit->id), limit->id, true);

            resources_set(gpu_quota, limit->id, MAX(least, 0));
        }
    }
}

static int64_t measure_headroom(struct waitlist *waitlist)
{
    const struct meter_waitlist *owner = CONTAINER_OF(waitlist, struct meter_waitlist, waitlist);

    return meter_headroom(owner->meter, owner->resource, owner->with_reserved);
}

struct waitlist *meter_waitlist(struct meter *meter, uint32_t resource, bool with_reserved)
{
    struct meter_waitlist added = {{.measure = measure_headroom}, meter, resource, with_reserved};

    VEC_EACH (waitlist, &meter->waitlists) {
        if ((*waitlist)->resource == resource && (*waitlist)->with_reserved == with_reserved)
            return &(*waitlist)->waitlist;
    }
    VEC_PUSH(&meter->waitlists, xmemdup(&added, sizeof(added)));
    return &VEC_LAST(&meter->waitlists)->waitlist;
}
