/* Resize and Upsample, an axis at a time: each result is a weighted sum of a few gathered
 * neighbours. */
#include <math.h>
#include <string.h>

#include "proto/onnx/lowering.h"

/* The scale is `to / from`, kept apart so that a ratio of sizes is not rounded. */
typedef struct stretch {
    int axis;
    int64_t size;
    double to, from;
    double start, end; /* of the region of interest, from 0 to 1 */
} stretch;

static bool maps_by(const td_onnx_use *n, const char *mode)
{
    return n->opset < 11 ? strcmp(mode, "asymmetric") == 0
                         : td_onnx_is(n, "coordinate_transformation_mode", mode);
}

static td_val ratio(td_builder *b, td_val x, double numerator, double denominator)
{
    return td_div(b, td_scale(b, x, numerator), td_scalar(b, denominator));
}

/* Where each position of the result lies in x, as float64. */
static td_val coordinates(td_builder *b, const td_onnx_use *n, td_val x, const stretch *s)
{
    td_val at = td_cast(b, td_iota(b, s->size, s->axis, td_rank(x)), TD_FLOAT64);
    double old = (double)td_dim(x, s->axis), width = old * s->to / s->from;
    if (maps_by(n, "asymmetric"))
        return ratio(b, at, s->from, s->to);
    if (maps_by(n, "tf_crop_and_resize") && s->size == 1)
        return td_shift(b, at, (s->start + s->end) / 2 * (old - 1));
    if (maps_by(n, "tf_crop_and_resize"))
        return td_shift(b, ratio(b, at, (s->end - s->start) * (old - 1), width - 1),
                        s->start * (old - 1));
    if (s->size == 1 && (maps_by(n, "align_corners") || maps_by(n, "pytorch_half_pixel")))
        return at;
    if (maps_by(n, "align_corners"))
        return ratio(b, at, old - 1, (double)s->size - 1);
    at = ratio(b, td_shift(b, at, 0.5), s->from, s->to);
    if (maps_by(n, "half_pixel_symmetric"))
        at = td_shift(b, at, old / 2 * (1 - (double)s->size / width));
    return maps_by(n, "tf_half_pixel_for_nn") ? at : td_shift(b, at, -0.5);
}

static td_val inside(td_builder *b, td_val at, td_val x, int axis)
{
    return td_and(b, td_le(b, td_scalar(b, 0), at),
                  td_le(b, at, td_scalar(b, (double)td_dim(x, axis) - 1)));
}

/* The edge stands for all that is beyond it. */
static td_val element_at(td_builder *b, td_val x, td_val at, int axis)
{
    at = USE(b, clamp,
             TD_IN(td_cast(b, at, TD_INT64), td_integer(b, 0), td_integer(b, td_dim(x, axis) - 1)));
    return td_broken(b) ? &b->poison : td_gather(b, x, at, axis);
}

static td_val nearest(td_builder *b, const td_onnx_use *n, td_val at, const stretch *s)
{
    if (n->opset < 11)
        return td_unary(b, s->to < s->from ? &td_op_ceil : &td_op_floor, at);
    if (td_onnx_is(n, "nearest_mode", "round_prefer_floor"))
        return td_unary(b, &td_op_ceil, td_shift(b, at, -0.5));
    if (td_onnx_is(n, "nearest_mode", "round_prefer_ceil"))
        return td_unary(b, &td_op_floor, td_shift(b, at, 0.5));
    return td_unary(b, td_onnx_is(n, "nearest_mode", "ceil") ? &td_op_ceil : &td_op_floor, at);
}

/* A triangle, or Keys' cubic. */
static td_val weight_at(td_builder *b, const td_onnx_use *n, td_val d)
{
    td_val rest = td_one_minus(b, d), zero = td_scalar(b, 0);
    if (!td_onnx_is(n, "mode", "cubic"))
        return td_maximum(b, rest, zero);
    double a = td_onnx_real(n, "cubic_coeff_a");
    td_val near =
        td_shift(b, td_mul(b, td_square(b, d), td_shift(b, td_scale(b, d, a + 2), -a - 3)), 1);
    td_val far = td_scale(b, td_mul(b, rest, td_square(b, td_shift(b, d, -2))), -a);
    return td_where(b, td_lt(b, zero, rest), near,
                    td_where(b, td_lt(b, d, td_scalar(b, 2)), far, zero));
}

/* Antialiasing widens the filter by as much as the axis shrinks. */
static td_val interpolate(td_builder *b, const td_onnx_use *n, td_val x, td_val at,
                          const stretch *s)
{
    double narrowing = td_onnx_int(n, "antialias") ? fmin(s->to / s->from, 1) : 1;
    int reach = (int)fmin(ceil((td_onnx_is(n, "mode", "cubic") ? 2 : 1) / narrowing), TD_MAX_NODES);
    td_val below = td_unary(b, &td_op_floor, at), sum = NULL, total = NULL;
    for (int tap = 1 - reach; tap <= reach && !td_broken(b); tap++) {
        td_val place = td_shift(b, below, tap);
        td_val weight = weight_at(b, n, td_scale(b, td_abs(b, td_sub(b, place, at)), narrowing));
        if (td_onnx_int(n, "exclude_outside"))
            weight = td_where(b, inside(b, place, x, s->axis), weight, td_scalar(b, 0));
        sum = td_add(b, sum, td_chain(b, element_at(b, x, place, s->axis), weight));
        total = td_add(b, total, weight);
    }
    if (td_broken(b))
        return &b->poison;
    return narrowing < 1 || td_onnx_int(n, "exclude_outside") ? td_div(b, sum, total) : sum;
}

static void stretch_by_scales(td_builder *b, td_val x, td_val scales, stretch *list, int count)
{
    const double *values = td_known_reals(b, scales);
    for (int i = 0; values && i < count; i++) {
        double size = floor(values[i] * (double)td_dim(x, list[i].axis));
        if (!(values[i] > 0 && size <= (double)TD_MAX_ELEMENTS))
            td_reject(b, TD_BAD_ATTRIBUTE, "a scale of %g is out of range", values[i]);
        list[i].size = td_broken(b) ? 0 : (int64_t)size;
        list[i].to = values[i];
        list[i].from = 1;
    }
}

static void stretch_to_sizes(td_builder *b, const td_onnx_use *n, stretch *list, int count)
{
    td_attr dims = td_known_ints(b, n->in[3]);
    td_shape sizes = td_shape_from(b, &dims);
    bool larger = td_onnx_is(n, "keep_aspect_ratio_policy", "not_smaller");
    stretch common = {0};
    for (int i = 0; i < count; i++) {
        stretch *s = &list[i];
        s->size = sizes.dims[i];
        s->to = (double)s->size;
        s->from = (double)td_dim(n->in[0], s->axis);
        common = !i || (s->to * common.from > common.to * s->from) == larger ? *s : common;
    }
    for (int i = 0; i < count && !td_onnx_is(n, "keep_aspect_ratio_policy", "stretch"); i++) {
        double size = floor(list[i].from * common.to / fmax(common.from, 1) + 0.5);
        list[i].size = (int64_t)fmin(size, 2 * (double)TD_MAX_ELEMENTS);
        list[i].to = common.to;
        list[i].from = common.from;
    }
}

/* Returns how many axes there are in `list`. */
static int read_stretches(td_builder *b, const td_onnx_use *n, stretch *list)
{
    td_val scales = n->opset < 9 ? td_onnx_constant(b, n, "scales") : n->in[n->opset < 11 ? 1 : 2];
    scales = scales && td_count(scales) ? scales : NULL;
    td_val sizes = n->in[3] && td_count(n->in[3]) ? n->in[3] : NULL;
    int order[TD_MAX_RANK],
        count = td_listed_axes(b, td_onnx_ints(b, n, "axes"), td_rank(n->in[0]), order);
    if (!scales == !sizes || td_count(scales ? scales : sizes) != count) {
        td_reject(b, TD_SHAPE_MISMATCH, "takes either scales or sizes, one for each of %d axes",
                  count);
        return 0;
    }
    const double *roi = NULL;
    if (maps_by(n, "tf_crop_and_resize") && n->in[1] && td_count(n->in[1]))
        roi = td_known_reals(b, td_reshape_to(b, n->in[1], SHAPE(2, count)));
    for (int i = 0; i < count; i++)
        list[i] = (stretch){order[i], .start = roi ? roi[i] : 0, .end = roi ? roi[count + i] : 1};
    if (scales)
        stretch_by_scales(b, n->in[0], scales, list, count);
    else
        stretch_to_sizes(b, n, list, count);
    return count;
}

static td_val resize(td_builder *b, const td_onnx_use *n)
{
    stretch list[TD_MAX_RANK];
    td_val x = n->in[0], kept = NULL;
    bool picks = td_onnx_is(n, "mode", "nearest"), rounds = !picks && !td_is_float(x->dtype);
    x = picks ? x : rounds ? td_cast(b, x, TD_FLOAT64) : td_widen(b, x);
    for (const stretch *s = list, *end = s + read_stretches(b, n, list); s < end && !td_broken(b);
         s++) {
        if (s->to == s->from && s->start == 0 && s->end == 1)
            continue;
        if (!td_dim(x, s->axis) || !s->size)
            return td_reject(b, TD_SHAPE_MISMATCH, "axis %d is empty, before or after", s->axis);
        td_val at = coordinates(b, n, x, s);
        if (maps_by(n, "tf_crop_and_resize"))
            kept = kept ? td_and(b, kept, inside(b, at, x, s->axis)) : inside(b, at, x, s->axis);
        x = picks ? element_at(b, x, nearest(b, n, at, s), s->axis) : interpolate(b, n, x, at, s);
    }
    x = kept ? td_where(b, kept, x, td_scalar(b, td_onnx_real(n, "extrapolation_value"))) : x;
    return td_cast(b, rounds ? td_unary(b, &td_op_round, x) : x, n->in[0]->dtype);
}

#define MAPPINGS "half_pixel pytorch_half_pixel align_corners asymmetric tf_crop_and_resize"

static const td_onnx_attr resize_attrs[] = {
    CHOICE(mode, "nearest linear cubic"),
    CHOICE(coordinate_transformation_mode, MAPPINGS " tf_half_pixel_for_nn", .until = 12),
    CHOICE(coordinate_transformation_mode, MAPPINGS " half_pixel_symmetric", .since = 13),
    CHOICE(nearest_mode, "round_prefer_floor round_prefer_ceil floor ceil"),
    ATTR(cubic_coeff_a, FLOAT, -0.75),
    ATTR(exclude_outside, INT, 0),
    ATTR(extrapolation_value, FLOAT, 0),
    ATTR(antialias, INT, 0, .since = 18),
    ATTR(axes, INTS, 0, .since = 18),
    CHOICE(keep_aspect_ratio_policy, "stretch not_larger not_smaller", .since = 18),
    {.name = NULL},
};

#define OLD_MODES CHOICE(mode, "nearest linear")

const td_onnx_operator td_onnx_resizing[] = {
    OPERATOR(Resize, 10, "TK", resize, .until = 10, ATTRS(OLD_MODES)),
    OPERATOR(Resize, 11, "Tkkk", resize, .attrs = resize_attrs),
    OPERATOR(Upsample, 7, "T", resize, .until = 8, ATTRS(OLD_MODES, NEEDED(scales, FLOATS))),
    OPERATOR(Upsample, 9, "TK", resize, .until = 9, ATTRS(OLD_MODES)),
    END_OF_OPERATORS,
};
