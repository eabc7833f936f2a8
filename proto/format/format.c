/* The table of formats, and what all uploads share. */
#include "proto/format/format.h"

#include <stdio.h>
#include <string.h>

#include "core/base/arith.h"
#include "proto/body/gzip.h"

static const td_format *const formats[] = {&td_format_json, &td_format_npy, &td_format_safetensors,
                                           &td_format_npz,  &td_format_csv, &td_format_raw};

const td_format *td_format_at(size_t index)
{
    return index < TD_COUNT_OF(formats) ? formats[index] : NULL;
}

td_format_list td_list_formats(td_arity arity)
{
    td_format_list list = {""};
    for (size_t i = 0; i < TD_COUNT_OF(formats); i++) {
        size_t used = strlen(list.text);
        if (td_format_holds(formats[i], arity))
            snprintf(list.text + used, sizeof list.text - used, "%s%s (%s)", used ? ", " : "",
                     formats[i]->name, formats[i]->media_type);
    }
    return list;
}

/* JSON is what a body with no type is taken for, so the fault may be that it is something else. */
static bool doubt_json(td_ctx *cx, const td_body *body, td_arity arity)
{
    td_text text = td_body_text(body);
    td_text_take(&text, "\ufeff");
    const char *first = td_skip_space(text.at, text.end);
    if (cx->error.code == TD_BAD_JSON && first < text.end && *first != '[' && *first != '{')
        td_error_prefix(cx, "the body is taken as JSON; %s: ",
                        arity == TD_ONE ? "for a CSV file, add format=csv to the query and use "
                                          "curl's --data-binary, not -d; for bytes, format=raw"
                                        : "a CSV file is one tensor, so PUT it to "
                                          "/v1/tensors/NAME?format=csv");
    return false;
}

bool td_format_read_unconverted(td_ctx *cx, const td_format *format, td_body *body, td_arity arity,
                                const td_hint *hint, td_bundle *out)
{
    if (!td_format_holds(format, arity))
        return td_fail(cx, TD_UNSUPPORTED_MEDIA_TYPE,
                       "%s is one tensor with no name; this body can be %s", format->name,
                       td_list_formats(arity).text);
    if (format != &td_format_raw && td_is_gzip(body) && !td_format_safetensors.recognise(body))
        return td_fail(cx, TD_UNSUPPORTED_MEDIA_TYPE,
                       "the body is compressed; send it with Content-Encoding: gzip");
    if (format != &td_format_csv && memcmp(&hint->csv, &(td_csv_options){0}, sizeof hint->csv) != 0)
        return td_fail(cx, TD_BAD_REQUEST,
                       "the query has options for CSV, but the body is taken as %s; add format=csv",
                       format->name);
    if (!format->read(cx, body, arity, hint, out))
        return doubt_json(cx, body, arity);
    if (arity == TD_ONE && out->entries.count != 1)
        return td_fail(
            cx, TD_BAD_FILE,
            "the file holds %zu tensors, and one is needed; POST /v1/tensors stores several",
            out->entries.count);
    for (size_t i = 0; i < out->entries.count; i++)
        if (out->entries.items[i].tensor)
            out->entries.items[i].tensor->untyped = false;
    return true;
}
