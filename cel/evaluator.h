/* evaluator.h - computes the value of a compiled expression. */
#ifndef MUSTER_CEL_EVALUATOR_H
#define MUSTER_CEL_EVALUATOR_H

#include "cel/tree.h"

/* `node` has no free variables. `device` may be NULL if the node does not read it. */
struct value cel_evaluate(struct cel_run *run, const struct cel_node *node,
                          const struct cel_device *device);

#endif
