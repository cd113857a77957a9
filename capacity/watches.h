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

/* Whether each has its list, or is failing. Accepts NULL, like the next. */
bool watches_are_ready(const struct watches *watches);

bool watches_serve_requests(const struct watches *watches);

#endif
