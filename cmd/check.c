/* check.c - `muster check`: validates a queue file and shows how it was read. */
#include <inttypes.h>
#include <stdio.h>

#include "base/buffer.h"
#include "base/duration.h"
#include "base/error.h"
#include "base/instant.h"
#include "base/text.h"
#include "cmd/commands.h"
#include "cmd/flags.h"
#include "config/queues.h"

/* Starts the next of a line's parts. */
static void add_part(struct buffer *line, const char *label)
{
    buffer_printf(line, "%s%s", line->len > 0 ? "; " : "", label);
}

static void add_resources(struct buffer *line, const char *label, const struct resources *set)
{
    if (set->len == 0)
        return;
    add_part(line, label);
    resources_format(line, set);
}

static void add_applications(struct buffer *line, int64_t most)
{
    if (most == 0)
        return;
    add_part(line, "");
    buffer_printf(line, "maxapplications %" PRId64, most);
}

static void add_names(struct buffer *line, const char *label, const struct names *names)
{
    for (size_t i = 0; i < names->len; i++) {
        if (i == 0)
            add_part(line, label);
        buffer_printf(line, "%s%s", i > 0 ? ", " : "", names->items[i]);
    }
}

static void add_duration(struct buffer *line, int64_t ms)
{
    if (ms == 0 || ms == TIME_NEVER)
        buffer_puts(line, "off");
    else
        duration_format(line, ms);
}

/* Tools that rewrite YAML spell these values in other ways, so they are shown as they were read. */
static void add_value(struct buffer *line, const struct queue_policy *policy, const char *key,
                      const char *text)
{
    if (text_equal(key, "fairshare.half-life"))
        add_duration(line, policy->half_life);
    else if (text_equal(key, "runtime.default"))
        add_duration(line, policy->runtime_default);
    else if (text_equal(key, "runtime.max"))
        add_duration(line, policy->runtime_max);
    else if (text_equal(key, "budget.gpu-hours"))
        buffer_printf(line, "%.12g", policy->budget / HOUR_MS);
    else if (text_equal(key, "budget.period"))
        buffer_puts(line, period_names[policy->budget_period]);
    else
        buffer_puts(line, text);
}

static int compare_keys(const void *a, const void *b)
{
    return strcmp(((const struct queue_property *)a)->key, ((const struct queue_property *)b)->key);
}

/* Such tools change their order too. */
static void add_properties(struct buffer *line, const struct queue_settings *settings)
{
    VEC(struct queue_property) sorted = {0};

    VEC_EACH (property, &settings->properties)
        VEC_PUSH(&sorted, *property);
    VEC_SORT(&sorted, compare_keys);
    VEC_EACH (property, &sorted) {
        add_part(line, property->key);
        buffer_puts(line, "=");
        add_value(line, &settings->policy, property->key, property->value);
    }
    VEC_CLEAR(&sorted);
}

static void add_settings(struct buffer *line, const struct queue_settings *settings)
{
    add_resources(line, "guaranteed ", &settings->guaranteed);
    add_resources(line, "max ", &settings->max);
    add_applications(line, settings->max_applications);
    add_properties(line, settings);
}

/* Prints and empties `line`. Without a label, it prints nothing if the line is empty. */
static void print_line(const char *indent, const char *label, struct buffer *line)
{
    struct buffer safe = {0};

    buffer_puts_visible(&safe, buffer_text(line));
    if (!*indent || line->len > 0)
        printf("%s%s%s%s\n", indent, label, line->len > 0 ? ": " : "", buffer_text(&safe));
    buffer_clear(&safe);
    buffer_clear(line);
}

static void print_acl(const char *label, const struct acl *acl)
{
    struct buffer line = {0};

    if (acl->everyone) {
        buffer_puts(&line, "everyone");
    } else {
        add_names(&line, "users ", &acl->users);
        add_names(&line, "groups ", &acl->groups);
    }
    print_line("    ", label, &line);
}

static void print_queue(const struct queue_spec *spec)
{
    struct buffer line = {0};

    add_settings(&line, &spec->settings);
    print_line("", spec->path, &line);
    print_acl("submit", &spec->submit_acl);
    print_acl("admin", &spec->admin_acl);
    VEC_EACH (alias, &spec->aliases)
        buffer_printf(&line, "%s%s/%s", line.len > 0 ? ", " : "", alias->namespace, alias->name);
    print_line("    ", "aliases", &line);
    VEC_EACH (limit, &spec->limits) {
        add_names(&line, "users ", &limit->users);
        add_names(&line, "groups ", &limit->groups);
        add_resources(&line, "max ", &limit->max);
        add_applications(&line, limit->max_applications);
        print_line("    ", "limit", &line);
    }
    if (spec->is_parent && spec->has_child_template)
        add_settings(&line, &spec->child_template);
    print_line("    ", "created leaves", &line);
}

static void print_rule(const struct placement_rule *rule)
{
    struct buffer line = {0};

    for (const char *joint = ""; rule; rule = rule->parent, joint = "under ") {
        add_part(&line, joint);
        buffer_printf(&line, "%s%s%s%s", placement_rule_kind_name(rule->kind),
                      rule->value ? " " : "", rule->value ? rule->value : "",
                      rule->create ? " (create)" : "");
        add_names(&line, rule->filter.deny ? "not users " : "users ", &rule->filter.users);
        add_names(&line, rule->filter.deny ? "not groups " : "groups ", &rule->filter.groups);
    }
    print_line("", "placement rule", &line);
}

static void print_window(const struct window *window)
{
    struct buffer line = {0};
    char *label = xasprintf("window %s", window->name);

    instant_format(&line, window->start);
    buffer_puts(&line, " to ");
    instant_format(&line, window->end);
    if (window->every) {
        add_part(&line, "every ");
        duration_format(&line, window->every);
    }
    add_part(&line, window->nodes.len ? "nodes with " : "all nodes");
    VEC_EACH (rule, &window->nodes)
        buffer_printf(&line, "%s%s=%s", rule == window->nodes.items ? "" : ",", rule->key,
                      rule->values.items[0]);
    add_part(&line, "for ");
    window_describe_use(&line, window);
    print_line("", label, &line);
    free(label);
}

static void print_config(const struct queue_config *config)
{
    for (const struct queue_spec *spec = config->root; spec; spec = queue_spec_next(spec))
        print_queue(spec);
    VEC_EACH (rule, &config->rules)
        print_rule(*rule);
    VEC_EACH (window, &config->windows)
        print_window(window);
    printf("node sort: %s\nevictions: %s\n", node_sort_name(config->node_sort),
           !config->preemption_enabled        ? "paused"
           : config->quota_preemption_enabled ? "on, also above a lowered max"
                                              : "on");
}

int cmd_check(int argc, char **argv)
{
    bool strict = false;
    bool quiet = false;
    const struct usage usage = {
        .synopsis = "check [FLAGS] FILE",
        .about = "Validates a queue file and shows how it was read. FILE is a queues.yaml, a\n"
                 "ConfigMap or Helm values, or - for standard input. Exits with 0 if it is valid,\n"
                 "else with 1.",
        .examples = "  muster check queues.yaml\n"
                    "  kubectl get configmap muster-config -o yaml | muster check -\n",
        .flags =
            (const struct flag[]){
                {"strict", NULL, "Fail on warnings too", .toggle = &strict},
                {"quiet", NULL, "Print only errors and warnings", 'q', .toggle = &quiet},
                {0},
            },
        .min_args = 1,
        .max_args = 1,
    };
    struct names warnings = {0};
    struct error err;

    flags_parse(&usage, argc, argv);

    struct queue_config *config = queues_read(argv[1], &warnings, &err);
    int status = EXIT_SUCCESS;

    VEC_EACH (warning, &warnings)
        command_warn("%s", *warning);
    if (!config) {
        status = command_fail("%s", err.text);
    } else if (strict && warnings.len > 0) {
        status = command_fail("%s: --strict allows no warnings", argv[1]);
    } else if (!quiet) {
        print_config(config);
        puts("The queue file is valid.");
    }
    queue_config_destroy(config);
    names_clear(&warnings);
    return status;
}
