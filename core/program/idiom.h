/* Recognising fused ops where a program, or an exporter, has spelled them out.
 *
 * Each value is looked at as it is made, so before any derivative. A match makes a new value from
 * the formula's operands and changes no old one: whatever else uses a part of the formula keeps it.
 * No match reaches through a `watched` value, since the derivative by that would be lost. */
#ifndef TD_PROGRAM_IDIOM_H
#define TD_PROGRAM_IDIOM_H

#include "core/ops/formula.h"

/* `y`, or the same as a fused op. */
td_val td_recognise(td_builder *b, td_val y);

/* ---- The idioms. Each gives the fused form of `y`, or NULL. ---- */

td_val td_spelled_gelu(td_builder *b, td_val y);
td_val td_spelled_norm(td_builder *b, td_val y);
td_val td_spelled_attention(td_builder *b, td_val y);

/* ---- Matching. A function that is given NULL gives NULL or false. ---- */

/* `x` without the marks that only tell one expression from another. */
td_val td_bare(td_val x);
/* The node that made `x`, if a match may reach into it. */
const td_node *td_maker(td_val x);
/* That bare input of the node, if `op` made `x`. */
td_val td_operand_in(td_val x, const td_op *op, int input);
/* What `x` is a broadcast of, or else itself. */
td_val td_unbroadcast(td_val x);
/* Whether `x` is one number throughout, written out or computed from shapes. */
bool td_read_number(td_builder *b, td_val x, double *number);
bool td_is_number(td_builder *b, td_val x, double number);
/* What `x` is a multiple of, with the number multiplied into `factor`. NULL if it is none. */
td_val td_unscaled(td_builder *b, td_val x, double *factor);
/* Whether they are equal but for a few roundings in `dtype`. */
bool td_nearly(double found, double wanted, td_dtype dtype);

#endif
