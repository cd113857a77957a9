/* kueue_model.h - Kueue's objects between reading and writing. Private to config/. */
#ifndef MUSTER_CONFIG_KUEUE_MODEL_H
#define MUSTER_CONFIG_KUEUE_MODEL_H

#include "base/strmap.h"
#include "config/kueue.h"
#include "queue/config.h"

enum kueue_audience {
    KUEUE_NOBODY,
    KUEUE_EVERYONE,
    KUEUE_NAMESPACES,    /* those in `namespaces` */
    KUEUE_OTHER_SELECTOR /* stood in for by the namespaces of its LocalQueues */
};

/* A ClusterQueue or a Cohort. */
struct kueue_queue {
    char *title; /* "ClusterQueue team-a" */
    char *name;
    char *cohort; /* or NULL */
    bool is_cohort;
    struct resources nominal;   /* summed over flavors */
    struct resources borrowing; /* likewise; AMOUNT_MAX where a flavor has no limit */
    enum kueue_audience audience;
    struct names namespaces;
    struct queue_settings settings; /* its policy is not used */

    /* Filled in once every object is known. */
    char *short_name; /* in the queue file */
    struct names aliases;
    struct kueue_queue *parent;
    VEC(struct kueue_queue *) children;
};

struct kueue_local_queue {
    char *namespace;
    char *cluster_queue;
    bool held;
};

struct kueue_import {
    struct strmap cluster_queues; /* by name */
    struct strmap cohorts;        /* by name */
    struct strmap local_queues;   /* by "namespace/name" */
    char *half_life;              /* as a property; NULL unless a Configuration gives it */
    struct names notes;
};

/* Adds an empty queue, in place of any of that kind and name. `import` owns it. */
struct kueue_queue *kueue_add_queue(struct kueue_import *import, const char *name, bool is_cohort);

void kueue_note(struct kueue_import *import, const char *title, const char *format, ...)
    PRINTF_LIKE(3, 4);

#endif
