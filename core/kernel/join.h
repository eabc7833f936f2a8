/* Copies of several views, side by side. */
#ifndef TD_KERNEL_JOIN_H
#define TD_KERNEL_JOIN_H

#include "core/tensor/view.h"

/* `out` is dense and not empty. The parts, at most TD_MAX_OPERANDS, have its shape but for `axis`,
 * and any strides. Fails only as td_parallel does. */
bool td_join(td_ctx *cx, const td_view *out, const td_view *parts, int count, int axis);

#endif
