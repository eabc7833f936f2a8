/* The vocabulary in which idioms are matched. Every search is bounded, whatever the graph. */
#include "core/program/idiom.h"

#include <float.h>
#include <math.h>

#include "core/graph/evaluate.h"

enum {
    MOST_MARKS = 16,
    MOST_NUMBER_NODES = 64
};

td_val td_bare(td_val x)
{
    for (int i = 0; x && !x->watched && td_is_identity(x) && i < MOST_MARKS; i++)
        x = x->node->in[0];
    return x;
}

const td_node *td_maker(td_val x)
{
    x = td_bare(x);
    return x && !x->watched && x == x->node->out ? x->node : NULL;
}

td_val td_operand_in(td_val x, const td_op *op, int input)
{
    const td_node *node = td_maker(x);
    return node && node->op == op ? td_bare(node->in[input]) : NULL;
}

td_val td_unbroadcast(td_val x)
{
    td_val source = td_operand_in(x, &td_op_broadcast, 0);
    return source ? source : td_bare(x);
}

static bool is_cheap(td_val x, int *budget)
{
    bool cheap = --*budget >= 0 && !x->watched && td_count(x) <= TD_MAX_RANK;
    for (int i = 0; cheap && i < x->node->inputs; i++)
        cheap = is_cheap(x->node->in[i], budget);
    return cheap;
}

bool td_read_number(td_builder *b, td_val x, double *number)
{
    int budget = MOST_NUMBER_NODES;
    if (!x || !x->constant)
        return false;
    x = td_unbroadcast(x);
    const void *data = td_count(x) == 1 && is_cheap(x, &budget) ? td_evaluate(b, x) : NULL;
    if (data)
        *number = td_load_real(x->dtype, data);
    return data;
}

bool td_is_number(td_builder *b, td_val x, double number)
{
    double found;
    return td_read_number(b, x, &found) && found == number;
}

td_val td_unscaled(td_builder *b, td_val x, double *factor)
{
    double number;
    for (int i = 0; i < 2; i++) {
        if (td_read_number(b, td_operand_in(x, &td_op_mul, i), &number)) {
            *factor *= number;
            return td_operand_in(x, &td_op_mul, 1 - i);
        }
    }
    if (!td_read_number(b, td_operand_in(x, &td_op_div, 1), &number))
        return NULL;
    *factor /= number;
    return td_operand_in(x, &td_op_div, 0);
}

bool td_nearly(double found, double wanted, td_dtype dtype)
{
    double epsilon = dtype == TD_FLOAT64 ? DBL_EPSILON : FLT_EPSILON;
    return fabs(found - wanted) <= 4 * epsilon * fabs(wanted);
}

td_val td_recognise(td_builder *b, td_val y)
{
    if (td_broken(b) || y->constant || !td_count(y) ||
        (y->dtype != TD_FLOAT32 && y->dtype != TD_FLOAT64))
        return y;
    td_val fused = td_spelled_gelu(b, y);
    fused = fused ? fused : td_spelled_norm(b, y);
    fused = fused ? fused : td_spelled_attention(b, y);
    if (!fused)
        return y;
    fused->untyped = y->untyped;
    return fused;
}
