/* Takes a gradient with the library alone: no daemon, and no header but the public one. */
#include <stdio.h>
#include <tensord.h>

static void print(const char *label, const td_tensor *tensor)
{
    const float *elements = tensor->data;
    printf("%s:", label);
    for (size_t i = 0; i < tensor->bytes / sizeof *elements; i++)
        printf(" %g", elements[i]);
    printf("\n");
}

/* A context keeps its first error, so one check after several steps is enough. */
static bool print_gradient(td_ctx *cx, const char *text)
{
    td_program *program = td_program_parse(cx, text);
    td_tensor *x = td_tensor_new(cx, TD_FLOAT32, &(td_shape){2, {2, 2}}, (float[]){1, 2, 3, 4});
    td_tensor *w = td_tensor_new(cx, TD_FLOAT32, &(td_shape){1, {2}}, (float[]){0.5F, -1});
    td_call call = {
        .verb = TD_GRAD,
        .program = program,
        .inputs = {(td_named[]){{"x", x}, {"w", w}}, 2},
        .wrt = {(const char *[]){"w"}, 1},
    };
    td_eval *eval = td_eval_new(cx, &call);
    bool ok = eval && td_eval_run(cx, eval);
    if (ok) {
        print("value", td_eval_results(eval).items[0].tensor);
        print("gradient by w", td_eval_find(eval, "grads", "w"));
    }
    td_eval_free(eval);
    td_tensor_unref(w);
    td_tensor_unref(x);
    td_program_unref(program);
    return ok;
}

int main(int argc, char **argv)
{
    td_error error = {0};
    td_runtime *runtime = td_runtime_new(&(td_options){0}, &error);
    if (!runtime) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    td_ctx cx;
    td_ctx_init(&cx, runtime);
    bool ok = print_gradient(&cx, argc > 1 ? argv[1] : "sum((x @ w) ** 2)");
    if (!ok)
        fprintf(stderr, "%s: %s\n", cx.error.at, cx.error.message);
    td_ctx_fini(&cx);
    td_runtime_free(runtime);
    return !ok;
}
