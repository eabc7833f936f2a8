/* The primitives that only change how memory is seen: identity, reshape, broadcast and permute. */
#include "core/ops/formula.h"

/* A view moves tangents as it moves values. */
td_val td_view_jvp(td_builder *b, const td_node *s, const td_val *dx)
{
    return td_emit_like(b, s, dx);
}

static td_val emit_view(td_builder *b, const td_op *op, td_val x, const td_shape *shape)
{
    return td_emit(b, &(td_recipe){op, TD_IN(x), .out = {{x->dtype, shape}}});
}

/* ---- Marks for differentiation, which are gone before a plan is made ---- */

static void first_input(td_builder *b, const td_node *s, td_val *results)
{
    (void)b;
    results[0] = s->in[0];
}

static td_val no_tangent(td_builder *b, const td_node *s, const td_val *dx)
{
    (void)b, (void)s, (void)dx;
    return NULL;
}

static td_val frozen_jvp(td_builder *b, const td_node *s, const td_val *dx)
{
    if (dx[1]) {
        const td_place_text *place = s->params;
        td_reject(b, TD_NOT_DIFFERENTIABLE,
                  "an attribute has no derivative; wrap its value in stop_gradient, or write the "
                  "formula out");
        td_error_at(b->cx, "%s", place->text);
    }
    return dx[0];
}

static const td_op op_identity = {TD_PRIMITIVE("identity"), .expand = first_input};
static const td_op op_frozen = {TD_PRIMITIVE("frozen"), .expand = first_input, .jvp = frozen_jvp};

td_val td_identity(td_builder *b, td_val x)
{
    return x ? emit_view(b, &op_identity, x, x->shape) : NULL;
}

bool td_is_identity(td_val x)
{
    return td_made_by(x, &op_identity);
}

td_val td_frozen(td_builder *b, td_val x, td_val source)
{
    td_place_text place = td_place_show(b->place);
    td_val y = td_emit(b, &(td_recipe){&op_frozen, TD_IN(x, source), .out = {{x->dtype, x->shape}},
                                       TD_PARAMS(place)});
    y->untyped = x->untyped;
    return y;
}

td_val td_stop_gradient(td_builder *b, td_val x)
{
    return x ? emit_view(b, &td_op_stop_gradient, x, x->shape) : NULL;
}

static td_val stop_gradient_build(td_builder *b, const td_args *a)
{
    return td_stop_gradient(b, a->in[0]);
}

static bool same_view(const td_node *s, td_view *view, int64_t *offset)
{
    (void)s, (void)view, (void)offset;
    return true;
}

static td_val stop_gradient_simplify(td_builder *b, const td_node *s)
{
    (void)b;
    return s->in[0];
}

/* A view, and not an expansion, so that expansions may use it. */
const td_op td_op_stop_gradient = {
    TD_OP("stop_gradient", "`x`, as a constant for every derivative.", "x"),
    .types = TD_TYPES_SAME,
    .build = stop_gradient_build,
    .view = same_view,
    .simplify = stop_gradient_simplify,
    .jvp = no_tangent,
};

/* ---- reshape ---- */

static bool reshape_view(const td_node *s, td_view *view, int64_t *offset)
{
    (void)offset;
    return td_view_reshape(view, s->out->shape);
}

static void reshape_transpose(td_builder *b, const td_node *s, td_val dy, td_val *dx)
{
    dx[0] = td_reshape(b, dy, s->in[0]->shape);
}

/* Any rearrangement of a single broadcast element is a broadcast of it. */
td_val td_rebroadcast(td_builder *b, const td_node *s)
{
    td_val x = td_made_by(s->in[0], &td_op_broadcast) ? s->in[0]->node->in[0] : NULL;
    if (!x || td_count(x) != 1)
        return NULL;
    return td_broadcast(b, td_reshape(b, x, &(td_shape){0}), s->out->shape);
}

static td_val reshape_simplify(td_builder *b, const td_node *s)
{
    if (td_made_by(s->in[0], s->op))
        return td_reshape(b, s->in[0]->node->in[0], s->out->shape);
    return td_rebroadcast(b, s);
}

static const td_op op_reshape = {
    TD_PRIMITIVE("reshape"),        .view = reshape_view,         .jvp = td_view_jvp,
    .transpose = reshape_transpose, .simplify = reshape_simplify,
};

td_val td_reshape(td_builder *b, td_val x, const td_shape *shape)
{
    return !x || td_shape_equal(x->shape, shape) ? x : emit_view(b, &op_reshape, x, shape);
}

td_val td_insert_axes(td_builder *b, td_val x, td_axes axes)
{
    if (!x)
        return NULL;
    td_shape shape = {.rank = td_rank(x) + __builtin_popcount(axes)};
    if (shape.rank > TD_MAX_RANK)
        return td_reject(b, TD_SHAPE_MISMATCH,
                         "the result would have rank %d, past the limit of %d", shape.rank,
                         TD_MAX_RANK);
    for (int axis = 0, old = 0; axis < shape.rank; axis++)
        shape.dims[axis] = td_axes_has(axes, axis) ? 1 : td_dim(x, old++);
    return td_reshape(b, x, &shape);
}

td_val td_remove_axes(td_builder *b, td_val x, td_axes axes)
{
    td_shape shape = {0};
    for (int axis = 0; x && axis < td_rank(x); axis++)
        if (!td_axes_has(axes, axis))
            shape.dims[shape.rank++] = td_dim(x, axis);
    return td_reshape(b, x, &shape);
}

/* ---- broadcast: explicit, so that one rule sums over it ---- */

static bool broadcast_view(const td_node *s, td_view *view, int64_t *offset)
{
    (void)offset;
    td_view_broadcast(view, s->out->shape);
    return true;
}

static void broadcast_transpose(td_builder *b, const td_node *s, td_val dy, td_val *dx)
{
    dx[0] = td_sum(b, dy, td_differing_axes(s->in[0]->shape, s->out->shape));
}

static td_val broadcast_simplify(td_builder *b, const td_node *s)
{
    return td_made_by(s->in[0], s->op) ? td_broadcast(b, s->in[0]->node->in[0], s->out->shape)
                                       : NULL;
}

const td_op td_op_broadcast = {
    TD_PRIMITIVE("broadcast"),        .view = broadcast_view,         .jvp = td_view_jvp,
    .transpose = broadcast_transpose, .simplify = broadcast_simplify,
};

td_val td_broadcast(td_builder *b, td_val x, const td_shape *shape)
{
    if (!x || td_shape_equal(x->shape, shape))
        return x;
    td_shape both;
    if (!td_shape_broadcast(x->shape, shape, &both) || !td_shape_equal(&both, shape))
        return td_reject(b, TD_SHAPE_MISMATCH, "cannot broadcast %s to %s", TD_SHOW(x),
                         td_shape_show(shape).text);
    x = td_insert_axes(b, x, td_axes_all(shape->rank - td_rank(x)));
    return td_shape_equal(x->shape, shape) ? x : emit_view(b, &td_op_broadcast, x, shape);
}

/* ---- permute, whose parameters are the order ---- */

static bool permute_view(const td_node *s, td_view *view, int64_t *offset)
{
    (void)offset;
    td_view_permute(view, s->params);
    return true;
}

static void permute_transpose(td_builder *b, const td_node *s, td_val dy, td_val *dx)
{
    const int *order = s->params;
    int inverse[TD_MAX_RANK] = {0};
    for (int axis = 0; axis < td_rank(s->out); axis++)
        inverse[order[axis]] = axis;
    dx[0] = td_permute(b, dy, inverse);
}

static td_val permute_simplify(td_builder *b, const td_node *s)
{
    if (!td_made_by(s->in[0], s->op))
        return td_rebroadcast(b, s);
    const int *first = s->in[0]->node->params, *second = s->params;
    int both[TD_MAX_RANK] = {0};
    for (int axis = 0; axis < td_rank(s->out); axis++)
        both[axis] = first[second[axis]];
    return td_permute(b, s->in[0]->node->in[0], both);
}

const td_op td_op_permute = {
    TD_PRIMITIVE("permute"),        .view = permute_view,         .jvp = td_view_jvp,
    .transpose = permute_transpose, .simplify = permute_simplify,
};

td_val td_permute(td_builder *b, td_val x, const int *order)
{
    if (!x)
        return NULL;
    td_shape shape = {.rank = td_rank(x)};
    bool moves = false;
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.dims[axis] = td_dim(x, order[axis]);
        moves |= order[axis] != axis;
    }
    if (!moves)
        return x;
    return td_emit(b,
                   &(td_recipe){&td_op_permute, TD_IN(x), .out = {{x->dtype, &shape}},
                                .params = order, .param_size = (size_t)shape.rank * sizeof(int)});
}

td_val td_swap_axes(td_builder *b, td_val x, int axis1, int axis2)
{
    int order[TD_MAX_RANK];
    for (int axis = 0; axis < TD_MAX_RANK; axis++)
        order[axis] = axis == axis1 ? axis2 : axis == axis2 ? axis1 : axis;
    return td_permute(b, x, order);
}

td_val td_merge_last(td_builder *b, td_val x, td_axes axes)
{
    if (!x)
        return NULL;
    int order[TD_MAX_RANK] = {0};
    td_shape shape = {0};
    for (int axis = 0; axis < td_rank(x); axis++) {
        if (!td_axes_has(axes, axis)) {
            order[shape.rank] = axis;
            shape.dims[shape.rank++] = td_dim(x, axis);
        }
    }
    if (shape.rank == td_rank(x))
        return td_insert_axes(b, x, (td_axes)1 << shape.rank);
    for (int axis = 0, placed = shape.rank; axis < td_rank(x); axis++)
        if (td_axes_has(axes, axis))
            order[placed++] = axis;
    shape.dims[shape.rank++] = td_count_along(x, axes);
    return td_reshape(b, td_permute(b, x, order), &shape);
}
