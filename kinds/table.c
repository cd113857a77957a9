#include "kinds/table.h"

#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "kinds/kubeflow/spec.h"
#include "workload/job_mark.h"
#include "workload/outline.h"
#include "workload/routing.h"
#include "workload/scope.h"

#define POINT_AT(name) &(name),
const struct kind *const kind_table[] = {KIND_TABLE(POINT_AT) NULL};

static const struct kind *find(const char *group, size_t group_len, const char *name)
{
    KINDS_EACH (kind) {
        if (kind->versions[0] && text_equal(name, kind->name) && strlen(kind->group) == group_len &&
            strncmp(group, kind->group, group_len) == 0)
            return kind;
    }
    return NULL;
}

const struct kind *kind_find(const char *group, const char *name)
{
    return find(group, strlen(group), name);
}

const struct kind *kind_of(json_object *object)
{
    const char *version = json_text_or_empty(object, "apiVersion");

    return find(version, strchr(version, '/') ? strcspn(version, "/") : 0,
                json_text(object, "kind"));
}

static bool starts_with_word(const char *text, const char *word)
{
    return strcspn(text, ".") == strlen(word) && strncasecmp(text, word, strlen(word)) == 0;
}

const struct kind *kind_named(const char *text)
{
    const char *dot = strchr(text, '.');

    KINDS_EACH (kind) {
        /* As for kubectl, a version may come before the group, or the group be cut short. */
        bool in_group = !dot || text_starts_with(kind->group, dot + 1) ||
                        (*kind->group && text_ends_with(dot, kind->group));

        if (in_group &&
            (starts_with_word(text, kind->name) || starts_with_word(text, kind->plural)))
            return kind;
    }
    return NULL;
}

bool job_is_child(json_object *job)
{
    const struct kind *parent = kind_of(controller_ref(job));

    return parent && (parent->owns_job_pod || job_is_part(job));
}

bool job_is_gated_launch(const struct scope *scope, const struct kind *kind, json_object *job)
{
    if (scope_mode(scope, kind) != KIND_ADMIT_ONLY)
        return false;
    if (kind->recipe)
        return !job_other_manager(job);
    if ((kind->is_queueable && !kind->is_queueable(job)) ||
        (kind->part.kind && scope_mode(scope, kind->part.kind) == KIND_OFF))
        return false;
    return names_a_queue(job) && !job_is_child(job) &&
           !json_text_is(job, "spec.managedBy", MULTIKUEUE_MANAGER);
}

static bool read_marked_owner(json_object *pod, struct pod_owner *owner)
{
    const char *mark = job_mark_of(pod);

    KINDS_EACH (kind) {
        const char *name = kind_has_marks(kind) ? job_mark_name(mark, kind->name) : NULL;
        const char *set = name ? kind->set_of_pod(pod, name) : NULL;

        if (set) {
            *owner = (struct pod_owner){.kind = kind, .name = name, .set = set, .mark = mark};
            return true;
        }
    }
    return false;
}

bool pod_owner_read(json_object *pod, struct pod_owner *owner)
{
    json_object *ref = controller_ref(pod);
    const struct kind *direct = kind_of(ref);

    *owner = (struct pod_owner){0};
    if (annotation_of(pod, STANDALONE_KEY))
        return false;
    if (read_marked_owner(pod, owner))
        return true;
    if (!kind_is_job(direct))
        return false;
    KINDS_EACH (kind) {
        if (direct == &batch_job_kind && kind->owns_job_pod && kind->owns_job_pod(pod, owner)) {
            owner->kind = kind;
            return true;
        }
    }

    const char *set = label_of(pod, direct->pod_labels.role);

    *owner = (struct pod_owner){direct, json_text_or_empty(ref, "name"), json_text(ref, "uid"),
                                set ? set : label_of(pod, direct->pod_labels.role_again), NULL};
    return true;
}
