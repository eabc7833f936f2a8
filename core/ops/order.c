/* Sorting and selecting. One primitive finds positions, and the values are gathered from those, so
 * they have gather's derivatives. */
#include <inttypes.h>
#include <math.h>

#include "core/kernel/sort.h"
#include "core/ops/formula.h"

typedef struct ordering {
    int axis, descending;
} ordering;

static td_sort sort_of(const td_launch *l)
{
    const ordering *o = l->params;
    return (td_sort){*l->out, *l->in, o->axis, o->descending, l->workspace};
}

static bool order_run(td_ctx *cx, const td_launch *l)
{
    td_sort sort = sort_of(l);
    return td_sort_run(cx, &sort);
}

static size_t order_workspace(const td_ctx *cx, const td_launch *l)
{
    (void)cx;
    td_sort sort = sort_of(l);
    return td_sort_workspace(&sort);
}

static double order_cost(const td_launch *l)
{
    const ordering *o = l->params;
    return (double)td_shape_count(&l->in->shape) *
           (4 + 3 * log2((double)l->out->shape.dims[o->axis]));
}

static const td_op op_order = {
    TD_PRIMITIVE("order"),
    .run = order_run,
    .workspace = order_workspace,
    .cost = order_cost,
};

/* The first k along the axis: their values, or their positions if the op is discrete. */
static td_val first_in_order(td_builder *b, const td_args *a, ordering o, int64_t k)
{
    td_val x = a->in[0];
    td_shape shape = *x->shape;
    shape.dims[o.axis] = k;
    td_val positions =
        td_emit(b, &(td_recipe){&op_order, TD_IN(x), .out = {{TD_INT64, &shape}}, TD_PARAMS(o)});
    return a->op->signature.discrete ? positions : td_gather(b, x, positions, o.axis);
}

static td_val sort_build(td_builder *b, const td_args *a)
{
    ordering o = {td_axis(b, a->attr[0].integer, td_rank(a->in[0])), a->attr[1].integer != 0};
    return first_in_order(b, a, o, td_dim(a->in[0], o.axis));
}

#define SORT(id, doc)                                                                 \
    TD_OP(#id, doc, "x"),                                                             \
        TD_ATTRS(TD_DEFAULT("axis", INT, -1), TD_DEFAULT("descending", BOOL, false)), \
        .build = sort_build

const td_op td_op_sort = {
    SORT(sort, "The elements in order along an axis. NaN is largest."),
    .types = TD_TYPES_SAME,
};

const td_op td_op_argsort = {
    SORT(argsort, "The positions that `sort` takes. Equal elements keep their order, either way."),
    TD_DISCRETE,
    .types = TD_TYPES_TEST,
};

static td_val topk_build(td_builder *b, const td_args *a)
{
    td_val x = a->in[0];
    ordering o = {td_axis(b, a->attr[1].integer, td_rank(x)), a->attr[2].integer != 0};
    int64_t k = a->attr[0].integer;
    if (k < 0 || k > td_dim(x, o.axis))
        return td_reject(b, TD_BAD_ATTRIBUTE,
                         "k is %" PRId64 ", but axis %d of %s allows 0 to %" PRId64, k, o.axis,
                         TD_SHOW(x), td_dim(x, o.axis));
    return first_in_order(b, a, o, k);
}

#define TOPK(id, doc)                                                \
    TD_OP(#id, doc, "x"),                                            \
        TD_ATTRS(TD_REQUIRED("k", INT), TD_DEFAULT("axis", INT, -1), \
                 TD_DEFAULT("largest", BOOL, true)),                 \
        .build = topk_build

const td_op td_op_topk = {
    TOPK(topk, "The `k` largest or smallest along an axis, the most extreme first."),
    .types = TD_TYPES_SAME,
};

const td_op td_op_argtopk = {
    TOPK(argtopk, "The positions that `topk` takes. Of equal elements, the earlier comes first."),
    TD_DISCRETE,
    .types = TD_TYPES_TEST,
};
