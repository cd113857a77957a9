/* inventory.h - which objects an informer has seen, and at which version. It turns lists and watch
 * events into the informer's `changed` and `deleted` callbacks. */
#ifndef MUSTER_KUBE_WATCH_INVENTORY_H
#define MUSTER_KUBE_WATCH_INVENTORY_H

#include "base/strmap.h"
#include "kube/watch/informer.h"

/* Set `spec` and zero the rest. */
struct inventory {
    const struct informer_spec *spec;
    struct strmap entries;
    uint32_t listing; /* counts the lists begun */
    bool replaying;
};

void inventory_take(struct inventory *inventory, json_object *object, bool deleted);

/* With `replay`, unchanged objects are reported too, until some list ends. */
void inventory_begin_list(struct inventory *inventory, bool replay);

/* Whatever has not been taken since the list began has been deleted. */
void inventory_end_list(struct inventory *inventory);

/* NULL if there is no such object. */
const char *inventory_uid(const struct inventory *inventory, const char *namespace,
                          const char *name);

void inventory_clear(struct inventory *inventory);

#endif
