/* main.c - loads a queue file into a core again and again, with the steps that the daemon takes.
 * The cost of one reload is the difference between two counts of instructions. */
#include "base/error.h"
#include "cmd/flags.h"
#include "config/queues.h"
#include "perf/core/workload.h"

/* `kept` is the daemon's own copy. */
static bool load(struct sched *sched, const char *path, struct queue_config **kept,
                 struct error *err)
{
    struct names warnings = {0};
    struct queue_config *config = queues_read(path, &warnings, err);

    names_clear(&warnings);
    if (!config)
        return false;
    queue_config_destroy(*kept);
    *kept = config;
    sched_set_queues(sched, queue_config_copy(config));
    sched_run(sched, START_TIME);
    return true;
}

int main(int argc, char **argv)
{
    const char *path = NULL;
    int64_t loads = 2;
    const struct flag flags[] = {
        {"queues", "FILE", "The queue file.", .text = &path},
        {"loads", "COUNT", "How often to load it.", .number = &loads},
        {0},
    };

    flags_parse(&(struct usage){"reload-bench --queues FILE [FLAGS]", "Reloads a queue file.", NULL,
                                flags, 0, 0},
                argc, argv);
    if (!path)
        return command_fail("--queues is needed");

    const struct sched_options options = sched_default_options();
    struct sched *sched = sched_create(&options);
    struct queue_config *kept = NULL;
    struct error err;
    bool ok = true;

    for (int64_t i = 0; ok && i < loads; i++)
        ok = load(sched, path, &kept, &err);
    queue_config_destroy(kept);
    sched_destroy(sched);
    return ok ? 0 : command_fail("%s", err.text);
}
