/* Element types: their names, sizes, ranges and promotion, and single elements of any of them. */
#ifndef TD_TENSOR_DTYPE_H
#define TD_TENSOR_DTYPE_H

#include "core/base/error.h"

const char *td_dtype_name(td_dtype dtype);
/* Fails with `code`, offering the nearest name. */
bool td_dtype_parse(td_ctx *cx, td_code code, const char *name, td_dtype *dtype);

static inline size_t td_dtype_size(td_dtype dtype)
{
    static const unsigned char sizes[TD_DTYPE_COUNT] = {1, 1, 1, 2, 4, 8, 2, 2, 4, 8};
    return sizes[dtype];
}

static inline bool td_is_float(td_dtype dtype)
{
    return dtype >= TD_FLOAT16;
}

static inline bool td_is_integer(td_dtype dtype)
{
    return dtype != TD_BOOL && !td_is_float(dtype);
}

static inline bool td_is_byte(td_dtype dtype)
{
    return dtype == TD_UINT8 || dtype == TD_INT8;
}

td_dtype td_dtype_promote(td_dtype a, td_dtype b);

/* The range of bool or of an integer dtype. */
int64_t td_dtype_min(td_dtype dtype);
int64_t td_dtype_max(td_dtype dtype);

/* Whether `value` survives conversion, rounding aside: whole and in range for an integer dtype,
 * 0 or 1 for bool, and not overflowing to infinity for a float dtype. */
bool td_dtype_holds(td_dtype dtype, double value);

/* One element, converted as `cast` does: integers wrap, and floats truncate and saturate, with NaN
 * as 0. Too slow for bulk data. */
double td_load_real(td_dtype dtype, const void *from);
int64_t td_load_integer(td_dtype dtype, const void *from);
void td_store_real(td_dtype dtype, void *to, double value);
void td_store_integer(td_dtype dtype, void *to, int64_t value);

#endif
