/* Brackets, read and assigned to: a slice, and then a take if one item is a tensor. */
#include "core/ops/apply.h"
#include "core/ops/index.h"
#include "core/program/specialise.h"

static void read_bound(td_specialiser *s, td_term e, td_index_item *item, int part)
{
    static const td_attr_spec spec = TD_OPTIONAL("index", INT);
    td_attr attr = {0};
    td_read_attr(s, &spec, e, &attr);
    td_error_prefix(s->b->cx, "index: ");
    item->given[part] = attr.given;
    item->bound[part] = attr.integer;
}

/* An integer that is known from literals and shapes picks a view. Any other is data. */
static bool is_position(td_specialiser *s, td_term e)
{
    td_val x = e->kind == TD_EXPR_INTEGER ? NULL : td_value_of(s, e);
    return !x || (x->untyped && x->constant && x->dtype == TD_INT64 && td_rank(x) == 0);
}

/* Returns the tensor if the item is one, and leaves `:` in its place. */
static td_val read_item(td_specialiser *s, td_term e, td_index_item *item)
{
    if (e->kind == TD_EXPR_NONE || e->kind == TD_EXPR_ELLIPSIS) {
        item->kind = e->kind == TD_EXPR_NONE ? TD_INDEX_NEW_AXIS : TD_INDEX_ELLIPSIS;
    } else if (e->kind == TD_EXPR_RANGE) {
        for (int part = 0; part < 3 && !td_broken(s->b); part++)
            read_bound(s, e->args[part], item, part);
    } else if (is_position(s, e)) {
        item->kind = TD_INDEX_AT;
        read_bound(s, e, item, 0);
    } else {
        return td_value_of(s, e);
    }
    return NULL;
}

static int axes_before(const td_index *index, int end, int rank)
{
    int axes = 0;
    for (const td_index_item *item = index->items; item < index->items + end; item++)
        axes += item->kind == TD_INDEX_ELLIPSIS ? td_index_spare_axes(index, rank)
                                                : item->kind != TD_INDEX_AT;
    return axes;
}

/* What a pair of brackets picks from `x`. */
typedef struct selection {
    td_val x;
    td_index index;
    td_val view;   /* x[index] */
    td_val tensor; /* optional; it indexes `axis` of the view */
    int axis;
} selection;

/* `args` are a value and the items between its brackets. */
static void read_selection(td_specialiser *s, const td_term *args, int count, selection *out)
{
    *out = (selection){.x = td_value_of(s, args[0])};
    int tensor_at = 0;
    for (int i = 1; i < count && !td_broken(s->b); i++) {
        td_index_item *item = td_index_append(s->b->cx, &out->index);
        td_val tensor = item ? read_item(s, args[i], item) : NULL;
        if (tensor && out->tensor)
            td_reject(s->b, TD_UNSUPPORTED,
                      "brackets take one tensor index; for pairs of indices use take_along_axis, "
                      "and for a mask use where");
        if (tensor) {
            out->tensor = tensor;
            tensor_at = i - 1;
        }
    }
    out->axis = axes_before(&out->index, tensor_at, td_rank(out->x));
    out->view =
        td_apply(s->b, (td_args){&td_op_slice, &out->x, 1, .attr = {{.index = &out->index}}});
}

static td_val selected(td_builder *b, const selection *from)
{
    td_val in[] = {from->view, from->tensor};
    return in[1] ? td_apply(b, (td_args){&td_op_take, in, 2, .attr = {td_int_attr(from->axis)}})
                 : in[0];
}

td_val td_subscript(td_specialiser *s, td_term e)
{
    selection part;
    read_selection(s, e->args, e->count, &part);
    return selected(s->b, &part);
}

/* ---- x[i] = value ---- */

td_term td_draft_replace(td_draft *d, td_term part, td_term value)
{
    td_term *args = td_alloc_zeroed(d->cx, (size_t)part->count + 1, sizeof(td_term));
    if (!args)
        return &d->failed;
    for (int i = 0; i <= part->count; i++)
        args[i] = i < part->count ? part->args[i] : value;
    td_term whole =
        td_draft_add(d, (td_expr){TD_EXPR_REPLACE, .count = part->count + 1, .args = args});
    td_free(args);
    return whole;
}

static td_val set_slice(td_builder *b, td_val x, td_val value, const td_index *index)
{
    return td_apply(
        b, (td_args){&td_op_set_slice, (td_val[]){x, value}, 2, .attr = {{.index = index}}});
}

/* The view, with `value` at the position that the tensor gives. */
static td_val set_position(td_builder *b, const selection *part, td_val value)
{
    if (part->tensor->dtype == TD_BOOL)
        return td_reject(b, TD_UNSUPPORTED,
                         "a mask cannot be assigned to; write x = where(mask, value, x)");
    if (td_rank(part->tensor))
        return td_reject(b, TD_UNSUPPORTED,
                         "a tensor of indices cannot be assigned to; to add, write x = "
                         "index_add(x, indices, values), in which repeated indices add up");
    td_val line = set_slice(b, selected(b, part), value, &(td_index){0});
    if (td_broken(b))
        return &b->poison;
    int64_t size = td_dim(part->view, part->axis);
    td_val here = td_eq(b, td_iota(b, size, part->axis, td_rank(part->view)),
                        td_require_indices(b, part->tensor, size));
    td_val y = td_where(b, here, td_insert_axes(b, line, td_axis_bit(part->axis)), part->view);
    y->untyped = line->untyped;
    return y;
}

td_val td_replace(td_specialiser *s, td_term e)
{
    selection part;
    read_selection(s, e->args, e->count - 1, &part);
    td_val value = td_value_of(s, e->args[e->count - 1]);
    if (part.tensor)
        value = set_position(s->b, &part, value);
    return set_slice(s->b, part.x, value, &part.index);
}
