/* child.c - a running program, its output so far, and its time limit. */
#include "net/child.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>
#include <uv.h>

#include "base/buffer.h"
#include "base/duration.h"
#include "base/error.h"
#include "net/loop.h"

/* How long output is awaited after the exit, since a grandchild may keep the pipe open. */
#define LINGER_MS 200

struct child {
    struct child_spec spec; /* only the callback stays valid */
    uv_process_t process;
    uv_pipe_t pipe;
    int open_handles;
    bool running;
    bool output_ended;
    struct timer timer;
    struct error problem;
    struct buffer output;
    char chunk[4096];
};

static void on_closed(uv_handle_t *handle)
{
    struct child *child = handle->data;

    if (--child->open_handles > 0)
        return;
    buffer_clear(&child->output);
    free(child);
}

void child_cancel(struct child *child)
{
    if (!child)
        return;
    if (child->running && uv_process_kill(&child->process, SIGKILL) == 0)
        waitpid(child->process.pid, NULL, 0);
    timer_stop(&child->timer);
    uv_close((uv_handle_t *)&child->process, on_closed);
    uv_close((uv_handle_t *)&child->pipe, on_closed);
}

static void finish(void *context)
{
    struct child *child = context;

    if (child->running && !child->problem.text[0])
        error_set(&child->problem, "it did not finish within %" PRId64 " s",
                  child->spec.timeout_ms / SECOND_MS);
    child->spec.done(child->spec.context, child->problem.text[0] ? child->problem.text : NULL,
                     &child->output);
    child_cancel(child);
}

static void on_exited(uv_process_t *process, int64_t status, int signal)
{
    struct child *child = process->data;

    child->running = false;
    if (signal != 0)
        error_set(&child->problem, "it was ended by signal %d", signal);
    else if (status != 0)
        error_set(&child->problem, "it exited with status %" PRId64, status);
    timer_after(&child->timer, child->output_ended ? 0 : LINGER_MS);
}

static void lend_chunk(uv_handle_t *handle, size_t wanted, uv_buf_t *chunk)
{
    struct child *child = handle->data;

    (void)wanted;
    *chunk = uv_buf_init(child->chunk, sizeof(child->chunk));
}

static void on_output(uv_stream_t *stream, ssize_t len, const uv_buf_t *chunk)
{
    struct child *child = stream->data;

    if (len >= 0) {
        buffer_append(&child->output, chunk->base, (size_t)len);
        if (child->output.len <= CHILD_OUTPUT_MAX)
            return;
        error_set(&child->problem, "it printed more than 1 MiB");
    }
    uv_read_stop(stream);
    child->output_ended = true;
    if (!child->running || child->problem.text[0])
        timer_after(&child->timer, 0);
}

struct child *child_start(struct loop *loop, const struct child_spec *spec)
{
    struct child *child = xcalloc(1, sizeof(*child));
    uv_stdio_container_t stdio[] = {
        {.flags = UV_IGNORE},
        {.flags = UV_CREATE_PIPE | UV_WRITABLE_PIPE, .data.stream = (uv_stream_t *)&child->pipe},
        {.flags = UV_INHERIT_FD, .data.fd = STDERR_FILENO},
    };
    uv_process_options_t options = {
        .file = spec->argv[0],
        .args = spec->argv,
        .env = spec->env,
        .exit_cb = on_exited,
        .stdio = stdio,
        .stdio_count = ARRAY_LEN(stdio),
    };

    child->spec = *spec;
    child->open_handles = 2;
    timer_init(&child->timer, loop, finish, child);
    uv_pipe_init(loop_uv(loop), &child->pipe, 0);

    int result = uv_spawn(loop_uv(loop), &child->process, &options);

    child->process.data = child->pipe.data = child;
    child->running = result == 0;
    if (child->running)
        uv_read_start((uv_stream_t *)&child->pipe, lend_chunk, on_output);
    else
        error_set(&child->problem, "it cannot be started: %s", uv_strerror(result));
    timer_after(&child->timer, child->running ? spec->timeout_ms : 0);
    return child;
}
