/* The one primitive that can fail a run, so that no kernel has to. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "core/kernel/copy.h"
#include "core/ops/formula.h"

typedef struct demand {
    td_code code;
    char op[48];
    char words[160];
    td_place_text place;
} demand;

static const char *element_at(const td_view *view, int64_t index)
{
    return td_view_subtensor(view, NULL, 0, index).data;
}

/* The row-major index of the first false element, or -1. */
static int64_t first_false(const td_view *ok)
{
    int64_t count = td_shape_count(&ok->shape);
    if (td_view_is_dense(ok)) {
        const char *found = memchr(ok->data, 0, (size_t)count);
        return found ? found - ok->data : -1;
    }
    for (int64_t i = 0; i < count; i++)
        if (!*element_at(ok, i))
            return i;
    return -1;
}

static bool report(td_ctx *cx, const demand *d, const td_view *x, int64_t index)
{
    char value[32];
    if (td_is_float(x->dtype))
        snprintf(value, sizeof value, "%.9g", td_load_real(x->dtype, element_at(x, index)));
    else
        snprintf(value, sizeof value, "%" PRId64, td_load_integer(x->dtype, element_at(x, index)));
    td_report(cx, d->code, "%s%s%s%s%s %s", d->op, d->op[0] ? ": " : "", value,
              x->shape.rank ? " at " : "",
              x->shape.rank ? td_position_show(&x->shape, index).text : "", d->words);
    td_error_at(cx, "%s", d->place.text);
    return false;
}

static bool require_run(td_ctx *cx, const td_launch *l)
{
    td_view x = l->in[0], ok = l->in[1];
    for (int axis = 0; axis < ok.shape.rank; axis++)
        if (!ok.strides[axis]) /* one look along a broadcast axis will do */
            x.shape.dims[axis] = ok.shape.dims[axis] = 1;
    int64_t index = first_false(&ok);
    if (index >= 0)
        return report(cx, l->params, &x, index);
    return l->out->data == l->in->data || td_copy(cx, l->out, l->in);
}

static td_val require_simplify(td_builder *b, const td_node *s)
{
    (void)b;
    return td_is_all(s->in[1], true) ? s->in[0] : NULL;
}

static const td_op op_require = {
    TD_PRIMITIVE("require"),
    .run = require_run,
    .in_place = true,
    .simplify = require_simplify,
};

td_val td_require(td_builder *b, td_val x, td_val ok, td_code code, const char *format, ...)
{
    demand d;
    memset(&d, 0, sizeof d);
    d.code = code;
    d.place = td_place_show(b->place);
    snprintf(d.op, sizeof d.op, "%s", b->op_name ? b->op_name : "");
    va_list args;
    va_start(args, format);
    vsnprintf(d.words, sizeof d.words, format, args);
    va_end(args);
    return td_emit(
        b, &(td_recipe){&op_require, TD_IN(x, ok), .out = {{x->dtype, x->shape}}, TD_PARAMS(d)});
}

td_val td_require_range(td_builder *b, td_val x, int64_t low, int64_t high, const char *what)
{
    if (x->dtype == TD_BOOL)
        return td_reject(b, TD_BAD_DTYPE,
                         "%s cannot be a bool; to choose by a mask, use where(mask, a, b)", what);
    td_val whole = td_cast(b, x, TD_INT64);
    td_val ok =
        td_and(b, td_le(b, td_integer(b, low), whole), td_le(b, whole, td_integer(b, high)));
    if (td_is_float(x->dtype))
        ok = td_and(b, ok, td_eq(b, x, td_unary(b, &td_op_trunc, x)));
    return td_cast(b,
                   td_require(b, x, ok, TD_INDEX_OUT_OF_RANGE,
                              "is out of range: %s is a whole number from %" PRId64 " to %" PRId64,
                              what, low, high),
                   TD_INT64);
}

td_val td_require_indices(td_builder *b, td_val x, int64_t size)
{
    td_val i = td_require_range(b, x, -size, size - 1, "an index");
    return td_where(b, td_lt(b, i, td_scalar(b, 0)), td_add(b, i, td_integer(b, size)), i);
}
