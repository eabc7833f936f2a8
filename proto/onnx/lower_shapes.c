/* Operators that move elements by their positions alone. */
#include <inttypes.h>

#include "core/ops/index.h"
#include "proto/onnx/lowering.h"

static td_val reshape(td_builder *b, const td_onnx_use *n)
{
    td_val x = n->in[0];
    td_attr asked = td_known_ints(b, n->in[1]);
    int64_t dims[TD_MAX_RANK] = {0};
    for (int axis = 0; axis < asked.count && axis < TD_MAX_RANK; axis++) {
        bool copies = !asked.ints[axis] && !td_onnx_int(n, "allowzero");
        if (copies && axis >= td_rank(x))
            return td_reject(b, TD_SHAPE_MISMATCH, "%s has no axis %d to copy", TD_SHOW(x), axis);
        dims[axis] = copies ? td_dim(x, axis) : asked.ints[axis];
    }
    return USE(b, reshape, TD_IN(x), .attr = {td_ints_attr(dims, asked.count)});
}

static td_val flatten(td_builder *b, const td_onnx_use *n)
{
    td_val x = n->in[0];
    int rank = td_rank(x);
    int axis = td_onnx_int(n, "axis") == rank ? rank : td_onnx_axis(b, n, "axis", rank);
    td_axes inner = td_axes_after(x, axis);
    return td_reshape_to(b, x, SHAPE(td_count_along(x, ~inner), td_count_along(x, inner)));
}

/* An empty list counts as none, as it does to the runtimes. */
static td_val squeeze(td_builder *b, const td_onnx_use *n)
{
    td_attr axes = td_onnx_ints_or_input(b, n, "axes", 1);
    axes.given = axes.count > 0;
    return USE(b, squeeze, TD_IN(n->in[0]), .attr = {axes});
}

static td_val unsqueeze(td_builder *b, const td_onnx_use *n)
{
    return USE(b, expand_dims, TD_IN(n->in[0]), .attr = {td_onnx_ints_or_input(b, n, "axes", 1)});
}

static td_val transpose(td_builder *b, const td_onnx_use *n)
{
    return USE(b, transpose, TD_IN(n->in[0]), .attr = {td_onnx_ints(b, n, "perm")});
}

static td_val concat(td_builder *b, const td_onnx_use *n)
{
    return USE(b, concat, n->in, n->inputs, .attr = {td_int_attr(td_onnx_int(n, "axis"))});
}

static td_val split_evenly(td_builder *b, const td_onnx_use *n, int axis)
{
    td_val x = n->in[0];
    int64_t size = td_dim(x, axis), each = td_ceil_div(size, n->results);
    bool counted = td_onnx_has(n, "num_outputs");
    if (counted && td_onnx_int(n, "num_outputs") != n->results)
        return td_reject(b, TD_BAD_ATTRIBUTE, "num_outputs is not %d, the number of outputs",
                         n->results);
    if (!counted && size % n->results)
        return td_reject(b, TD_SHAPE_MISMATCH, "axis %d of %s does not split into %d equal parts",
                         axis, TD_SHOW(x), n->results);
    int64_t start = td_min(each * n->result, size);
    return td_slice_axis(b, x, axis, start, td_min(each, size - start));
}

static td_val split(td_builder *b, const td_onnx_use *n)
{
    td_val x = n->in[0];
    int axis = td_onnx_axis(b, n, "axis", td_rank(x));
    td_attr sizes = td_onnx_ints_or_input(b, n, "split", 1);
    if (td_broken(b) || !sizes.count)
        return td_broken(b) ? &b->poison : split_evenly(b, n, axis);
    int64_t start = 0, total = 0;
    for (int i = 0; i < sizes.count; i++) {
        start = i == n->result ? total : start;
        total = sizes.ints[i] < 0 ? INT64_MAX : td_dim_add(total, sizes.ints[i]);
    }
    if (sizes.count != n->results || total != td_dim(x, axis))
        return td_reject(b, TD_SHAPE_MISMATCH,
                         "split must be %d sizes that add up to axis %d of %s", n->results, axis,
                         TD_SHOW(x));
    return td_slice_axis(b, x, axis, start, sizes.ints[n->result]);
}

static td_val expand(td_builder *b, const td_onnx_use *n)
{
    td_attr dims = td_known_ints(b, n->in[1]);
    td_shape asked = td_shape_from(b, &dims);
    return td_broadcast_to(b, n->in[0], td_joint_shape(b, n->in[0]->shape, &asked));
}

static td_val tile(td_builder *b, const td_onnx_use *n)
{
    td_attr repeats = td_known_ints(b, n->in[1]);
    td_needs_rank(b, n->in[0], "input", repeats.count, repeats.count);
    return USE(b, tile, TD_IN(n->in[0]), .attr = {repeats});
}

static td_val slice(td_builder *b, const td_onnx_use *n)
{
    td_val x = n->in[0];
    td_attr bounds[] = {td_onnx_ints_or_input(b, n, "starts", 1),
                        td_onnx_ints_or_input(b, n, "ends", 2), td_known_ints(b, n->in[4])};
    td_attr axes = td_onnx_ints_or_input(b, n, "axes", 3);
    int order[TD_MAX_RANK], count = bounds[0].count;
    int listed = td_listed_axes(b, axes, td_rank(x), order);
    if (bounds[1].count != count || (bounds[2].given && bounds[2].count != count) ||
        (axes.given ? listed != count : listed < count))
        td_reject(b, TD_SHAPE_MISMATCH, "starts, ends, axes and steps differ in length for %s",
                  TD_SHOW(x));
    td_index index = {.count = td_rank(x)};
    for (int i = 0; i < count && !td_broken(b); i++) {
        td_index_item *item = &index.items[order[i]];
        for (int part = 0; part < 3; part++)
            if ((item->given[part] = bounds[part].given))
                item->bound[part] = bounds[part].ints[i];
        /* Going backwards from before the start, NumPy takes nothing and ONNX the first. */
        item->bound[0] = td_max(item->bound[0], -td_dim(x, order[i]));
    }
    return USE(b, slice, TD_IN(x), .attr = {{.index = &index}});
}

static td_val pad(td_builder *b, const td_onnx_use *n)
{
    td_val x = n->in[0];
    td_attr pads = td_onnx_ints_or_input(b, n, "pads", 1);
    int order[TD_MAX_RANK];
    int count = td_listed_axes(b, td_known_ints(b, n->in[3]), td_rank(x), order);
    if (pads.count != 2 * count)
        return td_reject(b, TD_SHAPE_MISMATCH, "pads has %d numbers, and %d axes need %d",
                         pads.count, count, 2 * count);
    td_val fill = n->in[2] && td_count(n->in[2]) ? td_only_element(b, n->in[2], "constant_value")
                                                 : td_scalar(b, td_onnx_real(n, "value"));
    int64_t widths[2 * TD_MAX_RANK] = {0};
    for (int i = 0; i < count && !td_broken(b); i++) {
        int64_t before = pads.ints[i], after = pads.ints[count + i], *pair = &widths[2 * order[i]];
        pair[0] = td_max(before, 0);
        pair[1] = td_max(after, 0);
        if (td_onnx_is(n, "mode", "constant"))
            x = td_pad_axis(b, x, order[i], pair[0], pair[1], fill);
        x = td_pad_axis(b, x, order[i], td_min(before, 0), td_min(after, 0), fill);
    }
    if (td_onnx_is(n, "mode", "constant") || !td_rank(x))
        return x;
    return USE(b, pad, TD_IN(x),
               .attr = {td_pairs_attr(widths, td_rank(x)),
                        td_int_attr(0),
                        {.text = td_onnx_literal(n, "mode")->text}});
}

static td_val centre(td_builder *b, const td_onnx_use *n)
{
    td_val x = n->in[0];
    td_attr dims = td_known_ints(b, n->in[1]);
    td_shape sizes = td_shape_from(b, &dims);
    int order[TD_MAX_RANK],
        count = td_listed_axes(b, td_onnx_ints(b, n, "axes"), td_rank(x), order);
    if (sizes.rank != count)
        return td_reject(b, TD_SHAPE_MISMATCH, "shape has %d sizes for %d axes", sizes.rank, count);
    for (int i = 0; i < count && !td_broken(b); i++) {
        int64_t more = sizes.dims[i] - td_dim(x, order[i]);
        x = td_pad_axis(b, x, order[i], more / 2, more - more / 2, td_scalar(b, 0));
    }
    return x;
}

static int64_t block_size(td_builder *b, const td_onnx_use *n)
{
    int64_t size = td_onnx_int(n, "blocksize");
    if (size < 1 || size > INT16_MAX)
        td_reject(b, TD_BAD_ATTRIBUTE, "blocksize is %" PRId64 ", and must be from 1 to %d", size,
                  INT16_MAX);
    return td_needs_rank(b, n->in[0], "input", 4, 4) ? size : 1;
}

static td_val depth_to_space(td_builder *b, const td_onnx_use *n)
{
    td_val x = n->in[0];
    int64_t k = block_size(b, n), images = td_dim(x, 0), channels = td_dim(x, 1) / (k * k);
    int64_t rows = td_dim(x, 2), cols = td_dim(x, 3);
    if (td_onnx_is(n, "mode", "DCR"))
        x = PERMUTE(b, td_reshape_to(b, x, SHAPE(images, k, k, channels, rows, cols)), 0, 3, 4, 1,
                    5, 2);
    else
        x = PERMUTE(b, td_reshape_to(b, x, SHAPE(images, channels, k, k, rows, cols)), 0, 1, 4, 2,
                    5, 3);
    return td_reshape_to(b, x, SHAPE(images, channels, td_dim_mul(rows, k), td_dim_mul(cols, k)));
}

static td_val space_to_depth(td_builder *b, const td_onnx_use *n)
{
    td_val x = n->in[0];
    int64_t k = block_size(b, n), images = td_dim(x, 0), channels = td_dim(x, 1);
    int64_t rows = td_dim(x, 2) / k, cols = td_dim(x, 3) / k;
    x = td_reshape_to(b, x, SHAPE(images, channels, rows, k, cols, k));
    x = td_onnx_is(n, "mode", "DCR") ? PERMUTE(b, x, 0, 3, 5, 1, 2, 4)
                                     : PERMUTE(b, x, 0, 1, 3, 5, 2, 4);
    return td_reshape_to(b, x, SHAPE(images, td_dim_mul(channels, k * k), rows, cols));
}

static td_val triangle(td_builder *b, const td_onnx_use *n)
{
    td_needs_rank(b, n->in[0], "input", 2, TD_MAX_RANK);
    return td_use(b, (td_args){td_onnx_int(n, "upper") ? &td_op_triu : &td_op_tril, n->in, 1,
                               .attr = {td_int_attr(td_known_int(b, n->in[1], 0))}});
}

#define PAD_MODES                                       \
    CHOICE(mode, "constant reflect edge", .until = 18), \
        CHOICE(mode, "constant reflect edge wrap", .since = 19)
#define MANY_OUTPUTS .more_outputs = 4095

const td_onnx_operator td_onnx_shapes[] = {
    OPERATOR(CenterCropPad, 18, "TK", centre, ATTRS(ATTR(axes, INTS, 0))),
    OPERATOR(Concat, 6, "T*", concat, ATTRS(NEEDED(axis, INT))),
    OPERATOR(DepthToSpace, 6, "T", depth_to_space,
             ATTRS(NEEDED(blocksize, INT), CHOICE(mode, "DCR CRD", .since = 11))),
    OPERATOR(Expand, 8, "TK", expand),
    OPERATOR(Flatten, 6, "T", flatten, ATTRS(ATTR(axis, INT, 1))),
    OPERATOR(Pad, 6, "T", pad, .until = 10,
             ATTRS(NEEDED(pads, INTS), ATTR(value, FLOAT, 0), PAD_MODES)),
    OPERATOR(Pad, 11, "TKk", pad, .until = 17, ATTRS(PAD_MODES)),
    OPERATOR(Pad, 18, "TKkk", pad, ATTRS(PAD_MODES)),
    OPERATOR(Reshape, 6, "TK", reshape, ATTRS(ATTR(allowzero, INT, 0, .since = 14))),
    OPERATOR(Slice, 6, "T", slice, .until = 9,
             ATTRS(NEEDED(starts, INTS), NEEDED(ends, INTS), ATTR(axes, INTS, 0))),
    OPERATOR(Slice, 10, "TKKkk", slice),
    OPERATOR(SpaceToDepth, 6, "T", space_to_depth,
             ATTRS(NEEDED(blocksize, INT), CHOICE(mode, "DCR CRD", .since = 28))),
    OPERATOR(Split, 6, "T", split, .until = 12, MANY_OUTPUTS,
             ATTRS(ATTR(axis, INT, 0), ATTR(split, INTS, 0))),
    OPERATOR(Split, 13, "Tk", split, MANY_OUTPUTS,
             ATTRS(ATTR(axis, INT, 0), ATTR(num_outputs, INT, 0, .since = 18))),
    OPERATOR(Squeeze, 6, "T", squeeze, .until = 12, ATTRS(ATTR(axes, INTS, 0))),
    OPERATOR(Squeeze, 13, "Tk", squeeze),
    OPERATOR(Tile, 6, "TK", tile),
    OPERATOR(Transpose, 6, "T", transpose, ATTRS(ATTR(perm, INTS, 0))),
    OPERATOR(Trilu, 14, "Tk", triangle, ATTRS(ATTR(upper, INT, 1))),
    OPERATOR(Unsqueeze, 6, "T", unsqueeze, .until = 12, ATTRS(NEEDED(axes, INTS))),
    OPERATOR(Unsqueeze, 13, "TK", unsqueeze),
    END_OF_OPERATORS,
};
