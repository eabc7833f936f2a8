/* Applying an op of the catalogue, with the type rules that programs see. */
#ifndef TD_OPS_APPLY_H
#define TD_OPS_APPLY_H

#include "core/graph/op.h"

/* Promotes the inputs as the op's `types` say, and builds it. The result is always a new value, so
 * that it can be differentiated by on its own. An error's message starts with the op's name. */
td_val td_apply(td_builder *b, td_args args);

/* Converts to `dtype`, and fails the run at any element that an integer dtype cannot hold. */
td_val td_convert(td_builder *b, td_val x, td_dtype dtype);

#endif
