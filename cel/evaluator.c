/* evaluator.c - walks the tree. Only lists, new strings and matches() use the heap. */
#include "cel/evaluator.h"

#include "base/error.h"
#include "cel/facts.h"
#include "cel/pattern.h"
#include "cel/quantities.h"

/* What a node is evaluated in. Each bound variable adds a scope. */
struct scope {
    struct cel_run *run;
    const struct cel_device *device;
    const struct value *variable;
    const struct scope *outer;
};

static struct value evaluate(const struct scope *scope, const struct cel_node *node);

static struct value operand(const struct scope *scope, const struct cel_node *node, size_t index)
{
    return evaluate(scope, node->operands.items[index]);
}

static struct value body_with(const struct scope *scope, const struct cel_node *node,
                              const struct value *variable)
{
    return operand(&(struct scope){scope->run, scope->device, variable, scope}, node, 1);
}

static struct value read_variable(const struct scope *scope, size_t distance)
{
    while (distance-- > 0)
        scope = scope->outer;
    return *scope->variable;
}

static struct value map_of(const struct fact *facts, size_t count)
{
    return (struct value){.type = VALUE_MAP, .map = {facts, count, NULL}};
}

static struct value make_list(const struct scope *scope, const struct cel_node *node)
{
    struct value *items = cel_allocate(scope->run, node->operands.len * sizeof(*items));

    if (!items)
        return cel_abandon(scope->run, NULL);
    for (size_t i = 0; i < node->operands.len; i++) {
        items[i] = operand(scope, node, i);
        if (cel_failed(&items[i]))
            return items[i];
    }
    return (struct value){.type = VALUE_LIST, .list = {items, node->operands.len}};
}

static struct value call(const struct scope *scope, const struct cel_node *node)
{
    struct value args[CEL_MAX_ARGUMENTS];

    args[1].type = VALUE_NONE;
    for (size_t i = 0; i < node->operands.len; i++) {
        args[i] = operand(scope, node, i);
        if (cel_failed(&args[i]))
            return args[i];
    }
    return cel_function_call(scope->run, node->function, args);
}

static struct value match(const struct scope *scope, const struct cel_node *node)
{
    struct value text = operand(scope, node, 0);

    if (text.type == VALUE_STRING)
        return cel_pattern_match(scope->run, node->pattern, text.text);
    return cel_failed(&text) ? text : cel_error("a value has the wrong type for", "matches");
}

static struct value as_condition(struct value value)
{
    if (value.type == VALUE_BOOL || cel_failed(&value))
        return value;
    return cel_error("a condition is not a boolean", NULL);
}

/* Adds a term to a conjunction or a disjunction, and says whether that settles it. A `decisive`
 * term absorbs every failure. An unknown term outranks an error, because it might be decisive. */
static bool combine(struct value *result, struct value term, bool decisive)
{
    term = as_condition(term);

    bool settled = term.type == VALUE_BOOL && term.number == decisive;

    if (settled || (term.type == VALUE_ERROR && result->type == VALUE_BOOL) ||
        (term.type == VALUE_UNKNOWN && result->type != VALUE_UNKNOWN))
        *result = term;
    return settled;
}

static struct value connect(const struct scope *scope, const struct cel_node *node, bool decisive)
{
    struct value result = cel_bool(!decisive);

    for (size_t i = 0; i < node->operands.len && !scope->run->abandoned; i++) {
        if (combine(&result, operand(scope, node, i), decisive))
            break;
    }
    return result;
}

static struct value quantify(const struct scope *scope, const struct cel_node *node, bool decisive)
{
    struct value range = operand(scope, node, 0);
    struct value result = cel_bool(!decisive);

    if (range.type == VALUE_MAP)
        range = cel_map_keys(scope->run, &range.map);
    if (range.type != VALUE_LIST)
        return cel_failed(&range) ? range
                                  : cel_error("all() and exists() need a list or a map", NULL);
    for (size_t i = 0; i < range.list.count && !scope->run->abandoned; i++) {
        if (combine(&result, body_with(scope, node, &range.list.items[i]), decisive))
            break;
    }
    return result;
}

static struct value choose(const struct scope *scope, const struct cel_node *node)
{
    struct value condition = as_condition(operand(scope, node, 0));

    return cel_failed(&condition) ? condition : operand(scope, node, condition.number ? 1 : 2);
}

/* Of type VALUE_NONE if the container has nothing under that key. */
static struct value look_up(const struct value *container, const struct value *key)
{
    if (container->type == VALUE_MAP && key->type == VALUE_STRING)
        return cel_map_find(&container->map, key->text);
    if (container->type != VALUE_LIST || key->type != VALUE_INT)
        return cel_unknown("muster indexes only maps by strings and lists by ints", NULL);
    if (key->number < 0 || (uint64_t)key->number >= container->list.count)
        return (struct value){.type = VALUE_NONE};
    return container->list.items[key->number];
}

static struct value make_optional(struct value content)
{
    /* Kubernetes flattens the first, and sometimes forgets the second's default for a domain. */
    if (content.type == VALUE_OPTIONAL || (content.type == VALUE_MAP && !content.map.domain))
        return cel_unknown("muster cannot put this value in an optional", NULL);
    if (!cel_failed(&content)) {
        content.held = content.type;
        content.type = VALUE_OPTIONAL;
    }
    return content;
}

/* After one optional step, every later step is optional too. */
static struct value select_item(const struct scope *scope, const struct cel_node *node)
{
    struct value container = operand(scope, node, 0);
    bool chained = container.type == VALUE_OPTIONAL;

    if (cel_failed(&container) || (chained && container.held == VALUE_NONE))
        return container;
    if (chained)
        container = cel_content(container);

    struct value key = operand(scope, node, 1);
    struct value item = cel_failed(&key) ? key : look_up(&container, &key);

    if (chained || node->kind == NODE_OPTIONAL_INDEX)
        return make_optional(item);
    if (item.type != VALUE_NONE)
        return item;
    if (key.type == VALUE_STRING)
        return cel_error("the device has no attribute or capacity named", key.text);
    return cel_error("an index is outside its list", NULL);
}

static struct value has_field(const struct scope *scope, const struct cel_node *node)
{
    struct value container = operand(scope, node, 0);
    const char *name = node->operands.items[1]->constant.text;

    if (container.type == VALUE_MAP)
        return cel_bool(!container.map.domain || cel_map_has(&container.map, name));
    return cel_failed(&container) ? container
                                  : cel_unknown("muster supports has() only on a map", NULL);
}

static struct value or_value(const struct scope *scope, const struct cel_node *node)
{
    struct value optional = operand(scope, node, 0);

    if (optional.type == VALUE_OPTIONAL)
        return optional.held == VALUE_NONE ? operand(scope, node, 1) : cel_content(optional);
    return cel_failed(&optional) ? optional
                                 : cel_unknown("orValue() is not called on an optional", NULL);
}

/* The variable may hold a failure, which counts only where the body reads it. */
static struct value bind_variable(const struct scope *scope, const struct cel_node *node)
{
    struct value variable = operand(scope, node, 0);

    return body_with(scope, node, &variable);
}

static struct value evaluate(const struct scope *scope, const struct cel_node *node)
{
    const struct cel_device *device = scope->device;

    if (!cel_spend(scope->run, 1))
        return cel_abandon(scope->run, NULL);
    switch (node->kind) {
    case NODE_CONSTANT:
        break;
    case NODE_VARIABLE:
        return read_variable(scope, node->distance);
    case NODE_DRIVER:
        return cel_string(device->driver);
    case NODE_ALLOWS_MULTIPLE:
        return cel_bool(device->allows_multiple);
    case NODE_ATTRIBUTES:
        return map_of(device->attributes, device->attribute_count);
    case NODE_CAPACITY:
        return map_of(device->capacities, device->capacity_count);
    case NODE_LIST:
        return make_list(scope, node);
    case NODE_CALL:
        return call(scope, node);
    case NODE_MATCH:
        return match(scope, node);
    case NODE_AND:
    case NODE_OR:
        return connect(scope, node, node->kind == NODE_OR);
    case NODE_CONDITIONAL:
        return choose(scope, node);
    case NODE_FIELD:
    case NODE_INDEX:
    case NODE_OPTIONAL_INDEX:
        return select_item(scope, node);
    case NODE_HAS:
        return has_field(scope, node);
    case NODE_OR_VALUE:
        return or_value(scope, node);
    case NODE_BIND:
        return bind_variable(scope, node);
    case NODE_ALL:
    case NODE_EXISTS:
        return quantify(scope, node, node->kind == NODE_EXISTS);
    }
    return node->constant;
}

struct value cel_evaluate(struct cel_run *run, const struct cel_node *node,
                          const struct cel_device *device)
{
    return evaluate(&(struct scope){.run = run, .device = device}, node);
}

static enum cel_verdict verdict_of(struct value result, struct error *why)
{
    if (result.type == VALUE_BOOL)
        return result.number ? CEL_TRUE : CEL_FALSE;
    if (!cel_failed(&result))
        result = cel_error("the result is not a boolean", NULL);
    if (why && result.failure.subject)
        error_set(why, "%s \"%s\"", result.failure.cause, result.failure.subject);
    else if (why)
        error_set(why, "%s", result.failure.cause);
    return result.type == VALUE_ERROR ? CEL_ERROR : CEL_UNKNOWN;
}

enum cel_verdict cel_test(const struct cel_program *program, const struct cel_device *device,
                          struct error *why)
{
    struct cel_run run = {0};
    struct value result = cel_evaluate(&run, program->root, device);

    cel_check_storage(&run);
    if (run.abandoned)
        result = cel_unknown(run.abandoned, NULL);
    else if (result.type == VALUE_OPTIONAL)
        result = cel_unknown("the result is an optional", NULL);

    enum cel_verdict verdict = verdict_of(result, why);

    cel_run_clear(&run);
    return verdict;
}
