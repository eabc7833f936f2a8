/* Operators that make a tensor from attributes or shapes, or change its type. */
#include <math.h>

#include "proto/onnx/lowering.h"

static td_val constant(td_builder *b, const td_onnx_use *n)
{
    if (n->expr->count != 1)
        return td_reject(b, TD_BAD_ATTRIBUTE, "takes one value, not %d", n->expr->count);
    return td_onnx_constant(b, n, n->expr->foreign.keywords[0]);
}

static td_val constant_of_shape(td_builder *b, const td_onnx_use *n)
{
    td_attr dims = td_known_ints(b, n->in[0]);
    td_val value = td_only_element(b, td_onnx_constant(b, n, "value"), "value");
    return td_broadcast_to(b, value ? value : td_full(b, TD_FLOAT32, &(td_shape){0}, 0),
                           td_shape_from(b, &dims));
}

static td_val identity(td_builder *b, const td_onnx_use *n)
{
    (void)b;
    return n->in[0];
}

/* `saturate` and `round_mode` concern only types that we refuse. */
static td_val cast(td_builder *b, const td_onnx_use *n)
{
    return td_cast(b, n->in[0], n->in[1] ? n->in[1]->dtype : td_onnx_type(b, n, "to", TD_FLOAT32));
}

static td_val shape(td_builder *b, const td_onnx_use *n)
{
    const td_shape *of = n->in[0]->shape;
    int64_t ends[] = {td_onnx_int(n, "start"), td_onnx_int(n, "end")};
    for (int i = 0; i < 2; i++)
        ends[i] = ends[i] < 0 ? td_max(ends[i] + of->rank, 0) : td_min(ends[i], of->rank);
    return td_constant(b, TD_INT64, &SHAPE(td_max(ends[1] - ends[0], 0)), of->dims + ends[0]);
}

static td_val size(td_builder *b, const td_onnx_use *n)
{
    return td_integer(b, td_count(n->in[0]));
}

static int64_t range_length(td_builder *b, const td_val *in)
{
    double step = td_known_real(b, in[2], 1);
    if (step == 0)
        td_reject(b, TD_BAD_ATTRIBUTE, "delta is 0");
    if (td_is_float(in[0]->dtype)) {
        double steps = ceil((td_known_real(b, in[1], 0) - td_known_real(b, in[0], 0)) / step);
        return !(steps > 0) ? 0 : steps < (double)TD_MAX_ELEMENTS ? (int64_t)steps : INT64_MAX;
    }
    __extension__ __int128 span = (__int128)td_known_int(b, in[1], 0) - td_known_int(b, in[0], 0);
    int64_t by = td_known_int(b, in[2], 1);
    span = td_broken(b) ? 0 : (span + by + (by > 0 ? -1 : 1)) / by;
    return span < 0 ? 0 : span < INT64_MAX ? (int64_t)span : INT64_MAX;
}

static td_val range(td_builder *b, const td_onnx_use *n)
{
    td_val start = td_widen(b, td_only_element(b, n->in[0], "start"));
    td_val steps = td_cast(b, td_iota(b, range_length(b, n->in), 0, 1), start->dtype);
    td_val y = td_add(b, start, td_mul(b, steps, td_only_element(b, n->in[2], "delta")));
    return td_cast(b, y, n->in[0]->dtype);
}

static td_val eye_like(td_builder *b, const td_onnx_use *n)
{
    td_val x = n->in[0];
    td_needs_rank(b, x, "input", 2, 2);
    td_val offsets = td_sub(b, td_iota(b, td_dim(x, 1), 1, 2), td_iota(b, td_dim(x, 0), 0, 2));
    return td_cast(b, td_eq(b, offsets, td_integer(b, td_onnx_int(n, "k"))),
                   td_onnx_type(b, n, "dtype", x->dtype));
}

/* An index that is out of range is on nowhere. */
static td_val one_hot(td_builder *b, const td_onnx_use *n)
{
    td_val at = td_cast(b, n->in[0], TD_INT64), values = td_reshape_to(b, n->in[2], SHAPE(2));
    int64_t depth = td_known_int(b, n->in[1], 0);
    int rank = td_rank(at) + 1, axis = td_onnx_axis(b, n, "axis", rank);
    if (n->opset >= 11)
        at = td_where(b, td_lt(b, at, td_scalar(b, 0)), td_add(b, at, td_integer(b, depth)), at);
    td_val on = td_eq(b, td_insert_axes(b, at, td_axis_bit(axis)), td_iota(b, depth, axis, rank));
    return td_where(b, on, td_slice_axis(b, values, 0, 1, 1), td_slice_axis(b, values, 0, 0, 1));
}

/* A sum of cosines, of which the kth has k periods. */
static td_val window(td_builder *b, const td_onnx_use *n, const double weights[3])
{
    int64_t size = td_known_int(b, n->in[0], 0);
    double period = (double)size - !td_onnx_int(n, "periodic");
    td_val angle = td_scale(b, td_cast(b, td_iota(b, size, 0, 1), TD_FLOAT64), 2 * M_PI / period);
    td_val y = NULL;
    for (int k = 0; k < 3; k++)
        y = td_add(b, y, td_scale(b, td_unary(b, &td_op_cos, td_scale(b, angle, k)), weights[k]));
    return td_cast(b, y, td_onnx_type(b, n, "output_datatype", TD_FLOAT32));
}

static td_val blackman(td_builder *b, const td_onnx_use *n)
{
    return window(b, n, (double[]){0.42, -0.5, 0.08});
}

static td_val hamming(td_builder *b, const td_onnx_use *n)
{
    return window(b, n, (double[]){td_onnx_real(n, "alpha"), -td_onnx_real(n, "beta"), 0});
}

static td_val hann(td_builder *b, const td_onnx_use *n)
{
    return window(b, n, (double[]){0.5, -0.5, 0});
}

/* The format leaves the generator open, so a seed only has to give the same numbers each time. */
static td_val draw(td_builder *b, const td_onnx_use *n)
{
    td_val like = n->in[0];
    bool normal = n->row->op == &td_op_normal;
    td_attr dims =
        like ? td_ints_attr(like->shape->dims, td_rank(like)) : td_onnx_ints(b, n, "shape");
    td_attr dtype = {true, .dtype = td_onnx_type(b, n, "dtype", like ? like->dtype : TD_FLOAT32)};
    union {
        double real;
        int64_t bits;
    } seed = {td_onnx_real(n, "seed")};
    return td_use(
        b,
        (td_args){n->row->op, .site = n->site,
                  .attr = {dims, td_real_attr(td_onnx_real(n, normal ? "mean" : "low")),
                           td_real_attr(td_onnx_real(n, normal ? "scale" : "high")),
                           td_onnx_has(n, "seed") ? td_int_attr(seed.bits) : (td_attr){0}, dtype}});
}

#define CAST_ATTRS \
    ATTR(saturate, INT, 1, .since = 19), CHOICE(round_mode, "up down nearest", .since = 24)
#define WINDOW_ATTRS ATTR(output_datatype, DTYPE, 1), ATTR(periodic, INT, 1)
#define RANDOM_ATTRS ATTR(dtype, DTYPE, 0), ATTR(seed, FLOAT, 0)
#define NORMAL_ATTRS RANDOM_ATTRS, ATTR(mean, FLOAT, 0), ATTR(scale, FLOAT, 1)
#define UNIFORM_ATTRS RANDOM_ATTRS, ATTR(low, FLOAT, 0), ATTR(high, FLOAT, 1)

const td_onnx_operator td_onnx_creation[] = {
    OPERATOR(BlackmanWindow, 17, "K", blackman, ATTRS(WINDOW_ATTRS)),
    OPERATOR(Cast, 6, "T", cast, ATTRS(NEEDED(to, DTYPE), CAST_ATTRS)),
    OPERATOR(CastLike, 15, "TS", cast, ATTRS(CAST_ATTRS)),
    OPERATOR(Constant, 6, "", constant,
             ATTRS(ATTR(value, TENSOR, 0), ATTR(value_float, FLOAT, 0, .since = 12),
                   ATTR(value_floats, FLOATS, 0, .since = 12), ATTR(value_int, INT, 0, .since = 12),
                   ATTR(value_ints, INTS, 0, .since = 12))),
    OPERATOR(ConstantOfShape, 9, "K", constant_of_shape, ATTRS(ATTR(value, TENSOR, 0))),
    OPERATOR(EyeLike, 9, "S", eye_like, ATTRS(ATTR(dtype, DTYPE, 0), ATTR(k, INT, 0))),
    OPERATOR(HammingWindow, 17, "K", hamming,
             ATTRS(WINDOW_ATTRS, ATTR(alpha, FLOAT, 25.0 / 46, .until = 1),
                   ATTR(beta, FLOAT, 21.0 / 46, .until = 1), ATTR(alpha, FLOAT, 0.54, .since = 29),
                   ATTR(beta, FLOAT, 0.46, .since = 29))),
    OPERATOR(HannWindow, 17, "K", hann, ATTRS(WINDOW_ATTRS)),
    OPERATOR(Identity, 6, "T", identity),
    OPERATOR(OneHot, 9, "TKK", one_hot, ATTRS(ATTR(axis, INT, -1))),
    OPERATOR(RandomNormal, 6, "", draw, .op = &td_op_normal,
             ATTRS(NEEDED(shape, INTS), NORMAL_ATTRS)),
    OPERATOR(RandomNormalLike, 6, "S", draw, .op = &td_op_normal, ATTRS(NORMAL_ATTRS)),
    OPERATOR(RandomUniform, 6, "", draw, .op = &td_op_uniform,
             ATTRS(NEEDED(shape, INTS), UNIFORM_ATTRS)),
    OPERATOR(RandomUniformLike, 6, "S", draw, .op = &td_op_uniform, ATTRS(UNIFORM_ATTRS)),
    OPERATOR(Range, 11, "KKK", range, ATTRS(ATTR(stash_type, INT, 1, .choices = "1", .since = 27))),
    OPERATOR(Shape, 6, "S", shape,
             ATTRS(ATTR(start, INT, 0, .since = 15), ATTR(end, INT, TD_MAX_RANK, .since = 15))),
    OPERATOR(Size, 6, "S", size),
    END_OF_OPERATORS,
};
