#include "api/parents.h"

#include "api/last_run.h"
#include "base/atom.h"
#include "base/text.h"

struct journal_parent {
    const char *key;
    const char *uid; /* an atom */
    struct list replicas;
    struct journal_entry shown; /* borrows from a replica, but for `request` and `used` */
    bool is_stale;

    struct link uncounted;
    struct {
        int times; /* 0 or 1 */
        enum job_state state;
        const char *queue; /* both are atoms */
        const char *reason;
    } tallied;
};

#define REPLICA_ENTRIES_EACH(entry, parent) \
    LIST_EACH (entry, &(parent)->replicas, struct journal_entry, in_parent)

static void parent_destroy(void *value)
{
    struct journal_parent *parent = value;

    ATOMS_RELEASE(parent->uid, parent->tallied.queue, parent->tallied.reason);
    list_remove(&parent->uncounted);
    resources_clear(&parent->shown.request);
    resources_clear(&parent->shown.used);
    free(parent);
}

static void tally(struct journal *journal, const struct journal_parent *parent, int sign)
{
    tallies_count_shown(&journal->tallies, parent->tallied.queue, parent->tallied.state,
                        parent->tallied.reason, sign * parent->tallied.times);
}

static void outdate(struct journal *journal, struct journal_parent *parent)
{
    parent->is_stale = true;
    list_append(&journal->uncounted_parents, &parent->uncounted);
}

static bool comes_before(const struct journal_entry *entry, const struct journal_entry *other)
{
    return entry->ordinal != other->ordinal ? entry->ordinal < other->ordinal
                                            : entry->created_at < other->created_at;
}

static void join_parent(struct journal *journal, struct journal_entry *entry)
{
    char *key = xasprintf("%s.%s.%s", entry->kind, entry->namespace, entry->name);
    struct journal_parent *parent = strmap_get(&journal->parents, key);

    if (!parent) {
        parent = xcalloc(1, sizeof(*parent));
        parent->key = strmap_put(&journal->parents, key, parent);
        parent->uid = atom_get(key);
    }

    struct link *after = parent->replicas.last;

    while (after && comes_before(entry, LIST_ITEM(after, struct journal_entry, in_parent)))
        after = after->prev;
    list_insert(&parent->replicas, after, &entry->in_parent);
    entry->parent = parent;
    free(key);
}

void parents_note(struct journal *journal, struct journal_entry *entry,
                  const struct workload *workload)
{
    if (!workload->is_replica)
        return;
    entry->ordinal = workload->ordinal;
    if (!entry->parent)
        join_parent(journal, entry);
    if (workload->parent_uid)
        atom_replace(&entry->parent->uid, workload->parent_uid);
    outdate(journal, entry->parent);
}

void parents_remove(struct journal *journal, struct journal_entry *entry)
{
    struct journal_parent *parent = entry->parent;

    if (!parent)
        return;
    list_remove(&entry->in_parent);
    entry->parent = NULL;
    outdate(journal, parent);
    if (parent->replicas.len > 0)
        return;
    tally(journal, parent, -1);
    parent_destroy(strmap_remove(&journal->parents, parent->key));
}

void parents_forget(struct journal *journal)
{
    strmap_clear(&journal->parents, parent_destroy);
}

static int urgency_of(const struct journal_entry *entry)
{
    if (entry->state == STATE_WAITING)
        return 3;
    return entry->problem ? 2 : !entry_is_finished(entry);
}

static const struct journal_entry *speaker_for(const struct journal_parent *parent)
{
    const struct journal_entry *speaker =
        LIST_ITEM(parent->replicas.first, struct journal_entry, in_parent);

    REPLICA_ENTRIES_EACH (entry, parent) {
        if (urgency_of(entry) > urgency_of(speaker))
            speaker = entry;
    }
    return speaker;
}

/* Replicas that have ended count only once all have. */
static bool counts_with(const struct journal_entry *entry, const struct journal_entry *shown)
{
    return !entry_is_finished(entry) || entry_is_finished(shown);
}

static void add_replica(struct journal_entry *shown, const struct journal_entry *entry)
{
    resources_add(&shown->used, &entry->used);
    shown->created_at = MIN(shown->created_at, entry->created_at);
    if (!counts_with(entry, shown))
        return;
    resources_add(&shown->request, &entry->request);
    if (!entry_is_admitted(entry))
        return;
    if (!entry_is_admitted(shown) || entry->admitted_at < shown->admitted_at) {
        shown->admitted_at = entry->admitted_at;
        shown->past = entry->past;
    }
    if (shown->state != STATE_RUNNING)
        shown->state = entry->state;
}

static void add_up(struct journal_parent *parent)
{
    struct journal_entry *shown = &parent->shown;

    resources_clear(&shown->request);
    resources_clear(&shown->used);
    *shown = *speaker_for(parent);
    shown->request = shown->used = (struct resources){0};
    REPLICA_ENTRIES_EACH (entry, parent)
        add_replica(shown, entry);
    shown->gpus = resources_get(entry_is_admitted(shown) ? &shown->used : &shown->request,
                                RESOURCE_PHYSICAL_GPU);
    parent->is_stale = false;
}

void parents_count(struct journal *journal)
{
    LIST_EACH (parent, &journal->uncounted_parents, struct journal_parent, uncounted) {
        list_remove(&parent->uncounted);
        add_up(parent);
        tally(journal, parent, -1);
        parent->tallied.times = 1;
        parent->tallied.state = parent->shown.state;
        atom_replace(&parent->tallied.queue, parent->shown.queue);
        atom_replace(&parent->tallied.reason, parent->shown.reason);
        tally(journal, parent, 1);
    }
}

const struct journal_entry *entry_shown(const struct journal_entry *entry)
{
    if (!entry || !entry->parent)
        return entry;
    if (entry->parent->is_stale)
        add_up(entry->parent);
    return &entry->parent->shown;
}

const char *entry_shown_uid(const struct journal_entry *entry)
{
    return entry->parent ? entry->parent->uid : entry->uid;
}

/* Accepts NULL. */
static void count_last_run(const struct past_run *run, struct gang_status *status)
{
    if (run)
        status->attempt = run->attempt;
    if (!run || !run->roles.len)
        return;
    status->members = status->required = 0;
    VEC_EACH (role, &run->roles) {
        status->members += role->count;
        status->required += role->required;
    }
}

void entry_status(const struct sched *sched, const struct journal_entry *entry,
                  struct gang_status *status)
{
    sched_gang_status(sched, entry->uid, status);
    if (!entry->parent) {
        count_last_run(last_run_of(entry), status);
        return;
    }
    REPLICA_ENTRIES_EACH (other, entry->parent) {
        struct gang_status part;

        if (other->uid == entry->uid || !counts_with(other, entry) ||
            !sched_gang_status(sched, other->uid, &part))
            continue;
        status->members += part.members;
        status->required += part.required;
        status->seated += part.seated;
        status->arrived += part.arrived;
        status->bound += part.bound;
    }
}

struct role_views {
    VEC(struct role_view) roles;
    struct strmap places; /* by name, each role's place */
};

static void add_role(void *context, const struct role_view *role)
{
    struct role_views *views = context;
    size_t *place = strmap_get(&views->places, role->name);

    if (place) {
        struct role_view *all = &views->roles.items[*place];

        all->count += role->count;
        all->required = MAX(all->required, role->required);
        return;
    }
    strmap_put(&views->places, role->name, xmemdup(&views->roles.len, sizeof(size_t)));
    VEC_PUSH(&views->roles, *role);
}

void entry_each_role(const struct sched *sched, const struct journal_entry *entry,
                     void (*visit)(void *context, const struct role_view *role), void *context)
{
    const struct past_run *run = entry->parent ? NULL : last_run_of(entry);
    struct role_views views = {0};

    if (run && run->roles.len) {
        VEC_EACH (role, &run->roles)
            visit(context,
                  &(struct role_view){role->name, role->count, role->required, &role->request});
        return;
    }
    if (!entry->parent) {
        sched_each_role(sched, entry->uid, visit, context);
        return;
    }
    REPLICA_ENTRIES_EACH (other, entry->parent) {
        if (counts_with(other, entry))
            sched_each_role(sched, other->uid, add_role, &views);
    }
    VEC_EACH (role, &views.roles)
        visit(context, role);
    VEC_CLEAR(&views.roles);
    strmap_clear(&views.places, free);
}

/* Each replica numbers its members from 0, and here they follow on. */
struct numbering {
    struct strmap next; /* by role */
    seat_visitor *visit;
    void *context;
};

static void renumber(void *context, const struct seat_view *seat)
{
    struct numbering *numbering = context;
    struct seat_view shown = *seat;

    if (seat->role && seat->index != UINT32_MAX) {
        uint32_t *next = strmap_get(&numbering->next, seat->role);

        if (!next) {
            next = xcalloc(1, sizeof(*next));
            strmap_put(&numbering->next, seat->role, next);
        }
        shown.index = (*next)++;
    }
    numbering->visit(numbering->context, &shown);
}

void entry_each_member(const struct sched *sched, const struct journal_entry *entry,
                       seat_visitor *visit, void *context)
{
    struct numbering numbering = {.visit = visit, .context = context};

    if (!entry->parent) {
        sched_each_member(sched, entry->uid, visit, context);
        return;
    }
    REPLICA_ENTRIES_EACH (other, entry->parent)
        sched_each_member(sched, other->uid, renumber, &numbering);
    strmap_clear(&numbering.next, free);
}
