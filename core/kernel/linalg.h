/* Factorisations and triangular systems, over batches of float32 or float64 matrices.
 *
 * Each works in place on dense memory, and fails only as td_parallel does. A matrix that has no
 * such factors shows that in its pivots. The bits never depend on the workers. */
#ifndef TD_KERNEL_LINALG_H
#define TD_KERNEL_LINALG_H

#include "core/tensor/view.h"

/* x [..., n, k] becomes inverse(t) @ x. Of `t` [..., n, n], only what lies strictly below or above
 * the diagonal is read. `pivots` [..., n, 1] stand for the diagonal, or NULL for ones. Those two
 * have any strides. */
bool td_substitute_run(td_ctx *cx, const td_view *x, const td_view *t, const td_view *pivots,
                       bool lower);

/* From the lower triangle of `a` [..., n, n], makes the lower triangular L with L @ L.T = a.
 * The first pivot that is not positive stays on the diagonal, and what follows it is of no use. */
bool td_cholesky_run(td_ctx *cx, const td_view *a);
/* The lower triangle of `g` is a gradient by L, which has any strides. All of `g` becomes twice the
 * symmetric gradient by `a`. */
bool td_cholesky_back_run(td_ctx *cx, const td_view *g, const td_view *l);

/* The next two keep each column dense, so they take and give the transposes of their matrices. */

/* A[order] = L @ U, by partial pivoting. `columns` [..., n, n] becomes U with L below its
 * diagonal, where L's own is ones. `orders` [..., 2, n] is int64: the order, and its inverse.
 * `signs` [..., 1, 1] is 1 for an even order and -1 for an odd one. A is in `from`, which is
 * `columns` itself, or lies apart from it with any strides. */
bool td_lu_run(td_ctx *cx, const td_view *columns, const td_view *orders, const td_view *signs,
               const td_view *from);

/* A = Q @ R, by Householder's reflections, for A [m, n] with 0 < n <= m. `columns` [..., n + k, m]
 * goes from A and then B to the reflections and then Q.T @ B. `r` is [..., n, n], and `spare`
 * [..., n + k, n] is overwritten. Columns of A have a scale of about 1. */
bool td_qr_run(td_ctx *cx, const td_view *columns, const td_view *r, const td_view *spare);

/* For each of them: about how many multiply-adds would take as long as one matrix does. */
double td_substitute_work(int64_t n, int64_t k);
double td_cholesky_work(int64_t n);
double td_lu_work(int64_t n);
double td_qr_work(int64_t m, int64_t n, int64_t k);

#endif
