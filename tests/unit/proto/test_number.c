/* Single numbers, held to the C library's strtod, strtof and printf. */
#include <stdio.h>
#include <stdlib.h>

#include "core/tensor/half.h"
#include "proto/text/number.h"
#include "tests/unit/support/fixture.h"

static bool parse(const char *text, td_dtype dtype, void *to)
{
    const char *end = text + strlen(text);
    return td_number_reader(dtype)(text, end, dtype, to) == end;
}

static const char *print(td_dtype dtype, const void *element)
{
    static char text[TD_NUMBER_ROOM + 1];
    *td_number_printer(dtype)(text, dtype, element) = '\0';
    assert_true(strlen(text) <= td_number_width(dtype));
    return text;
}

static void only_json_numbers_are_read(void **state)
{
    (void)state;
    const char *bad[] = {"",    "-",    "+1",  "01",  "-01",  "1.", ".5",  "1.e5", "1e",
                         "1e+", "0x10", "nan", "inf", "-NaN", "1 ", "\"1", "\"\"", "1e400"};
    for (size_t i = 0; i < TD_COUNT_OF(bad); i++)
        if (parse(bad[i], TD_FLOAT64, &(double){0}))
            fail_msg("%s was read", bad[i]);
}

static void integers_are_exact_however_they_are_written(void **state)
{
    (void)state;
    const struct {
        const char *text;
        int64_t value;
    } good[] = {{"9007199254740993", 9007199254740993},
                {"9007199254740993.000000", 9007199254740993},
                {"\"-9223372036854775808\"", INT64_MIN},
                {"9.223372036854775807e18", INT64_MAX},
                {"1e+05", 100000},
                {"2500e-2", 25},
                {"-0.0", 0},
                {"0e999999999999999999999", 0},
                {"0.000000000000000000000007e24", 7}};
    int64_t value;
    for (size_t i = 0; i < TD_COUNT_OF(good); i++) {
        assert_true(parse(good[i].text, TD_INT64, &value));
        assert_int_equal(value, good[i].value);
    }
    const char *bad[] = {"9223372036854775808",
                         "-9223372036854775809",
                         "18446744073709551617",
                         "1.5",
                         "1e19",
                         "1.00000000000000000000001",
                         "1e-400",
                         "NaN"};
    for (size_t i = 0; i < TD_COUNT_OF(bad); i++)
        assert_false(parse(bad[i], TD_INT64, &value));
    assert_string_equal(print(TD_INT64, &(int64_t){INT64_MIN}), "-9223372036854775808");
    assert_string_equal(print(TD_INT32, &(int32_t){100000000}), "100000000");
    assert_string_equal(print(TD_UINT8, &(uint8_t){0}), "0");
}

static void each_dtype_keeps_to_its_range(void **state)
{
    (void)state;
    const struct {
        td_dtype dtype;
        const char *inside, *outside;
    } edges[] = {{TD_BOOL, "1", "2"},
                 {TD_UINT8, "255", "256"},
                 {TD_UINT8, "0", "-1"},
                 {TD_INT8, "-128", "128"},
                 {TD_INT16, "32767", "-32769"},
                 {TD_INT32, "-2147483648", "2147483648"},
                 {TD_FLOAT16, "65519.9", "65520"},
                 {TD_BFLOAT16, "3.39e38", "3.4e38"},
                 {TD_FLOAT32, "3.4028235e38", "3.4028236e38"},
                 {TD_FLOAT32, "1e-60", "1e60"},
                 {TD_FLOAT64, "1e-400", "1.8e308"},
                 {TD_FLOAT16, "\"-Inf\"", "1e400"}};
    for (size_t i = 0; i < TD_COUNT_OF(edges); i++) {
        union {
            double d;
            float f;
            int64_t i;
        } element;
        assert_true(parse(edges[i].inside, edges[i].dtype, &element));
        assert_false(parse(edges[i].outside, edges[i].dtype, &element));
    }
}

static void assert_reads_as_libc(const char *text)
{
    float single, want_single = strtof(text, NULL);
    double real, want_real = strtod(text, NULL);
    if (parse(text, TD_FLOAT32, &single) ? td_float_bits(single) != td_float_bits(want_single)
                                         : !isinf(want_single))
        fail_msg("%s as float32", text);
    if (parse(text, TD_FLOAT64, &real) ? real != want_real : !isinf(want_real))
        fail_msg("%s as float64", text);
}

static void floats_are_rounded_once(void **state)
{
    (void)state;
    assert_reads_as_libc("1.00000005960464477539062500000000001"); /* a double makes this a tie */
    assert_reads_as_libc("7.038531e-26");
    assert_reads_as_libc("-0");
    uint64_t seed = 1;
    for (int i = 0; i < 100000; i++) {
        char text[400];
        float low = td_float_of_bits((uint32_t)random_integer(&seed, 0, 0x7f7ffffe));
        double tie = ((double)low + nextafterf(low, INFINITY)) / 2;
        snprintf(text, sizeof text, "%.*e", (int)random_integer(&seed, 0, 30), tie);
        assert_reads_as_libc(text);
        snprintf(text, sizeof text, "%.*f", (int)random_integer(&seed, 0, 25),
                 random_real(&seed, -9, 9) * pow(10, i % 12 - 6));
        assert_reads_as_libc(text);
    }
}

static void floats_are_laid_out_as_python_does(void **state)
{
    (void)state;
    const struct {
        double value;
        const char *single, *real;
    } cases[] = {{3, "3.0", "3.0"},
                 {-0.0, "-0.0", "-0.0"},
                 {0.1, "0.1", "0.1"},
                 {1e5, "100000.0", "100000.0"},
                 {1234567.5, "1234567.5", "1234567.5"},
                 {1e-4, "0.0001", "0.0001"},
                 {1.5e-5, "1.5e-05", "1.5e-05"},
                 {123456789, "123456790.0", "123456789.0"},
                 {1e10, "1e+10", "10000000000.0"},
                 {1e16, "1e+16", "1e+16"},
                 {1.0 / 3, "0.33333334", "0.3333333333333333"},
                 {0x1p-149, "1e-45", "1.401298464324817e-45"},
                 {NAN, "\"NaN\"", "\"NaN\""},
                 {-INFINITY, "\"-Infinity\"", "\"-Infinity\""}};
    for (size_t i = 0; i < TD_COUNT_OF(cases); i++) {
        assert_string_equal(print(TD_FLOAT32, &(float){(float)cases[i].value}), cases[i].single);
        assert_string_equal(print(TD_FLOAT64, &cases[i].value), cases[i].real);
    }
    assert_string_equal(print(TD_FLOAT16, &(uint16_t){0x2e66}), "0.1");
    assert_string_equal(print(TD_FLOAT16, &(uint16_t){0x7bff}), "65500.0");
    assert_string_equal(print(TD_BFLOAT16, &(uint16_t){0x4049}), "3.14");
}

static bool reads_back(const char *text, td_dtype dtype, double value)
{
    double element;
    td_store_real(dtype, &element, dtype == TD_FLOAT32 ? strtof(text, NULL) : strtod(text, NULL));
    return td_load_real(dtype, &element) == value;
}

/* No text that printf makes with fewer digits reads back, and one with as many is no nearer. */
static void assert_shortest(td_dtype dtype, const void *element)
{
    double value = td_load_real(dtype, element);
    if (!isfinite(value))
        return;
    const char *text = print(dtype, element);
    double printed = strtod(text, NULL);
    if (!reads_back(text, dtype, value))
        fail_msg("%a printed as %s", value, text);
    for (int digits = 1;; digits++) {
        char rival[40];
        snprintf(rival, sizeof rival, "%.*e", digits - 1, printed);
        bool as_long = strtod(rival, NULL) == printed;
        snprintf(rival, sizeof rival, "%.*e", digits - 1, value);
        bool nearer = fabs(strtod(rival, NULL) - value) < fabs(printed - value) * (1 - 1e-6);
        if (reads_back(rival, dtype, value) && (!as_long || (nearer && value > 1e-39)))
            fail_msg("%a printed as %s, though %s will do", value, text, rival);
        if (as_long)
            return;
    }
}

static void narrow_floats_print_shortest(void **state)
{
    (void)state;
    uint64_t seed = 2;
    for (uint32_t bits = 0; bits < 1 << 16; bits++) {
        assert_shortest(TD_FLOAT16, &(uint16_t){(uint16_t)bits});
        assert_shortest(TD_BFLOAT16, &(uint16_t){(uint16_t)bits});
        assert_shortest(TD_FLOAT32, &(float){td_float_of_bits(
                                        bits % 2 ? (uint32_t)random_bits(&seed) : bits << 16)});
    }
}

static void a_run_prints_as_its_elements_do(void **state)
{
    (void)state;
    enum {
        COUNT = 331
    };
    static char text[(COUNT + 1) * TD_NUMBER_ROOM], wanted[sizeof text];
    uint64_t seed = 3, elements[COUNT];
    for (int i = 0; i < COUNT; i++)
        elements[i] = i % 7 ? random_bits(&seed) : i % 2 ? 0 : UINT64_MAX;
    for (td_dtype dtype = 0; dtype < TD_DTYPE_COUNT; dtype++) {
        char *end = wanted;
        for (size_t i = 0; i < COUNT; i++)
            end =
                stpcpy(stpcpy(end, print(dtype, (char *)elements + i * td_dtype_size(dtype))), ",");
        *td_number_print_run(text, dtype, elements, COUNT) = '\0';
        assert_string_equal(text, wanted);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_json_numbers_are_read),
        cmocka_unit_test(integers_are_exact_however_they_are_written),
        cmocka_unit_test(each_dtype_keeps_to_its_range),
        cmocka_unit_test(floats_are_rounded_once),
        cmocka_unit_test(floats_are_laid_out_as_python_does),
        cmocka_unit_test(narrow_floats_print_shortest),
        cmocka_unit_test(a_run_prints_as_its_elements_do),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
