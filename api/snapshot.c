#include "api/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#include <uv.h>

#include "api/state.h"
#include "base/duration.h"

#define WAITING_MAX 16
#define TIME_LIMIT (20 * SECOND_MS)
#define RESULT_FD 3

struct copy {
    struct api *api;
    struct call *call; /* NULL once its client has gone */
    pid_t pid;
    int result_fd;
    uv_poll_t poll;
    struct timer limit;
    struct buffer result; /* the text, and then the status as an int */
};

static void start_next(struct api *api);

int snapshot_fail(struct call *call, int status, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    write_error(&call->out, status, format, args);
    va_end(args);
    return status;
}

/* The copy must keep no socket open, and be the first to go when memory runs out. */
static void detach(int result_fd)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGTERM, SIG_DFL);
    signal(SIGINT, SIG_DFL);
    dup2(result_fd, RESULT_FD);
    closefrom(RESULT_FD + 1);
    setpriority(PRIO_PROCESS, 0, 10);

    FILE *score = fopen("/proc/self/oom_score_adj", "w");

    if (score) {
        fputs("1000", score);
        fclose(score);
    }
}

static _Noreturn void be_the_copy(struct call *call, int result_fd)
{
    const struct buffer *text = &call->out.text;

    detach(result_fd);

    int status = call->work(call);

    buffer_append(&call->out.text, &status, sizeof(status));
    for (size_t sent = 0; sent < text->len;) {
        ssize_t len = write(RESULT_FD, text->data + sent, text->len - sent);

        if (len < 0 && errno != EINTR)
            _exit(EXIT_FAILURE);
        sent += (size_t)MAX(len, 0);
    }
    _exit(EXIT_SUCCESS);
}

static void free_copy(uv_handle_t *handle)
{
    struct copy *copy = handle->data;

    close(copy->result_fd);
    buffer_clear(&copy->result);
    free(copy);
}

/* Returns whether the process ended well. It has ended, or been killed. */
static bool reap(struct copy *copy)
{
    int how = -1;

    while (waitpid(copy->pid, &how, 0) < 0 && errno == EINTR)
        continue;
    timer_stop(&copy->limit);
    copy->api->snapshots.running = NULL;
    uv_close((uv_handle_t *)&copy->poll, free_copy);
    return how == 0;
}

static void hand_over(struct call *call, struct buffer *result)
{
    int status;

    memcpy(&status, result->data + result->len - sizeof(status), sizeof(status));
    buffer_truncate(result, result->len - sizeof(status));
    buffer_clear(&call->out.text);
    call->out.text = *result;
    *result = (struct buffer){0};
    if (status == 200)
        call_continue(call, call->next);
    else
        call_reply_as(call, status, JSON_TYPE);
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    struct copy *copy = poll->data;
    char bytes[1 << 16];
    ssize_t len = read(copy->result_fd, bytes, sizeof(bytes));

    (void)status;
    (void)events;
    if (len > 0)
        buffer_append(&copy->result, bytes, (size_t)len);
    if (len != 0)
        return;

    bool timed_out = !timer_is_running(&copy->limit);
    bool ok = reap(copy);

    if (copy->call && ok)
        hand_over(copy->call, &copy->result);
    else if (copy->call && timed_out)
        call_fail(copy->call, 503, "the answer took longer than the limit of %d s",
                  (int)(TIME_LIMIT / SECOND_MS));
    else if (copy->call)
        call_fail(copy->call, 500, "the process that was working out the answer ended early");
    start_next(copy->api);
}

static void kill_copy(void *context)
{
    kill(((struct copy *)context)->pid, SIGKILL);
}

static void follow(struct call *call, pid_t pid, int result_fd)
{
    struct api *api = call->api;
    struct copy *copy = xcalloc(1, sizeof(*copy));

    *copy = (struct copy){.api = api, .call = call, .pid = pid, .result_fd = result_fd};
    api->snapshots.running = copy;
    loop_init_poll(api->loop, &copy->poll, result_fd);
    copy->poll.data = copy;
    uv_poll_start(&copy->poll, UV_READABLE, on_readable);
    timer_init(&copy->limit, api->loop, kill_copy, copy);
    timer_after(&copy->limit, TIME_LIMIT);
}

static void fork_for(struct call *call)
{
    int ends[2] = {-1, -1};
    pid_t pid = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;

    if (pid == 0)
        be_the_copy(call, ends[1]);
    if (pid > 0) {
        follow(call, pid, ends[0]);
    } else {
        call_fail(call, 503, "cannot start a process for the answer: %s", strerror(errno));
        close(ends[0]);
    }
    close(ends[1]);
}

static void start_first(void *context)
{
    struct api *api = context;
    struct call *call = LIST_ITEM(api->snapshots.waiting.first, struct call, link);

    if (!call || api->snapshots.running)
        return;
    list_remove(&call->link);
    fork_for(call);
    start_next(api);
}

static void start_next(struct api *api)
{
    if (api->snapshots.waiting.len && !api->snapshots.running)
        pacer_add(&api->pacer, &api->snapshots.start, start_first, api);
}

void snapshot_run(struct call *call, snapshot_work *work, call_step *then)
{
    struct snapshots *snapshots = &call->api->snapshots;

    if (snapshots->waiting.len >= WAITING_MAX) {
        call_fail(call, 429, "%d questions of this kind are waiting already", WAITING_MAX);
        return;
    }
    call->work = work;
    call->next = then;
    list_append(&snapshots->waiting, &call->link);
    start_next(call->api);
}

void snapshot_cancel(struct call *call)
{
    struct copy *copy = call->api->snapshots.running;

    if (copy && copy->call == call) {
        copy->call = NULL;
        kill_copy(copy);
    }
}

void snapshots_clear(struct snapshots *snapshots)
{
    if (snapshots->running)
        reap(snapshots->running);
}
