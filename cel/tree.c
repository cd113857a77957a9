/* tree.c - owns a program's nodes and texts, and computes its constants once. */
#include "cel/tree.h"

#include "cel/evaluator.h"
#include "cel/pattern.h"

struct cel_node *cel_node_create(struct cel_program *program, enum node_kind kind)
{
    struct cel_node *node = xcalloc(1, sizeof(*node));

    node->kind = kind;
    VEC_PUSH(&program->nodes, node);
    return node;
}

struct cel_node *cel_node_constant(struct cel_program *program, struct value value)
{
    struct cel_node *node = cel_node_create(program, NODE_CONSTANT);

    node->constant = value;
    return node;
}

const char *cel_keep_text(struct cel_program *program, const char *text)
{
    VEC_PUSH(&program->texts, xstrdup(text));
    return VEC_LAST(&program->texts);
}

void cel_node_append(struct cel_node *node, struct cel_node *operand)
{
    VEC_PUSH(&node->operands, operand);
    node->height = MAX(node->height, operand->height + 1);
}

void cel_node_fold(struct cel_program *program, struct cel_node *node)
{
    struct cel_run *run = &program->folding;

    VEC_EACH (operand, &node->operands) {
        if ((*operand)->kind != NODE_CONSTANT)
            return;
    }
    run->compared_wide = run->used_storage = false;

    struct value value = cel_evaluate(run, node, NULL);

    /* Each evaluation must see for itself what cel_check_storage() asks about. */
    if (cel_failed(&value) || run->abandoned || run->compared_wide || run->used_storage)
        return;
    node->kind = NODE_CONSTANT;
    node->constant = value;
}

void cel_destroy(struct cel_program *program)
{
    if (!program)
        return;
    VEC_EACH (node, &program->nodes) {
        cel_pattern_destroy((*node)->pattern);
        VEC_CLEAR(&(*node)->operands);
        free(*node);
    }
    VEC_EACH (text, &program->texts)
        free(*text);
    VEC_CLEAR(&program->nodes);
    VEC_CLEAR(&program->texts);
    cel_run_clear(&program->folding);
    free(program);
}
