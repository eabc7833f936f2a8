/* Numbers as spreadsheets and people write them, respelled for the reader of JSON's. */
#include <string.h>

#include "core/base/arith.h"
#include "proto/csv/cells.h"

enum {
    LONGEST = 400 /* the largest float64 without an exponent has 309 digits */
};

/* Turns `left` into `text`, which may be longer by a few bytes. */
typedef struct spelling {
    td_text left;
    size_t size;
    td_csv_dress dress;
    char text[LONGEST + 16];
} spelling;

static bool take_byte(spelling *s, char byte)
{
    bool found = s->left.at < s->left.end && *s->left.at == byte;
    s->left.at += found;
    return found;
}

static void put(spelling *s, const char *text)
{
    s->size = (size_t)(stpcpy(s->text + s->size, text) - s->text);
}

static size_t copy_digits(spelling *s)
{
    size_t before = s->size;
    while (s->left.at < s->left.end && *s->left.at >= '0' && *s->left.at <= '9')
        s->text[s->size++] = *s->left.at++;
    return s->size - before;
}

/* Returns whether it is a minus. */
static bool copy_sign(spelling *s)
{
    bool minus = take_byte(s, '-') || td_text_take(&s->left, "\u2212");
    if (minus)
        put(s, "-");
    else
        take_byte(s, '+');
    return minus;
}

/* The bytes past ASCII are Windows-1252's no-break space and apostrophe. */
static bool take_group_mark(spelling *s, char decimal)
{
    return take_byte(s, decimal == '.' ? ',' : '.') || take_byte(s, ' ') || take_byte(s, '\'') ||
           take_byte(s, '\xa0') || take_byte(s, '\x92') || td_text_take(&s->left, "\u00a0") ||
           td_text_take(&s->left, "\u202f") || td_text_take(&s->left, "\u2009") ||
           td_text_take(&s->left, "\u2019");
}

static bool copy_mantissa(spelling *s, char decimal)
{
    size_t zeros = 0;
    while (take_byte(s, '0'))
        zeros++;
    size_t whole = copy_digits(s);
    if (!whole)
        put(s, "0");
    while (!zeros && whole >= 1 && whole <= 3 && take_group_mark(s, decimal))
        if (copy_digits(s) != 3)
            return false;
    if (!take_byte(s, decimal))
        return zeros || whole;
    put(s, ".");
    if (copy_digits(s))
        return true;
    s->size--;
    return (zeros || whole) && decimal == '.';
}

static bool copy_exponent(spelling *s)
{
    if (!take_byte(s, 'e') && !take_byte(s, 'E'))
        return true;
    put(s, "e");
    copy_sign(s);
    return copy_digits(s) > 0;
}

static bool copy_word(spelling *s)
{
    static const char *const words[][2] = {
        {"nan", "NaN"}, {"inf", "Inf"}, {"infinity", "Inf"}, {"true", "1"}, {"false", "0"}};
    for (size_t i = 0; i < TD_COUNT_OF(words); i++) {
        if (td_text_is_any_case(s->left, words[i][0])) {
            s->size = i == 0 ? 0 : s->size; /* C prints -nan */
            put(s, words[i][1]);
            return true;
        }
    }
    return false;
}

/* ---- What stands around the digits ---- */

/* In UTF-8, and then in Windows-1252. */
static const char *const blanks[] = {" ", "\u00a0", "\u202f", "\u2009", "\xa0"};
static const char *const currencies[][2] = {
    {"$", "$"},           {"\u20ac", "\x80"},   {"\u00a3", "\xa3"},   {"\u00a5", "\xa5"},
    {"\uffe5", "\uffe5"}, {"\u20b9", "\u20b9"}, {"\u20a9", "\u20a9"}, {"\u20bd", "\u20bd"}};

/* From the end of what is left, or else from its start. */
static bool take_affix(spelling *s, const char *affix, bool last)
{
    size_t size = strlen(affix);
    if (!last)
        return td_text_take(&s->left, affix);
    bool found = td_text_size(s->left) >= size && memcmp(s->left.end - size, affix, size) == 0;
    s->left.end -= found ? size : 0;
    return found;
}

static bool take_blank(spelling *s, bool last)
{
    for (size_t i = 0; i < TD_COUNT_OF(blanks); i++)
        if (take_affix(s, blanks[i], last))
            return true;
    return false;
}

/* A number has one currency or percent sign at most. */
static void take_unit(spelling *s, bool last)
{
    td_csv_dress *d = &s->dress;
    if (d->currency || d->percent)
        return;
    d->percent = last && take_affix(s, "%", true);
    for (size_t i = 0; !d->percent && !d->currency && i < TD_COUNT_OF(currencies); i++)
        if (take_affix(s, currencies[i][0], last) || take_affix(s, currencies[i][1], last))
            d->currency = currencies[i][0];
    while ((d->currency || d->percent) && take_blank(s, last))
        ;
}

/* Leaves the digits of "-$5", "$ (5)", "(5 %)" and the like. */
static void undress(spelling *s)
{
    take_unit(s, false);
    take_unit(s, true);
    if (td_text_size(s->left) > 2 && *s->left.at == '(' && take_affix(s, ")", true)) {
        s->left.at++;
        s->dress.parentheses = true;
        put(s, "-");
    } else {
        s->dress.minus = copy_sign(s);
    }
    take_unit(s, false);
    take_unit(s, true);
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* Most cells are, and need no undressing. `text` is not empty. */
static bool is_bare(td_text text)
{
    return is_digit(text.end[-1]) && is_digit(text.at[*text.at == '-']);
}

static bool is_dressed(td_csv_dress dress)
{
    return dress.currency || dress.percent || dress.parentheses;
}

static bool respell(td_text text, char decimal, spelling *s)
{
    s->left = text;
    s->size = 0;
    s->dress = (td_csv_dress){0};
    if (!td_text_size(text) || td_text_size(text) > LONGEST)
        return false;
    if (is_bare(text))
        copy_sign(s);
    else
        undress(s);
    if (!td_text_size(s->left)) { /* the accounting format shows zero as "$ -" */
        bool dash = s->dress.currency && s->size && !s->dress.parentheses;
        s->size = 0;
        s->dress.minus = false;
        put(s, "0");
        return dash;
    }
    if (*s->left.at > '9')
        return !is_dressed(s->dress) && copy_word(s);
    if (!copy_mantissa(s, decimal))
        return false;
    if (s->dress.percent) /* exactly, so that 7% is the 0.07 that was typed */
        put(s, "e-2");
    return (s->dress.percent || copy_exponent(s)) && s->left.at == s->left.end;
}

td_csv_dress td_csv_dress_of(td_text text)
{
    spelling s;
    if (!td_text_size(text) || is_bare(text))
        return (td_csv_dress){.minus = td_text_starts_with(text, "-")};
    return respell(text, '.', &s) || respell(text, ',', &s) ? s.dress : (td_csv_dress){0};
}

bool td_csv_is_dressed(td_text text)
{
    return is_dressed(td_csv_dress_of(text));
}

bool td_csv_is_number(td_text text, char decimal)
{
    spelling s;
    return respell(text, decimal, &s);
}

bool td_csv_read_number(td_text text, char decimal, td_dtype dtype, void *to)
{
    td_number_read_fn *read = td_number_reader(dtype);
    if (decimal == '.' && text.at < text.end && *text.at != '"' &&
        read(text.at, text.end, dtype, to) == text.end)
        return true;
    spelling s;
    return respell(text, decimal, &s) && read(s.text, s.text + s.size, dtype, to);
}

td_csv_kind td_csv_kind_of(td_text text)
{
    static const char *const missing[] = {"NA",   "N/A",  "n/a",  "#N/A",
                                          "<NA>", "NULL", "null", "None"};
    if (!td_text_size(text))
        return TD_CSV_EMPTY;
    if (td_csv_is_number(text, '.') || td_csv_is_number(text, ','))
        return TD_CSV_NUMBER;
    for (size_t i = 0; i < TD_COUNT_OF(missing); i++)
        if (td_text_is(text, missing[i]))
            return TD_CSV_MISSING;
    return TD_CSV_TEXT;
}
