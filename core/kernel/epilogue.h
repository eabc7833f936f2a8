/* A matrix product and a fused loop that reads it, in one pass: the loop runs on each band of the
 * product as soon as that is complete, while it is in the cache of the core that made it. */
#ifndef TD_KERNEL_EPILOGUE_H
#define TD_KERNEL_EPILOGUE_H

#include "core/kernel/gemm.h"
#include "core/kernel/loop.h"

/* Whether the loop, which has as many elements as c, can and should run so. If it is to, `matrices`
 * gets its views with c's last axis as their columns, and all other axes as their rows.
 *
 * A fold's matrix has a row for each band, and is left for the caller to fold. So the order of a
 * sum does not depend on which worker had which band.
 *
 * It does not fit a small product, one with a vector, one whose k is in parts, or one by a BLAS.
 * Nor may the loop fold along rows, or have an operand that is transposed, or that is broadcast
 * along only some of the leading axes. */
bool td_epilogue_fits(const td_ctx *cx, const td_gemm *gemm, const td_loop *loop,
                      const td_view *views, td_view *matrices);

/* Stands in for td_gemm_run_cached. An output of the loop may be c itself, but overlaps neither a
 * nor b. */
bool td_epilogue_run(td_ctx *cx, td_gemm gemm, td_tensor *const *sources, const td_loop *loop,
                     const td_view *matrices);

#endif
