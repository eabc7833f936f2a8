/* What the GEMM's driver needs of an instruction set and element type. Strides are in elements. */
#ifndef TD_KERNEL_GEMM_KERNELS_H
#define TD_KERNEL_GEMM_KERNELS_H

#include "core/kernel/gemm.h"

#define TD_TILE_ROWS 6 /* the most */
#define TD_MOST_TILE_VECTORS 4
#define TD_MOST_DEPTH 256                      /* terms in one running sum of floats */
#define TD_MOST_DOT_DEPTH (32 * TD_MOST_DEPTH) /* `dots` keeps two vectors of running sums */
#define TD_MOST_BLOCK_BYTES (384 << 10)
#define TD_QUAD 4         /* 8-bit terms that a tile takes in one step */
#define TD_A_COPY_ROWS 48 /* whole strips, and whole cache lines of a column */
#define TD_A_COPY_BYTES (TD_GEMM_SCRATCH_BYTES - TD_MOST_BLOCK_BYTES)

/* A matrix cut into panels of whole columns, each with dense rows. */
typedef struct td_panels {
    char *data;
    int64_t row_stride, panel_stride;
} td_panels;

/* What the first `tiles` of a strip prefetch as they go. It need not be valid memory. */
typedef struct td_ahead {
    uintptr_t start;
    int64_t tiles;
    int64_t tile_bytes, step_bytes; /* between tiles, and between steps along k */
} td_ahead;

/* A row of tiles of c. Each is a few rows of `a` times one panel of `b`, summed in registers. */
typedef struct td_strip {
    int64_t tiles, depth;
    td_matrix a;
    td_panels b; /* readable to the end of each row's last vector */
    char *c;
    int64_t c_stride;
    int last_lanes; /* how many of each tile's last vector are stored */
    bool accumulate;
    td_ahead ahead;
    const td_gemm_hook *hook; /* or NULL */
} td_strip;

typedef void td_strip_fn(const td_strip *strip);

typedef struct td_gemm_kernels {
    /* Powers of two: bytes in an element of c, elements in a vector, and columns in a tile. */
    int64_t size, lanes, tile_cols;
    int64_t operand_size; /* bytes in an element of a or b */
    int64_t tile_rows;
    int64_t most_depth;  /* rows in a block of b */
    double price;        /* of a multiply-add, beside that of a float of c's size */
    int64_t block_bytes; /* of a block of b, which should stay in L2 */

    td_strip_fn *strips[TD_TILE_ROWS][TD_MOST_TILE_VECTORS]; /* by rows - 1 and vectors - 1 */

    /* Copies into panels of `to->row_stride` columns, and pads rows with zeros to whole vectors. */
    void (*pack)(const td_panels *to, const td_matrix *from, int64_t rows, int64_t cols);

    /* Set for 8-bit operands, which tiles read only in a packed form whose elements are c's. In a
     * panel, each TD_QUAD rows of b become `quad_rows`, and one more row follows them. */
    int64_t quad_rows;
    td_matrix (*pack_quads_of_a)(void *to, const td_matrix *from, int64_t rows, int64_t depth);

    /* Products with m = 1. `dots` needs a dense `a`, unless it is 8-bit, and dense columns in `b`.
     * `axpys` needs dense rows in `b`, and room for a row of whole vectors in `sums`. */
    void (*dots)(const td_product *product);
    void (*axpys)(const td_product *product, void *sums);

    /* Sets `count` products, whose c's follow each other, and whose operands lie so many elements
     * apart. NULL for 8-bit operands. */
    void (*tiny)(const td_product *first, int64_t count, int64_t a_step, int64_t b_step);

    /* to += from */
    void (*add)(void *to, const void *from, int64_t count);
} td_gemm_kernels;

typedef struct td_gemm_byte_kernels {
    td_gemm_kernels by_sign[2][2]; /* whether a is signed, and whether b is */
} td_gemm_byte_kernels;

#endif
