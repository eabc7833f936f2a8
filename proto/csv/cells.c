/* Splitting text into cells after RFC 4180, with any line ends and with blanks around quotes. */
#include "proto/csv/cells.h"

#include <string.h>

enum {
    BYTES_BETWEEN_CHECKS = 64 << 10
};

td_csv_cursor td_csv_start(td_ctx *cx, td_text text, char delimiter)
{
    return (td_csv_cursor){cx, text.at, text.end, text.at, .delimiter = delimiter};
}

bool td_csv_has_row(const td_csv_cursor *cursor)
{
    return cursor->at < cursor->end && !td_failed(cursor->cx);
}

static bool is_blank(char byte)
{
    return byte == ' ' || byte == '\t';
}

static bool is_line_end(char byte)
{
    return byte == '\n' || byte == '\r';
}

static const char *pass_blanks(const td_csv_cursor *c, const char *at)
{
    while (at < c->end && is_blank(*at) && (*at != '\t' || c->delimiter != '\t'))
        at++;
    return at;
}

static const char *find_cell_end(const td_csv_cursor *c, const char *at)
{
    char delimiter = c->delimiter, other = delimiter == ' ' ? '\t' : '\n';
    while (at < c->end && *at != delimiter && *at != other && !is_line_end(*at))
        at++;
    return at;
}

static const char *find_closing_quote(const char *at, const char *end)
{
    while ((at = memchr(at, '"', (size_t)(end - at))) && at + 1 < end && at[1] == '"')
        at += 2;
    return at;
}

static bool is_no_break_space(const char *at)
{
    return at[0] == '\xc2' && at[1] == '\xa0';
}

static td_text trim(const char *at, const char *end)
{
    while (at < end && (is_blank(*at) || (end - at > 1 && is_no_break_space(at))))
        at += is_blank(*at) ? 1 : 2;
    while (at < end && (is_blank(end[-1]) || (end - at > 1 && is_no_break_space(end - 2))))
        end -= is_blank(end[-1]) ? 1 : 2;
    return (td_text){at, end};
}

static void pass_separator(td_csv_cursor *c, const char *at)
{
    const char *next = c->delimiter == ' ' ? pass_blanks(c, at) : at;
    c->in_row = next < c->end && !is_line_end(*next);
    if (next < c->end && (next == at || !c->in_row))
        next += *next == '\r' && next + 1 < c->end && next[1] == '\n' ? 2 : 1;
    c->at = next;
    if (c->at - c->checked > BYTES_BETWEEN_CHECKS)
        c->checked = c->at = td_proceed(c->cx) ? c->at : c->end;
}

td_csv_cell td_csv_next(td_csv_cursor *c)
{
    c->row += !c->in_row;
    const char *at = pass_blanks(c, c->at), *close = NULL;
    bool opens = at < c->end && *at == '"';
    if (opens)
        close = find_closing_quote(at + 1, c->end);
    const char *end = opens && !close ? c->end : find_cell_end(c, close ? close + 1 : at);
    td_csv_cell cell = {trim(at, end), .unclosed = opens && !close};
    if (close && cell.text.end == close + 1)
        cell = (td_csv_cell){trim(at + 1, close), .quoted = true};
    pass_separator(c, end);
    return cell;
}

void td_csv_pass_row(td_csv_cursor *cursor)
{
    do
        td_csv_next(cursor);
    while (cursor->in_row);
}

bool td_csv_is_comment(td_text first, char delimiter)
{
    size_t size = td_text_size(first);
    return size && *first.at == '#' && (size > 1 ? first.at[1] == ' ' : delimiter == ' ');
}

char *td_csv_text(td_ctx *cx, td_arena *arena, td_csv_cell cell)
{
    char *start = td_arena_alloc(cx, arena, td_text_size(cell.text) + 1, 3), *to = start;
    for (const char *at = cell.text.at; start && at < cell.text.end;) {
        int length = td_utf8_length(at, cell.text.end);
        if (length) {
            to = mempcpy(to, at, (size_t)length);
            at += cell.quoted && *at == '"' ? 2 : length;
        } else {
            to = td_put_windows_1252(to, (unsigned char)*at++);
        }
    }
    return start;
}

const td_map_entry *td_csv_find_label(const td_csv_cursor *cursor, td_csv_cell cell)
{
    td_arena scratch = {0};
    const char *word = cursor->labels ? td_csv_text(cursor->cx, &scratch, cell) : NULL;
    const td_map_entry *label = word ? td_map_find(cursor->labels, word) : NULL;
    td_arena_fini(&scratch);
    return label;
}

td_csv_kind td_csv_kind_at(const td_csv_cursor *cursor, td_csv_cell cell)
{
    td_csv_kind kind = td_csv_kind_of(cell.text);
    return kind == TD_CSV_TEXT && td_csv_find_label(cursor, cell) ? TD_CSV_LABEL : kind;
}
