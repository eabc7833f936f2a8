/* Takes a gradient in a running daemon, which $TENSORD_URL may name. */
#include <stdio.h>
#include <tensord_client.h>

static bool print_gradient(tdc_client *client)
{
    td_tensor *w = tdc_tensor_new(client, TD_FLOAT32, &(td_shape){1, {2}}, (float[]){0.5F, -1});
    bool stored = tdc_put(client, "w", w);
    td_tensor_unref(w);
    if (!stored)
        return false;

    tdc_call call = {.verb = "grad",
                     .program = "sum((x @ w) ** 2)",
                     .inputs = TDC_INPUTS({"x", .json = "[[1,2],[3,4]]"}),
                     .wrt = TDC_NAMES("w")};
    tdc_reply *reply = tdc_compute(client, &call);
    if (!reply)
        return false;
    const float *gradient = tdc_find(reply, "grads/w")->data;
    printf("gradient by w: %g %g\n", gradient[0], gradient[1]);
    tdc_reply_free(reply);
    return true;
}

int main(void)
{
    td_error error;
    tdc_client *client = tdc_new(NULL, &error);
    bool done = client && print_gradient(client);
    if (!done)
        fprintf(stderr, "%s\n", client ? tdc_error(client)->message : error.message);
    tdc_free(client);
    return !done;
}
