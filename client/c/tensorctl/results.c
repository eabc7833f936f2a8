/* Printing what a call came to. */
#include <string.h>

#include "client/c/tensorctl/array.h"
#include "client/c/tensorctl/replies.h"
#include "core/tensor/dtype.h"
#include "core/tensor/shape.h"

#define OUTPUTS "outputs/"

enum {
    LONGEST_LABEL = 24 /* beside its tensor; a longer one stands above */
};

static bool is_output(const char *path)
{
    return strncmp(path, OUTPUTS, strlen(OUTPUTS)) == 0 || !strchr(path, '/');
}

static const char *label_of(const char *path)
{
    return is_output(path) && strchr(path, '/') ? path + strlen(OUTPUTS) : path;
}

static void print_tensor(invocation *in, const char *label, const td_tensor *tensor)
{
    int indent = label ? shown_width(label, strlen(label)) + 3 : 0;
    if (label) {
        show(stdout, label);
        indent = indent > LONGEST_LABEL && tensor->shape.rank ? 0 : indent;
        fputs(indent ? " = " : " =\n", stdout);
    }
    bool large = td_shape_count(&tensor->shape) > ELIDE_ABOVE && !option_value(in, OPTION_ALL);
    print_array(tensor, large ? &tensor->shape : NULL, indent);
}

/* Walks the JSON for the results that were stored, or that are only types. */
static void print_descriptions(invocation *in, const tdc_reply *reply, td_json node,
                               const char *path)
{
    if (tdc_member(node, "dtype").kind != TD_JSON_STRING) {
        for (td_member m = {.of = node}; td_json_next(&m);)
            print_descriptions(in, reply, m.value,
                               format_text(in, "%s%s%s", path, *path ? "/" : "", m.key));
    } else if (has(node, "version")) {
        if (!option_value(in, OPTION_QUIET))
            describe_stored(in, node);
    } else if (!tdc_find(reply, path)) {
        print_line("%s: %s", label_of(path), type_text(in, node));
    }
}

static void print_training(invocation *in, td_json root, const td_tensor *losses)
{
    size_t size = td_dtype_size(losses->dtype), stored = items_at(root, "tensors").count;
    bool converged = tdc_is_true(tdc_member(root, "converged"));
    if (losses->bytes == size && !converged)
        print_line("took one step; --steps or --epochs takes more");
    else if (losses->bytes)
        print_line("loss %.6g at step 1, %.6g at step %s; gradient norm %.3g%s",
                   td_load_real(losses->dtype, losses->data),
                   td_load_real(losses->dtype, (char *)losses->data + losses->bytes - size),
                   text_at(in, root, "steps"), number_at(root, "grad_norm"),
                   converged ? "; converged" : "");
    else
        print_line("no step was needed, or none helped");
    if (stored > 8)
        print_line("stored %zu tensors", stored);
    else
        describe_stored(in, root);
}

static void print_profile(invocation *in, td_json profile)
{
    td_json_list steps = items_at(profile, "steps");
    table t = {in, .columns = 3};
    table_add(&t, (const char *[]){"STEP", "RESULT", "MS"});
    for (size_t i = 0; i < steps.count; i++) {
        td_json step = steps.items[i];
        table_add(&t, (const char *[]){text_at(in, step, "op"), type_text(in, step),
                                       format_text(in, "%.3f", number_at(step, "ms"))});
    }
    putchar('\n');
    table_print(&t, "The plan has no steps.");
    print_line("peak memory: %s", size_text(in, number_at(profile, "peak_bytes")));
}

void print_results(invocation *in, const tdc_reply *reply)
{
    td_json root = json_of_reply(in, reply);
    const td_tensor *losses = has(root, "steps") ? tdc_find(reply, "losses") : NULL;
    td_tensors all = reply->tensors;
    progress_clear();
    for (int outputs = 1; outputs >= 0; outputs--)
        for (const td_named *item = all.items; all.count && item < all.items + all.count; item++)
            if (is_output(item->name) == outputs && item->tensor != losses)
                print_tensor(in,
                             all.count == 1 && outputs && !root.kind ? NULL : label_of(item->name),
                             item->tensor);
    print_descriptions(in, reply, root, "");
    if (losses && !option_value(in, OPTION_QUIET))
        print_training(in, root, losses);
    if (has(root, "profile"))
        print_profile(in, tdc_member(root, "profile"));
}
