/* The vocabulary of simd.h for AVX-512. */
#ifndef TD_KERNEL_SIMD_AVX512_H
#define TD_KERNEL_SIMD_AVX512_H

#include <immintrin.h>

#if TD_REAL_BITS == 32
#define TD_AVX512(name) _mm512_##name##_ps
#define TD_AVX512_ZIP(i)                                                                        \
    _mm512_set_epi32(i + 23, i + 7, i + 22, i + 6, i + 21, i + 5, i + 20, i + 4, i + 19, i + 3, \
                     i + 18, i + 2, i + 17, i + 1, i + 16, i)
#else
#define TD_AVX512(name) _mm512_##name##_pd
#define TD_AVX512_ZIP(i) _mm512_set_epi64(i + 11, i + 3, i + 10, i + 2, i + 9, i + 1, i + 8, i)
#endif

TD_INLINE td_vec td_vec_fma(td_vec a, td_vec b, td_vec c)
{
    return TD_AVX512(fmadd)(a, b, c);
}

TD_INLINE td_vec td_vec_add_product(td_vec sum, td_vec a, td_vec b)
{
    return td_vec_fma(a, b, sum);
}

TD_INLINE td_vec td_vec_load_first(const real *from, int count)
{
    return TD_AVX512(maskz_loadu)((1U << count) - 1, from);
}

TD_INLINE void td_vec_store_first(real *to, td_vec v, int count)
{
    TD_AVX512(mask_storeu)(to, (1U << count) - 1, v);
}

TD_INLINE real td_vec_sum(td_vec v)
{
    return TD_AVX512(reduce_add)(v);
}

/* Each perfect shuffle moves one bit of the row number into the lane number. */
TD_INLINE void td_vec_transpose(td_vec v[TD_LANES])
{
    const __m512i low = TD_AVX512_ZIP(0), high = TD_AVX512_ZIP(TD_LANES / 2);
    TD_UNROLL
    for (int bit = 1; bit < TD_LANES; bit *= 2) {
        td_vec rows[TD_LANES];
        TD_UNROLL
        for (int i = 0; i < TD_LANES; i++)
            rows[i] = v[i];
        TD_UNROLL
        for (int i = 0; i < TD_LANES / 2; i++) {
            v[2 * i] = TD_AVX512(permutex2var)(rows[i], low, rows[i + TD_LANES / 2]);
            v[2 * i + 1] = TD_AVX512(permutex2var)(rows[i], high, rows[i + TD_LANES / 2]);
        }
    }
}

#endif
