/* A program's text, through every verb to a plan and a run. */
#include <string.h>

#include "core/ops/catalogue.h"
#include "core/program/inspect.h"
#include "core/tensor/dtype.h"
#include "core/tensor/shape.h"
#include "tests/fuzz/properties.h"

static const char *const seeds[] = {
    "h = relu(x @ W + 1); cross_entropy(h, i) # a loss",
    "y = x[1:, ::-1, None, ...].T ** 2 // 3 % -s\nsum(y, axis=[0, 1], keepdims=true)",
    "y = sum(sin(x) * v); mean(grad(y, x) ^ 2)",
    "call(\"g\", x=x * 2, output='h').sum(0)[i]",
    "where((x > 0) & ~m | (u != 1), `x.a b`, [[inf, nan, pi]])",
    "reshape(x, [size(x, 0), -1, 1]) + [s, 1e-3]",
    "sum(max_pool(conv(p, k, stride=1, padding=[1, 0]), [2, 2]))",
    "einsum('ij,jk,kl->li', x, W, x)",
    "cast(u @ q, 'float16') + concat([e, x, h[:, 0]], 0)[:2, :2]",
    "attention(p, p, p, causal=true)",
    "pad(x, [[1, 0], [0, 2]]) * dropout(s, 0.5)",
};

static const char *example_of(td_attr_kind kind)
{
    static const char *const examples[] = {"true",    "1",         "0.5", "[2, 3]",
                                           "'ij->j'", "'float32'", "'1:'"};
    return examples[kind];
}

/* So that a new op is reached at once. */
static void seed_with(td_ctx *cx, const td_signature *op)
{
    td_buffer text = {.cx = cx};
    td_buffer_printf(&text, "%s(", op->name);
    for (int i = 0; i < td_input_count(op); i++)
        td_buffer_text(&text, op->variadic ? "[x, x], " : "x, ");
    for (int i = 0; i < td_attr_count(op); i++) {
        const td_attr_spec *attr = &op->attrs[i];
        if (attr->required || attr->fallback)
            td_buffer_printf(&text, "%s=%s, ", attr->name,
                             attr->fallback ? attr->fallback : example_of(attr->kind));
    }
    td_buffer_text(&text, ")");
    fuzz_seed_bytes(NULL, text.data, text.size);
    td_free(text.data);
}

void fuzz_sow(td_ctx *cx)
{
    for (size_t i = 0; i < TD_COUNT_OF(seeds); i++)
        fuzz_seed(seeds[i]);
    for (size_t i = 0; i < td_catalogue_size(); i++)
        seed_with(cx, td_catalogue_entry(i));
    fuzz_op_words();
    fuzz_words(
        "** // == <= ... None .T [] [0] -1 'loop' grad( 2147483648 9223372036854775807 1e308 "
        "4294967296 [0,4294967296]");
}

enum {
    MOST_TANGENTS = 4
};

/* The program's first few float inputs, as their own tangents. */
static size_t find_tangents(td_ctx *cx, const td_program *program, td_named *tangents)
{
    td_names names = td_program_free_names(program);
    size_t count = 0;
    for (size_t i = 0; i < names.count && count < MOST_TANGENTS; i++) {
        td_tensor *t = fuzz_stored(cx, names.items[i]);
        if (t && td_is_float(t->dtype))
            tangents[count++] = (td_named){names.items[i], t};
        else
            td_tensor_unref(t);
    }
    fuzz_demand(cx, !td_failed(cx));
    return count;
}

static void try_verb(td_ctx *cx, td_call call, const td_result *out)
{
    td_eval *eval = fuzz_evaluate(cx, &call);
    if (eval) {
        const td_result *again = td_eval_results(eval).items;
        WANT(cx, again->dtype == out->dtype && td_shape_equal(&again->shape, &out->shape));
    }
    td_eval_free(eval);
}

/* Whatever the verb, the output has the type that it has in a run. */
static void try_verbs(td_ctx *cx, td_program *program, const td_result *out)
{
    td_named items[MOST_TANGENTS];
    td_tensors tangents = {items, find_tangents(cx, program, items)};
    td_tensors cotangents = {&(td_named){out->name, out->tensor}, 1};
    td_names wrt = {(const char *const[]){"*"}, 1};
    try_verb(cx, (td_call){TD_SHAPES, .program = program}, out);
    try_verb(cx, (td_call){TD_GRAD, program, .wrt = wrt, .training = true}, out);
    try_verb(cx, (td_call){TD_VJP, program, .wrt = wrt, .cotangents = cotangents}, out);
    try_verb(cx, (td_call){TD_JVP, program, .tangents = tangents}, out);
    try_verb(cx, (td_call){TD_HVP, program, .tangents = tangents}, out);
    if (td_shape_count(&out->shape) <= 64)
        try_verb(cx, (td_call){TD_JACOBIAN, program, .wrt = wrt}, out);
    try_verb(cx, (td_call){TD_HESSIAN, program, .wrt = wrt}, out);
    for (size_t i = 0; i < tangents.count; i++)
        td_tensor_unref(items[i].tensor);
}

void fuzz_one(td_ctx *cx, td_body input)
{
    td_program *program = td_program_parse(cx, fuzz_take(&input, '\0'));
    if (!fuzz_allow(cx, program != NULL))
        return;
    td_buffer dot = {.cx = cx};
    td_program_write_dot(program, &dot);
    fuzz_demand(cx, !td_failed(cx));
    td_free(dot.data);

    td_call call = {TD_RUN, .program = program};
    td_eval *eval = fuzz_evaluate(cx, &call);
    if (eval)
        try_verbs(cx, program, td_eval_results(eval).items);
    td_eval_free(eval);
    td_program_unref(program);
}
