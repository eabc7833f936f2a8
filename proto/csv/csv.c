/* CSV as a format: its options, and the stages of reading in their order. */
#include <inttypes.h>
#include <strings.h>

#include "core/base/arith.h"
#include "proto/csv/table.h"
#include "proto/json/write.h"

/* One value of an option. A list of them ends in a NULL word. */
typedef struct meaning {
    const char *word;
    int value;
} meaning;

static const meaning delimiters[] = {{"comma", ','}, {",", ','},     {"semicolon", ';'},
                                     {";", ';'},     {"tab", '\t'},  {"\t", '\t'},
                                     {"\\t", '\t'},  {"bar", '|'},   {"|", '|'},
                                     {" ", ' '},     {"space", ' '}, {"none", TD_CSV_NO_DELIMITER},
                                     {NULL, 0}};
static const meaning decimals[] = {
    {"point", '.'}, {".", '.'}, {"comma", ','}, {",", ','}, {NULL, 0}};
static const meaning truths[] = {
    {"true", TD_CSV_YES}, {"1", TD_CSV_YES}, {"false", TD_CSV_NO}, {"0", TD_CSV_NO}, {NULL, 0}};
static const meaning fillers[] = {{"nan", true}, {NULL, 0}};

/* 0 if the option is not given, or after a failure. */
static int look_up(td_ctx *cx, const char *text, const meaning *meanings, const char *rule)
{
    for (; text && meanings->word; meanings++)
        if (strcasecmp(text, meanings->word) == 0)
            return meanings->value;
    if (text)
        td_report(cx, TD_BAD_REQUEST, "%s, not \"%.64s\"", rule, text);
    return 0;
}

static void read_labels(td_csv_table *t, const char *list)
{
    td_csv_cursor cursor = td_csv_start(t->cx, td_text_whole(list), ',');
    t->start.labels = &t->labels;
    do {
        size_t before = t->labels.count;
        td_csv_cell cell = td_csv_next(&cursor);
        const char *word = td_csv_text(t->cx, &t->arena, cell);
        td_map_entry *entry = word ? td_map_put(t->cx, &t->labels, word) : NULL;
        if (!entry)
            return;
        entry->index = before;
        if (!*word || td_csv_kind_of(cell.text) == TD_CSV_NUMBER || t->labels.count == before)
            td_report(t->cx, TD_BAD_REQUEST,
                      "labels must be words that differ and are not numbers, unlike \"%.64s\"",
                      word);
    } while (cursor.in_row && !td_failed(t->cx));
}

static bool read_options(td_csv_table *t, const td_csv_options *o, size_t *skip)
{
    td_ctx *cx = t->cx;
    t->start.delimiter =
        (char)look_up(cx, o->delimiter, delimiters,
                      "delimiter must be comma, semicolon, tab, bar, space or none");
    t->decimal = (char)look_up(cx, o->decimal, decimals, "decimal must be point or comma");
    t->has_header = (td_csv_choice)look_up(cx, o->header, truths, "header must be true or false");
    t->missing_is_nan = look_up(cx, o->missing, fillers, "missing must be nan");
    t->has_skip = o->skip != NULL;
    t->picked = o->column ? o->column : o->columns;
    if (o->skip && !td_parse_size(o->skip, skip))
        td_report(cx, TD_BAD_REQUEST, "skip must be a number of rows, not \"%.64s\"", o->skip);
    if (o->labels)
        read_labels(t, o->labels);
    if (o->column && o->columns)
        td_report(cx, TD_BAD_REQUEST, "give column or columns, not both");
    return !td_failed(cx);
}

/* Excel heeds a first line such as "sep=;", and does not count it as a row. */
static void read_sep_line(td_csv_cursor *start)
{
    static const char prefix[] = "sep=";
    const size_t length = sizeof prefix - 1;
    td_csv_cursor ahead = td_csv_start(start->cx, (td_text){start->at, start->end}, '\n');
    td_text line = td_csv_next(&ahead).text;
    if (td_text_size(line) < length || td_text_size(line) > length + 1 ||
        line.at + length == start->end || strncasecmp(line.at, prefix, length) != 0)
        return;
    if (!start->delimiter && line.at[length] != '"')
        start->delimiter = line.at[length];
    start->at = ahead.at;
}

/* By lines, since the delimiter is not known yet and a title's quotes need not match. */
static void skip_rows(td_csv_table *t, size_t count)
{
    td_csv_cursor *c = &t->start;
    while ((size_t)c->row < count && c->at < c->end && (++c->row % 4096 || td_proceed(t->cx))) {
        while (c->at < c->end && *c->at != '\n' && *c->at != '\r')
            c->at++;
        c->at += c->at < c->end && *c->at == '\r';
        c->at += c->at < c->end && *c->at == '\n';
    }
    if (count)
        td_csv_note_skipped(t, "rows", c->row, "skip");
}

static bool open_text(td_csv_table *t, const td_body *body, const td_csv_options *options)
{
    td_text text = td_body_text(body);
    if (!td_text_decode(t->cx, &t->arena, &text))
        return false;
    if (td_text_has(text, '\0'))
        return td_fail(t->cx, TD_BAD_FILE,
                       "the file has zero bytes in it: it is not text, or is UTF-16 without a "
                       "byte-order mark; save it as UTF-8");
    text.end -= text.at < text.end && text.end[-1] == '\x1a'; /* DOS's end of file */
    t->start = td_csv_start(t->cx, text, 0);
    size_t skip = 0;
    if (!read_options(t, options, &skip))
        return false;
    read_sep_line(&t->start);
    skip_rows(t, skip);
    return !td_failed(t->cx);
}

void td_csv_note_skipped(td_csv_table *t, const char *key, int64_t number, const char *why)
{
    td_put_open(&t->notes, '{');
    td_put_key(&t->notes, key);
    td_put_integer(&t->notes, number);
    td_put_key(&t->notes, "why");
    td_put_text(&t->notes, why);
    td_put_close(&t->notes, '}');
}

static void write_notes(td_csv_table *t, td_bundle *out)
{
    td_put_close(&t->notes, ']');
    td_put_key(&t->notes, "columns");
    td_csv_put_columns(&t->notes, t);
    if (!td_failed(t->cx))
        out->notes = td_arena_text(t->cx, &out->arena, t->notes.data, t->notes.size);
}

/* ---- A body of one line, which may be a file that has lost its line ends ---- */

/* Where two rows meet, their cells run together into one. So it is safe if no cell but the outer
 * two has room for two numbers, and no row can start or end with an empty cell or a blank. */
static bool may_be_several_rows(const td_csv_table *t)
{
    td_csv_cursor cursor = t->start;
    bool first = true, doubtful = t->missing_is_nan || cursor.delimiter == ' ';
    do {
        size_t size = td_text_size(td_csv_next(&cursor).text);
        doubtful |= !size || (size > 1 && first != cursor.in_row);
        first = false;
    } while (cursor.in_row);
    return doubtful;
}

static bool check_one_line(const td_csv_table *t, const td_hint *hint)
{
    if (!hint->may_have_lost_line_ends || hint->has_shape || !may_be_several_rows(t))
        return true;
    return td_fail(t->cx, TD_BAD_FILE,
                   "it may be several rows run together; if it is one row, end it with a newline, "
                   "or give shape=%s%" PRId64,
                   hint->csv.column ? "" : "1,", t->chosen);
}

static bool read_csv(td_ctx *cx, td_body *body, td_arity arity, const td_hint *hint, td_bundle *out)
{
    (void)arity;
    td_csv_table t = {.cx = cx, .notes.cx = cx};
    td_put_key(&t.notes, "skipped");
    td_put_open(&t.notes, '[');
    if (open_text(&t, body, &hint->csv) && (t.start.delimiter || td_csv_find_delimiter(&t)) &&
        td_csv_find_layout(&t) && td_csv_choose_columns(&t, &hint->csv) &&
        check_one_line(&t, hint)) {
        td_tensor *tensor = td_csv_read_data(&t, hint->has_dtype ? hint->dtype : TD_FLOAT64,
                                             hint->csv.column != NULL);
        if (tensor && td_bundle_add(cx, out, (td_entry){.tensor = tensor}))
            write_notes(&t, out);
    }
    td_free(t.notes.data);
    td_free(t.sample.items);
    td_map_fini(&t.labels);
    td_arena_fini(&t.arena);
    if (td_code_status(cx->error.code) == td_code_status(TD_BAD_FILE) && t.sample.count &&
        hint->may_have_lost_line_ends)
        td_error_prefix(cx, TD_LOST_LINE_ENDS);
    td_error_prefix(cx, "csv: ");
    return !td_failed(cx);
}

const td_format td_format_csv = {
    .name = "csv",
    .media_type = "text/csv",
    .nanoseconds_per_element = 50,
    .read = read_csv,
    .write = td_csv_write,
};
