/* Loops that apply one function to each element of dense arrays. They are the instructions of
 * fused loops, which call them on blocks of a few hundred elements in L1.
 *
 * Arithmetic exists for float32, float64 and int64; other dtypes are cast at a block's edges. An
 * element's result never depends on its position or on `count`. */
#ifndef TD_KERNEL_POINTWISE_H
#define TD_KERNEL_POINTWISE_H

#include "core/tensord.h"

/* Operands past the function's own are not read. `out` may be the very same memory as an operand
 * of its element size. Pointers are aligned only to their elements, and nothing past `count` is
 * read or written. */
typedef void td_pointwise_fn(size_t count, void *out, const void *a, const void *b, const void *c);

/* Unless noted: floats only, with NumPy's meaning, and the operands' dtype as the result's. */
typedef enum td_kernel {
    TD_KERNEL_NONE,

    /* One operand; also int64, which wraps. */
    TD_KERNEL_NEG,
    TD_KERNEL_ABS,
    TD_KERNEL_SIGN,
    TD_KERNEL_SQUARE,
    TD_KERNEL_RELU, /* keeps NaN */

    /* One operand. */
    TD_KERNEL_STEP, /* a > 0 ? 1 : 0 */
    TD_KERNEL_SQRT,
    TD_KERNEL_RSQRT,
    TD_KERNEL_RECIPROCAL,
    TD_KERNEL_EXP,
    TD_KERNEL_EXPM1,
    TD_KERNEL_LOG,
    TD_KERNEL_LOG2,
    TD_KERNEL_LOG10,
    TD_KERNEL_LOG1P,
    TD_KERNEL_SIN,
    TD_KERNEL_COS,
    TD_KERNEL_TAN,
    TD_KERNEL_ASIN,
    TD_KERNEL_ACOS,
    TD_KERNEL_ATAN,
    TD_KERNEL_SINH,
    TD_KERNEL_COSH,
    TD_KERNEL_TANH,
    TD_KERNEL_ASINH,
    TD_KERNEL_ACOSH,
    TD_KERNEL_ATANH,
    TD_KERNEL_ERF,
    TD_KERNEL_ERFC,
    TD_KERNEL_ERFINV,
    TD_KERNEL_LGAMMA,
    TD_KERNEL_CEIL,
    TD_KERNEL_FLOOR,
    TD_KERNEL_ROUND,
    TD_KERNEL_TRUNC,
    TD_KERNEL_SIGMOID,
    TD_KERNEL_SOFTPLUS,
    TD_KERNEL_SILU,
    TD_KERNEL_GELU,       /* a * normal_cdf(a) */
    TD_KERNEL_GELU_SLOPE, /* its derivative */
    TD_KERNEL_GELU_TANH,  /* PyTorch's approximate="tanh" */

    /* Two operands; also int64, which wraps, and gives 0 for a zero divisor or negative power. */
    TD_KERNEL_ADD,
    TD_KERNEL_SUB,
    TD_KERNEL_MUL,
    TD_KERNEL_POW,
    TD_KERNEL_FLOOR_DIVIDE,
    TD_KERNEL_REMAINDER,
    TD_KERNEL_FMOD,
    TD_KERNEL_MAXIMUM, /* these two keep NaN */
    TD_KERNEL_MINIMUM,

    /* Two operands. */
    TD_KERNEL_DIV,
    TD_KERNEL_CHAIN, /* a * b, but 0 if either is 0, whatever the other is */
    TD_KERNEL_ATAN2,
    TD_KERNEL_POLYGAMMA, /* derivative number a, a whole number from 0, of digamma at b */

    /* Two operands; also int64. The result is bool. */
    TD_KERNEL_EQ,
    TD_KERNEL_NE,
    TD_KERNEL_LT,
    TD_KERNEL_LE,

    /* Two operands; bool and int64 only. */
    TD_KERNEL_AND,
    TD_KERNEL_OR,
    TD_KERNEL_XOR,

    /* a ? b : c, where a is bool. Every dtype. */
    TD_KERNEL_WHERE,

    TD_KERNEL_COUNT
} td_kernel;

/* NULL if there is none for that dtype. */
td_pointwise_fn *td_pointwise_kernel(td_isa isa, td_kernel kernel, td_dtype dtype);

/* second(first(a, b), c), or with `side` 1 second(c, first(a, b)), in one pass and with the same
 * bits. All three operands must be readable, even if not used. NULL unless both are cheap float
 * operations. */
td_pointwise_fn *td_pair_kernel(td_isa isa, td_kernel first, td_kernel second, int side,
                                td_dtype dtype);

/* For any two dtypes, converting as td_store_real and td_store_integer do. A cast to the same
 * dtype is a copy. */
td_pointwise_fn *td_cast_kernel(td_isa isa, td_dtype from, td_dtype to);

/* Combines each row of a dense [rows, cols] block into out[row]. `cols` is from 1 to 1024, and
 * `out` does not overlap `in`. A float sum loses no more than NumPy's pairwise sum. */
typedef void td_row_fold_fn(size_t rows, size_t cols, void *out, const void *in);

/* `kernel` is ADD, MUL, MAXIMUM or MINIMUM, and `dtype` float32, float64 or int64. */
td_row_fold_fn *td_row_fold_kernel(td_isa isa, td_kernel kernel, td_dtype dtype);

#endif
