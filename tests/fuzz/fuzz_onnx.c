/* ONNX models. After an empty first line comes a file. After any other comes a tape of choices,
 * from which a model of one node is written, since mutated bytes seldom make a node whose parts
 * agree. */
#include <ctype.h>
#include <math.h>
#include <string.h>

#include "core/program/inspect.h"
#include "core/tensor/dtype.h"
#include "proto/onnx/onnx.h"
#include "proto/onnx/operator.h"
#include "tests/fuzz/properties.h"
#include "tests/unit/proto/protobuf.h"

/* ---- From a tape to a model ---- */

static size_t choose(td_body *tape, size_t choices)
{
    if (!tape->size)
        return 0;
    tape->size--;
    return (unsigned char)*tape->data++ % choices;
}

static int64_t choose_integer(td_body *tape)
{
    static const int64_t odd[] = {INT64_MAX,        INT64_MIN, INT32_MAX, INT32_MIN,
                                  (int64_t)1 << 55, 70000,     17,        -17};
    static const int64_t usual[] = {1, 0, 2, -1, 3, 1, 0, 4, 2, -2, 1, 0, 5, -3, 6};
    size_t which = choose(tape, TD_COUNT_OF(usual) + 1);
    return which < TD_COUNT_OF(usual) ? usual[which] : odd[choose(tape, TD_COUNT_OF(odd))];
}

static float choose_real(td_body *tape)
{
    static const float odd[] = {NAN, INFINITY, 1e-30F};
    size_t which = choose(tape, 32);
    return which < 29 ? (float)choose_integer(tape) / (float)(1 + which % 2) : odd[which - 29];
}

/* One that is empty may have any other sizes. */
static message choose_tensor(td_body *tape, const char *name, bool is_list)
{
    static const int types[] = {1, 7, 1, 7, 1, 2, 3, 6, 9, 10, 11, 16};
    message t = {0};
    int type = types[(choose(tape, TD_COUNT_OF(types)) + is_list) % TD_COUNT_OF(types)];
    size_t count = 1;
    for (size_t axis = 0, rank = (choose(tape, 6) + (is_list ? 1 : 2)) % 6; axis < rank; axis++) {
        int64_t dim = count ? (int64_t)(choose(tape, is_list ? 9 : 5) + 2) % (is_list ? 9 : 5)
                            : choose_integer(tape);
        dim = count * (size_t)dim > 96 ? 1 : dim;
        count *= (size_t)dim;
        put_integer(&t, 1, dim);
    }
    for (size_t i = 0; i < count; i++) {
        if (type == 1)
            put_real(&t, 4, is_list || count < 3 ? choose_real(tape) : (float)i / 3 - 1);
        else if (type == 11)
            put_fixed(&t, 10, &(double){(double)i - 1.5}, sizeof(double));
        else
            put_integer(&t, type == 7 ? 7 : 5,
                        type == 7 ? choose_integer(tape) : (int64_t)choose(tape, 2));
    }
    put_integer(&t, 2, type);
    put_text(&t, 8, name);
    return t;
}

static void put_word(message *m, int field, td_body *tape, const char *choices)
{
    choices = choices ? choices : "ij,jk->ik ...i->... ii i,i";
    for (size_t skip = choose(tape, 8); skip && strchr(choices, ' '); skip--)
        choices = strchr(choices, ' ') + 1;
    put_bytes(m, field, choices, strcspn(choices, " "));
}

static message choose_attribute(td_body *tape, const td_onnx_attr *spec)
{
    message a = {0};
    bool is_list = spec->kind >= TD_ONNX_FLOATS && spec->kind <= TD_ONNX_TEXTS;
    put_text(&a, 1, spec->name);
    put_integer(&a, 20, spec->kind == TD_ONNX_DTYPE ? TD_ONNX_INT : spec->kind);
    for (size_t count = is_list ? (choose(tape, 9) + 2) % 9 : 1; count > 0; count--) {
        if (spec->kind == TD_ONNX_FLOAT || spec->kind == TD_ONNX_FLOATS)
            put_real(&a, is_list ? 7 : 2, choose_real(tape));
        else if (spec->kind == TD_ONNX_TEXT || spec->kind == TD_ONNX_TEXTS)
            put_word(&a, is_list ? 9 : 4, tape, spec->choices);
        else if (spec->kind == TD_ONNX_TENSOR)
            put_message(&a, 5, choose_tensor(tape, "", true));
        else
            put_integer(&a, is_list ? 8 : 3,
                        spec->kind == TD_ONNX_DTYPE ? (int64_t)choose(tape, 17)
                                                    : choose_integer(tape));
    }
    return a;
}

static const td_onnx_operator *row_at(size_t index)
{
    const td_onnx_family *family;
    for (size_t i = 0; (family = td_onnx_family_at(i)); i++)
        for (const td_onnx_operator *row = family->rows; row->foreign.name; row++)
            if (!index--)
                return row;
    return NULL;
}

static message model_of(td_body tape)
{
    const td_onnx_operator *row = row_at(choose(&tape, 256));
    row = row ? row : row_at(0);
    int newest = row->until ? row->until : TD_ONNX_NEWEST_OPSET;
    int opset = newest - (int)choose(&tape, (size_t)(newest - row->since) + 1);
    message graph = {0}, node = {0};
    put_text(&node, 4, row->foreign.name);
    for (size_t i = 0; i < (row->inputs[0] && row->inputs[1] == '*' ? 3 : strlen(row->inputs));
         i++) {
        char letter = td_onnx_input_letter(row, i), name[] = {(char)('a' + i), 0};
        bool given = isupper(letter) || choose(&tape, 2);
        put_text(&node, 1, given ? name : "");
        if (given)
            put_message(&graph, 5, choose_tensor(&tape, name, toupper(letter) == 'K'));
    }
    for (size_t i = 0, more = choose(&tape, (size_t)td_min(row->more_outputs, 3) + 1); i <= more;
         i++) {
        char name[] = {'y', (char)('0' + i), 0};
        put_text(&node, 2, name);
        put_message(&graph, 12, port_named(name));
    }
    for (int i = 0; row->attrs && row->attrs[i].name; i++)
        if (td_onnx_attr_find(row, row->attrs[i].name, opset) == i &&
            (row->attrs[i].required || choose(&tape, 2)))
            put_message(&node, 5, choose_attribute(&tape, &row->attrs[i]));
    put_message(&graph, 1, node);
    return model_around(graph, opset);
}

void fuzz_sow(td_ctx *cx)
{
    (void)cx;
    message whole = varied_model();
    fuzz_seed_bytes("", whole.bytes, whole.size);
    for (size_t i = 0; row_at(i); i++) {
        char tape[64] = {(char)i};
        fuzz_seed_bytes("tape", tape, sizeof tape);
        if (i % 8 == 0) {
            message model = model_of((td_body){.data = tape, .size = sizeof tape});
            fuzz_seed_bytes("", model.bytes, model.size);
        }
    }
    fuzz_words("location offset length Identity Constant value batch");
}

/* ---- What must hold ---- */

static void evaluate(td_ctx *cx, const td_onnx_model *model)
{
    td_call call = {
        TD_RUN, model->program, {model->weights.items, model->weights.count}, .seeded = true};
    td_eval *run = fuzz_evaluate(cx, &call);
    td_results results = run ? td_eval_results(run) : (td_results){0};
    if (results.count && model->weights.count && td_is_float(results.items->dtype)) {
        td_named cotangent = {results.items->name, results.items->tensor};
        call.verb = TD_VJP;
        call.wrt = (td_names){(const char *[]){"*"}, 1};
        call.cotangents = (td_tensors){&cotangent, 1};
        td_eval_free(fuzz_evaluate(cx, &call));
    }
    td_eval_free(run);
}

/* The stored definition gives the same graph again. */
static void restore(td_ctx *cx, const td_onnx_model *model)
{
    td_body definition = {.data = model->definition.data, .size = model->definition.size};
    td_program *again = td_onnx_restore(cx, "m", &definition);
    if (fuzz_demand(cx, again))
        WANT(cx, memcmp(&again->digest, &model->program->digest, sizeof again->digest) == 0);
    td_program_unref(again);
}

static void describe(td_ctx *cx, const td_program *program)
{
    td_buffer out = {.cx = cx};
    td_buffer_text(&out, "{");
    td_onnx_describe(&out, program);
    td_buffer_text(&out, "}");
    if (fuzz_demand(cx, !td_failed(cx)))
        fuzz_want_json(cx, out.data, out.size);
    td_program_write_dot(program, &out);
    fuzz_demand(cx, !td_failed(cx));
    td_free(out.data);
}

void fuzz_one(td_ctx *cx, td_body input)
{
    message written;
    if (*fuzz_take(&input, '\n')) {
        written = model_of(input);
        input = (td_body){.data = written.bytes, .size = written.size};
    }
    td_tensor *file =
        td_tensor_new(cx, TD_UINT8, &(td_shape){1, {sizeof external_bytes}}, external_bytes);
    td_onnx_model model;
    if (fuzz_allow(cx, file && td_onnx_import(cx, "m", &input,
                                              &(td_onnx_files){file, find_only_file}, &model))) {
        restore(cx, &model);
        describe(cx, model.program);
        evaluate(cx, &model);
        td_onnx_model_fini(&model);
    }
    td_tensor_unref(file);
}
