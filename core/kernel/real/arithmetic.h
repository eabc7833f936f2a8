/* The cheap operations on one element, which have kernels both alone and in pairs. */
#ifndef TD_KERNEL_REAL_ARITHMETIC_H
#define TD_KERNEL_REAL_ARITHMETIC_H

#include "core/kernel/simd/simd.h"

/* `|` gives one mask and no branch. */
static inline real chain(real x, real y)
{
    real product = x * y;
    return ((x == 0) | (y == 0)) ? 0 : product;
}

static inline real relu(real x)
{
    return x <= 0 ? 0 : x;
}

static inline real step(real x)
{
    return x > 0 ? (real)1 : 0;
}

#endif
