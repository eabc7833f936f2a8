/* Growable bytes. Once an append fails the rest do nothing, so a writer checks only at its end. */
#ifndef TD_BASE_BUFFER_H
#define TD_BASE_BUFFER_H

#include "core/base/heap.h"

/* Start one as {.cx = cx}, and end it with td_free(buffer.data). */
typedef struct td_buffer {
    td_ctx *cx;
    char *data; /* not terminated */
    size_t size, capacity;
} td_buffer;

/* Room for `size` more bytes, or NULL if the context has failed. The caller adds to `size`. */
char *td_buffer_room(td_buffer *buffer, size_t size);
void td_buffer_add(td_buffer *buffer, const void *bytes, size_t size);
void td_buffer_text(td_buffer *buffer, const char *text);
void td_buffer_printf(td_buffer *buffer, const char *format, ...) TD_PRINTF(2);

#endif
