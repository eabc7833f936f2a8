/* Scaled dot-product attention. */
#include <math.h>

#include "core/ops/softmax.h"

/* The inputs of every node here start with these, all broadcast to one batch. A mask or bias that
 * was left out is there too, as all true or all 0. */
enum {
    Q,
    K,
    V,
    MASK,
    BIAS,
    INPUTS
};

typedef struct form {
    double scale;
    int64_t causal;
} form;

static td_val masked_scores(td_builder *b, const form *f, const td_val *in)
{
    td_val product = td_matmul(b, in[Q], td_transposed(b, in[K]));
    td_val scores = td_add(b, td_scale(b, product, f->scale), in[BIAS]);
    td_val hidden = td_scalar(b, -INFINITY);
    if (f->causal) {
        td_val query = td_iota(b, td_dim(in[Q], -2), 0, 2),
               key = td_iota(b, td_dim(in[K], -2), 1, 2);
        scores = td_where(b, td_le(b, key, query), scores, hidden);
    }
    return td_where(b, in[MASK], scores, hidden);
}

static td_shape batch_of(td_val x)
{
    td_shape batch = *x->shape;
    batch.rank -= 2;
    return batch;
}

static td_shape batched(td_shape batch, int64_t rows, int64_t cols)
{
    batch.dims[batch.rank++] = rows;
    batch.dims[batch.rank++] = cols;
    return batch;
}

static bool find_batch(td_builder *b, td_val q, td_val k, td_val v, td_shape *batch)
{
    td_shape of_q = batch_of(q), of_k = batch_of(k), of_v = batch_of(v);
    const char *fault = NULL;
    if (of_q.rank < 0 || of_k.rank < 0 || of_v.rank < 0)
        fault = "each must be [..., length, width]";
    else if (td_dim(q, -1) != td_dim(k, -1))
        fault = "q and k differ in width";
    else if (td_dim(k, -2) != td_dim(v, -2))
        fault = "k and v differ in length";
    else if (!td_shape_broadcast(&of_q, &of_k, batch) || !td_shape_broadcast(batch, &of_v, batch))
        fault = "the batches do not broadcast";
    if (fault)
        td_reject(b, TD_SHAPE_MISMATCH, "q is %s, k is %s and v is %s: %s", TD_SHOW(q), TD_SHOW(k),
                  TD_SHOW(v), fault);
    return !fault;
}

static td_val over_scores(td_builder *b, const char *name, td_val x, const td_shape *scores)
{
    td_shape both;
    if (!td_shape_broadcast(x->shape, scores, &both) || !td_shape_equal(&both, scores))
        return td_reject(b, TD_SHAPE_MISMATCH, "%s is %s, and does not broadcast to the scores, %s",
                         name, TD_SHOW(x), td_shape_show(scores).text);
    return td_broadcast(b, x, scores);
}

static td_val attention_build(td_builder *b, const td_args *a)
{
    td_val in[INPUTS] = {0};
    for (int i = 0; i < a->inputs; i++)
        in[i] = a->in[i];
    td_shape batch;
    if (!find_batch(b, in[Q], in[K], in[V], &batch))
        return &b->poison;
    if (in[MASK] && in[MASK]->dtype != TD_BOOL)
        return td_reject(b, TD_BAD_DTYPE,
                         "mask is %s, and must be bool; numbers to add to the scores go in bias",
                         td_dtype_name(in[MASK]->dtype));
    td_shape scores = batched(batch, td_dim(in[Q], -2), td_dim(in[K], -2));
    if (!td_shape_check(b->cx, TD_SHAPE_MISMATCH, &scores))
        return &b->poison;
    form f = {a->attr[1].given ? a->attr[1].number : 1 / sqrt(fmax((double)td_dim(in[Q], -1), 1)),
              a->attr[0].integer};
    for (int i = Q; i <= V; i++) {
        td_shape shape = batched(batch, td_dim(in[i], -2), td_dim(in[i], -1));
        in[i] = td_broadcast(b, in[i], &shape);
    }
    in[MASK] =
        in[MASK] ? over_scores(b, "mask", in[MASK], &scores) : td_full(b, TD_BOOL, &scores, 1);
    in[BIAS] =
        in[BIAS] ? over_scores(b, "bias", in[BIAS], &scores) : td_full(b, in[Q]->dtype, &scores, 0);
    return td_matmul(b, td_plain_softmax(b, masked_scores(b, &f, in), scores.rank - 1), in[V]);
}

const td_op td_op_attention = {
    TD_OP("attention",
          "`softmax(q @ k.T * scale + bias) @ v`, over the keys where `mask` is true. With "
          "`causal`, query i sees keys 0 to i. `scale` is `1 / sqrt(width)` unless given.",
          "q", "k", "v", "mask", "bias"),
    .signature.optional = 2,
    TD_ATTRS(TD_DEFAULT("causal", BOOL, false), TD_OPTIONAL("scale", FLOAT)),
    .types = TD_TYPES_FLOAT,
    .exempt = 1 << MASK,
    .build = attention_build,
};
