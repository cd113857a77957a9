/* parser.c - builds the tree by recursive descent, resolving every variable and function.
 *
 * It does not check types: the API server has done that before it stores a selector. After the
 * first failure every token is the end, so the descent unwinds with no further checks. */
#include "base/error.h"
#include "base/text.h"
#include "cel/pattern.h"
#include "cel/scanner.h"
#include "cel/tree.h"

#define MAX_TEXT (10 * 1024)

struct parser {
    struct cel_scanner scanner;
    struct cel_program *program;
    VEC(const char *) variables; /* the innermost is last */
    int depth;
    bool failed;
    struct error *why;
};

/* From the loosest to the tightest. */
static const char *const binary_operators[][8] = {
    {"||"}, {"&&"}, {"==", "!=", "<", "<=", ">", ">=", "in"}, {"+", "-"}, {"*", "/", "%"},
};

static const struct device_field {
    const char *name;
    enum node_kind kind;
} device_fields[] = {
    {"driver", NODE_DRIVER},
    {"attributes", NODE_ATTRIBUTES},
    {"capacity", NODE_CAPACITY},
    {"allowMultipleAllocations", NODE_ALLOWS_MULTIPLE},
};

static struct cel_node *parse_expression(struct parser *p);

/* Returns a placeholder. */
PRINTF_LIKE(2, 3) static struct cel_node *fail(struct parser *p, const char *format, ...)
{
    DECLARE_FORMATTED(cause, format);

    if (!p->failed)
        error_set(p->why, "%s", cause);
    free(cause);
    p->failed = true;
    p->scanner.kind = TOKEN_END;
    return cel_node_constant(p->program, cel_error("the expression is malformed", NULL));
}

static const char *token(const struct parser *p)
{
    return buffer_text(&p->scanner.text);
}

static struct cel_node *unexpected(struct parser *p)
{
    if (p->scanner.kind == TOKEN_END)
        return fail(p, "the expression ends too early");
    return fail(p, "\"%s\" is unexpected", token(p));
}

static void advance(struct parser *p)
{
    if (p->failed || !cel_scan(&p->scanner, p->why)) {
        p->failed = true;
        p->scanner.kind = TOKEN_END;
    }
}

static bool take(struct parser *p, const char *symbol)
{
    if (p->scanner.kind != TOKEN_SYMBOL || strcmp(token(p), symbol) != 0)
        return false;
    advance(p);
    return true;
}

static void expect(struct parser *p, const char *symbol)
{
    if (!take(p, symbol))
        unexpected(p);
}

static const char *expect_text(struct parser *p, enum token_kind kind)
{
    const char *text = cel_keep_text(p->program, token(p));

    if (p->scanner.kind != kind)
        unexpected(p);
    advance(p);
    return text;
}

static void append(struct parser *p, struct cel_node *node, struct cel_node *operand)
{
    cel_node_append(node, operand);
    if (node->height > CEL_MAX_DEPTH)
        fail(p, "the expression nests more than %d deep", CEL_MAX_DEPTH);
}

/* Either operand may be NULL. */
static struct cel_node *make(struct parser *p, enum node_kind kind, struct cel_node *first,
                             struct cel_node *second)
{
    struct cel_node *node = cel_node_create(p->program, kind);

    if (first)
        append(p, node, first);
    if (second)
        append(p, node, second);
    return node;
}

static bool is_constant(const struct cel_node *node, enum value_type type)
{
    return node->kind == NODE_CONSTANT && node->constant.type == type;
}

static struct cel_node *resolve_call(struct parser *p, struct cel_node *call, const char *name,
                                     enum call_style style)
{
    call->function = cel_function_find(name, style, call->operands.len);
    if (!call->function)
        return fail(p, "muster does not support this form of %s()", name);

    const struct cel_node *last = VEC_LAST(&call->operands);

    if (text_equal(name, "matches") && is_constant(last, VALUE_STRING)) {
        call->kind = NODE_MATCH;
        call->pattern = cel_pattern_create(last->constant.text);
        if (!call->pattern)
            return fail(p, "muster does not support the pattern \"%s\"", last->constant.text);
    }
    /* Kubernetes skips the left operand, and any error in it, if the list is written as []. */
    if (text_equal(name, "in") && is_constant(last, VALUE_LIST) && last->operands.len == 0)
        return cel_node_constant(p->program, cel_bool(false));
    cel_node_fold(p->program, call);
    return call;
}

/* This and the next four start after the opening parenthesis. */
static struct cel_node *parse_call(struct parser *p, const char *name, struct cel_node *receiver)
{
    enum call_style style = receiver ? CALL_METHOD : CALL_GLOBAL;
    struct cel_node *call = make(p, NODE_CALL, receiver, NULL);

    /* Before the arguments, since a macro's would be refused as unknown names. */
    if (!cel_function_find(name, style, 1) && !cel_function_find(name, style, 2))
        return fail(p, "muster does not support %s()", name);
    if (!take(p, ")")) {
        do
            append(p, call, parse_expression(p));
        while (take(p, ","));
        expect(p, ")");
    }
    return resolve_call(p, call, name, style);
}

static struct cel_node *parse_last_argument(struct parser *p)
{
    struct cel_node *node = parse_expression(p);

    expect(p, ")");
    return node;
}

static struct cel_node *parse_has(struct parser *p)
{
    struct cel_node *node = parse_last_argument(p);

    if (node->kind != NODE_FIELD)
        return fail(p, "muster supports has() only on an attribute or a capacity");
    node->kind = NODE_HAS;
    return node;
}

/* `range` is NULL for cel.bind(), which has its first operand after the variable. */
static struct cel_node *parse_macro(struct parser *p, enum node_kind kind, struct cel_node *range)
{
    const char *variable = expect_text(p, TOKEN_NAME);
    struct cel_node *first = range;

    expect(p, ",");
    if (!range) {
        first = parse_expression(p);
        expect(p, ",");
    }
    VEC_PUSH(&p->variables, variable);

    struct cel_node *body = parse_last_argument(p);

    p->variables.len--;
    return make(p, kind, first, body);
}

static struct cel_node *parse_method(struct parser *p, const char *name, struct cel_node *receiver)
{
    if (text_equal(name, "all"))
        return parse_macro(p, NODE_ALL, receiver);
    if (text_equal(name, "exists"))
        return parse_macro(p, NODE_EXISTS, receiver);
    if (text_equal(name, "orValue"))
        return make(p, NODE_OR_VALUE, receiver, parse_last_argument(p));
    return parse_call(p, name, receiver);
}

/* For device.NAME and cel.bind(). */
static struct cel_node *parse_qualified(struct parser *p, const char *name)
{
    if (!take(p, ".") || p->scanner.kind != TOKEN_NAME)
        return fail(p, "muster does not support this use of \"%s\"", name);

    const char *member = expect_text(p, TOKEN_NAME);

    if (text_equal(name, "cel") && text_equal(member, "bind") && take(p, "("))
        return parse_macro(p, NODE_BIND, NULL);
    for (size_t i = 0; i < ARRAY_LEN(device_fields); i++) {
        if (text_equal(name, "device") && text_equal(member, device_fields[i].name))
            return cel_node_create(p->program, device_fields[i].kind);
    }
    return fail(p, "muster does not support %s.%s", name, member);
}

static struct cel_node *parse_name(struct parser *p)
{
    const char *name = expect_text(p, TOKEN_NAME);

    if (text_equal(name, "true") || text_equal(name, "false"))
        return cel_node_constant(p->program, cel_bool(*name == 't'));
    if (take(p, "("))
        return text_equal(name, "has") ? parse_has(p) : parse_call(p, name, NULL);
    for (size_t distance = 0; distance < p->variables.len; distance++) {
        if (text_equal(name, p->variables.items[p->variables.len - 1 - distance])) {
            struct cel_node *node = cel_node_create(p->program, NODE_VARIABLE);

            node->distance = distance;
            return node;
        }
    }
    return parse_qualified(p, name);
}

static struct cel_node *parse_int(struct parser *p, bool negative)
{
    uint64_t size = p->scanner.number;

    if (size > (uint64_t)INT64_MAX + negative)
        return fail(p, "the integer %s is too large", token(p));
    advance(p);
    return cel_node_constant(p->program, cel_int((int64_t)(negative ? -size : size)));
}

static struct cel_node *parse_list(struct parser *p)
{
    struct cel_node *list = cel_node_create(p->program, NODE_LIST);

    while (!take(p, "]")) {
        if (take(p, "?"))
            return fail(p, "muster does not support optional items in a list");
        append(p, list, parse_expression(p));
        if (!take(p, ",")) {
            expect(p, "]");
            break;
        }
    }
    cel_node_fold(p->program, list);
    return list;
}

static struct cel_node *parse_primary(struct parser *p)
{
    if (p->scanner.kind == TOKEN_NAME)
        return parse_name(p);
    if (p->scanner.kind == TOKEN_INT)
        return parse_int(p, false);
    if (p->scanner.kind == TOKEN_STRING)
        return cel_node_constant(p->program, cel_string(expect_text(p, TOKEN_STRING)));
    if (take(p, "["))
        return parse_list(p);
    return take(p, "(") ? parse_last_argument(p) : unexpected(p);
}

static struct cel_node *parse_member(struct parser *p, struct cel_node *node)
{
    bool optional = take(p, "?");
    const char *name = expect_text(p, TOKEN_NAME);

    if (!optional && take(p, "("))
        return parse_method(p, name, node);
    return make(p, optional ? NODE_OPTIONAL_INDEX : NODE_FIELD, node,
                cel_node_constant(p->program, cel_string(name)));
}

static struct cel_node *parse_suffixes(struct parser *p, struct cel_node *node)
{
    for (;;) {
        if (take(p, ".")) {
            node = parse_member(p, node);
        } else if (take(p, "[")) {
            enum node_kind kind = take(p, "?") ? NODE_OPTIONAL_INDEX : NODE_INDEX;

            node = make(p, kind, node, parse_expression(p));
            expect(p, "]");
        } else {
            return node;
        }
    }
}

/* Operators cancel in pairs, whatever the type of their operand. */
static struct cel_node *parse_unary(struct parser *p)
{
    const char *symbol = text_equal(token(p), "!") ? "!" : "-";
    size_t count = 0;

    while (take(p, symbol))
        count++;
    if (*symbol == '-' && count == 1 && p->scanner.kind == TOKEN_INT)
        return parse_suffixes(p, parse_int(p, true));

    struct cel_node *node = parse_suffixes(p, parse_primary(p));

    return count % 2 ? resolve_call(p, make(p, NODE_CALL, node, NULL), symbol, CALL_GLOBAL) : node;
}

/* A chain of && or || becomes one node, so that its length does not count as depth. */
static struct cel_node *join(struct parser *p, const char *symbol, struct cel_node *left,
                             struct cel_node *right)
{
    enum node_kind kind = *symbol == '&' ? NODE_AND : *symbol == '|' ? NODE_OR : NODE_CALL;

    if (kind == NODE_CALL)
        return resolve_call(p, make(p, kind, left, right), symbol, CALL_GLOBAL);
    if (left->kind != kind)
        return make(p, kind, left, right);
    append(p, left, right);
    return left;
}

static const char *take_any(struct parser *p, const char *const *symbols)
{
    while (*symbols && !take(p, *symbols))
        symbols++;
    return *symbols;
}

static struct cel_node *parse_binary(struct parser *p, size_t level)
{
    if (level == ARRAY_LEN(binary_operators))
        return parse_unary(p);

    struct cel_node *node = parse_binary(p, level + 1);

    for (const char *symbol; (symbol = take_any(p, binary_operators[level]));)
        node = join(p, symbol, node, parse_binary(p, level + 1));
    return node;
}

static struct cel_node *parse_expression(struct parser *p)
{
    if (p->depth > CEL_MAX_DEPTH)
        return fail(p, "the expression nests more than %d deep", CEL_MAX_DEPTH);
    p->depth++;

    struct cel_node *node = parse_binary(p, 0);

    if (take(p, "?")) {
        node = make(p, NODE_CONDITIONAL, node, parse_binary(p, 0));
        expect(p, ":");
        append(p, node, parse_expression(p));
    }
    p->depth--;
    return node;
}

struct cel_program *cel_compile(const char *text, struct error *why)
{
    struct parser p = {.scanner.at = text, .program = xcalloc(1, sizeof(*p.program)), .why = why};

    if (strlen(text) > MAX_TEXT)
        fail(&p, "the expression is longer than %d bytes", MAX_TEXT);
    advance(&p);
    p.program->root = parse_expression(&p);
    if (p.scanner.kind != TOKEN_END)
        unexpected(&p);
    buffer_clear(&p.scanner.text);
    VEC_CLEAR(&p.variables);
    if (!p.failed)
        return p.program;
    cel_destroy(p.program);
    return NULL;
}
