/* Summaries of data: those that pass over missing values, quantiles, and covariances. */
#include <float.h>
#include <inttypes.h>
#include <math.h>

#include "core/ops/apply.h"
#include "core/ops/formula.h"

#define AXIS_ATTRS TD_ATTRS(TD_OPTIONAL("axis", INTS), TD_DEFAULT("keepdims", BOOL, false))

/* ---- Missing values ---- */

static double largest(td_dtype dtype)
{
    return dtype == TD_FLOAT16    ? 0x1.ffcp15
           : dtype == TD_BFLOAT16 ? 0x1.fep127
           : dtype == TD_FLOAT32  ? FLT_MAX
                                  : DBL_MAX;
}

static td_val nan_to_num_build(td_builder *b, const td_args *a)
{
    td_val x = a->in[0], y = x;
    double most = largest(a->dtype), usual[] = {0, most, -most};
    for (int i = 0; i < 3 && td_is_float(x->dtype); i++) {
        td_attr value = a->attr[i].given ? a->attr[i] : (td_attr){.number = usual[i]};
        td_val found = i ? td_equals(b, x, i == 1 ? INFINITY : -INFINITY) : td_ne(b, x, x);
        y = td_where(b, found, td_widen(b, td_attr_scalar(b, &value, a->dtype)), y);
    }
    return y;
}

const td_op td_op_nan_to_num = {
    TD_OP("nan_to_num",
          "Replaces NaN and the infinities. Those become the largest finite numbers unless others "
          "are given.",
          "x"),
    TD_ATTRS(TD_DEFAULT("nan", FLOAT, 0), TD_OPTIONAL("posinf", FLOAT),
             TD_OPTIONAL("neginf", FLOAT)),
    .types = TD_TYPES_NUMBER,
    .build = nan_to_num_build,
};

static td_val without_nan_build(td_builder *b, const td_args *a)
{
    td_val x = a->in[0], present = td_eq(b, x, x);
    td_axes axes = td_axes_of(b, &a->attr[0], x);
    td_val y = td_sum(b, td_where(b, present, x, td_scalar(b, 0)), axes);
    if (a->op == &td_op_nanmean)
        y = td_div(b, y, td_sum(b, td_cast(b, present, x->dtype), axes));
    return a->attr[1].integer ? y : td_remove_axes(b, y, axes);
}

const td_op td_op_nansum = {
    TD_OP("nansum", "The sum of the elements that are not NaN.", "x"),
    AXIS_ATTRS,
    .types = TD_TYPES_ACCUMULATE,
    .build = without_nan_build,
};

const td_op td_op_nanmean = {
    TD_OP("nanmean", "The mean of the elements that are not NaN.", "x"),
    AXIS_ATTRS,
    .types = TD_TYPES_FLOAT,
    .build = without_nan_build,
};

/* ---- Quantiles ---- */

/* A share of the way along `count` elements, as a position on the last of `rank` axes. */
static td_val position_of(td_builder *b, td_val q, int64_t count, int rank)
{
    td_val along = td_scale(b, td_at_least_vector(b, q), (double)(count - 1));
    return td_insert_axes(b, along, td_axes_all(rank - 1));
}

static td_val require_share(td_builder *b, td_val q)
{
    td_val ok = td_and(b, td_le(b, td_scalar(b, 0), q), td_le(b, q, td_scalar(b, 1)));
    return td_require(b, q, ok, TD_BAD_ATTRIBUTE, "is out of range: q is from 0 to 1");
}

/* Gives the last axis of `sorted` one element for each of the float64 `q`. */
static td_val between(td_builder *b, td_val sorted, td_val q)
{
    int last = td_rank(sorted) - 1;
    int64_t count = td_dim(sorted, -1);
    td_val positions = position_of(b, q, count, last + 1); /* a check has no derivative */
    td_val below = td_cast(b, position_of(b, require_share(b, q), count, last + 1), TD_INT64);
    td_val above =
        td_binary(b, &td_op_minimum, td_add(b, below, td_integer(b, 1)), td_integer(b, count - 1));
    td_val share = td_cast(b, td_sub(b, positions, td_cast(b, below, TD_FLOAT64)), sorted->dtype);
    td_val low = td_gather(b, sorted, below, last), high = td_gather(b, sorted, above, last);
    /* In this form an infinity beside the position does no harm. */
    td_val y = td_add(b, td_chain(b, low, td_one_minus(b, share)), td_chain(b, high, share));
    y = td_where(b, td_eq(b, low, high), low, y);
    td_val top = td_slice_axis(b, sorted, last, count - 1, 1);
    return td_where(b, td_eq(b, top, top), y, top);
}

static td_val quantiles(td_builder *b, const td_args *a, td_val q)
{
    td_val x = a->in[0];
    td_axes axes = td_axes_of(b, &a->attr[0], x);
    int64_t count = td_count_along(x, axes);
    if (!count || td_rank(q) > 1)
        return count ? td_reject(b, TD_SHAPE_MISMATCH, "q must be a number or a vector, not %s",
                                 TD_SHOW(q))
                     : td_reject(b, TD_SHAPE_MISMATCH, "there are no elements on those axes of %s",
                                 TD_SHOW(x));
    td_val lines = td_merge_last(b, x, axes);
    td_val sorted = td_apply(b, (td_args){&td_op_sort, &lines, 1, .attr = {td_int_attr(-1)}});
    if (td_broken(b))
        return &b->poison;
    td_val y = between(b, sorted, q);
    y = td_broken(b) ? y : td_last_axis_first(b, y);
    y = td_rank(q) ? y : td_remove_axes(b, y, td_axis_bit(0));
    return a->attr[1].integer ? td_insert_axes(b, y, axes << td_rank(q)) : y;
}

static td_val median_build(td_builder *b, const td_args *a)
{
    return quantiles(b, a, td_full(b, TD_FLOAT64, &(td_shape){0}, 0.5));
}

const td_op td_op_median = {
    TD_OP("median", "The middle element, the mean of the middle two, or NaN if there is one.", "x"),
    AXIS_ATTRS,
    .types = TD_TYPES_FLOAT,
    .build = median_build,
};

static td_val quantile_build(td_builder *b, const td_args *a)
{
    return quantiles(b, a, td_cast(b, a->in[1], TD_FLOAT64));
}

const td_op td_op_quantile = {
    TD_OP("quantile",
          "The value that a share `q` of the elements lie below, interpolated linearly. A vector "
          "`q` adds a first axis.",
          "x", "q"),
    AXIS_ATTRS,
    .types = TD_TYPES_FLOAT,
    .exempt = 1 << 1,
    .build = quantile_build,
};

/* ---- Covariances ---- */

static td_val as_rows(td_builder *b, td_val x, bool rowvar)
{
    if (td_rank(x) != 1 && td_rank(x) != 2)
        return td_reject(b, TD_SHAPE_MISMATCH, "takes vectors and matrices, not %s", TD_SHOW(x));
    if (td_rank(x) == 1)
        return td_insert_axes(b, x, td_axis_bit(0));
    return rowvar ? x : td_transposed(b, x);
}

/* A row for each variable, less its mean. */
static td_val deviations(td_builder *b, const td_args *a)
{
    td_val rows[2] = {as_rows(b, a->in[0], a->attr[0].integer)};
    rows[1] = a->in[1] ? as_rows(b, a->in[1], a->attr[0].integer) : NULL;
    if (rows[1] && td_dim(rows[0], 1) != td_dim(rows[1], 1))
        td_reject(b, TD_SHAPE_MISMATCH, "x, %s, and y, %s, differ in their count of observations",
                  TD_SHOW(a->in[0]), TD_SHOW(a->in[1]));
    if (td_broken(b))
        return &b->poison;
    td_val x = rows[1] ? td_concat(b, rows, 2, 0) : rows[0];
    return td_sub(b, x, td_mean(b, x, td_axis_bit(1)));
}

/* As in NumPy, one variable gives a scalar. */
static td_val products(td_builder *b, td_val rows)
{
    if (td_broken(b))
        return &b->poison;
    td_val y = td_matmul(b, rows, td_transposed(b, rows));
    return td_dim(rows, 0) == 1 ? td_reshape(b, y, &(td_shape){0}) : y;
}

static td_val cov_build(td_builder *b, const td_args *a)
{
    td_val rows = deviations(b, a);
    double freedom = (double)td_dim(rows, 1) - a->attr[1].number;
    if (!(freedom > 0))
        return td_reject(b, TD_SHAPE_MISMATCH,
                         "needs more than ddof observations, and has %" PRId64, td_dim(rows, 1));
    return td_div(b, products(b, rows), td_scalar(b, freedom));
}

const td_op td_op_cov = {
    TD_OP("cov",
          "The covariances of the rows of `x` and then `y`, or without `rowvar` of their columns.",
          "x", "y"),
    .signature.optional = 1,
    TD_ATTRS(TD_DEFAULT("rowvar", BOOL, true), TD_DEFAULT("ddof", FLOAT, 1)),
    .types = TD_TYPES_FLOAT,
    .build = cov_build,
};

static td_val corrcoef_build(td_builder *b, const td_args *a)
{
    td_val rows = deviations(b, a);
    if (!td_dim(rows, 1))
        td_reject(b, TD_SHAPE_MISMATCH, "there are no observations in %s", TD_SHOW(a->in[0]));
    if (td_broken(b))
        return &b->poison;
    /* The scale cancels, and keeps the squares in range. */
    rows = td_div(b, rows, td_amax(b, td_abs(b, td_stop_gradient(b, rows)), td_axis_bit(1)));
    td_val lengths = td_sqrt(b, td_sum(b, td_square(b, rows), td_axis_bit(1)));
    td_val y = products(b, td_div(b, rows, lengths));
    /* Rounding may pass 1. */
    return td_where(b, td_lt(b, td_scalar(b, 1), td_abs(b, y)), td_unary(b, &td_op_sign, y), y);
}

const td_op td_op_corrcoef = {
    TD_OP("corrcoef", "Pearson's correlations, of the variables that `cov` takes.", "x", "y"),
    .signature.optional = 1,
    TD_ATTRS(TD_DEFAULT("rowvar", BOOL, true)),
    .types = TD_TYPES_FLOAT,
    .build = corrcoef_build,
};
