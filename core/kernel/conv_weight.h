/* The gradient of a convolution by its weight: td_conv_workspace and td_conv_run for that result.
 */
#ifndef TD_KERNEL_CONV_WEIGHT_H
#define TD_KERNEL_CONV_WEIGHT_H

#include "core/kernel/conv.h"

size_t td_conv_weight_workspace(const td_ctx *cx, const td_conv *conv);
bool td_conv_weight_run(td_ctx *cx, const td_conv *conv);

#endif
