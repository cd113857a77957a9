/* json_prune.h - parses a JSON text without the parts that nobody reads, since skipping a part
 * costs a tenth of parsing it. Of those parts only the brackets and quotes are checked. */
#ifndef MUSTER_NET_JSON_PRUNE_H
#define MUSTER_NET_JSON_PRUNE_H

#include "net/json.h"

/* What to do with one key of a map, or of each map in a list. An array of these ends with a NULL
 * key, and keys that it does not name are kept whole. No rule may lead back to itself. */
struct json_prune_rule {
    const char *key;
    const struct json_prune_rule *within; /* NULL leaves the key out */
};

/* Otherwise like json_parse(). */
json_object *json_parse_pruned(const char *text, size_t len, const struct json_prune_rule *rules,
                               struct error *err);

#endif
