/* Reading words, axes and shapes from attributes. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "core/ops/formula.h"

int td_choice(td_builder *b, const td_args *a, int attr)
{
    const td_attr_spec *spec = &a->op->signature.attrs[attr];
    int count = td_choice_count(spec);
    for (int i = 0; i < count; i++)
        if (strcmp(a->attr[attr].text, spec->choices[i]) == 0)
            return i;
    char words[128] = "";
    for (int i = 0; i < count; i++) {
        const char *joint = i + 1 < count ? ", " : " or ";
        size_t used = strlen(words);
        snprintf(words + used, sizeof words - used, "%s\"%s\"", i ? joint : "", spec->choices[i]);
    }
    td_reject(b, TD_BAD_ATTRIBUTE, "%s is \"%.64s\", not %s", spec->name, a->attr[attr].text,
              words);
    return 0;
}

int td_axis(td_builder *b, int64_t axis, int rank)
{
    if (axis >= -rank && axis < rank)
        return (int)(axis < 0 ? axis + rank : axis);
    td_reject(b, TD_BAD_ATTRIBUTE, "axis %" PRId64 " is out of range for rank %d", axis, rank);
    return 0;
}

int td_sole_axis(td_builder *b, const td_attr *axis, td_val x)
{
    if (!axis->given && td_rank(x) > 1)
        td_reject(b, TD_BAD_ATTRIBUTE, "needs an axis for shape %s", TD_SHOW(x));
    return td_axis(b, axis->integer, td_rank(x));
}

/* R sends a scalar as a list of one, so [n, 2] may well be [[3], 2]. */
static bool is_flat(td_builder *b, const td_attr *list)
{
    bool flat = list->depth <= 1 || (list->first_row == 1 && !list->ragged);
    if (!flat)
        td_reject(b, TD_BAD_ATTRIBUTE, "takes a flat list of integers, not a list of lists");
    return flat;
}

td_axes td_axes_from(td_builder *b, const td_attr *axes, int rank, int *order)
{
    if (!axes->given)
        return td_axes_all(rank);
    td_axes set = 0;
    for (int i = 0; i < axes->count && is_flat(b, axes); i++) {
        int axis = td_axis(b, axes->ints[i], rank);
        if (td_axes_has(set, axis))
            td_reject(b, TD_BAD_ATTRIBUTE, "axis %d is named twice", axis);
        if (td_broken(b))
            return 0;
        set |= td_axis_bit(axis);
        if (order)
            order[i] = axis;
    }
    return set;
}

td_axes td_axes_of(td_builder *b, const td_attr *axes, td_val x)
{
    bool bare = axes->given && axes->depth == 0 && axes->count == 1;
    if (bare && td_rank(x) == 0 && (axes->ints[0] == 0 || axes->ints[0] == -1))
        return 0;
    return td_axes_from(b, axes, td_rank(x), NULL);
}

td_shape td_shape_from(td_builder *b, const td_attr *dims)
{
    td_shape shape = {.rank = dims->count};
    for (int axis = 0; axis < dims->count && axis < TD_MAX_RANK; axis++)
        shape.dims[axis] = dims->ints[axis];
    return is_flat(b, dims) && td_shape_check(b->cx, TD_BAD_ATTRIBUTE, &shape) ? shape
                                                                               : (td_shape){0};
}
