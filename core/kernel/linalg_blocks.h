/* The operations on blocks from which every factorisation is made, and where they run. */
#ifndef TD_KERNEL_LINALG_BLOCKS_H
#define TD_KERNEL_LINALG_BLOCKS_H

#include "core/base/error.h"
#include "core/kernel/linalg_kernels.h"

/* One algorithm serves a large matrix, whose steps are spread over the pool, and the small ones of
 * a batch, each of which is done inside a piece. This says which it is. */
typedef struct td_site {
    td_ctx *cx;    /* NULL inside a piece */
    void *scratch; /* NULL outside one */
    const td_linalg_kernels *kernels;
    td_isa isa;
    td_dtype dtype;
    int64_t size; /* of an element */
} td_site;

typedef void td_site_fn(const td_site *site, const void *arg, int64_t index);

/* Runs tasks 0 to count - 1 inside pieces. `work` is that of each, counted in multiply-adds. */
void td_spread(const td_site *site, int64_t count, double work, td_site_fn *task, const void *arg);
/* Runs a task for each matrix of a batch: side by side if they are small, and else in turn. */
bool td_each_matrix(td_ctx *cx, td_dtype dtype, int64_t count, double work, td_site_fn *task,
                    const void *arg);

/* Once this is true, td_spread does nothing, and results are left unfinished. */
static inline bool td_site_failed(const td_site *site)
{
    return site->cx && td_failed(site->cx);
}

static inline td_submatrix td_part_of(const td_site *site, const td_submatrix *x, int64_t row,
                                      int64_t col, int64_t rows, int64_t cols)
{
    return (td_submatrix){x->data + (row * x->row_stride + col * x->col_stride) * site->size, rows,
                          cols, x->row_stride, x->col_stride};
}

static inline td_submatrix td_turned(td_submatrix x)
{
    return (td_submatrix){x.data, x.cols, x.rows, x.col_stride, x.row_stride};
}

/* As a column. */
static inline td_submatrix td_diagonal_of(td_submatrix x)
{
    return (td_submatrix){x.data, x.rows, 1, x.row_stride + x.col_stride, 0};
}

/* Where to cut a side of more than 16 in two, so that the first part is of whole vectors. */
static inline int64_t td_first_half(int64_t side)
{
    return (side / 2 + 15) / 16 * 16;
}

/* What these write has dense rows or dense columns, and is not empty. The rest has any strides. */

/* c -= a @ b */
void td_subtract_product(const td_site *site, td_submatrix c, td_submatrix a, td_submatrix b);
/* The same in the lower triangle of c, which has dense rows. The rest of c is spoilt. */
void td_subtract_lower(const td_site *site, td_submatrix c, td_submatrix a, td_submatrix b);
/* to = from */
void td_assign(const td_site *site, td_submatrix to, td_submatrix from);
/* x = inverse(t) @ x */
void td_substitute(const td_site *site, const td_triangle *t, const td_submatrix *x);

#endif
