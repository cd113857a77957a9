#include "cluster/mounts.h"

#include "cluster/attach.h"
#include "cluster/binder.h"

struct mounts {
    const struct storage *storage;
    const struct pod_shape *shape;
    bool binds;        /* some claim waits for its first pod */
    bool is_exclusive; /* some claim is for one pod only */
    bool attaches;
    bool has_reach; /* some bound volume does not reach every node */
    struct binder binder;

    /* What holds on every node. */
    enum refusal refusal;
    const char *culprit;
};

static void refuse(struct mounts *view, enum refusal refusal, const struct mount *mount)
{
    if (view->refusal)
        return;
    view->refusal = refusal;
    view->culprit = mount->name;
}

/* A template of a class that binds at once gets its volume after the pod is made, wherever that
 * may be. */
static bool is_foreseeable(const struct storage *storage, const struct mount *mount)
{
    const struct claim *claim = mount_claim(storage, mount);

    if (!claim)
        return mount->disk != NULL;
    return !claim->is_unusable && (claim == mount->template || storage_volume_of(storage, claim) ||
                                   claim_waits_for_pod(storage, claim));
}

static bool is_for_one_pod(const struct storage *storage, const struct mount *mount)
{
    const struct claim *claim = storage_get(storage, STORAGE_CLAIM, mount->claim);

    return claim && (claim->terms.access & ACCESS_ONE_POD);
}

struct mounts *mounts_create(const struct cluster *cluster, const struct pod_shape *shape)
{
    const struct storage *storage = &cluster->storage;
    struct mounts view = {storage, shape, .attaches = attach_matters(storage, shape),
                          .binder.storage = storage};

    VEC_EACH (mount, &shape->mounts) {
        const struct volume *volume = storage_volume_of(storage, mount_claim(storage, mount));

        view.has_reach |= volume && volume->reach.len;
        view.binds |= claim_waits_for_pod(storage, mount_claim(storage, mount));
        view.is_exclusive |= is_for_one_pod(storage, mount);
        if (!is_foreseeable(storage, mount))
            refuse(&view, REFUSAL_CLAIM_UNBOUND, mount);
    }

    if (!view.binds && !view.is_exclusive)
        return view.attaches || view.refusal || view.has_reach ? xmemdup(&view, sizeof(view))
                                                               : NULL;
    LIST_EACH (booking, &cluster->mounters, struct booking, on_mounter)
        mounts_note(&view, booking);
    return xmemdup(&view, sizeof(view));
}

static void note_exclusive_claims(struct mounts *view, const struct pod_shape *other)
{
    VEC_EACH (own, &view->shape->mounts) {
        VEC_EACH (mount, &other->mounts) {
            if (own->claim == mount->claim && is_for_one_pod(view->storage, own))
                refuse(view, REFUSAL_CLAIM_IN_USE, own);
        }
    }
}

void mounts_note(struct mounts *mounts, const struct booking *booking)
{
    if (mounts && mounts->is_exclusive)
        note_exclusive_claims(mounts, booking->shape);
    if (mounts && mounts->binds)
        binder_take(&mounts->binder, booking->shape, booking->node);
}

enum refusal mounts_check(struct mounts *mounts, const struct node *node, const char **culprit)
{
    if (!mounts)
        return REFUSAL_NONE;
    if (mounts->refusal) {
        *culprit = mounts->culprit;
        return mounts->refusal;
    }

    if (mounts->has_reach && (*culprit = mounts_out_of_reach(mounts->storage, mounts->shape, node)))
        return REFUSAL_VOLUME;

    const struct mount *lacking =
        mounts->binds ? binder_try(&mounts->binder, mounts->shape, node) : NULL;

    if (lacking) {
        *culprit = lacking->name;
        return REFUSAL_NO_VOLUME;
    }
    return mounts->attaches ? attach_check(mounts->storage, mounts->shape, node, culprit)
                            : REFUSAL_NONE;
}

void mounts_hope_for_reach(struct mounts *mounts)
{
    if (mounts)
        mounts->binder.hopes_for_reach = true;
}

void mounts_destroy(struct mounts *mounts)
{
    if (mounts)
        binder_clear(&mounts->binder);
    free(mounts);
}

void mounts_add_rules(const struct storage *storage, struct pod_shape *draft)
{
    VEC_EACH (mount, &draft->mounts) {
        const struct claim *claim = mount_claim(storage, mount);
        const struct volume *volume = storage_volume_of(storage, claim);
        const struct storage_class *class =
            claim && claim == mount->template
                ? storage_get(storage, STORAGE_CLASS, storage_class_of(storage, claim))
                : NULL;

        for (size_t i = 0; volume && i < volume->reach.len; i++)
            node_choice_copy(VEC_ADD(&draft->rules.volumes), &volume->reach.items[i]);
        /* All that is known of a volume that will be made without regard to its pod. */
        if (class && !class->waits_for_pod && class->allowed.len)
            node_choice_copy(VEC_ADD(&draft->rules.volumes), &class->allowed);
    }
}

const char *mounts_out_of_reach(const struct storage *storage, const struct pod_shape *shape,
                                const struct node *node)
{
    VEC_EACH (mount, &shape->mounts) {
        const struct volume *volume = storage_volume_of(storage, mount_claim(storage, mount));

        if (volume && !volume_reaches(volume, node))
            return mount->name;
    }
    return NULL;
}
