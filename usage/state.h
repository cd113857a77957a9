/* state.h - the parts of the store. Only usage/ includes this. */
#ifndef MUSTER_USAGE_STATE_H
#define MUSTER_USAGE_STATE_H

#include "kube/client/client.h"
#include "net/loop.h"
#include "usage/format.h"
#include "usage/store.h"

#define USAGE_KEY "usage.json"
#define USAGE_LABEL "muster/usage"
#define CONFIGMAPS_PATH "/api/v1/namespaces/%s/configmaps"

/* Kept by load.c. */
struct loading {
    struct usage_days archive;
    struct checkpoint checkpoint; /* zeroed unless a sound one has been found */
    bool holds_driver;
    struct timer patience;
    int64_t waited;
};

/* Kept by save.c. */
struct saving {
    bool is_under_way;

    char *text; /* of the checkpoint that is being stored */
    int64_t cut;
    bool has_reread;      /* after a conflict, in this round */
    json_object *damaged; /* ConfigMaps, of which copies have yet to be made */
    VEC(int64_t) expired; /* days whose ConfigMaps have yet to be deleted */
};

struct usage_store {
    struct cluster_link link;
    char *namespace;
    struct kube_calls calls;
    struct timer timer; /* for the next read, and later for the next write */
    int failures;

    struct usage_status status;
    struct usage_days days;
    int64_t open_from;
    bool has_news;
    char *version; /* of the checkpoint's ConfigMap; NULL if there is none */

    struct loading loading;
    struct saving saving;
};

void load_begin(struct usage_store *store);
void loading_clear(struct loading *loading);

/* Has the timer start each round of writes. */
void save_regularly(struct usage_store *store);
void saving_clear(struct saving *saving);

int64_t store_now(const struct usage_store *store);

/* Notes the problem, and sets the timer to try again. `verb` is "read" or "write". */
void store_fail(struct usage_store *store, const char *verb, const struct kube_reply *reply);
void store_succeed(struct usage_store *store);

/* Reports it, and has a copy made before anything else is written. */
void store_set_aside(struct usage_store *store, json_object *configmap, const char *why);

/* The caller frees it. */
char *set_aside_name(json_object *configmap);

#endif
