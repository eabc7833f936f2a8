/* Classification losses, whose classes lie along axis 1. */
#include "proto/onnx/lowering.h"

/* `losses` are 0 where a label is ignored. A mean divides by the weights that counted. */
static td_val reduce(td_builder *b, const td_onnx_use *n, td_val losses, td_val labels,
                     td_val counted)
{
    td_val weights = td_cast(b, counted, losses->dtype);
    if (n->in[2]) {
        td_val by_class = td_reshape_to(b, n->in[2], SHAPE(td_dim(n->in[0], 1)));
        td_val picked = USE(b, take, TD_IN(by_class, labels), .attr = {td_int_attr(0)});
        weights = td_where(b, counted, td_cast(b, picked, losses->dtype), td_scalar(b, 0));
        losses = td_mul(b, losses, weights);
    }
    if (!td_onnx_is(n, "reduction", "none"))
        losses = USE(b, sum, TD_IN(losses));
    if (td_onnx_is(n, "reduction", "mean"))
        losses = td_div(b, losses, USE(b, sum, TD_IN(weights)));
    return td_cast(b, losses, n->in[0]->dtype);
}

/* The row's op, if it has one, makes log probabilities of the scores. */
static td_val loss(td_builder *b, const td_onnx_use *n)
{
    if (!td_needs_floats(b, n->in[0]) || !td_needs_rank(b, n->in[0], "the input", 2, TD_MAX_RANK))
        return &b->poison;
    if (n->result)
        return USE(b, log_softmax, TD_IN(n->in[0]), .attr = {td_int_attr(1)});
    td_val scores = td_merge_last(b, td_widen(b, n->in[0]), td_axis_bit(1));
    td_val labels = td_cast(b, n->in[1], TD_INT64), counted = td_full(b, TD_BOOL, labels->shape, 1);
    if (td_onnx_has(n, "ignore_index"))
        counted = td_ne(b, labels, td_integer(b, td_onnx_int(n, "ignore_index")));
    labels = td_require_range(b, td_where(b, counted, labels, td_scalar(b, 0)), 0,
                              td_dim(scores, -1) - 1, "a label");
    td_shape column = *n->in[0]->shape;
    for (int axis = 1; axis < column.rank; axis++)
        column.dims[axis] = axis + 1 < column.rank ? column.dims[axis + 1] : 1;
    td_val losses =
        n->row->op
            ? USE(b, cross_entropy, TD_IN(scores, labels),
                  .attr = {td_int_attr(-1), {.text = "none"}})
            : td_neg(b, USE(b, take_along_axis, TD_IN(scores, td_reshape_to(b, labels, column)),
                            .attr = {td_int_attr(-1)}));
    losses = td_where(b, counted, td_reshape_to(b, losses, *labels->shape), td_scalar(b, 0));
    return reduce(b, n, losses, labels, counted);
}

#define LOSS_ATTRS ATTRS(ATTR(ignore_index, INT, 0), CHOICE(reduction, "mean sum none"))

const td_onnx_operator td_onnx_losses[] = {
    OPERATOR(NegativeLogLikelihoodLoss, 12, "TTk", loss, LOSS_ATTRS),
    OPERATOR(SoftmaxCrossEntropyLoss, 12, "TTk", loss, .op = &td_op_log_softmax, .more_outputs = 1,
             LOSS_ATTRS),
    END_OF_OPERATORS,
};
