/* The logarithm of the gamma function, and its derivatives. The first two of those, which a
 * likelihood's gradient and Hessian need, have fits for positive arguments, made as elementary.h
 * describes. */
#include "core/kernel/pointwise_special.h"
#include "core/kernel/real/elementary.h"
#include "core/kernel/real/map.h"
#include "core/kernel/simd/sleef.h"

/* The fits serve from its inverse up to here, where no power in them overflows. */
#define FITTED_UP_TO TD_BY_WIDTH(1e12F, 1e36)

/* lgammal itself writes to a global. */
static long double careful_lgamma(long double x)
{
    return lgammal_r(x, &(int){0});
}

/* SLEEF bounds only the absolute error left of 0, and overflows early. */
TD_INLINE td_vec vec_lgamma(td_vec x)
{
    td_mask doubtful = (x < 0) | (x > TD_BY_WIDTH(1e36F, 1e305));
    return td_vec_mend(TD_SLEEF_UNARY(lgamma, u10, x), doubtful, careful_lgamma, x);
}

/* With d the distance from the zero, log((x + 1) / (zero + 1)) + d / x (limit - p(x) / q(x)). Both
 * terms have the sign of d, so nothing cancels. */
TD_INLINE td_vec digamma(td_vec x)
{
#if TD_REAL_BITS == 32
    const real zero = 1.4616321F, zero_low = 1.243815e-08F, rate = 0.40623453F, limit = 0.9008246F;
    static const real p[] = {0.21665795F, 0.3106F, 0.12310196F};
    static const real q[] = {1, 2.5721772F, 2.2391365F, 0.6714827F};
#else
    const real zero = 1.4616321449683622, zero_low = 9.549995429965697e-17;
    const real rate = 0.40623453916297975, limit = 0.9008246035073657;
    static const real p[] = {
        0.21665793172029618, 0.7736438154040138,  1.1907947323766552,   1.028751765173759,
        0.5415876083219472,  0.17495622914191827, 0.032421277603458795, 0.0026984842463818877,
    };
    static const real q[] = {
        1,
        4.7093840119315225,
        9.600580737906055,
        11.113258544716507,
        8.030717716481448,
        3.7327693947861214,
        1.0981793857705788,
        0.18879097476867307,
        0.01471960961884914,
    };
#endif
    td_vec rough = x - zero, d = rough - zero_low, share = d / x;
    /* What d lost to rounding counts only towards 0, where the last factor is 1 / zero. */
    td_vec lost = (x - (rough + zero)) + (rough - d - zero_low);
    td_vec rest = td_vec_fma(-share, TD_POLYNOMIAL(x, p) / TD_POLYNOMIAL(x, q), lost / (x * zero));
    rest += td_vec_log1p(d * rate);
    return td_vec_fma(share, td_vec_splat(limit), rest);
}

/* 1 / x^2 + 1 / (x + 1/2 + p(x) / q(x)). */
TD_INLINE td_vec trigamma(td_vec x)
{
#if TD_REAL_BITS == 32
    static const real p[] = {0.10793056F, 0.1152397F, 0.039539054F};
    static const real q[] = {1, 2.1012747F, 1.621771F, 0.47437853F};
#else
    static const real p[] = {
        0.10792710185401957, 0.25673039162443123,  0.276956241088168,     0.1738211100037693,
        0.06828074331947875, 0.016795429156602835, 0.0024053869980195063, 0.0001560929670356293,
    };
    static const real q[] = {
        1,
        3.4118322185771945,
        5.177603599862744,
        4.555868676215973,
        2.545270449620207,
        0.9275889826964483,
        0.21647696941435407,
        0.029801201777570376,
        0.0018731156044333246,
    };
#endif
    return 1 / (x * x) + 1 / (x + ((real)0.5 + TD_POLYNOMIAL(x, p) / TD_POLYNOMIAL(x, q)));
}

TD_INLINE td_vec polygamma(td_vec order, td_vec x)
{
    td_mask fitted = (x > 1 / FITTED_UP_TO) & (x < FITTED_UP_TO);
    td_mask first = fitted & (order == 0), second = fitted & (order == 1),
            other = ~(first | second);
    td_vec y = td_mask_any(first) ? digamma(x) : x;
    if (td_mask_any(second))
        y = td_vec_select(second, trigamma(x), y);
    if (td_mask_any(other))
        for (int i = 0; i < TD_LANES; i++)
            if (other[i])
                y[i] = (real)td_polygamma(order[i], x[i]);
    return y;
}

TD_UNARY_MAP(map_lgamma, vec_lgamma(x))
TD_BINARY_MAP(map_polygamma, polygamma(x, y))

const td_pointwise_table TD_VARIANT(td_gamma) = {{
    [TD_KERNEL_LGAMMA] = map_lgamma,
    [TD_KERNEL_POLYGAMMA] = map_polygamma,
}};
