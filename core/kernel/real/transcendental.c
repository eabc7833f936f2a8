/* Pointwise exponentials, logarithms, and circular and hyperbolic functions. */
#include "core/kernel/real/elementary.h"
#include "core/kernel/real/map.h"
#include "core/kernel/simd/sleef.h"

/* SLEEF may overflow early where exp(x), or x * x, would. libm takes over there. */
#define EXP_LIMIT TD_BY_WIDTH(88.0F, 709.0)
#define SQUARE_LIMIT TD_BY_WIDTH(1e18F, 1e153)
#define MOST_WHOLE_POWER 31 /* all ones */
#define SLEEF_UP_TO(limit, name, x) \
    td_vec_mend(TD_SLEEF_UNARY(name, u10, x), td_vec_abs(x) > (limit), name##l, x)

/* A number to twice the working precision. */
typedef struct twofold {
    td_vec high, low;
} twofold;

TD_INLINE twofold times(twofold a, twofold b)
{
    td_vec low = td_vec_fma(a.high, b.low, td_vec_product_error(a.high, b.high));
    return (twofold){a.high * b.high, td_vec_fma(a.low, b.high, low)};
}

/* By repeated squaring. */
TD_INLINE td_vec whole_power(td_vec x, td_bits exponent)
{
    twofold one = {td_vec_splat(1), {0}}, power = one, square = {x, {0}};
    for (; td_mask_any(exponent != 0); exponent >>= 1, square = times(square, square)) {
        td_mask odd = (exponent & 1) != 0;
        twofold more = times(power, square);
        power = (twofold){td_vec_select(odd, more.high, power.high),
                          td_vec_select(odd, more.low, power.low)};
    }
    return power.high + power.low;
}

TD_INLINE td_vec any_power(td_vec x, td_vec y)
{
    td_vec power = TD_SLEEF_BINARY(pow, u10, x, y);
    td_mask doubtful = td_vec_abs(power) == INFINITY;
    if (td_mask_any(doubtful))
        for (int i = 0; i < TD_LANES; i++)
            if (doubtful[i])
                power[i] = (real)pow(x[i], y[i]);
    return power;
}

/* A small whole power is several times quicker to multiply out. That is exact enough while the
 * products' rounding errors are normal numbers. */
TD_INLINE td_vec vec_pow(td_vec x, td_vec y)
{
    td_vec size = td_vec_abs(y), rounded = size + TD_ROUNDER;
    td_mask whole = (size <= MOST_WHOLE_POWER) & (rounded - TD_ROUNDER == size);
    if (!td_mask_any(whole))
        return any_power(x, y);
    td_vec power = whole_power(x, (td_bits)rounded & (td_bits)whole & MOST_WHOLE_POWER);
    whole &= (td_vec_abs(power) > 1 / TD_LIFT) & (td_vec_abs(power) < TD_LIFT);
    power = td_vec_select(y < 0, 1 / power, power);
    return td_mask_any(~whole) ? td_vec_select(whole, power, any_power(x, y)) : power;
}

/* Twice its half, as the last power of two is past the largest number. Halving would round a
 * subnormal, which is its own result. */
TD_INLINE td_vec vec_expm1(td_vec x)
{
    td_exp_parts parts = td_exp_split(td_vec_clamp(x, -40, EXP_LIMIT + 1), TD_EXPONENT_BIAS - 1);
    td_vec scale = td_vec_power_of_two(parts.exponent);
    td_vec half = td_vec_fma(td_vec_expm1_small(parts.rest), scale, scale - (real)0.5);
    return td_vec_select(td_vec_abs(x) < 1 / TD_LIFT, x, half + half);
}

/* exp(2 |x|) - 1. From 20 on, tanh is 1. */
TD_INLINE td_vec tanh_growth(td_vec x)
{
    td_vec size = td_vec_min(td_vec_splat(20), td_vec_abs(x));
    return td_vec_expm1_moderate(size + size);
}

TD_INLINE_MAP(map_exp, td_vec_exp(x))
TD_INLINE_MAP(map_expm1, vec_expm1(x))
TD_INLINE_MAP(map_log, td_vec_log(x))
TD_INLINE_MAP(map_log1p, td_vec_log1p(x))
TD_STAGED_MAP(map_tanh, tanh_growth(x), td_vec_signed_like(y / (y + 2), x))
TD_UNARY_MAP(map_log2, TD_SLEEF_UNARY(log2, u10, x))
TD_UNARY_MAP(map_log10, TD_SLEEF_UNARY(log10, u10, x))
TD_UNARY_MAP(map_sin, TD_SLEEF_UNARY(sin, u35, x))
TD_UNARY_MAP(map_cos, TD_SLEEF_UNARY(cos, u35, x))
TD_UNARY_MAP(map_tan, TD_SLEEF_UNARY(tan, u10, x))
TD_UNARY_MAP(map_asin, TD_SLEEF_UNARY(asin, u10, x))
TD_UNARY_MAP(map_acos, TD_SLEEF_UNARY(acos, u10, x))
TD_UNARY_MAP(map_atan, TD_SLEEF_UNARY(atan, u10, x))
TD_UNARY_MAP(map_sinh, SLEEF_UP_TO(EXP_LIMIT, sinh, x))
TD_UNARY_MAP(map_cosh, SLEEF_UP_TO(EXP_LIMIT, cosh, x))
TD_UNARY_MAP(map_asinh, SLEEF_UP_TO(SQUARE_LIMIT, asinh, x))
TD_UNARY_MAP(map_acosh, SLEEF_UP_TO(SQUARE_LIMIT, acosh, x))
TD_UNARY_MAP(map_atanh, TD_SLEEF_UNARY(atanh, u10, x))
TD_BINARY_MAP(map_pow, vec_pow(x, y))
TD_BINARY_MAP(map_atan2, TD_SLEEF_BINARY(atan2, u10, x, y))

const td_pointwise_table TD_VARIANT(td_transcendental) = {{
    [TD_KERNEL_EXP] = map_exp,     [TD_KERNEL_LOG] = map_log,     [TD_KERNEL_LOG1P] = map_log1p,
    [TD_KERNEL_TANH] = map_tanh,   [TD_KERNEL_EXPM1] = map_expm1, [TD_KERNEL_LOG2] = map_log2,
    [TD_KERNEL_LOG10] = map_log10, [TD_KERNEL_SIN] = map_sin,     [TD_KERNEL_COS] = map_cos,
    [TD_KERNEL_TAN] = map_tan,     [TD_KERNEL_ASIN] = map_asin,   [TD_KERNEL_ACOS] = map_acos,
    [TD_KERNEL_ATAN] = map_atan,   [TD_KERNEL_SINH] = map_sinh,   [TD_KERNEL_COSH] = map_cosh,
    [TD_KERNEL_ASINH] = map_asinh, [TD_KERNEL_ACOSH] = map_acosh, [TD_KERNEL_ATANH] = map_atanh,
    [TD_KERNEL_POW] = map_pow,     [TD_KERNEL_ATAN2] = map_atan2,
}};
