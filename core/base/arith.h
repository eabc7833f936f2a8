/* Small integer helpers, and size arithmetic that cannot wrap. */
#ifndef TD_BASE_ARITH_H
#define TD_BASE_ARITH_H

#include <stddef.h>
#include <stdint.h>

#define TD_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define TD_CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* Sizes saturate at SIZE_MAX, which no allocation or limit admits: one check at the end does. */
static inline size_t td_size_add(size_t a, size_t b)
{
    size_t sum;
    return __builtin_add_overflow(a, b, &sum) ? SIZE_MAX : sum;
}

static inline size_t td_size_mul(size_t a, size_t b)
{
    size_t product;
    return __builtin_mul_overflow(a, b, &product) ? SIZE_MAX : product;
}

/* `unit` is a power of two. */
static inline size_t td_size_align(size_t size, size_t unit)
{
    return size > SIZE_MAX - unit ? SIZE_MAX : (size + unit - 1) & ~(unit - 1);
}

static inline int64_t td_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t td_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* For a >= 0 and b > 0. */
static inline int64_t td_ceil_div(int64_t a, int64_t b)
{
    return a / b + (a % b != 0);
}

static inline int64_t td_round_up(int64_t a, int64_t unit)
{
    return td_ceil_div(a, unit) * unit;
}

#endif
