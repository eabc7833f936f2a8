/* The vector vocabulary of the instruction set, and float type, that a kernel is compiled for.
 *
 * Files in isa/ get TD_VECTOR_BYTES and TD_VECTOR_REGISTERS. Files in real/ also get `real` and
 * td_vec, on which C's operators and subscripts work, and the functions below. No pointer needs
 * more alignment than a `real` has. With TD_WORD_BITS, `real` is an unsigned integer, which wraps.
 */
#ifndef TD_KERNEL_SIMD_H
#define TD_KERNEL_SIMD_H

#include <string.h>

#include "core/kernel/variant.h"

/* For a body that is specialised by the constants that its callers pass. */
#define TD_INLINE static inline __attribute__((always_inline))
/* Before a loop of constant length over an array that must live in registers. */
#ifdef __clang__
#define TD_UNROLL _Pragma("clang loop unroll(full)")
#else
#define TD_UNROLL _Pragma("GCC unroll 16")
#endif

#define TD_SIMD_BYTES_portable 16
#define TD_SIMD_BYTES_neon 16
#define TD_SIMD_BYTES_avx2 32
#define TD_SIMD_BYTES_avx512 64
#define TD_VECTOR_BYTES TD_PASTE(TD_SIMD_BYTES_, TD_ISA)

#define TD_SIMD_REGISTERS_portable 16
#define TD_SIMD_REGISTERS_neon 32
#define TD_SIMD_REGISTERS_avx2 16
#define TD_SIMD_REGISTERS_avx512 32
#define TD_VECTOR_REGISTERS TD_PASTE(TD_SIMD_REGISTERS_, TD_ISA)

#if defined(TD_REAL_BITS) || defined(TD_WORD_BITS)

#ifdef TD_WORD_BITS
typedef TD_PASTE(TD_PASTE(uint, TD_WORD_BITS), _t) real;
#define TD_LANES (TD_VECTOR_BYTES * 8 / TD_WORD_BITS)
#elif TD_REAL_BITS == 32
typedef float real;
#define TD_LANES (TD_VECTOR_BYTES / 4)
#else
typedef double real;
#define TD_LANES (TD_VECTOR_BYTES / 8)
#endif

typedef real td_vec __attribute__((vector_size(TD_VECTOR_BYTES)));
typedef real td_unaligned_vec __attribute__((vector_size(TD_VECTOR_BYTES), aligned(sizeof(real))));

TD_INLINE td_vec td_vec_load(const real *from)
{
    return *(const td_unaligned_vec *)from;
}

TD_INLINE void td_vec_store(real *to, td_vec v)
{
    *(td_unaligned_vec *)to = v;
}

/* Subtracting zero changes no value, not even -0, and compiles to a bare broadcast. */
TD_INLINE td_vec td_vec_splat(real x)
{
    return x - (td_vec){0};
}

/* Each instruction set's header defines the rest. */

/* a * b + c, rounded once except in portable C. */
TD_INLINE td_vec td_vec_fma(td_vec a, td_vec b, td_vec c);
/* The same for a running sum, which stays in its register. */
TD_INLINE td_vec td_vec_add_product(td_vec sum, td_vec a, td_vec b);
/* These touch only `count` elements, from 0 to TD_LANES. The other lanes load as 0. */
TD_INLINE td_vec td_vec_load_first(const real *from, int count);
TD_INLINE void td_vec_store_first(real *to, td_vec v, int count);
/* Of all lanes, in a fixed order. */
TD_INLINE real td_vec_sum(td_vec v);
/* Exchanges v[i][j] and v[j][i]. */
TD_INLINE void td_vec_transpose(td_vec v[TD_LANES]);

#if defined(TD_WORD_BITS)
#include "core/kernel/simd/portable.h"
#elif TD_VECTOR_BYTES == 64
#include "core/kernel/simd/avx512.h"
#elif TD_VECTOR_BYTES == 32
#include "core/kernel/simd/avx2.h"
#elif TD_VECTOR_REGISTERS == 32
#include "core/kernel/simd/neon.h"
#else
#include "core/kernel/simd/portable.h"
#endif

#endif
#endif
