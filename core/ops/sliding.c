/* Checks the attributes and shapes of convolution and pooling. */
#include "core/ops/sliding.h"

#include <inttypes.h>

bool td_has_planes(td_builder *b, td_val x)
{
    if (td_rank(x) != 3 && td_rank(x) != 4)
        td_reject(b, TD_SHAPE_MISMATCH,
                  "x must be [batch, channels, length] or [batch, channels, height, width], not %s",
                  TD_SHOW(x));
    return !td_broken(b);
}

static int64_t in_range(td_builder *b, const char *name, int64_t value, int64_t least)
{
    if (value < least || value > INT32_MAX)
        td_reject(b, TD_BAD_ATTRIBUTE, "%s must be from %" PRId64 " to %d, not %" PRId64, name,
                  least, INT32_MAX, value);
    return td_broken(b) ? least : value;
}

td_pair td_pair_from(td_builder *b, const td_args *a, int attr, int64_t least)
{
    const td_attr *list = &a->attr[attr];
    const char *name = a->op->signature.attrs[attr].name;
    int axes = td_rank(a->in[0]) - 2;
    td_pair pair = {{least, least}};
    if (list->given && (list->depth > 1 || (list->count != 1 && list->count != axes)))
        td_reject(b, TD_BAD_ATTRIBUTE, "%s must be one number%s for x of shape %s", name,
                  axes == 2 ? " or a list of two" : "", TD_SHOW(a->in[0]));
    for (int i = 0; list->given && i < axes && !td_broken(b); i++)
        pair.of[i] = in_range(b, name, list->ints[i % list->count], least);
    return pair;
}

td_padding td_padding_from(td_builder *b, const td_args *a, int attr)
{
    const td_attr *list = &a->attr[attr];
    if (list->depth < 2) {
        td_pair even = td_pair_from(b, a, attr, 0);
        return (td_padding){even, even};
    }
    td_padding padding = {0};
    if (list->ragged || list->first_row != 2 || list->rows != td_rank(a->in[0]) - 2)
        td_reject(b, TD_BAD_ATTRIBUTE,
                  "padding as a table has one [before, after] for each spatial axis of x, %s",
                  TD_SHOW(a->in[0]));
    for (int i = 0; i < list->count && !td_broken(b); i++)
        (i % 2 ? &padding.after : &padding.before)->of[i / 2] =
            in_range(b, "padding", list->ints[i], 0);
    return padding;
}

td_shape td_slid_shape(td_builder *b, td_val x, int64_t channels, const td_slide slides[2],
                       td_pair after, bool ceil)
{
    td_shape shape = {4, {td_dim(x, 0), channels, 1, 1}};
    for (int i = 0; i < 2; i++) {
        const td_slide *s = &slides[i];
        int64_t end = s->padding + td_dim(x, i + 2);
        int64_t room = end + after.of[i] + (ceil ? s->stride - 1 : 0);
        if (s->taps > td_ceil_div(room, s->dilation))
            td_reject(b, TD_SHAPE_MISMATCH,
                      "a%s kernel of %" PRId64
                      " does not fit axis %d of x, %s, with padding %" PRId64,
                      s->dilation > 1 ? " dilated" : "", s->taps, i + 2, TD_SHOW(x), s->padding);
        else if (!td_broken(b))
            shape.dims[i + 2] = (room - 1 - (s->taps - 1) * s->dilation) / s->stride + 1;
        if (ceil)
            shape.dims[i + 2] = td_min(shape.dims[i + 2], td_ceil_div(end, s->stride));
    }
    return td_shape_check(b->cx, TD_SHAPE_MISMATCH, &shape) ? shape : (td_shape){0};
}

td_val td_as_image(td_builder *b, td_val x)
{
    return td_rank(x) == 3 ? td_insert_axes(b, x, 1 << 3) : x;
}

td_val td_like_source(td_builder *b, td_val image, td_val x)
{
    return td_rank(x) == 3 && !td_broken(b) ? td_remove_axes(b, image, 1 << 3) : image;
}
