/* Products of quads: four bytes in each 32-bit lane of a td_vec.
 *
 * td_quads_add(sum, a, b) adds to each lane the dot product of its two quads, plus one term that
 * depends on `a` alone and one on `b` alone. Callers take those out once for a whole row or column,
 * so each instruction set can use its quickest exact method. */
#ifndef TD_KERNEL_SIMD_QUADS_H
#define TD_KERNEL_SIMD_QUADS_H

#include "core/kernel/simd/simd.h"

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#if TD_VECTOR_REGISTERS == 32 /* AVX-512 with VNNI, and NEON with DotProd */

#define TD_QUAD_PARTS 1
/* How the instruction reads its operands. */
#define TD_QUADS_SIGNED_A (TD_VECTOR_BYTES == 16)
#define TD_QUADS_SIGNED_B 1

typedef struct td_quads {
    td_vec part[TD_QUAD_PARTS];
} td_quads;

TD_INLINE td_quads td_quads_of(td_vec bytes)
{
    return (td_quads){{bytes}};
}

TD_INLINE td_vec td_quads_add(td_vec sum, td_quads a, td_quads b)
{
#if defined(__aarch64__)
    sum = (td_vec)vdotq_s32((int32x4_t)sum, (int8x16_t)b.part[0], (int8x16_t)a.part[0]);
    __asm__ volatile("" : "+w"(sum));
#elif defined(__AVX512VNNI__)
    /* Given the intrinsic, gcc copies each sum to another register and back. */
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a.part[0]), "v"(b.part[0]));
#else
    sum = (td_vec)_mm512_dpbusd_epi32((__m512i)sum, (__m512i)a.part[0], (__m512i)b.part[0]);
#endif
    return sum;
}

#else

/* The even bytes and the odd ones, each widened to 16 bits. */
#define TD_QUAD_PARTS 2
#define TD_QUADS_SIGNED_A 0
#define TD_QUADS_SIGNED_B 0

typedef struct td_quads {
    td_vec part[TD_QUAD_PARTS];
} td_quads;

typedef uint16_t td_halves __attribute__((vector_size(TD_VECTOR_BYTES)));

TD_INLINE td_quads td_quads_of(td_vec bytes)
{
    return (td_quads){{bytes & 0x00ff00ff, (td_vec)((td_halves)bytes >> 8)}};
}

/* Winograd's inner product, with half the multiplications:
 * (a0 + b1)(a1 + b0) = a0 b0 + a1 b1 + a0 a1 + b0 b1. */
TD_INLINE td_vec td_quads_add(td_vec sum, td_quads a, td_quads b)
{
    td_vec x = a.part[0] + b.part[1], y = a.part[1] + b.part[0];
#if defined(__AVX2__) && TD_VECTOR_BYTES == 32
    /* In this order and in place, 16 registers are just enough. */
    __asm__ volatile("vpmaddwd %2, %1, %1; vpaddd %1, %0, %0" : "+x"(sum), "+x"(x) : "x"(y));
    return sum;
#elif defined(__SSE2__)
    return sum + (td_vec)_mm_madd_epi16((__m128i)x, (__m128i)y);
#else
    return sum + (x & 0xffff) * (y & 0xffff) + (x >> 16) * (y >> 16);
#endif
}

#endif
#endif
