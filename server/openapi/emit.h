/* Shorthands for the JSON that an OpenAPI document is made of. */
#ifndef SERVER_OPENAPI_EMIT_H
#define SERVER_OPENAPI_EMIT_H

#include "proto/json/write.h"

void emit_open(td_buffer *out, const char *key, char bracket);
void emit_text(td_buffer *out, const char *key, const char *text);
void emit_textf(td_buffer *out, const char *key, const char *format, ...) TD_PRINTF(3);
/* Values or members that are JSON already. */
void emit_json(td_buffer *out, const char *json);
/* A reference to a component such as "schemas/Name". `key` is NULL in a list. */
void emit_ref(td_buffer *out, const char *key, const char *format, ...) TD_PRINTF(3);
/* Closes as many objects. */
void emit_close(td_buffer *out, int count);

#endif
