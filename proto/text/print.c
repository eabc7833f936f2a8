/* Printing numbers. <charconv> does float64. It knows no halves, so the three narrower floats share
 * a search of their own, which a double's spare precision makes short and quick. */
#include <stdlib.h>

#include "core/base/arith.h"
#include "core/tensor/half.h"
#include "proto/text/charconv.h"
#include "proto/text/number.h"
#include "proto/text/powers.h"

#define INLINE static inline __attribute__((always_inline))

enum {
    EIGHT_DIGITS = 100000000,
    NARROW_DIGITS = 9, /* no narrow float needs more */
    BATCH = 64
};

/* A float format: the bits after its point, and the exponent of its smallest normal number. */
typedef struct narrow {
    td_dtype dtype;
    int fraction_bits, min_exponent;
} narrow;

/* The reals that round to `value`, in units of 10^exponent. */
typedef struct interval {
    td_dtype dtype;
    double value, low, high;
    int exponent;
} interval;

INLINE char *put(char *to, const char *text)
{
    return mempcpy(to, text, strlen(text));
}

/* The eight digits of `value`, one a byte, with the first in the lowest. */
INLINE uint64_t spread_digits(uint64_t value)
{
    uint64_t fours = value / 10000 | value % 10000 << 32;
    uint64_t hundreds = (fours * 10486 >> 20) & 0x0000007f0000007f;
    uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
    uint64_t tens = (twos * 103 >> 10) & 0x000f000f000f000f;
    return tens | (twos - 10 * tens) << 8;
}

INLINE void put_digits(char *to, uint64_t digits)
{
    digits |= 0x3030303030303030;
    memcpy(to, &digits, sizeof digits);
}

static char *put_unsigned(char *to, uint64_t value)
{
    uint64_t digits = spread_digits(value % EIGHT_DIGITS);
    int zeros = 0;
    if (value >= EIGHT_DIGITS)
        to = put_unsigned(to, value / EIGHT_DIGITS);
    else
        zeros = __builtin_ctzll(digits | (uint64_t)1 << 56) / 8;
    put_digits(to, digits >> 8 * zeros);
    return to + 8 - zeros;
}

INLINE char *put_sign(char *to, bool negative)
{
    *to = '-';
    return to + negative;
}

static char *put_integer(char *to, int64_t value)
{
    return put_unsigned(put_sign(to, value < 0), value < 0 ? 0 - (uint64_t)value : (uint64_t)value);
}

static char *put_word(char *to, double value)
{
    return put(to, isnan(value) ? "\"NaN\"" : value < 0 ? "\"-Infinity\"" : "\"Infinity\"");
}

static char *print_bool(char *to, td_dtype dtype, const void *from)
{
    (void)dtype;
    return *(const uint8_t *)from ? put(to, "true") : put(to, "false");
}

static char *print_integer(char *to, td_dtype dtype, const void *from)
{
    return put_integer(to, td_load_integer(dtype, from));
}

/* As Python's repr does. */
static char *print_float64(char *to, td_dtype dtype, const void *from)
{
    (void)dtype;
    double value = *(const double *)from, magnitude = fabs(value);
    if (!isfinite(value))
        return put_word(to, value);
    if (magnitude < 1e16 && magnitude == (double)(int64_t)magnitude)
        return put(put_unsigned(put_sign(to, signbit(value)), (uint64_t)magnitude), ".0");
    return td_to_chars_double(to, to + TD_NUMBER_ROOM, value,
                              magnitude < 1e-4 || magnitude >= 1e16);
}

static bool reads_back(const interval *in, int64_t digits)
{
    char text[2 * TD_NUMBER_ROOM];
    char *end = put_integer(put(put_integer(text, digits), "e"), in->exponent);
    union {
        float single;
        uint16_t half;
    } element;
    return td_number_reader(in->dtype)(text, end, in->dtype, &element) &&
           td_load_real(in->dtype, &element) == in->value;
}

/* The ends are below 2^28 and good to 2^-24, so only a candidate next to one is in doubt. */
#define DOUBT 0x1p-20

INLINE bool contains(const interval *in, int64_t digits)
{
    double above = (double)digits - in->low, below = in->high - (double)digits;
    if (__builtin_expect(fabs(above) < DOUBT || fabs(below) < DOUBT, 0))
        return reads_back(in, digits);
    return above * below > 0;
}

INLINE double power_of_two(int exponent)
{
    uint64_t bits = (uint64_t)(exponent + 1023) << 52;
    double power;
    memcpy(&power, &bits, sizeof power);
    return power;
}

/* Scaled so that it is from 1 to 10 wide, the interval holds an integer, and at most one multiple
 * of ten. That multiple is the shortest; without one, all are as long and the nearest is best. */
INLINE int64_t shortest(double value, narrow format, int *exponent)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    int binade = (int)(bits >> 52) - 1023;
    bool lopsided = bits << 12 == 0 && binade > format.min_exponent; /* the step below is half */
    int step = (binade > format.min_exponent ? binade : format.min_exponent) - format.fraction_bits;
    /* floor(log10(width)), with log10(2) and log10(4/3) in fixed point */
    *exponent = (step * 1262611 - (lopsided ? 524031 : 0)) >> 22;

    double scale = td_power_of_ten(-*exponent);
    interval in = {format.dtype, value, (value - power_of_two(step - 1 - lopsided)) * scale,
                   (value + power_of_two(step - 1)) * scale, *exponent};
    int64_t round = (int64_t)((uint32_t)(in.high + DOUBT) / 10) * 10;
    int64_t nearest = (int64_t)(value * scale + 0x1p52 - 0x1p52);
    if (lopsided && !contains(&in, nearest))
        nearest++;
    return nearest + ((round - nearest) & -(int64_t)contains(&in, round));
}

static char *put_scientific(char *to, int count, int exponent)
{
    to += count + (count > 1);
    *to++ = 'e';
    *to++ = exponent < 0 ? '-' : '+';
    *to++ = (char)('0' + abs(exponent) / 10);
    *to++ = (char)('0' + abs(exponent) % 10);
    return to;
}

/* A number's first nonzero digit, and the eight places after it. */
typedef struct decimal {
    uint64_t rest;
    int count; /* of digits, without trailing zeros */
    int point; /* digits before it */
    char first;
} decimal;

/* `value` * 10^exponent, where `value` has at most NARROW_DIGITS digits and is not 0. */
INLINE decimal decimal_of(uint64_t value, int exponent)
{
    uint64_t head = value / 10, high = spread_digits(head), last = value % 10;
    int zeros = head ? __builtin_ctzll(high) / 8 : 8;
    char first = (char)('0' + (head ? high >> 8 * zeros & 0xff : last));
    uint64_t rest = head ? (high >> 8 | last << 56) >> 8 * zeros : 0;
    int count = 1 + (63 - __builtin_clzll(rest << 1 | 1) + 7) / 8;
    return (decimal){rest, count, NARROW_DIGITS - zeros + exponent, first};
}

INLINE char *put_decimal(char *to, decimal d)
{
    if (d.point < -3 || d.point > NARROW_DIGITS) {
        to[0] = d.first;
        to[1] = '.';
        put_digits(to + 2, d.rest);
        return put_scientific(to, d.count, d.point - 1);
    }
    /* Write the digits, after "0.00" if the number is small, and then those past the point again,
     * one place on. Real data would defeat a branch between the two layouts. */
    int small = d.point < 1, skip = small * (2 - d.point), whole = d.point + small * (1 - d.point);
    put_digits(to, 0);
    to[skip] = d.first;
    put_digits(to + skip + 1, d.rest);
    put_digits(to + skip + whole + !small, d.rest >> 4 * (whole - 1) >> 4 * (whole - 1));
    to[whole] = '.';
    return to + td_max(skip + d.count + !small, whole + 2);
}

INLINE float load_narrow(td_dtype dtype, const void *from, int index)
{
    if (dtype == TD_FLOAT32)
        return ((const float *)from)[index];
    uint16_t bits = ((const uint16_t *)from)[index];
    return dtype == TD_FLOAT16 ? td_from_float16(bits) : td_from_bfloat16(bits);
}

/* Up to BATCH elements, with a comma after each. One number is a chain of dependent steps too long
 * for the CPU to overlap with the next, so each stage is done for all before the next stage. */
INLINE char *put_narrows(char *to, const void *from, int count, narrow format)
{
    float values[BATCH];
    int64_t digits[BATCH];
    int exponents[BATCH];
    decimal decimals[BATCH];
    for (int i = 0; i < count; i++) {
        float value = values[i] = load_narrow(format.dtype, from, i);
        bool has_digits = isfinite(value) && value != 0;
        digits[i] = shortest(has_digits ? fabsf(value) : 1, format, &exponents[i]);
    }
    for (int i = 0; i < count; i++)
        decimals[i] = decimal_of((uint64_t)digits[i], exponents[i]);
    for (int i = 0; i < count; i++) {
        if (!isfinite(values[i]))
            to = put_word(to, values[i]);
        else if (values[i] == 0)
            to = put(put_sign(to, signbit(values[i])), "0.0");
        else
            to = put_decimal(put_sign(to, signbit(values[i])), decimals[i]);
        *to++ = ',';
    }
    return to;
}

static char *print_narrows(char *to, td_dtype dtype, const void *from, int count)
{
    if (dtype == TD_FLOAT32)
        return put_narrows(to, from, count, (narrow){dtype, 23, -126});
    if (dtype == TD_FLOAT16)
        return put_narrows(to, from, count, (narrow){dtype, 10, -14});
    return put_narrows(to, from, count, (narrow){TD_BFLOAT16, 7, -126});
}

static char *print_narrow(char *to, td_dtype dtype, const void *from)
{
    return print_narrows(to, dtype, from, 1) - 1;
}

static const struct {
    td_number_print_fn *print;
    const char *longest;
} printers[TD_DTYPE_COUNT] = {
    [TD_BOOL] = {print_bool, "false"},
    [TD_UINT8] = {print_integer, "255"},
    [TD_INT8] = {print_integer, "-128"},
    [TD_INT16] = {print_integer, "-32768"},
    [TD_INT32] = {print_integer, "-2147483648"},
    [TD_INT64] = {print_integer, "-9223372036854775808"},
    [TD_FLOAT16] = {print_narrow, "\"-Infinity\""},
    [TD_BFLOAT16] = {print_narrow, "-100000000.0"},
    [TD_FLOAT32] = {print_narrow, "-0.000100000005"},
    [TD_FLOAT64] = {print_float64, "-2.2250738585072014e-308"},
};

td_number_print_fn *td_number_printer(td_dtype dtype)
{
    return printers[dtype].print;
}

char *td_number_print_run(char *to, td_dtype dtype, const void *from, int64_t count)
{
    td_number_print_fn *print = printers[dtype].print;
    const char *elements = from;
    int64_t size = (int64_t)td_dtype_size(dtype);
    if (print == print_narrow) {
        for (int64_t i = 0; i < count; i += BATCH)
            to = print_narrows(to, dtype, elements + i * size, (int)td_min(BATCH, count - i));
        return to;
    }
    for (int64_t i = 0; i < count; i++) {
        to = print(to, dtype, elements + i * size);
        *to++ = ',';
    }
    return to;
}

size_t td_number_width(td_dtype dtype)
{
    return strlen(printers[dtype].longest);
}
