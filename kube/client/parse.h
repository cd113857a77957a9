/* parse.h - json_parse() for API objects, without the fields that muster never reads. The text may
 * be an object or a watch event. */
#ifndef MUSTER_KUBE_CLIENT_PARSE_H
#define MUSTER_KUBE_CLIENT_PARSE_H

#include "base/error.h"
#include "net/json.h"

/* Leaves out the managedFields, which are often half of the text. It also takes a list. */
json_object *kube_parse_object(const char *text, size_t len, struct error *err);

/* These leave out more, so their results must not be written back. A pod keeps what bears on where
 * it runs and how it fares. Its `env`, for one, names every member of a large TFJob.
 * kube_parse_pod() also takes a call to the extender. */
json_object *kube_parse_pod(const char *text, size_t len, struct error *err);
json_object *kube_parse_node(const char *text, size_t len, struct error *err);

/* Leaves out the spec and the status too. */
json_object *kube_parse_metadata(const char *text, size_t len, struct error *err);

#endif
