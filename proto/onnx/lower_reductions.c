/* Reductions, running totals and selection. */
#include <math.h>

#include "proto/onnx/lowering.h"

static td_axes axes_of(td_builder *b, const td_onnx_use *n)
{
    td_attr axes = td_onnx_ints_or_input(b, n, "axes", 1);
    if (axes.count)
        return td_axes_from(b, &axes, td_rank(n->in[0]), NULL);
    return td_onnx_int(n, "noop_with_empty_axes") ? 0 : td_axes_all(td_rank(n->in[0]));
}

/* One of our reductions, keeping its axes. */
static td_val reduce(td_builder *b, const td_op *op, td_val x, td_axes axes)
{
    int64_t list[TD_MAX_RANK];
    int count = 0;
    for (int axis = 0; axis < td_rank(x); axis++)
        if (td_axes_has(axes, axis))
            list[count++] = axis;
    return td_use(b, (td_args){op, &x, 1, .attr = {td_ints_attr(list, count), td_int_attr(true)}});
}

static td_val finish(td_builder *b, const td_onnx_use *n, td_val y, td_axes axes)
{
    return td_remove_axes(b, td_cast(b, y, n->in[0]->dtype), td_onnx_int(n, "keepdims") ? 0 : axes);
}

static td_val plain(td_builder *b, const td_onnx_use *n)
{
    td_axes axes = axes_of(b, n);
    return finish(b, n, reduce(b, n->row->op, n->in[0], axes), axes);
}

/* The maximum of nothing is the lowest value. */
static td_val extreme(td_builder *b, const td_onnx_use *n)
{
    td_val x = n->in[0];
    td_axes axes = axes_of(b, n);
    if (td_count_along(x, axes))
        return plain(b, n);
    td_val neutral = td_extreme(b, x->dtype, n->row->op == &td_op_min);
    return finish(b, n, td_broadcast(b, neutral, td_sum(b, x, axes)->shape), axes);
}

/* The sum of a function of each element. */
static td_val sum_of(td_builder *b, const td_onnx_use *n)
{
    td_axes axes = axes_of(b, n);
    return finish(b, n, td_sum(b, td_unary(b, n->row->op, td_widen(b, n->in[0])), axes), axes);
}

static td_val as_floats(td_builder *b, td_val x)
{
    return td_is_float(x->dtype) ? td_widen(b, x) : td_cast(b, x, TD_FLOAT64);
}

static td_val euclidean(td_builder *b, const td_onnx_use *n)
{
    td_axes axes = axes_of(b, n);
    return finish(b, n, td_sqrt(b, td_sum(b, td_square(b, as_floats(b, n->in[0])), axes)), axes);
}

static td_val log_sum(td_builder *b, const td_onnx_use *n)
{
    td_axes axes = axes_of(b, n);
    return finish(b, n, td_log(b, td_sum(b, as_floats(b, n->in[0]), axes)), axes);
}

static td_val flip(td_builder *b, td_val x, int64_t axis)
{
    return USE(b, flip, TD_IN(x), .attr = {td_ints_attr(&axis, 1)});
}

static td_val arg_extreme(td_builder *b, const td_onnx_use *n)
{
    td_val x = n->in[0];
    int axis = td_onnx_axis(b, n, "axis", td_rank(x));
    bool last = td_onnx_int(n, "select_last_index");
    td_val at = reduce(b, n->row->op, last ? flip(b, x, axis) : x, td_axis_bit(axis));
    at = last ? td_sub(b, td_integer(b, td_dim(x, axis) - 1), at) : at;
    return td_remove_axes(b, at, td_onnx_int(n, "keepdims") ? 0 : td_axis_bit(axis));
}

static td_val delayed(td_builder *b, td_val x, int axis, int64_t by, double fill)
{
    return td_pad_axis(b, x, axis, by, -by, td_scalar(b, fill));
}

/* Only sums have a kernel. The others double their reach at each step. */
static td_val running(td_builder *b, const td_onnx_use *n)
{
    const td_op *op = n->row->op;
    td_val x = td_widen(b, n->in[0]);
    int axis = td_axis(b, td_known_int(b, n->in[1], td_onnx_int(n, "axis")), td_rank(x));
    double neutral = op == &td_op_add ? 0 : op == &td_op_mul ? 1 : -INFINITY;
    bool reverse = td_onnx_int(n, "reverse");
    if (td_broken(b) || !td_count(x))
        return n->in[0];
    x = reverse ? flip(b, x, axis) : x;
    x = td_onnx_int(n, "exclusive") ? delayed(b, x, axis, 1, neutral) : x;
    if (op == &td_op_add)
        x = USE(b, cumsum, TD_IN(x), .attr = {td_int_attr(axis)});
    for (int64_t reach = 1; op != &td_op_add && reach < td_dim(x, axis); reach *= 2)
        x = td_use(b, (td_args){op, TD_IN(x, delayed(b, x, axis, reach, neutral))});
    return td_cast(b, reverse ? flip(b, x, axis) : x, n->in[0]->dtype);
}

/* In order, which sorted=0 allows too. */
static td_val top_k(td_builder *b, const td_onnx_use *n)
{
    td_attr k = td_int_attr(td_known_int(b, n->in[1], td_onnx_int(n, "k")));
    return td_use(b, (td_args){n->result ? &td_op_argtopk : &td_op_topk, n->in, 1,
                               .attr = {k, td_int_attr(td_onnx_int(n, "axis")),
                                        td_int_attr(td_onnx_int(n, "largest") != 0)}});
}

static const td_onnx_attr with_axes[] = {
    ATTR(axes, INTS, 0), ATTR(keepdims, INT, 1), {.name = NULL}};
static const td_onnx_attr without_axes[] = {
    ATTR(keepdims, INT, 1), ATTR(noop_with_empty_axes, INT, 0), {.name = NULL}};

/* The axes become an input in that opset. */
#define REDUCE(name, opset, how, ours)                                                 \
    OPERATOR(name, 6, "T", how, .op = (ours), .attrs = with_axes, .until = (opset)-1), \
        OPERATOR(name, opset, "Tk", how, .op = (ours), .attrs = without_axes)
#define ARG_ATTRS \
    ATTRS(ATTR(axis, INT, 0), ATTR(keepdims, INT, 1), ATTR(select_last_index, INT, 0, .since = 12))
#define RUNNING_ATTRS ATTRS(ATTR(exclusive, INT, 0), ATTR(reverse, INT, 0))
#define TOP_ATTRS                                                             \
    ATTRS(ATTR(axis, INT, -1), ATTR(k, INT, 0, .required = true, .until = 9), \
          ATTR(largest, INT, 1, .since = 11), ATTR(sorted, INT, 1, .since = 11))

const td_onnx_operator td_onnx_reductions[] = {
    OPERATOR(ArgMax, 6, "T", arg_extreme, .op = &td_op_argmax, ARG_ATTRS),
    OPERATOR(ArgMin, 6, "T", arg_extreme, .op = &td_op_argmin, ARG_ATTRS),
    OPERATOR(CumProd, 26, "TK", running, .op = &td_op_mul, RUNNING_ATTRS),
    OPERATOR(CumSum, 11, "TK", running, .op = &td_op_add, RUNNING_ATTRS),
    OPERATOR(LogCumSumExp, 29, "T", running, .op = &td_op_logaddexp, ATTRS(ATTR(axis, INT, 0))),
    REDUCE(ReduceL1, 18, sum_of, &td_op_abs),
    REDUCE(ReduceL2, 18, euclidean, NULL),
    REDUCE(ReduceLogSum, 18, log_sum, NULL),
    REDUCE(ReduceLogSumExp, 18, plain, &td_op_logsumexp),
    REDUCE(ReduceMax, 18, extreme, &td_op_max),
    REDUCE(ReduceMean, 18, plain, &td_op_mean),
    REDUCE(ReduceMin, 18, extreme, &td_op_min),
    REDUCE(ReduceProd, 18, plain, &td_op_prod),
    REDUCE(ReduceSum, 13, plain, &td_op_sum),
    REDUCE(ReduceSumSquare, 18, sum_of, &td_op_square),
    OPERATOR(TopK, 6, "T", top_k, .until = 9, .more_outputs = 1, TOP_ATTRS),
    OPERATOR(TopK, 10, "TK", top_k, .more_outputs = 1, TOP_ATTRS),
    END_OF_OPERATORS,
};
