/* The samples that are written by hand, in the catalogue's families. An op needs lines here only if
 * those that derive.c makes from its signature do not suit it, or are too few. */
#include "tests/unit/ops/samples.h"

#include <string.h>

#include "core/base/arith.h"
#include "core/ops/catalogue.h"
#include "tests/unit/support/fixture.h"

#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

/* clang-format off */
static const sample written[] = {
    /* Create */
    {"zeros([2, 3])"},
    {"zeros([0], 'int8')"},
    {"ones([])"},
    {"ones([2, 3], 'bfloat16')"},
    {"full([2, 3], 1.5)"},
    {"full([3], 7, 'uint8')"},
    {"arange(5)"},
    {"arange(1, -2, -0.5, 'float32')"},
    {"linspace(0, 1, 5)"},
    {"linspace(0, 1, 5, endpoint=false)"},
    {"logspace(0, 2, 3, 'float32')"},
    {"eye(3)"},
    {"eye(2, 3, 'bool')"},
    {"uniform([2, 3], low=-1, high=2, seed=1)"},
    {"normal([2, 3], mean=1, std=2, dtype='float32')"},
    {"full_like(a, 1)", {"[2,3]"}},
    {"one_hot(a, 4)", {"int64[2,3] 0 3"}},

    /* Inspect */
    {"size(a)", {"[2,3]"}},
    {"size(a, axis=-1)", {"[2,3]"}},
    {"unravel_index(a, [3, 4])", {"int64[5] 0 11"}},
    {"ravel_index(a, [3, 4])", {"int32[5,2] 0 2"}},

    /* Move */
    {"transpose(a)", {"[2,3,4]"}},
    {"transpose(a, [1, -1, 0])", {"[2,3,4]"}},
    {"swapaxes(a, 0, -1)", {"[2,3,4]"}},
    {"reshape(a, [-1, 4])", {"[2,3,4]"}},
    {"flatten(a)", {"[2,3,4]"}},
    {"flatten(a, start_dim=1)", {"[2,3,4]"}},
    {"expand_dims(a, [0, -1])", {"[2,3,4]"}},
    {"flip(a)", {"[2,3,4]"}},
    {"flip(a, axis=1)", {"[2,3,4]"}},
    {"tile(a, [2, 1, 3])", {"[2,3,4]"}},
    {"tile(a, [2, 1, 1, 2])", {"[2,3,4]"}},
    {"pad(a, [[1, 0], [0, 2], [1, 1]], value=1)", {"[2,3,4]"}},
    {"pad(a, [[0, 0], [1, 0], [2, 4]], mode='reflect')", {"[4,2,3]"}},
    {"tril(a)", {"[2,3,4]"}},
    {"tril(a, k=-1)", {"[2,3,4]"}},
    {"triu(a, k=1)", {"[2,3,4]"}},
    {"cast(a, 'float64')", {"[2,3,4]"}},
    {"cast(a, 'float32')", {"[2,3,4]"}},
    {"cast(a, 'int32')", {"[2,3,4]"}},
    {"cast(a, 'bool')", {"[2,3,4]"}},
    {"squeeze(a)", {"[1,3,1]"}},
    {"squeeze(a, axis=0)", {"[1,3,1]"}},
    {"moveaxis(a, 0, -1)", {"[2,3,4]"}},
    {"repeat(a, 2, 1)", {"[2,3,4]"}},
    {"roll(a, -4)", {"[2,3]"}},
    {"broadcast_to(a, [2, size(a, 0), 4])", {"[3,1]"}},
    {"concat([a, b, a], axis=1)", {"[2,3]", "[2,4]"}},
    {"stack([a, b])", {"[2,3]", "[2,3]"}},
    {"stack([a, b], axis=-1)", {"[2,3]", "[2,3]"}},
    {"diag(a)", {"[3]"}},
    {"diag(a)", {"[3,4]"}},
    {"trace(a)", {"[3,3]"}},
    {"stop_gradient(a)", {"[2,3]"}, FROZEN},

    /* Index */
    {"slice(a, '1:, ::-2, None')", {"[2,3,4]"}},
    {"slice(a, '..., -1')", {"[2,3,4]"}},
    {"set_slice(a, b, '1:, ::2')", {"[2,3,4]", "[4]"}},
    {"set_slice(a, b, '::-1, 0')", {"[2,3]", "[2]"}},
    {"take(a, b)", {"[4]", "int64[2,3] -4 3"}},
    {"take(a, b, axis=1)", {"[2,3,4]", "uint8[5] 0 2"}},
    {"take_along_axis(a, b)", {"[2,3]", "int64[2,5] -3 2"}},
    {"take_along_axis(a, b, axis=0)", {"[2,3]", "int32[4,1] 0 1"}},
    {"index_add(a, b, c, axis=0)", {"[2,3]", "int64[5] -2 1", "[5,3]"}},
    {"index_add(a, b, c, axis=1)", {"[2,3]", "int64[5] 0 2", "[5]"}},
    {"where(a, b, c)", {"bool[2,3]", "[2,3]", "[3]"}},

    /* Sub-tensors */
    {"subtensors(a, [2, 0])", {"[2,3,4]"}},
    {"subtensors(a, [1])", {"[2,3,4]"}},

    /* Products */
    {"matmul(a, b)", {"[2,3]", "[3,4]"}},
    {"matmul(a, b)", {"[3]", "[2,3,4]"}},
    {"matmul(a, b)", {"[2,3,4]", "[4]"}},
    {"matmul(a, b)", {"[3]", "[3]"}},
    {"matmul(a, b, transpose_a=true)", {"[5,1,3,2]", "[6,3,4]"}},
    {"matmul(a, b, transpose_b=true)", {"[2,3,4]", "[5,4]"}},
    {"tensordot(a, b)", {"[2,3,4]", "[3,4,5]"}},
    {"tensordot(a, b, axes=[[2, 0], [0, 1]])", {"[2,3,4]", "[4,2,5]"}},
    {"tensordot(a, b, axes=0)", {"[2,3]", "[4]"}},
    {"dot(a, b)", {"[3]", "[3]"}},
    {"dot(a, b)", {"[2,3]", "[3,4]"}},
    {"outer(a, b)", {"[2,3]", "[2,4]"}},
    {"outer(a, b, mean=true)", {"[2,3]", "[2,4]"}},
    {"einsum('bij,bjk->bki', a, b)", {"[2,3,4]", "[2,4,5]"}},
    {"einsum('ij,jk,kl', a, b, c)", {"[2,3]", "[3,4]", "[4,5]"}},
    {"einsum('iij->i', a)", {"[3,3,2]"}},
    {"einsum('...i,i->...', a, b)", {"[2,3,4]", "[4]"}},

    /* Linear algebra. The identity keeps each matrix well conditioned at every size. */
    {"solve(a + 3 * eye(size(a, -1)), b)", {"[3,3] -0.4 0.4", "[3]"}},
    {"solve(a + 3 * flip(eye(size(a, -1)), 0), b)", {"[2,1,3,3] -0.4 0.4", "[4,3,2]"}},
    {"solve_triangular(a, b)", {"[3,3] 1 2", "[3]"}},
    {"solve_triangular(a + 3 * eye(size(a, -1)), b, true, true)", {"[2,3,3] -0.4 0.4", "[3,4]"}},
    {"solve_triangular(a, b, lower=true, unit_diagonal=true)", {"[3,3] -0.4 0.4", "[2,3,4]"}},
    {"lstsq(a + 3 * eye(size(a, -2), size(a, -1)), b)", {"[4,3] -0.4 0.4", "[4]"}},
    {"lstsq(a + 3 * eye(size(a, -2), size(a, -1)), b)", {"[2,4,3] -0.4 0.4", "[4,5]"}},
    {"inv(a + 3 * flip(eye(size(a, -1)), 0))", {"[2,3,3] -0.4 0.4"}},
    {"cholesky(a @ a.T + 2 * eye(size(a, 0)))", {"[3,4] -0.5 0.5"}},
    {"cholesky(a + swapaxes(a, -1, -2) + 4 * eye(size(a, -1)), true)", {"[2,3,3] -0.2 0.2"}},
    {"det(a + flip(eye(size(a, -1)), 0))", {"[2,3,3] -0.2 0.2"}},
    {"logdet(a + 3 * eye(size(a, -1)))", {"[2,3,3] -0.4 0.4"}},
    {"logabsdet(a + 3 * flip(eye(size(a, -1)), 0))", {"[3,3] -0.4 0.4"}},

    /* Quantized */
    {"quantize(a, b, c)", {"[2,3]", "float32[] 0.125 0.125", "int8[] -3 3"}},
    {"quantize(a, b, c, dtype='uint8', axis=1)", {"[2,3]", "float32[3] 0.25 0.25", "uint8[3] 0 9"}},
    {"dequantize(a, b, c)", {"int8[2,3] -9 9", "[] 0.1 1", "int8[] -3 3"}},
    {"dequantize(a, b, c, axis=0)", {"uint8[2,3] 0 9", "[2] 0.1 1", "uint8[2] 0 3"}},
    {"quantized_matmul(a, 0.5, 3, b, 0.25, -2, 64, 100)",
     {"uint8[5,2,3] 0 255", "int8[3,4] -128 127"}},
    {"quantized_matmul(a, 0.5, 3, b, 0.25, -2, c, 100)",
     {"uint8[2,3] 0 255", "int8[3,37] -128 127", "float64[2,1] 30 60"}},
    {"quantized_matmul(a, 0.5, 0, b, 0.25, 1, 64, -5, transpose_a=true, transpose_b=true)",
     {"int8[3,2] -128 127", "int8[4,3] -128 127"}},

    /* Unary */
    {"log1p(a)", {"[2,3] -0.5 2"}},
    {"tan(a)", {"[2,3] -1 1"}},
    {"lgamma(a)", {"[2,3] 0.5 3"}},
    {"lgamma(a)", {"[2,3] -1.7 -1.3"}},

    /* Binary */
    {"add(a, b)", {"[2,1,3]", "[4,3]"}},
    {"sub(a, b)", {"[2,1,3]", "[4,3]"}},
    {"mul(a, b)", {"[2,1,3]", "[4,3]"}},
    {"maximum(a, b)", {"[2,1,3]", "[4,3]"}},
    {"minimum(a, b)", {"[2,1,3]", "[4,3]"}},
    {"logaddexp(a, b)", {"[2,1,3]", "[4,3]"}},
    {"squared_error(a, b)", {"[2,1,3]", "[4,3]"}},
    {"div(a, b)", {"[2,3] -5 5", "[3] 1 3"}},
    {"div(a, b)", {"[2,1] -5 5", "[2,3] -3 -1"}},
    {"floor_divide(a, b)", {"[2,3] -5 5", "[3] 1 3"}},
    {"floor_divide(a, b)", {"[2,1] -5 5", "[2,3] -3 -1"}},
    {"remainder(a, b)", {"[2,3] -5 5", "[3] 1 3"}},
    {"remainder(a, b)", {"[2,1] -5 5", "[2,3] -3 -1"}},
    {"fmod(a, b)", {"[2,3] -5 5", "[3] 1 3"}},
    {"fmod(a, b)", {"[2,1] -5 5", "[2,3] -3 -1"}},
    {"atan2(a, b)", {"[2,3] -5 5", "[3] 1 3"}},
    {"atan2(a, b)", {"[2,1] -5 5", "[2,3] -3 -1"}},
    {"mul(a, a)", {"[2,3]"}},
    {"pow(a, b)", {"[2,3] 0.5 2", "[3] 0 2"}},
    {"pow(a, 3)", {"[2,3]"}},
    {"pow(a, -0.5)", {"[2,3] 0.5 2"}},
    {"pow(2, a)", {"[2,3] 0 2"}},
    {"clamp(a, b, c)", {"[2,3]", "[3] -1 0", "[] 0 1"}},
    {"clamp(a, max=b)", {"[2,3]", "[2,1]"}},
    {"lerp(a, b, c)", {"[2,3]", "[3]", "[2,1] 0 1"}},

    /* Compare */
    {"isclose(a, b)", {"[2,3]", "[3]"}},
    {"bitwise_not(a) & 1", {"[2,3]"}},
    {"isclose(a, b, rtol=0.25, atol=0.5)", {"[2,3]", "[2,3]"}},
    {"allclose(a, b, atol=3)", {"[2,3]", "[3]"}},
    {"array_equal(a, b)", {"[2,3]", "[2,3]"}},

    /* Reduce */
    {"sum(a)", {"[2,3]"}},
    {"sum(a, axis=[0, -1], keepdims=true)", {"[2,3,4]"}},
    {"mean(a)", {"[2,3]"}},
    {"mean(a, axis=[0, -1], keepdims=true)", {"[2,3,4]"}},
    {"prod(a)", {"[2,3] -1.5 1.5"}},
    {"prod(a, axis=[0, -1], keepdims=true)", {"[2,3,4] -1.5 1.5"}},
    {"max(a)", {"[2,3]"}, NEVER_EMPTY},
    {"max(a, axis=[0, -1], keepdims=true)", {"[2,3,4]"}},
    {"min(a)", {"[2,3]"}, NEVER_EMPTY},
    {"min(a, axis=[0, -1], keepdims=true)", {"[2,3,4]"}},
    {"any(a)", {"[2,3]"}},
    {"any(a, axis=[0, -1], keepdims=true)", {"[2,3,4]"}},
    {"all(a)", {"[2,3]"}},
    {"all(a, axis=[0, -1], keepdims=true)", {"[2,3,4]"}},
    {"logsumexp(a)", {"[2,3]"}},
    {"logsumexp(a, axis=[0, -1], keepdims=true)", {"[2,3,4]"}},
    {"var(a)", {"[2,3]"}},
    {"var(a, axis=[0, -1], keepdims=true)", {"[2,3,4]"}},
    {"std(a)", {"[2,3]"}},
    {"std(a, axis=[0, -1], keepdims=true)", {"[2,3,4]"}},
    {"norm(a)", {"[2,3]"}},
    {"norm(a, axis=[0, -1], keepdims=true)", {"[2,3,4]"}},
    {"argmax(a)", {"[2,3]"}, NEVER_EMPTY},
    {"argmax(a, axis=1, keepdims=true)", {"[2,3,4]"}},
    {"argmin(a)", {"[2,3]"}, NEVER_EMPTY},
    {"argmin(a, axis=1, keepdims=true)", {"[2,3,4]"}},
    {"sum(a, axis=1)", {"[2,3,4]"}},
    {"prod(a, axis=0)", {"[5,2] -1.5 1.5"}},
    {"max(a, axis=-1)", {"[2,3,4]"}},
    {"var(a, axis=1, ddof=1)", {"[2,3,4]"}},
    {"norm(a, axis=1, ord=1)", {"[2,3]"}},
    {"norm(a, axis=1, ord=3)", {"[2,3]"}},
    {"norm(a, axis=1, ord=inf)", {"[2,3]"}},
    {"cumsum(a)", {"[5]"}},
    {"cumsum(a, axis=1)", {"[2,3,4]"}},

    /* Order */
    {"sort(a)", {"[2,3,4]"}},
    {"sort(a, axis=0, descending=true)", {"[5,2]"}},
    {"argsort(a)", {"[2,3,4]"}},
    {"argsort(a, axis=0, descending=true)", {"[5,2]"}},
    {"topk(a, 2)", {"[3,5]"}},
    {"topk(a, 3, axis=0, largest=false)", {"[5,2]"}},
    {"argtopk(a, 2)", {"[3,5]"}},
    {"argtopk(a, 3, axis=0, largest=false)", {"[5,2]"}},

    /* Series */
    {"diff(a, 2, axis=0)", {"[5,3]"}},
    {"cumprod(a, 1)", {"[2,7] -1.2 1.2"}},
    {"cummax(a)", {"[6]"}},
    {"cummin(a, 0)", {"[5,2]"}},
    {"trapezoid(a, dx=0.5)", {"[2,4]"}},
    {"trapezoid(a, b, axis=0)", {"[4,2]", "[4]"}},
    {"convolve(a, b)", {"[5] -1 1", "[3] -1 1"}, NEVER_EMPTY},
    {"searchsorted(sort(a), b)", {"[5]", "[2,3]"}},
    {"interp(a, arange(len(b)) + b, c)", {"[3] -1 4", "[4] 0 0.4", "[4]"}},

    /* Statistics */
    {"nan_to_num(a)", {"[2,3]"}},
    {"nansum(a, 0)", {"[2,3]"}},
    {"nanmean(a, 0)", {"[2,3]"}},
    {"median(a, 1, true)", {"[3,4]"}},
    {"quantile(a, b, 0)", {"[5,3]", "[2] 0.1 0.9"}},
    {"cov(a, b)", {"[2,5]", "[5]"}},
    {"corrcoef(a, rowvar=false)", {"[7,2]"}},

    /* Networks */
    {"softmax(a)", {"[2,3]"}},
    {"softmax(a, axis=1)", {"[2,3,4]"}},
    {"log_softmax(a)", {"[2,3]"}},
    {"log_softmax(a, axis=1)", {"[2,3,4]"}},
    {"layer_norm(a)", {"[2,5]"}},
    {"layer_norm(a, b, c, eps=0.1)", {"[2,3,4]", "[4]", "[4]"}},
    {"layer_norm(a, bias=b, eps=0.1)", {"[2,3]", "[3]"}},
    {"rms_norm(a)", {"[2,5]"}},
    {"rms_norm(a, b, eps=0.1)", {"[2,3,4]", "[4]"}},
    {"attention(a, b, c)", {"[2,3,4]", "[2,5,4]", "[2,5,6]"}},
    {"attention(a, b, c, causal=true, scale=0.25)", {"[2,3,5,4]", "[2,1,5,4]", "[2,1,5,4]"}},
    {"attention(a, b, c, d, e)", {"[2,4,3]", "[2,5,3]", "[2,5,6]", "bool[4,5]", "[2,1,5]"}},
    {"conv(a, b)", {"[2,3,7] -1 1", "[4,3,2] -1 1"}},
    {"conv(a, b, c, stride=2, padding=1)", {"[2,4,6,7] -1 1", "[5,4,3,3] -1 1", "[5]"}},
    {"conv(a, b, stride=[1, 2], padding=[2, 0], dilation=[2, 1], groups=2)",
     {"[5,4,7,8] -1 1", "[6,2,3,1] -1 1"}},
    {"conv(a, b, stride=2, padding=[[0, 1], [2, 1]])", {"[1,2,4,5] -1 1", "[3,2,3,3] -1 1"}},
    {"conv_transpose(a, b)", {"[2,3,4] -1 1", "[3,2,2] -1 1"}},
    {"conv_transpose(a, b, c, stride=2, padding=1, groups=2, output_padding=[0, 1])",
     {"[5,4,3,2] -1 1", "[4,1,3,3] -1 1", "[2]"}},
    {"max_pool(a, 3, 2, padding=[[0, 2], [1, 0]], ceil_mode=true)", {"[1,2,5,5]"}},
    {"avg_pool(a, 3, 2, padding=1, ceil_mode=true, count_include_pad=false)", {"[1,2,4,5]"}},
    {"max_pool(a, kernel=2)", {"[2,3,7]"}},
    {"max_pool(a, kernel=[3, 2], stride=[2, 1], padding=1)", {"[2,3,5,6]"}},
    {"avg_pool(a, kernel=2)", {"[2,3,7]"}},
    {"avg_pool(a, kernel=[3, 2], stride=[2, 1], padding=1)", {"[2,3,5,6]"}},
    {"dropout(a, 0.5)", {"[4,5]"}, DRAWN},

    /* Losses */
    {"cross_entropy(a, b)", {"[2,3,4]", "int64[2,3] 0 3"}},
    {"cross_entropy(a, b, ignore_index=1)", {"[7,3]", "uint8[7] 0 2"}},
    {"cross_entropy(a, b, reduction='sum')", {"[2,3]", "int32[2] 0 2"}},
    {"cross_entropy(a, b, reduction='none')", {"[2,3,4]", "int64[2,3] 0 3"}},
    {"binary_cross_entropy_with_logits(a, b)", {"[2,3]", "[2,3] 0 1"}},
    {"binary_cross_entropy_with_logits(a, b, reduction='none')", {"[2,3]", "[2,3] 0 1"}},
};
/* clang-format on */

bool is_sample_of(const sample *s, const char *op)
{
    return strncmp(s->text, op, strlen(op)) == 0 && s->text[strlen(op)] == '(';
}

static bool is_written(const char *op)
{
    for (size_t i = 0; i < TD_COUNT_OF(written); i++)
        if (is_sample_of(&written[i], op))
            return true;
    return false;
}

const sample_list *all_samples(void)
{
    static sample_list all;
    if (all.count)
        return &all;
    for (size_t i = 0; i < TD_COUNT_OF(written); i++)
        all.items[all.count++] = written[i];
    td_ctx *cx = context_new((td_options){.workers = 1});
    for (size_t op = 0; op < td_catalogue_size(); op++)
        if (!is_written(td_catalogue_entry(op)->name))
            derive_samples(cx, td_catalogue_entry(op), &all);
    context_free(cx);
    return &all;
}
