/* cancel.c - `muster cancel`: stops jobs by deleting them. */
#include "cmd/client/selection.h"
#include "cmd/commands.h"
#include "kinds/table.h"
#include "kube/decode/decode.h"

/* Deleting a controller's pods only has them made again, and the controller may have other work. */
static bool check_unowned(struct client *client, json_object *objects)
{
    JSON_EACH (each, objects) {
        json_object *owner = controller_ref(each.value);
        const struct kind *kind = kind_of(each.value);

        if (owner && !kind_is_job(kind) && !kind->replication)
            return client_fail(
                client, EXIT_FAILURE, "its %s %s would make it again; delete that with kubectl",
                json_text_or_empty(owner, "kind"), json_text_or_empty(owner, "name"));
    }
    return true;
}

static bool cancel(struct selection *selection, json_object *job, json_object *objects)
{
    if (selection_skips(selection, job, objects))
        return true;
    if (!check_unowned(&selection->client, objects))
        return false;
    JSON_EACH (each, objects) {
        if (!selection_delete(selection, each.value))
            return false;
    }
    selection_report(selection, job, job_has_ended(job) ? "deleted" : "cancelled");
    return true;
}

int cmd_cancel(int argc, char **argv)
{
    const struct usage usage = {
        .synopsis = "cancel [FLAGS] [[KIND/]NAME...]",
        .about = "Stops jobs, and deletes them with their pods and logs. Filters take your own\n"
                 "jobs, and leave those that have ended unless --state names them.",
        .examples = "  muster cancel mnist tfjob/resnet\n"
                    "  muster cancel --name 'sweep-*' --state waiting --dry-run\n"
                    "  muster cancel -A --queue root.research --all-users\n",
    };
    struct selection selection = {0};

    selection_start(&selection, &usage, "waiting,launching,running,suspended", argc, argv);
    /* Running jobs are listed first. They go last, so that their room starts none of the others. */
    selection_reverse(&selection);
    JSON_EACH (each, selection.jobs) {
        json_object *objects = selection_objects(&selection, each.value, PODS_ALL_OF_GROUPS);

        if (!objects || !cancel(&selection, each.value, objects))
            selection_report_failure(&selection, each.value);
        json_free(objects);
    }
    if (selection.jobs)
        lookup_warn_if_stored(&selection.client);
    return selection_finish(&selection);
}
