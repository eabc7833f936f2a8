/* Telling title, header and data apart. Only rows above a header, or rows with no numbers, are ever
 * left out: any other doubtful row is data, where a bad cell gets its error. */
#include <inttypes.h>
#include <string.h>

#include "core/base/arith.h"
#include "proto/csv/table.h"

enum {
    EARLIEST_YEAR = 1800,
    LATEST_YEAR = 2200
};

static const td_csv_row *sample_end(const td_csv_table *t)
{
    return t->sample.items + t->sample.count;
}

static td_csv_cell first_cell(const td_csv_row *row)
{
    td_csv_cursor cursor = row->start;
    return td_csv_next(&cursor);
}

static bool is_comment(const td_csv_row *row)
{
    td_text text = first_cell(row).text;
    size_t size = td_text_size(text);
    return size && *text.at == '#' && (size > 1 ? text.at[1] == ' ' : row->start.delimiter == ' ');
}

/* A row that shows which columns hold numbers: the first of those with the most, or NULL. */
static const td_csv_row *find_model(const td_csv_table *t)
{
    const td_csv_row *model = NULL;
    for (const td_csv_row *row = t->sample.items; row < sample_end(t); row++)
        if (row->values > (model ? model->values : 0) && !is_comment(row))
            model = row;
    return model;
}

/* Whether the row has text where the model has a number. */
static bool clashes(const td_csv_row *row, const td_csv_row *model)
{
    td_csv_cursor ours = row->start, theirs = model->start;
    do {
        td_csv_kind own = td_csv_kind_of(td_csv_next(&ours).text);
        td_csv_kind wanted = td_csv_kind_of(td_csv_next(&theirs).text);
        if (own == TD_CSV_TEXT && (wanted == TD_CSV_NUMBER || wanted == TD_CSV_MISSING))
            return true;
    } while (ours.in_row && theirs.in_row);
    return false;
}

static bool is_like(const td_csv_row *row, const td_csv_row *model)
{
    return row->values && row->cells >= model->extent && !is_comment(row) && !clashes(row, model);
}

/* A title is one cell, and a header names several, unless there is only one to name. */
static bool can_be_header(const td_csv_row *row, const td_csv_row *model)
{
    if (is_comment(row) && row->cells != model->cells)
        return false;
    return !row->values && (row->texts > 1 || row->extent >= model->extent) && clashes(row, model);
}

/* The first of a row's numbers if they count up by one, and otherwise -1. */
static int64_t counts_from(const td_csv_row *row)
{
    td_csv_cursor cursor = row->start;
    int64_t first = -1, count = 0, value;
    do {
        td_text text = td_csv_next(&cursor).text;
        if (td_csv_kind_of(text) != TD_CSV_NUMBER)
            continue;
        if (td_csv_contains(text, '.') || !td_csv_read_number(text, '.', TD_INT64, &value) ||
            value < 0 || value > INT32_MAX || (count && value != first + count))
            return -1;
        first = count++ ? first : value;
    } while (cursor.in_row);
    return first;
}

static bool is_all_fractions(const td_csv_row *row)
{
    td_csv_cursor cursor = row->start;
    do {
        td_text text = td_csv_next(&cursor).text;
        if (td_csv_kind_of(text) == TD_CSV_NUMBER && !td_csv_contains(text, '.') &&
            !td_csv_contains(text, ','))
            return false;
    } while (cursor.in_row);
    return row->numbers > 0;
}

/* pandas names columns 0, 1, 2 unless told otherwise, and people name them by year. */
static bool detect_numbered_header(td_csv_table *t)
{
    const td_csv_row *row = t->first;
    if (row + 1 == sample_end(t))
        return true;
    int64_t from = counts_from(row);
    bool years = from >= EARLIEST_YEAR && from <= LATEST_YEAR;
    if (from != 0 && !years)
        return true;
    if (!td_text_size(first_cell(row).text) && td_text_size(first_cell(row + 1).text) &&
        row->numbers + 1 == row->cells) {
        t->header = t->first++;
        return true;
    }
    return row->numbers < 2 || !((years && row->texts) || is_all_fractions(row + 1)) ||
           td_fail(t->cx, TD_BAD_FILE,
                   "row %" PRId64 " counts up from %" PRId64
                   ", so it may be names or data; give header=true or header=false",
                   row->start.row + 1, from);
}

/* A header may have a row of groups above it, or a row of units below. The fullest is the one. */
static const td_csv_row *fullest_header(const td_csv_table *t, const td_csv_row *lowest)
{
    const td_csv_row *best = lowest;
    for (const td_csv_row *row = lowest; row > t->sample.items; row--) {
        const td_csv_row *above = row - 1;
        if (above->start.row + 1 != row->start.row || above->values || above->texts < 2 ||
            is_comment(above) || above->cells != lowest->cells)
            break;
        best = above->texts >= best->texts ? above : best;
    }
    return best;
}

/* With no row of plain names, `t->first` may be a header that has numbers in it. */
static bool place_doubtful_header(td_csv_table *t, const td_csv_row *model)
{
    const td_csv_row *row = t->first;
    if (t->has_header == TD_CSV_YES)
        t->header = t->first++;
    if (t->has_header != TD_CSV_DETECT)
        return true;
    if (!model || !clashes(row, model))
        return detect_numbered_header(t);
    return td_fail(t->cx, TD_BAD_FILE,
                   "row %" PRId64 " has numbers, but also text in a column of numbers; give "
                   "header=true if it is the header, skip=%" PRId64
                   " if it is a title, or header=false if it is data",
                   row->start.row + 1, row->start.row + 1);
}

/* Whether every cell is like "#DIV/0!", "12%" or "-", rather than like a name. */
static bool is_all_spoilt(const td_csv_row *row)
{
    td_csv_cursor cursor = row->start;
    do {
        td_text text = td_csv_next(&cursor).text;
        if (td_text_size(text) && !strchr("0123456789#$+-.<>?", *text.at))
            return false;
    } while (cursor.in_row);
    return !is_comment(row);
}

/* Spoilt rows right below a header are data. */
static const td_csv_row *above_spoilt_rows(const td_csv_table *t, const td_csv_row *row,
                                           const td_csv_row *model)
{
    while (row > t->sample.items && row[-1].start.row + 1 == row->start.row && is_all_spoilt(row) &&
           !is_comment(row - 1) && can_be_header(row - 1, model))
        row--;
    return row;
}

/* Walks up from the first row that is plainly data, to a header or to the top. */
static bool place_header(td_csv_table *t, const td_csv_row *model)
{
    for (t->first = t->sample.items; t->first < model && !is_like(t->first, model);)
        t->first++;
    for (const td_csv_row *row = t->first; row > t->sample.items;) {
        if (can_be_header(--row, model)) {
            row = above_spoilt_rows(t, row, model);
            t->header = t->has_header == TD_CSV_NO ? NULL : fullest_header(t, row);
            t->first = t->header ? row + 1 : row;
            return true;
        }
        if (row->values && !is_comment(row))
            t->first = row;
    }
    return place_doubtful_header(t, model);
}

/* After `skip=` there is no title. */
static bool place_header_at_top(td_csv_table *t, const td_csv_row *model)
{
    t->first = t->sample.items;
    if (t->first->values || t->has_header == TD_CSV_NO || (model && !clashes(t->first, model)))
        return place_doubtful_header(t, model);
    t->header = t->first++;
    return true;
}

/* Empty cells at the ends of all rows are not a column. */
static void find_width(td_csv_table *t)
{
    int64_t extent = 0;
    for (const td_csv_row *row = t->first; row < sample_end(t); row++)
        extent = td_max(extent, row->extent);
    const td_csv_row *top = t->header ? t->header : t->first;
    t->width = td_max(top->extent, td_min(top->cells, extent));
    if (top->cells > t->width)
        td_csv_note_skipped(t, "column", t->width, "empty");
}

bool td_csv_find_layout(td_csv_table *t)
{
    if (!td_csv_take_sample(t->start, &t->sample))
        return false;
    if (!t->sample.count)
        return td_fail(t->cx, TD_BAD_FILE, "the file is empty%s",
                       t->has_skip ? " after skip=" : "");
    const td_csv_row *model = find_model(t);
    if (!model && t->sample.count == 1 && t->has_header == TD_CSV_DETECT)
        return td_fail(t->cx, TD_BAD_FILE,
                       "the file has no numbers; give header=true if it is a table with no rows");
    if (!(model && !t->has_skip ? place_header(t, model) : place_header_at_top(t, model)))
        return false;
    for (const td_csv_row *row = t->sample.items; row < t->first; row++)
        if (row != t->header)
            td_csv_note_skipped(t, "row", row->start.row + 1,
                                t->header && row > t->header ? "second header" : "title");
    t->data = t->header ? t->first[-1].start : t->first->start;
    if (t->header)
        td_csv_pass_row(&t->data);
    find_width(t);
    return !td_failed(t->cx);
}
