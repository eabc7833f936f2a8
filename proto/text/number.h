/* Single elements of any dtype, to and from their text in JSON. */
#ifndef TD_PROTO_TEXT_NUMBER_H
#define TD_PROTO_TEXT_NUMBER_H

#include "core/tensor/dtype.h"

/* The end of the number at `at`, in JSON's grammar or as a word such as NaN; or NULL. */
const char *td_number_skip(const char *at, const char *end);

/* Reads such a number, bare or in quotes, with a single rounding. Returns its end, or NULL if it is
 * not a number or the dtype cannot hold it. */
typedef const char *td_number_read_fn(const char *at, const char *end, td_dtype dtype, void *to);
td_number_read_fn *td_number_reader(td_dtype dtype);

/* A printer may scribble on this many bytes, whatever the length of its text. */
#define TD_NUMBER_ROOM 48

/* Prints the shortest text that reads back to the same element, and returns its end. A float always
 * has a point or an exponent, and one that is not finite is a quoted word. */
typedef char *td_number_print_fn(char *to, td_dtype dtype, const void *from);
td_number_print_fn *td_number_printer(td_dtype dtype);
/* Prints `count` consecutive elements, with a comma after each, and returns the end. */
char *td_number_print_run(char *to, td_dtype dtype, const void *from, int64_t count);
/* The length of the longest such text. */
size_t td_number_width(td_dtype dtype);

#endif
