/* The ops that fill, count and make grids. Without `dtype` they are untyped. */
#include <inttypes.h>
#include <math.h>

#include "core/base/arith.h"
#include "core/ops/formula.h"

td_dtype td_created_dtype(const td_attr *dtype)
{
    return dtype->given ? dtype->dtype : TD_FLOAT64;
}

td_val td_created(td_builder *b, td_val x, const td_attr *dtype)
{
    x = td_identity(b, td_cast(b, x, td_created_dtype(dtype)));
    x->untyped = !dtype->given;
    return x;
}

/* ---- One value throughout ---- */

static td_val filled(td_builder *b, const td_attr *dims, td_attr value, const td_attr *dtype)
{
    td_shape shape = td_shape_from(b, dims);
    td_val x = td_attr_scalar(b, &value, td_created_dtype(dtype));
    return td_created(b, td_broadcast(b, x, &shape), dtype);
}

static td_val zeros_or_ones_build(td_builder *b, const td_args *a)
{
    return filled(b, &a->attr[0], (td_attr){.number = a->op == &td_op_ones}, &a->attr[1]);
}

static td_val full_build(td_builder *b, const td_args *a)
{
    return filled(b, &a->attr[0], a->attr[1], &a->attr[2]);
}

const td_op td_op_zeros = {
    TD_SOURCE("zeros", "Zeros."),
    TD_ATTRS(TD_REQUIRED("shape", INTS), TD_OPTIONAL("dtype", DTYPE)),
    .build = zeros_or_ones_build,
};

const td_op td_op_ones = {
    TD_SOURCE("ones", "Ones."),
    TD_ATTRS(TD_REQUIRED("shape", INTS), TD_OPTIONAL("dtype", DTYPE)),
    .build = zeros_or_ones_build,
};

const td_op td_op_full = {
    TD_SOURCE("full", "One value throughout."),
    TD_ATTRS(TD_REQUIRED("shape", INTS), TD_REQUIRED("value", FLOAT), TD_OPTIONAL("dtype", DTYPE)),
    .build = full_build,
};

static td_val like_build(td_builder *b, const td_args *a)
{
    td_attr value = {.number = a->op == &td_op_ones_like};
    td_val x = td_attr_scalar(b, a->op == &td_op_full_like ? &a->attr[0] : &value, a->dtype);
    return td_broadcast(b, x, a->in[0]->shape);
}

#define LIKE(id, doc) TD_OP(#id, doc, "x"), .types = TD_TYPES_SAME, .build = like_build

const td_op td_op_zeros_like = {LIKE(zeros_like, "Zeros, with the shape and type of `x`.")};
const td_op td_op_ones_like = {LIKE(ones_like, "Ones, with the shape and type of `x`.")};
const td_op td_op_full_like = {LIKE(full_like, "One value, with the shape and type of `x`."),
                               TD_ATTRS(TD_REQUIRED("value", FLOAT))};

/* ---- Counting ---- */

static int64_t count_from(td_builder *b, const td_attr *count, const char *name)
{
    if (count->integer < 0)
        td_reject(b, TD_BAD_ATTRIBUTE, "%s is %" PRId64 ", and cannot be negative", name,
                  count->integer);
    return td_max(count->integer, 0);
}

/* start, start + step, ... in int64 or float64. */
static td_val progression(td_builder *b, int64_t count, td_val start, td_val step)
{
    return td_add(b, td_mul(b, td_cast(b, td_iota(b, count, 0, 1), start->dtype), step), start);
}

/* Rounded up. A double would lose the last step of a span past 2^53. */
static double whole_steps(__int128 start, __int128 stop, __int128 step)
{
    __int128 steps = (stop - start + step + (step > 0 ? -1 : 1)) / step;
    return (double)steps;
}

static td_val arange_build(td_builder *b, const td_args *a)
{
    td_attr zero = {.whole = true}, start = a->attr[0], stop = a->attr[1], step = a->attr[2];
    if (!start.given && !stop.given)
        return td_reject(b, TD_BAD_ATTRIBUTE, "needs stop");
    if (!stop.given) {
        stop = start;
        start = zero;
    }
    bool whole = start.whole && stop.whole && step.whole && step.integer;
    double count = whole ? whole_steps(start.integer, stop.integer, step.integer)
                         : ceil((stop.number - start.number) / step.number);
    if (!isfinite(count) || !isfinite(step.number))
        return td_reject(b, TD_BAD_ATTRIBUTE, "cannot count from %g to %g in steps of %g",
                         start.number, stop.number, step.number);
    td_dtype exact = whole ? TD_INT64 : TD_FLOAT64;
    td_val first = td_attr_scalar(b, &start, exact), stride = td_attr_scalar(b, &step, exact);
    return td_created(b, progression(b, (int64_t)fmin(fmax(count, 0), 0x1p62), first, stride),
                      &a->attr[3]);
}

const td_op td_op_arange = {
    TD_SOURCE("arange", "From `start` up to but not including `stop`. One number is `stop`."),
    TD_ATTRS(TD_DEFAULT("start", FLOAT, 0), TD_OPTIONAL("stop", FLOAT),
             TD_DEFAULT("step", FLOAT, 1), TD_OPTIONAL("dtype", DTYPE)),
    .build = arange_build,
};

static td_val spaced_build(td_builder *b, const td_args *a)
{
    double start = a->attr[0].number, stop = a->attr[1].number;
    int64_t count = count_from(b, &a->attr[2], "num");
    int64_t steps = count - a->attr[4].integer;
    double step = count > 1 ? (stop - start) / (double)steps : 0;
    td_val x = progression(b, count, td_scalar(b, start), td_scalar(b, step));
    if (count > 1 && steps < count) /* the last is `stop` exactly */
        x = td_where(b, td_eq(b, td_iota(b, count, 0, 1), td_integer(b, count - 1)),
                     td_scalar(b, stop), x);
    if (a->op == &td_op_logspace)
        x = td_pow(b, td_scalar(b, 10), x);
    else if (!td_is_float(td_created_dtype(&a->attr[3])))
        x = td_unary(b, &td_op_floor, x);
    return td_created(b, x, &a->attr[3]);
}

#define SPACED(id, doc)                                                                         \
    const td_op td_op_##id = {TD_SOURCE(#id, doc),                                              \
                              TD_ATTRS(TD_REQUIRED("start", FLOAT), TD_REQUIRED("stop", FLOAT), \
                                       TD_DEFAULT("num", INT, 50), TD_OPTIONAL("dtype", DTYPE), \
                                       TD_DEFAULT("endpoint", BOOL, true)),                     \
                              .build = spaced_build}

SPACED(linspace, "`num` evenly spaced numbers. Without `endpoint` they end a step before `stop`.");
SPACED(logspace, "`10 ** linspace(start, stop, num)`.");

static td_val eye_build(td_builder *b, const td_args *a)
{
    int64_t rows = count_from(b, &a->attr[0], "n");
    int64_t cols = a->attr[1].given ? count_from(b, &a->attr[1], "m") : rows;
    return td_created(b, td_eq(b, td_iota(b, rows, 0, 2), td_iota(b, cols, 1, 2)), &a->attr[2]);
}

const td_op td_op_eye = {
    TD_SOURCE("eye", "`n` rows and `m` columns, with ones on the diagonal."),
    TD_ATTRS(TD_REQUIRED("n", INT), TD_OPTIONAL("m", INT), TD_OPTIONAL("dtype", DTYPE)),
    .build = eye_build,
};

static td_val one_hot_build(td_builder *b, const td_args *a)
{
    int64_t depth = count_from(b, &a->attr[0], "depth");
    td_val indices = td_require_indices(b, a->in[0], depth);
    td_val column = td_insert_axes(b, indices, td_axis_bit(td_rank(indices)));
    return td_created(b, td_eq(b, column, td_iota(b, depth, 0, 1)), &a->attr[1]);
}

const td_op td_op_one_hot = {
    TD_OP("one_hot", "Adds a last axis of `depth`, with a one at each index.", "indices"),
    TD_DISCRETE,
    TD_ATTRS(TD_REQUIRED("depth", INT), TD_OPTIONAL("dtype", DTYPE)),
    .build = one_hot_build,
};
