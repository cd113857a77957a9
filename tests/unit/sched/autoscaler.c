#include "tests/unit/sched/autoscaler.h"

#include "base/text.h"

#define SERVED_NODES_MAX 12

static const struct machine model = {.cpu = 32, .gib = 256, .gpus = 8};

static bool is_forgotten(const struct world *world, const struct machine *machine)
{
    VEC_EACH (pod, &world->pods) {
        if ((*pod)->facts.node == machine || (*pod)->pinned == machine ||
            (*pod)->binding == machine)
            return false;
    }
    return machine->deleted && machine->cpu == model.cpu && machine->gpus == model.gpus;
}

/* Names are used again, so that a long story does not slow the audit down. */
static struct machine *add_node(struct world *world, bool dedicated)
{
    VEC_EACH (each, &world->machines) {
        struct machine *machine = *each;

        if (!is_forgotten(world, machine))
            continue;
        machine->deleted = machine->cordoned = false;
        machine->dedicated = dedicated;
        machine->created_at = world->now - world->now % SECOND_MS;
        world_report_machine(world, machine);
        return machine;
    }

    struct machine machine = model;

    machine.dedicated = dedicated;
    return world_add_machines(world, 1, machine);
}

struct machine *autoscaler_add_node(struct world *world)
{
    return add_node(world, false);
}

void autoscaler_add_dedicated_node(struct world *world)
{
    add_node(world, true);
}

void autoscaler_use_queue(struct world *world)
{
    world->options.dedicated_taint = QUEUED_TAINT;
    world->options.dedicated_label = "request";
    world_restart(world);
}

int autoscaler_nodes(const struct world *world)
{
    int count = 0;

    VEC_EACH (machine, &world->machines)
        count += !(*machine)->deleted;
    return count;
}

struct search {
    const char *name;
    bool found;
};

static void look_for(void *context, const char *name)
{
    struct search *search = context;

    search->found |= text_equal(search->name, name);
}

bool autoscaler_keeps(const struct world *world, const struct machine *machine)
{
    struct search search = {machine->name, false};

    sched_each_kept_node(world->sched, look_for, &search);
    return search.found;
}

void autoscaler_remove_if_idle(struct world *world, struct machine *machine)
{
    VEC_EACH (pod, &world->pods) {
        const struct facts *facts = &(*pod)->facts;

        if (facts->node == machine && facts->state == POD_LIVE && !facts->gone)
            return;
    }
    if (machine->deleted || autoscaler_keeps(world, machine))
        return;
    machine->deleted = true;
    world_report_machine(world, machine);
}

static const struct job *first_in_state(const struct world *world, enum scale_up_state state)
{
    VEC_EACH (job, &world->jobs) {
        if (job_scale_up(world, *job) == state)
            return *job;
    }
    return NULL;
}

void autoscaler_serve(struct world *world)
{
    for (int added = 0; added <= SERVED_NODES_MAX;) {
        world_settle(world);

        const struct job *closing = first_in_state(world, SCALE_UP_CLOSING);

        if (closing) {
            sched_scale_up_closed(world->sched, closing->name);
        } else if (first_in_state(world, SCALE_UP_ASKING)) {
            autoscaler_add_node(world);
            added++;
        } else {
            return;
        }
    }
    world_settle(world);
}
