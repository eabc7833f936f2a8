/* Two cheap operations in one pass, which spares the store and the load between them. Each still
 * rounds by itself, so a pair gives the very bits of its two kernels. */
#include "core/kernel/pointwise_loop.h"
#include "core/kernel/real/arithmetic.h"

/* clang-format off */
/* The first operation makes t from x and y. */
#define FIRSTS(X)         \
    X(ADD, x + y)         \
    X(SUB, x - y)         \
    X(MUL, x * y)         \
    X(CHAIN, chain(x, y)) \
    X(SQUARE, x * x)      \
    X(NEG, -x)            \
    X(STEP, step(x))

/* The second takes t on that side, and z on the other. */
#define SECONDS(X, FIRST, first)           \
    X(FIRST, first, ADD, 0, t + z)         \
    X(FIRST, first, SUB, 0, t - z)         \
    X(FIRST, first, SUB, 1, z - t)         \
    X(FIRST, first, MUL, 0, t * z)         \
    X(FIRST, first, CHAIN, 0, chain(t, z)) \
    X(FIRST, first, RELU, 0, relu(t))
/* clang-format on */

#define PAIR(FIRST, first, SECOND, side, second)                                             \
    TD_POINTWISE(pair_##FIRST##_##SECOND##_##side)                                           \
    {                                                                                        \
        TD_INDEPENDENT_AND_SHORT                                                             \
        for (size_t i = 0; i < count; i++) {                                                 \
            __attribute__((unused)) real x = ((const real *)a)[i], y = ((const real *)b)[i], \
                                         z = ((const real *)c)[i], t = (first);              \
            ((real *)out)[i] = (second);                                                     \
        }                                                                                    \
    }
#define PAIRS(FIRST, first) SECONDS(PAIR, FIRST, first)
FIRSTS(PAIRS)

#define ROW(FIRST, first, SECOND, side, second) \
    {TD_KERNEL_##FIRST, TD_KERNEL_##SECOND, side, pair_##FIRST##_##SECOND##_##side},
#define ROWS(FIRST, first) SECONDS(ROW, FIRST, first)

static const td_pair pairs[] = {FIRSTS(ROWS){0}};

const td_pair_table TD_VARIANT(td_pairs) = {pairs};
