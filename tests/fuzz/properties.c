/* Round trips of tensors, and calls that are run twice. */
#include "tests/fuzz/properties.h"

#include <math.h>
#include <string.h>

#include "core/tensor/dtype.h"
#include "core/tensor/shape.h"

td_body fuzz_flatten(td_payload *payload)
{
    td_ctx *cx = payload->text.cx;
    size_t size = td_payload_size(payload);
    char *block = td_failed(cx) ? NULL : td_alloc(cx, size), *to = block;
    for (size_t i = 0; block && i < td_payload_segment_count(payload); i++) {
        td_segment segment = td_payload_segment(payload, i);
        to = segment.size ? mempcpy(to, segment.data, segment.size) : to;
    }
    td_payload_fini(payload);
    return (td_body){block, block ? size : 0, block, 0};
}

static void want_sound(td_ctx *cx, const td_tensor *t)
{
    WANT(cx, t->bytes == (size_t)td_shape_count(&t->shape) * td_dtype_size(t->dtype));
    for (size_t i = 0; t->dtype == TD_BOOL && i < t->bytes; i++)
        WANT(cx, ((const uint8_t *)t->data)[i] <= 1);
}

/* Text has only one NaN. */
static void want_same(td_ctx *cx, const td_tensor *a, const td_tensor *b)
{
    WANT(cx, a->dtype == b->dtype && td_shape_equal(&a->shape, &b->shape));
    size_t size = td_dtype_size(a->dtype);
    for (size_t at = 0; at < a->bytes; at += size) {
        const char *x = (const char *)a->data + at, *y = (const char *)b->data + at;
        WANT(cx, memcmp(x, y, size) == 0 ||
                     (isnan(td_load_real(a->dtype, x)) && isnan(td_load_real(a->dtype, y))));
    }
}

static bool carries(const td_format *format, const td_tensor *t)
{
    if (format == &td_format_csv)
        return t->shape.rank == 2 && t->bytes;
    return t->dtype != TD_BFLOAT16 || (format != &td_format_npy && format != &td_format_npz);
}

static void round_trip(td_ctx *cx, const td_format *format, td_tensor *t, bool base64)
{
    td_payload payload = {.text.cx = cx};
    format->write(&payload, &(td_contents){TD_ONE, {&(td_named){"x", t}, 1}, NULL, base64});
    td_body file = fuzz_flatten(&payload);
    td_hint hint = {0};
    if (format == &td_format_raw || format == &td_format_csv)
        hint = (td_hint){true, true, t->dtype, .shape = t->shape};
    if (format == &td_format_csv)
        hint.csv = (td_csv_options){.header = "false", .delimiter = ","};
    td_bundle back = {0};
    if (cx->error.code == TD_TOO_LARGE) /* as many empty rows are in JSON */
        fuzz_renew(cx);
    else if (fuzz_demand(cx, file.data && td_format_read(cx, format, &file, TD_ONE, &hint, &back)))
        want_same(cx, t, back.entries.items[0].tensor);
    td_bundle_fini(&back);
    td_free(file.block);
}

static void round_trips(td_ctx *cx, td_tensor *t)
{
    want_sound(cx, t);
    for (size_t i = 0; td_format_at(i); i++)
        if (carries(td_format_at(i), t))
            round_trip(cx, td_format_at(i), t, false);
    round_trip(cx, &td_format_json, t, true);
}

static void want_notes(td_ctx *cx, const char *notes)
{
    td_buffer text = {.cx = cx};
    td_buffer_printf(&text, "{%s}", notes);
    if (fuzz_demand(cx, !td_failed(cx)))
        fuzz_want_json(cx, text.data, text.size);
    td_free(text.data);
}

void fuzz_upload(td_ctx *cx, const td_format *format, td_arity arity, const char *query,
                 td_body body)
{
    td_hint hint;
    td_bundle bundle = {0};
    bool ok = td_hint_parse(cx, fuzz_option(query, "dtype"), fuzz_option(query, "shape"), &hint);
    hint.csv = (td_csv_options){fuzz_option(query, "column"),  fuzz_option(query, "columns"),
                                fuzz_option(query, "decimal"), fuzz_option(query, "delimiter"),
                                fuzz_option(query, "header"),  fuzz_option(query, "missing"),
                                fuzz_option(query, "skip"),    fuzz_option(query, "labels")};
    ok = fuzz_allow(cx, ok && td_format_read(cx, format, &body, arity, &hint, &bundle));
    for (size_t i = 0; ok && i < bundle.entries.count && i < 4; i++)
        if (bundle.entries.items[i].tensor)
            round_trips(cx, bundle.entries.items[i].tensor);
    if (ok && bundle.notes)
        want_notes(cx, bundle.notes);
    td_bundle_fini(&bundle);
    td_free(body.block);
}

static const struct {
    char letter;
    td_dtype dtype;
    td_shape shape;
} shelf[] = {
    {'x', TD_FLOAT64, {2, {2, 3}}},
    {'W', TD_FLOAT64, {2, {3, 2}}},
    {'v', TD_FLOAT32, {1, {3}}},
    {'s', TD_FLOAT64, {0, {0}}},
    {'e', TD_FLOAT32, {2, {0, 3}}},
    {'h', TD_BFLOAT16, {3, {2, 1, 3}}},
    {'p', TD_FLOAT32, {4, {1, 2, 4, 5}}},
    {'k', TD_FLOAT32, {4, {2, 2, 2, 2}}},
    {'i', TD_INT64, {1, {2}}},
    {'m', TD_BOOL, {2, {2, 3}}},
    {'u', TD_UINT8, {2, {2, 3}}},
    {'q', TD_INT8, {2, {3, 2}}},
};

td_tensor *fuzz_stored(td_ctx *cx, const char *name)
{
    size_t found = 0;
    while (found < TD_COUNT_OF(shelf) && shelf[found].letter != *name)
        found++;
    if (found == TD_COUNT_OF(shelf))
        return NULL;
    td_tensor *t = td_tensor_new(cx, shelf[found].dtype, &shelf[found].shape, NULL);
    for (size_t at = 0, i = 0; t && at < t->bytes; at += td_dtype_size(t->dtype), i++)
        td_store_real(t->dtype, (char *)t->data + at,
                      td_is_float(t->dtype) ? 0.75 - 0.5 * (double)(i % 5) : (double)(i % 2));
    return t;
}

static bool pin(td_ctx *cx, void *self, td_names names, td_tensor **tensors)
{
    (void)self;
    for (size_t i = 0; i < names.count; i++)
        tensors[i] = fuzz_stored(cx, names.items[i]);
    for (size_t i = 0; i < names.count && td_failed(cx); i++) {
        td_tensor_unref(tensors[i]);
        tensors[i] = NULL;
    }
    return !td_failed(cx);
}

static td_program *find_graph(void *cx, const char *name)
{
    if (strcmp(name, "loop") == 0)
        return td_program_parse(cx, "call('loop', x=x)");
    return strcmp(name, "g") == 0 ? td_program_parse(cx, "h = tanh(x @ W); sum(h * h)") : NULL;
}

static td_eval *run(td_ctx *cx, const td_call *call, bool passes)
{
    while (td_cache_evict(cx->runtime->plans))
        ;
    cx->runtime->no_passes = !passes;
    td_eval *eval = td_eval_new(cx, call);
    bool ok = fuzz_allow(cx, eval && td_eval_run(cx, eval));
    cx->runtime->no_passes = false;
    td_results results = ok ? td_eval_results(eval) : (td_results){0};
    for (const td_result *r = results.items; results.count--; r++) {
        WANT(cx, !r->tensor == (call->verb == TD_SHAPES));
        if (!r->tensor)
            continue;
        WANT(cx, r->tensor->dtype == r->dtype && td_shape_equal(&r->tensor->shape, &r->shape));
        want_sound(cx, r->tensor);
    }
    if (!ok)
        td_eval_free(eval);
    return ok ? eval : NULL;
}

td_eval *fuzz_evaluate(td_ctx *cx, td_call *call)
{
    static td_scope scope = {.pin = pin, .graph = find_graph};
    scope.self = cx;
    call->scope = &scope;
    td_eval *fast = run(cx, call, true), *plain = fast ? run(cx, call, false) : NULL;
    if (plain) {
        td_results a = td_eval_results(fast), b = td_eval_results(plain);
        WANT(cx, a.count == b.count);
        for (size_t i = 0; i < a.count; i++)
            WANT(cx, a.items[i].dtype == b.items[i].dtype &&
                         td_shape_equal(&a.items[i].shape, &b.items[i].shape));
    }
    td_eval_free(plain);
    return fast;
}
