/* One thread's share of a product, cut into blocks that fit the caches. */
#ifndef TD_KERNEL_GEMM_BLOCK_H
#define TD_KERNEL_GEMM_BLOCK_H

#include "core/base/arith.h"
#include "core/kernel/gemm_kernels.h"

typedef enum td_gemm_method {
    TD_BY_TILES,
    TD_BY_DOTS,    /* m is 1, and b has dense columns */
    TD_BY_AXPYS,   /* m is 1, and b has dense rows */
    TD_BY_ELEMENTS /* a plan's choice for a batch of tiny products, which have no blocks */
} td_gemm_method;

/* How to compute a product. Only `method` and `depth` affect the bits of the result. */
typedef struct td_blocking {
    const td_gemm_kernels *kernels;
    td_gemm_method method;
    bool swapped;         /* the product became its own transpose, and a and b changed places */
    int64_t depth, width; /* the most rows and columns in a block of b */
    bool pack_a, pack_b;  /* tiles do better on a copy */
} td_blocking;

/* Rewrites `product`, whose m and n are not 0, into the form that the blocking is for. */
td_blocking td_blocking_choose(td_isa isa, td_dtype a_dtype, td_dtype b_dtype, td_product *product);

/* A packed b is a sequence of bands of `depth` rows. Each band is a sequence of panels, so any
 * block is one stretch of memory. This is a window on one, from a block's first row and a panel's
 * first column. */
typedef struct td_packed {
    char *band;   /* the start of the window's first band; NULL if there is no packed form */
    int64_t cols; /* of the whole form */
    int64_t col;  /* where the window starts */
} td_packed;

/* The rows that the first `rows` of b take up when packed. */
int64_t td_packed_depth(const td_blocking *blocking, int64_t rows);
/* The elements that one row of b takes up when packed. */
int64_t td_packed_row(const td_blocking *blocking, int64_t cols);
/* The panels of the window's band that starts at `row` and has `rows` rows, from `col` on. */
td_panels td_packed_panels(const td_blocking *blocking, const td_packed *packed, int64_t row,
                           int64_t rows, int64_t col);

/* `part` is a window on the product that the blocking was chosen for. If `packed` has a band, it is
 * the same window on b. */
void td_blocking_run(const td_blocking *blocking, const td_product *part, const td_packed *packed,
                     void *scratch);

static inline td_matrix td_matrix_at(const td_blocking *blocking, const td_matrix *x, int64_t row,
                                     int64_t col)
{
    int64_t offset = row * x->row_stride + col * x->col_stride;
    return (td_matrix){x->data + offset * blocking->kernels->operand_size, x->row_stride,
                       x->col_stride};
}

/* The multiple of `unit` that covers `total` evenly in the fewest steps of about `most`. */
static inline int64_t td_even_step(int64_t total, int64_t most, int64_t unit)
{
    return total <= most ? total : td_round_up(td_ceil_div(total, td_ceil_div(total, most)), unit);
}

#endif
