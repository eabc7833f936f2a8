/* What the driver in attention.c needs of an instruction set and element type. */
#ifndef TD_KERNEL_ATTENTION_KERNELS_H
#define TD_KERNEL_ATTENTION_KERNELS_H

#include "core/kernel/attention.h"
#include "core/kernel/gemm.h"

/* Some queries against some keys, in one matrix of the batch. */
typedef struct td_attention_piece {
    const td_attention_form *form;
    td_isa isa;
    td_matrix at[TD_ATTENTION_OPERANDS];
    int64_t width, value_width;
    int64_t first_query, query_end, first_key, key_end;
    char *scratch; /* td_parallel's */
} td_attention_piece;

typedef struct td_attention_kernels {
    void (*forward)(const td_attention_piece *piece);  /* takes all the keys */
    void (*backward)(const td_attention_piece *piece); /* adds to its rows of the results */
} td_attention_kernels;

#endif
