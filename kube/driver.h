/* driver.h - runs the core on the loop: one pass at the end of each turn that changed something,
 * and one at each of its deadlines. It hands out the actions that follow. */
#ifndef MUSTER_KUBE_DRIVER_H
#define MUSTER_KUBE_DRIVER_H

#include "sched/sched.h"

struct driver;
struct loop;
struct workload_class;

/* A gang_spec's `owner` is NULL or points at one of these, inside the controller's own record. */
struct gang_owner {
    /* ACTION_GANG_CHANGED. It may send events, and drop the gang. */
    void (*changed)(struct gang_owner *owner);

    const struct workload_class *class; /* how the API shows it; may be NULL */
};

struct driver *driver_create(struct loop *loop, const struct sched_options *options);

/* Destroys the core too. Accepts NULL. */
void driver_destroy(struct driver *driver);

/* The core, for questions. */
struct sched *driver_sched(const struct driver *driver);

/* The core, for events: a pass follows at the end of this turn. */
struct sched *driver_change(struct driver *driver);

/* As sched_requeue_stored(), with a pass if one is due. */
void driver_requeue_stored(struct driver *driver, const char *uid);

/* That pass follows the tasks that are scheduled now, which have more of the same news to tell. */
void driver_wait_for_tasks(struct driver *driver);

/* Runs a pass now, for a question that cannot wait for the end of the turn. */
void driver_settle(struct driver *driver);

/* No pass runs while anyone holds the driver. Whoever has state to load holds it from before the
 * loop starts until that state is in the core. */
void driver_hold(struct driver *driver);
void driver_release(struct driver *driver);

/* True once the first pass has run. */
bool driver_is_deciding(const struct driver *driver);

/* Who gets the actions on pods: ACTION_BIND, ACTION_REFUSE and ACTION_WAKE_POD. May be NULL. */
typedef void pod_action_handler(void *context, const struct action *action);
void driver_on_pod_action(struct driver *driver, pod_action_handler *handler, void *context);

/* Who gets ACTION_WINDOW_OPEN and ACTION_WINDOW_WARNING. May be NULL. */
typedef void window_handler(void *context, const struct action *action);
void driver_on_window(struct driver *driver, window_handler *handler, void *context);

/* Who gets ACTION_LOOK_UP. May be NULL. */
typedef void look_up_handler(void *context, const struct action *action);
void driver_on_look_up(struct driver *driver, look_up_handler *handler, void *context);

/* Who is called after each pass and its actions. May be NULL. */
void driver_on_pass(struct driver *driver, void (*handler)(void *context), void *context);

#endif
