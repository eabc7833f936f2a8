/* Ops along a series of samples: differences, running folds, integrals and interpolation. */
#include <inttypes.h>
#include <math.h>

#include "core/ops/apply.h"
#include "core/ops/formula.h"

/* `op` of each element and the one before it. */
static td_val with_previous(td_builder *b, const td_op *op, td_val x, int axis)
{
    int64_t count = td_dim(x, axis) - 1;
    return count < 0 ? x
                     : td_binary(b, op, td_slice_axis(b, x, axis, 1, count),
                                 td_slice_axis(b, x, axis, 0, count));
}

static td_val diff_build(td_builder *b, const td_args *a)
{
    td_val x = a->in[0];
    int64_t n = a->attr[0].integer;
    int axis = td_axis(b, a->attr[1].integer, td_rank(x));
    if (n < 0)
        return td_reject(b, TD_BAD_ATTRIBUTE, "n is %" PRId64 ", and cannot be negative", n);
    if (n > 1 && a->dtype == TD_BOOL) /* NumPy's would not be those of the same integers */
        return td_reject(b, TD_BAD_DTYPE, "for bools, n is 0 or 1; write diff(diff(x)), or cast x");
    for (; n > 0 && !td_broken(b) && td_dim(x, axis); n--)
        x = with_previous(b, &td_op_sub, x, axis);
    return x;
}

const td_op td_op_diff = {
    TD_OP("diff", "Each element less the one before it along an axis, `n` times over.", "x"),
    TD_ATTRS(TD_DEFAULT("n", INT, 1), TD_DEFAULT("axis", INT, -1)),
    .types = TD_TYPES_NUMBER,
    .build = diff_build,
};

/* ---- Running folds ---- */

static td_window every_other(td_val x, int axis, int64_t start, int64_t count)
{
    td_window window = td_whole_window(x);
    window.start[axis] = start;
    window.step[axis] = 2;
    window.shape.dims[axis] = count;
    return window;
}

/* The scan of the pairs is the result at odd positions, and one more step gives the even ones. That
 * takes linear work, and has exact derivatives at zeros. */
static td_val scan(td_builder *b, const td_op *op, td_val x, int axis)
{
    int64_t count = td_dim(x, axis), pairs = count / 2, later = (count - 1) / 2;
    if (count < 2 || td_broken(b))
        return x;
    td_window firsts = every_other(x, axis, 0, pairs), odd = every_other(x, axis, 1, pairs);
    td_val first = td_slice(b, x, &firsts);
    td_val running = scan(b, op, td_binary(b, op, first, td_slice(b, x, &odd)), axis);
    td_val y = td_update(b, x, running, &odd);
    if (!later)
        return y;
    td_window even = every_other(x, axis, 2, later);
    td_val before = td_slice_axis(b, running, axis, 0, later);
    return td_update(b, y, td_binary(b, op, before, td_slice(b, x, &even)), &even);
}

/* The factors after a zero meet each other first, and may overflow. So the zero wins against
 * anything, unless an infinity or NaN was among the factors themselves. */
static td_val running_product(td_builder *b, td_val x, int axis)
{
    if (!td_is_float(x->dtype))
        return scan(b, &td_op_mul, x, axis);
    td_val y = scan(b, &td_op_chain, x, axis), spoilt = td_scale(b, td_stop_gradient(b, x), 0);
    spoilt = td_apply(b, (td_args){&td_op_cumsum, &spoilt, 1, .attr = {td_int_attr(axis)}});
    return td_where(b, td_and(b, td_equals(b, y, 0), td_ne(b, spoilt, spoilt)), spoilt, y);
}

static td_val scan_build(td_builder *b, const td_args *a)
{
    td_val x = td_at_least_vector(b, a->in[0]);
    int axis = td_sole_axis(b, &a->attr[0], x);
    if (a->op == &td_op_cumprod)
        return running_product(b, x, axis);
    return scan(b, a->op == &td_op_cummax ? &td_op_maximum : &td_op_minimum, x, axis);
}

#define SCAN(id, typing, what)                                                        \
    TD_OP(#id, "Running " what " along an axis, which is needed above rank 1.", "x"), \
        TD_ATTRS(TD_OPTIONAL("axis", INT)), .types = TD_TYPES_##typing, .build = scan_build

const td_op td_op_cumprod = {SCAN(cumprod, ACCUMULATE, "products")};
const td_op td_op_cummax = {SCAN(cummax, NUMBER, "maxima")};
const td_op td_op_cummin = {SCAN(cummin, NUMBER, "minima")};

/* ---- Integrals ---- */

static td_val trapezoid_build(td_builder *b, const td_args *a)
{
    td_val y = a->in[0], x = a->in[1];
    int axis = td_axis(b, a->attr[1].integer, td_rank(y));
    td_axes along = td_axis_bit(axis);
    if (x && a->attr[0].given)
        return td_reject(b, TD_BAD_ATTRIBUTE, "give dx or x, not both");
    if (x && td_rank(x) == 1 && td_dim(x, 0) == td_dim(y, axis))
        x = td_insert_axes(b, x, td_axes_all(td_rank(y)) & ~along);
    else if (x && !td_shape_equal(x->shape, y->shape))
        return td_reject(b, TD_SHAPE_MISMATCH,
                         "x is %s, and must have the shape of y, %s, or lie along its axis %d",
                         TD_SHOW(x), TD_SHOW(y), axis);
    if (td_broken(b))
        return &b->poison;
    td_val widths = x ? with_previous(b, &td_op_sub, x, axis) : td_scalar(b, a->attr[0].number);
    td_val twice = td_mul(b, with_previous(b, &td_op_add, y, axis), widths);
    return td_remove_axes(b, td_scale(b, td_sum(b, twice, along), 0.5), along);
}

const td_op td_op_trapezoid = {
    TD_OP("trapezoid",
          "The integral of `y` by the trapezoid rule, over the points `x` or in steps of `dx`.",
          "y", "x"),
    .signature.optional = 1,
    TD_ATTRS(TD_DEFAULT("dx", FLOAT, 1), TD_DEFAULT("axis", INT, -1)),
    .types = TD_TYPES_FLOAT,
    .build = trapezoid_build,
};

static bool is_filled_vector(td_builder *b, const td_args *a, int input)
{
    td_val x = a->in[input];
    if (td_rank(x) != 1 || !td_count(x))
        td_reject(b, TD_SHAPE_MISMATCH, "%s must be a vector that is not empty, not %s",
                  a->op->signature.inputs[input], TD_SHOW(x));
    return !td_broken(b);
}

static td_val convolve_build(td_builder *b, const td_args *a)
{
    int mode = td_choice(b, a, 0);
    if (!is_filled_vector(b, a, 0) || !is_filled_vector(b, a, 1))
        return &b->poison;
    bool swapped = td_count(a->in[1]) > td_count(a->in[0]);
    td_val signal = a->in[swapped], kernel = a->in[!swapped];
    int64_t size = td_count(kernel);
    const int64_t padding[][2] = {{size - 1, size - 1}, {size / 2, (size - 1) / 2}, {0, 0}};
    td_shape padded = {1, {td_count(signal) + padding[mode][0] + padding[mode][1]}};
    td_window middle = {*signal->shape, {padding[mode][0]}, {1}};
    td_window backwards = {*kernel->shape, {size - 1}, {-1}};
    signal = td_update(b, td_full(b, signal->dtype, &padded, 0), signal, &middle);
    td_axes leading = td_axes_all(2);
    td_val in[3] = {td_insert_axes(b, signal, leading)};
    in[1] = td_insert_axes(b, td_slice(b, kernel, &backwards), leading);
    td_val y = td_apply(b, (td_args){&td_op_conv, in, 3, .attr[3] = td_int_attr(1)});
    return td_remove_axes(b, y, leading);
}

const td_op td_op_convolve = {
    TD_OP("convolve",
          "The convolution of two vectors, as floats. The modes `\"same\"` and `\"valid\"` keep "
          "its middle: as long as the longer, or where they overlap fully. The longer is padded "
          "with zeros.",
          "a", "v"),
    TD_ATTRS(TD_CHOICE("mode", "full", "same", "valid")),
    .types = TD_TYPES_FLOAT,
    .build = convolve_build,
};

/* ---- Looking up in a sorted vector ---- */

/* In the order of `sort`, where NaN is largest. */
static td_val precedes(td_builder *b, td_val x, td_val y)
{
    return td_or(b, td_lt(b, x, y), td_and(b, td_eq(b, x, x), td_ne(b, y, y)));
}

/* For each of the vector `values`, how many of `sorted` precede it, or with `right` do not follow
 * it. A binary search that settles one bit at a time. */
static td_val count_below(td_builder *b, td_val sorted, td_val values, bool right)
{
    int64_t size = td_count(sorted);
    td_val count = td_full(b, TD_INT64, values->shape, 0);
    for (int64_t step = INT64_C(1) << 62; step && !td_broken(b); step /= 2) {
        if (step > size)
            continue;
        td_val more = td_binary(b, &td_op_minimum, td_add(b, count, td_integer(b, step)),
                                td_integer(b, size));
        td_val last = td_gather(b, sorted, td_sub(b, more, td_integer(b, 1)), 0);
        count = right ? td_where(b, precedes(b, values, last), count, more)
                      : td_where(b, precedes(b, last, values), more, count);
    }
    return count;
}

static td_val flattened(td_builder *b, td_val x)
{
    return td_reshape(b, x, &(td_shape){1, {td_count(x)}});
}

static td_val searchsorted_build(td_builder *b, const td_args *a)
{
    bool right = td_choice(b, a, 0);
    if (td_rank(a->in[0]) != 1)
        return td_reject(b, TD_SHAPE_MISMATCH, "a must be a vector, not %s", TD_SHOW(a->in[0]));
    td_val sorted = td_widen(b, a->in[0]), values = td_widen(b, flattened(b, a->in[1]));
    return td_reshape(b, count_below(b, sorted, values, right), a->in[1]->shape);
}

const td_op td_op_searchsorted = {
    TD_OP("searchsorted",
          "Where each of `v` would go in the sorted vector `a`: before its equals, or on the side "
          "`\"right\"` after them.",
          "a", "v"),
    TD_DISCRETE,
    TD_ATTRS(TD_CHOICE("side", "left", "right")),
    .types = TD_TYPES_TEST,
    .build = searchsorted_build,
};

static td_val require_rising(td_builder *b, td_val x)
{
    td_val parts[] = {td_slice_axis(b, x, 0, 0, 1), NULL};
    parts[1] = td_slice_axis(b, x, 0, 0, td_count(x) - 1);
    return td_require(b, x, td_le(b, td_concat(b, parts, 2, 0), x), TD_BAD_ATTRIBUTE,
                      "is out of order: xp must rise, and have no NaN");
}

/* Beyond either end both neighbours are the end, so the line is flat. */
static td_val interp_build(td_builder *b, const td_args *a)
{
    if (!is_filled_vector(b, a, 1))
        return &b->poison;
    if (!td_shape_equal(a->in[1]->shape, a->in[2]->shape))
        return td_reject(b, TD_SHAPE_MISMATCH, "xp is %s, but fp is %s", TD_SHOW(a->in[1]),
                         TD_SHOW(a->in[2]));
    td_val x = flattened(b, a->in[0]), xp = a->in[1], fp = a->in[2];
    td_val count = count_below(b, require_rising(b, xp), x, true);
    td_val left = td_maximum(b, td_sub(b, count, td_integer(b, 1)), td_integer(b, 0));
    td_val right = td_binary(b, &td_op_minimum, count, td_integer(b, td_count(fp) - 1));
    td_val x0 = td_gather(b, xp, left, 0), f0 = td_gather(b, fp, left, 0);
    td_val inside = td_lt(b, left, right);
    td_val width = td_where(b, inside, td_sub(b, td_gather(b, xp, right, 0), x0), td_scalar(b, 1));
    td_val share = td_div(b, td_where(b, inside, td_sub(b, x, x0), td_scalar(b, 0)), width);
    /* An infinity must not cancel against itself. */
    td_val base = td_where(b, td_equals(b, td_abs(b, f0), INFINITY), td_scalar(b, 0), f0);
    td_val y = td_add(b, f0, td_chain(b, share, td_sub(b, td_gather(b, fp, right, 0), base)));
    return td_reshape(b, td_where(b, td_eq(b, x, x), y, x), a->in[0]->shape);
}

const td_op td_op_interp = {
    TD_OP("interp",
          "At each of `x`, the line through the points (`xp`, `fp`), which is flat beyond its "
          "ends. `xp` must not fall.",
          "x", "xp", "fp"),
    .types = TD_TYPES_FLOAT,
    .build = interp_build,
};
