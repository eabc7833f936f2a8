/* One pass over the shown elements picks a notation, a second the widths, and a third prints. */
#include "client/c/tensorctl/array.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/arith.h"
#include "core/tensor/shape.h"
#include "proto/text/number.h"

enum {
    LINE_WIDTH = 75,
    PRECISION = 8,
    WORD_ROOM = 64
};

typedef struct printer {
    const td_tensor *tensor;
    const td_shape *elided;
    double least, most; /* of the magnitudes that are finite and not 0 */
    bool scientific;
    int whole, fraction, exponent; /* the most characters in each part of a number */
    int width;
    int indent, column;
} printer;

/* ---- One number ---- */

/* The fewest digits that read back as an element, and the power of ten of the first. */
typedef struct digits {
    char text[TD_NUMBER_ROOM];
    int count, power;
} digits;

static digits shortest(td_dtype dtype, const void *element)
{
    char text[TD_NUMBER_ROOM + 1];
    *td_number_printer(dtype)(text, dtype, element) = '\0';
    digits d = {.power = -1};
    const char *at = text + (*text == '-');
    for (bool whole = true; *at && *at != 'e'; at++) {
        whole &= *at != '.';
        if (*at != '.' && (d.count || *at != '0'))
            d.text[d.count++] = *at;
        d.power += d.count ? whole : !whole && *at == '0' ? -1 : 0;
    }
    d.power += *at ? (int)strtol(at + 1, NULL, 10) : 0;
    while (d.count && d.text[d.count - 1] == '0')
        d.text[--d.count] = '\0';
    return d.count ? d : (digits){"0", 1, 0};
}

/* With a point, even if nothing follows it. */
static void write_positional(char *to, const digits *d)
{
    for (int power = d->power > 0 ? d->power : 0; power >= 0 || d->power - power < d->count;
         power--) {
        int index = d->power - power;
        *to++ = index >= 0 && index < d->count ? d->text[index] : '0';
        if (power == 0)
            *to++ = '.';
    }
    *to = '\0';
}

/* A finite number without its exponent. */
typedef struct word {
    char text[WORD_ROOM];
    int power;
} word;

static void trim_zeros(char *text)
{
    for (char *last = text + strlen(text) - 1; *last == '0'; last--)
        *last = '\0';
}

/* In scientific notation it has `fraction` decimals, or with -1 as few as will do. */
static word write_real(const printer *p, const void *element, int fraction)
{
    double value = td_load_real(p->tensor->dtype, element);
    digits d = shortest(p->tensor->dtype, element);
    word w = {"-", p->scientific ? d.power : 0};
    d.power -= w.power;
    int decimals = d.count - 1 - d.power;
    if (decimals > 0 && decimals <= PRECISION && (fraction < 0 || fraction == decimals)) {
        write_positional(w.text + !!signbit(value), &d);
    } else if (p->scientific) {
        int wanted = fraction >= 0 ? fraction : (int)td_min(decimals, PRECISION);
        snprintf(w.text, sizeof w.text, "%#.*e", wanted, value);
        char *e = strchr(w.text, 'e');
        w.power = (int)strtol(e + 1, NULL, 10);
        *e = '\0';
    } else {
        snprintf(w.text, sizeof w.text, "%#.*f", decimals > 0 ? PRECISION : 0, value);
    }
    if (fraction < 0)
        trim_zeros(w.text);
    return w;
}

/* The text of anything but a finite float, or else false. */
static bool write_plain(char *to, td_dtype dtype, const void *element)
{
    double value = td_load_real(dtype, element);
    if (dtype == TD_BOOL)
        snprintf(to, WORD_ROOM, "%s", value ? "True" : "False");
    else if (!td_is_float(dtype))
        snprintf(to, WORD_ROOM, "%" PRId64, td_load_integer(dtype, element));
    else if (!isfinite(value))
        snprintf(to, WORD_ROOM, "%s", isnan(value) ? "nan" : value < 0 ? "-inf" : "inf");
    return !td_is_float(dtype) || !isfinite(value);
}

static void print_scalar(const td_tensor *tensor)
{
    char text[WORD_ROOM];
    if (write_plain(text, tensor->dtype, tensor->data)) {
        fputs(text, stdout);
        return;
    }
    double value = td_load_real(tensor->dtype, tensor->data);
    digits d = shortest(tensor->dtype, tensor->data);
    fputs(signbit(value) ? "-" : "", stdout);
    if (value == 0 || (fabs(value) >= 1e-4 && fabs(value) < 1e16)) {
        write_positional(text, &d);
        printf("%s%s", text, d.count > d.power + 1 ? "" : "0");
    } else {
        printf("%c%s%se%+03d", d.text[0], d.count > 1 ? "." : "", d.text + 1, d.power);
    }
}

/* ---- The passes ---- */

static bool is_elided(const printer *p, int axis)
{
    return p->elided && p->elided->dims[axis] > 2 * EDGE_ITEMS;
}

static int64_t next_shown(const printer *p, int axis, int64_t index)
{
    return is_elided(p, axis) && index + 1 == EDGE_ITEMS ? p->tensor->shape.dims[axis] - EDGE_ITEMS
                                                         : index + 1;
}

static const void *element_at(const printer *p, int64_t index)
{
    return (const char *)p->tensor->data + (size_t)index * td_dtype_size(p->tensor->dtype);
}

static void walk(printer *p, int axis, int64_t index, void (*visit)(printer *, const void *))
{
    const td_shape *shape = &p->tensor->shape;
    if (axis == shape->rank)
        visit(p, element_at(p, index));
    else
        for (int64_t i = 0; i < shape->dims[axis]; i = next_shown(p, axis, i))
            walk(p, axis + 1, index * shape->dims[axis] + i, visit);
}

static void note_magnitude(printer *p, const void *element)
{
    double magnitude = fabs(td_load_real(p->tensor->dtype, element));
    if (isfinite(magnitude) && magnitude > 0) {
        p->least = fmin(p->least, magnitude);
        p->most = fmax(p->most, magnitude);
    }
}

static bool needs_exponents(const printer *p)
{
    double ratio; /* rounded to the dtype */
    td_store_real(p->tensor->dtype, &ratio, p->most / p->least);
    return p->most >= 1e8 || p->least < 1e-4 || td_load_real(p->tensor->dtype, &ratio) > 1000;
}

static void note_widths(printer *p, const void *element)
{
    word w;
    if (write_plain(w.text, p->tensor->dtype, element)) {
        p->width = (int)td_max(p->width, (int64_t)strlen(w.text));
        return;
    }
    w = write_real(p, element, -1);
    int whole = (int)strcspn(w.text, ".");
    p->whole = (int)td_max(p->whole, whole);
    p->fraction = (int)td_max(p->fraction, (int64_t)strlen(w.text) - whole - 1);
    p->exponent = (int)td_max(p->exponent, !p->scientific ? 0 : abs(w.power) > 99 ? 5 : 4);
    p->width = (int)td_max(p->width, p->whole + 1 + p->fraction + p->exponent);
}

/* Returns how many spaces are due after it, which the end of a line does without. */
static int print_element(const printer *p, const void *element)
{
    word w;
    if (write_plain(w.text, p->tensor->dtype, element))
        return p->width - printf("%*s", p->width, w.text);
    w = write_real(p, element, p->scientific ? p->fraction : -1);
    int padding = p->width - p->exponent - p->fraction - 1 - (int)strcspn(w.text, ".");
    int printed = printf("%*s%s", padding, "", w.text);
    if (p->scientific)
        printed += printf("e%+0*d", p->exponent - 1, w.power);
    return p->width - printed;
}

/* Moves to where a word of that width goes, on this line or the next. */
static void make_room(printer *p, int spaces_due, int width)
{
    int margin = p->indent + p->tensor->shape.rank;
    if (p->column > margin && p->column + width > LINE_WIDTH - p->tensor->shape.rank) {
        printf("\n%*s", margin, "");
        p->column = margin;
    } else {
        printf("%*s", spaces_due, "");
    }
    p->column += width + 1;
}

static void print_row(printer *p, int axis, int64_t index)
{
    int64_t length = p->tensor->shape.dims[axis];
    int due = 0;
    p->column = p->indent + axis + 1;
    for (int64_t i = 0; i < length; i = next_shown(p, axis, i)) {
        make_room(p, due, p->width);
        due = print_element(p, element_at(p, index * length + i)) + 1;
        if (is_elided(p, axis) && i + 1 == EDGE_ITEMS) {
            make_room(p, due, 3);
            fputs("...", stdout);
            due = 1;
        }
    }
    printf("%*s", due - 1, "");
}

static void start_line(const printer *p, int axis)
{
    for (int inner = axis + 1; inner < p->tensor->shape.rank; inner++)
        putchar('\n');
    printf("%*s", p->indent + axis + 1, "");
}

static void print_block(printer *p, int axis, int64_t index)
{
    int64_t length = p->tensor->shape.dims[axis];
    bool is_row = axis + 1 == p->tensor->shape.rank;
    putchar('[');
    if (is_row)
        print_row(p, axis, index);
    for (int64_t i = 0; !is_row && i < length; i = next_shown(p, axis, i)) {
        if (i)
            start_line(p, axis);
        print_block(p, axis + 1, index * length + i);
        if (is_elided(p, axis) && i + 1 == EDGE_ITEMS) {
            start_line(p, axis);
            fputs("...", stdout);
        }
    }
    putchar(']');
}

void print_array(const td_tensor *tensor, const td_shape *elided, int indent)
{
    printer p = {tensor, elided, .least = INFINITY, .indent = indent};
    if (!tensor->shape.rank) {
        print_scalar(tensor);
    } else if (!tensor->bytes) {
        fputs("[]", stdout);
    } else {
        walk(&p, 0, 0, note_magnitude);
        p.scientific = td_is_float(tensor->dtype) && needs_exponents(&p);
        p.width = tensor->dtype == TD_BOOL ? (int)strlen("False") : 0;
        walk(&p, 0, 0, note_widths);
        print_block(&p, 0, 0);
    }
    putchar('\n');
}
