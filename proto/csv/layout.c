/* Telling title, header and data apart. Only rows above a header, or rows with no numbers, are ever
 * left out: any other doubtful row is data, where a bad cell gets its error. */
#include <inttypes.h>
#include <string.h>

#include "core/base/arith.h"
#include "proto/csv/table.h"

static bool is_comment(const td_csv_row *row)
{
    return td_csv_is_comment(td_csv_first_cell(row).text, row->start.delimiter);
}

/* A row that shows which columns hold numbers: the first of those with the most, or NULL. */
static const td_csv_row *find_model(const td_csv_table *t)
{
    const td_csv_row *model = NULL;
    for (const td_csv_row *row = t->sample.items; row < td_csv_sample_end(t); row++)
        if (row->values > (model ? model->values : 0) && !is_comment(row))
            model = row;
    return model;
}

static td_csv_kind kind_in(const td_csv_row *row, td_csv_cell cell)
{
    return row->dressed_names && td_csv_is_dressed(cell.text) ? TD_CSV_TEXT
                                                              : td_csv_kind_at(&row->start, cell);
}

/* Whether the row has text where the model has a number. */
static bool clashes(const td_csv_row *row, const td_csv_row *model)
{
    td_csv_cursor ours = row->start, theirs = model->start;
    do {
        td_csv_kind own = kind_in(row, td_csv_next(&ours));
        td_csv_kind wanted = kind_in(model, td_csv_next(&theirs));
        if (own == TD_CSV_TEXT && wanted != TD_CSV_TEXT && wanted != TD_CSV_EMPTY)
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
    if (row->texts && row->cells == 1 && model->cells == 2 && td_csv_is_labelled(model))
        return td_csv_first_cell(row).quoted;
    return !row->values && (row->texts > 1 || row->extent >= model->extent) && clashes(row, model);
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
        return td_csv_detect_numbered_header(t);
    return td_fail(t->cx, TD_BAD_FILE,
                   "row %" PRId64 " has numbers, but also text in a column of numbers; give "
                   "header=true if it is the header, skip=%" PRId64
                   " if it is a title, or header=false if it is data",
                   row->start.row + 1, row->start.row + 1);
}

/* Whether every cell is like "#DIV/0!", "12%" or "-", rather than like a name, a unit, or the "(1)"
 * with which official tables start to number their columns. */
static bool is_all_spoilt(const td_csv_row *row)
{
    td_csv_cursor cursor = row->start;
    bool first = true;
    do {
        td_text text = td_csv_next(&cursor).text;
        if (td_text_is(text, "$") || (first && td_text_is(text, "(1)")) ||
            (td_text_size(text) && !strchr("0123456789#$+-.<>?", *text.at) &&
             !td_csv_is_dressed(text)))
            return false;
        first &= !td_text_size(text);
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

static bool is_picked(const td_csv_table *t, const td_csv_row *row)
{
    return t->picked && td_text_is_any_case(td_csv_first_cell(row).text, t->picked);
}

/* In one column, a title right above a header looks just like a header right above a bad cell. */
static bool check_lone_header(td_csv_table *t, const td_csv_row *model)
{
    const td_csv_row *row = t->header;
    if (!row || row == t->sample.items || model->extent > 1 || is_picked(t, row))
        return true;
    const td_csv_row *above = row - 1;
    if (above->start.row + 1 != row->start.row || is_comment(above) || is_comment(row))
        return true;
    return td_fail(t->cx, TD_BAD_FILE,
                   "row %" PRId64
                   " is a header under a title, or a cell that is not a number; give "
                   "skip=%" PRId64 " if it is the header",
                   row->start.row + 1, row->start.row);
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
            return check_lone_header(t, model);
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

/* Empty cells at the ends of all rows are not a column, unless they may be missing values. */
static void find_width(td_csv_table *t)
{
    const td_csv_row *top = t->header ? t->header : t->first;
    int64_t extent = 0, fewest = top->cells;
    for (const td_csv_row *row = t->first; row < td_csv_sample_end(t); row++) {
        extent = td_max(extent, row->extent);
        fewest = td_min(fewest, row->cells);
    }
    if (!t->header && t->missing_is_nan)
        extent = td_max(extent, fewest);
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
    t->has_row_names = td_csv_detect_row_names(t);
    t->width += t->header && t->has_row_names;
    return !td_failed(t->cx);
}
