/* Printing tensors as NumPy's print does. */
#ifndef TD_CLIENT_C_TENSORCTL_ARRAY_H
#define TD_CLIENT_C_TENSORCTL_ARRAY_H

#include "core/tensord.h"

enum {
    ELIDE_ABOVE = 1000, /* elements */
    EDGE_ITEMS = 3
};

/* Prints to standard output, where the line already has `indent` columns, and ends the line.
 *
 * `elided` is NULL to print every element. Otherwise it is the shape of the whole, and `tensor`
 * need only hold the first and last EDGE_ITEMS along each axis. */
void print_array(const td_tensor *tensor, const td_shape *elided, int indent);

#endif
