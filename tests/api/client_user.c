/* Uses the installed client library, beside the compute library, and prints what it gets. */
#include <stdio.h>
#include <tensord_client.h>

enum {
    COUNT = 300000
};

static bool print_name(void *arg, const char *name, const char *json)
{
    (void)arg, (void)json;
    return printf("listed %s\n", name) > 0;
}

static void print_last(const char *label, const td_tensor *tensor)
{
    const float *elements = tensor ? tensor->data : NULL;
    printf("%s %g\n", label, tensor ? elements[tensor->bytes / sizeof *elements - 1] : -1);
}

static void print_result(tdc_reply *reply, const char *path)
{
    print_last(path, tdc_find(reply, path));
    tdc_reply_free(reply);
}

static void call(tdc_client *client, td_tensor *x)
{
    tdc_call op = {.op = "sub", .inputs = TDC_INPUTS({.tensor = x}, {.json = "9"})};
    print_result(tdc_compute(client, &op), "out");

    tdc_call hvp = {.verb = "hvp",
                    .graph = "f",
                    .inputs = TDC_INPUTS({"x", .stored = ".."}),
                    .tangents = TDC_INPUTS({"x", .tensor = x})};
    tdc_job job;
    if (tdc_put_graph(client, "f", "sum(x * x)") && tdc_submit(client, &hvp, &job))
        print_result(tdc_wait(client, job.id, NULL), "hvp/x");

    tdc_delete_graph(client, "f");
    tdc_reply_free(tdc_compute(client, &hvp));
    printf("%s %d\n", td_code_name(tdc_error(client)->code),
           tdc_error_fault(client) == TDC_REFUSED);
}

int main(void)
{
    td_runtime *runtime = td_runtime_new(&(td_options){.workers = 1}, NULL);
    tdc_client *client = tdc_new(NULL, NULL);
    if (!runtime || !client)
        return 1;
    td_ctx cx;
    td_ctx_init(&cx, runtime);
    td_tensor *x = td_tensor_new(&cx, TD_FLOAT32, &(td_shape){1, {COUNT}}, NULL);
    td_tensor *seven = tdc_tensor_new(client, TD_FLOAT32, &(td_shape){0}, &(float){7});
    for (int i = 0; i < COUNT; i++)
        ((float *)x->data)[i] = (float)i;
    tdc_put(client, "..", x);
    tdc_patch(client, "..", "-1", seven);
    tdc_list(client, ".", print_name, NULL);
    call(client, x);
    td_tensor *stored = tdc_get(client, "..", NULL);
    tdc_free(client);
    print_last("stored", stored);
    td_tensor_unref(stored);
    td_tensor_unref(seven);
    td_tensor_unref(x);
    td_ctx_fini(&cx);
    td_runtime_free(runtime);
    return 0;
}
