/* Describing verbs and ops. A body's key K has the schema "key.K", and a reply's "answer.K". */
#include "server/openapi/calls.h"

#include "core/base/arith.h"
#include "proto/native/request.h"
#include "server/openapi/emit.h"

#define X_GIVEN "\"inputs\":{\"x\":[1,2]}"
#define BY_X "\"wrt\":[\"x\"]"
#define ALONG_X "\"tangents\":{\"x\":[1,0]}"

/* Each example is of the program y = sum(x * x). */
static const struct {
    const char *summary, *example;
    const char *answers[7]; /* up to a NULL */
} verbs[TD_VERB_COUNT] = {
    [TD_RUN] = {"Compute values", X_GIVEN, {"outputs"}},
    [TD_SHAPES] = {"Infer dtypes and shapes, without computing",
                   "\"inputs\":{\"x\":{\"dtype\":\"float64\",\"shape\":[2]}}",
                   {"outputs"}},
    [TD_GRAD] = {"Compute a gradient", X_GIVEN "," BY_X, {"outputs", "grads"}},
    [TD_VJP] = {"Compute a vector-Jacobian product",
                X_GIVEN "," BY_X ",\"cotangents\":{\"y\":1}",
                {"outputs", "grads"}},
    [TD_JVP] = {"Compute a Jacobian-vector product", X_GIVEN "," ALONG_X, {"outputs", "tangents"}},
    [TD_HVP] = {"Compute a Hessian-vector product",
                X_GIVEN "," ALONG_X,
                {"outputs", "grads", "hvp"}},
    [TD_JACOBIAN] = {"Compute a Jacobian", X_GIVEN "," BY_X, {"outputs", "jacobian"}},
    [TD_HESSIAN] = {"Compute a Hessian", X_GIVEN "," BY_X, {"outputs", "grads", "hessian"}},
    [TD_TRAIN] = {"Minimise a value over stored tensors",
                  "\"inputs\":{\"x\":\"b\"}," BY_X ",\"optimizer\":\"adam\",\"steps\":10",
                  {"outputs", "steps", "losses", "grad_norm", "converged", "tensors"}},
};

const char *verb_summary(td_verb verb)
{
    return verbs[verb].summary;
}

/* ---- What they share ---- */

/* Leaves `properties` open. */
static void open_object(td_buffer *out, const char *key)
{
    emit_open(out, key, '{');
    emit_json(out, "\"type\":\"object\",\"additionalProperties\":false");
    emit_open(out, "properties", '{');
}

static void open_content(td_buffer *out)
{
    emit_open(out, "content", '{');
    emit_open(out, td_format_json.media_type, '{');
}

/* A call, and a verb's reply, may also be one file whose keys are paths. */
static void close_content(td_buffer *out)
{
    emit_close(out, 1);
    const td_format *format;
    for (size_t i = 0; (format = td_format_at(i)); i++) {
        if (format->several && format != &td_format_json) {
            emit_open(out, format->media_type, '{');
            emit_close(out, 1);
        }
    }
    emit_close(out, 1);
}

static void open_body(td_buffer *out)
{
    emit_open(out, "requestBody", '{');
    emit_json(out, "\"required\":true");
    open_content(out);
    open_object(out, "schema");
}

/* ---- Verbs ---- */

void emit_verb_body(td_buffer *out, td_verb verb, bool stored)
{
    td_request_key key;
    open_body(out);
    for (int i = 0; (key = td_verb_key(verb, stored, i)).name; i++)
        if (key.allowed)
            emit_ref(out, key.name, "schemas/key.%s", key.name);
    emit_close(out, 1);
    emit_open(out, "required", '[');
    for (int i = 0; (key = td_verb_key(verb, stored, i)).name; i++)
        if (key.needed)
            td_put_text(out, key.name);
    td_put_close(out, ']');
    if (!stored)
        emit_json(out, "\"oneOf\":[{\"required\":[\"program\"]},{\"required\":[\"nodes\"]}]");
    emit_close(out, 1);
    emit_open(out, "example", '{');
    if (!stored)
        emit_text(out, "program", "y = sum(x * x)");
    emit_json(out, verbs[verb].example ? verbs[verb].example : "");
    emit_close(out, 1);
    close_content(out);
    emit_close(out, 1);
}

void emit_verb_responses(td_buffer *out)
{
    for (td_verb verb = 0; verb < TD_VERB_COUNT; verb++) {
        emit_open(out, td_verb_name(verb), '{');
        emit_text(out, "description", "The results. In a file, each is under its path.");
        emit_open(out, "headers", '{');
        emit_ref(out, "Server-Timing", "headers/Server-Timing");
        emit_close(out, 1);
        open_content(out);
        emit_ref(out, "schema", "schemas/%s", td_verb_name(verb));
        close_content(out);
        emit_close(out, 1);
    }
}

void emit_reply_schemas(td_buffer *out)
{
    for (td_verb verb = 0; verb < TD_VERB_COUNT; verb++) {
        td_names answers = {verbs[verb].answers, 0};
        open_object(out, td_verb_name(verb));
        for (const char *key; (key = answers.items[answers.count]); answers.count++)
            emit_ref(out, key, "schemas/answer.%s", key);
        emit_ref(out, "profile", "schemas/Profile");
        emit_close(out, 1);
        td_put_key(out, "required");
        td_put_names(out, answers);
        emit_close(out, 1);
    }
    emit_open(out, "Reply", '{');
    emit_open(out, "anyOf", '[');
    emit_ref(out, NULL, "schemas/OpResult");
    for (td_verb verb = 0; verb < TD_VERB_COUNT; verb++)
        emit_ref(out, NULL, "schemas/%s", td_verb_name(verb));
    td_put_close(out, ']');
    emit_close(out, 1);
}

/* ---- Ops ---- */

static void emit_inputs(td_buffer *out, const td_signature *op)
{
    int count = td_input_count(op), needed = count - op->optional;
    emit_open(out, "inputs", '{');
    emit_text(out, "type", "array");
    td_put_key(out, "minItems");
    td_put_integer(out, needed);
    if (op->variadic) {
        emit_ref(out, "items", "schemas/Input");
    } else {
        td_put_key(out, "maxItems");
        td_put_integer(out, count + td_attr_count(op));
        emit_ref(out, "items", "schemas/Operand");
    }
    if (count && !op->variadic) {
        emit_open(out, "prefixItems", '[');
        for (int i = 0; i < count; i++) {
            td_put_open(out, '{');
            emit_text(out, "title", op->inputs[i]);
            emit_textf(out, "$ref", "#/components/schemas/%s", i < needed ? "Input" : "Operand");
            emit_close(out, 1);
        }
        td_put_close(out, ']');
    }
    emit_close(out, 1);
}

/* None is `required` in the schema, since an input past the op's own may give it. */
static void emit_attribute(td_buffer *out, const td_attr_spec *attr)
{
    emit_open(out, attr->name, '{');
    td_names choices = {attr->choices, (size_t)td_choice_count(attr)};
    if (choices.count) {
        emit_text(out, "type", "string");
        td_put_key(out, "enum");
        td_put_names(out, choices);
    } else {
        emit_textf(out, "$ref", "#/components/schemas/attr.%s", td_attr_kind_name(attr->kind));
    }
    if (attr->fallback)
        emit_textf(out, "description", "Default: `%s`.", attr->fallback);
    else if (attr->required)
        emit_text(out, "description", "Needed, here or after the inputs.");
    emit_close(out, 1);
}

void emit_op_body(td_buffer *out, const td_signature *op)
{
    static const char *const settings[] = {"timeout_ms", "seed", "training", "profile"};
    open_body(out);
    emit_inputs(out, op);
    open_object(out, "attrs");
    for (int i = 0; i < td_attr_count(op); i++)
        emit_attribute(out, &op->attrs[i]);
    emit_close(out, 2);
    emit_ref(out, "store", "schemas/Name");
    for (size_t i = 0; i < TD_COUNT_OF(settings); i++)
        emit_ref(out, settings[i], "schemas/key.%s", settings[i]);
    emit_close(out, 1);
    if (td_input_count(op) > op->optional)
        emit_json(out, "\"required\":[\"inputs\"]");
    emit_close(out, 1);
    close_content(out);
    emit_close(out, 1);
}
