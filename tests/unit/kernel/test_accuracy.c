/* Measures the error of each pointwise function, in ULP, against formulas in long double.
 * ACCURACY_SAMPLES in the environment sets how many points are drawn from each range. */
#include "tests/unit/support/fixture.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/kernel/pointwise.h"
#include "core/tensor/dtype.h"
#include "core/tensor/half.h"

typedef long double wide;

#define PROMISED_ULP 4
enum {
    BATCH = 250,
    RANGES = 4
};

static wide exact_rsqrt(wide x)
{
    return 1 / sqrtl(x);
}

static wide exact_sigmoid(wide x)
{
    return 1 / (1 + expl(-x));
}

static wide exact_softplus(wide x)
{
    return x > 100 ? x : log1pl(expl(x));
}

static wide exact_silu(wide x)
{
    return x == -INFINITY ? -0.0 : x * exact_sigmoid(x);
}

static wide exact_normal_cdf(wide x)
{
    return erfcl(-x * M_SQRT1_2l) / 2;
}

static wide exact_gelu(wide x)
{
    return x == -INFINITY ? -0.0 : x * exact_normal_cdf(x);
}

static wide exact_gelu_slope(wide x)
{
    return exact_normal_cdf(x) +
           (isinf(x) ? 0 : x * expl(-x * x / 2) * M_2_SQRTPIl / 2 * M_SQRT1_2l);
}

static wide exact_gelu_tanh(wide x)
{
    wide argument = M_2_SQRTPIl * M_SQRT2l * (x + 0.044715L * x * x * x);
    return x == -INFINITY ? -0.0 : x * exact_sigmoid(argument);
}

/* Newton's method on log(erfc(y)), which is nearly a parabola. */
static wide exact_erfinv(wide x)
{
    wide target = log1pl(-fabsl(x)), y = sqrtl(-log1pl(-x * x)) / M_2_SQRTPIl;
    for (int i = 0; i < 6 && isfinite(y); i++) {
        wide tail = erfcl(y), log_tail = y < 0.5 ? log1pl(-erfl(y)) : logl(tail);
        y += (log_tail - target) * tail * expl(y * y) / M_2_SQRTPIl;
    }
    return copysignl(y, x);
}

/* digamma(x) - digamma(zero), term by term so that nothing cancels, for x above -50. The tail is
 * the expansion of digamma(y + 1/2) in powers of 1 / y^2. */
static wide exact_digamma(wide x)
{
    static const wide tail[] = {1.0L / 24, -7.0L / 960, 31.0L / 8064, -127.0L / 30720};
    const wide zero = 1.461632144968362341262659542L;
    wide distance = (x - 1.4616321449683622) - 9.549995429965697e-17, sum = 0;
    for (int k = 160; k-- > 0;)
        sum += distance / ((x + k) * (zero + k));
    wide a = x + 159.5L, b = zero + 159.5L, p = 1 / (a * a), q = 1 / (b * b);
    wide difference = -distance * (a + b) * p * q, first = difference, q_power = q;
    for (size_t i = 0; i < TD_COUNT_OF(tail); i++) {
        sum += tail[i] * difference;
        difference = difference * p + first * q_power;
        q_power *= q;
    }
    return sum + log1pl(distance / b);
}

/* The defining series, with the midpoint rule for its tail, for x above -50. */
static wide exact_polygamma(wide n, wide x)
{
    if (n == 0)
        return exact_digamma(x);
    static const wide tail[] = {-1.0L / 24, 7.0L / 5760, -31.0L / 967680, 127.0L / 154828800};
    wide y = x + 399.5L, sum = powl(y, -n) / n, factor = (n + 1) * powl(y, -n - 2);
    for (int i = 0; i < (int)TD_COUNT_OF(tail); i++) {
        sum += tail[i] * factor;
        factor *= (n + 2 * i + 2) * (n + 2 * i + 3) / (y * y);
    }
    for (int k = 400; k-- > 0;) {
        wide power = 1;
        for (int i = 0; i <= n; i++)
            power *= x + k;
        sum += 1 / power;
    }
    return (fmodl(n, 2) ? 1 : -1) * tgammal(n + 1) * sum;
}

typedef struct range {
    double low, high;
} range;

typedef struct function {
    const char *name;
    td_kernel kernel;
    wide (*unary)(wide);
    range hard[RANGES]; /* sampled evenly, besides the walk through all bit patterns */
    wide (*binary)(wide, wide);
} function;

#define UNARY(id, exact, ...)                            \
    {                                                    \
#id, TD_KERNEL_##id, exact, {__VA_ARGS__ }, NULL \
    }
#define BINARY(id, exact, ...)                           \
    {                                                    \
#id, TD_KERNEL_##id, NULL, {__VA_ARGS__ }, exact \
    }

/* The ranges far from zero are where float32, then float64, overflow or turn subnormal. */
static const function functions[] = {
    UNARY(SQRT, sqrtl, {0, 4}),
    UNARY(RSQRT, exact_rsqrt, {0, 4}),
    UNARY(EXP, expl, {-2, 2}, {-105, 90}, {-746, -700}, {700, 711}),
    UNARY(EXPM1, expm1l, {-2, 2}, {-40, 40}, {85, 90}, {700, 711}),
    UNARY(LOG, logl, {0, 4}, {0.99, 1.01}, {0, 1e-38}, {0, 1e-308}),
    UNARY(LOG2, log2l, {0, 4}, {0.99, 1.01}, {0, 1e-38}, {0, 1e-308}),
    UNARY(LOG10, log10l, {0, 4}, {0.99, 1.01}, {0, 1e-38}, {0, 1e-308}),
    UNARY(LOG1P, log1pl, {-1, 3}, {-1e-6, 1e-6}, {1e37, FLT_MAX}, {1e306, DBL_MAX}),
    UNARY(SIN, sinl, {-7, 7}, {-200, 200}, {-1e5, 1e5}, {-1e15, 1e15}),
    UNARY(COS, cosl, {-7, 7}, {-200, 200}, {-1e5, 1e5}, {-1e15, 1e15}),
    UNARY(TAN, tanl, {-7, 7}, {-200, 200}, {-1e5, 1e5}, {-1e15, 1e15}),
    UNARY(ASIN, asinl, {-1, 1}, {0.9999, 1}),
    UNARY(ACOS, acosl, {-1, 1}, {0.9999, 1}),
    UNARY(ATAN, atanl, {-4, 4}),
    UNARY(SINH, sinhl, {-4, 4}, {-90, -87}, {87, 90}, {708, 711}),
    UNARY(COSH, coshl, {-4, 4}, {-90, -87}, {87, 90}, {708, 711}),
    UNARY(TANH, tanhl, {-1, 1}, {-20, 20}),
    UNARY(ASINH, asinhl, {-4, 4}, {1e18, 1e20}, {1e153, 1e155}),
    UNARY(ACOSH, acoshl, {1, 4}, {1, 1.0001}, {1e18, 1e20}, {1e153, 1e155}),
    UNARY(ATANH, atanhl, {-1, 1}, {0.9999, 1}),
    UNARY(ERF, erfl, {-1, 1}, {-7, 7}),
    UNARY(ERFC, erfcl, {-2, 2}, {0, 11}, {11, 28}),
    UNARY(ERFINV, exact_erfinv, {-1, 1}, {0.9999, 1}, {1 - 1e-13, 1}),
    UNARY(LGAMMA, lgammal, {0, 4}, {0.9999, 1.0001}, {1.9999, 2.0001}, {-20, 0}),
    UNARY(SIGMOID, exact_sigmoid, {-5, 5}, {-105, 20}, {-746, 40}),
    UNARY(SOFTPLUS, exact_softplus, {-5, 5}, {-105, 20}, {-746, 40}),
    UNARY(SILU, exact_silu, {-5, 5}, {-112, 20}, {-760, -690}),
    UNARY(GELU, exact_gelu, {-3, 3}, {-15, 9}, {-39, -15}),
    UNARY(GELU_TANH, exact_gelu_tanh, {-3, 3}, {-11, 9}, {-22, -11}),
    BINARY(POW, powl, {0, 4}, {-40, 40}, {0, 150}),
    BINARY(ATAN2, atan2l, {-4, 4}, {-1e-38, 1e-38}, {-1e-308, 1e-308}),
};

/* Each is tried with both signs. 6.41154385 is where gelu suffers most from an unfused product. */
static const double landmarks[] = {
    0,
    0.5,
    1,
    2,
    3,
    FLT_TRUE_MIN,
    FLT_MIN,
    FLT_MAX,
    DBL_TRUE_MIN,
    2e305,
    2.55e305,
    INFINITY,
    4.05e36F,
    DBL_MIN,
    DBL_MAX,
    NAN,
    M_PI,
    M_PI_2,
    88.72283,
    89.41598,
    709.7827128,
    710.47586,
    6.41154385,
    1 + DBL_EPSILON,
    2 - DBL_EPSILON,
    1 + 1e-10,
    1 + FLT_EPSILON,
    2 - FLT_EPSILON,
};

/* Points wait here, so that the kernels see them in mixed vectors. */
typedef struct meter {
    const function *function;
    td_dtype dtype;
    double least_scale; /* errors in smaller results are measured in the ULP of this */
    size_t count;
    double a[BATCH], b[BATCH];
    double worst, worst_a, worst_b;
} meter;

static double rounded(td_dtype dtype, wide x)
{
    return dtype == TD_FLOAT32 ? (float)x : (double)x;
}

static double ulp_error(const meter *m, double got, wide exact)
{
    double nearest = rounded(m->dtype, exact);
    if (isnan(got) || isnan(nearest))
        return isnan(got) && isnan(nearest) ? 0 : INFINITY;
    if (isinf(nearest) || exact == 0)
        return got == nearest && !signbit(got) == !signbit(nearest) ? 0 : INFINITY;
    bool single = m->dtype == TD_FLOAT32;
    wide scale = fmaxl(fabsl(exact), fmax(m->least_scale, single ? FLT_MIN : DBL_MIN));
    int digits = single ? FLT_MANT_DIG : DBL_MANT_DIG;
    return (double)ldexpl(fabsl(got - exact), digits - 1 - ilogbl(scale));
}

static void flush(meter *m)
{
    const function *f = m->function;
    size_t size = td_dtype_size(m->dtype);
    _Alignas(double) char a[sizeof m->a], b[sizeof m->a], out[sizeof m->a];
    wide exact[BATCH];
    for (size_t i = 0; i < m->count; i++) {
        td_store_real(m->dtype, a + i * size, m->a[i]);
        td_store_real(m->dtype, b + i * size, m->b[i]);
        exact[i] = f->unary ? f->unary(m->a[i]) : f->binary(m->a[i], m->b[i]);
    }
    for (td_isa isa = TD_ISA_PORTABLE; isa < TD_ISA_COUNT; isa++) {
        if (!isa_under_test(isa))
            continue;
        td_pointwise_kernel(isa, f->kernel, m->dtype)(m->count, out, a, b, NULL);
        for (size_t i = 0; i < m->count; i++) {
            double error = ulp_error(m, td_load_real(m->dtype, out + i * size), exact[i]);
            if (error > m->worst)
                m->worst = error, m->worst_a = m->a[i], m->worst_b = m->b[i];
        }
    }
    m->count = 0;
}

static void measure(meter *m, double a, double b)
{
    m->a[m->count] = rounded(m->dtype, a);
    m->b[m->count] = rounded(m->dtype, b);
    if (++m->count == BATCH)
        flush(m);
}

static bool report(meter *m)
{
    flush(m);
    print_message("%-10s %s %5.2f ULP at %.17g", m->function->name, td_dtype_name(m->dtype),
                  m->worst, m->worst_a);
    if (m->function->binary)
        print_message(", %.17g", m->worst_b);
    print_message("\n");
    return m->worst <= PROMISED_ULP;
}

static uint64_t sample_count(void)
{
    const char *text = getenv("ACCURACY_SAMPLES");
    return text ? strtoull(text, NULL, 10) : 2000;
}

/* A NaN comes back quiet, as libm and the kernels may differ on a signalling one. */
static double of_top_bits(td_dtype dtype, uint64_t bits)
{
    double x = dtype == TD_FLOAT32 ? td_float_of_bits((uint32_t)(bits >> 32))
                                   : td_load_real(TD_FLOAT64, &bits);
    return isnan(x) ? NAN : x;
}

static bool is_accurate(const function *f, td_dtype dtype)
{
    meter m = {.function = f, .dtype = dtype};
    uint64_t seed = 1, samples = sample_count();
    size_t marks = 2 * TD_COUNT_OF(landmarks);
    for (size_t i = 0; i < marks; i++)
        for (size_t j = 0; j < (f->binary ? marks : 1); j++)
            measure(&m, landmarks[i / 2] * (i % 2 ? -1 : 1), landmarks[j / 2] * (j % 2 ? -1 : 1));
    for (uint64_t i = 0, stride = UINT64_MAX / samples; i < samples; i++) {
        double a = of_top_bits(dtype, i * stride + random_bits(&seed) % stride);
        measure(&m, a, i % 2 ? of_top_bits(dtype, random_bits(&seed)) : random_real(&seed, -2, 2));
    }
    for (const range *r = f->hard; r < f->hard + RANGES && r->low < r->high; r++)
        for (uint64_t i = 0; i < samples; i++) {
            double a = r->low + (r->high - r->low) * random_real(&seed, 0, 1);
            double b = random_real(&seed, r->low, r->high);
            measure(&m, a, a < 0 && f->kernel == TD_KERNEL_POW ? rint(b) : b);
        }
    return report(&m);
}

static void every_function_keeps_its_bound(void **state)
{
    (void)state;
    int failures = 0;
    for (size_t i = 0; i < TD_COUNT_OF(functions); i++)
        for (td_dtype dtype = TD_FLOAT32; dtype <= TD_FLOAT64; dtype++)
            failures += !is_accurate(&functions[i], dtype);
    assert_int_equal(failures, 0);
}

static void polygamma_keeps_its_bound(void **state)
{
    (void)state;
    static const function polygamma = BINARY(POLYGAMMA, exact_polygamma, {0, 0});
    static const double orders[] = {0, 0, 0, 1, 2, 3, 4, 7, 12};
    for (td_dtype dtype = TD_FLOAT32; dtype <= TD_FLOAT64; dtype++) {
        meter right = {.function = &polygamma, .dtype = dtype}, left = right;
        left.least_scale = 0.125;
        uint64_t seed = 2;
        for (uint64_t i = 0; i < sample_count() / 20; i++) {
            double n = orders[i % TD_COUNT_OF(orders)], x = random_real(&seed, -50, 0);
            double anywhere = fabs(of_top_bits(dtype, random_bits(&seed)));
            measure(&right, n, isinf(anywhere) ? 1 : anywhere);
            measure(&right, n, random_real(&seed, 0, 30));
            measure(&right, (double)(i % 2), random_real(&seed, 0, 3));
            measure(&right, 0, 1.4616321449683622 + ldexp(x + 25, -(int)(i % 56) - 5));
            if (rounded(dtype, x) != rint(x) && (n == 0 || fmod(n, 2) || fabs(x - rint(x)) < 0.45))
                measure(&left, n, x);
        }
        assert_true(report(&right));
        assert_true(report(&left));
    }
}

/* It has a zero at -0.75, where its two terms cancel. */
static void the_slope_of_gelu_keeps_its_bound(void **state)
{
    (void)state;
    static const function slope = UNARY(GELU_SLOPE, exact_gelu_slope, {0, 0});
    for (td_dtype dtype = TD_FLOAT32; dtype <= TD_FLOAT64; dtype++) {
        meter tails = {.function = &slope, .dtype = dtype}, middle = tails;
        middle.least_scale = 0.5;
        uint64_t seed = 3;
        for (uint64_t i = 0; i < sample_count(); i++) {
            measure(&tails, random_real(&seed, dtype == TD_FLOAT32 ? -13 : -37, -2), 0);
            measure(&tails, random_real(&seed, 0, 10), 0);
            measure(&middle, random_real(&seed, -2, 0), 0);
        }
        measure(&middle, INFINITY, 0);
        measure(&middle, NAN, 0);
        assert_true(report(&tails));
        assert_true(report(&middle));
    }
}

/* The finite values are mpmath's. */
static void polygamma_at_poles_and_extremes(void **state)
{
    (void)state;
    static const double cases[][3] = {
        {0, 0, -INFINITY},
        {0, -0.0, INFINITY},
        {0, -3, NAN},
        {0, INFINITY, INFINITY},
        {0, -INFINITY, NAN},
        {1, 0, INFINITY},
        {1, -2, INFINITY},
        {2, -2, -INFINITY},
        {1, INFINITY, 0},
        {1, NAN, NAN},
        {-1, 1, NAN},
        {0.5, 1, NAN},
        {NAN, 1, NAN},
        {INFINITY, 1, NAN},
        {1e300, 1, -INFINITY},
        {1e300, 1e300, 0},
        {1e15 + 1, -0.25, INFINITY},
        {0, -1000000.25, 16.957103961553827},
        {0, -1e-300, 9.999999999999999e+299},
        {1, -123456789.125, 67.39387439481295},
        {2, -7.5, -0.015564511795903924},
        {2, -1e-30, 1.9999999999999995e+90},
        {5, -1000.75, 492231.2671105559},
        {40, 35.5, -3.33420596450428e-16},
        {170, 100, -8.884119378185605e-36},
        {1000, 400, -9.54632866022891e-38},
        {5000, 1840, -0.02004220770815382},
    };
    td_pointwise_fn *polygamma =
        td_pointwise_kernel(td_isa_best(), TD_KERNEL_POLYGAMMA, TD_FLOAT64);
    for (size_t i = 0; i < TD_COUNT_OF(cases); i++) {
        double got, want = cases[i][2], allowed = cases[i][0] > 1000 ? 1e-14 : 2 * DBL_EPSILON;
        polygamma(1, &got, &cases[i][0], &cases[i][1], NULL);
        if (!(got == want || fabs(got / want - 1) <= allowed || (isnan(got) && isnan(want))))
            fail_msg("order %g at %g: %.17g, not %.17g", cases[i][0], cases[i][1], got, want);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_function_keeps_its_bound),
        cmocka_unit_test(polygamma_keeps_its_bound),
        cmocka_unit_test(the_slope_of_gelu_keeps_its_bound),
        cmocka_unit_test(polygamma_at_poles_and_extremes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
