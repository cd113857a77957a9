/* account.h - charges what one submitter runs in one leaf to every meter that covers it: the
 * queue's, the user's and the group's, at each level up to root. */
#ifndef MUSTER_QUEUE_ACCOUNT_H
#define MUSTER_QUEUE_ACCOUNT_H

#include "gpu/resource.h"
#include "queue/tree.h"

/* Stands for the count of jobs where a resource's id is expected. */
#define METER_JOBS UINT32_MAX

/* Shared by all the jobs of one user and group in one leaf, and keeps that leaf in the tree. */
struct account {
    struct queue_tree *tree;
    struct queue *leaf;
    VEC(struct meter *) meters; /* from the leaf up to root */
    const char *key;
    size_t holds;
};

/* Pair it with account_release(). */
struct account *account_get(struct queue_tree *tree, struct queue *leaf,
                            const struct submitter *who);

/* The name under which the user is metered in the leaf, which may be NULL. The caller frees it. */
char *charged_user(const struct queue *leaf, const char *user);

/* The user's meter in the leaf. */
static inline struct meter *account_user(const struct account *account)
{
    return account->meters.items[0];
}

/* Both accept NULL. */
struct account *account_hold(struct account *account);
void account_release(struct account *account);

/* These three change only numbers, so a trial can undo them. `sign` is 1 or -1. */
void account_charge(struct account *account, const struct resources *cost, int sign);
void account_count_job(struct account *account, int sign);

/* Reserves on the first `reach` meters. A promise also keeps a place among their jobs. */
void account_reserve(struct account *account, const struct resources *cost, size_t reach,
                     bool promised, int sign);

/* After a lasting change: has the leaf ranked anew and, if use fell, wakes who waits for that. */
void account_changed(struct account *account, bool fell);

struct overrun {
    struct meter *meter;
    uint32_t resource; /* or METER_JOBS */
    int64_t asked;
    bool for_ever; /* even with nothing in use */
};

/* Whether every meter has room for `cost`, and for one more job if `new_job`. If not, describes the
 * lowest that can never have it, else the lowest that has not. */
bool account_allows(const struct account *account, const struct resources *cost, bool new_job,
                    bool with_reserved, struct overrun *overrun);

/* Sets `gpu_quota` to the least headroom of each kind of physical GPU that some meter limits. */
void account_gpu_quota(const struct account *account, struct resources *gpu_quota);

/* Likewise with nothing in use. */
void account_gpu_maximum(const struct account *account, struct resources *gpu_quota);

/* The meter with the least headroom of the resource, or NULL if none limits it. */
struct meter *account_tightest(const struct account *account, uint32_t resource);

/* How much of `amounts` counts against the meter's limit on the resource. It must have limits. */
int64_t meter_count(const struct meter *meter, const struct resources *amounts, uint32_t resource);

/* INT64_MAX if there is no limit; negative if it is exceeded. */
int64_t meter_headroom(const struct meter *meter, uint32_t resource, bool with_reserved);

/* The waitlist whose level is that headroom. It lasts as long as the meter. */
struct waitlist *meter_waitlist(struct meter *meter, uint32_t resource, bool with_reserved);

void meter_wake(struct queue_tree *tree, struct meter *meter);
void meter_clear(struct meter *meter);

#endif
