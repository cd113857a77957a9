/* shared.h - what the two styles of launch have in common. The launcher owns it. */
#ifndef MUSTER_LAUNCH_SHARED_H
#define MUSTER_LAUNCH_SHARED_H

#include "kube/client/client.h"
#include "kube/link.h"
#include "launch/nodes/quarantine.h"
#include "launch/nodes/roll_call.h"
#include "workload/arrivals.h"
#include "workload/priority.h"
#include "workload/shapes.h"
#include "workload/watch.h"

struct launch_shared {
    struct cluster_link link;
    struct workload_watch *watch;
    struct shape_cache *shapes;
    struct priorities *priorities;
    struct roll_call *roll_call;
    struct quarantine *quarantine;
    struct kind_watch *budgets;
    struct arrivals arrivals;
    struct kube_calls look_ups;
    bool guards_nodes; /* these two as in struct job_options */
    bool dedicates_nodes;
    bool is_loading; /* some first list is still to come, so no workload is looked at */
};

#endif
