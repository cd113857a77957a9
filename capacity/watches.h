/* watches.h - follows the objects of orders, and the Events on placeholders. Private to capacity/.
 */
#ifndef MUSTER_CAPACITY_WATCHES_H
#define MUSTER_CAPACITY_WATCHES_H

#include "capacity/order.h"

struct watches;

/* Placeholders themselves come through the mirror. */
struct watches *watches_create(struct orders *orders);

/* Accepts NULL. */
void watches_destroy(struct watches *watches);

/* Call it once the placeholders are known, or the Events that came earlier would be dropped.
 * Accepts NULL, like the next two, and does nothing the second time. */
void watches_follow_events(struct watches *watches);

/* Whether each has its list, or has been failing for long. */
bool watches_are_ready(const struct watches *watches);

bool watches_serve_requests(const struct watches *watches);

#endif
