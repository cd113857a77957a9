/* turns.c - lets admitted jobs create their pods a few at a time, in the order of their admission.
 *
 * Gangs that are created side by side all start late, and meanwhile their bind calls time out. Each
 * order of size has a line of its own, so that no gang waits for one that is many times larger. */
#include "jobs/job.h"

/* Twice the client's connections, which therefore never idle between two jobs. */
#define CREATIONS_PER_LINE 64

static void call_next(void *context)
{
    struct launch_line *line = context;

    while (line->waiting.first && line->creations < CREATIONS_PER_LINE) {
        struct job *job = LIST_ITEM(line->waiting.first, struct job, in_line);

        job_leave_line(job);
        job->run->has_turn = true;
        job_visit(job);
    }
}

void launch_lines_start(struct job_controller *controller)
{
    for (size_t i = 0; i < ARRAY_LEN(controller->lines); i++)
        task_init(&controller->lines[i].call, controller->loop, call_next, &controller->lines[i]);
}

void launch_lines_stop(struct job_controller *controller)
{
    for (size_t i = 0; i < ARRAY_LEN(controller->lines); i++)
        task_cancel(&controller->lines[i].call);
}

struct launch_line *job_line(const struct job *job)
{
    size_t line = 0;

    for (int64_t rest = job_member_count(&job->spec); rest >= 10; rest /= 10)
        line++;
    return &job->controller->lines[MIN(line, LAUNCH_LINES - 1)];
}

void launch_line_creation_ended(struct launch_line *line)
{
    if (--line->creations < CREATIONS_PER_LINE && line->waiting.first)
        task_schedule(&line->call);
}

bool launch_lines_are_busy(const struct job_controller *controller)
{
    for (size_t i = 0; i < ARRAY_LEN(controller->lines); i++) {
        if (controller->lines[i].creations >= CREATIONS_PER_LINE)
            return true;
    }
    return false;
}

bool job_take_turn(struct job *job, struct launch_line *line)
{
    if (job->run->has_turn || job->in_line.list)
        return job->run->has_turn;
    job->run->has_turn = !line->waiting.first && line->creations < CREATIONS_PER_LINE;
    if (!job->run->has_turn) {
        list_append(&line->waiting, &job->in_line);
        sched_defer_launch(driver_change(job->controller->driver), job->uid, true);
    }
    return job->run->has_turn;
}

void job_leave_line(struct job *job)
{
    if (job->in_line.list)
        sched_defer_launch(driver_change(job->controller->driver), job->uid, false);
    list_remove(&job->in_line);
}
