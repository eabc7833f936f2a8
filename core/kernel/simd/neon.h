/* The vocabulary of simd.h for 64-bit Arm. */
#ifndef TD_KERNEL_SIMD_NEON_H
#define TD_KERNEL_SIMD_NEON_H

#include <arm_neon.h>

#if TD_REAL_BITS == 32
#define TD_NEON(name) name##_f32
#else
#define TD_NEON(name) name##_f64
#endif

TD_INLINE td_vec td_vec_fma(td_vec a, td_vec b, td_vec c)
{
    return TD_NEON(vfmaq)(c, a, b);
}

/* The barrier keeps gcc from loading so far ahead that it has to spill the sums. */
TD_INLINE td_vec td_vec_add_product(td_vec sum, td_vec a, td_vec b)
{
    sum = td_vec_fma(a, b, sum);
    __asm__ volatile("" : "+w"(sum));
    return sum;
}

TD_INLINE td_vec td_vec_load_first(const real *from, int count)
{
    if (count == TD_LANES)
        return td_vec_load(from);
    td_vec v = {0};
    TD_UNROLL
    for (int i = 0; i < TD_LANES - 1; i++)
        if (i < count)
            v[i] = from[i];
    return v;
}

TD_INLINE void td_vec_store_first(real *to, td_vec v, int count)
{
    if (count == TD_LANES) {
        td_vec_store(to, v);
        return;
    }
    TD_UNROLL
    for (int i = 0; i < TD_LANES - 1; i++)
        if (i < count)
            to[i] = v[i];
}

TD_INLINE real td_vec_sum(td_vec v)
{
    return TD_NEON(vaddvq)(v);
}

/* Each perfect shuffle moves one bit of the row number into the lane number. */
TD_INLINE void td_vec_transpose(td_vec v[TD_LANES])
{
    TD_UNROLL
    for (int bit = 1; bit < TD_LANES; bit *= 2) {
        td_vec rows[TD_LANES];
        memcpy(rows, v, sizeof rows);
        TD_UNROLL
        for (int i = 0; i < TD_LANES / 2; i++) {
            v[2 * i] = TD_NEON(vzip1q)(rows[i], rows[i + TD_LANES / 2]);
            v[2 * i + 1] = TD_NEON(vzip2q)(rows[i], rows[i + TD_LANES / 2]);
        }
    }
}

#endif
