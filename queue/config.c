/* config.c - makes, copies, searches and frees the structs of a queue file. config/ reads and
 * checks the YAML. */
#include "queue/config.h"

#include <ctype.h>
#include <strings.h>

#include "base/duration.h"
#include "base/error.h"
#include "base/text.h"

struct queue_policy queue_policy_default(void)
{
    return (struct queue_policy){
        .sort_by_priority = true,
        .weight = 1,
        .half_life = DEFAULT_HALF_LIFE,
        .priority_max = INT32_MAX,
        .max_grace = 10 * MINUTE_MS,
        .preemption_delay = 30 * SECOND_MS,
        .quota_preemption_delay = TIME_NEVER,
        .reservation_delay = 5 * MINUTE_MS,
        .autoscale_delay = 30 * SECOND_MS,
    };
}

struct queue_policy queue_policy_inherit(const struct queue_policy *parent)
{
    struct queue_policy child = *parent;

    child.priority_offset = 0;
    child.priority_fence = false;
    child.weight = 1;
    child.has_budget = false;
    if (child.preemption == QUEUE_PREEMPTION_FENCE)
        child.preemption = QUEUE_PREEMPTION_DEFAULT;
    return child;
}

void queue_settings_put(struct queue_settings *settings, const char *key, const char *value)
{
    char *copy = xstrdup(value);

    VEC_EACH (property, &settings->properties) {
        if (strcmp(property->key, key) == 0) {
            free(property->value);
            property->value = copy;
            return;
        }
    }
    VEC_PUSH(&settings->properties, (struct queue_property){xstrdup(key), copy});
}

void queue_settings_clear(struct queue_settings *settings)
{
    resources_clear(&settings->guaranteed);
    resources_clear(&settings->max);
    VEC_EACH (property, &settings->properties) {
        free(property->key);
        free(property->value);
    }
    VEC_CLEAR(&settings->properties);
}

void queue_settings_copy(struct queue_settings *to, const struct queue_settings *from)
{
    queue_settings_clear(to);
    resources_copy(&to->guaranteed, &from->guaranteed);
    resources_copy(&to->max, &from->max);
    to->max_applications = from->max_applications;
    to->policy = from->policy;
    VEC_EACH (property, &from->properties)
        queue_settings_put(to, property->key, property->value);
}

static bool is_name_character(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
           (c && strchr("_:#/@-", c));
}

/* Where the valid name that `text` starts with ends, or NULL. */
static const char *skip_name(const char *text)
{
    size_t len = 0;

    while (is_name_character(text[len]))
        len++;
    return len > 0 && len <= QUEUE_NAME_MAX ? text + len : NULL;
}

bool queue_name_is_valid(const char *name)
{
    const char *end = skip_name(name);

    return end && !*end;
}

bool queue_path_check(const char *path, struct error *err)
{
    const char *end = skip_name(path);
    int depth = 1;

    for (; end && *end == '.'; depth++)
        end = skip_name(end + 1);
    if (!end || *end) {
        return error_set(err, "\"%.*s\" is not a queue: each name needs " QUEUE_NAME_RULE,
                         (int)text_cut(path, 200), path);
    }
    return depth <= QUEUE_DEPTH_MAX ||
           error_set(err, "\"%.200s\" is deeper than %d levels", path, QUEUE_DEPTH_MAX);
}

static struct queue_spec *spec_create(struct queue_spec *parent, const char *name)
{
    struct queue_spec *spec = xcalloc(1, sizeof(*spec));

    spec->name = xstrdup(name);
    for (char *c = spec->name; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    spec->path = parent ? xasprintf("%s.%s", parent->path, spec->name) : xstrdup(spec->name);
    spec->parent = parent;
    spec->settings.policy =
        parent ? queue_policy_inherit(&parent->settings.policy) : queue_policy_default();
    spec->child_template.policy = spec->settings.policy;
    return spec;
}

struct queue_spec *queue_spec_add_child(struct queue_spec *parent, const char *name)
{
    struct queue_spec *child = spec_create(parent, name);

    parent->is_parent = true;
    child->index = parent->children.len;
    VEC_PUSH(&parent->children, child);
    strmap_put(&parent->by_name, child->name, child);
    return child;
}

const struct queue_spec *queue_spec_next(const struct queue_spec *spec)
{
    if (spec->children.len > 0)
        return spec->children.items[0];
    for (; spec->parent; spec = spec->parent) {
        if (spec->index + 1 < spec->parent->children.len)
            return spec->parent->children.items[spec->index + 1];
    }
    return NULL;
}

const struct queue_limit *queue_spec_limit(const struct queue_spec *spec, bool is_group,
                                           const char *name)
{
    VEC_EACH (limit, &spec->limits) {
        if (names_has(is_group ? &limit->groups : &limit->users, name))
            return limit;
    }
    return NULL;
}

static void spec_destroy(struct queue_spec *spec)
{
    VEC_EACH (child, &spec->children)
        spec_destroy(*child);
    VEC_CLEAR(&spec->children);
    strmap_clear(&spec->by_name, NULL);
    VEC_EACH (limit, &spec->limits) {
        free(limit->description);
        names_clear(&limit->users);
        names_clear(&limit->groups);
        resources_clear(&limit->max);
    }
    VEC_CLEAR(&spec->limits);
    VEC_EACH (alias, &spec->aliases) {
        free(alias->namespace);
        free(alias->name);
    }
    VEC_CLEAR(&spec->aliases);
    queue_settings_clear(&spec->settings);
    queue_settings_clear(&spec->child_template);
    acl_clear(&spec->submit_acl);
    acl_clear(&spec->admin_acl);
    free(spec->name);
    free(spec->path);
    free(spec);
}

static void spec_copy(struct queue_spec *to, const struct queue_spec *from)
{
    to->line = from->line;
    to->is_parent = from->is_parent;
    to->has_child_template = from->has_child_template;
    queue_settings_copy(&to->settings, &from->settings);
    queue_settings_copy(&to->child_template, &from->child_template);
    acl_copy(&to->submit_acl, &from->submit_acl);
    acl_copy(&to->admin_acl, &from->admin_acl);
    VEC_EACH (limit, &from->limits) {
        struct queue_limit *copy = VEC_ADD(&to->limits);

        copy->description = xstrdup(limit->description);
        names_copy(&copy->users, &limit->users);
        names_copy(&copy->groups, &limit->groups);
        resources_copy(&copy->max, &limit->max);
        copy->max_applications = limit->max_applications;
    }
    VEC_EACH (alias, &from->aliases) {
        VEC_PUSH(&to->aliases,
                 (struct queue_alias){xstrdup(alias->namespace), xstrdup(alias->name)});
    }
    VEC_EACH (child, &from->children)
        spec_copy(queue_spec_add_child(to, (*child)->name), *child);
}

static struct placement_rule *rule_copy(const struct placement_rule *rule)
{
    struct placement_rule *copy = xcalloc(1, sizeof(*copy));

    copy->kind = rule->kind;
    copy->value = xstrdup(rule->value);
    copy->create = rule->create;
    copy->filter.deny = rule->filter.deny;
    names_copy(&copy->filter.users, &rule->filter.users);
    names_copy(&copy->filter.groups, &rule->filter.groups);
    copy->parent = rule->parent ? rule_copy(rule->parent) : NULL;
    return copy;
}

static void rule_destroy(struct placement_rule *rule)
{
    if (rule->parent)
        rule_destroy(rule->parent);
    free(rule->value);
    names_clear(&rule->filter.users);
    names_clear(&rule->filter.groups);
    free(rule);
}

struct queue_config *queue_config_create(void)
{
    struct queue_config *config = xcalloc(1, sizeof(*config));

    config->root = spec_create(NULL, "root");
    config->root->is_parent = true;
    config->preemption_enabled = true;
    return config;
}

struct queue_config *queue_config_create_default(void)
{
    static const struct placement_rule rules[] = {
        {.kind = PLACEMENT_RULE_PROVIDED, .create = true},
        {.kind = PLACEMENT_RULE_TAG, .value = "namespace", .create = true},
    };
    struct queue_config *config = queue_config_create();

    config->is_default = true;
    config->root->submit_acl.everyone = true;
    for (size_t i = 0; i < ARRAY_LEN(rules); i++)
        VEC_PUSH(&config->rules, rule_copy(&rules[i]));
    return config;
}

struct queue_config *queue_config_copy(const struct queue_config *config)
{
    struct queue_config *copy = queue_config_create();

    spec_copy(copy->root, config->root);
    VEC_EACH (rule, &config->rules)
        VEC_PUSH(&copy->rules, rule_copy(*rule));
    copy->is_default = config->is_default;
    copy->preemption_enabled = config->preemption_enabled;
    copy->quota_preemption_enabled = config->quota_preemption_enabled;
    copy->node_sort = config->node_sort;
    VEC_EACH (weight, &config->node_sort_weights)
        VEC_PUSH(&copy->node_sort_weights, *weight);
    names_copy(&copy->topology_levels, &config->topology_levels);
    VEC_EACH (window, &config->windows)
        window_copy(VEC_ADD(&copy->windows), window);
    return copy;
}

void queue_config_destroy(struct queue_config *config)
{
    if (!config)
        return;
    spec_destroy(config->root);
    VEC_EACH (rule, &config->rules)
        rule_destroy(*rule);
    VEC_CLEAR(&config->rules);
    VEC_CLEAR(&config->node_sort_weights);
    names_clear(&config->topology_levels);
    VEC_EACH (window, &config->windows)
        window_clear(window);
    VEC_CLEAR(&config->windows);
    free(config);
}

/* The child whose name is the first `len` characters, in any case, or NULL. */
static const struct queue_spec *child_named(const struct queue_spec *spec, const char *text,
                                            size_t len)
{
    char name[QUEUE_NAME_MAX + 1];

    if (len > QUEUE_NAME_MAX)
        return NULL;
    for (size_t i = 0; i < len; i++)
        name[i] = (char)tolower((unsigned char)text[i]);
    name[len] = '\0';
    return strmap_get(&spec->by_name, name);
}

const struct queue_spec *queue_config_nearest(const struct queue_config *config, const char *path)
{
    const struct queue_spec *spec = config->root;

    if (strncasecmp(path, "root.", strlen("root.")) != 0)
        return spec;
    for (const char *dot = path + strlen("root"); *dot;) {
        const char *end = strchrnul(dot + 1, '.');
        const struct queue_spec *child = child_named(spec, dot + 1, (size_t)(end - dot - 1));

        if (!child)
            break;
        spec = child;
        dot = end;
    }
    return spec;
}

const struct queue_spec *queue_config_find(const struct queue_config *config, const char *path)
{
    const struct queue_spec *spec = queue_config_nearest(config, path);

    return strcasecmp(spec->path, path) == 0 ? spec : NULL;
}

const char *placement_rule_kind_name(enum placement_rule_kind kind)
{
    static const char *const names[] = {"provided", "user", "fixed", "tag"};

    return names[kind];
}

const char *node_sort_name(enum node_sort sort)
{
    static const char *const names[] = {"fragmentation", "binpacking", "fair"};

    return names[sort];
}

static bool gives_claim(const struct queue_settings *settings)
{
    return settings->guaranteed.len || settings->policy.preempt_within_queue;
}

bool queue_config_has_claims(const struct queue_config *config)
{
    for (const struct queue_spec *spec = config->root; spec; spec = queue_spec_next(spec)) {
        if (gives_claim(&spec->settings) || gives_claim(&spec->child_template))
            return true;
    }
    return false;
}
