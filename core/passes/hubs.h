/* A Jacobian that is sparse but for a term of low rank.
 *
 * A sum, or a parameter that all elements share, makes a whole matrix dense by way of one number: a
 * hub. With its hubs held at zero the matrix takes a few combs, and each hub adds an outer product.
 */
#ifndef TD_PASSES_HUBS_H
#define TD_PASSES_HUBS_H

#include "core/passes/combs.h"

#define TD_MOST_HUB_ELEMENTS 8

/* Zeroed, there are none. */
typedef struct td_hubs {
    int count;
    struct {
        td_val by_vector; /* what each basis vector makes of this element */
        td_val *lines;    /* what a 1 there alone makes of each line */
    } elements[TD_MOST_HUB_ELEMENTS];
} td_hubs;

/* As td_comb_basis, but if there are combs, `lines` are replaced by what bypasses the hubs. */
td_combs td_comb_past_hubs(td_builder *b, td_val number, td_val *lines, size_t count,
                           int64_t length, td_hubs *hubs);

/* The rest of the matrix that td_uncomb makes of that line, or NULL if there are no hubs. */
td_val td_through_hubs(td_builder *b, const td_hubs *hubs, size_t line, int64_t first,
                       int64_t count, bool rows);

#endif
