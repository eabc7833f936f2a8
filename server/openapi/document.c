/* The OpenAPI document, written anew for each request. What a table of the daemon's can tell comes
 * from that table, and the rest from the JSON files here. */
#include <string.h>

#include "core/base/arith.h"
#include "core/base/cpu.h"
#include "core/base/embed.h"
#include "core/ops/catalogue.h"
#include "core/tensor/dtype.h"
#include "core/train/options.h"
#include "proto/native/request.h"
#include "server/handlers/handlers.h"
#include "server/openapi/calls.h"
#include "server/openapi/emit.h"
#include "server/openapi/paths.h"

TD_EMBED(openapi_requests, "server/openapi/requests.json");
TD_EMBED(openapi_responses, "server/openapi/responses.json");
TD_EMBED(openapi_schemas, "server/openapi/schemas.json");

static const char head[] =
    "\"openapi\":\"3.1.0\",\"info\":{\"title\":\"tensord\",\"version\":\"" TD_VERSION "\","
    "\"summary\":\"Named tensors and graphs, with ops and derivatives on them.\","
    "\"description\":\"Requests are given in their plain forms. The daemon also reads numbers in "
    "quotes, a list of one for a scalar and the reverse, other names for attributes, and bodies "
    "with `Content-Encoding: gzip`. Every GET also answers HEAD.\"},"
    "\"security\":[{\"token\":[]},{}]";

/* Those of a file that is one object, with a line end before its closing brace. */
static void emit_members(td_buffer *out, const char *file)
{
    td_put_verbatim(out, file + 1, (size_t)(strrchr(file, '}') - file) - 2);
}

static void open_enum(td_buffer *out, const char *name)
{
    emit_open(out, name, '{');
    emit_text(out, "type", "string");
    emit_open(out, "enum", '[');
}

static void close_enum(td_buffer *out)
{
    td_put_close(out, ']');
    emit_close(out, 1);
}

static void emit_formats(td_buffer *out, const char *name, td_arity arity)
{
    const td_format *format;
    open_enum(out, name);
    for (size_t i = 0; (format = td_format_at(i)); i++)
        if (format->several || arity == TD_ONE)
            td_put_text(out, format->name);
    close_enum(out);
}

static void emit_op_names(td_buffer *out)
{
    open_enum(out, "OpName");
    for (size_t i = 0; i < td_catalogue_size(); i++) {
        const td_signature *op = td_catalogue_entry(i);
        const char *name = op->name;
        for (int nth = 0; name; name = td_catalogue_alias(op, nth++))
            td_put_text(out, name);
    }
    close_enum(out);
}

#define CODE_OF(id, name, status) TD_##id,

static void emit_error_codes(td_buffer *out)
{
    static const td_code codes[] = {TD_ERRORS(CODE_OF)};
    emit_open(out, "ErrorCode", '{');
    emit_text(out, "type", "string");
    emit_open(out, "oneOf", '[');
    for (size_t i = 0; i < TD_COUNT_OF(codes); i++) {
        td_put_open(out, '{');
        emit_text(out, "const", td_code_name(codes[i]));
        emit_textf(out, "description", "Status %d", td_code_status(codes[i]));
        emit_close(out, 1);
    }
    close_enum(out);
}

static void emit_enums(td_buffer *out)
{
    open_enum(out, "Dtype");
    for (td_dtype dtype = 0; dtype < TD_DTYPE_COUNT; dtype++)
        td_put_text(out, td_dtype_name(dtype));
    close_enum(out);
    open_enum(out, "Verb");
    for (td_verb verb = 0; verb < TD_VERB_COUNT; verb++)
        td_put_text(out, td_verb_name(verb));
    close_enum(out);
    open_enum(out, "OptimizerName");
    for (int method = 0; method < TD_METHOD_COUNT; method++)
        td_put_text(out, td_methods[method].name);
    close_enum(out);
    open_enum(out, "Schedule");
    for (int kind = 0; kind < TD_SCHEDULE_COUNT; kind++)
        td_put_text(out, td_schedule_names[kind]);
    close_enum(out);
    open_enum(out, "Isa");
    for (td_isa isa = TD_ISA_PORTABLE; isa < TD_ISA_COUNT; isa++)
        td_put_text(out, td_isa_name(isa));
    close_enum(out);
    emit_formats(out, "Format", TD_ONE);
    emit_formats(out, "FormatOfSeveral", TD_SEVERAL);
    emit_op_names(out);
    emit_error_codes(out);
}

static bool write_document(request *rq)
{
    td_buffer *out = reply_json(rq, 200);
    td_put_open(out, '{');
    emit_json(out, head);
    emit_paths(out);
    emit_open(out, "components", '{');
    emit_members(out, openapi_requests);
    emit_open(out, "responses", '{');
    emit_members(out, openapi_responses);
    emit_verb_responses(out);
    emit_close(out, 1);
    emit_open(out, "schemas", '{');
    emit_members(out, openapi_schemas);
    emit_reply_schemas(out);
    emit_enums(out);
    emit_close(out, 3);
    return !td_failed(&rq->cx);
}

bool openapi_document(request *rq)
{
    return request_then(rq, LANE_SHORT, write_document);
}
