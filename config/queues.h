/* queues.h - reads and checks a queue file in YuniKorn's format.
 *
 * The text may be bare, or hold the file under a `queues.yaml` key, as a ConfigMap or Helm values
 * do. Errors and warnings read "line 7: queue root.a: cause". */
#ifndef MUSTER_CONFIG_QUEUES_H
#define MUSTER_CONFIG_QUEUES_H

#include "queue/config.h"

#define QUEUES_KEY "queues.yaml"
#define QUEUES_BYTES_MAX ((size_t)4 << 20)
#define QUEUES_MAX 10000

/* Both return NULL on failure; the caller destroys the result. They add to `warnings`, which may
 * be NULL. Text without any configuration is an error, never the default one. */
struct queue_config *queues_parse(const char *text, size_t len, struct names *warnings,
                                  struct error *err);

/* Starts each message with the path. */
struct queue_config *queues_read(const char *path, struct names *warnings, struct error *err);

#endif
