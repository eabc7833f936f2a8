/* What is known of a CSV file, and the stages of reading that find it out, in their order. */
#ifndef TD_PROTO_CSV_TABLE_H
#define TD_PROTO_CSV_TABLE_H

#include "core/base/buffer.h"
#include "proto/csv/cells.h"
#include "proto/format/format.h"

#define TD_CSV_UNUSED (-1) /* a column whose cells are not read */
#define TD_CSV_VOID (-2)   /* one that has no name and must have no cells */

typedef enum td_csv_choice {
    TD_CSV_DETECT,
    TD_CSV_YES,
    TD_CSV_NO
} td_csv_choice;

/* One row in outline. */
typedef struct td_csv_row {
    td_csv_cursor start;
    int64_t cells;
    int64_t extent;          /* the cells up to the last that is not empty */
    int64_t numbers, values; /* values are numbers, labels and words such as NA */
    int64_t texts;
    int64_t number_bytes;
    int64_t dressed;    /* numbers such as 10% or $5 */
    bool dressed_names; /* those count as texts: see td_csv_take_sample */
} td_csv_row;

/* The first rows that are not blank. Detection looks at nothing else, so it takes bounded time. */
typedef TD_LIST(td_csv_row) td_csv_sample;

typedef struct td_csv_column {
    const char *name;     /* NULL if there is no header */
    int64_t place;        /* in a row of the tensor, or TD_CSV_UNUSED or TD_CSV_VOID */
    const char *currency; /* this and the next two are of the cells that have been read */
    bool has_minus, has_parentheses;
} td_csv_column;

typedef struct td_csv_table {
    td_ctx *cx;
    td_arena arena;
    td_buffer notes; /* JSON members, which end in the open list of what was skipped */

    /* From the options, or else detected. */
    td_csv_cursor start; /* after the rows of `skip=`; it has the delimiter */
    char decimal;
    td_csv_choice has_header;
    bool has_skip, missing_is_nan;
    const char *picked; /* the text of `column=` or `columns=`, or NULL */
    td_map labels;      /* from each word of `labels=` to its number */

    /* The layout. */
    td_csv_sample sample;
    const td_csv_row *header; /* NULL if there is none */
    const td_csv_row *first;  /* of the data; the end of the sample if there is none */
    td_csv_cursor data;
    int64_t width;
    bool has_row_names; /* in the first column, which the header, if any, has no cell for */

    td_csv_column *columns; /* `width` of them */
    int64_t chosen;
} td_csv_table;

static inline const td_csv_row *td_csv_sample_end(const td_csv_table *table)
{
    return table->sample.items + table->sample.count;
}

static inline td_csv_cell td_csv_first_cell(const td_csv_row *row)
{
    td_csv_cursor cursor = row->start;
    return td_csv_next(&cursor);
}

/* Replaces the sample with one that starts at `from`. A row such as "10%,50%,90%" is taken for
 * names if it is the only one like that, and numbers follow it. */
bool td_csv_take_sample(td_csv_cursor from, td_csv_sample *sample);

bool td_csv_find_delimiter(td_csv_table *table);
bool td_csv_find_layout(td_csv_table *table);
/* Parts of that, for a row of numbers at the top and for the first column. */
bool td_csv_detect_numbered_header(td_csv_table *table);
bool td_csv_detect_row_names(const td_csv_table *table);
/* Whether the row starts as R writes a row's name: in quotes, before a cell that is not. */
bool td_csv_is_labelled(const td_csv_row *row);
bool td_csv_choose_columns(td_csv_table *table, const td_csv_options *options);
td_tensor *td_csv_read_data(td_csv_table *table, td_dtype dtype, bool as_vector);

/* Adds {key: number, "why": why} to the list of what was skipped. */
void td_csv_note_skipped(td_csv_table *table, const char *key, int64_t number, const char *why);
/* The JSON list of the chosen columns' names, or of their numbers if there is no header. */
void td_csv_put_columns(td_buffer *out, td_csv_table *table);

void td_csv_write(td_payload *payload, const td_contents *contents);

#endif
