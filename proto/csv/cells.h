/* The cells of a CSV file, and the numbers in them. */
#ifndef TD_PROTO_CSV_CELLS_H
#define TD_PROTO_CSV_CELLS_H

#include "core/base/map.h"
#include "proto/text/number.h"
#include "proto/text/unicode.h"

/* The delimiter of a file with one column. */
#define TD_CSV_NO_DELIMITER '\n'

/* A place in a file. A copy can look ahead. */
typedef struct td_csv_cursor {
    td_ctx *cx;
    const char *at, *end;
    const char *checked;  /* where it last asked whether to stop */
    int64_t row;          /* of the last cell, from 1, as a spreadsheet counts them */
    char delimiter;       /* a space stands for any run of blanks */
    bool in_row;          /* the last cell was not the last of its row */
    const td_map *labels; /* optional; from a word to the number that it stands for */
} td_csv_cursor;

typedef struct td_csv_cell {
    td_text text; /* without the quotes and the blanks around it; inner quotes are still doubled */
    bool quoted;
    bool unclosed; /* its quote runs to the end of the file */
} td_csv_cell;

td_csv_cursor td_csv_start(td_ctx *cx, td_text text, char delimiter);
/* Between rows: whether there is another. */
bool td_csv_has_row(const td_csv_cursor *cursor);
/* Once the work must stop, the context fails and the file seems to end. */
td_csv_cell td_csv_next(td_csv_cursor *cursor);
void td_csv_pass_row(td_csv_cursor *cursor);

/* Whether a row with this first cell starts with "# ". */
bool td_csv_is_comment(td_text first, char delimiter);

/* The cell as terminated UTF-8. Bytes that are not are taken as Windows-1252. */
char *td_csv_text(td_ctx *cx, td_arena *arena, td_csv_cell cell);

typedef enum td_csv_kind {
    TD_CSV_EMPTY,
    TD_CSV_MISSING, /* such as NA */
    TD_CSV_NUMBER,  /* with either decimal mark */
    TD_CSV_LABEL,
    TD_CSV_TEXT
} td_csv_kind;

/* Only the second knows labels. */
td_csv_kind td_csv_kind_of(td_text text);
td_csv_kind td_csv_kind_at(const td_csv_cursor *cursor, td_csv_cell cell);
const td_map_entry *td_csv_find_label(const td_csv_cursor *cursor, td_csv_cell cell);
/* `decimal` is '.' or ','. The other mark, a space or an apostrophe may group thousands. */
bool td_csv_is_number(td_text text, char decimal);

/* How a spreadsheet's format has dressed a number. Zeroed is not at all, or no number. */
typedef struct td_csv_dress {
    const char *currency; /* its sign in UTF-8, at one address however it was encoded */
    bool percent, parentheses;
    bool minus; /* in any spelling and place; by itself it is no dress */
} td_csv_dress;

td_csv_dress td_csv_dress_of(td_text text);
bool td_csv_is_dressed(td_text text);
/* What a cell that is no number seems to be, as "it looks like a date"; or NULL. */
const char *td_csv_diagnose(td_text text);

/* False if it is not a number, or the dtype cannot hold it. */
bool td_csv_read_number(td_text text, char decimal, td_dtype dtype, void *to);

#endif
