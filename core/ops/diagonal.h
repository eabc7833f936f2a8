/* The diagonal of two axes, as a view. */
#ifndef TD_OPS_DIAGONAL_H
#define TD_OPS_DIAGONAL_H

#include "core/graph/graph.h"

/* The two axes have one size, and `kept` is before `dropped`. */
td_val td_diagonal(td_builder *b, td_val x, int kept, int dropped);

#endif
