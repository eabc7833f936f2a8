/* A program's text, through every verb to a plan and a run. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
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

/* Plain arguments of each kind, and some at the edges. Bars part them. */
static const char tensors[] =
    "x|W|v|s|e|h|p|k|i|m|u|q|x.T|e.T|p[0]|v[::-1]|2|[]|zeros([0,4294967296])|"
    "broadcast_to(s,[99999,99999])|broadcast_to(i,[1,1,1,1,1,1,1,1,1,1,1,1,1,1,2,2])";
static const char *const attributes[] = {
    [TD_ATTR_BOOL] = "true|false",
    [TD_ATTR_INT] = "1|0|-1|2|3|-3|17|2147483648|9223372036854775807|-9223372036854775807",
    [TD_ATTR_FLOAT] = "0.5|0|1|-1|1e308|1e-320|nan|inf",
    [TD_ATTR_INTS] =
        "[2,3]|0|1|2|-1|[]|[1,0]|[0,-1]|[[1,2],[0,1]]|2147483648|[1,9223372036854775807]",
    [TD_ATTR_TEXT] = "'ij->j'|'...i,...i'|'ii'|'same'|'reflect'|'edge'|'none'|'sum'|'max'|'tanh'",
    [TD_ATTR_DTYPE] = "'float32'|'bool'|'int8'|'int64'|'float16'",
    [TD_ATTR_INDEX] = "'1:'|'...,-1'|'None,:0'|'::-9223372036854775807'",
};

static size_t draw(unsigned *seed, size_t count)
{
    return (size_t)rand_r(seed) % count;
}

static void put_one_of(FILE *out, const char *choices, unsigned *seed)
{
    size_t count = 1;
    for (const char *at = choices; *at; at++)
        count += *at == '|';
    for (size_t n = draw(seed, count); n; n--)
        choices = strchr(choices, '|') + 1;
    fwrite(choices, 1, strcspn(choices, "|"), out);
}

/* A call with the right number and kinds of arguments. One of `first` is its first input. */
static void put_call(FILE *out, const td_signature *op, const char *first, unsigned *seed)
{
    fprintf(out, op->variadic ? "%s([" : "%s(", op->name);
    int inputs = td_input_count(op) + op->variadic - (int)draw(seed, (size_t)op->optional + 1);
    for (int i = 0; i < inputs; i++) {
        put_one_of(out, i && draw(seed, 2) ? tensors : first, seed);
        fputs(op->variadic && i + 1 == inputs ? "]," : ",", out);
    }
    for (int i = 0; i < td_attr_count(op); i++) {
        if (!op->attrs[i].required && !draw(seed, 2))
            continue;
        fprintf(out, "%s=", op->attrs[i].name);
        put_one_of(out, attributes[op->attrs[i].kind], seed);
        fputc(',', out);
    }
    fputc(')', out);
}

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);

/* Changed bytes seldom parse, so half of the time a call takes the place of a one-letter name, or
 * of the whole program. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    if (!size || draw(&seed, 2))
        return LLVMFuzzerMutate(data, size, room);
    size_t at = draw(&seed, 2 * size);
    while (at < size && !(isalpha(data[at]) && (!at || !isalnum(data[at - 1])) &&
                          (at + 1 == size || !isalnum(data[at + 1]))))
        at++;
    char name[2] = {(char)(at < size ? data[at] : 0)}, *text;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    WANT(NULL, out);
    fwrite(data, 1, *name ? at : 0, out);
    put_call(out, td_catalogue_entry(draw(&seed, td_catalogue_size())), *name ? name : tensors,
             &seed);
    if (*name)
        fwrite(data + at + 1, 1, size - at - 1, out);
    fclose(out);
    length = length < room ? length : room;
    memcpy(data, text, length);
    free(text);
    return length;
}

void fuzz_sow(td_ctx *cx)
{
    (void)cx;
    fuzz_seeds(seeds, TD_COUNT_OF(seeds));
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
