/* batch_manifest.h - the job that `muster submit` makes of its flags.
 *
 * It is a PyTorchJob, since muster runs that kind itself and its variables tell any program of its
 * peers. The first node is the Master, and the others are workers. */
#ifndef MUSTER_CMD_CLIENT_BATCH_MANIFEST_H
#define MUSTER_CMD_CLIENT_BATCH_MANIFEST_H

#include "base/error.h"
#include "cmd/flags.h"
#include "net/json.h"

#define BATCH_CONTAINER "pytorch"

/* As typed. Each text but the first two may be NULL. */
struct batch_options {
    const char *name;
    const char *namespace;
    const char *image;
    char **command;
    int command_len;

    int64_t nodes;
    int64_t gpus; /* like the next two, of each node */
    const char *cpus;
    const char *memory;

    const char *queue;
    const char *time;
    const char *priority;
    const char *begin;
    const char *workdir;
    int64_t retries;

    struct flag_values after;
    struct flag_values variables;
    struct flag_values volumes;
    struct flag_values node_labels;
    struct flag_values annotations;
};

/* The caller frees it. NULL if the options make no valid job; the error names the flag. */
json_object *batch_manifest(const struct batch_options *options, struct error *err);

void batch_options_clear(struct batch_options *options);

#endif
