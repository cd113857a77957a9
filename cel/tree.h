/* tree.h - a compiled expression, and the ways to build one. */
#ifndef MUSTER_CEL_TREE_H
#define MUSTER_CEL_TREE_H

#include "cel/functions.h"

#define CEL_MAX_DEPTH 64

/* Each comment lists the operands. */
enum node_kind {
    NODE_CONSTANT,
    NODE_VARIABLE,
    NODE_DRIVER,
    NODE_ALLOWS_MULTIPLE,
    NODE_ATTRIBUTES,
    NODE_CAPACITY,
    NODE_LIST,           /* the items */
    NODE_CALL,           /* the arguments */
    NODE_MATCH,          /* the text */
    NODE_AND,            /* two or more */
    NODE_OR,             /* two or more */
    NODE_CONDITIONAL,    /* the condition, and the results if true and if false */
    NODE_FIELD,          /* the container and the key, for this and the next three */
    NODE_INDEX,          /* a[b] */
    NODE_OPTIONAL_INDEX, /* a[?b] or a.?b */
    NODE_HAS,
    NODE_OR_VALUE, /* the optional and the fallback */
    NODE_BIND,     /* the variable's value and the body */
    NODE_ALL,      /* the range and the predicate */
    NODE_EXISTS,   /* the range and the predicate */
};

struct cel_node {
    enum node_kind kind;
    int height;
    VEC(struct cel_node *) operands;
    struct value constant;
    size_t distance; /* of a variable: how many others were bound after it */
    const struct cel_function *function;
    struct cel_pattern *pattern;
};

struct cel_program {
    const struct cel_node *root;
    VEC(struct cel_node *) nodes;
    VEC(char *) texts;
    struct cel_run folding; /* owns what constants were computed into */
};

/* The program owns what these return. */
struct cel_node *cel_node_create(struct cel_program *program, enum node_kind kind);
struct cel_node *cel_node_constant(struct cel_program *program, struct value value);
const char *cel_keep_text(struct cel_program *program, const char *text);

void cel_node_append(struct cel_node *node, struct cel_node *operand);

/* Makes a call or a list a constant, if its operands are constants and it does not fail. */
void cel_node_fold(struct cel_program *program, struct cel_node *node);

#endif
