#include "cluster/attach.h"

#include "base/text.h"

struct attached {
    const char *driver; /* NULL if none counts it */
    const char *id;     /* equal for one volume; NULL for one that no other pod can have */
};

const struct claim *mount_claim(const struct storage *storage, const struct mount *mount)
{
    const struct claim *claim = storage_get(storage, STORAGE_CLAIM, mount->claim);

    return claim ? claim : mount->template;
}

/* A claim with no volume yet counts against its class's provisioner. */
static struct attached attached_by(const struct storage *storage, const struct mount *mount)
{
    const struct claim *claim = mount_claim(storage, mount);

    if (!claim)
        return (struct attached){mount->driver, mount->disk};

    const struct volume *volume = storage_get(storage, STORAGE_VOLUME, claim->volume);

    if (volume)
        return (struct attached){volume->driver, volume->handle};

    const struct storage_class *class =
        storage_get(storage, STORAGE_CLASS, storage_class_of(storage, claim));

    return (struct attached){class ? class->provisioner : NULL, mount->claim};
}

bool attach_matters(const struct storage *storage, const struct pod_shape *shape)
{
    VEC_EACH (mount, &shape->mounts) {
        if (mount->disk || strmap_get(&storage->limited, attached_by(storage, mount).driver))
            return true;
    }
    return false;
}

struct tally {
    const char *driver;
    struct strmap ids;
    int64_t count;
};

static void count_volume(struct tally *tally, struct attached volume)
{
    if (!text_equal(volume.driver, tally->driver) || strmap_get(&tally->ids, volume.id))
        return;
    if (volume.id)
        strmap_put(&tally->ids, volume.id, (void *)volume.id);
    tally->count++;
}

static void count_shape(struct tally *tally, const struct storage *storage,
                        const struct pod_shape *shape)
{
    VEC_EACH (mount, &shape->mounts)
        count_volume(tally, attached_by(storage, mount));
}

/* Volumes that no pod has any more count until they are detached. */
static void count_attachments(struct tally *tally, const struct storage *storage,
                              const struct node *node)
{
    const struct list *attachments = strmap_get(&storage->attachments, node->spec.name);

    if (!attachments)
        return;
    LIST_EACH (attachment, attachments, struct attachment, filed) {
        const struct volume *volume = storage_get(storage, STORAGE_VOLUME, attachment->volume);

        if (volume)
            count_volume(tally, (struct attached){volume->driver, volume->handle});
    }
}

static struct tally count_pods(const struct storage *storage, const struct node *node,
                               const char *driver)
{
    struct tally tally = {.driver = driver};

    VEC_EACH (booking, &node->bookings)
        count_shape(&tally, storage, (*booking)->shape);
    return tally;
}

/* Like kube-scheduler, this takes a volume for new even if it is still attached there. */
static bool passes_limit(const struct storage *storage, const struct pod_shape *shape,
                         const struct node *node, const struct node_driver *driver)
{
    struct tally now = count_pods(storage, node, driver->name);
    struct tally with_pod = count_pods(storage, node, driver->name);

    count_shape(&with_pod, storage, shape);

    int64_t added = with_pod.count - now.count;

    count_attachments(&now, storage, node);
    strmap_clear(&now.ids, NULL);
    strmap_clear(&with_pod.ids, NULL);
    return added > 0 && now.count + added > driver->most_volumes;
}

static bool disk_is_taken(const struct mount *mount, const struct node *node)
{
    VEC_EACH (booking, &node->bookings) {
        VEC_EACH (other, &(*booking)->shape->mounts) {
            if (other->disk == mount->disk && !(mount->may_share && other->may_share))
                return true;
        }
    }
    return false;
}

enum refusal attach_check(const struct storage *storage, const struct pod_shape *shape,
                          const struct node *node, const char **culprit)
{
    VEC_EACH (mount, &shape->mounts) {
        const struct node_driver *driver =
            storage_node_driver(storage, node->spec.name, attached_by(storage, mount).driver);
        enum refusal refusal = REFUSAL_NONE;

        if (mount->disk && disk_is_taken(mount, node))
            refusal = REFUSAL_DISK_IN_USE;
        else if (driver && driver->most_volumes < INT64_MAX &&
                 passes_limit(storage, shape, node, driver))
            refusal = REFUSAL_ATTACH_LIMIT;
        if (refusal) {
            *culprit = mount->name;
            return refusal;
        }
    }
    return REFUSAL_NONE;
}
