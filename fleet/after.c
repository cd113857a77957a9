#include "fleet/after.h"

#include "base/atom.h"
#include "base/buffer.h"
#include "base/text.h"
#include "kinds/table.h"
#include "kube/decode/decode.h"
#include "sched/after.h"
#include "workload/request.h"

/* A longer circle is reported as jobs that have not succeeded yet. */
#define SEARCH_MAX 100

static const char *namespace_of(const struct hub_job *job)
{
    return object_ref_of(job->object).namespace;
}

/* The job of the same namespace with a name such as "tfjob/prepare", or NULL. */
static struct hub_job *find(const struct hub_job *job, const char *name)
{
    size_t kind_len = strcspn(name, "/");
    char *kind_text = xasprintf("%.*s", (int)kind_len, name);
    const struct kind *kind = kind_named(kind_text);

    free(kind_text);
    return kind ? strmap_get(&job->fleet->jobs,
                             job_key(kind, namespace_of(job), name + kind_len + 1).text)
                : NULL;
}

static bool has_succeeded(const struct hub_job *job)
{
    return job && job->end.is_over && !job->end.failed;
}

/* Lists as met those that were, those in `stored`, and those that have now succeeded. */
static void note_successes(struct hub_job *job, const char *stored)
{
    struct names names = {0};
    struct buffer met = {0};

    after_split(job->after.list, &names);
    VEC_EACH (name, &names) {
        if (after_has(job->after.met, *name) || after_has(stored, *name) ||
            has_succeeded(find(job, *name)))
            buffer_printf(&met, "%s%s", met.len ? "," : "", *name);
    }
    atom_replace(&job->after.met, met.data);
    buffer_clear(&met);
    names_clear(&names);
}

static void follow_record(struct hub_job *job)
{
    const char *stored = dispatch_record_after_met(job->object);

    note_successes(job, stored);
    job->after.is_unsaved = job->after.met != stored;
    if (job->after.is_unsaved)
        hub_job_wake(job);
    atom_release(stored);
}

static void tell_dependents(const struct hub_job *job)
{
    char *name = after_name(job->listed_kind->name, object_ref_of(job->object).name);

    LIST_EACH (other, &job->fleet->dependents, struct hub_job, after.link) {
        if (after_has(other->after.list, name) && !after_has(other->after.met, name))
            follow_record(other);
    }
    free(name);
}

void hub_after_take(struct hub_job *job)
{
    const char *text = annotation_of(job->object, AFTER_KEY);

    atom_release(job->after.list);
    job->after.list = text_is_empty(text) ? NULL : after_parse(text, NULL);
    job->after.is_invalid = !text_is_empty(text) && !job->after.list;
    job->after.is_unsaved = false;
    list_remove(&job->after.link);
    if (job->after.list && !job->end.is_over) {
        list_append(&job->fleet->dependents, &job->after.link);
        follow_record(job);
    }
    if (has_succeeded(job) && job->fleet->dependents.len)
        tell_dependents(job);
}

static void list_unmet(const struct hub_job *job, struct names *unmet)
{
    struct names all = {0};

    after_split(job->after.list, &all);
    VEC_EACH (name, &all) {
        if (!after_has(job->after.met, *name) && !names_has(unmet, *name))
            names_add(unmet, *name);
    }
    names_clear(&all);
}

static bool leads_back(const struct hub_job *job, const char *from)
{
    struct names found = {0};
    bool leads = false;

    names_add(&found, from);
    for (size_t i = 0; !leads && i < MIN(found.len, SEARCH_MAX); i++) {
        const struct hub_job *other = find(job, found.items[i]);

        leads = other == job;
        if (other && !hub_job_is_placed(other) && !other->end.is_over)
            list_unmet(other, &found);
    }
    names_clear(&found);
    return leads;
}

static enum after_state state_of(const struct hub_job *job, const char *name)
{
    const struct hub_job *other = find(job, name);

    if (!other)
        return AFTER_MISSING;
    if (other->end.failed)
        return AFTER_FAILED;
    return leads_back(job, name) ? AFTER_CIRCULAR : AFTER_UNFINISHED;
}

bool hub_after_awaits(struct hub_job *job, struct buffer *why)
{
    enum after_state worst = AFTER_UNFINISHED;
    const char *named = NULL;
    struct names unmet = {0};

    if (job->after.is_invalid) {
        buffer_puts(why, "Its annotation " AFTER_KEY " cannot be read.");
        return true;
    }
    list_unmet(job, &unmet);
    VEC_EACH (name, &unmet) {
        enum after_state state = state_of(job, *name);

        if (!named || state > worst) {
            worst = state;
            named = *name;
        }
    }

    bool awaits = named != NULL;

    if (awaits)
        after_explain(why, named, worst, unmet.len - 1);
    names_clear(&unmet);
    return awaits;
}

void hub_after_clear(struct hub_job *job)
{
    list_remove(&job->after.link);
    ATOMS_RELEASE(job->after.list, job->after.met);
}
