/* Literals, and lists of them or of values, as tensors. */
#include "core/ops/apply.h"
#include "core/ops/list.h"
#include "core/program/specialise.h"

static td_dtype dtype_of(td_term e)
{
    if (e->kind != TD_EXPR_LIST || !e->count)
        return e->kind == TD_EXPR_BOOL      ? TD_BOOL
               : e->kind == TD_EXPR_INTEGER ? TD_INT64
                                            : TD_FLOAT64;
    td_dtype dtype = TD_BOOL;
    for (int i = 0; i < e->count; i++)
        dtype = td_dtype_promote(dtype, dtype_of(e->args[i]));
    return dtype;
}

/* Stores the elements of `e` at `*to`, unless that is NULL. False if its shape is not `dims`. */
static bool store(td_term e, const int64_t *dims, int rank, td_dtype dtype, char **to)
{
    if (e->kind == TD_EXPR_LIST) {
        bool even = rank > 0 && e->count == dims[0];
        for (int i = 0; even && i < e->count; i++)
            even = store(e->args[i], dims + 1, rank - 1, dtype, to);
        return even;
    }
    if (!to)
        return rank == 0;
    if (e->kind == TD_EXPR_NUMBER)
        td_store_real(dtype, *to, e->number);
    else
        td_store_integer(dtype, *to, e->integer);
    *to += td_dtype_size(dtype);
    return true;
}

td_val td_plain_list(td_builder *b, td_term list)
{
    td_shape shape = {0};
    if (list->kind == TD_EXPR_LIST && list->list.depth > TD_MAX_RANK)
        return td_reject(b, TD_BAD_TENSOR, "a list has rank %d, past the limit of %d",
                         list->list.depth, TD_MAX_RANK);
    for (td_term e = list; e->kind == TD_EXPR_LIST; e = e->args[0])
        if (!(shape.dims[shape.rank++] = e->count))
            break;
    td_dtype dtype = dtype_of(list);
    if (!store(list, shape.dims, shape.rank, dtype, NULL))
        return td_reject(b, TD_BAD_TENSOR, "a list is ragged: it starts out as %s, and is not that",
                         td_shape_show(&shape).text);
    char *data = TD_SCRATCH(b, char, (size_t)td_shape_count(&shape) * td_dtype_size(dtype));
    char *next = data;
    if (!data)
        return &b->poison;
    store(list, shape.dims, shape.rank, dtype, &next);
    td_val x = td_constant(b, dtype, &shape, data);
    x->untyped = dtype != TD_BOOL;
    return x;
}

td_val td_literal_value(td_specialiser *s, td_term e)
{
    if (e->kind == TD_EXPR_LIST && !e->list.plain)
        return td_apply(s->b, (td_args){.op = &td_op_stack,
                                        .in = td_values_of(s, e->args, e->count),
                                        .inputs = e->count});
    if (e->kind == TD_EXPR_TENSOR) {
        td_val x = td_constant(s->b, e->tensor->dtype, &e->tensor->shape, e->tensor->data);
        x->untyped = e->tensor->untyped;
        return x;
    }
    if (e->kind == TD_EXPR_TEXT)
        return td_reject(s->b, TD_BAD_DTYPE,
                         "expected a tensor, but found the text \"%.64s\"; a name takes no quotes, "
                         "or back-quotes",
                         e->text);
    if (e->kind == TD_EXPR_DTYPE)
        return td_reject(s->b, TD_BAD_DTYPE,
                         "expected a tensor, but found a dtype, which only an attribute takes; "
                         "every result comes with its own");
    if (e->kind == TD_EXPR_NONE)
        return td_reject(s->b, TD_BAD_DTYPE, "expected a tensor, but found None");
    return td_plain_list(s->b, e);
}
