/* What the fused ops share.
 *
 * Such an op is three primitives. The forward one runs, and its jvp is one "tangent" node, which is
 * linear. Transposing that gives the backward one, which runs too. All three have expansions, and
 * forward mode and higher orders go through those. */
#ifndef TD_OPS_FUSED_H
#define TD_OPS_FUSED_H

#include "core/kernel/rows.h"
#include "core/ops/formula.h"

/* A node of `op` with the parameters of `s`. Its inputs are those of `s`, then the results of `s`,
 * then a tangent for each input. */
td_val td_emit_tangent(td_builder *b, const td_op *op, const td_node *s, const td_val *dx);
/* In such a node, or NULL if it is zero. */
td_val td_given_tangent(const td_node *s, int index);

/* For primitives whose parameters are a td_row_form. */
bool td_row_op_run(td_ctx *cx, const td_launch *l);
size_t td_row_op_workspace(const td_ctx *cx, const td_launch *l);
bool td_row_op_cut(const td_launch *l, int64_t rows, td_row_cut *cuts);
#define TD_ROW_PRIMITIVE(op_name)                                                  \
    TD_PRIMITIVE(op_name), .run = td_row_op_run, .workspace = td_row_op_workspace, \
                           .cut = td_row_op_cut

static inline const td_row_form *td_row_form_of(const td_node *s)
{
    return s->params;
}

/* `s` may be NULL. */
static inline bool td_is_row_node(const td_node *s, td_row_kind kind)
{
    return s && s->op->run == td_row_op_run && td_row_form_of(s)->kind == kind;
}

/* The recipe's node on rows like those of its first input, or the first result of its expansion if
 * the kernels do not take them. */
td_val td_emit_rows(td_builder *b, td_recipe recipe, td_row_form form);

#endif
