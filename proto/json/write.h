/* Writing JSON into a buffer. Whatever bytes go in, strict JSON in valid UTF-8 comes out.
 *
 * Commas need no thought: each function puts one first if the buffer ends in a value. Failures stay
 * in the buffer's context. */
#ifndef TD_PROTO_JSON_WRITE_H
#define TD_PROTO_JSON_WRITE_H

#include "core/base/buffer.h"

/* Room for a value of up to `size` bytes, after any comma. The caller adds to the buffer's size. */
char *td_put_room(td_buffer *out, size_t size);

/* `bracket` is one of { [ and then one of } ]. */
void td_put_open(td_buffer *out, char bracket);
void td_put_close(td_buffer *out, char bracket);
void td_put_key(td_buffer *out, const char *key);

/* NULL is null. A byte that is not UTF-8 becomes U+FFFD. */
void td_put_text(td_buffer *out, const char *text);
void td_put_integer(td_buffer *out, int64_t value);
/* Non-finite values are the strings "NaN", "Infinity" and "-Infinity". */
void td_put_real(td_buffer *out, double value);
void td_put_bool(td_buffer *out, bool value);
void td_put_names(td_buffer *out, td_names names);
void td_put_shape(td_buffer *out, const td_shape *shape);
/* A value, or some members of an object, that are strict JSON already. */
void td_put_verbatim(td_buffer *out, const char *json, size_t size);

#endif
