/* Checking UTF-8, and reading text as editors save it. */
#ifndef TD_PROTO_TEXT_UNICODE_H
#define TD_PROTO_TEXT_UNICODE_H

#include "core/base/arena.h"

/* Not terminated. */
typedef struct td_text {
    const char *at, *end;
} td_text;

static inline td_text td_text_of(const char *data, size_t size)
{
    const char *at = data ? data : "";
    return (td_text){at, at + size};
}

static inline size_t td_text_size(td_text text)
{
    return (size_t)(text.end - text.at);
}

/* The length of the well-formed character at `at`, which is before `end`, or 0. */
int td_utf8_length(const char *at, const char *end);

/* Skips a byte-order mark, and after one of UTF-16's converts the text to UTF-8 in `arena`. */
bool td_text_decode(td_ctx *cx, td_arena *arena, td_text *text);

#endif
