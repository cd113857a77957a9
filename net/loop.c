/* loop.c - a libuv loop, with the timers and tasks that wait on it. */
#include "net/loop.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>
#include <uv.h>

#include "base/duration.h"
#include "base/log.h"

struct signal_watch {
    uv_signal_t handle;
    loop_callback *callback;
    void *context;
};

struct loop {
    uv_loop_t uv;
    uv_timer_t alarm; /* ends the sleep when the first timer is due */
    int64_t clock_offset;
    uint64_t timers_started;
    struct heap timers;
    struct list tasks;
    VEC(struct signal_watch *) signals;
    bool stopped;
};

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec * SECOND_MS + now.tv_nsec / 1000000;
}

static bool due_before(const struct heap_handle *a, const struct heap_handle *b)
{
    const struct timer *first = CONTAINER_OF(a, struct timer, handle);
    const struct timer *second = CONTAINER_OF(b, struct timer, handle);

    return first->due != second->due ? first->due < second->due : first->order < second->order;
}

struct loop *loop_create(void)
{
    struct loop *loop = xcalloc(1, sizeof(*loop));

    signal(SIGPIPE, SIG_IGN);

    int status = uv_loop_init(&loop->uv);

    if (status != 0)
        log_fatal("cannot start an event loop: %s", uv_strerror(status));
    uv_timer_init(&loop->uv, &loop->alarm);
    loop->clock_offset = read_clock(CLOCK_REALTIME) - read_clock(CLOCK_MONOTONIC);
    loop->timers.before = due_before;
    return loop;
}

int loop_new_epoll(void)
{
    int fd = epoll_create1(EPOLL_CLOEXEC);

    if (fd < 0)
        log_fatal("cannot watch sockets: %s", strerror(errno));
    return fd;
}

void loop_init_poll(struct loop *loop, uv_poll_t *poll, int fd)
{
    int status = uv_poll_init(&loop->uv, poll, fd);

    if (status != 0)
        log_fatal("cannot watch a file: %s", uv_strerror(status));
}

static void free_signal_watch(uv_handle_t *handle)
{
    free(handle->data);
}

void loop_destroy(struct loop *loop)
{
    if (!loop)
        return;
    VEC_EACH (watch, &loop->signals)
        uv_close((uv_handle_t *)&(*watch)->handle, free_signal_watch);
    uv_close((uv_handle_t *)&loop->alarm, NULL);
    uv_run(&loop->uv, UV_RUN_NOWAIT);
    uv_loop_close(&loop->uv);
    VEC_CLEAR(&loop->signals);
    heap_clear(&loop->timers);
    free(loop);
}

static struct timer *first_timer(const struct loop *loop)
{
    struct heap_handle *first = heap_first(&loop->timers);

    return first ? CONTAINER_OF(first, struct timer, handle) : NULL;
}

/* libuv may call this just before it sleeps, and only a stop prevents that sleep. */
static void on_alarm(uv_timer_t *alarm)
{
    uv_stop(alarm->loop);
}

static void poll_sockets(struct loop *loop)
{
    const struct timer *first = first_timer(loop);
    int64_t wait = first ? first->due - loop_now(loop) : HOUR_MS;

    if (loop->tasks.len > 0 || wait <= 0)
        wait = 0;
    uv_update_time(&loop->uv);
    uv_timer_start(&loop->alarm, on_alarm, (uint64_t)wait, 0);
    uv_run(&loop->uv, UV_RUN_ONCE);
}

static void run_timers(struct loop *loop)
{
    int64_t now = loop_now(loop);
    uint64_t started = loop->timers_started;
    struct timer *timer;

    /* A timer started from here waits for the next turn, so none can starve the sockets. */
    while ((timer = first_timer(loop)) && timer->due <= now && timer->order < started) {
        timer_stop(timer);
        timer->callback(timer->context);
    }
}

static void run_tasks(struct loop *loop)
{
    for (size_t left = loop->tasks.len; left > 0 && loop->tasks.first; left--) {
        struct task *task = LIST_ITEM(loop->tasks.first, struct task, link);

        task_cancel(task);
        task->callback(task->context);
    }
}

void loop_turn(struct loop *loop)
{
    poll_sockets(loop);
    run_timers(loop);
    run_tasks(loop);
}

void loop_run(struct loop *loop)
{
    while (!loop->stopped)
        loop_turn(loop);
    loop->stopped = false;
}

void loop_stop(struct loop *loop)
{
    loop->stopped = true;
}

static void on_signal(uv_signal_t *handle, int signal)
{
    struct signal_watch *watch = handle->data;

    (void)signal;
    watch->callback(watch->context);
}

void loop_on_signal(struct loop *loop, int signal, loop_callback *callback, void *context)
{
    struct signal_watch *watch = xcalloc(1, sizeof(*watch));

    watch->callback = callback;
    watch->context = context;
    uv_signal_init(&loop->uv, &watch->handle);
    watch->handle.data = watch;
    uv_signal_start(&watch->handle, on_signal, signal);
    VEC_PUSH(&loop->signals, watch);
}

int64_t loop_now(const struct loop *loop)
{
    return read_clock(CLOCK_MONOTONIC) + loop->clock_offset;
}

double loop_stopwatch(void)
{
    return (double)uv_hrtime() / 1e9;
}

struct uv_loop_s *loop_uv(struct loop *loop)
{
    return &loop->uv;
}

void timer_init(struct timer *timer, struct loop *loop, loop_callback *callback, void *context)
{
    *timer = (struct timer){.loop = loop, .callback = callback, .context = context};
}

void timer_after(struct timer *timer, int64_t delay_ms)
{
    timer_at(timer, delay_ms == TIME_NEVER ? TIME_NEVER : loop_now(timer->loop) + delay_ms);
}

void timer_at(struct timer *timer, int64_t time)
{
    if (time == TIME_NEVER) {
        timer_stop(timer);
        return;
    }
    timer->due = time;
    timer->order = timer->loop->timers_started++;
    heap_put(&timer->loop->timers, &timer->handle);
}

void timer_by(struct timer *timer, int64_t time)
{
    if (!timer_is_running(timer) || time < timer->due)
        timer_at(timer, time);
}

bool timer_await(struct timer *timer, int64_t time)
{
    if (time <= loop_now(timer->loop))
        return true;
    timer_by(timer, time);
    return false;
}

void timer_stop(struct timer *timer)
{
    if (timer_is_running(timer))
        heap_remove(&timer->loop->timers, &timer->handle);
}

bool timer_is_running(const struct timer *timer)
{
    return timer->handle.place != 0;
}

void task_init(struct task *task, struct loop *loop, loop_callback *callback, void *context)
{
    *task = (struct task){.loop = loop, .callback = callback, .context = context};
}

void task_schedule(struct task *task)
{
    list_append(&task->loop->tasks, &task->link);
}

void task_cancel(struct task *task)
{
    list_remove(&task->link);
}
