#include "api/v1/node_trouble.h"

#include "kube/decode/decode.h"
#include "launch/launcher.h"
#include "launch/nodes/history.h"

const char *const node_trouble_names[] = {"Quarantined", "Suspect", NULL};

static const struct node_history *history_of(const struct api *api, const struct node *node)
{
    static const struct node_history empty;
    const struct node_history *history =
        api->launcher ? quarantine_history(api->launcher->shared.quarantine, node->spec.name)
                      : NULL;

    return history ? history : &empty;
}

enum node_trouble node_trouble_of(const struct api *api, const struct node *node)
{
    if (node->spec.quarantined)
        return TROUBLE_QUARANTINED;
    return history_is_suspect(history_of(api, node)) ? TROUBLE_SUSPECT : TROUBLE_NONE;
}

static const char *cause_of(const struct node_history *history, enum node_trouble trouble)
{
    const char *evidence = history_evidence(history);

    if (trouble == TROUBLE_QUARANTINED && !history->until)
        return "somebody has given it the label " QUARANTINE_LABEL;
    return evidence ? evidence : "jobs keep failing there";
}

void put_node_trouble(struct writer *out, const struct api *api, const struct node *node)
{
    const struct node_history *history = history_of(api, node);
    enum node_trouble trouble = node_trouble_of(api, node);

    if (trouble == TROUBLE_NONE)
        return;
    begin_map(out, "trouble");
    put_text(out, "state", node_trouble_names[trouble]);
    put_text(out, "cause", cause_of(history, trouble));
    put_int(out, "failedJobs", (int64_t)history->failures.len);
    put_int(out, "refusedPods", history->refusals);
    put_time(out, "until",
             trouble == TROUBLE_SUSPECT ? history->failed_at + FAILURES_KEPT_MS : history->until);
    end_map(out);
}
