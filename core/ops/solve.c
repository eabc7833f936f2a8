/* General systems, inverses and determinants, all from one LU factorisation. */
#include <float.h>
#include <math.h>

#include "core/kernel/linalg.h"
#include "core/ops/linalg.h"

/* ---- The factors ---- */

static bool lu_run(td_ctx *cx, const td_launch *l)
{
    return td_lu_run(cx, &l->out[0], &l->out[1], &l->out[2], l->in);
}

static double lu_cost(const td_launch *l)
{
    return td_batch_cost(l, td_lu_work(td_first_size(l, -1)));
}

static const td_op op_lu = {TD_PRIMITIVE("lu"), .run = lu_run, .cost = lu_cost, .in_place = true};

/* See td_lu_run. Each node below has an operand of its own, and then these as inputs. */
typedef struct factors {
    td_val a, lu, pivots, orders, signs;
} factors;

enum {
    MATRIX = 1 /* the input that `a` is */
};

static factors factors_in(const td_node *s)
{
    return (factors){s->in[MATRIX], s->in[2], s->in[3], s->in[4], s->in[5]};
}

static td_val emit(td_builder *b, const td_op *op, td_val x, const factors *f, bool transposed)
{
    return td_emit(b, &(td_recipe){op, TD_IN(x, f->a, f->lu, f->pivots, f->orders, f->signs),
                                   .out = {{x->dtype, x->shape}}, TD_PARAMS(transposed)});
}

static factors factorise(td_builder *b, td_val a)
{
    td_shape orders = td_batched(td_batch_of(a), 2, td_dim(a, -1));
    td_shape signs = td_batched(td_batch_of(a), 1, 1);
    td_val columns = td_emit(
        b, &(td_recipe){&op_lu, TD_IN(td_transposed(b, a)),
                        .out = {{a->dtype, a->shape}, {TD_INT64, &orders}, {a->dtype, &signs}}});
    td_val lu = td_transposed(b, columns);
    return (factors){a, lu, td_pivots_of(b, lu), td_sibling(b, columns, 1),
                     td_sibling(b, columns, 2)};
}

static factors factorise_regular(td_builder *b, td_val a)
{
    factors f = factorise(b, a);
    f.pivots = td_nonzero_pivots(b, f.lu);
    return f;
}

/* ---- solve, with a or its transpose ---- */

static bool is_transposed(const td_node *s)
{
    return *(const bool *)s->params;
}

static td_val reordered(td_builder *b, const factors *f, bool back, td_val x)
{
    if (td_broken(b))
        return &b->poison;
    int rows = td_rank(x) - 2;
    return td_gather(b, x, td_transposed(b, td_slice_axis(b, f->orders, rows, back, 1)), rows);
}

static td_val substitute_twice(td_builder *b, const factors *f, bool transposed, td_val x)
{
    if (transposed) {
        td_val ul = td_transposed(b, f->lu);
        x = td_substituted(b, ul, f->pivots, true, x);
        return reordered(b, f, true, td_substituted(b, ul, NULL, false, x));
    }
    x = td_substituted(b, f->lu, NULL, true, reordered(b, f, false, x));
    return td_substituted(b, f->lu, f->pivots, false, x);
}

static void solve_expand(td_builder *b, const td_node *s, td_val *results)
{
    factors f = factors_in(s);
    results[0] = substitute_twice(b, &f, is_transposed(s), s->in[0]);
}

static td_val solve_jvp(td_builder *b, const td_node *s, const td_val *dx)
{
    factors f = factors_in(s);
    td_val da = is_transposed(s) ? td_transposed(b, dx[MATRIX]) : dx[MATRIX];
    return emit(b, s->op, td_sub(b, dx[0], td_matmul(b, da, s->out)), &f, is_transposed(s));
}

static void solve_transpose(td_builder *b, const td_node *s, td_val dy, td_val *dx)
{
    factors f = factors_in(s);
    dx[0] = emit(b, s->op, dy, &f, !is_transposed(s));
}

static td_val solve_build(td_builder *b, const td_args *a)
{
    td_val matrix = a->in[0], rhs = a->in[1];
    if (!td_is_square(b, matrix) || !td_is_right_side(b, matrix, rhs))
        return &b->poison;
    factors f = factorise_regular(b, matrix);
    td_val x = emit(b, &td_op_solve, td_side_by_side(b, matrix, rhs), &f, false);
    return td_one_by_one(b, x, matrix, rhs);
}

const td_op td_op_solve = {
    TD_OP("solve",
          "The `x` with `a @ x` equal to `b`, which is a vector or matrices. Batch axes broadcast. "
          "A singular `a` is an error.",
          "a", "b"),
    .types = TD_TYPES_FLOAT,
    .build = solve_build,
    .expand = solve_expand,
    .jvp = solve_jvp,
    .transpose = solve_transpose,
};

/* ---- inv ---- */

static td_val identity_like(td_builder *b, td_val a)
{
    int64_t n = td_dim(a, -1);
    td_val on = td_eq(b, td_iota(b, n, 0, 2), td_iota(b, n, 1, 2));
    return td_broadcast(b, td_cast(b, on, a->dtype), a->shape);
}

static td_val inverse(td_builder *b, const factors *f)
{
    return emit(b, &td_op_solve, identity_like(b, f->a), f, false);
}

static td_val inv_build(td_builder *b, const td_args *a)
{
    if (!td_is_square(b, a->in[0]))
        return &b->poison;
    factors f = factorise_regular(b, a->in[0]);
    return inverse(b, &f);
}

const td_op td_op_inv = {
    TD_OP("inv", "The inverse of each matrix. A singular one is an error.", "a"),
    .types = TD_TYPES_FLOAT,
    .build = inv_build,
};

/* ---- Determinants. Until an op ends, each is a matrix of one element. ---- */

static td_axes last_two(td_val x)
{
    return td_rank(x) < 2 ? 0 : (td_axes)3 << (td_rank(x) - 2);
}

/* A sum or product of a vector for each matrix. */
static td_val over_pivots(td_builder *b, const td_op *fold, const factors *f, td_val x)
{
    if (!td_dim(x, -1))
        return td_full(b, x->dtype, f->signs->shape, fold == &td_op_prod);
    x = td_insert_axes(b, x, td_axis_bit(td_rank(x)));
    return td_emit(b, &(td_recipe){fold, TD_IN(x), .out = {{x->dtype, f->signs->shape}}});
}

/* In float64, where the product of float32 pivots is slow to overflow on its way. */
static td_val signed_product(td_builder *b, const factors *f, td_val pivots)
{
    td_val product = over_pivots(b, &td_op_prod, f, td_cast(b, pivots, TD_FLOAT64));
    return td_mul(b, f->signs, product);
}

/* The sum of da * slopes over each matrix. */
static td_val along(td_builder *b, td_val da, td_val slopes)
{
    return td_sum(b, td_chain(b, da, slopes), last_two(slopes));
}

static td_val determinant(td_builder *b, const factors *f)
{
    td_val product = signed_product(b, f, f->pivots), zero = td_scalar(b, 0);
    return emit(b, &td_op_det, td_where(b, td_eq(b, product, zero), zero, product), f, false);
}

/* The cofactors are det(a) * inv(a).T. The derivative of that is lost in rounding at a singular
 * matrix, so there it is NaN. */
static td_val cofactors_jvp(td_builder *b, const td_node *s, const td_val *dx)
{
    factors f = factors_in(s);
    td_val turned = td_transposed(b, inverse(b, &f)), da = dx[MATRIX];
    td_val terms = td_sub(b, td_chain(b, along(b, da, turned), turned),
                          td_matmul(b, td_matmul(b, turned, td_transposed(b, da)), turned));
    td_val singular =
        over_pivots(b, &td_op_sum, &f, td_cast(b, td_equals(b, f.pivots, 0), f.pivots->dtype));
    return td_chain(b, terms, td_where(b, singular, td_scalar(b, NAN), determinant(b, &f)));
}

static const td_op op_cofactors = {
    TD_PRIMITIVE("cofactors"),
    .expand = td_as_given,
    .jvp = cofactors_jvp,
};

/* The errors of a small pivot cancel between the determinant and the inverse. So a zero one may be
 * replaced by a rounding error of the least of the others: beside the largest cofactor, that is all
 * it changes. A matrix of zeros has none, and needs none. */
static td_val cofactors(td_builder *b, const factors *f)
{
    td_val a = td_stop_gradient(b, f->a), top = td_amax(b, td_abs(b, a), last_two(a));
    td_val sizes = td_where(b, f->pivots, td_abs(b, f->pivots), td_merge_last(b, top, last_two(a)));
    td_val error = td_scale(b, over_pivots(b, &td_op_min, f, sizes),
                            a->dtype == TD_FLOAT64 ? DBL_EPSILON : FLT_EPSILON);
    td_val small = td_merge_last(b, td_where(b, top, error, td_scalar(b, 1)), last_two(a));
    factors near = *f;
    near.pivots = td_where(b, f->pivots, f->pivots, small);
    td_val det = signed_product(b, f, near.pivots);
    if (td_dim(a, -1) > 1)
        det = td_where(b, top, det, td_scalar(b, 0));
    td_val turned = td_transposed(b, substitute_twice(b, &near, false, identity_like(b, a)));
    return emit(b, &op_cofactors, td_chain(b, turned, det), f, false);
}

static td_val det_jvp(td_builder *b, const td_node *s, const td_val *dx)
{
    factors f = factors_in(s);
    return td_count(f.a) ? along(b, dx[MATRIX], cofactors(b, &f)) : NULL;
}

static td_val logabsdet_jvp(td_builder *b, const td_node *s, const td_val *dx)
{
    factors f = factors_in(s);
    return along(b, dx[MATRIX], td_transposed(b, inverse(b, &f)));
}

static td_val logarithm(td_builder *b, const factors *f, bool absolute)
{
    td_val total = over_pivots(b, &td_op_sum, f, td_log(b, td_abs(b, f->pivots)));
    if (!absolute) {
        td_val sign = signed_product(b, f, td_unary(b, &td_op_sign, f->pivots));
        total = td_where(b, td_lt(b, sign, td_scalar(b, 0)), td_scalar(b, NAN), total);
    }
    return emit(b, &td_op_logabsdet, total, f, false);
}

static td_val det_build(td_builder *b, const td_args *a)
{
    if (!td_is_square(b, a->in[0]))
        return &b->poison;
    factors f = factorise(b, a->in[0]);
    td_val y = a->op == &td_op_det ? determinant(b, &f) : logarithm(b, &f, a->op != &td_op_logdet);
    return td_remove_axes(b, y, last_two(y));
}

const td_op td_op_det = {
    TD_OP("det",
          "The determinant of each matrix. At a singular one the gradient is finite, and higher "
          "derivatives are NaN.",
          "a"),
    .types = TD_TYPES_FLOAT,
    .build = det_build,
    .expand = td_as_given,
    .jvp = det_jvp,
};

const td_op td_op_logdet = {
    TD_OP("logdet", "`log(det(a))`, without overflow. It is NaN if the determinant is negative.",
          "a"),
    .types = TD_TYPES_FLOAT,
    .build = det_build,
};

const td_op td_op_logabsdet = {
    TD_OP("logabsdet", "`log(abs(det(a)))`, without overflow.", "a"),
    .types = TD_TYPES_FLOAT,
    .build = det_build,
    .expand = td_as_given,
    .jvp = logabsdet_jvp,
};
