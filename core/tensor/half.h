/* float16 and bfloat16, held as uint16_t. Narrowing rounds to nearest, halves to even. These have
 * no branches that a compiler cannot turn into selects, so loops over them vectorise. */
#ifndef TD_TENSOR_HALF_H
#define TD_TENSOR_HALF_H

#include <math.h>
#include <stdint.h>
#include <string.h>

static inline uint32_t td_float_bits(float x)
{
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

static inline float td_float_of_bits(uint32_t bits)
{
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

static inline float td_from_bfloat16(uint16_t h)
{
    return td_float_of_bits((uint32_t)h << 16);
}

static inline uint16_t td_to_bfloat16(float x)
{
    uint32_t bits = td_float_bits(x);
    uint32_t rounded = bits + 0x7fff + (bits >> 16 & 1);
    return (uint16_t)(((bits & 0x7fffffff) > 0x7f800000 ? bits | 0x400000 : rounded) >> 16);
}

static inline float td_from_float16(uint16_t h)
{
    uint32_t magnitude = h & 0x7fffU;
    uint32_t normal = (magnitude << 13) + ((magnitude >= 0x7c00 ? 224U : 112U) << 23);
    uint32_t subnormal = td_float_bits((float)(int32_t)magnitude * 0x1p-24F);
    return td_float_of_bits((h & 0x8000U) << 16 | (magnitude < 0x400 ? subnormal : normal));
}

static inline uint16_t td_to_float16(float x)
{
    uint32_t bits = td_float_bits(x), magnitude = bits & 0x7fffffff;
    /* Adding 0.5 leaves a subnormal half's digits, rounded, at the bottom of the mantissa. */
    uint32_t subnormal = td_float_bits(td_float_of_bits(magnitude) + 0.5F) & 0x7ff;
    uint32_t normal = (magnitude - (112U << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
    uint32_t finite = magnitude < 113U << 23 ? subnormal : normal;
    uint32_t special = magnitude > 0x7f800000 ? 0x7e00 : 0x7c00;
    return (uint16_t)((bits >> 16 & 0x8000) | (magnitude >= 143U << 23 ? special : finite));
}

/* Rounds to odd, so that narrowing the result to a half equals narrowing `x` in one step. */
static inline float td_float_for_half(double x)
{
    float nearest = (float)x;
    uint32_t toward_zero = td_float_bits(nearest) - (fabs((double)nearest) > fabs(x));
    return td_float_of_bits(toward_zero | ((double)nearest != x));
}

#endif
