/* The CBLAS library that `make BLAS=...` links, if any. It is kept to the calling thread, and
 * called from the pieces of the one pool. */
#ifndef TD_KERNEL_BLAS_H
#define TD_KERNEL_BLAS_H

#include "core/kernel/gemm.h"

bool td_blas_present(void);

/* Whether there is a library, and the product is large and has a dtype and strides that it reads.
 */
bool td_blas_takes(td_dtype dtype, const td_product *product);
/* `part` is a window on a product that it takes. */
void td_blas_multiply(td_dtype dtype, const td_product *part);

#endif
