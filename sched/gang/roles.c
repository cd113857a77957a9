/* roles.c - replaces a gang's roles as a whole. A member that is in both the old and the new keeps
 * its pod and, if its request is the same, its seat. */
#include "sched/gang/roles.h"

#include "base/atom.h"
#include "base/text.h"
#include "gpu/claimed.h"
#include "sched/gang/member.h"
#include "sched/gang/notices.h"

static bool role_matches(const struct role *role, const struct role_spec *spec)
{
    return text_equal(role->name, spec->name) && role->first == spec->first &&
           role->count == spec->count && role->required == MIN(spec->required, spec->count) &&
           role->stage == spec->stage && (!spec->shape || role->shape == spec->shape) &&
           labels_equal(&role->labels, spec->labels ? spec->labels : &no_labels) &&
           wishes_equal(&role->wishes, &spec->wishes);
}

bool roles_match(const struct gang *gang, const struct gang_spec *spec)
{
    size_t matched = 0;

    for (size_t i = 0; i < spec->role_count; i++) {
        if (!spec->roles[i].count)
            continue;
        if (matched == gang->roles.len ||
            !role_matches(&gang->roles.items[matched++], &spec->roles[i]))
            return false;
    }
    return matched == gang->roles.len;
}

static void role_init(struct role *role, const struct role_spec *spec, const struct gang *old)
{
    const struct pod_shape *shape = spec->shape;

    VEC_EACH (earlier, &old->roles) {
        if (!shape && text_equal(earlier->name, spec->name))
            shape = earlier->shape;
        role->committed |= earlier->committed && earlier->stage == spec->stage;
    }
    role->name = atom_get(spec->name);
    role->first = spec->first;
    role->count = spec->count;
    role->required = MIN(spec->required, spec->count);
    role->stage = spec->stage;
    role->shape = shape_hold(shape);
    labels_copy(&role->labels, spec->labels ? spec->labels : &no_labels);
    wishes_copy(&role->wishes, &spec->wishes);
}

void roles_open(struct gang *gang)
{
    VEC_EACH (role, &gang->roles) {
        role->members = xcalloc(role->count, sizeof(*role->members));
        MEMBERS_EACH (member, role)
            member->role = role;
    }
}

void roles_close(struct sched *sched, struct gang *gang, const char *why)
{
    VEC_EACH (role, &gang->roles) {
        MEMBERS_EACH (member, role) {
            member_release(sched, member, NULL);
            if (member->pod)
                pod_unlink(sched, member->pod, why);
        }
        free(role->members);
        role->members = NULL;
        role->committed = false;
    }
}

void roles_clear(struct gang *gang)
{
    VEC_EACH (role, &gang->roles) {
        atom_release(role->name);
        shape_release(role->shape);
        labels_clear(&role->labels);
        wishes_clear(&role->wishes);
    }
    VEC_CLEAR(&gang->roles);
}

static void pass_on(struct sched *sched, struct gang *gang, struct member *from, struct member *to)
{
    const struct seat *seat = &from->seat;

    to->fate = seat->booking.shape ? FATE_LOST : from->fate;
    /* One that was beyond the minimum and has no room is no more missed than a new one. */
    to->has_joined = from->has_joined && (member_is_required(from) || member_seat(from));
    to->pod = from->pod;
    from->pod = NULL;
    if (to->pod)
        to->pod->member = to;
    if (seat->booking.shape && to->role->shape &&
        shapes_take_same_room(to->role->shape, seat->booking.shape))
        member_pass_seat(sched, gang, from, to);
}

void roles_replace(struct sched *sched, struct gang *gang, const struct gang_spec *spec)
{
    struct gang old = {.roles = gang->roles};

    VEC_EACH (role, &gang->roles)
        role_gather_seats(sched, gang, role);
    gang->roles = (__typeof__(gang->roles)){0};
    for (size_t i = 0; i < spec->role_count; i++) {
        if (spec->roles[i].count)
            role_init(VEC_ADD(&gang->roles), &spec->roles[i], &old);
    }
    gang->elastic = false;
    VEC_EACH (role, &gang->roles)
        gang->elastic |= role->required < role->count;
    if (gang_is_admitted(gang)) {
        roles_open(gang);
        gang_announce(sched, gang);
    }
    VEC_EACH (role, &old.roles) {
        MEMBERS_EACH (member, role) {
            uint32_t index = role->first + (uint32_t)(member - role->members);
            struct member *heir = member_find(gang, role->name, index);

            if (heir && !heir->pod && !member_seat(heir))
                pass_on(sched, gang, member, heir);
        }
    }
    roles_close(sched, &old, "its member has been scaled away");
    roles_clear(&old);
}

enum gpu_sharing role_sharing(const struct gang *gang, const struct role *role)
{
    static const enum gpu_sharing defaults[] = {
        [QUEUE_GPU_ANY] = GPU_SHARING_ANY,
        [QUEUE_GPU_EXCLUSIVE] = GPU_SHARING_EXCLUSIVE,
        [QUEUE_GPU_SHARED] = GPU_SHARING_SHARED,
    };

    return role->wishes.sharing ? role->wishes.sharing : defaults[gang_policy(gang)->gpu_sharing];
}

/* Claims can tie members together. The strings last as long as the process, or as the shape. */
static void add_ties(const struct gang *gang, const struct role *role, struct wishes *wishes)
{
    static const char *host;
    static const char *clique;

    if (!host) {
        host = atom_get("kubernetes.io/hostname");
        clique = atom_get(GPU_CLIQUE_LABEL);
    }
    if (gang->terms.keeps_to_clique && !wishes->required_topology &&
        gpu_claims_compute_domain(role->shape))
        wishes->required_topology = wishes->topology_group = clique;
    VEC_EACH (claim, &role->shape->claims->list) {
        if (claim->shared && claim->is_local && (gang->roles.len > 1 || role->count > 1) &&
            !wishes->required_topology) {
            wishes->required_topology = host;
            wishes->topology_group = claim->shared;
        }
    }
}

struct plan_role role_for_planner(const struct gang *gang, const struct role *role)
{
    struct plan_role planned = {role->shape, &role->labels, role->wishes, role->required, NULL, 0};

    planned.wishes.sharing = role_sharing(gang, role);
    if (planned.wishes.sharing == GPU_SHARING_ANY && gang->terms.gpus == GPUS_WHOLE_ONLY)
        planned.wishes.sharing = GPU_SHARING_EXCLUSIVE;
    if (role->shape && role->shape->claims)
        add_ties(gang, role, &planned.wishes);
    return planned;
}

bool gang_shares_claims(const struct gang *gang)
{
    VEC_EACH (role, &gang->roles) {
        if (shape_shares_claims(role->shape))
            return true;
    }
    return false;
}
