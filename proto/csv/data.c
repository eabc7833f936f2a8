/* The rows of data, in two passes: one checks their lengths and settles the decimal mark, and the
 * next fills a tensor of just the right size. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "core/base/arith.h"
#include "proto/csv/table.h"

enum {
    SHOWN_BYTES = 60
};

/* A cell and where it is. */
typedef struct site {
    td_text text;
    int64_t row, column;
} site;

typedef struct census {
    int64_t rows;
    int64_t gaps;     /* rows of empty cells since the last that had any */
    int64_t passed;   /* rows of empty cells that are not read as NaN */
    int64_t blanks;   /* those of them above the last row of data */
    int64_t extent;   /* of the longest row */
    site footer;      /* where the notes under the table start */
    site doubtful[2]; /* the first cells like 1.234 and like 1,234 */
    int64_t totals, last_total_row, last_row;
} census;

/* As many whole characters as a message has room for. */
static td_text start_of(td_text text)
{
    const char *end = text.at;
    while (end < text.end && end - text.at < SHOWN_BYTES)
        end += td_max(td_utf8_length(end, text.end), 1);
    return (td_text){text.at, end};
}

static bool refuse(td_csv_table *t, td_code code, site at, const char *fault)
{
    const char *name = at.column < t->width ? t->columns[at.column].name : NULL;
    const char *text = td_csv_text(t->cx, &t->arena, (td_csv_cell){.text = start_of(at.text)});
    char column[112];
    if (name && *name)
        snprintf(column, sizeof column, "\"%.100s\"", name);
    else
        snprintf(column, sizeof column, "%" PRId64, at.column);
    return text && td_fail(t->cx, code, "row %" PRId64 ", column %s: \"%s\" %s", at.row, column,
                           text, fault);
}

/* The first cell that is a number with only one of the marks decides. */
static void weigh_marks(td_csv_table *t, census *c, site at)
{
    bool has_comma = td_text_has(at.text, ',');
    if (!has_comma && !td_text_has(at.text, '.'))
        return;
    bool with_point = td_csv_is_number(at.text, '.'), with_comma = td_csv_is_number(at.text, ',');
    /* Those who put a dollar sign first, and no semicolons between, group with commas. */
    with_comma &=
        !has_comma || !with_point || t->data.delimiter == ';' || !td_text_has(at.text, '$');
    if (with_point != with_comma)
        t->decimal = with_point ? '.' : ',';
    else if (with_point && !c->doubtful[has_comma].row)
        c->doubtful[has_comma] = at;
}

/* With no such cell, custom decides: semicolons go with decimal commas, and all else with points.
 * That is safe only while no thousands would have to be grouped for it. */
static bool settle_decimal(td_csv_table *t, const census *c)
{
    if (t->decimal)
        return true;
    bool commas = t->data.delimiter == ';' && c->doubtful[true].row;
    t->decimal = commas ? ',' : '.';
    site grouped = c->doubtful[t->data.delimiter != ';'];
    return !grouped.row ||
           refuse(t, TD_BAD_FILE, grouped,
                  "may have decimals or thousands; give decimal=point or decimal=comma");
}

static bool is_total(td_text label)
{
    static const char *const words[] = {"total", "totals", "grand total", "sum", "summe", "gesamt"};
    if (!td_text_size(label) || *label.at <= '9')
        return false;
    label.end -= label.end[-1] == ':';
    for (size_t i = 0; i < TD_COUNT_OF(words); i++)
        if (td_text_is_any_case(label, words[i]))
            return true;
    return false;
}

static bool refuse_length(td_csv_table *t, int64_t row, int64_t cells)
{
    const td_csv_row *top = t->header ? t->header : t->first;
    bool may_be_decimals = t->data.delimiter == ',' && td_max(cells, t->width) == 2;
    return td_fail(t->cx, TD_BAD_FILE,
                   "row %" PRId64 " has %" PRId64 " cell%s, but row %" PRId64 " has %" PRId64
                   "; give skip= if the table starts further down%s",
                   row, cells, cells == 1 ? "" : "s", top->start.row + 1, t->width,
                   may_be_decimals ? ", or decimal=comma if it is one column" : "");
}

/* What a row with only empty cells is. */
typedef enum emptiness {
    BLANK,  /* not a row of the tensor */
    GAP,    /* a row of NaN, unless no row with a value follows */
    MISSING /* "", which is how pandas writes NaN in a file of one column */
} emptiness;

static emptiness emptiness_of(const td_csv_table *t, td_csv_cell last, int64_t cells)
{
    if (cells == 1)
        return last.quoted && t->width == 1 ? MISSING : BLANK;
    return t->missing_is_nan && cells >= t->width ? GAP : BLANK;
}

/* A comment, or a line of text that stands apart from the rows above and cannot be one of them. */
static bool is_footer(const td_csv_table *t, const census *c, site first, int64_t extent,
                      bool has_gaps)
{
    if (!c->rows || first.column)
        return false;
    return td_csv_is_comment(first.text, t->data.delimiter) ||
           (extent == 1 && t->width > 1 && !has_gaps && first.row > c->last_row + 1 &&
            td_csv_kind_of(first.text) == TD_CSV_TEXT);
}

static bool add_row(td_csv_table *t, census *c, int64_t row, int64_t extent)
{
    if (c->footer.row)
        return refuse(t, TD_BAD_FILE, c->footer,
                      "stands between rows of numbers; send one table at a time");
    c->blanks = c->passed;
    c->rows += c->gaps + 1;
    c->gaps = 0;
    c->last_row = row;
    c->extent = td_max(c->extent, extent);
    return true;
}

static bool count_row(td_csv_table *t, td_csv_cursor *cursor, census *c)
{
    int64_t cells = 0, extent = 0;
    td_csv_cell cell;
    site first = {0};
    do {
        cell = td_csv_next(cursor);
        site at = {cell.text, cursor->row, cells++};
        if (!td_text_size(cell.text))
            continue;
        int64_t place = at.column < t->width ? t->columns[at.column].place : TD_CSV_UNUSED;
        if (cell.unclosed)
            return refuse(t, TD_BAD_FILE, at, "opens a quote that is never closed");
        if (place == TD_CSV_VOID)
            return refuse(t, TD_BAD_FILE, at,
                          "is in a column that was empty so far; give columns=");
        if (place >= 0 && !t->decimal)
            weigh_marks(t, c, at);
        first = extent ? first : at;
        extent = cells;
    } while (cursor->in_row);
    if (!extent) {
        emptiness kind = emptiness_of(t, cell, cells);
        c->gaps += kind == GAP;
        c->passed += kind == BLANK && cells >= t->width;
        return kind != MISSING || add_row(t, c, cursor->row, 1);
    }
    if (is_footer(t, c, first, extent, t->missing_is_nan && cells >= t->width)) {
        c->footer = c->footer.row ? c->footer : first;
        return true;
    }
    if (is_total(first.text) && !td_csv_find_label(cursor, (td_csv_cell){.text = first.text})) {
        c->totals++;
        c->last_total_row = first.row;
    }
    return add_row(t, c, cursor->row, extent) &&
           ((cells >= t->width && extent <= t->width) ||
            refuse_length(t, cursor->row, cells < t->width ? cells : extent));
}

/* A column has one currency, and one way to be negative: beside minus signs, parentheses hold
 * something else, such as standard errors. */
static bool check_dress(td_csv_table *t, site at)
{
    td_csv_column *column = &t->columns[at.column];
    td_csv_dress dress = td_csv_dress_of(at.text);
    if (dress.currency && column->currency && dress.currency != column->currency)
        return refuse(t, TD_BAD_FILE, at, "is in another currency than the cells above it");
    column->currency = dress.currency ? dress.currency : column->currency;
    column->has_minus |= dress.minus;
    column->has_parentheses |= dress.parentheses && !dress.currency;
    return !column->has_minus || !column->has_parentheses ||
           refuse(t, TD_BAD_FILE, at,
                  "is in a column with both minus signs and parentheses, so those may not mean a "
                  "negative number; save it with one or the other");
}

static bool refuse_text(td_csv_table *t, site at)
{
    const char *cause = td_csv_diagnose(at.text);
    char fault[160];
    const char *way_out = "columns= or skip= can leave it out";
    if (cause)
        snprintf(fault, sizeof fault, "is not a number: %s; %s", cause, way_out);
    else if (t->labels.count)
        snprintf(fault, sizeof fault, "is not a number, nor in labels=; %s", way_out);
    else
        snprintf(fault, sizeof fault, "is not a number; %s, and labels= can give words numbers",
                 way_out);
    return refuse(t, TD_BAD_FILE, at, fault);
}

static bool store_label(td_csv_table *t, site at, size_t number, td_dtype dtype, void *to)
{
    if (!td_dtype_holds(dtype, (double)number))
        return refuse(t, TD_BAD_TENSOR, at, "is a label whose number the dtype cannot hold");
    td_store_real(dtype, to, (double)number);
    return true;
}

static bool read_cell(td_csv_table *t, site at, bool quoted, td_dtype dtype, void *to)
{
    if (td_csv_read_number(at.text, t->decimal, dtype, to))
        return check_dress(t, at);
    const td_map_entry *label =
        td_csv_find_label(&t->data, (td_csv_cell){at.text, .quoted = quoted});
    if (label)
        return store_label(t, at, label->index, dtype, to);
    td_csv_kind kind = td_csv_kind_of(at.text);
    if (kind == TD_CSV_TEXT)
        return refuse_text(t, at);
    if (kind != TD_CSV_NUMBER && !t->missing_is_nan)
        return refuse(t, TD_BAD_FILE, at, "is a missing value; missing=nan lets it in");
    if (kind != TD_CSV_NUMBER && td_is_float(dtype)) {
        td_store_real(dtype, to, NAN);
        return true;
    }
    char fault[80];
    bool misfit = kind != TD_CSV_NUMBER || td_csv_is_number(at.text, t->decimal);
    if (misfit)
        snprintf(fault, sizeof fault, "is a value that %s cannot hold", td_dtype_name(dtype));
    else
        snprintf(fault, sizeof fault, "is not a number with decimal=%s",
                 t->decimal == '.' ? "point" : "comma");
    return refuse(t, misfit ? TD_BAD_TENSOR : TD_BAD_FILE, at, fault);
}

/* Passes the next row if the first pass did not count it. */
static bool pass_blank_row(const td_csv_table *t, td_csv_cursor *cursor)
{
    td_csv_cursor ahead = *cursor;
    td_csv_cell cell;
    int64_t cells = 0;
    do {
        if (td_text_size((cell = td_csv_next(&ahead)).text))
            return false;
        cells++;
    } while (ahead.in_row);
    if (emptiness_of(t, cell, cells) != BLANK)
        return false;
    *cursor = ahead;
    return true;
}

static bool read_row(td_csv_table *t, td_csv_cursor *cursor, td_dtype dtype, char *to)
{
    while (td_csv_has_row(cursor) && pass_blank_row(t, cursor))
        ;
    int64_t column = 0;
    do {
        td_csv_cell cell = td_csv_next(cursor);
        int64_t place = column < t->width ? t->columns[column].place : TD_CSV_UNUSED;
        if (place >= 0 && !read_cell(t, (site){cell.text, cursor->row, column}, cell.quoted, dtype,
                                     to + (size_t)place * td_dtype_size(dtype)))
            return false;
        column++;
    } while (cursor->in_row);
    return !td_failed(t->cx);
}

/* With no header to tell, a last column of missing values looks like a delimiter after each row. */
static bool check_last_column(td_csv_table *t, const census *c)
{
    return t->header || t->picked || c->extent >= t->width ||
           td_fail(t->cx, TD_BAD_FILE,
                   "column %" PRId64 " is empty in every row, so it may be missing values or no "
                   "column at all; give columns= with or without it",
                   t->width - 1);
}

static void leave_out_extras(td_csv_table *t, census *c)
{
    if (c->blanks)
        td_csv_note_skipped(t, "rows", c->blanks, "empty");
    if (c->totals == 1 && c->last_total_row == c->last_row && c->rows > 2) {
        td_csv_note_skipped(t, "row", c->last_row, "total");
        c->rows--;
    }
    if (c->footer.row)
        td_csv_note_skipped(t, "row", c->footer.row, "footer");
}

td_tensor *td_csv_read_data(td_csv_table *t, td_dtype dtype, bool as_vector)
{
    census c = {0};
    td_csv_cursor cursor = t->data;
    while (td_csv_has_row(&cursor) && count_row(t, &cursor, &c))
        ;
    if (td_failed(t->cx) || !settle_decimal(t, &c) || !check_last_column(t, &c))
        return NULL;
    leave_out_extras(t, &c);
    td_tensor *tensor =
        td_tensor_new(t->cx, dtype, &(td_shape){as_vector ? 1 : 2, {c.rows, t->chosen}}, NULL);
    size_t row_bytes = (size_t)t->chosen * td_dtype_size(dtype);
    cursor = t->data;
    for (size_t row = 0; tensor && row < (size_t)c.rows; row++) {
        if (!read_row(t, &cursor, dtype, (char *)tensor->data + row * row_bytes)) {
            td_tensor_unref(tensor);
            return NULL;
        }
    }
    return tensor;
}
