/* scope.h - what muster is in charge of: which namespaces, which kinds, and whether stamps can be
 * trusted. Every replica keeps one, since each answers the webhook.
 *
 * The questions accept a NULL scope, which manages everything and trusts no stamp. */
#ifndef MUSTER_WORKLOAD_SCOPE_H
#define MUSTER_WORKLOAD_SCOPE_H

#include "net/loop.h"
#include "workload/stamp.h"

#define SCOPE_LABEL "muster/managed"

struct gang_spec;
struct kind;
struct kube_client;
struct scope;

enum kind_mode {
    KIND_MANAGED,    /* muster does all that it can for the kind */
    KIND_ADMIT_ONLY, /* another controller creates the pods once muster has admitted the job */
    KIND_OFF,
};

/* The strings must outlive the scope. */
struct scope_options {
    const char *selector; /* of namespaces; "*" for all; NULL to go by what else is running */
    const char *kinds;    /* "TFJob=admit-only,JobSet=off"; may be NULL */
    bool observe;         /* decide, and write nothing */
};

/* `kinds` are those that there are, and then NULL. The error names the flag. */
bool scope_options_check(const struct scope_options *options, const struct kind *const *kinds,
                         struct error *err);

/* `options` must have passed the check. `known` is called once the lists are in. */
struct scope *scope_create(struct kube_client *client, const struct scope_options *options,
                           const char *own_namespace, loop_callback *known, void *context);

/* Accepts NULL. */
void scope_destroy(struct scope *scope);

bool scope_is_known(const struct scope *scope);

/* Why some list or watch is failing, or NULL. */
const char *scope_problem(const struct scope *scope);

/* `changed` is called when an answer that scope_manages() or scope_vouch() gave may be wrong now,
 * or the selector is another. */
void scope_listen(struct scope *scope, loop_callback *changed, void *context);

bool scope_manages(struct scope *scope, const char *namespace);

/* Only a kind that has a recipe is ever KIND_MANAGED. */
enum kind_mode scope_mode(const struct scope *scope, const struct kind *kind);

/* From the namespaces' annotations: one's parent queue or NULL, and whether any has had a
 * guarantee. */
const char *scope_parent_queue(const struct scope *scope, const char *namespace);
bool scope_has_guarantees(const struct scope *scope);

bool scope_observes(const struct scope *scope);

/* The LabelSelector of the managed namespaces. Borrowed until the next loop turn. */
json_object *scope_selector(const struct scope *scope);

/* Gives the gang the stamp's user and groups, borrowed, if the admission policy has guarded the
 * object since it was created. */
void scope_vouch(const struct scope *scope, const struct stamp *stamp, struct gang_spec *gang);

#endif
