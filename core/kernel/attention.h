/* softmax(q @ k.T * scale + bias) @ v and its gradient, a tile of scores at a time, so that memory
 * is linear in the lengths. Tiles that are wholly masked are skipped. */
#ifndef TD_KERNEL_ATTENTION_H
#define TD_KERNEL_ATTENTION_H

#include "core/tensor/view.h"

#define TD_ATTENTION_MOST_WIDTH 256

typedef enum td_attention_operand {
    TD_ATTENTION_Q,    /* [queries, width] */
    TD_ATTENTION_K,    /* [keys, width] */
    TD_ATTENTION_V,    /* [keys, value width] */
    TD_ATTENTION_MASK, /* [queries, keys], bool; true attends */
    TD_ATTENTION_BIAS, /* [queries, keys] */

    /* The results going forward. The weight of a score is exp(score - shift) * factor. One
     * logsumexp for the two would lose the factor beside a huge bias. */
    TD_ATTENTION_Y,      /* [queries, value width]; zeros for a query that sees no key */
    TD_ATTENTION_SHIFT,  /* [queries, 1] */
    TD_ATTENTION_FACTOR, /* [queries, 1] */

    /* Going back, all of those and this one are inputs, */
    TD_ATTENTION_DY,
    /* and these are the results. */
    TD_ATTENTION_DQ,
    TD_ATTENTION_DK,
    TD_ATTENTION_DV,
    TD_ATTENTION_OPERANDS
} td_attention_operand;

/* Has no padding. */
typedef struct td_attention_form {
    double scale;
    int64_t causal; /* query i sees only keys 0 to i */
} td_attention_form;

/* `operands` are in the order above, and have the same batch axes before those shown. None is
 * empty, and no width is past TD_ATTENTION_MOST_WIDTH. Results are dense and overlap nothing.
 * Inputs, also those that were results going forward, may have any strides. These need no memory
 * but td_parallel's scratch, and fail only as that does. */
bool td_attention_forward(td_ctx *cx, const td_attention_form *form, const td_view *operands);
bool td_attention_backward(td_ctx *cx, const td_attention_form *form, const td_view *operands);

#endif
