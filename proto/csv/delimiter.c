/* Sampling a file's first rows, and choosing the delimiter that makes the most numbers of them. */
#include "proto/csv/table.h"

enum {
    MOST_ROWS = 200,
    ENOUGH_ROWS = 16, /* once the sample has ENOUGH_BYTES */
    ENOUGH_BYTES = 64 << 10
};

static td_csv_row outline(td_csv_cursor *cursor)
{
    td_csv_row row = {.start = *cursor};
    do {
        td_csv_cell cell = td_csv_next(cursor);
        td_text text = cell.text;
        td_csv_kind kind = td_csv_kind_at(cursor, cell);
        row.cells++;
        row.extent = kind == TD_CSV_EMPTY ? row.extent : row.cells;
        row.numbers += kind == TD_CSV_NUMBER;
        row.values += kind != TD_CSV_TEXT && kind != TD_CSV_EMPTY;
        row.texts += kind == TD_CSV_TEXT;
        row.dressed += kind == TD_CSV_NUMBER && td_csv_is_dressed(text);
        row.number_bytes += kind == TD_CSV_NUMBER ? (int64_t)td_text_size(text) : 0;
    } while (cursor->in_row);
    return row;
}

static void find_dressed_names(td_csv_sample *sample)
{
    td_csv_row *row = NULL, *end = sample->items + sample->count;
    for (td_csv_row *next = sample->items; next < end; next++) {
        if (next->dressed && row)
            return;
        row = next->dressed ? next : row;
    }
    if (!row || row + 1 == end || !row[1].numbers)
        return;
    row->dressed_names = true;
    row->numbers -= row->dressed;
    row->values -= row->dressed;
    row->texts += row->dressed;
}

bool td_csv_take_sample(td_csv_cursor from, td_csv_sample *sample)
{
    const char *start = from.at;
    sample->count = 0;
    while (td_csv_has_row(&from) &&
           sample->count < (from.at - start < ENOUGH_BYTES ? MOST_ROWS : ENOUGH_ROWS)) {
        td_csv_row row = outline(&from);
        if (row.extent && !TD_PUSH(from.cx, sample, row))
            return false;
    }
    if (sample->count)
        find_dressed_names(sample);
    return !td_failed(from.cx);
}

/* How well a delimiter does on the rows that it splits. */
typedef struct score {
    char delimiter;
    int64_t number_bytes, number_rows, rows;
    int64_t first_number_row;
    int64_t text_rows; /* of the number rows, those with a cell of text too */
} score;

static bool sample_with(td_csv_table *t, char delimiter)
{
    t->start.delimiter = delimiter;
    return td_csv_take_sample(t->start, &t->sample);
}

static score try_delimiter(td_csv_table *t, char delimiter)
{
    score s = {.delimiter = delimiter};
    if (!td_text_has((td_text){t->start.at, t->start.end}, delimiter))
        return s;
    sample_with(t, delimiter);
    for (size_t i = 0; i < t->sample.count; i++) {
        const td_csv_row *row = &t->sample.items[i];
        if (row->cells < 2)
            continue;
        if (row->numbers && !s.number_rows++)
            s.first_number_row = row->start.row;
        s.text_rows += row->numbers && row->texts;
        s.number_bytes += row->number_bytes;
        s.rows++;
    }
    return s;
}

static int64_t compare(score a, score b)
{
    return a.number_bytes != b.number_bytes ? a.number_bytes - b.number_bytes : a.rows - b.rows;
}

static td_text line_of(const td_csv_row *row)
{
    td_csv_cursor cursor = row->start;
    return td_csv_next(&cursor).text;
}

/* The sample, read as one column, beside the best way to split it. */
typedef struct column_view {
    int64_t whole;  /* numbers that the delimiter leaves in one piece */
    int64_t split;  /* numbers that it would split, such as 1,5 */
    int64_t others; /* rows that are not numbers, below the first that it finds one in */
    bool named;     /* a single word is right above the numbers */
} column_view;

static column_view view_as_column(td_csv_table *t, score best)
{
    column_view view = {0};
    sample_with(t, TD_CSV_NO_DELIMITER);
    for (size_t i = 0; i < t->sample.count; i++) {
        const td_csv_row *row = &t->sample.items[i];
        if (!row->numbers) {
            view.others += row->texts && row->start.row >= best.first_number_row;
            continue;
        }
        if (i && !view.whole && !view.split)
            view.named = row[-1].texts && row[-1].start.row + 1 == row->start.row &&
                         *line_of(row - 1).at != '#' &&
                         !td_text_has(line_of(row - 1), best.delimiter);
        td_csv_cursor cursor = row->start;
        td_csv_cell cell = td_csv_next(&cursor);
        *(!cell.quoted && td_text_has(cell.text, best.delimiter) ? &view.split : &view.whole) += 1;
    }
    return view;
}

/* "1,5" may be one number or two, and so may "1 500". */
static bool settle(td_csv_table *t, score best)
{
    column_view view = view_as_column(t, best);
    bool is_column = view.whole > best.number_rows && !view.split;
    bool reads_both_ways = view.split && !view.others;
    if (reads_both_ways && best.delimiter == ' ') {
        if (!best.text_rows)
            return td_fail(t->cx, TD_BAD_FILE,
                           "the spaces may part columns or group thousands; give delimiter=space "
                           "or delimiter=none");
        is_column = true; /* as spaces would cut the sign off "5 %" */
    } else if (reads_both_ways && t->decimal != '.') {
        is_column = t->decimal || (view.named && (view.whole || t->has_header == TD_CSV_YES));
        if (!is_column && view.named && t->has_header == TD_CSV_DETECT)
            return td_fail(t->cx, TD_BAD_FILE,
                           "this is one column with decimal commas, or several under a title; give "
                           "decimal=comma or delimiter=comma");
    }
    t->start.delimiter = (char)(is_column ? TD_CSV_NO_DELIMITER : best.delimiter);
    return !td_failed(t->cx);
}

bool td_csv_find_delimiter(td_csv_table *t)
{
    score best = try_delimiter(t, ',');
    bool tied = false;
    for (const char *delimiter = ";\t|"; *delimiter; delimiter++) {
        score next = try_delimiter(t, *delimiter);
        tied = compare(next, best) == 0 || (tied && compare(next, best) < 0);
        best = compare(next, best) > 0 ? next : best;
    }
    if (tied && best.number_bytes)
        return td_fail(t->cx, TD_BAD_FILE, "more than one delimiter fits; give delimiter=");
    if (!best.number_bytes) {
        score spaces = try_delimiter(t, ' ');
        best = spaces.number_bytes ? spaces : best;
    }
    t->start.delimiter = TD_CSV_NO_DELIMITER;
    return best.rows ? settle(t, best) : !td_failed(t->cx);
}
