/* Numbers that are names. pandas and R number the columns and rows that have no other name, and
 * people name columns by year. */
#include <inttypes.h>

#include "proto/csv/table.h"

enum {
    EARLIEST_YEAR = 1800,
    LATEST_YEAR = 2200
};

/* The first of a row's numbers if they count up by one, and otherwise -1. */
static int64_t counts_from(const td_csv_row *row)
{
    td_csv_cursor cursor = row->start;
    int64_t first = -1, count = 0, value;
    do {
        td_text text = td_csv_next(&cursor).text;
        if (td_csv_kind_of(text) != TD_CSV_NUMBER)
            continue;
        if (td_text_has(text, '.') || !td_csv_read_number(text, '.', TD_INT64, &value) ||
            value < 0 || value > INT32_MAX || (count && value != first + count))
            return -1;
        first = count++ ? first : value;
    } while (cursor.in_row);
    return first;
}

/* Whether the first cells of two rows or more, from `row` on, count up by one from 0 or 1. */
static bool rows_are_numbered(const td_csv_table *t, const td_csv_row *row)
{
    int64_t first = 0, count = 0, value;
    for (; row < td_csv_sample_end(t); row++) {
        td_text text = td_csv_first_cell(row).text;
        if (td_text_has(text, '.') || !td_csv_read_number(text, '.', TD_INT64, &value))
            return false;
        first = count ? first : value == 1;
        if (value != first + count++)
            return false;
    }
    return count > 1;
}

static int64_t count_fractions(const td_csv_row *row)
{
    td_csv_cursor cursor = row->start;
    int64_t count = 0;
    do {
        td_text text = td_csv_next(&cursor).text;
        count += td_csv_kind_of(text) == TD_CSV_NUMBER &&
                 (td_text_has(text, '.') || td_text_has(text, ','));
    } while (cursor.in_row);
    return count;
}

/* For a row that counts up. The shorter it is, the less like it the data must be to raise doubt. */
static bool stands_apart(const td_csv_table *t, const td_csv_row *row)
{
    const td_csv_row *next = row + 1, *end = td_csv_sample_end(t);
    if (row->numbers >= 5)
        return counts_from(next) < 0;
    if (row->numbers >= 3)
        return count_fractions(next) > 0;
    if (row->numbers == 2)
        return next->numbers && count_fractions(next) == next->numbers;
    while (next < end && count_fractions(next))
        next++;
    return row->cells == 1 && next == end && end - row > 3;
}

static bool doubt(td_csv_table *t, const char *sign, const char *advice)
{
    return td_fail(t->cx, TD_BAD_FILE,
                   "row %" PRId64
                   " %s, so it may be names or data; give header=true or header=false%s",
                   t->first->start.row + 1, sign, advice);
}

bool td_csv_detect_numbered_header(td_csv_table *t)
{
    const td_csv_row *row = t->first;
    if (row + 1 == td_csv_sample_end(t))
        return true;
    int64_t from = counts_from(row);
    bool years = from >= EARLIEST_YEAR && from <= LATEST_YEAR;
    if (!td_text_size(td_csv_first_cell(row).text) &&
        td_text_size(td_csv_first_cell(row + 1).text) && row->numbers + 1 == row->cells) {
        bool numbered = rows_are_numbered(t, row + 1);
        /* One number like a year, beside numbers, may well be data after a missing value. */
        years &= row->numbers > 1 || numbered || row[1].texts;
        if (from == 0 || years || (numbered && !t->missing_is_nan))
            t->header = t->first++;
        else if (numbered || !t->missing_is_nan)
            return doubt(t, "starts with an empty cell", " and missing=nan");
        return true;
    }
    if (years && row->numbers > 1 && (row->texts || stands_apart(t, row)))
        return doubt(t, "counts up in years", "");
    return from != 0 || !stands_apart(t, row) || doubt(t, "counts up from 0", "");
}

bool td_csv_is_labelled(const td_csv_row *row)
{
    td_csv_cursor cursor = row->start;
    return td_csv_next(&cursor).quoted && cursor.in_row && !td_csv_next(&cursor).quoted;
}

/* R's write.table gives the names of rows no cell in the header, and so may pandas. */
bool td_csv_detect_row_names(const td_csv_table *t)
{
    const td_csv_row *end = td_csv_sample_end(t);
    if (t->first == end)
        return false;
    if (!t->header)
        return t->width > 1 && td_csv_is_labelled(t->first) && rows_are_numbered(t, t->first);
    const td_csv_row *full = t->first;
    while (full < end && full->extent <= t->width)
        full++;
    if (full == end || full->extent != t->header->cells + 1 || t->first->cells < full->extent)
        return false;
    td_csv_cell name = td_csv_first_cell(t->first);
    if (name.quoted && td_csv_first_cell(t->header).quoted)
        return true;
    /* A comma in a name or in a number makes a row just as long. */
    if (t->start.delimiter != ',' && td_csv_kind_of(name.text) == TD_CSV_TEXT)
        return t->start.delimiter != ' ' || t->first->texts == 1;
    return rows_are_numbered(t, t->first);
}
