/* Named tensors in, named tensors out, through the public API. */
#include "tests/unit/support/bindings.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static int position(const bindings *set, const char *path)
{
    int at = 0;
    while (at < set->count && strcmp(set->items[at].path, path) != 0)
        at++;
    return at;
}

void bind_tensor(bindings *set, td_tensor *tensor, const char *format, ...)
{
    struct binding item = {.tensor = tensor};
    va_list args;
    va_start(args, format);
    vsnprintf(item.path, sizeof item.path, format, args);
    va_end(args);
    int at = position(set, item.path);
    assert_true(at < MOST_BINDINGS);
    if (at < set->count)
        td_tensor_unref(set->items[at].tensor);
    set->count += at == set->count;
    set->items[at] = item;
}

td_tensor *bound(const bindings *set, const char *format, ...)
{
    char path[sizeof set->items->path];
    va_list args;
    va_start(args, format);
    vsnprintf(path, sizeof path, format, args);
    va_end(args);
    int at = position(set, path);
    return at < set->count ? set->items[at].tensor : NULL;
}

bindings bindings_copy(const bindings *set)
{
    for (int i = 0; i < set->count; i++)
        td_tensor_ref(set->items[i].tensor);
    return *set;
}

void bindings_free(bindings *set)
{
    while (set->count)
        td_tensor_unref(set->items[--set->count].tensor);
}

/* ---- Calls ---- */

/* Those whose path is `prefix` and then a name. */
static td_tensors under(const bindings *set, const char *prefix, td_named *room)
{
    size_t count = 0, length = strlen(prefix);
    for (const struct binding *item = set->items; item < set->items + set->count; item++)
        if (strncmp(item->path, prefix, length) == 0 && !strchr(item->path + length, '/'))
            room[count++] = (td_named){item->path + length, item->tensor};
    return (td_tensors){room, count};
}

bindings call_text(td_ctx *cx, td_call call, const char *text, const bindings *given)
{
    static const char *const every_float[] = {"*"};
    td_named room[3][MOST_BINDINGS];
    call.program = td_program_parse(cx, text);
    call.inputs = under(given, "", room[0]);
    call.tangents = under(given, "tangents/", room[1]);
    call.cotangents = under(given, "cotangents/", room[2]);
    call.wrt = call.wrt.count ? call.wrt : (td_names){every_float, 1};
    call.seeded = true;

    bindings answer = {0};
    td_eval *eval = td_eval_new(cx, &call);
    td_results results = eval && td_eval_run(cx, eval) ? td_eval_results(eval) : (td_results){0};
    for (size_t i = 0; i < results.count; i++) {
        const td_result *r = &results.items[i];
        if (r->tensor)
            bind_tensor(&answer, td_tensor_ref(r->tensor), "%s/%s%s%s", r->group, r->name,
                        r->by ? "/" : "", r->by ? r->by : "");
    }
    td_eval_free(eval);
    td_program_unref(call.program);
    return answer;
}

td_tensor *run_text(td_ctx *cx, const char *text, const bindings *given)
{
    bindings answer = call_text(cx, (td_call){.verb = TD_RUN}, text, given);
    if (td_failed(cx))
        fail_msg("%s: %s", text, cx->error.message);
    td_tensor *first = td_tensor_ref(answer.items[0].tensor);
    bindings_free(&answer);
    return first;
}

/* ---- Tensors ---- */

static void *address(const td_tensor *tensor, int64_t index)
{
    return (char *)tensor->data + (size_t)index * td_dtype_size(tensor->dtype);
}

double element(const td_tensor *tensor, int64_t index)
{
    return td_load_real(tensor->dtype, address(tensor, index));
}

td_tensor *random_tensor(td_ctx *cx, uint64_t *seed, td_dtype dtype, const td_shape *shape,
                         double low, double high)
{
    td_tensor *tensor = td_tensor_new(cx, dtype, shape, NULL);
    assert_ok(cx);
    for (int64_t i = 0, count = td_shape_count(shape); i < count; i++) {
        if (td_is_float(dtype))
            td_store_real(dtype, address(tensor, i), random_real(seed, low, high));
        else
            td_store_integer(dtype, address(tensor, i),
                             random_integer(seed, (int64_t)ceil(low), (int64_t)floor(high)));
    }
    return tensor;
}

td_tensor *converted(td_ctx *cx, const td_tensor *tensor, td_dtype dtype)
{
    td_tensor *result = td_tensor_new(cx, dtype, &tensor->shape, NULL);
    assert_ok(cx);
    for (int64_t i = 0, count = td_shape_count(&tensor->shape); i < count; i++) {
        if (td_is_integer(dtype))
            td_store_integer(dtype, address(result, i),
                             td_load_integer(tensor->dtype, address(tensor, i)));
        else
            td_store_real(dtype, address(result, i), element(tensor, i));
    }
    return result;
}

double epsilon(td_dtype dtype)
{
    static const double steps[TD_DTYPE_COUNT] = {
        [TD_FLOAT16] = 0x1p-10,
        [TD_BFLOAT16] = 0x1p-7,
        [TD_FLOAT32] = 0x1p-23,
        [TD_FLOAT64] = 0x1p-52,
    };
    return steps[dtype];
}

/* ---- Differences ---- */

TD_PRINTF(1) static const char *describe(const char *format, ...)
{
    static char text[1024];
    char fresh[sizeof text]; /* an argument may be the last text */
    va_list args;
    va_start(args, format);
    vsnprintf(fresh, sizeof fresh, format, args);
    va_end(args);
    return memcpy(text, fresh, sizeof text);
}

const char *tensor_difference(const td_tensor *got, const td_tensor *wanted, double tolerance)
{
    if (got->dtype != wanted->dtype || !td_shape_equal(&got->shape, &wanted->shape))
        return describe("%s%s is not %s%s", td_dtype_name(got->dtype),
                        td_shape_show(&got->shape).text, td_dtype_name(wanted->dtype),
                        td_shape_show(&wanted->shape).text);
    if (!got->bytes || memcmp(got->data, wanted->data, got->bytes) == 0)
        return NULL;
    int64_t count = td_shape_count(&got->shape);
    double scale = 1;
    for (int64_t i = 0; i < count; i++)
        scale = isfinite(element(wanted, i)) ? fmax(scale, fabs(element(wanted, i))) : scale;
    for (int64_t i = 0; i < count; i++) {
        double x = element(got, i), y = element(wanted, i);
        bool near = x == y || fabs(x - y) <= tolerance * scale || (isnan(x) && isnan(y));
        bool same = memcmp(address(got, i), address(wanted, i), td_dtype_size(got->dtype)) == 0;
        if (!(tolerance > 0 && td_is_float(got->dtype) ? near : same))
            return describe("%s of %s%s is %.17g, not %.17g", td_position_show(&got->shape, i).text,
                            td_dtype_name(got->dtype), td_shape_show(&got->shape).text, x, y);
    }
    return NULL;
}

const char *bindings_difference(const bindings *got, const bindings *wanted, double tolerance)
{
    if (got->count != wanted->count)
        return describe("%d results are not %d", got->count, wanted->count);
    for (const struct binding *item = wanted->items; item < wanted->items + wanted->count; item++) {
        const td_tensor *twin = bound(got, "%s", item->path);
        const char *how = twin ? tensor_difference(twin, item->tensor, tolerance) : "missing";
        if (how)
            return describe("%s: %s", item->path, how);
    }
    return NULL;
}

/* ---- Checks ---- */

void expect_equal_programs(td_ctx *cx, const char *text, const char *formula, double tolerance)
{
    td_tensor *got = run_text(cx, text, &(bindings){0});
    td_tensor *wanted = run_text(cx, formula, &(bindings){0});
    const char *difference = tensor_difference(got, wanted, tolerance);
    if (difference)
        fail_msg("%s: %s", text, difference);
    td_tensor_unref(got);
    td_tensor_unref(wanted);
}

void expect_refusal(td_ctx *cx, const char *text, td_code code, const char *words)
{
    call_text(cx, (td_call){0}, text, &(bindings){0});
    assert_error(cx, code, words);
}

long fail_allocations(td_ctx *cx, const char *what, work_fn *work, const void *arg, long stride)
{
    bindings wanted = work(cx, arg);
    if (td_failed(cx))
        fail_msg("%s: %s", what, cx->error.message);
    context_forget(cx);
    size_t used = td_heap_used(cx->heap);
    long refusals = 0;
    for (long nth = 1, left = 0; !left; nth += stride) {
        td_heap_fail_at(cx->heap, nth);
        bindings got = work(cx, arg);
        left = td_heap_fail_at(cx->heap, 0);
        const char *fault = !td_failed(cx) ? bindings_difference(&got, &wanted, 0)
                            : left || cx->error.code != TD_OUT_OF_MEMORY ? cx->error.message
                                                                         : NULL;
        if (fault)
            fail_msg("%s, failing allocation %ld: %s", what, nth, fault);
        refusals += td_failed(cx);
        bindings_free(&got);
        td_ctx_clear(cx);
        context_forget(cx);
        if (td_heap_used(cx->heap) != used)
            fail_msg("%s, failing allocation %ld: memory is lost", what, nth);
    }
    bindings_free(&wanted);
    return refusals;
}

bool has_step(td_ctx *cx, const td_call *call, const char *part)
{
    td_eval *eval = td_eval_new(cx, call);
    assert_true(eval && td_eval_run(cx, eval));
    td_profile profile = td_eval_profile(eval);
    bool found = false;
    for (size_t i = 0; i < profile.count; i++)
        found |= strstr(profile.steps[i].op, part) != NULL;
    td_eval_free(eval);
    return found;
}
