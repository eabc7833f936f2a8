/* Included before an AVX-512 kernel so that it runs without AVX-512. SIMDe supplies the intrinsics,
 * apart from the few below that older releases lack. */
#ifndef TESTS_AVX512_EMULATION_H
#define TESTS_AVX512_EMULATION_H

#include <immintrin.h>
#include <string.h>

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

/* Like the instructions, touches nothing that the mask leaves out. */
static inline void copy_masked(void *to, const void *from, unsigned mask, size_t size)
{
    for (size_t at = 0; at < 64; at += size, mask >>= 1)
        if (mask & 1)
            memcpy((char *)to + at, (const char *)from + at, size);
}

#define EMULATE(suffix, vector, element)                                          \
    static inline vector emulated_load_##suffix(unsigned mask, const void *from)  \
    {                                                                             \
        vector v = {0};                                                           \
        copy_masked(&v, from, mask, sizeof(element));                             \
        return v;                                                                 \
    }                                                                             \
    static inline void emulated_store_##suffix(void *to, unsigned mask, vector v) \
    {                                                                             \
        copy_masked(to, &v, mask, sizeof(element));                               \
    }                                                                             \
    static inline element emulated_sum_##suffix(vector v)                         \
    {                                                                             \
        for (size_t half = 32 / sizeof(element); half > 0; half /= 2)             \
            for (size_t i = 0; i < half; i++)                                     \
                v[i] += v[i + half];                                              \
        return v[0];                                                              \
    }

EMULATE(ps, simde__m512, float)
EMULATE(pd, simde__m512d, double)

#undef _mm512_maskz_loadu_ps
#undef _mm512_maskz_loadu_pd
#undef _mm512_mask_storeu_ps
#undef _mm512_mask_storeu_pd
#undef _mm512_reduce_add_ps
#undef _mm512_reduce_add_pd
#define _mm512_maskz_loadu_ps emulated_load_ps
#define _mm512_maskz_loadu_pd emulated_load_pd
#define _mm512_mask_storeu_ps emulated_store_ps
#define _mm512_mask_storeu_pd emulated_store_pd
#define _mm512_reduce_add_ps emulated_sum_ps
#define _mm512_reduce_add_pd emulated_sum_pd

#endif
