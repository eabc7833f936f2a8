/* C++'s exact, locale-free conversions between floats and decimal text. */
#ifndef TD_PROTO_TEXT_CHARCONV_H
#define TD_PROTO_TEXT_CHARCONV_H

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The text is one well-formed number. False if it is out of range, on either side. */
bool td_from_chars_float(const char *text, const char *end, float *value);
bool td_from_chars_double(const char *text, const char *end, double *value);

/* The fewest digits that read back to the finite `value`. Returns the end of the text. */
char *td_to_chars_double(char *text, char *end, double value, bool scientific);

#ifdef __cplusplus
}
#endif

#endif
