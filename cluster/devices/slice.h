/* slice.h - a ResourceSlice's devices, which of them a selector matches, and how much of each is
 * taken. Every string is an atom that its struct holds. */
#ifndef MUSTER_CLUSTER_DEVICES_SLICE_H
#define MUSTER_CLUSTER_DEVICES_SLICE_H

#include "cluster/devices/claim_spec.h"

/* The API's limit. */
#define SLICE_DEVICES_MAX 128

/* Has a bit for each device of a slice. */
typedef unsigned __int128 device_mask;

/* What is taken is counted twice over. The second tally is empty but for one question at a time,
 * about a node with nothing on it. */
enum device_tally {
    TALLY_LIVE,
    TALLY_EMPTY,
    TALLY_COUNT,
};

/* The nodes that can use a device. */
struct reach {
    const char *node;          /* if only one can */
    struct node_choice choice; /* otherwise */
};

/* What partitions of one device draw on together. */
struct counter {
    const char *set;
    const char *name;
    quantity total;
    quantity used[TALLY_COUNT];
};

struct consumption {
    const char *set;
    const char *name;
    quantity amount;
    struct counter *counter; /* set by the pool; NULL if it has none such */
};

/* How much of a capacity a request takes. A zeroed struct has no policy. */
struct capacity_policy {
    bool has_default;
    quantity fallback;
    VEC(quantity) values;
    quantity min;
    quantity max;  /* 0 if there is none */
    quantity step; /* likewise */
};

struct capacity {
    const char *name; /* as the slice writes it */
    quantity total;
    struct capacity_policy policy;
    quantity used[TALLY_COUNT];
};

/* What a device is as a GPU. gpu/claimed.c fills it; it stays zeroed for any other device. */
struct device_twin {
    uint32_t resource; /* the name that a device plugin would give it */
    int64_t worth;
    int64_t memory;
    uint32_t product; /* muster/gpu.<product>, or 0 */
    bool is_mig;
};

struct device {
    const char *name;
    struct slice *slice;
    VEC(struct fact) attributes;
    VEC(struct fact) capacity_facts;
    VEC(struct capacity) capacities; /* in the same order */
    VEC(struct consumption) consumes;
    VEC(struct taint) taints;
    struct reach reach; /* only if the slice selects nodes for each device */
    bool allows_multiple;
    bool binds_to_node;

    struct device_twin twin;
    bool is_offered; /* it is one of the GPUs in its node's allocatable; see stock.h */
    uint32_t users[TALLY_COUNT];
};

/* What selectors say of a slice's devices. A device is in at most one of the first two. */
struct matches {
    device_mask chosen;
    device_mask failed; /* the expression is in error there, which ends an allocation */
    device_mask unsure; /* of those chosen: muster could not tell */
};

struct remembered_matches {
    uint64_t selector; /* its serial */
    struct matches matches;
};

struct slice {
    const char *name; /* borrowed from the store's map */
    const char *driver;
    const char *pool_name;
    int64_t generation;
    int64_t pool_size; /* in slices */
    struct reach reach;
    bool selects_by_device;
    VEC(struct counter) counters;
    VEC(struct device) devices;

    struct pool *pool;
    bool is_current; /* of its pool's newest generation, and that is valid */
    VEC(struct remembered_matches) remembered;
};

/* Accepts NULL. */
void slice_destroy(struct slice *slice);

bool device_reaches(const struct device *device, const struct node_spec *node);

/* Whether any of its devices could. */
bool slice_reaches(const struct slice *slice, const struct node_spec *node);

static inline bool device_is_in(device_mask mask, const struct device *device)
{
    return mask >> (device - device->slice->devices.items) & 1;
}

/* Whether they are one device, or draw on one counter. */
bool devices_overlap(const struct device *a, const struct device *b);

/* NULL if it has none. The names are atoms. */
const struct fact *device_attribute(const struct device *device, const char *domain,
                                    const char *name);

enum cel_verdict device_test(const struct device *device, const struct device_selector *selector,
                             struct error *why);

/* The devices that both lists of selectors match. */
struct matches slice_match(struct slice *slice, const struct device_selectors *of_class,
                           const struct device_selectors *of_request);

/* A device, or a share of one, that a claim has or is to get. */
struct grant {
    struct device *device; /* NULL if no slice shows it */
    const char *driver;    /* borrowed */
    bool is_admin;
    quantity *consumed; /* of each capacity, for a device that allows several users; else NULL */
};

struct grants {
    struct grant *items;
    size_t len;
    size_t cap;
};

/* Counts the grant as taken (`sign` 1), or no longer (-1). */
void grant_count(const struct grant *grant, enum device_tally tally, int sign);

/* Whether more is taken of its device, or of a counter, than there is. */
bool grant_is_overdrawn(const struct grant *grant, enum device_tally tally);

/* Whether one more user could have all of it. */
bool device_is_free(const struct device *device, enum device_tally tally);

/* Takes grants off the tally and out of the list, until `keep` are left. */
void grants_undo(struct grants *grants, enum device_tally tally, size_t keep);

#endif
