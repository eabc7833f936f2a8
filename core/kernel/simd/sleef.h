/* SLEEF's functions on a td_vec. For files in real/. */
#ifndef TD_KERNEL_SIMD_SLEEF_H
#define TD_KERNEL_SIMD_SLEEF_H

#include "core/kernel/simd/bits.h"

#include <sleef.h>

/* `bound` is SLEEF's name for the error: u10 is 1.0 ULP. The finz forms are the deterministic
 * ones; in the others, one large angle changes how the other lanes are rounded. */
#if TD_VECTOR_BYTES == 64 && defined(__AVX512F__)
#define TD_SLEEF(name, bound) \
    TD_BY_WIDTH(Sleef_finz_##name##f16_##bound##avx512f, Sleef_finz_##name##d8_##bound##avx512f)
#elif TD_VECTOR_BYTES == 32
#define TD_SLEEF(name, bound) \
    TD_BY_WIDTH(Sleef_finz_##name##f8_##bound##avx2, Sleef_finz_##name##d4_##bound##avx2)
#elif defined(TD_NEON)
#define TD_SLEEF(name, bound) \
    TD_BY_WIDTH(Sleef_finz_##name##f4_##bound##advsimd, Sleef_finz_##name##d2_##bound##advsimd)
#endif

#ifdef TD_SLEEF
#define TD_SLEEF_UNARY(name, bound, x) TD_SLEEF(name, bound)(x)
#define TD_SLEEF_BINARY(name, bound, x, y) TD_SLEEF(name, bound)(x, y)
#else
#define TD_SLEEF(name, bound) TD_BY_WIDTH(Sleef_##name##f_##bound, Sleef_##name##_##bound)
#define TD_SLEEF_UNARY(name, bound, x) td_each_lane(TD_SLEEF(name, bound), x)
#define TD_SLEEF_BINARY(name, bound, x, y) td_each_pair(TD_SLEEF(name, bound), x, y)

TD_INLINE td_vec td_each_lane(__typeof__(&TD_SLEEF(sin, u10)) function, td_vec x)
{
    for (int i = 0; i < TD_LANES; i++)
        x[i] = function(x[i]);
    return x;
}

TD_INLINE td_vec td_each_pair(__typeof__(&TD_SLEEF(pow, u10)) function, td_vec x, td_vec y)
{
    for (int i = 0; i < TD_LANES; i++)
        x[i] = function(x[i], y[i]);
    return x;
}
#endif

#endif
