/* JSON bodies: as a tensor, as several, as a graph, and as the call that the first line names. */
#include <string.h>

#include "proto/native/definition.h"
#include "proto/native/reply.h"
#include "tests/fuzz/properties.h"

static const char *const seeds[] = {
    "\n[[1, -2.5e-3], [NaN, \"-Inf\"]]",
    "dtype=float16\n\xef\xbb\xbf[0.1, 65504, 6e-8, 1.7976931348623157]",
    "\n{\"dtype\":\"int64\",\"shape\":[2,1],\"order\":\"F\",\"data\":[\"9223372036854775807\",1e3]"
    "}",
    "\n{\"dtype\": [\"float32\"], \"shape\": 2, \"base64\": \"AACAPwAAAMA=\"}",
    "\n{\"a\": [true, false], \"\\u00e9\\n\": \"W\", \"c\": {\"shape\": [2, 0], \"data\": []}}",
    "\n{\"program\": \"h = x @ W; sum(h)\", \"outputs\": [\"h\"], \"bind\": {\"W\": \"W1\"},"
    "\"signature\": [{\"name\": \"x\", \"dtype\": \"float32\", \"shape\": [\"batch\", 3]}]}",
    "grad\n{\"nodes\": [{\"name\": \"h\", \"op\": \"matmul\", \"inputs\": [\"x\", [[1, 2, 3]]],"
    "\"attrs\": {\"transpose_b\": true}}, {\"name\": \"y\", \"op\": \"sum\", \"inputs\": [\"h\"]}],"
    "\"wrt\": \"*\", \"store\": {\"grads/*\": \"d.*\"}, \"profile\": true}",
    "hvp\n{\"program\": \"sum(a**3)\", \"inputs\": {\"a\": [1, 2]}, \"tangents\": {\"a\": [1, 0]}}",
    "vjp\n{\"program\": \"y = v * s\", \"cotangents\": {\"y\": \"v\"}, \"wrt\": [\"v\"], \"seed\": "
    "1}",
    "shapes\n{\"program\": \"a.T\", \"inputs\": {\"a\": {\"dtype\": \"int8\", \"shape\": [5, 7]}}}",
    "transpose\n{\"inputs\": [\"x\", [1, 0]], \"store\": \"x\"}",
    "slice\n{\"inputs\": [\"p\"], \"attrs\": {\"index\": \"0,...,::-2\"}}",
    "concat\n{\"inputs\": [\"x\", [[1, 2, 3]]], \"attrs\": {\"axis\": [0]}}",
};

void fuzz_sow(td_ctx *cx)
{
    (void)cx;
    fuzz_seeds(seeds, TD_COUNT_OF(seeds));
    fuzz_op_words();
    fuzz_words(
        "null true false NaN Infinity \\u0000 \\ud83d e308 e-324 [] {} dtype= shape= \"of\": "
        "\"outputs\": \"training\": \"timeout_ms\": \"version\": jvp jacobian hessian");
}

/* What GET gives for a graph is a graph. */
static void define(td_ctx *cx, td_body body)
{
    td_definition first, second;
    if (!fuzz_allow(cx, td_definition_read(cx, &body, &first)))
        return;
    td_buffer text = {.cx = cx};
    td_put_definition(&text, "f", 1, &first, true);
    td_body shown = {.data = text.data, .size = text.size};
    if (fuzz_demand(cx, !td_failed(cx) && td_definition_read(cx, &shown, &second))) {
        fuzz_want_json(cx, text.data, text.size);
        WANT(cx, first.echo_size == second.echo_size &&
                     memcmp(first.echo, second.echo, first.echo_size) == 0);
        td_definition_fini(&second);
    }
    td_free(text.data);
    td_definition_fini(&first);
}

static void answer(td_ctx *cx, td_request *request, const td_eval *eval)
{
    td_answer whole = {request, td_eval_results(eval), .profile = td_eval_profile(eval)};
    td_encoding encoding = {.format = &td_format_json};
    if (request->store_count)
        whole.placements = td_request_place(cx, request, whole.results);
    td_payload payload = {.text.cx = cx};
    if (!td_failed(cx) && td_answer_check(cx, &whole, encoding))
        td_answer_write(&payload, &whole, encoding);
    td_body reply = fuzz_flatten(&payload);
    if (fuzz_allow(cx, reply.data != NULL) && reply.size < TD_LARGE_BLOCK)
        fuzz_want_json(cx, reply.data, reply.size);
    td_free(reply.block);
}

static void call(td_ctx *cx, const char *name, td_body body)
{
    td_request request = {0};
    td_verb verb = 0;
    while (verb < TD_VERB_COUNT && strcmp(name, td_verb_name(verb)) != 0)
        verb++;
    bool ok = verb < TD_VERB_COUNT
                  ? td_request_read_verb(cx, verb, NULL, &td_format_json, &body, &request)
                  : td_request_read_op(cx, name, &td_format_json, &body, &request);
    ok = fuzz_allow(cx, ok);
    for (size_t i = 0; ok && i < request.reference_count; i++)
        ok = (*request.references[i].slot = fuzz_stored(cx, request.references[i].stored)) != NULL;
    td_eval *eval = ok ? fuzz_evaluate(cx, &request.call) : NULL;
    if (eval)
        answer(cx, &request, eval);
    td_eval_free(eval);
    td_request_fini(&request);
}

void fuzz_one(td_ctx *cx, td_body input)
{
    const char *line = fuzz_take(&input, '\n');
    if (*line && !strchr(line, '=')) {
        call(cx, line, input);
        return;
    }
    fuzz_upload(cx, &td_format_json, TD_ONE, line, input);
    fuzz_upload(cx, &td_format_json, TD_SEVERAL, line, input);
    define(cx, input);
}
