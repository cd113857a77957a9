/* api.h - /api/v1, YuniKorn's /ws/v1, /metrics and the web UI. docs/api.md is the manual. */
#ifndef MUSTER_API_API_H
#define MUSTER_API_API_H

#include <stdbool.h>
#include <stddef.h>

#include "kube/link.h"

struct api;
struct fleet;
struct histogram;
struct http_exchange;
struct launcher;
struct provisioner;
struct queue_source_status;
struct review_policy;
struct usage_store;

#define API_BODY_MAX ((size_t)4 << 20)
#define API_CONNECTIONS_MAX 256

/* How a hub begins its 404 for a route that it lacks. */
#define API_NOT_ON_HUB "a fleet's hub has no route"

/* All that it points at must outlive the API. */
struct api_options {
    bool is_hub; /* it serves /api/v1/fleet in place of the routes about one cluster */
    bool on_loopback;
    bool anonymous_read;
    const char *allowed_hosts; /* further names for Host and Origin, joined by commas; or NULL */

    const char *namespace; /* of the queue file's ConfigMap; NULL if the file is a local one */
    const struct queue_source_status *queue_file;

    /* As extender_latency(). May be NULL. */
    const struct histogram *(*verb_latency)(void *context, size_t index, const char **verb);
    void *context;
};

struct api *api_create(struct kube_client *client, const struct api_options *options);

/* Until this is called and the driver decides, routes that need the cluster answer 503. Call it
 * before any gang is put. Only the driver is required. */
void api_attach(struct api *api, const struct cluster_link *link);

/* The same for a hub. */
void api_attach_fleet(struct api *api, struct fleet *fleet);

/* Each must outlive the API's calls. */
void api_attach_usage(struct api *api, struct usage_store *usage);
void api_attach_provisioner(struct api *api, const struct provisioner *provisioner);

/* For what-if. `webhook` is NULL if muster has none. Both must outlive the API's calls. */
void api_attach_launcher(struct api *api, struct launcher *launcher,
                         const struct review_policy *webhook);

/* Whether the routes that need the cluster answer. */
bool api_is_ready(const struct api *api);

/* Answers any request, as an http_handler does. */
void api_handle(struct api *api, struct http_exchange *exchange);

/* After the HTTP server, and before the driver and the client. Accepts NULL. */
void api_destroy(struct api *api);

#endif
