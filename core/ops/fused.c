/* Making and running the nodes of fused ops. */
#include "core/ops/fused.h"

td_val td_emit_tangent(td_builder *b, const td_op *op, const td_node *s, const td_val *dx)
{
    td_val in[2 * TD_MAX_INPUTS + TD_MAX_RESULTS];
    int count = 0;
    for (int i = 0; i < s->inputs; i++)
        in[count++] = s->in[i];
    for (int i = 0; i < s->outputs; i++)
        in[count++] = &s->out[i];
    for (int i = 0; i < s->inputs; i++)
        in[count++] = td_or_zeros(b, dx[i], s->in[i]);
    td_type type = {s->out->dtype, s->out->shape};
    return td_emit(b, &(td_recipe){op, in, count, {type}, s->params, s->param_size});
}

td_val td_given_tangent(const td_node *s, int index)
{
    return td_is_all(s->in[index], 0) ? NULL : s->in[index];
}

static td_rows rows_of(const td_launch *l)
{
    return (td_rows){*(const td_row_form *)l->params, l->in, l->out, l->inputs, l->workspace};
}

bool td_row_op_run(td_ctx *cx, const td_launch *l)
{
    td_rows rows = rows_of(l);
    return td_rows_run(cx, &rows);
}

size_t td_row_op_workspace(const td_ctx *cx, const td_launch *l)
{
    (void)cx;
    td_rows rows = rows_of(l);
    return td_rows_workspace(&rows);
}

bool td_row_op_cut(const td_launch *l, int64_t rows, td_row_cut *cuts)
{
    return td_cut_leading_axis(l, rows, cuts) && cuts->axis != rows_of(l).form.axis;
}

td_val td_emit_rows(td_builder *b, td_recipe recipe, td_row_form form)
{
    recipe.params = &form;
    recipe.param_size = sizeof form;
    td_val y = td_emit(b, &recipe), x = recipe.in[0], results[TD_MAX_RESULTS];
    if (td_broken(b) || td_rows_fit(x->dtype, x->shape, form.axis))
        return y;
    recipe.op->expand(b, y->node, results);
    return results[0];
}
