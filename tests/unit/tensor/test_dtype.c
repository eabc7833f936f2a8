/* Dtypes and single elements, with every value of the two half formats. */
#include "tests/unit/support/fixture.h"

#include "core/tensor/dtype.h"
#include "core/tensor/half.h"

/* From the formats' definition. The all-ones exponent reads as the power of two that comes next. */
static double half_magnitude(td_dtype dtype, int bits)
{
    int digits = dtype == TD_FLOAT16 ? 10 : 7, bias = dtype == TD_FLOAT16 ? 15 : 127;
    int exponent = bits >> digits, fraction = bits & ((1 << digits) - 1);
    return ldexp(fraction + (exponent ? 1 << digits : 0),
                 (exponent ? exponent : 1) - bias - digits);
}

static int narrowed(td_dtype dtype, double x)
{
    uint16_t bits;
    td_store_real(dtype, &bits, x);
    return bits;
}

static double widened(td_dtype dtype, int bits)
{
    return td_load_real(dtype, &(uint16_t){(uint16_t)bits});
}

static void halves_widen_exactly_and_narrow_to_nearest_even(void **state)
{
    (void)state;
    for (td_dtype dtype = TD_FLOAT16; dtype <= TD_BFLOAT16; dtype++) {
        int infinity = dtype == TD_FLOAT16 ? 0x7c00 : 0x7f80;
        for (int bits = 0; bits < infinity; bits++) {
            double x = half_magnitude(dtype, bits), tie = (x + half_magnitude(dtype, bits + 1)) / 2;
            assert_true(widened(dtype, bits) == x && widened(dtype, bits | 0x8000) == -x);
            assert_int_equal(narrowed(dtype, x), bits);
            assert_int_equal(narrowed(dtype, -x), bits | 0x8000);
            assert_int_equal(narrowed(dtype, nextafter(tie, 0)), bits);
            assert_int_equal(narrowed(dtype, tie), bits + bits % 2);
            assert_int_equal(narrowed(dtype, nextafter(tie, INFINITY)), bits + 1);
        }
        assert_true(widened(dtype, infinity) == INFINITY);
        assert_int_equal(narrowed(dtype, 1e300), infinity);
        assert_int_equal(narrowed(dtype, -INFINITY), infinity | 0x8000);
        assert_int_equal(narrowed(dtype, 1e-300), 0);
        for (int bits = infinity + 1; bits < 0x8000; bits++)
            assert_true(isnan(widened(dtype, narrowed(dtype, widened(dtype, bits)))));
    }
    /* Its payload lies wholly in the bits that are dropped. */
    float faint_nan = td_float_of_bits(0x7f800001);
    assert_true(isnan(td_from_bfloat16(td_to_bfloat16(faint_nan))));
    assert_true(isnan(td_from_float16(td_to_float16(faint_nan))));
}

static void floats_saturate_and_integers_wrap(void **state)
{
    (void)state;
    static const struct {
        td_dtype dtype;
        double real;
        int64_t want;
    } cases[] = {
        {TD_BOOL, 0.25, 1},
        {TD_BOOL, NAN, 1},
        {TD_BOOL, -0.0, 0},
        {TD_UINT8, -1, 0},
        {TD_UINT8, 300, 255},
        {TD_INT8, -2.9, -2},
        {TD_INT8, -INFINITY, -128},
        {TD_INT16, NAN, 0},
        {TD_INT32, 0x1p31, INT32_MAX},
        {TD_INT64, 0x1p63, INT64_MAX},
        {TD_INT64, -1e30, INT64_MIN},
    };
    char element[8];
    for (size_t i = 0; i < TD_COUNT_OF(cases); i++) {
        td_store_real(cases[i].dtype, element, cases[i].real);
        assert_int_equal(td_load_integer(cases[i].dtype, element), cases[i].want);
    }
    const int64_t wrapped[] = {1, 0x80, -0x80, -0x7f80, -0x7fff7f80, 0x180008080};
    for (td_dtype dtype = TD_BOOL; dtype <= TD_INT64; dtype++) {
        td_store_integer(dtype, element, 0x180008080);
        assert_int_equal(td_load_integer(dtype, element), wrapped[dtype]);
    }
}

static void a_dtype_holds_its_own_range(void **state)
{
    (void)state;
    for (td_dtype dtype = TD_BOOL; dtype < TD_INT64; dtype++) {
        double low = (double)td_dtype_min(dtype), high = (double)td_dtype_max(dtype);
        assert_true(td_dtype_holds(dtype, low) && td_dtype_holds(dtype, high));
        assert_false(td_dtype_holds(dtype, low - 1) || td_dtype_holds(dtype, high + 1));
        assert_false(td_dtype_holds(dtype, 0.5) || td_dtype_holds(dtype, NAN));
    }
    assert_true(td_dtype_holds(TD_INT64, -0x1p63) && !td_dtype_holds(TD_INT64, 0x1p63));
    assert_true(td_dtype_holds(TD_FLOAT16, 65519) && !td_dtype_holds(TD_FLOAT16, 65520));
    assert_true(td_dtype_holds(TD_FLOAT32, INFINITY) && !td_dtype_holds(TD_FLOAT32, 1e39));
}

static void names_and_promotion(void **state)
{
    td_ctx *cx = *state;
    td_dtype parsed;
    for (td_dtype dtype = 0; dtype < TD_DTYPE_COUNT; dtype++)
        assert_true(td_dtype_parse(cx, TD_BAD_DTYPE, td_dtype_name(dtype), &parsed) &&
                    parsed == dtype);
    assert_false(td_dtype_parse(cx, TD_BAD_DTYPE, "flaot32", &parsed));
    assert_error(cx, TD_BAD_DTYPE, "did you mean \"float32\"");

    static const td_dtype rules[][3] = {
        {TD_BOOL, TD_UINT8, TD_UINT8},         {TD_UINT8, TD_INT8, TD_INT16},
        {TD_UINT8, TD_INT32, TD_INT32},        {TD_INT64, TD_FLOAT16, TD_FLOAT16},
        {TD_FLOAT16, TD_BFLOAT16, TD_FLOAT32}, {TD_BFLOAT16, TD_FLOAT64, TD_FLOAT64},
    };
    for (size_t i = 0; i < TD_COUNT_OF(rules); i++) {
        assert_int_equal(td_dtype_promote(rules[i][0], rules[i][1]), rules[i][2]);
        assert_int_equal(td_dtype_promote(rules[i][1], rules[i][0]), rules[i][2]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(halves_widen_exactly_and_narrow_to_nearest_even),
        cmocka_unit_test(floats_saturate_and_integers_wrap),
        cmocka_unit_test(a_dtype_holds_its_own_range),
        CONTEXT_TEST(names_and_promotion),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
