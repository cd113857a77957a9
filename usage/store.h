/* store.h - keeps past use in ConfigMaps of muster's namespace, and gives it back to the core after
 * a restart. Only the leader has one. docs/usage.md says why nothing is counted twice. */
#ifndef MUSTER_USAGE_STORE_H
#define MUSTER_USAGE_STORE_H

#include "kube/link.h"
#include "usage/totals.h"

#define USAGE_CONFIGMAP "muster-usage"

struct usage_store;

/* Holds the driver until the stored use is in the core, or has proved unreadable. So call it before
 * the driver's first pass. */
struct usage_store *usage_store_create(const struct cluster_link *link, const char *namespace);

/* Before the driver. Accepts NULL. */
void usage_store_destroy(struct usage_store *store);

/* For a process that has decided, and is stopping. The write is among the client's unfinished
 * requests. */
void usage_store_save_now(struct usage_store *store);

struct usage_status {
    bool is_loaded;
    int64_t since;        /* when counting began */
    int64_t stored_to;    /* what a restart would find is complete up to then */
    const char *problem;  /* why it cannot be read or written just now, or NULL */
    struct names damaged; /* a sentence for each ConfigMap that has been set aside */
};

const struct usage_status *usage_store_status(const struct usage_store *store);

/* All totals up to now, once it is loaded and the driver decides. Borrowed within this turn. */
const struct usage_days *usage_store_days(struct usage_store *store);

#endif
