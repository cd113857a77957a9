/* loop.h - the event loop, its clock, timers, and work deferred to the end of a turn.
 *
 * A turn handles the sockets that are ready, then the timers that are due, then the scheduled
 * tasks. Timers and tasks live inside their owners and allocate nothing: stop one, and its owner
 * may be freed at once, even from its own callback. */
#ifndef MUSTER_NET_LOOP_H
#define MUSTER_NET_LOOP_H

#include <stdint.h>

#include "base/heap.h"
#include "base/list.h"

struct loop;
struct uv_loop_s;
struct uv_poll_s;

typedef void loop_callback(void *context);

/* Also makes the process ignore SIGPIPE. */
struct loop *loop_create(void);

/* Destroy everything that uses the loop first. Accepts NULL. */
void loop_destroy(struct loop *loop);

/* Takes one turn, sleeping until there is something to do. */
void loop_turn(struct loop *loop);

/* Takes turns until loop_stop(). */
void loop_run(struct loop *loop);
void loop_stop(struct loop *loop);

/* Calls `callback` from the loop each time the process gets `signal`. */
void loop_on_signal(struct loop *loop, int signal, loop_callback *callback, void *context);

/* Milliseconds since 1970. It starts from the wall clock and then follows the monotonic one, so
 * it never steps back and still compares with the API server's timestamps. */
int64_t loop_now(const struct loop *loop);

/* Seconds on a fine monotonic clock, for timing work within a turn. */
double loop_stopwatch(void);

/* For code that needs libuv's own handles. */
struct uv_loop_s *loop_uv(struct loop *loop);

/* As epoll_create1() and uv_poll_init(), but a failure ends the process and logs why. */
int loop_new_epoll(void);
void loop_init_poll(struct loop *loop, struct uv_poll_s *poll, int fd);

struct timer {
    struct loop *loop;
    loop_callback *callback;
    void *context;
    int64_t due;
    uint64_t order; /* breaks ties: first started, first called */
    struct heap_handle handle;
};

void timer_init(struct timer *timer, struct loop *loop, loop_callback *callback, void *context);

/* Both replace any earlier time, and the timer fires once. TIME_NEVER stops it. */
void timer_after(struct timer *timer, int64_t delay_ms);
void timer_at(struct timer *timer, int64_t time);

/* Has the timer fire at `time`, unless it is to fire earlier. */
void timer_by(struct timer *timer, int64_t time);

/* Whether `time` has come. If not, the timer fires by then. */
bool timer_await(struct timer *timer, int64_t time);

/* Accepts a zeroed or stopped timer. */
void timer_stop(struct timer *timer);
bool timer_is_running(const struct timer *timer);

struct task {
    struct loop *loop;
    loop_callback *callback;
    void *context;
    struct link link;
};

void task_init(struct task *task, struct loop *loop, loop_callback *callback, void *context);

/* The task runs once at the end of this turn, however often it is scheduled. One that a task
 * schedules runs in the next turn, which does not sleep. */
void task_schedule(struct task *task);

/* Accepts a zeroed or idle task. */
void task_cancel(struct task *task);

#endif
