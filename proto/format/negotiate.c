/* Choosing the format of a body and of a reply, after RFC 9110. */
#include <string.h>
#include <strings.h>

#include "core/base/arith.h"
#include "core/base/suggest.h"
#include "proto/format/format.h"

/* What tools send when nobody has told them the type. */
static const char *const vague_types[] = {"", "text/plain", "text/json",
                                          "application/x-www-form-urlencoded"};

/* Browsers on Windows send the last of these for a .csv file. */
static const char *const csv_types[] = {"application/csv", "text/tab-separated-values",
                                        "application/vnd.ms-excel"};

static const td_format *find_by_name(td_ctx *cx, const char *name)
{
    for (size_t i = 0; td_format_at(i); i++)
        if (strcmp(name, td_format_at(i)->name) == 0)
            return td_format_at(i);
    td_suggestion nearest = {.unknown = name};
    for (size_t i = 0; td_format_at(i); i++)
        td_suggest(&nearest, td_format_at(i)->name);
    td_report(cx, TD_BAD_REQUEST, "format \"%.64s\" is not one of %s%s", name,
              td_list_formats(TD_ONE).text, nearest.text);
    return NULL;
}

static const td_format *find_by_type(td_text type)
{
    for (size_t i = 0; td_format_at(i); i++)
        if (td_text_is_any_case(type, td_format_at(i)->media_type))
            return td_format_at(i);
    for (size_t i = 0; i < TD_COUNT_OF(vague_types); i++)
        if (td_text_is_any_case(type, vague_types[i]))
            return &td_format_json;
    for (size_t i = 0; i < TD_COUNT_OF(csv_types); i++)
        if (td_text_is_any_case(type, csv_types[i]))
            return &td_format_csv;
    td_text_split(&type, '+');
    return td_text_is_any_case(type, "json") ? &td_format_json : NULL;
}

const td_format *td_format_of_body(td_ctx *cx, const char *name, const char *content_type,
                                   const td_body *body, bool shaped)
{
    if (name)
        return find_by_name(cx, name);
    td_text header = td_text_whole(content_type);
    const td_format *declared = find_by_type(td_text_split(&header, ';'));
    for (size_t i = 0; td_format_at(i) && !(shaped && declared == &td_format_raw); i++)
        if (td_format_at(i)->recognise && td_format_at(i)->recognise(body))
            return td_format_at(i);
    if (!declared && td_text_starts_with(td_text_whole(content_type), "multipart/"))
        td_report(cx, TD_UNSUPPORTED_MEDIA_TYPE,
                  "the body is a form, as curl's -F sends; send the file itself, as -T FILE does");
    else if (!declared)
        td_report(cx, TD_UNSUPPORTED_MEDIA_TYPE, "Content-Type \"%.100s\" is not one of %s",
                  content_type, td_list_formats(TD_ONE).text);
    return declared;
}

/* A media range's q, in thousandths. */
static int weight_of(td_text parameters)
{
    while (parameters.at < parameters.end) {
        td_text value = td_text_split(&parameters, ';');
        if (!td_text_is_any_case(td_text_split(&value, '='), "q"))
            continue;
        int weight = td_text_split(&value, '.').at[0] == '1' ? 1000 : 0;
        for (int unit = 100; unit && value.at < value.end; unit /= 10)
            weight += unit * (*value.at++ & 0xf);
        return weight;
    }
    return 1000;
}

/* How closely a media range names a type: from 3 for exactly, to 0 for not at all. */
static int closeness(td_text range, const char *type)
{
    if (td_text_is_any_case(range, type))
        return 3;
    if (td_text_is_any_case(range, "*/*") || td_text_is_any_case(range, "*"))
        return 1;
    td_text family = td_text_split(&range, '/');
    size_t length = strcspn(type, "/");
    return td_text_is_any_case(range, "*") && td_text_size(family) == length &&
                   strncasecmp(family.at, type, length) == 0
               ? 2
               : 0;
}

/* The weight of the closest range, with closeness to break ties. 0 is unacceptable. */
static int preference(td_text accept, const char *type)
{
    int closest = 0, weight = 0;
    while (accept.at < accept.end) {
        td_text range = td_text_split(&accept, ',');
        int close = closeness(td_text_split(&range, ';'), type);
        if (close > closest) {
            closest = close;
            weight = weight_of(range);
        }
    }
    return weight ? 4 * weight + closest : 0;
}

const td_format *td_format_of_reply(td_ctx *cx, const char *name, const char *accept,
                                    td_arity arity)
{
    if (!name && (!accept || !*accept || strcmp(accept, "*/*") == 0))
        return &td_format_json;
    const td_format *best = name ? find_by_name(cx, name) : NULL;
    int best_preference = 0;
    for (size_t i = 0; !name && td_format_at(i); i++) {
        int liking = td_format_holds(td_format_at(i), arity)
                         ? preference(td_text_whole(accept), td_format_at(i)->media_type)
                         : 0;
        if (liking > best_preference) {
            best = td_format_at(i);
            best_preference = liking;
        }
    }
    if (best && td_format_holds(best, arity))
        return best;
    td_report(cx, TD_NOT_ACCEPTABLE, "this reply cannot be \"%.100s\"; it can be %s",
              name ? name : accept, td_list_formats(arity).text);
    return NULL;
}
