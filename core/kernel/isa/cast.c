/* Conversion between any two dtypes. Each kernel is `convert` with its dtypes as constants, so
 * every test of a dtype here is decided while compiling. */
#include "core/kernel/pointwise_loop.h"
#include "core/tensor/dtype.h"
#include "core/tensor/half.h"

#define SPECIALISED static inline __attribute__((always_inline))

/* A cast in place reads and writes one address under two types. */
#define ELEMENT(type, array) (((type __attribute__((may_alias)) *)(array))[i])

SPECIALISED void put_integer(td_dtype to, void *out, size_t i, int64_t x)
{
    if (to == TD_BOOL)
        ELEMENT(uint8_t, out) = x != 0;
    else if (to == TD_UINT8 || to == TD_INT8)
        ELEMENT(uint8_t, out) = (uint8_t)x;
    else if (to == TD_INT16)
        ELEMENT(uint16_t, out) = (uint16_t)x;
    else if (to == TD_INT32)
        ELEMENT(uint32_t, out) = (uint32_t)x;
    else
        ELEMENT(int64_t, out) = x;
}

/* Truncates and saturates, with NaN as 0. `end` is the power of two just past `max`, which, unlike
 * `max`, every float type holds. */
#define SATURATE(name, integer, floating)                          \
    SPECIALISED integer name(floating x, integer min, integer max) \
    {                                                              \
        floating end = (floating)((uint64_t)max + 1);              \
        floating above = x < (floating)min ? (floating)min : x;    \
        integer whole = (integer)(above < end ? above : 0);        \
        return x >= end ? max : whole;                             \
    }

SATURATE(float_to_int32, int32_t, float)
SATURATE(double_to_int32, int32_t, double)
SATURATE(double_to_int64, int64_t, double)

/* Of the integer dtypes up to int32. */
SPECIALISED int32_t highest(td_dtype to)
{
    return to == TD_UINT8 ? UINT8_MAX : INT32_MAX >> (32 - 8 * td_dtype_size(to));
}

SPECIALISED int32_t lowest(td_dtype to)
{
    return to == TD_UINT8 ? 0 : -highest(to) - 1;
}

SPECIALISED void put_float(td_dtype to, void *out, size_t i, float x)
{
    if (to == TD_FLOAT64)
        ELEMENT(double, out) = x;
    else if (to == TD_FLOAT32)
        ELEMENT(float, out) = x;
    else if (to == TD_BFLOAT16)
        ELEMENT(uint16_t, out) = td_to_bfloat16(x);
    else if (to == TD_FLOAT16)
        ELEMENT(uint16_t, out) = td_to_float16(x);
    else if (to == TD_INT64)
        put_integer(to, out, i, double_to_int64(x, INT64_MIN, INT64_MAX));
    else
        put_integer(to, out, i,
                    to == TD_BOOL ? x != 0 : float_to_int32(x, lowest(to), highest(to)));
}

SPECIALISED void put_double(td_dtype to, void *out, size_t i, double x)
{
    if (to == TD_FLOAT64)
        ELEMENT(double, out) = x;
    else if (td_is_float(to))
        put_float(to, out, i, to == TD_FLOAT32 ? (float)x : td_float_for_half(x));
    else if (to == TD_INT64)
        put_integer(to, out, i, double_to_int64(x, INT64_MIN, INT64_MAX));
    else
        put_integer(to, out, i,
                    to == TD_BOOL ? x != 0 : double_to_int32(x, lowest(to), highest(to)));
}

SPECIALISED int32_t get_short(td_dtype from, const void *in, size_t i)
{
    if (from == TD_INT16)
        return ELEMENT(const int16_t, in);
    return from == TD_INT8 ? (int32_t)ELEMENT(const int8_t, in) : ELEMENT(const uint8_t, in);
}

SPECIALISED int64_t get_integer(td_dtype from, const void *in, size_t i)
{
    if (from == TD_INT64)
        return ELEMENT(const int64_t, in);
    return from == TD_INT32 ? ELEMENT(const int32_t, in) : get_short(from, in, i);
}

SPECIALISED void convert_element(td_dtype from, td_dtype to, void *out, const void *in, size_t i)
{
    if (from == TD_FLOAT64)
        put_double(to, out, i, ELEMENT(const double, in));
    else if (from == TD_FLOAT32)
        put_float(to, out, i, ELEMENT(const float, in));
    else if (from == TD_BFLOAT16)
        put_float(to, out, i, td_from_bfloat16(ELEMENT(const uint16_t, in)));
    else if (from == TD_FLOAT16)
        put_float(to, out, i, td_from_float16(ELEMENT(const uint16_t, in)));
    else if (!td_is_float(to))
        put_integer(to, out, i, get_integer(from, in, i));
    else if (from <= TD_INT16) /* exact, and by way of int32 so that it vectorises */
        put_float(to, out, i, (float)get_short(from, in, i));
    else if (to == TD_FLOAT32)
        put_float(to, out, i, (float)get_integer(from, in, i));
    else
        put_double(to, out, i, (double)get_integer(from, in, i));
}

SPECIALISED void convert(td_dtype from, td_dtype to, size_t count, void *out, const void *in)
{
    if (from == to) {
        memmove(out, in, count * td_dtype_size(to));
        return;
    }
    TD_INDEPENDENT
    for (size_t i = 0; i < count; i++)
        convert_element(from, to, out, in, i);
}

/* clang-format off */
#define PAIRS_FROM(X, from) \
    X(from, BOOL) X(from, UINT8) X(from, INT8) X(from, INT16) X(from, INT32) X(from, INT64) \
    X(from, FLOAT16) X(from, BFLOAT16) X(from, FLOAT32) X(from, FLOAT64)
#define PAIRS(X) \
    PAIRS_FROM(X, BOOL) PAIRS_FROM(X, UINT8) PAIRS_FROM(X, INT8) PAIRS_FROM(X, INT16) \
    PAIRS_FROM(X, INT32) PAIRS_FROM(X, INT64) PAIRS_FROM(X, FLOAT16) PAIRS_FROM(X, BFLOAT16) \
    PAIRS_FROM(X, FLOAT32) PAIRS_FROM(X, FLOAT64)
/* clang-format on */

#define KERNEL(from, to)                            \
    TD_POINTWISE(cast_##from##_##to)                \
    {                                               \
        convert(TD_##from, TD_##to, count, out, a); \
    }
#define ENTRY(from, to) [TD_##from][TD_##to] = cast_##from##_##to,

PAIRS(KERNEL)

const td_cast_table TD_VARIANT(td_casts) = {{PAIRS(ENTRY)}};
