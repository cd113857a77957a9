/* reply.h - reads what the API server sent. */
#ifndef MUSTER_KUBE_CLIENT_REPLY_H
#define MUSTER_KUBE_CLIENT_REPLY_H

#include "base/error.h"
#include "kube/client/client.h"

struct http_response;

/* kube_reply_json(), by way of kube_parse_pod(). */
json_object *kube_reply_pod(struct kube_reply *reply);

/* The reply borrows from `response` and `message`. Free its `parsed` afterwards. */
struct kube_reply kube_reply_from(const struct http_response *response, struct error *message);

#endif
