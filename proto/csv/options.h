/* What a query may say about a CSV file. */
#ifndef TD_PROTO_CSV_OPTIONS_H
#define TD_PROTO_CSV_OPTIONS_H

/* Each is the parameter's text, or NULL to leave the matter to detection. */
typedef struct td_csv_options {
    const char *column, *columns, *decimal, *delimiter, *header, *missing, *skip;
} td_csv_options;

#endif
