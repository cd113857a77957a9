/* node_faults.c - the jobs that have lately failed on each node. */
#include "launch/own/node_faults.h"

#include "base/atom.h"
#include "base/duration.h"
#include "base/text.h"
#include "base/vec.h"

#define MEMORY_MS (24 * HOUR_MS)

struct fault {
    const char *job_uid; /* an atom */
    int64_t time;
};

struct history {
    VEC(struct fault) faults;
};

static void history_free(void *value)
{
    struct history *history = value;

    if (!history)
        return;
    VEC_EACH (fault, &history->faults)
        atom_release(fault->job_uid);
    VEC_CLEAR(&history->faults);
    free(history);
}

bool node_faults_add(struct node_faults *faults, const char *node, const char *job_uid, int64_t now)
{
    struct history *history = strmap_get(&faults->nodes, node);

    if (!history) {
        history = xcalloc(1, sizeof(*history));
        strmap_put(&faults->nodes, node, history);
    }
    for (size_t i = history->faults.len; i-- > 0;) {
        const struct fault *old = &history->faults.items[i];

        if (old->time + MEMORY_MS <= now || text_equal(old->job_uid, job_uid)) {
            atom_release(old->job_uid);
            VEC_REMOVE(&history->faults, i);
        }
    }
    VEC_PUSH(&history->faults, (struct fault){atom_get(job_uid), now});
    if (history->faults.len < NODE_FAULTS_TO_REPORT)
        return false;
    node_faults_forget(faults, node);
    return true;
}

void node_faults_forget(struct node_faults *faults, const char *node)
{
    history_free(strmap_remove(&faults->nodes, node));
}

void node_faults_clear(struct node_faults *faults)
{
    strmap_clear(&faults->nodes, history_free);
}
