/* Holds the cast kernels to td_store_real and td_store_integer, for every pair of dtypes. */
#include "tests/unit/support/fixture.h"

#include <math.h>
#include <string.h>

#include "core/kernel/pointwise.h"
#include "core/tensor/dtype.h"

enum {
    MOST = 1 << 16,
    GUARD = 0xa5
};

static _Alignas(64) unsigned char input[(MOST + 1) * 8], output[(MOST + 16) * 8];

static bool is_right(td_dtype from, td_dtype to, const void *operand, const void *result)
{
    unsigned char want[8];
    if (td_is_float(from))
        td_store_real(to, want, td_load_real(from, operand));
    else
        td_store_integer(to, want, td_load_integer(from, operand));
    return memcmp(want, result, td_dtype_size(to)) == 0 ||
           (isnan(td_load_real(to, want)) && isnan(td_load_real(to, result)));
}

static void check(td_isa isa, td_dtype from, td_dtype to, size_t first, size_t count, bool in_place)
{
    size_t from_size = td_dtype_size(from), size = td_dtype_size(to);
    const unsigned char *in = input + first * from_size;
    unsigned char *out = output + size;
    memset(output, GUARD, (count + 16) * size);
    if (in_place)
        memcpy(out, in, count * size);
    td_cast_kernel(isa, from, to)(count, out, in_place ? out : in, NULL, NULL);
    for (size_t i = 0; i < count; i++)
        if (!is_right(from, to, in + i * from_size, out + i * size))
            fail_msg("%s: %s %.17g to %s gave %.17g", td_isa_name(isa), td_dtype_name(from),
                     td_load_real(from, in + i * from_size), td_dtype_name(to),
                     td_load_real(to, out + i * size));
    assert_int_equal(out[-1], GUARD);
    for (size_t i = count * size; i < (count + 15) * size; i++)
        assert_int_equal(out[i], GUARD);
}

/* Powers of two, where dtypes end, and the ties of each float dtype, all with their neighbours. */
static size_t fill_with_edges(td_dtype dtype)
{
    static const double mantissas[] = {1, 1.5, 1 + 0x1p-8, 1 + 0x1p-11, 1 + 0x1p-24, 2 - 0x1p-11};
    size_t count = 0, size = td_dtype_size(dtype);
    for (int exponent = -151; exponent <= 129; exponent += exponent < -26 || exponent > 64 ? 5 : 1)
        for (size_t i = 0; i < 6 * TD_COUNT_OF(mantissas); i++, count++) {
            int64_t bits = 0;
            td_store_real(dtype, &bits, ldexp(mantissas[i / 6], exponent) * (i % 2 ? -1 : 1));
            uint64_t neighbour = (uint64_t)bits + i / 2 % 3 - 1;
            memcpy(input + count * size, &neighbour, size);
        }
    td_store_real(dtype, input + count++ * size, NAN);
    td_store_real(dtype, input + count++ * size, INFINITY);
    td_store_real(dtype, input + count++ * size, -INFINITY);
    td_store_real(dtype, input + count++ * size, -0.0);
    return count;
}

static size_t fill_with_every_value(td_dtype dtype)
{
    size_t size = td_dtype_size(dtype), count = (size_t)1 << 8 * size;
    for (size_t i = 0; i < count; i++)
        td_store_integer(td_is_float(dtype) ? TD_INT16 : dtype, input + i * size,
                         (int64_t)(dtype == TD_BOOL ? i % 3 : i));
    return count;
}

static void every_pair_converts_as_single_elements_do(void **state)
{
    td_ctx *cx = *state;
    for (td_dtype from = 0; from < TD_DTYPE_COUNT; from++) {
        size_t count =
            td_dtype_size(from) > 2 ? fill_with_edges(from) : fill_with_every_value(from);
        for (td_dtype to = 0; to < TD_DTYPE_COUNT; to++)
            FOR_EACH_ISA (cx) {
                bool same_size = td_dtype_size(from) == td_dtype_size(to);
                check(cx->isa, from, to, 0, count, false);
                for (size_t few = 0; few < 70; few++)
                    check(cx->isa, from, to, count / 2 + 1, few, same_size && few % 2);
                check(cx->isa, from, to, 1, 255, same_size);
            }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {CONTEXT_TEST(every_pair_converts_as_single_elements_do)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
