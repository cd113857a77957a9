#include "kube/driver.h"

#include <assert.h>

#include "base/log.h"
#include "net/loop.h"

struct driver {
    struct sched *sched;
    struct task pass;
    struct timer deadline;
    int holds;
    bool deciding;
    pod_action_handler *on_pod_action;
    void *context;
    window_handler *on_window;
    void *window_context;
    look_up_handler *on_look_up;
    void *look_up_context;
    loop_callback *on_pass;
    void *pass_context;
};

static void dispatch(struct driver *driver, const struct action *action)
{
    struct gang_owner *owner = action->owner;

    if (action->kind == ACTION_GANG_CHANGED) {
        if (owner)
            owner->changed(owner);
    } else if (action->kind == ACTION_WINDOW_OPEN || action->kind == ACTION_WINDOW_WARNING) {
        if (driver->on_window)
            driver->on_window(driver->window_context, action);
    } else if (action->kind == ACTION_LOOK_UP) {
        if (driver->on_look_up)
            driver->on_look_up(driver->look_up_context, action);
    } else if (driver->on_pod_action) {
        driver->on_pod_action(driver->context, action);
    }
}

static void run_pass(void *context)
{
    struct driver *driver = context;
    struct action action;

    if (driver->holds > 0)
        return;
    if (!driver->deciding)
        log_info("ready: the cluster's state is loaded");
    driver->deciding = true;
    sched_run(driver->sched, loop_now(driver->pass.loop));
    while (sched_next_action(driver->sched, &action))
        dispatch(driver, &action);
    timer_at(&driver->deadline, sched_deadline(driver->sched));
    if (driver->on_pass)
        driver->on_pass(driver->pass_context);
}

static void on_deadline(void *context)
{
    driver_change(context);
}

struct driver *driver_create(struct loop *loop, const struct sched_options *options)
{
    struct driver *driver = xcalloc(1, sizeof(*driver));

    driver->sched = sched_create(options);
    task_init(&driver->pass, loop, run_pass, driver);
    timer_init(&driver->deadline, loop, on_deadline, driver);
    return driver;
}

void driver_destroy(struct driver *driver)
{
    if (!driver)
        return;
    task_cancel(&driver->pass);
    timer_stop(&driver->deadline);
    sched_destroy(driver->sched);
    free(driver);
}

struct sched *driver_sched(const struct driver *driver)
{
    return driver->sched;
}

struct sched *driver_change(struct driver *driver)
{
    task_schedule(&driver->pass);
    return driver->sched;
}

void driver_requeue_stored(struct driver *driver, const char *uid)
{
    if (sched_requeue_stored(driver->sched, uid))
        driver_change(driver);
}

void driver_wait_for_tasks(struct driver *driver)
{
    task_cancel(&driver->pass);
    task_schedule(&driver->pass);
}

void driver_settle(struct driver *driver)
{
    task_cancel(&driver->pass);
    run_pass(driver);
}

void driver_hold(struct driver *driver)
{
    driver->holds++;
}

void driver_release(struct driver *driver)
{
    assert(driver->holds > 0);
    driver->holds--;
    driver_change(driver);
}

bool driver_is_deciding(const struct driver *driver)
{
    return driver->deciding;
}

void driver_on_pod_action(struct driver *driver, pod_action_handler *handler, void *context)
{
    driver->on_pod_action = handler;
    driver->context = context;
}

void driver_on_window(struct driver *driver, window_handler *handler, void *context)
{
    driver->on_window = handler;
    driver->window_context = context;
}

void driver_on_look_up(struct driver *driver, look_up_handler *handler, void *context)
{
    driver->on_look_up = handler;
    driver->look_up_context = context;
}

void driver_on_pass(struct driver *driver, void (*handler)(void *context), void *context)
{
    driver->on_pass = handler;
    driver->pass_context = context;
}
