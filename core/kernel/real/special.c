/* Pointwise activations, and the error function. The fits are made as elementary.h describes. */
#include "core/kernel/pointwise_special.h"
#include "core/kernel/real/elementary.h"
#include "core/kernel/real/map.h"

/* exp(-x) / TD_LIFT, which does not overflow while sigmoid(x) is still above 0. From 40 on the
 * sigmoid is 1. */
TD_INLINE td_vec lowered_odds(td_vec x)
{
    td_exp_parts parts =
        td_exp_split(-td_vec_clamp(x, TD_EXP_FLOOR, 40), TD_EXPONENT_BIAS - TD_LIFT_BITS);
    td_vec scale = td_vec_power_of_two(parts.exponent);
    return td_vec_fma(td_vec_expm1_small(parts.rest), scale, scale);
}

/* x * sigmoid(u), where u has the sign of x and `decay` is TD_LIFT * exp(-|u|). */
TD_INLINE td_vec gated(td_vec x, td_vec decay)
{
    td_vec left = td_vec_max(td_vec_splat(TD_EXP_FLOOR), x) * decay * (1 / TD_LIFT);
    return td_vec_select(x < 0, left, x) / td_vec_scale_add(decay, 1 / TD_LIFT, td_vec_splat(1));
}

/* The gate's argument is c x (x^2 + k). exp multiplies its relative error by its size, so it is
 * formed to twice the working precision. */
TD_INLINE td_vec gelu_tanh_decay(td_vec x)
{
    const real c = TD_BY_WIDTH(0.071354814F, 0.07135481627260025);
    const real c_low = TD_BY_WIDTH(2.3988325e-09F, -6.175149918155315e-19);
    const real k =
        TD_BY_WIDTH(0x1.65d260p+4F, 0x1.65d25edd9ed80p+4); /* short, so that bend - k is exact */
    const real k_low = TD_BY_WIDTH(-1.081748e-06F, 7.068084733670861e-15);
    td_vec z = td_vec_max(td_vec_splat(TD_BY_WIDTH(-11.5F, -22.0)), td_vec_below_zero(x));
    td_vec slope = z * c;
    td_vec slope_low = td_vec_scale_add(z, c_low, td_vec_product_error(z, td_vec_splat(c)));
    td_vec square = z * z, bend = square + k;
    td_vec bend_low = square - (bend - k) + td_vec_product_error(z, z) + k_low;
    td_vec low =
        td_vec_fma(slope, bend_low, td_vec_fma(slope_low, bend, td_vec_product_error(slope, bend)));
    return td_vec_lifted_exp(slope * bend, low);
}

#define DENSITY_AT_0 ((real)(M_2_SQRTPI / 2 * M_SQRT1_2))

/* TD_LIFT * exp(-a^2 / 2), for an `a` that keeps the exponent near TD_EXP_FLOOR or above. */
TD_INLINE td_vec lifted_bell(td_vec a)
{
    td_vec half = a * (real)-0.5;
    return td_vec_lifted_exp(half * a, td_vec_product_error(half, a));
}

/* -log(erfc(a)) / a - 1, up to where erf rounds to 1. */
TD_INLINE td_vec erfc_excess(td_vec a)
{
#if TD_REAL_BITS == 32
    static const real fit[] = {
        0.12837917F,   0.63661957F,    0.102776304F,   -0.01914782F,   -0.00016951175F,
        0.0016756874F, -0.0006373708F, 0.00011886361F, -9.388222e-06F,
    };
    return TD_POLYNOMIAL(a, fit);
#else
    static const real p[] = {
        0.12837916709551256, 0.8512245208802875,   1.3379091705747599,
        1.0814885043561524,  0.5314354862947697,   0.16539008818230122,
        0.03158810591069274, 0.003247877375628465, 0.00011824577009799025,
    };
    static const real q[] = {
        1,
        1.6716477709583681,
        1.3314663719495816,
        0.6323420018211903,
        0.1886678406389693,
        0.03439307559800333,
        0.0033637037130921413,
        0.00011826680630126738,
    };
    return TD_POLYNOMIAL(a, p) / TD_POLYNOMIAL(a, q);
#endif
}

TD_INLINE td_vec vec_erf(td_vec x)
{
    td_vec a = td_vec_min(td_vec_splat(TD_BY_WIDTH(4.0F, 6.0)), td_vec_abs(x));
    td_vec log_erfc = td_vec_fma(-a, erfc_excess(a), -a);
    return td_vec_signed_like(td_vec_abs(td_vec_expm1_moderate(log_erfc)), x);
}

/* Past this the normal distribution's tail rounds to 0, even multiplied by x. */
#define TAIL_END TD_BY_WIDTH(15.0F, 39.0)

TD_INLINE td_vec tail_distance(td_vec x)
{
    return td_vec_min(td_vec_splat(TAIL_END), td_vec_abs(x));
}

/* exp(-a^2 / 2) / normal_cdf(-a), as sqrt(2 pi) a + 2 - a p(a) / q(a). The fitted term is never a
 * fifth of the whole, so its own roundings hardly count. */
TD_INLINE td_vec bell_over_tail(td_vec a)
{
#if TD_REAL_BITS == 32
    static const real p[] = {0.9108576F, 0.559915F, 0.15779652F, 0.019399974F};
    static const real q[] = {1, 0.9146707F, 0.3950606F, 0.091003045F, 0.009701154F};
#else
    static const real p[] = {
        0.9108591530252694,     1.2524704518912129,    0.8556588592903979,   0.37331827617689084,
        0.11352188716543918,    0.024842527166388833,  0.003909900415016738, 0.00042797224170269295,
        2.9766588426249115e-05, 1.015981258930057e-06,
    };
    static const real q[] = {
        1,
        1.6750229621769224,
        1.3892306626897333,
        0.7379117827341941,
        0.27550948478871984,
        0.07522955075093177,
        0.015197614540990069,
        0.002246247396875344,
        0.000233437513766401,
        1.5519966050102498e-05,
        5.079906294676443e-07,
    };
#endif
    td_vec rest = td_vec_fma(-a, TD_POLYNOMIAL(a, p) / TD_POLYNOMIAL(a, q), td_vec_splat(2));
    return td_vec_fma_small(a, td_vec_splat((real)2.5066282746310007), rest);
}

/* Twice the normal distribution's tail past sqrt(2) |x|. The exponent comes from x itself. */
TD_INLINE td_vec vec_erfc(td_vec x)
{
    const real root_low = TD_BY_WIDTH(2.4203234e-08F, -9.667293313452913e-17);
    td_vec t = td_vec_min(td_vec_splat((real)(TAIL_END * M_SQRT1_2)), td_vec_abs(x));
    td_vec a = td_vec_fma_small(t, td_vec_splat((real)M_SQRT2), t * root_low);
    td_vec bell = td_vec_lifted_exp(-t * t, td_vec_product_error(-t, t));
    td_vec tail = bell / bell_over_tail(a) * (2 / TD_LIFT);
    return td_vec_select(x < 0, 2 - tail, tail);
}

/* Both terms share one exp. The slopes at x and -x add up to 1. */
TD_INLINE td_vec gelu_slope(td_vec x)
{
    td_vec a = tail_distance(x);
    td_vec left =
        lifted_bell(a) * td_vec_scale_add(a, -DENSITY_AT_0, 1 / bell_over_tail(a)) * (1 / TD_LIFT);
    return td_vec_select(x < 0, left, 1 - left);
}

TD_INLINE td_vec gelu(td_vec x)
{
    td_vec a = tail_distance(x), positive_part = td_vec_max(td_vec_splat(-0.0F), x);
    return td_vec_scale_add(lifted_bell(a) / bell_over_tail(a) * a, -1 / TD_LIFT, positive_part);
}

TD_STAGED_MAP(map_sigmoid, lowered_odds(x), (1 / TD_LIFT) / (y + 1 / TD_LIFT))
TD_STAGED_MAP(map_softplus, td_vec_lifted_decay(x), td_vec_softplus(x, y))
TD_STAGED_MAP(map_silu, td_vec_lifted_decay(x), gated(x, y))
TD_STAGED_MAP(map_gelu_tanh, gelu_tanh_decay(x), gated(x, y))
TD_INLINE_MAP(map_gelu, gelu(x))
TD_INLINE_MAP(map_gelu_slope, gelu_slope(x))
TD_INLINE_MAP(map_erf, vec_erf(x))
TD_INLINE_MAP(map_erfc, vec_erfc(x))
TD_UNARY_LOOP(map_erfinv, real, real, td_erfinv(x))

const td_pointwise_table TD_VARIANT(td_special) = {{
    [TD_KERNEL_SIGMOID] = map_sigmoid,
    [TD_KERNEL_SOFTPLUS] = map_softplus,
    [TD_KERNEL_SILU] = map_silu,
    [TD_KERNEL_GELU] = map_gelu,
    [TD_KERNEL_GELU_SLOPE] = map_gelu_slope,
    [TD_KERNEL_GELU_TANH] = map_gelu_tanh,
    [TD_KERNEL_ERF] = map_erf,
    [TD_KERNEL_ERFC] = map_erfc,
    [TD_KERNEL_ERFINV] = map_erfinv,
}};
