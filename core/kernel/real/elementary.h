/* exp, log and their close kin on a td_vec, without branches, for any kernel to inline.
 *
 * Each polynomial is a minimax fit, weighted by its effect on the relative error of the result.
 * They come from Lawson's iteration on 400 Chebyshev nodes against 40-digit values, rounding one
 * coefficient at a time from the lowest and fitting the rest again. No fit is off by more than a
 * third of a rounding. The quotients for float64 are rounded all at once. */
#ifndef TD_KERNEL_REAL_ELEMENTARY_H
#define TD_KERNEL_REAL_ELEMENTARY_H

#include <math.h>

#include "core/base/arith.h"
#include "core/kernel/simd/bits.h"

/* log(2) in two parts. The first is short, so that its product with an exponent is exact. */
#define TD_LN2_HIGH TD_BY_WIDTH(0x1.62e4p-1F, 0x1.62e42fefa38p-1)
#define TD_LN2_LOW ((real)TD_BY_WIDTH(1.4286068203094173e-06, 5.497923018708371e-14))

/* From here down exp(x) rounds to 0, and so does x * exp(x). */
#define TD_EXP_FLOOR TD_BY_WIDTH(-110.0F, -760.0)

/* A factor that keeps exp(x) normal all the way down, so that a formula turns subnormal, and loses
 * digits, only in its last step. */
#define TD_LIFT_BITS TD_BY_WIDTH(64, 128)
#define TD_LIFT TD_BY_WIDTH(0x1p64F, 0x1p128)

/* Adding this rounds to a whole number, which then stands in the lowest bits. */
#define TD_ROUNDER TD_BY_WIDTH(0x1.8p23F, 0x1.8p52)

TD_INLINE td_vec td_vec_scale_add(td_vec x, real factor, td_vec addend)
{
    return td_vec_fma(x, td_vec_splat(factor), addend);
}

/* The coefficients start with the constant one. */
TD_INLINE td_vec td_vec_horner(td_vec x, const real *coefficients, int count)
{
    td_vec sum = td_vec_splat(coefficients[count - 1]);
    TD_UNROLL
    for (int i = count - 2; i >= 0; i--)
        sum = td_vec_fma(sum, x, td_vec_splat(coefficients[i]));
    return sum;
}

#define TD_POLYNOMIAL(x, coefficients) td_vec_horner(x, coefficients, TD_COUNT_OF(coefficients))

/* exp(x) = 2^n * exp(rest). The lowest bits of `exponent` hold n plus a bias. */
typedef struct td_exp_parts {
    td_bits exponent;
    td_vec rest;
} td_exp_parts;

TD_INLINE td_exp_parts td_exp_split(td_vec x, int bias)
{
    real rounder = TD_ROUNDER + (real)bias;
    td_vec shifted = td_vec_scale_add(x, (real)M_LOG2E, td_vec_splat(rounder));
    td_vec n = shifted - rounder;
    td_vec rest = td_vec_scale_add(n, -TD_LN2_LOW, td_vec_scale_add(n, -TD_LN2_HIGH, x));
    return (td_exp_parts){(td_bits)shifted, rest};
}

TD_INLINE td_vec td_vec_power_of_two(td_bits biased_exponent)
{
    return (td_vec)(biased_exponent << TD_FRACTION_BITS);
}

/* exp(r) - 1 for |r| up to log(2) / 2. */
TD_INLINE td_vec td_vec_expm1_small(td_vec r)
{
#if TD_REAL_BITS == 32
    static const real fit[] = {0.49999997F, 0.16666546F, 0.041667435F, 0.008366259F, 0.0013870646F};
#else
    static const real fit[] = {
        0.5000000000000006,    0.16666666666666646,   0.04166666666657612,    0.008333333333361857,
        0.0013888888931455634, 0.000198412697668762,  2.4801505523005847e-05, 2.755737220357419e-06,
        2.762592506610308e-07, 2.506325798860403e-08,
    };
#endif
    return td_vec_fma(r * r, TD_POLYNOMIAL(r, fit), r);
}

/* 2^n is applied in two halves, as neither end of its range is a normal number. */
TD_INLINE td_vec td_vec_exp(td_vec x)
{
    x = td_vec_clamp(x, TD_EXP_FLOOR, -TD_EXP_FLOOR);
    td_exp_parts parts = td_exp_split(x, 2 * TD_EXPONENT_BIAS);
    td_bits half = parts.exponent >> 1;
    td_vec scale = td_vec_power_of_two(half);
    return td_vec_fma(td_vec_expm1_small(parts.rest), scale, scale) *
           td_vec_power_of_two(parts.exponent - half);
}

/* TD_LIFT * exp(x + tiny), for x from a little below TD_EXP_FLOOR to 0. `tiny` holds digits of the
 * argument that x has no room for. */
TD_INLINE td_vec td_vec_lifted_exp(td_vec x, td_vec tiny)
{
    td_exp_parts parts = td_exp_split(x, TD_EXPONENT_BIAS + TD_LIFT_BITS);
    td_vec scale = td_vec_power_of_two(parts.exponent);
    return td_vec_fma(td_vec_expm1_small(parts.rest + tiny), scale, scale);
}

/* TD_LIFT * exp(-|x|). Adding -0 is no operation at all, which adding 0 would be. */
TD_INLINE td_vec td_vec_lifted_decay(td_vec x)
{
    td_vec exponent = td_vec_max(td_vec_splat(TD_EXP_FLOOR), td_vec_below_zero(x));
    return td_vec_lifted_exp(exponent, td_vec_splat((real)-0.0));
}

/* exp(x) - 1 for |x| up to 80. */
TD_INLINE td_vec td_vec_expm1_moderate(td_vec x)
{
    td_exp_parts parts = td_exp_split(x, TD_EXPONENT_BIAS);
    td_vec scale = td_vec_power_of_two(parts.exponent);
    return td_vec_fma(td_vec_expm1_small(parts.rest), scale, scale - 1);
}

/* log(1 + f) + tiny. With s = f / (2 + f) the logarithm is 2 atanh(s) = 2s + s^3 fit(s^2), and 2s
 * is f - s f, which leaves the largest term free of rounding. */
TD_INLINE td_vec td_vec_log1p_by(td_vec f, td_vec tiny, const real *fit, int count)
{
    td_vec s = f / (f + 2), square = s * s;
    return f + td_vec_fma(s, td_vec_fma(square, td_vec_horner(square, fit, count), -f), tiny);
}

/* log(x) + tiny. */
TD_INLINE td_vec td_vec_log_plus(td_vec x, td_vec tiny)
{
#if TD_REAL_BITS == 32
    static const real fit[] = {0.66666776F, 0.39977583F, 0.29870808F};
#else
    static const real fit[] = {
        0.6666666666666734,  0.3999999999941659,  0.2857142874205037, 0.2222219860173312,
        0.18183563073346745, 0.15314078000949274, 0.1479571251765666,
    };
#endif
    td_mask subnormal = x < TD_BY_WIDTH(FLT_MIN, DBL_MIN);
    td_bits bits = (td_bits)(x * td_vec_select(subnormal, td_vec_splat(TD_LIFT), td_vec_splat(1)));

    /* x = 2^n * m, with m from sqrt(1/2) to sqrt(2). */
    td_bits one = (td_bits)td_vec_splat(1);
    td_bits exponent = (bits + (one - (td_bits)td_vec_splat((real)M_SQRT1_2))) >> TD_FRACTION_BITS;
    td_vec m = (td_vec)(bits + one - (exponent << TD_FRACTION_BITS));
    exponent += (td_bits)td_vec_splat(TD_ROUNDER) - ((td_bits)subnormal & TD_LIFT_BITS);
    td_vec n = (td_vec)exponent - (TD_ROUNDER + TD_EXPONENT_BIAS);

    td_vec log_m =
        td_vec_log1p_by(m - 1, td_vec_scale_add(n, TD_LN2_LOW, tiny), fit, TD_COUNT_OF(fit));
    td_vec regular = td_vec_select(x < INFINITY, td_vec_scale_add(n, TD_LN2_HIGH, log_m), x);
    td_vec nan_if_negative = (td_vec)(x < 0);
    return td_vec_select(x == 0, td_vec_splat(-INFINITY),
                         (td_vec)((td_bits)regular | (td_bits)nan_if_negative));
}

TD_INLINE td_vec td_vec_log(td_vec x)
{
    return td_vec_log_plus(x, td_vec_splat((real)-0.0));
}

TD_INLINE td_vec td_vec_log1p(td_vec x)
{
    td_vec sum = x + 1, lost = x - (sum - 1);
    return td_vec_select(sum == 1, x, td_vec_log_plus(sum, lost / sum));
}

/* `lifted_decay` is that of x. */
TD_INLINE td_vec td_vec_softplus(td_vec x, td_vec lifted_decay)
{
    /* For f from 0 to 1. */
#if TD_REAL_BITS == 32
    static const real fit[] = {0.6666641F, 0.40021738F, 0.27998552F, 0.2802718F};
#else
    static const real fit[] = {
        0.6666666666666631,  0.40000000000156233, 0.285714285479529,   0.22222223964721888,
        0.18181744072869346, 0.15386557229257433, 0.13301004227533006, 0.12105874221640466,
        0.08340917562929241, 0.1701723653960997,
    };
#endif
    td_vec decay = lifted_decay * (1 / TD_LIFT), zero = {0};
    return td_vec_max(zero, x) + td_vec_log1p_by(decay, zero, fit, TD_COUNT_OF(fit));
}

#endif
