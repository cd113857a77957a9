/* state.h - the parts of the API. Only api/ includes this. */
#ifndef MUSTER_API_STATE_H
#define MUSTER_API_STATE_H

#include "api/api.h"
#include "api/history.h"
#include "api/interruptions.h"
#include "api/journal.h"
#include "api/pacer.h"
#include "api/review.h"
#include "api/snapshot.h"
#include "kube/queues/queue_source.h"

struct api {
    struct api_options options;
    struct loop *loop;
    struct kube_client *client;
    int64_t started_at;

    struct pacer pacer;
    struct reviewer reviewer;
    struct snapshots snapshots;
    struct list log_followers;   /* of struct call */
    struct list event_followers; /* likewise */

    /* Set by api_attach(). */
    struct cluster_link link;
    struct sched *sched;
    struct journal journal;
    struct history history;
    struct interruptions interruptions;
    struct timer tick;

    /* Set by api_attach_launcher(). */
    struct launcher *launcher;
    const struct review_policy *webhook;
    uint64_t proposals; /* made so far */

    const struct provisioner *provisioner; /* set by api_attach_provisioner(); may be NULL */
    struct usage_store *usage;             /* set by api_attach_usage(); may be NULL */
    struct fleet *fleet;                   /* set by api_attach_fleet() */
};

#endif
