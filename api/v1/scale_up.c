/* scale_up.c - a job's request for new nodes, and the way in which such requests are made. */
#include "api/v1/v1.h"
#include "capacity/provisioner.h"
#include "sched/capacity.h"
#include "workload/autoscaling.h"

static void put_request(struct writer *out, const struct scale_up_view *view)
{
    put_text(out, "state", view->state == SCALE_UP_ASKING ? "Asking" : "Fits");
    put_text(out, "name", scale_up_name(view->uid, view->memory->since).text);
    put_time(out, "since", view->memory->since);
    put_int(out, "members", view->members);
    put_gpus(out, "gpus", view->gpus);
    put_text(out, "answer", view->answer);
    put_int(out, "newNodes", view->new_nodes);
    if (view->deadline != TIME_NEVER)
        put_time(out, "deadline", view->deadline);
}

void put_scale_up(struct writer *out, const struct sched *sched, const struct journal_entry *entry)
{
    struct scale_up_view view;

    if (!sched_scale_up_view(sched, entry->uid, &view) || view.state == SCALE_UP_SERVED)
        return;
    begin_map(out, "scaleUp");
    if (view.state == SCALE_UP_NONE) {
        put_text(out, "state", "Failed");
        put_time(out, "pausedUntil", view.memory->paused_until);
    } else {
        put_request(out, &view);
    }
    put_text(out, "failure", view.memory->failure);
    end_map(out);
}

void put_autoscaler(struct writer *out, const struct provisioner *provisioner)
{
    struct provisioner_status status = provisioner_status(provisioner);

    begin_map(out, "autoscaler");
    put_text(out, "mode", autoscaler_modes[status.mode]);
    put_text(out, "way", autoscaler_modes[status.way]);
    if (status.way == AUTOSCALER_REQUESTS)
        put_text(out, "provisioningClass", status.class);
    put_flag(out, "foundClusterAutoscaler", status.found.cluster_autoscaler);
    put_flag(out, "foundKarpenter", status.found.karpenter);
    put_flag(out, "requestsIgnored", status.ignores_requests);
    end_map(out);
}
