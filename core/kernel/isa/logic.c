/* Pointwise kernels that read bools: the connectives, and `where` for each element size. */
#include "core/kernel/pointwise_loop.h"

TD_BINARY_LOOP(map_and, uint8_t, uint8_t, (x & y))
TD_BINARY_LOOP(map_or, uint8_t, uint8_t, x | y)
TD_BINARY_LOOP(map_xor, uint8_t, uint8_t, x ^ y)

const td_pointwise_table TD_VARIANT(td_logic) = {{
    [TD_KERNEL_AND] = map_and,
    [TD_KERNEL_OR] = map_or,
    [TD_KERNEL_XOR] = map_xor,
}};

/* Masks, because a branch on the condition would be mispredicted where the loop stays scalar. */
#define SELECT_LOOP(name, bits)                                         \
    TD_POINTWISE(name)                                                  \
    {                                                                   \
        typedef uint##bits##_t __attribute__((may_alias)) word;         \
        TD_INDEPENDENT                                                  \
        for (size_t i = 0; i < count; i++) {                            \
            word yes = ((const word *)b)[i], no = ((const word *)c)[i]; \
            word mask = (word)(0 - (word)((const uint8_t *)a)[i]);      \
            ((word *)out)[i] = (word)(no ^ ((yes ^ no) & mask));        \
        }                                                               \
    }

SELECT_LOOP(select_8, 8)
SELECT_LOOP(select_16, 16)
SELECT_LOOP(select_32, 32)
SELECT_LOOP(select_64, 64)

const td_select_table TD_VARIANT(td_select) = {
    {[1] = select_8, [2] = select_16, [4] = select_32, [8] = select_64}};
