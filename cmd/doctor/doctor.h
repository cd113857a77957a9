/* doctor.h - the checks of `muster doctor`, and what they share. */
#ifndef MUSTER_CMD_DOCTOR_DOCTOR_H
#define MUSTER_CMD_DOCTOR_DOCTOR_H

#include "cmd/client/client.h"

struct doctor {
    struct client client; /* its namespace is muster's */
    const char *account;
    const char *scheduler_name;
    int64_t probe_timeout_ms;
    const char *check; /* the name of the one that is running */
    json_object *findings;
};

enum verdict {
    VERDICT_OK,
    VERDICT_WARNING,
    VERDICT_FAILED,
};

/* `remedy` may be NULL. */
void doctor_report(struct doctor *doctor, enum verdict verdict, const char *remedy,
                   const char *format, ...) PRINTF_LIKE(4, 5);

/* Reports that the check could not be made, because the client's last request failed. */
void doctor_give_up(struct doctor *doctor);

/* Requests to the API server. The caller frees the result, which is NULL on failure. */
json_object *doctor_get(struct doctor *doctor, const char *path, ...) PRINTF_LIKE(2, 3);
json_object *doctor_list(struct doctor *doctor, const char *path);

/* Takes over `body`. */
json_object *doctor_post(struct doctor *doctor, const char *path, json_object *body);

void check_version(struct doctor *doctor, json_object *version);
void check_crds(struct doctor *doctor);
void check_rights(struct doctor *doctor);
void check_extender(struct doctor *doctor);
void check_webhooks(struct doctor *doctor);
void check_gpus(struct doctor *doctor);
void check_rivals(struct doctor *doctor);
void check_unasked_gpus(struct doctor *doctor);
void check_unqueued_pods(struct doctor *doctor);
void check_autoscaler(struct doctor *doctor);

#endif
