/* Pointwise arithmetic and row folds on int64. Whatever may wrap is computed unsigned. */
#include "core/base/arith.h"
#include "core/kernel/pointwise_loop.h"

static inline uint64_t power(uint64_t base, int64_t exponent)
{
    uint64_t result = exponent >= 0;
    for (; exponent > 0; exponent >>= 1, base *= base)
        if (exponent & 1)
            result *= base;
    return result;
}

/* Division traps on 0, and on -1 if the quotient overflows. */
static inline int64_t truncated_remainder(int64_t x, int64_t y)
{
    return y == 0 || y == -1 ? 0 : x % y;
}

static inline int64_t floored_remainder(int64_t x, int64_t y)
{
    int64_t rest = truncated_remainder(x, y);
    return rest != 0 && (rest ^ y) < 0 ? rest + y : rest;
}

static inline int64_t floored_quotient(int64_t x, int64_t y)
{
    if (y == 0 || y == -1)
        return (int64_t)((uint64_t)x * (uint64_t)y);
    return x / y - (x % y != 0 && (x ^ y) < 0);
}

TD_UNARY_LOOP(map_neg, uint64_t, uint64_t, -x)
TD_UNARY_LOOP(map_abs, uint64_t, int64_t, x < 0 ? -(uint64_t)x : (uint64_t)x)
TD_UNARY_LOOP(map_sign, int64_t, int64_t, x < 0 ? -1 : td_min(x, 1))
TD_UNARY_LOOP(map_square, uint64_t, uint64_t, (x * x))
TD_UNARY_LOOP(map_relu, int64_t, int64_t, td_max(x, 0))
TD_BINARY_LOOP(map_add, uint64_t, uint64_t, x + y)
TD_BINARY_LOOP(map_sub, uint64_t, uint64_t, x - y)
TD_BINARY_LOOP(map_mul, uint64_t, uint64_t, (x * y))
TD_BINARY_LOOP(map_pow, uint64_t, int64_t, power((uint64_t)x, y))
TD_BINARY_LOOP(map_floor_divide, int64_t, int64_t, floored_quotient(x, y))
TD_BINARY_LOOP(map_remainder, int64_t, int64_t, floored_remainder(x, y))
TD_BINARY_LOOP(map_fmod, int64_t, int64_t, truncated_remainder(x, y))
TD_BINARY_LOOP(map_maximum, int64_t, int64_t, td_max(x, y))
TD_BINARY_LOOP(map_minimum, int64_t, int64_t, td_min(x, y))
TD_BINARY_LOOP(map_eq, uint8_t, int64_t, x == y)
TD_BINARY_LOOP(map_ne, uint8_t, int64_t, x != y)
TD_BINARY_LOOP(map_lt, uint8_t, int64_t, x < y)
TD_BINARY_LOOP(map_le, uint8_t, int64_t, x <= y)
TD_BINARY_LOOP(map_and, int64_t, int64_t, (x & y))
TD_BINARY_LOOP(map_or, int64_t, int64_t, x | y)
TD_BINARY_LOOP(map_xor, int64_t, int64_t, x ^ y)

const td_pointwise_table TD_VARIANT(td_integer) = {{
    [TD_KERNEL_NEG] = map_neg,
    [TD_KERNEL_ABS] = map_abs,
    [TD_KERNEL_SIGN] = map_sign,
    [TD_KERNEL_SQUARE] = map_square,
    [TD_KERNEL_RELU] = map_relu,
    [TD_KERNEL_ADD] = map_add,
    [TD_KERNEL_SUB] = map_sub,
    [TD_KERNEL_MUL] = map_mul,
    [TD_KERNEL_POW] = map_pow,
    [TD_KERNEL_FLOOR_DIVIDE] = map_floor_divide,
    [TD_KERNEL_REMAINDER] = map_remainder,
    [TD_KERNEL_FMOD] = map_fmod,
    [TD_KERNEL_MAXIMUM] = map_maximum,
    [TD_KERNEL_MINIMUM] = map_minimum,
    [TD_KERNEL_EQ] = map_eq,
    [TD_KERNEL_NE] = map_ne,
    [TD_KERNEL_LT] = map_lt,
    [TD_KERNEL_LE] = map_le,
    [TD_KERNEL_AND] = map_and,
    [TD_KERNEL_OR] = map_or,
    [TD_KERNEL_XOR] = map_xor,
}};

/* `formula` joins x, the fold so far, with the next element y. */
#define ROW_FOLD(name, type, identity, formula)                           \
    static void name(size_t rows, size_t cols, void *out, const void *in) \
    {                                                                     \
        for (size_t row = 0; row < rows; row++) {                         \
            type x = identity;                                            \
            for (size_t col = 0; col < cols; col++) {                     \
                type y = ((const type *)in)[row * cols + col];            \
                x = formula;                                              \
            }                                                             \
            ((type *)out)[row] = x;                                       \
        }                                                                 \
    }

ROW_FOLD(fold_add, uint64_t, 0, x + y)
ROW_FOLD(fold_mul, uint64_t, 1, (x * y))
ROW_FOLD(fold_maximum, int64_t, INT64_MIN, td_max(x, y))
ROW_FOLD(fold_minimum, int64_t, INT64_MAX, td_min(x, y))

const td_fold_table TD_VARIANT(td_integer_fold) = {{
    [TD_KERNEL_ADD] = fold_add,
    [TD_KERNEL_MUL] = fold_mul,
    [TD_KERNEL_MAXIMUM] = fold_maximum,
    [TD_KERNEL_MINIMUM] = fold_minimum,
}};
