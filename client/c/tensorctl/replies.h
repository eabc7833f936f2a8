/* Showing the daemon's replies to people, or as JSON. */
#ifndef TD_CLIENT_C_TENSORCTL_REPLIES_H
#define TD_CLIENT_C_TENSORCTL_REPLIES_H

#include "client/c/lib/lookup.h"
#include "client/c/tensorctl/terminal.h"

/* Absent if the reply is NULL, or has none. It ends with the reply. */
td_json json_of_reply(invocation *in, const tdc_reply *reply);
/* A value as JSON again, on one line. */
const char *json_text(invocation *in, td_json value);
/* "" if it is absent or null, and a list's items with commas between. */
const char *text_of(invocation *in, td_json value);

/* These look at a member. */
const char *text_at(invocation *in, td_json object, const char *key);
double number_at(td_json object, const char *key);
td_json_list items_at(td_json object, const char *key);
bool has(td_json object, const char *key);

/* "float32[2,3]", of anything with a dtype and a shape. */
const char *type_text(invocation *in, td_json tensor);
/* Prints a line on standard output, made harmless. */
void print_line(const char *format, ...) TD_PRINTF(1);

typedef void describer(invocation *in, td_json root);

/* These take the outcome of a request, NULL included, and free it. With --json they print it as it
 * came. A confirmation is what --quiet leaves out. */
status present(invocation *in, tdc_reply *reply, describer *describe);
status confirm(invocation *in, tdc_reply *reply, describer *describe);

/* What was stored: one description, or several under "tensors". */
describer describe_stored;
/* Prints the results of a call, and does not free them. */
void print_results(invocation *in, const tdc_reply *reply);

/* Lists tensors or graphs under the operand's prefix. `add_row` gets each entry. */
typedef struct listing {
    const char *key; /* "tensors" or "graphs" */
    bool (*list)(tdc_client *client, const char *prefix, tdc_visit *visit, void *arg);
    void (*add_row)(table *t, td_json entry);
    table rows; /* with its headings */
    size_t count;
} listing;

status print_listing(listing *l, const char *if_empty);

/* Deletes each operand at that path, going on past failures. */
status remove_each(invocation *in, const char *path);

#endif
