#include "launch/look_up.h"

#include "base/atom.h"
#include "kinds/table.h"
#include "kube/driver.h"

struct look_up {
    struct driver *driver;
    const char *uid; /* of the gang that waits; an atom, like the next */
    const char *job; /* "tfjob/prepare" */
};

static void look_up_destroy(void *context)
{
    struct look_up *look_up = context;

    ATOMS_RELEASE(look_up->uid, look_up->job);
    free(look_up);
}

static void on_listed(void *context, struct kube_reply *reply)
{
    const struct look_up *look_up = context;
    json_object *list = reply->ok ? kube_reply_json(reply) : NULL;

    if (list)
        sched_looked_up(
            driver_change(look_up->driver), look_up->uid, look_up->job,
            !json_find(json_array(list, "items"), "metadata.name", strchr(look_up->job, '/') + 1));
}

/* The collection that a job of this name would be in, which the caller frees. NULL for a pod group,
 * which needs no object of its name. */
static char *collection_of(const struct launch_shared *shared, const struct action *action)
{
    char *text = xasprintf("%.*s", (int)strcspn(action->text, "/"), action->text);
    const struct kind *kind = kind_named(text);
    const char *version = kind_is_job(kind) ? workload_watch_version(shared->watch, kind) : NULL;

    free(text);
    if (kind == &pod_kind)
        version = kind->versions[0];
    return version ? kind_path(kind, version, action->namespace, NULL) : NULL;
}

/* It lists, since muster has no right to get most kinds. */
static void on_action(void *context, const struct action *action)
{
    struct launch_shared *shared = context;
    char *path = collection_of(shared, action);

    if (!path) {
        sched_looked_up(driver_change(shared->link.driver), action->uid, action->text, false);
        return;
    }

    const struct look_up look_up = {shared->link.driver, atom_get(action->uid),
                                    atom_get(action->text)};
    const struct kube_request request = {.priority = KUBE_PRIORITY_STATUS,
                                         .done = on_listed,
                                         .context = xmemdup(&look_up, sizeof(look_up)),
                                         .release = look_up_destroy,
                                         .owner = &shared->look_ups};

    kube_send(shared->link.client, &request, "%s?fieldSelector=metadata.name%%3D%s", path,
              strchr(action->text, '/') + 1);
    free(path);
}

void look_ups_start(struct launch_shared *shared)
{
    driver_on_look_up(shared->link.driver, on_action, shared);
}
