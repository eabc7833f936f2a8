/* The daemon's own readers, asked only for what they will not refuse. */
#include "client/c/lib/lookup.h"

#include <string.h>

#include "proto/text/number.h"

static void forgive(td_ctx *cx)
{
    if (cx->error.code != TD_OUT_OF_MEMORY)
        td_ctx_clear(cx);
}

td_json tdc_parse(td_ctx *cx, td_arena *arena, td_text text)
{
    td_json root = {0};
    if (td_failed(cx) || !td_text_size(text))
        return root;
    const atomic_bool *cancel = cx->cancel;
    cx->cancel = NULL;
    bool parsed = td_json_parse(cx, arena, text, &root) && td_json_check(root);
    cx->cancel = cancel;
    forgive(cx);
    return parsed ? root : (td_json){0};
}

td_json tdc_member(td_json object, const char *key)
{
    for (td_member m = {.of = object}; td_json_next(&m);)
        if (strcmp(m.key, key) == 0)
            return m.value;
    return (td_json){0};
}

td_json_list tdc_items(td_json list)
{
    td_json_list items = {0};
    if (list.kind == TD_JSON_LIST && !td_failed(list.document->cx) && !td_json_items(list, &items))
        forgive(list.document->cx);
    return items;
}

const char *tdc_text(td_json value)
{
    const char *text;
    return value.kind == TD_JSON_STRING && td_json_text(value, &text) ? text : NULL;
}

static bool read_number(td_json value, td_dtype dtype, void *to)
{
    return value.kind == TD_JSON_NUMBER &&
           td_number_reader(dtype)(value.plain.at, value.plain.end, dtype, to);
}

double tdc_number(td_json value, double otherwise)
{
    double number;
    return read_number(value, TD_FLOAT64, &number) ? number : otherwise;
}

int64_t tdc_integer(td_json value)
{
    int64_t integer;
    return read_number(value, TD_INT64, &integer) ? integer : 0;
}

bool tdc_is_true(td_json value)
{
    bool truth;
    return value.kind == TD_JSON_BOOL && td_json_bool(value, &truth) && truth;
}
