/* Writing the document's members and references. */
#include "server/openapi/emit.h"

#include <stdio.h>
#include <string.h>

enum {
    LONGEST_TEXT = 160
};

void emit_open(td_buffer *out, const char *key, char bracket)
{
    td_put_key(out, key);
    td_put_open(out, bracket);
}

void emit_text(td_buffer *out, const char *key, const char *text)
{
    td_put_key(out, key);
    td_put_text(out, text);
}

void emit_textf(td_buffer *out, const char *key, const char *format, ...)
{
    char text[LONGEST_TEXT];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    emit_text(out, key, text);
}

void emit_json(td_buffer *out, const char *json)
{
    td_put_verbatim(out, json, strlen(json));
}

void emit_ref(td_buffer *out, const char *key, const char *format, ...)
{
    char component[LONGEST_TEXT];
    va_list args;
    va_start(args, format);
    vsnprintf(component, sizeof component, format, args);
    va_end(args);
    if (key)
        td_put_key(out, key);
    td_put_open(out, '{');
    emit_textf(out, "$ref", "#/components/%s", component);
    td_put_close(out, '}');
}

void emit_close(td_buffer *out, int count)
{
    while (count--)
        td_put_close(out, '}');
}
