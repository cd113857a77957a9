#include "queue/window.h"

#include "base/buffer.h"
#include "base/duration.h"
#include "base/text.h"

struct occurrence window_next(const struct window *window, int64_t time)
{
    if (time < window->end)
        return (struct occurrence){window->start, window->end};
    if (!window->every)
        return (struct occurrence){TIME_NEVER, TIME_NEVER};

    int64_t shift = ((time - window->end) / window->every + 1) * window->every;

    return (struct occurrence){window->start + shift, window->end + shift};
}

bool window_admits(const struct window *window, const char *path)
{
    VEC_EACH (queue, &window->queues) {
        size_t len = strlen(*queue);

        if (text_starts_with(path, *queue) && (!path[len] || path[len] == '.'))
            return true;
    }
    return false;
}

void window_describe_use(struct buffer *out, const struct window *window)
{
    if (!window->queues.len)
        buffer_puts(out, "maintenance");
    VEC_EACH (queue, &window->queues)
        buffer_printf(out, "%s%s", queue == window->queues.items ? "" : ", ", *queue);
}

void window_copy(struct window *to, const struct window *from)
{
    to->name = xstrdup(from->name);
    to->start = from->start;
    to->end = from->end;
    to->every = from->every;
    selector_copy(&to->nodes, &from->nodes);
    names_copy(&to->queues, &from->queues);
}

void window_clear(struct window *window)
{
    free(window->name);
    selector_clear(&window->nodes);
    names_clear(&window->queues);
}
