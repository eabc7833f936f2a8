/* Triangular systems, and the Cholesky factor. */
#include "core/kernel/linalg.h"
#include "core/ops/linalg.h"

/* ---- substitute(rhs, t, pivots), whose parameter says whether the triangle is the lower ---- */

static bool is_lower(const void *params)
{
    return *(const bool *)params;
}

static td_val pivots_in(const td_val *in, const td_node *s)
{
    return s->inputs > 2 ? in[2] : NULL;
}

static bool substitute_run(td_ctx *cx, const td_launch *l)
{
    td_view pivots = l->in[l->inputs - 1];
    if (l->inputs > 2) { /* as columns */
        pivots.strides[pivots.shape.rank] = 0;
        pivots.shape.dims[pivots.shape.rank++] = 1;
    }
    return td_load_first(cx, l) &&
           td_substitute_run(cx, l->out, &l->in[1], l->inputs > 2 ? &pivots : NULL,
                             is_lower(l->params));
}

static double substitute_cost(const td_launch *l)
{
    return td_batch_cost(l, td_substitute_work(td_first_size(l, -2), td_first_size(l, -1)));
}

/* Where in an n by n matrix the lower or upper triangle is. */
static td_val triangle(td_builder *b, int64_t n, bool lower, bool with_diagonal)
{
    return td_binary(b, with_diagonal ? &td_op_le : &td_op_lt, td_iota(b, n, lower, 2),
                     td_iota(b, n, !lower, 2));
}

/* The pivots are the diagonal of t, so their tangent is in t's. */
static td_val substitute_jvp(td_builder *b, const td_node *s, const td_val *dx)
{
    td_val t = s->in[1], pivots = pivots_in(s->in, s), dt = dx[1];
    bool lower = is_lower(s->params);
    if (dt)
        dt = td_where(b, triangle(b, td_dim(t, -1), lower, pivots != NULL), dt, td_scalar(b, 0));
    return td_substituted(b, t, pivots, lower, td_sub(b, dx[0], td_matmul(b, dt, s->out)));
}

static void substitute_transpose(td_builder *b, const td_node *s, td_val dy, td_val *dx)
{
    dx[0] = td_substituted(b, td_transposed(b, s->in[1]), pivots_in(s->in, s), !is_lower(s->params),
                           dy);
}

static td_val substitute_batch(td_builder *b, const td_node *s, const td_val *in, unsigned shared)
{
    td_val t = s->in[1];
    bool lower = is_lower(s->params);
    if ((shared | 1) != (1U << s->inputs) - 1)
        return td_substituted(b, in[1], pivots_in(in, s), lower, in[0]);
    td_val x = td_substituted(b, t, pivots_in(s->in, s), lower, td_side_by_side(b, t, in[0]));
    return td_one_by_one(b, x, t, in[0]);
}

static const td_op op_substitute = {
    TD_PRIMITIVE("substitute"), .run = substitute_run, .cost = substitute_cost,
    .in_place = true,           .jvp = substitute_jvp, .transpose = substitute_transpose,
    .batch = substitute_batch,
};

td_val td_substituted(td_builder *b, td_val t, td_val pivots, bool lower, td_val rhs)
{
    if (!rhs)
        return NULL;
    return td_emit(b, &(td_recipe){&op_substitute, (td_val[]){rhs, t, pivots}, pivots ? 3 : 2,
                                   .out = {{rhs->dtype, rhs->shape}}, TD_PARAMS(lower)});
}

static td_val solve_triangular_build(td_builder *b, const td_args *a)
{
    td_val t = a->in[0], rhs = a->in[1];
    bool lower = a->attr[0].integer, transpose = a->attr[1].integer, unit = a->attr[2].integer;
    if (!td_is_square(b, t) || !td_is_right_side(b, t, rhs))
        return &b->poison;
    td_val pivots = unit ? NULL : td_nonzero_pivots(b, t);
    td_val x = td_substituted(b, transpose ? td_transposed(b, t) : t, pivots, lower != transpose,
                              td_side_by_side(b, t, rhs));
    return td_one_by_one(b, x, t, rhs);
}

const td_op td_op_solve_triangular = {
    TD_OP("solve_triangular",
          "`solve` with the upper triangle of `a`, or the lower, or with the transpose of that "
          "triangle. `unit_diagonal` takes the diagonal as ones.",
          "a", "b"),
    TD_ATTRS(TD_DEFAULT("lower", BOOL, false), TD_DEFAULT("transpose", BOOL, false),
             TD_DEFAULT("unit_diagonal", BOOL, false)),
    .types = TD_TYPES_FLOAT,
    .build = solve_triangular_build,
};

/* ---- Cholesky ---- */

static bool factor_run(td_ctx *cx, const td_launch *l)
{
    return td_load_first(cx, l) && td_cholesky_run(cx, l->out);
}

static double factor_cost(const td_launch *l)
{
    return td_batch_cost(l, td_cholesky_work(td_first_size(l, -1)));
}

static const td_op op_factor = {
    TD_PRIMITIVE("cholesky"),
    .run = factor_run,
    .cost = factor_cost,
    .in_place = true,
};

/* Writing the checked pivots back over themselves makes each use of the factor wait for them. */
static td_val checked(td_builder *b, td_val factor)
{
    int64_t n = td_dim(factor, -1);
    td_val pivots = td_pivots_of(b, factor);
    pivots =
        td_require_pivots(b, pivots, td_le(b, pivots, td_scalar(b, 0)), "is not positive definite");
    if (td_broken(b))
        return &b->poison;
    int last = td_rank(factor) - 2;
    td_val flat = td_merge_last(b, factor, (td_axes)3 << last);
    td_window diagonal = td_whole_window(flat);
    diagonal.shape.dims[last] = n;
    diagonal.step[last] = n + 1;
    return td_reshape(b, td_update(b, flat, pivots, &diagonal), factor->shape);
}

/* The lower triangle, with its diagonal halved. */
static td_val halved_triangle(td_builder *b, td_val x)
{
    int64_t n = td_dim(x, -1);
    td_val counts = td_add(b, td_cast(b, triangle(b, n, true, true), x->dtype),
                           td_cast(b, triangle(b, n, true, false), x->dtype));
    return td_chain(b, x, td_scale(b, counts, 0.5));
}

/* inverse(t) @ (x + x.T) @ inverse(t).T */
static td_val between_inverses(td_builder *b, td_val t, bool lower, td_val x)
{
    td_val pivots = td_pivots_of(b, t);
    x = td_substituted(b, t, pivots, lower, td_add(b, x, td_transposed(b, x)));
    return td_substituted(b, t, pivots, lower, td_transposed(b, x));
}

static td_val emit_pair(td_builder *b, const td_op *op, td_val x, td_val y)
{
    return td_emit(b, &(td_recipe){op, TD_IN(x, y), .out = {{x->dtype, x->shape}}});
}

/* cholesky_tangent(da, L) is twice the tangent, and cholesky_back(dL, L) is its transpose. */

static bool back_run(td_ctx *cx, const td_launch *l)
{
    return td_load_first(cx, l) && td_cholesky_back_run(cx, l->out, &l->in[1]);
}

static double back_cost(const td_launch *l)
{
    return 2 * factor_cost(l);
}

static void back_expand(td_builder *b, const td_node *s, td_val *results)
{
    td_val upper = td_transposed(b, s->in[1]);
    td_val half = halved_triangle(b, td_matmul(b, upper, s->in[0]));
    results[0] = between_inverses(b, upper, false, half);
}

static td_val back_batch(td_builder *b, const td_node *s, const td_val *in, unsigned shared)
{
    (void)shared;
    return emit_pair(b, s->op, in[0], in[1]);
}

static const td_op op_back = {
    TD_PRIMITIVE("cholesky_back"), .run = back_run,     .cost = back_cost, .in_place = true,
    .expand = back_expand,         .batch = back_batch,
};

static void tangent_expand(td_builder *b, const td_node *s, td_val *results)
{
    td_val l = s->in[1];
    results[0] = td_matmul(b, l, halved_triangle(b, between_inverses(b, l, true, s->in[0])));
}

static void tangent_transpose(td_builder *b, const td_node *s, td_val dy, td_val *dx)
{
    dx[0] = emit_pair(b, &op_back, dy, s->in[1]);
}

static const td_op op_tangent = {
    TD_PRIMITIVE("cholesky_tangent"),
    .expand = tangent_expand,
    .transpose = tangent_transpose,
};

static td_val cholesky_jvp(td_builder *b, const td_node *s, const td_val *dx)
{
    return td_chain(b, emit_pair(b, &op_tangent, dx[1], s->out), td_scalar(b, 0.5));
}

static td_val cholesky_build(td_builder *b, const td_args *a)
{
    td_val x = a->in[0];
    if (!td_is_square(b, x))
        return &b->poison;
    bool upper = a->attr[0].integer;
    x = upper ? td_transposed(b, x) : x;
    td_val l = td_emit(b, &(td_recipe){&op_factor, TD_IN(x), .out = {{x->dtype, x->shape}}});
    l = emit_pair(b, &td_op_cholesky, checked(b, l), x);
    return upper ? td_transposed(b, l) : l;
}

const td_op td_op_cholesky = {
    TD_OP("cholesky",
          "The lower triangular `L` with `L @ L.T` equal to a positive definite `a`, of which "
          "only the lower triangle is read. With `upper`, `L.T` from the upper triangle. The "
          "gradient is symmetric, as in PyTorch and JAX.",
          "a"),
    TD_ATTRS(TD_DEFAULT("upper", BOOL, false)),
    .types = TD_TYPES_FLOAT,
    .build = cholesky_build,
    .expand = td_as_given,
    .jvp = cholesky_jvp,
};
