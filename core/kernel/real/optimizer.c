/* The optimizers' loops, with PyTorch's formulas. */
#include <float.h>
#include <tgmath.h>

#include "core/kernel/optimizer_kernels.h"
#include "core/kernel/pointwise_loop.h"
#include "core/kernel/simd/simd.h"

enum {
    SUMS = 128 / sizeof(real)
};

/* The moments of a weight that gets no gradient decay into the subnormal numbers and stay there,
 * where some CPUs take a hundred times as long. */
TD_INLINE real flushed(real x)
{
    return fabs(x) < (real)(sizeof(real) == 4 ? FLT_MIN : DBL_MIN) ? 0 : x;
}

/* A parameter may be infinite, as in a mask, so a `pull` of 0 must not meet it. */
TD_INLINE real pulled(real gradient, real pull, real parameter)
{
    return pull == 0 ? gradient : gradient + pull * parameter;
}

static void sgd(const td_update_terms *t, size_t count, void *parameters, const void *gradient,
                void *const *slots)
{
    (void)slots;
    real *p = parameters, clip = (real)t->clip, pull = (real)t->pull, rate = (real)t->rate;
    const real *g = gradient;
    TD_INDEPENDENT
    for (size_t i = 0; i < count; i++)
        p[i] -= rate * pulled(g[i] * clip, pull, p[i]);
}

static void momentum(const td_update_terms *t, size_t count, void *parameters, const void *gradient,
                     void *const *slots)
{
    real *p = parameters, *velocity = slots[0];
    real clip = (real)t->clip, pull = (real)t->pull, rate = (real)t->rate, beta = (real)t->beta1;
    const real *g = gradient;
    bool nesterov = t->nesterov;
    TD_INDEPENDENT
    for (size_t i = 0; i < count; i++) {
        real slope = pulled(g[i] * clip, pull, p[i]), v = flushed(velocity[i] * beta + slope);
        velocity[i] = v;
        p[i] -= rate * (nesterov ? slope + beta * v : v);
    }
}

static void adam(const td_update_terms *t, size_t count, void *parameters, const void *gradient,
                 void *const *slots)
{
    real *p = parameters, *first = slots[0], *second = slots[1];
    real clip = (real)t->clip, pull = (real)t->pull, decay = (real)t->decay, rate = (real)t->rate;
    real gain1 = (real)(1 - t->beta1), gain2 = (real)(1 - t->beta2), beta2 = (real)t->beta2;
    real correction = (real)t->correction, eps = (real)t->eps;
    const real *g = gradient;
    TD_INDEPENDENT
    for (size_t i = 0; i < count; i++) {
        real slope = pulled(g[i] * clip, pull, p[i]);
        real m = flushed(first[i] + gain1 * (slope - first[i]));
        real v = flushed(second[i] * beta2 + gain2 * slope * slope);
        first[i] = m;
        second[i] = v;
        p[i] = p[i] * decay - rate * m / (sqrt(v) * correction + eps);
    }
}

static double dot(size_t count, const void *left, const void *right)
{
    const real *x = left, *y = right;
    td_vec sums[SUMS / TD_LANES] = {0};
    size_t i = 0;
    for (; i + SUMS <= count; i += SUMS) {
        TD_UNROLL
        for (size_t v = 0; v < SUMS / TD_LANES; v++)
            sums[v] += td_vec_load(x + i + v * TD_LANES) * td_vec_load(y + i + v * TD_LANES);
    }
    double total = 0;
    for (size_t lane = 0; i > 0 && lane < SUMS; lane++)
        total += sums[lane / TD_LANES][lane % TD_LANES];
    for (; i < count; i++)
        total += (double)x[i] * y[i];
    return total;
}

static void mix(size_t count, void *out, double a, const void *x, double b, const void *y)
{
    TD_INDEPENDENT
    for (size_t i = 0; i < count; i++)
        ((real *)out)[i] = (real)a * ((const real *)x)[i] + (real)b * ((const real *)y)[i];
}

const td_optimizer_kernels TD_VARIANT(td_optimizer) = {sgd, momentum, adam, dot, mix};
