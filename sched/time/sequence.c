/* sequence.c - finds gangs by name. That index is built at the first dependency or success. */
#include "sched/time/sequence.h"

#include "base/atom.h"
#include "base/instant.h"
#include "base/text.h"
#include "sched/after.h"
#include "sched/gang/notices.h"
#include "sched/successes.h"

/* A longer circle is reported as jobs that have not succeeded yet. */
#define SEARCH_MAX 1000

#define DEPARTED_MAX 10000

/* A new job of a departed one's name may come just after a job that is meant to wait for it. */
#define LOOK_UP_DELAY (5 * SECOND_MS)
#define LOOK_UP_AGAIN MINUTE_MS

/* It lasts while a gang has it or waits for it, or while it is among the departed. */
struct job_name {
    const char *key;
    struct gang *gang; /* or NULL */
    struct list dependents;
    struct link departed;
    uint64_t searched_in;
};

struct dependency {
    struct gang *gang; /* that waits */
    struct job_name *on;
    bool is_met;
    int64_t look_up_at; /* or 0 */
    struct link link;
};

static const char *short_name(const struct job_name *name)
{
    return strchr(name->key, '/') + 1;
}

static struct job_name *name_with_key(struct sched *sched, const char *key)
{
    struct job_name *name = strmap_get(&sched->sequence.names, key);

    if (!name) {
        name = xcalloc(1, sizeof(*name));
        name->key = strmap_put(&sched->sequence.names, key, name);
    }
    return name;
}

static struct job_name *name_get(struct sched *sched, const struct space *space, const char *text)
{
    char *key = xasprintf("%s/%s", space->name, text);
    struct job_name *name = name_with_key(sched, key);

    free(key);
    return name;
}

static void name_release(struct sched *sched, struct job_name *name)
{
    if (!name->gang && !name->dependents.len && !name->departed.list)
        free(strmap_remove(&sched->sequence.names, name->key));
}

static char *name_of(const struct gang *gang)
{
    return after_name(gang->kind ? gang->kind : "job", gang->name);
}

static void list_met(struct gang *gang)
{
    struct gang_sequence *sequence = &gang->sequence;
    struct buffer met = {0};

    for (size_t i = 0; i < sequence->dependency_count; i++) {
        if (sequence->dependencies[i].is_met)
            buffer_printf(&met, "%s%s", met.len ? "," : "",
                          short_name(sequence->dependencies[i].on));
    }
    atom_replace(&sequence->met, met.data);
    buffer_clear(&met);
}

static bool has_succeeded(const struct job_name *name)
{
    return name->gang && name->gang->sequence.outcome == GANG_SUCCEEDED;
}

static void meet(struct sched *sched, struct dependency *dependency)
{
    dependency->is_met = true;
    list_met(dependency->gang);
    gang_touch(sched, dependency->gang);
    gang_announce(sched, dependency->gang);
}

/* A success is noted at once, since the job may be gone by the next run. */
static void tell_dependents(struct sched *sched, const struct job_name *name)
{
    LIST_EACH (dependency, &name->dependents, struct dependency, link) {
        if (dependency->is_met || dependency->gang->presence != GANG_KNOWN)
            continue;
        if (has_succeeded(name))
            meet(sched, dependency);
        else
            gang_touch(sched, dependency->gang);
    }
}

static void forget_departed(struct sched *sched, struct job_name *name)
{
    sched->sequence.version++;
    list_remove(&name->departed);
    tell_dependents(sched, name);
    name_release(sched, name);
}

static void keep_departed(struct sched *sched, size_t most)
{
    struct list *departed = &sched->sequence.departed;

    while (departed->len > most)
        forget_departed(sched, CONTAINER_OF(departed->first, struct job_name, departed));
}

/* A job may come before another of its name has gone, and the newer one counts. */
static void take_name(struct sched *sched, struct gang *gang)
{
    char *text = name_of(gang);
    struct job_name *name = name_get(sched, gang->space, text);

    free(text);
    if (name->gang && name->gang->serial > gang->serial)
        return;
    if (name->departed.list || has_succeeded(name) || gang->sequence.outcome == GANG_SUCCEEDED)
        sched->sequence.version++;
    if (name->gang)
        name->gang->sequence.name = NULL;
    list_remove(&name->departed);
    name->gang = gang;
    gang->sequence.name = name;
    tell_dependents(sched, name);
}

static void index_gangs(struct sched *sched)
{
    sched->sequence.is_indexed = true;
    STRMAP_EACH (each, &sched->gangs) {
        if (((struct gang *)each.value)->presence == GANG_KNOWN)
            take_name(sched, each.value);
    }
}

static void drop_dependencies(struct sched *sched, struct gang_sequence *sequence)
{
    for (size_t i = 0; i < sequence->dependency_count; i++) {
        list_remove(&sequence->dependencies[i].link);
        name_release(sched, sequence->dependencies[i].on);
    }
    free(sequence->dependencies);
    sequence->dependencies = NULL;
    sequence->dependency_count = 0;
}

static void set_dependencies(struct sched *sched, struct gang *gang, const char *after)
{
    struct gang_sequence *sequence = &gang->sequence;
    struct names names = {0};

    if (!sched->sequence.is_indexed)
        index_gangs(sched);
    drop_dependencies(sched, sequence);
    atom_replace(&sequence->after, after);
    after_split(after, &names);
    sequence->dependencies = xcalloc(names.len + 1, sizeof(struct dependency));
    VEC_EACH (text, &names) {
        struct dependency *dependency = &sequence->dependencies[sequence->dependency_count++];

        dependency->gang = gang;
        dependency->on = name_get(sched, gang->space, *text);
        dependency->is_met = has_succeeded(dependency->on) || after_has(sequence->met, *text) ||
                             (gang->presence != GANG_KNOWN && dependency->on->departed.list);
        list_append(&dependency->on->dependents, &dependency->link);
    }
    names_clear(&names);
    /* An edit that cannot be read names nothing, and must not cost what has been met. */
    if (after)
        list_met(gang);
}

void sequence_update(struct sched *sched, struct gang *gang, const struct gang_spec *spec)
{
    struct gang_sequence *sequence = &gang->sequence;
    bool is_news = sequence->outcome != spec->outcome;

    sched->sequence.version += is_news;
    sequence->not_before = spec->not_before;
    sequence->outcome = spec->outcome;
    if (sequence->after != spec->after && !text_equal(sequence->after, spec->after))
        set_dependencies(sched, gang, spec->after);
    if (!sched->sequence.is_indexed && spec->outcome == GANG_SUCCEEDED)
        index_gangs(sched);
    if (!sched->sequence.is_indexed || gang->presence != GANG_KNOWN)
        return;
    if (!sequence->name)
        take_name(sched, gang);
    else if (is_news)
        tell_dependents(sched, sequence->name);
}

void sequence_leave(struct sched *sched, struct gang *gang)
{
    struct gang_sequence *sequence = &gang->sequence;

    if (!sched->sequence.is_indexed && !sequence->awaited && !sequence->met)
        return;
    drop_dependencies(sched, sequence);
    if (sequence->name) {
        if (sequence->outcome == GANG_SUCCEEDED) {
            list_append(&sched->sequence.departed, &sequence->name->departed);
            sched->sequence.version++;
        }
        sequence->name->gang = NULL;
        tell_dependents(sched, sequence->name);
        name_release(sched, sequence->name);
        keep_departed(sched, DEPARTED_MAX);
    }
    ATOMS_RELEASE(sequence->after, sequence->met, sequence->awaited);
    *sequence = (struct gang_sequence){0};
}

void sequence_clear(struct sched *sched)
{
    keep_departed(sched, 0);
}

uint64_t sched_successes_version(const struct sched *sched)
{
    return sched->sequence.version;
}

void sched_each_success(const struct sched *sched, void (*visit)(void *context, const char *name),
                        void *context)
{
    for (const struct link *link = sched->sequence.departed.last; link; link = link->prev)
        visit(context, LIST_ITEM(link, struct job_name, departed)->key);
    STRMAP_EACH (each, &sched->sequence.names) {
        if (has_succeeded(each.value))
            visit(context, each.key);
    }
}

void sched_put_success(struct sched *sched, const char *key)
{
    if (!strchr(key, '/') || sched->sequence.departed.len >= DEPARTED_MAX)
        return;
    if (!sched->sequence.is_indexed)
        index_gangs(sched);

    struct job_name *name = name_with_key(sched, key);

    if (name->gang)
        return;
    list_insert(&sched->sequence.departed, NULL, &name->departed);
    tell_dependents(sched, name);
}

static bool awaits_look_up(const struct dependency *dependency)
{
    return !dependency->is_met && dependency->on->departed.list;
}

static void watch_departed(struct sched *sched, struct dependency *dependency)
{
    if (!dependency->look_up_at)
        dependency->look_up_at = sched->now + LOOK_UP_DELAY;
    if (dependency->look_up_at <= sched->now) {
        notify_look_up(sched, dependency->gang, short_name(dependency->on));
        dependency->look_up_at = sched->now + LOOK_UP_AGAIN;
    }
    gang_wake_at(sched, dependency->gang, dependency->look_up_at);
}

void sched_looked_up(struct sched *sched, const char *uid, const char *name, bool is_absent)
{
    const struct gang *gang = strmap_get(&sched->gangs, uid);

    for (size_t i = 0; gang && i < gang->sequence.dependency_count; i++) {
        struct dependency *dependency = &gang->sequence.dependencies[i];

        if (!awaits_look_up(dependency) || !text_equal(short_name(dependency->on), name))
            continue;
        if (is_absent)
            meet(sched, dependency);
        else
            forget_departed(sched, dependency->on);
    }
}

/* Whether `from`, or a job that it still waits for, has the name `goal`. It passes over the jobs
 * that the current search has seen, so all of a gang's dependencies cost one walk. */
static bool leads_to(struct sched *sched, struct job_name *from, const char *goal)
{
    VEC(struct job_name *) found = {0};
    bool leads = false;

    if (from->searched_in == sched->sequence.searches)
        return false;
    from->searched_in = sched->sequence.searches;
    VEC_PUSH(&found, from);
    for (size_t i = 0; !leads && i < MIN(found.len, SEARCH_MAX); i++) {
        const struct gang *gang = found.items[i]->gang;
        size_t count = gang && gang->phase == GANG_WAITING ? gang->sequence.dependency_count : 0;

        leads = text_equal(short_name(found.items[i]), goal);
        for (size_t j = 0; j < count; j++) {
            const struct dependency *next = &gang->sequence.dependencies[j];

            if (next->is_met || next->on->searched_in == sched->sequence.searches)
                continue;
            next->on->searched_in = sched->sequence.searches;
            VEC_PUSH(&found, next->on);
        }
    }
    VEC_CLEAR(&found);
    return leads;
}

static enum after_state state_of(struct sched *sched, const struct dependency *dependency)
{
    const struct gang *other = dependency->on->gang;
    const struct gang *gang = dependency->gang;
    char *own = name_of(gang);
    bool may_circle = sequence_has_dependents(gang) || gang->presence != GANG_KNOWN;
    bool is_circular = may_circle && leads_to(sched, dependency->on, own);

    free(own);
    if (is_circular)
        return AFTER_CIRCULAR;
    if (awaits_look_up(dependency))
        return AFTER_DEPARTED;
    if (other && other->sequence.outcome == GANG_FAILED)
        return AFTER_FAILED;
    return other && other->phase != GANG_FINISHED ? AFTER_UNFINISHED : AFTER_MISSING;
}

/* Names the one that stands worst. */
static void explain_dependencies(struct buffer *out, struct sched *sched, const struct gang *gang)
{
    enum after_state worst = AFTER_UNFINISHED;
    const char *name = NULL;
    size_t unmet = 0;

    sched->sequence.searches++;
    for (size_t i = 0; i < gang->sequence.dependency_count; i++) {
        const struct dependency *dependency = &gang->sequence.dependencies[i];

        if (dependency->is_met)
            continue;

        enum after_state state = state_of(sched, dependency);

        if (!unmet++ || state > worst) {
            worst = state;
            name = short_name(dependency->on);
        }
    }
    after_explain(out, name, worst, unmet - 1);
}

enum reason sequence_hindrance(const struct sched *sched, const struct gang *gang)
{
    for (size_t i = 0; i < gang->sequence.dependency_count; i++) {
        if (!gang->sequence.dependencies[i].is_met)
            return REASON_DEPENDENCY;
    }
    return gang->sequence.not_before > sched->now ? REASON_NOT_BEFORE : REASON_NONE;
}

void sequence_watch(struct sched *sched, struct gang *gang)
{
    enum reason reason = sequence_hindrance(sched, gang);
    struct buffer why = {0};

    for (size_t i = 0; i < gang->sequence.dependency_count; i++) {
        if (awaits_look_up(&gang->sequence.dependencies[i]))
            watch_departed(sched, &gang->sequence.dependencies[i]);
    }
    if (reason == REASON_DEPENDENCY) {
        explain_dependencies(&why, sched, gang);
    } else if (reason == REASON_NOT_BEFORE) {
        buffer_puts(&why, "It asks not to start before ");
        instant_format(&why, gang->sequence.not_before);
        buffer_puts(&why, " (muster/start-after).");
        if (gang->presence == GANG_KNOWN)
            gang_wake_at(sched, gang, gang->sequence.not_before);
    }
    if (!text_equal(gang->sequence.awaited, why.data)) {
        atom_replace(&gang->sequence.awaited, why.data);
        gang_announce(sched, gang);
        /* This is how the news of a circle goes round it. */
        if (gang->sequence.name)
            tell_dependents(sched, gang->sequence.name);
    }
    buffer_clear(&why);
}

bool sequence_has_dependents(const struct gang *gang)
{
    return gang->sequence.name && gang->sequence.name->dependents.len;
}
