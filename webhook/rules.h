/* rules.h - which requests the API server sends to the webhook, and what it does when that is down.
 */
#ifndef MUSTER_WEBHOOK_RULES_H
#define MUSTER_WEBHOOK_RULES_H

#include "webhook/review.h"

#define MUTATE_PATH "/mutate"
#define STANDALONE_PATH "/mutate-standalone"
#define VALIDATE_PATH "/validate"
#define SPELLING_PATH "/spelling"
#define PROBE_PATH "/probe"

/* A new ConfigMap of that name in muster's namespace is sent to PROBE_PATH, and fails if the call
 * does. */
#define MUTATING_PROBE "muster-mutating-probe"
#define VALIDATING_PROBE "muster-validating-probe"

struct rules {
    const struct review_policy *policy;
    const char *namespace; /* muster's own */
    const char *url;       /* or NULL, to go through `service` */
    const char *service;
    const char *ca_bundle; /* in base64 */
};

/* The `webhooks` of the two configurations, which the caller frees. */
json_object *rules_mutating(const struct rules *rules);
json_object *rules_validating(const struct rules *rules);

#endif
