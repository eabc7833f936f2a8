/* Reading numbers. One scan checks the grammar and gathers the digits, from which most values
 * follow by a single multiplication or division; <charconv> settles the rest. */
#include <stdlib.h>

#include "core/base/arith.h"
#include "core/tensor/half.h"
#include "proto/text/charconv.h"
#include "proto/text/number.h"
#include "proto/text/powers.h"

#define INLINE static inline __attribute__((always_inline))

enum {
    MOST_DIGITS = 19 /* that a uint64_t always holds */
};

/* digits * 10^exponent, or else `word`. */
typedef struct decimal {
    const char *text, *end;
    bool negative;
    bool inexact; /* there are nonzero digits past `digits` */
    bool is_word;
    uint64_t digits;
    int64_t exponent;
    double word;
} decimal;

INLINE bool is_digit(const char *at, const char *end)
{
    return at < end && (unsigned char)(*at - '0') < 10;
}

/* The value of eight digits, one a byte, with the first in the lowest. */
INLINE uint64_t combine_digits(uint64_t bytes)
{
    bytes = (bytes * 10 + (bytes >> 8)) & 0x00ff00ff00ff00ff;
    bytes = (bytes * 100 + (bytes >> 16)) & 0x0000ffff0000ffff;
    return (bytes * 10000 + (bytes >> 32)) & 0xffffffff;
}

INLINE const char *take_few_digits(const char *at, const char *end, uint64_t *digits)
{
    while (is_digit(at, end))
        *digits = *digits * 10 + (uint64_t)(*at++ - '0');
    return at;
}

/* Eight bytes at a time, since a loop over digits mispredicts once in every fraction. */
INLINE const char *take_many_digits(const char *at, const char *end, uint64_t *digits)
{
    static const uint32_t scale[] = {1, 10, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000};
    while (end - at > 8) {
        uint64_t bytes;
        memcpy(&bytes, at, sizeof bytes);
        bytes ^= 0x3030303030303030;
        uint64_t others = (bytes | (bytes + 0x7676767676767676)) & 0x8080808080808080;
        int count = (__builtin_ctzll(others >> 7 | (uint64_t)1 << 63) + 1) / 8;
        *digits =
            *digits * scale[count] + combine_digits(bytes << (32 - 4 * count) << (32 - 4 * count));
        at += count;
        if (!is_digit(at, end))
            return at;
    }
    return take_few_digits(at, end, digits);
}

/* Redoes a mantissa that was too long for the quick way. */
static void keep_leading_digits(const char *at, const char *end, decimal *d)
{
    d->digits = 0;
    for (int kept = 0; at < end; at++) {
        if (*at == '.')
            continue;
        if (kept < MOST_DIGITS) {
            d->digits = d->digits * 10 + (uint64_t)(*at - '0');
            kept += d->digits != 0;
        } else {
            d->exponent++;
            d->inexact |= *at != '0';
        }
    }
}

static const char *scan_word(const char *at, const char *end, decimal *d)
{
    static const struct {
        const char *text;
        double value;
    } words[] = {{"NaN", NAN},
                 {"Infinity", INFINITY},
                 {"-Infinity", -INFINITY},
                 {"Inf", INFINITY},
                 {"-Inf", -INFINITY}};
    for (size_t i = 0; i < TD_COUNT_OF(words); i++) {
        size_t length = strlen(words[i].text);
        if ((size_t)(end - at) >= length && memcmp(at, words[i].text, length) == 0) {
            d->is_word = true;
            d->word = words[i].value;
            return at + length;
        }
    }
    return NULL;
}

static const char *scan_exponent(const char *at, const char *end, decimal *d)
{
    bool negative = at < end && *at == '-';
    at += negative || (at < end && *at == '+');
    if (!is_digit(at, end))
        return NULL;
    int64_t value = 0;
    while (is_digit(at, end))
        value = td_min(value * 10 + (*at++ - '0'), (int64_t)1 << 58);
    d->exponent += negative ? -value : value;
    return at;
}

INLINE const char *scan_bare(const char *at, const char *end, decimal *d)
{
    *d = (decimal){.text = at, .negative = at < end && *at == '-'};
    const char *first = at + d->negative;
    if (!is_digit(first, end))
        return scan_word(at, end, d);
    uint64_t digits = 0;
    at = take_few_digits(first, end, &digits);
    if (at - first > 1 && *first == '0')
        return NULL;
    if (at < end && *at == '.') {
        const char *fraction = at + 1;
        if ((at = take_many_digits(fraction, end, &digits)) == fraction)
            return NULL;
        d->exponent = fraction - at;
    }
    d->digits = digits;
    if (at - first - (d->exponent != 0) > MOST_DIGITS)
        keep_leading_digits(first, at, d);
    if (at < end && (*at | 0x20) == 'e')
        at = scan_exponent(at + 1, end, d);
    return d->end = at;
}

INLINE const char *scan(const char *at, const char *end, decimal *d)
{
    if (at == end || *at != '"')
        return scan_bare(at, end, d);
    at = scan_bare(at + 1, end, d);
    return at && at < end && *at == '"' ? at + 1 : NULL;
}

const char *td_number_skip(const char *at, const char *end)
{
    decimal d;
    return scan_bare(at, end, &d);
}

/* Without a branch, which the signs of real data would defeat. */
INLINE double with_sign(const decimal *d, double magnitude)
{
    static const double signs[] = {1, -1};
    return magnitude * signs[d->negative];
}

INLINE bool to_double(const decimal *d, double *value)
{
    if (d->is_word) {
        *value = d->word;
    } else if (d->digits <= (uint64_t)1 << 53 && llabs(d->exponent) <= TD_MAX_EXACT_POWER) {
        /* Both operands are exact, so there is one rounding. */
        double digits = (double)(int64_t)d->digits,
               power = td_power_of_ten((int)llabs(d->exponent));
        *value = with_sign(d, d->exponent < 0 ? digits / power : digits * power);
    } else if (!td_from_chars_double(d->text, d->end, value)) {
        *value = with_sign(d, 0);
        return d->exponent < 0; /* too small is rounding, and too large is an error */
    }
    return true;
}

/* Whether a double that is a few of its own steps off still rounds to the right normal float. */
INLINE bool rounds_safely(double estimate)
{
    const uint64_t half_step = (uint64_t)1 << 28, margin = 16;
    uint64_t bits;
    memcpy(&bits, &estimate, sizeof bits);
    return estimate == 0 || (estimate >= 0x1p-126 && estimate < 0x1p127 &&
                             (bits - half_step + margin) % (2 * half_step) > 2 * margin);
}

INLINE bool to_float(const decimal *d, float *value)
{
    if (d->is_word) {
        *value = (float)d->word;
        return true;
    }
    if (llabs(d->exponent) <= TD_MAX_POWER) {
        double estimate = (double)d->digits * td_power_of_ten((int)d->exponent);
        *value = (float)with_sign(d, estimate);
        if (rounds_safely(estimate))
            return true;
    }
    if (td_from_chars_float(d->text, d->end, value))
        return true;
    *value = (float)with_sign(d, 0);
    return d->exponent < 0;
}

INLINE bool to_integer(const decimal *d, int64_t *value)
{
    uint64_t magnitude = d->digits;
    if (d->is_word || d->inexact)
        return false;
    for (int64_t exponent = d->exponent; exponent < 0 && magnitude; exponent++, magnitude /= 10)
        if (magnitude % 10)
            return false;
    for (int64_t exponent = d->exponent; exponent > 0 && magnitude; exponent--)
        if (__builtin_mul_overflow(magnitude, 10, &magnitude))
            return false;
    *value = (int64_t)(d->negative ? 0 - magnitude : magnitude);
    return magnitude <= (uint64_t)INT64_MAX + d->negative;
}

static const char *read_float64(const char *at, const char *end, td_dtype dtype, void *to)
{
    (void)dtype;
    decimal d;
    return (at = scan(at, end, &d)) && to_double(&d, to) ? at : NULL;
}

static const char *read_float32(const char *at, const char *end, td_dtype dtype, void *to)
{
    (void)dtype;
    decimal d;
    return (at = scan(at, end, &d)) && to_float(&d, to) ? at : NULL;
}

/* By way of a double, whose 53 bits hold every halfway point between two halves exactly. */
static const char *read_half(const char *at, const char *end, td_dtype dtype, void *to)
{
    double value;
    if (!(at = read_float64(at, end, TD_FLOAT64, &value)))
        return NULL;
    float odd = td_float_for_half(value);
    uint16_t half = dtype == TD_FLOAT16 ? td_to_float16(odd) : td_to_bfloat16(odd);
    *(uint16_t *)to = half;
    float kept = dtype == TD_FLOAT16 ? td_from_float16(half) : td_from_bfloat16(half);
    return isinf(kept) && !isinf(value) ? NULL : at;
}

static const char *read_integer(const char *at, const char *end, td_dtype dtype, void *to)
{
    decimal d;
    int64_t value;
    if (!(at = scan(at, end, &d)) || !to_integer(&d, &value))
        return NULL;
    switch (dtype) {
    case TD_BOOL:
        return (*(uint8_t *)to = value != 0) == value ? at : NULL;
    case TD_UINT8:
        return (*(uint8_t *)to = (uint8_t)value) == value ? at : NULL;
    case TD_INT8:
        return (*(int8_t *)to = (int8_t)value) == value ? at : NULL;
    case TD_INT16:
        return (*(int16_t *)to = (int16_t)value) == value ? at : NULL;
    case TD_INT32:
        return (*(int32_t *)to = (int32_t)value) == value ? at : NULL;
    default:
        *(int64_t *)to = value;
        return at;
    }
}

td_number_read_fn *td_number_reader(td_dtype dtype)
{
    if (dtype == TD_FLOAT64)
        return read_float64;
    if (dtype == TD_FLOAT32)
        return read_float32;
    return td_is_float(dtype) ? read_half : read_integer;
}
