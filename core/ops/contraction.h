/* Sums of products over labelled axes: what einsum, tensordot, dot and outer all come down to. */
#ifndef TD_OPS_CONTRACTION_H
#define TD_OPS_CONTRACTION_H

#include "core/graph/graph.h"

/* Enough for the letters, and for the axes that an ellipsis stands for. */
#define TD_LABEL_COUNT (52 + TD_MAX_RANK)

/* One label for each axis. */
typedef struct td_labels {
    int count;
    unsigned char of[TD_MAX_RANK];
} td_labels;

typedef struct td_factor {
    td_val x;
    td_labels labels;
} td_factor;

/* Multiplies the factors, and sums over each label that is not in `output`. They have one dtype.
 * Axes of one label have one size, or else size 1 in another factor. `output` repeats no label, and
 * has only those of the factors. The result has matmul's dtype. Uses `factors` up. */
td_val td_contract(td_builder *b, td_factor *factors, int count, td_labels output);

/* ---- The order of the products (contraction_order.c) ---- */

/* One bit for each label. */
typedef unsigned __int128 td_label_set;

static inline td_label_set td_label_bit(int label)
{
    return (td_label_set)1 << label;
}

typedef struct td_network {
    const td_label_set *factors; /* a label that is not in `output` is in two or more */
    int count;
    td_label_set output;
    const int64_t *sizes; /* by label */
} td_network;

/* The product of two factors, which keeps those labels and takes the place of `left`. */
typedef struct td_pairing {
    int left, right;
    td_label_set kept;
} td_pairing;

/* Writes count - 1 steps, which leave the whole product as factor 0. Their work is the least there
 * is for up to ten factors. Beyond that they are chosen greedily, in bounded time. */
void td_order_products(const td_network *network, td_pairing *steps);

#endif
