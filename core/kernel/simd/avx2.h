/* The vocabulary of simd.h for AVX2 with FMA. */
#ifndef TD_KERNEL_SIMD_AVX2_H
#define TD_KERNEL_SIMD_AVX2_H

#include <immintrin.h>

#if TD_REAL_BITS == 32
#define TD_AVX2(name) _mm256_##name##_ps
#else
#define TD_AVX2(name) _mm256_##name##_pd
#endif

TD_INLINE td_vec td_vec_fma(td_vec a, td_vec b, td_vec c)
{
    return TD_AVX2(fmadd)(a, b, c);
}

/* Left to choose among the three forms of FMA, gcc moves sums about until it has to spill them. */
TD_INLINE td_vec td_vec_add_product(td_vec sum, td_vec a, td_vec b)
{
#if TD_REAL_BITS == 32
    __asm__("vfmadd231ps %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
#else
    __asm__("vfmadd231pd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
#endif
    return sum;
}

TD_INLINE td_vec td_vec_load_first(const real *from, int count)
{
    __m256i words = _mm256_set1_epi32(count * (TD_REAL_BITS / 32));
    __m256i mask = _mm256_cmpgt_epi32(words, _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
    return TD_AVX2(maskload)(from, mask);
}

/* In parts, because a masked store takes some forty micro-operations on AMD. */
TD_INLINE void td_vec_store_first(real *to, td_vec v, int count)
{
    if (count == TD_LANES) {
        td_vec_store(to, v);
        return;
    }
    size_t bytes = (size_t)count * sizeof(real);
    __m128 rest = _mm256_castps256_ps128((__m256)v);
    if (bytes & 16) {
        memcpy(to, &rest, 16);
        rest = _mm256_extractf128_ps((__m256)v, 1);
    }
    if (bytes & 8) {
        memcpy((char *)to + (bytes & 16), &rest, 8);
        rest = _mm_movehl_ps(rest, rest);
    }
    if (bytes & 4)
        memcpy((char *)to + (bytes & 24), &rest, 4);
}

TD_INLINE real td_vec_sum(td_vec v)
{
    v += TD_AVX2(permute2f128)(v, v, 1);
#if TD_REAL_BITS == 32
    v += _mm256_permute_ps(v, _MM_SHUFFLE(1, 0, 3, 2));
#endif
    return v[0] + v[1];
}

/* Two of the square's quarters change places, then perfect shuffles transpose each quarter. */
TD_INLINE void td_vec_transpose(td_vec v[TD_LANES])
{
    enum {
        HALF = TD_LANES / 2
    };
    td_vec rows[TD_LANES];
    TD_UNROLL
    for (int i = 0; i < HALF; i++) {
        rows[i] = TD_AVX2(permute2f128)(v[i], v[i + HALF], 0x20);
        v[i + HALF] = TD_AVX2(permute2f128)(v[i], v[i + HALF], 0x31);
        v[i] = rows[i];
    }
    TD_UNROLL
    for (int bit = 1; bit < HALF; bit *= 2) {
        TD_UNROLL
        for (int i = 0; i < TD_LANES; i++)
            rows[i] = v[i];
        TD_UNROLL
        for (int i = 0; i < TD_LANES; i += 2) {
            int from = i / HALF * HALF + i % HALF / 2;
            v[i] = TD_AVX2(unpacklo)(rows[from], rows[from + HALF / 2]);
            v[i + 1] = TD_AVX2(unpackhi)(rows[from], rows[from + HALF / 2]);
        }
    }
}

#endif
