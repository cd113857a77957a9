/* submission.c - remembers where the placement rules led, for as long as the queue tree's epoch
 * stays the same. */
#include "sched/gang/submission.h"

#include "base/atom.h"
#include "base/key.h"

static struct submission *submission_create(struct sched *sched, const struct space *space,
                                            const struct gang_spec *spec, const char *key)
{
    struct submission *submission = xcalloc(1, sizeof(*submission));
    char *implied = xasprintf("system:serviceaccounts:%s", space->name);

    submission->space = space;
    submission->queue = atom_get(spec->queue);
    submission->kueue_name = spec->kueue_name;
    submission->user = atom_get(spec->user);
    for (size_t i = 0; i < spec->group_count; i++)
        VEC_PUSH(&submission->groups, atom_get(spec->groups[i]));
    VEC_PUSH(&submission->groups, atom_get(implied));
    free(implied);
    submission->key = strmap_put(&sched->submissions, key, submission);
    return submission;
}

struct submission *submission_get(struct sched *sched, const struct space *space,
                                  const struct gang_spec *spec)
{
    struct buffer *key = &sched->key;

    buffer_truncate(key, 0);
    key_add_pointer(key, space);
    key_add_text(key, spec->queue);
    key_add_number(key, spec->kueue_name);
    key_add_text(key, spec->user);
    for (size_t i = 0; i < spec->group_count; i++)
        key_add_text(key, spec->groups[i]);

    struct submission *submission = strmap_get(&sched->submissions, key->data);

    if (!submission)
        submission = submission_create(sched, space, spec, key->data);
    submission->holds++;
    return submission;
}

void submission_release(struct sched *sched, struct submission *submission)
{
    if (!submission || --submission->holds > 0)
        return;
    atom_release(submission->queue);
    atom_release(submission->user);
    atom_release(submission->detour);
    atoms_release(submission->groups.items, submission->groups.len);
    VEC_CLEAR(&submission->groups);
    strmap_remove(&sched->submissions, submission->key);
    free(submission);
}

struct submitter submission_submitter(const struct submission *submission)
{
    if (!submission)
        return (struct submitter){0};
    return (struct submitter){submission->user, submission->groups.items, submission->groups.len};
}

struct queue *submission_leaf(struct sched *sched, const struct submission *submission, bool as_is,
                              struct error *why)
{
    const struct placement_request request = {
        .queue = submission->queue,
        .is_kueue_name = submission->kueue_name,
        .namespace = submission->space->name,
        .parent_queue = submission->space->parent_queue,
        .quota = &submission->space->queue_limits,
        .submitter = submission_submitter(submission),
    };

    return queue_tree_place(sched->tree, &request, as_is, why);
}

struct account *submission_account(struct sched *sched, struct submission *submission, bool as_is,
                                   struct error *why)
{
    /* Read before placing, so that an answer which changes the tree is not used again. */
    uint64_t epoch = sched->tree->epoch;

    if (submission->account && submission->placed_in == epoch)
        return account_hold(submission->account);

    const struct submitter who = submission_submitter(submission);
    struct queue *leaf = submission_leaf(sched, submission, as_is, why);
    struct account *account = leaf ? account_get(sched->tree, leaf, &who) : NULL;

    if (!as_is) {
        submission->account = account;
        submission->placed_in = epoch;
        atom_replace(&submission->detour, leaf && why->text[0] ? why->text : NULL);
    }
    return account;
}
