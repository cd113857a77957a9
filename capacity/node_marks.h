/* node_marks.h - the annotations that keep a node from scale-down, and the labels that keep
 * placeholders off it. Marks that an administrator has set are never removed. Private to capacity/.
 */
#ifndef MUSTER_CAPACITY_NODE_MARKS_H
#define MUSTER_CAPACITY_NODE_MARKS_H

#include "capacity/order.h"

/* Followed by an order's name. */
#define FULL_LABEL_PREFIX "full.muster/"

struct node_marks;

/* It wakes the orders when a node's marks have changed. */
struct node_marks *node_marks_create(struct orders *orders);
void node_marks_destroy(struct node_marks *marks);

/* `object` is NULL when the node has been deleted. */
void node_marks_see(struct node_marks *marks, const char *name, json_object *object);

/* Say all that is wanted with these two, and then call node_marks_write(), which forgets it. */
void node_marks_keep(struct node_marks *marks, const char *name);

/* Returns whether the node has the label already. */
bool node_marks_label(struct node_marks *marks, const char *name, const char *key);

void node_marks_write(struct node_marks *marks);

#endif
