/* JSON's punctuation, strings and scalars. */
#include "proto/json/write.h"

#include <string.h>

#include "core/base/arith.h"
#include "proto/text/number.h"
#include "proto/text/unicode.h"

static bool ends_value(char last)
{
    return last == '"' || last == '}' || last == ']' || (last >= '0' && last <= '9') ||
           last == 'e' || last == 'l';
}

char *td_put_room(td_buffer *out, size_t size)
{
    char *room = td_buffer_room(out, td_size_add(size, 1));
    if (room && out->size && ends_value(room[-1])) {
        *room++ = ',';
        out->size++;
    }
    return room;
}

void td_put_verbatim(td_buffer *out, const char *json, size_t size)
{
    char *room = size ? td_put_room(out, size) : NULL;
    if (room) {
        memcpy(room, json, size);
        out->size += size;
    }
}

void td_put_open(td_buffer *out, char bracket)
{
    td_put_verbatim(out, &bracket, 1);
}

void td_put_close(td_buffer *out, char bracket)
{
    td_buffer_add(out, &bracket, 1);
}

static char *put_escape(char *to, unsigned char c)
{
    static const char special[] = "\"\\\n\r\t", names[] = "\"\\nrt", hex[] = "0123456789abcdef";
    const char *found = strchr(special, c);
    *to++ = '\\';
    if (found) {
        *to++ = names[found - special];
        return to;
    }
    to = mempcpy(to, "u00", 3);
    *to++ = hex[c >> 4];
    *to++ = hex[c & 15];
    return to;
}

/* Leaves room for one more byte, and returns where that goes. */
static char *put_string(td_buffer *out, const char *text)
{
    const size_t longest_escape = 6;
    const char *end = text + strlen(text);
    char *to = td_put_room(out, (size_t)(end - text) * longest_escape + 3);
    if (!to)
        return NULL;
    *to++ = '"';
    while (text < end) {
        unsigned char c = (unsigned char)*text;
        int length = c < 0x80 ? 1 : td_utf8_length(text, end);
        if (c < ' ' || c == '"' || c == '\\')
            to = put_escape(to, c);
        else if (length == 1)
            *to++ = (char)c;
        else
            to = length ? mempcpy(to, text, (size_t)length) : mempcpy(to, "\xef\xbf\xbd", 3);
        text += length ? length : 1;
    }
    *to++ = '"';
    out->size = (size_t)(to - out->data);
    return to;
}

void td_put_key(td_buffer *out, const char *key)
{
    char *after = put_string(out, key);
    if (after) {
        *after = ':';
        out->size++;
    }
}

void td_put_text(td_buffer *out, const char *text)
{
    if (text)
        put_string(out, text);
    else
        td_put_verbatim(out, "null", strlen("null"));
}

static void put_element(td_buffer *out, td_dtype dtype, const void *element)
{
    char *room = td_put_room(out, TD_NUMBER_ROOM);
    if (room)
        out->size += (size_t)(td_number_printer(dtype)(room, dtype, element) - room);
}

void td_put_integer(td_buffer *out, int64_t value)
{
    put_element(out, TD_INT64, &value);
}

void td_put_real(td_buffer *out, double value)
{
    put_element(out, TD_FLOAT64, &value);
}

void td_put_bool(td_buffer *out, bool value)
{
    put_element(out, TD_BOOL, &(uint8_t){value});
}

void td_put_names(td_buffer *out, td_names names)
{
    td_put_open(out, '[');
    for (size_t i = 0; i < names.count; i++)
        td_put_text(out, names.items[i]);
    td_put_close(out, ']');
}

void td_put_shape(td_buffer *out, const td_shape *shape)
{
    td_put_open(out, '[');
    for (int axis = 0; axis < shape->rank; axis++)
        td_put_integer(out, shape->dims[axis]);
    td_put_close(out, ']');
}
