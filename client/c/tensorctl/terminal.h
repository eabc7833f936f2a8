/* What reaches a terminal: text made harmless, tables, and a line of progress. */
#ifndef TD_CLIENT_C_TENSORCTL_TERMINAL_H
#define TD_CLIENT_C_TENSORCTL_TERMINAL_H

#include "client/c/tensorctl/ctl.h"

/* Writes text from outside on one line. Control characters, and those that reorder text, become
 * escapes such as \u001b, and a byte that is not UTF-8 one such as \xff. */
void show(FILE *out, const char *text);
/* Likewise, but it keeps line ends and tabs. JSON stays JSON. */
void show_lines(FILE *out, const char *text, size_t size);
/* The columns that `show` fills with these bytes. */
int shown_width(const char *text, size_t size);
/* Prints a line of JSON on standard output. */
void print_json(const char *json);

/* "1.5 MiB". */
const char *size_text(invocation *in, double bytes);

enum {
    MOST_COLUMNS = 6
};

/* Start one as {in, columns}, and add its cells row by row, the headings first. */
typedef struct table {
    invocation *in;
    int columns;
    TD_LIST(const char *) cells;
} table;

/* The cells must live until the table is printed. */
void table_add(table *t, const char *const *row);
/* Prints it, or `if_empty` to standard error if it has only headings, and frees it. */
void table_print(table *t, const char *if_empty);

/* For tdc_options.on_progress. Quick work shows nothing. */
void progress_draw(void *arg, const tdc_progress *progress);
/* Must come before any other output. */
void progress_clear(void);

#endif
