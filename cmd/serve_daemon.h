/* serve_daemon.h - puts the daemon together, runs it, and takes it apart. */
#ifndef MUSTER_CMD_SERVE_DAEMON_H
#define MUSTER_CMD_SERVE_DAEMON_H

#include "capacity/provisioner.h"
#include "cmd/api_port.h"
#include "extender/extender.h"
#include "launch/own/controller.h"
#include "sched/sched.h"
#include "webhook/webhook.h"
#include "workload/scope.h"

struct serve_options {
    const char *kubeconfig;
    const char *context;
    const char *namespace; /* muster's own; NULL for the default */
    const char *queues;    /* a file; NULL for the ConfigMap */
    struct api_port_options port;
    const char *allowed_hosts;
    bool anonymous_read;
    struct sched_options sched;
    struct extender_options extender;
    struct job_options jobs;
    struct scope_options scope;
    struct routing routing;
    struct webhook_options webhook;
    struct provisioner_options capacity; /* the daemon fills in its namespace and pod */

    bool leader_elect;
    const char *advertise; /* where the other replicas reach this one's extender; may be NULL */
    bool relay_tls;        /* it has a port there for them alone */
    const char *pod_name;  /* this replica's, to label while it leads; may be NULL */
    const char *lease_name;
    int64_t lease_duration_ms;
};

/* Runs until SIGTERM or SIGINT. Returns false if it cannot start, or has lost the Lease. */
bool serve_daemon(const struct serve_options *options, struct error *err);

#endif
