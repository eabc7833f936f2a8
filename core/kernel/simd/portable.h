/* The vocabulary of simd.h in plain C, for any CPU. */
#ifndef TD_KERNEL_SIMD_PORTABLE_H
#define TD_KERNEL_SIMD_PORTABLE_H

/* Where the CPU has no fused instruction, fma() is a slow library call. */
TD_INLINE td_vec td_vec_fma(td_vec a, td_vec b, td_vec c)
{
    return a * b + c;
}

TD_INLINE td_vec td_vec_add_product(td_vec sum, td_vec a, td_vec b)
{
    return td_vec_fma(a, b, sum);
}

TD_INLINE td_vec td_vec_load_first(const real *from, int count)
{
    td_vec v = {0};
    TD_UNROLL
    for (int i = 0; i < TD_LANES; i++)
        if (i < count)
            v[i] = from[i];
    return v;
}

TD_INLINE void td_vec_store_first(real *to, td_vec v, int count)
{
    TD_UNROLL
    for (int i = 0; i < TD_LANES; i++)
        if (i < count)
            to[i] = v[i];
}

TD_INLINE real td_vec_sum(td_vec v)
{
    real sum = v[0];
    for (int i = 1; i < TD_LANES; i++)
        sum += v[i];
    return sum;
}

TD_INLINE void td_vec_transpose(td_vec v[TD_LANES])
{
    td_vec rows[TD_LANES];
    memcpy(rows, v, sizeof rows);
    for (int i = 0; i < TD_LANES; i++)
        for (int j = 0; j < TD_LANES; j++)
            v[i][j] = rows[j][i];
}

#endif
