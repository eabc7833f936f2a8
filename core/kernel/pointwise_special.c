/* The inverse error function, and digamma with its derivatives. */
#include "core/kernel/pointwise_special.h"

#include <math.h>

#include "core/base/arith.h"

/* Winitzki's closed form, good to about 0.2%. */
static double erfinv_guess(double x)
{
    double w = -log1p(-x * x), b = 4.3307 - w / 2, c = w / 0.147;
    return sqrt(c / (sqrt(b * b + c) + b));
}

double td_erfinv(double x)
{
    double target = fabs(x);
    if (!(target < 1))
        return target == 1 ? x * INFINITY : NAN;
    if (target < 0x1p-28)
        return (double)(x * (1 / M_2_SQRTPIl));

    /* Halley's method triples the digits at each step. erf is too flat near 1 to show the miss. */
    double y = erfinv_guess(target);
    for (int i = 0; i < 4; i++) {
        double miss = target < 0.5 ? erf(y) - target : (1 - target) - erfc(y);
        double step = miss * exp(y * y) / M_2_SQRTPI;
        y -= step / (1 + y * step);
        if (fabs(step) < 0x1p-21 * y)
            break;
    }
    return copysign(y, x);
}

/* The Bernoulli numbers B(2), B(4) and on. The series in them is good to 2^-64 from SERIES_FROM
 * past the order. */
static const long double bernoulli[] = {
    1.0L / 6,       -1.0L / 30,       1.0L / 42,       -1.0L / 30,
    5.0L / 66,      -691.0L / 2730,   7.0L / 6,        -3617.0L / 510,
    43867.0L / 798, -174611.0L / 330, 854513.0L / 138, -236364091.0L / 2730,
};
enum {
    SERIES_FROM = 12,
    /* Up to here a factorial and a power stay in range whenever their ratio matters. */
    HIGHEST_EXACT_ORDER = 1000,
    /* Short of where the series starts, terms of the zeta sum shrink by a third or more. */
    MOST_TERMS = 128,
};

/* The sum over k of B(2k) (n + 1) (n + 2) ... (n + 2k - 1) / ((2k)! x^2k). */
static long double bernoulli_series(long double n, long double x)
{
    long double inverse_square = 1 / (x * x), factor = (n + 1) / 2 * inverse_square, sum = 0;
    for (size_t i = 0; i < TD_COUNT_OF(bernoulli) && factor > 0x1p-90L; i++) {
        long double k = 2 * (long double)i + 2;
        sum += bernoulli[i] * factor;
        factor *= (n + k) * (n + k + 1) * inverse_square / ((k + 1) * (k + 2));
    }
    return sum;
}

/* Taylor's series about the positive zero, where the general method cancels. */
static long double digamma_near_zero(long double distance)
{
    static const long double coefficients[] = {
        0.967672245447621170427L,  -0.442763168983592106093L,  0.258499760955651010624L,
        -0.163942705442406527504L, 0.107824050691262365757L,   -0.0721995612564547109261L,
        0.0488042881641431072251L, -0.0331611264748473592923L, 0.0225976482322181046596L,
    };
    long double sum = 0;
    for (size_t i = TD_COUNT_OF(coefficients); i-- > 0;)
        sum = (sum + coefficients[i]) * distance;
    return sum;
}

static long double digamma_of_positive(long double x)
{
    long double distance = (x - 1.4616321449683622) - 9.549995429965697e-17;
    if (fabsl(distance) < 0x1p-6L)
        return digamma_near_zero(distance);
    long double steps = 0;
    int k = 0;
    for (; x + k < SERIES_FROM; k++)
        steps += 1 / (x + k);
    x += k;
    return logl(x) - steps - (0.5L / x + bernoulli_series(0, x));
}

static long double digamma(double x)
{
    if (x > 0)
        return digamma_of_positive(x);
    if (x == 0)
        return -1 / x;
    double past_pole = x - rint(x);
    if (past_pole == 0)
        return NAN;
    /* Near a half, the tangent would magnify the rounding of its argument. */
    long double cotangent = fabs(past_pole) < 0.25
                                ? 1 / tanl(M_PIl * past_pole)
                                : tanl(M_PIl * (copysign(0.5, past_pole) - past_pole));
    return digamma_of_positive(1.0L - x) - M_PIl * cotangent;
}

static long double power(long double base, double exponent)
{
    if (exponent > HIGHEST_EXACT_ORDER + 1)
        return powl(base, exponent);
    long double result = 1;
    for (int bits = (int)exponent; bits > 0; bits >>= 1) {
        if (bits & 1)
            result *= base;
        base *= base;
    }
    return result;
}

/* n! / x^(n + 1). */
static long double leading_term(double n, long double x)
{
    if (n > HIGHEST_EXACT_ORDER)
        return expl(lgammal_r(n + 1.0L, &(int){0}) - (n + 1.0L) * logl(x));
    long double factorial = 1;
    for (int k = 2; k <= n; k++)
        factorial *= k;
    return factorial / power(x, n + 1);
}

/* The size of derivative n at x >= 0, which is n! times the sum of (x + k)^-(n + 1). Terms are
 * added until they vanish or the Euler-Maclaurin formula can give the rest. */
static long double polygamma_size(double n, long double x)
{
    long double first = leading_term(n, x), term = 1, sum = 0, y = x;
    if (first == 0 || isinf(first))
        return first;
    for (int k = 1; y < n + SERIES_FROM; k++) {
        sum += term;
        y = x + k;
        term = power(x / y, n + 1);
        if (term < 0x1p-66L || k == MOST_TERMS)
            return first * sum;
    }
    return first * (sum + term * (y / n + 0.5L + y * bernoulli_series(n, y)));
}

long double td_polygamma(double order, double x)
{
    if (!(order >= 0 && order == trunc(order)) || isinf(order) || !(x > -INFINITY))
        return NAN;
    if (order == 0)
        return digamma(x);
    int sign = order / 2 == trunc(order / 2) ? -1 : 1;
    if (x >= 0 || x == trunc(x))
        return sign * polygamma_size(order, x > 0 ? x : 0);

    /* The terms right of zero, and those left of it: a whole series, less what lies beyond x. */
    long double to_left = (long double)x - floor(x), to_right = ceil(x) - x;
    long double right = polygamma_size(order, to_left), left = polygamma_size(order, to_right);
    long double beyond = polygamma_size(order, 1.0L - x);
    if (sign < 0 && to_left == to_right)
        return -beyond;
    if (isinf(left) || isinf(right))
        return to_left < to_right ? sign * INFINITY : INFINITY;
    return (sign * right + left) - beyond;
}
