/* wire.h - muster's clock and its connection to the API server, both simulated.
 *
 * The linker puts these in place of the system's clock, libuv's poll and the HTTP client, so that
 * the real loop, client and watches run in virtual time. */
#ifndef MUSTER_TESTS_UNIT_RESTART_WIRE_H
#define MUSTER_TESTS_UNIT_RESTART_WIRE_H

#include <stdbool.h>

#include "net/json.h"
#include "sim/random.h"

struct wire {
    int64_t now;
    int64_t horizon;      /* an idle loop sleeps until then at most */
    struct random *races; /* orders replies and watch events; NULL for watches first */
    int writes_left;      /* muster is cut off once it has made so many; negative for never */
};

extern struct wire wire;

/* Tells whoever watches that collection. */
void wire_publish(const char *plural, const char *type, json_object *object);

/* Counts a write. Returns false if muster has been cut off, and so has not made it. */
bool wire_allows_write(void);

#endif
