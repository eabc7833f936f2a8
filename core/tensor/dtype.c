/* The table of dtypes, and conversion of single elements. */
#include "core/tensor/dtype.h"

#include "core/base/suggest.h"
#include "core/tensor/half.h"

static const struct {
    const char *name;
    int64_t min, max;
} dtypes[TD_DTYPE_COUNT] = {
    [TD_BOOL] = {"bool", 0, 1},
    [TD_UINT8] = {"uint8", 0, UINT8_MAX},
    [TD_INT8] = {"int8", INT8_MIN, INT8_MAX},
    [TD_INT16] = {"int16", INT16_MIN, INT16_MAX},
    [TD_INT32] = {"int32", INT32_MIN, INT32_MAX},
    [TD_INT64] = {"int64", INT64_MIN, INT64_MAX},
    [TD_FLOAT16] = {.name = "float16"},
    [TD_BFLOAT16] = {.name = "bfloat16"},
    [TD_FLOAT32] = {.name = "float32"},
    [TD_FLOAT64] = {.name = "float64"},
};

const char *td_dtype_name(td_dtype dtype)
{
    return dtypes[dtype].name;
}

bool td_dtype_parse(td_ctx *cx, td_code code, const char *name, td_dtype *dtype)
{
    for (*dtype = 0; *dtype < TD_DTYPE_COUNT; ++*dtype)
        if (strcmp(name, dtypes[*dtype].name) == 0)
            return true;
    td_suggestion nearest = {.unknown = name};
    for (*dtype = TD_DTYPE_COUNT; *dtype > 0;)
        td_suggest(&nearest, dtypes[--*dtype].name);
    return td_fail(cx, code,
                   "\"%.64s\" is not a dtype (bool, uint8, int8, int16, int32, int64, float16, "
                   "bfloat16, float32, float64)%s",
                   name, nearest.text);
}

td_dtype td_dtype_promote(td_dtype a, td_dtype b)
{
    td_dtype low = a < b ? a : b, high = a < b ? b : a;
    if (low == TD_UINT8 && high == TD_INT8)
        return TD_INT16;
    return low == TD_FLOAT16 && high == TD_BFLOAT16 ? TD_FLOAT32 : high;
}

int64_t td_dtype_min(td_dtype dtype)
{
    return dtypes[dtype].min;
}

int64_t td_dtype_max(td_dtype dtype)
{
    return dtypes[dtype].max;
}

bool td_dtype_holds(td_dtype dtype, double value)
{
    if (!td_is_float(dtype))
        return value == trunc(value) && value >= (double)dtypes[dtype].min &&
               value < (double)dtypes[dtype].max + 1;
    double element;
    td_store_real(dtype, &element, value);
    return isinf(value) || !isinf(td_load_real(dtype, &element));
}

/* Goes through memcpy, so that elements may be unaligned and may alias anything. */
typedef union element {
    uint8_t u8;
    int8_t i8;
    int16_t i16;
    int32_t i32;
    int64_t i64;
    uint16_t half;
    float f32;
    double f64;
} element;

static element load(td_dtype dtype, const void *from)
{
    element e = {.i64 = 0};
    memcpy(&e, from, td_dtype_size(dtype));
    return e;
}

static int64_t integer_of(td_dtype dtype, element e)
{
    switch (dtype) {
    case TD_INT8:
        return (int64_t)e.i8;
    case TD_INT16:
        return e.i16;
    case TD_INT32:
        return e.i32;
    case TD_INT64:
        return e.i64;
    default:
        return e.u8;
    }
}

static int64_t saturate(td_dtype dtype, double value)
{
    if (dtype == TD_BOOL)
        return value != 0;
    if (value >= (double)dtypes[dtype].max)
        return dtypes[dtype].max;
    if (value <= (double)dtypes[dtype].min)
        return dtypes[dtype].min;
    return isnan(value) ? 0 : (int64_t)value;
}

double td_load_real(td_dtype dtype, const void *from)
{
    element e = load(dtype, from);
    switch (dtype) {
    case TD_FLOAT16:
        return td_from_float16(e.half);
    case TD_BFLOAT16:
        return td_from_bfloat16(e.half);
    case TD_FLOAT32:
        return e.f32;
    case TD_FLOAT64:
        return e.f64;
    default:
        return (double)integer_of(dtype, e);
    }
}

int64_t td_load_integer(td_dtype dtype, const void *from)
{
    return td_is_float(dtype) ? saturate(TD_INT64, td_load_real(dtype, from))
                              : integer_of(dtype, load(dtype, from));
}

void td_store_real(td_dtype dtype, void *to, double value)
{
    element e = {.f64 = value};
    if (dtype == TD_FLOAT32)
        e.f32 = (float)value;
    else if (dtype == TD_FLOAT16)
        e.half = td_to_float16(td_float_for_half(value));
    else if (dtype == TD_BFLOAT16)
        e.half = td_to_bfloat16(td_float_for_half(value));
    else if (dtype != TD_FLOAT64)
        e.i64 = saturate(dtype, value);
    memcpy(to, &e, td_dtype_size(dtype));
}

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "narrowing keeps the first bytes");

void td_store_integer(td_dtype dtype, void *to, int64_t value)
{
    if (dtype == TD_FLOAT32)
        memcpy(to, &(float){(float)value}, sizeof(float));
    else if (td_is_integer(dtype))
        memcpy(to, &value, td_dtype_size(dtype));
    else
        td_store_real(dtype, to, (double)value);
}
