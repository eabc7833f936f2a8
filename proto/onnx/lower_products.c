/* Matrix products, attention and rotary embeddings. */
#include <inttypes.h>
#include <math.h>

#include "proto/onnx/lowering.h"

static td_val matmul(td_builder *b, const td_onnx_use *n)
{
    return USE(b, matmul, n->in, 2);
}

static td_val det(td_builder *b, const td_onnx_use *n)
{
    return USE(b, det, n->in, 1);
}

static td_val scaled(td_builder *b, td_val x, double factor)
{
    if (factor == 1)
        return x;
    return td_scale(b, td_is_float(x->dtype) ? x : td_cast(b, x, TD_FLOAT64), factor);
}

static td_val gemm(td_builder *b, const td_onnx_use *n)
{
    double beta = td_onnx_real(n, "beta");
    td_needs_rank(b, n->in[0], "A", n->opset < 29 ? 2 : 1, n->opset < 29 ? 2 : TD_MAX_RANK);
    td_needs_rank(b, n->in[1], "B", 2, 2);
    td_val y = USE(b, matmul, n->in, 2,
                   .attr = {td_int_attr(td_onnx_int(n, "transA") != 0),
                            td_int_attr(td_onnx_int(n, "transB") != 0)});
    y = scaled(b, y, td_onnx_real(n, "alpha"));
    if (n->in[2] && beta != 0)
        y = USE(b, add, TD_IN(y, td_broadcast(b, scaled(b, n->in[2], beta), y->shape)));
    return td_cast(b, y, n->in[0]->dtype);
}

static td_val einsum(td_builder *b, const td_onnx_use *n)
{
    td_attr equation = {.text = td_onnx_literal(n, "equation")->text};
    return td_cast(b, USE(b, einsum, n->in, n->inputs, .attr = {equation}), n->in[0]->dtype);
}

/* ---- Attention ---- */

enum {
    Q,
    K,
    V,
    MASK,
    PAST_K,
    PAST_V,
    LENGTHS
};

/* [batch, heads, positions, width], from that or from [batch, positions, heads * width]. */
static td_val by_heads(td_builder *b, const td_onnx_use *n, td_val x, const char *attr)
{
    int64_t heads = td_onnx_int(n, attr);
    if (!td_needs_rank(b, x, "an input", 3, 4) || td_rank(x) == 4)
        return x;
    if (heads < 1)
        return td_reject(b, TD_BAD_ATTRIBUTE, "an input of rank 3 needs %s", attr);
    x = td_reshape_to(b, x, SHAPE(td_dim(x, 0), td_dim(x, 1), heads, td_dim(x, 2) / heads));
    return PERMUTE(b, x, 0, 2, 1, 3);
}

static td_val like_input(td_builder *b, td_val y, td_val x)
{
    y = td_cast(b, y, x->dtype);
    return td_rank(x) == 3 ? td_merge_last(b, y, td_axis_bit(1) | td_axis_bit(3)) : y;
}

static td_val with_past(td_builder *b, const td_onnx_use *n, int input)
{
    td_val x = by_heads(b, n, n->in[input], "kv_num_heads"), past = n->in[input - K + PAST_K];
    return past ? USE(b, concat, TD_IN(past, x), .attr = {td_int_attr(2)}) : x;
}

/* Each head of keys or values serves several neighbouring heads of queries. */
static td_val shared_out(td_builder *b, td_val x, int64_t heads)
{
    int64_t batch = td_dim(x, 0), own = td_dim(x, 1), rows = td_dim(x, 2), width = td_dim(x, 3);
    if (!own || heads % own)
        return td_reject(b, TD_SHAPE_MISMATCH,
                         "%" PRId64 " heads of keys cannot serve %" PRId64 " of queries", own,
                         heads);
    x = td_broadcast_to(b, td_insert_axes(b, x, td_axis_bit(2)),
                        SHAPE(batch, own, heads / own, rows, width));
    return td_reshape_to(b, x, SHAPE(batch, heads, rows, width));
}

static td_val both(td_builder *b, td_val mask, td_val more)
{
    return mask ? td_and(b, mask, more) : more;
}

/* Which keys each query sees by position, or NULL for all. The queries come after the past. */
static td_val visible(td_builder *b, const td_onnx_use *n, td_val q, td_val k, bool causal)
{
    td_val keys = td_iota(b, td_dim(k, 2), 3, 4), mask = NULL;
    td_val first = td_integer(b, n->in[PAST_K] ? td_dim(n->in[PAST_K], 2) : 0);
    if (n->in[LENGTHS]) {
        td_val lengths =
            td_cast(b, td_along_axis(b, n->in[LENGTHS], q, 0, "nonpad_kv_seqlen"), TD_INT64);
        mask = td_lt(b, keys, lengths);
        first = td_sub(b, lengths, td_integer(b, td_dim(q, 2)));
    }
    td_val ahead = td_sub(b, keys, td_add(b, td_iota(b, td_dim(q, 2), 2, 4), first));
    int64_t left = td_onnx_int(n, "left_window_size");
    int64_t right = causal ? 0 : td_onnx_int(n, "right_window_size");
    mask = left < 0 ? mask : both(b, mask, td_le(b, td_integer(b, -left), ahead));
    return right < 0 ? mask : both(b, mask, td_le(b, ahead, td_integer(b, right)));
}

/* The long way, for a cap on the scores or a look at them. */
static td_val attend_in_stages(td_builder *b, const td_onnx_use *n, const td_val *in, double scale)
{
    double cap = td_onnx_real(n, "softcap");
    td_val mask = in[3], bias = in[4], stages[4];
    stages[0] = td_scale(b, USE(b, matmul, in, 2, .attr = {{0}, td_int_attr(true)}), scale);
    stages[1] = stages[0];
    if (cap > 0)
        stages[1] = td_scale(b, td_unary(b, &td_op_tanh, td_scale(b, stages[0], 1 / cap)), cap);
    stages[2] = td_add(b, stages[1], td_broadcast(b, bias, stages[1]->shape));
    if (mask)
        stages[2] = td_where(b, td_broadcast(b, mask, stages[1]->shape), stages[2],
                             td_scalar(b, -INFINITY));
    stages[3] = USE(b, softmax, TD_IN(stages[2]), .attr = {td_int_attr(-1)});
    if (n->result)
        return td_cast(b, stages[td_onnx_int(n, "qk_matmul_output_mode")], n->in[Q]->dtype);
    return like_input(b, USE(b, matmul, TD_IN(stages[3], in[V])), n->in[Q]);
}

static td_val attention(td_builder *b, const td_onnx_use *n)
{
    if (!n->in[PAST_K] != !n->in[PAST_V] || (n->in[PAST_K] && n->in[LENGTHS]))
        return td_reject(b, TD_BAD_ATTRIBUTE,
                         "past_key goes with past_value, and not with nonpad_kv_seqlen");
    if (n->result == K || n->result == V)
        return with_past(b, n, n->result);
    td_val q = by_heads(b, n, n->in[Q], "q_num_heads"), given = n->in[MASK];
    td_dtype dtype = td_dtype_promote(td_wide_dtype(q->dtype),
                                      td_onnx_type(b, n, "softmax_precision", TD_FLOAT32));
    td_val in[] = {q, shared_out(b, with_past(b, n, K), td_dim(q, 1)),
                   shared_out(b, with_past(b, n, V), td_dim(q, 1)), NULL, NULL};
    if (!td_needs_floats(b, q) || (given && !td_needs_rank(b, given, "attn_mask", 1, 4)))
        return &b->poison;
    bool staged = n->result || td_onnx_real(n, "softcap") > 0, causal = td_onnx_int(n, "is_causal");
    bool own_causal = causal && !staged && !n->in[PAST_K] && !n->in[LENGTHS];
    in[3] = visible(b, n, q, in[K], causal && !own_causal);
    if (given) {
        int64_t missing = td_max(td_dim(in[K], 2) - td_dim(given, -1), 0);
        given = td_pad_axis(b, given, td_rank(given) - 1, 0, missing,
                            td_extreme(b, given->dtype, false));
        if (given->dtype == TD_BOOL)
            in[3] = both(b, in[3], given);
        else
            in[4] = td_cast(b, given, dtype);
    }
    for (int i = Q; i <= V; i++)
        in[i] = td_cast(b, in[i], dtype);
    double scale =
        td_onnx_has(n, "scale") ? td_onnx_real(n, "scale") : 1 / sqrt((double)td_dim(q, 3));
    if (staged)
        return attend_in_stages(b, n, in, scale);
    return like_input(
        b, USE(b, attention, in, 5, .attr = {td_int_attr(own_causal), td_real_attr(scale)}),
        n->in[Q]);
}

/* ---- RotaryEmbedding ---- */

/* As [batch, 1, positions, pairs]. */
static td_val angles(td_builder *b, td_val cache, td_val positions)
{
    if (positions)
        cache = USE(b, take, TD_IN(cache, positions), .attr = {td_int_attr(0)});
    td_needs_rank(b, cache, "a cache at the positions", 3, 3);
    return td_insert_axes(b, cache, td_axis_bit(1));
}

static td_val rotary_embedding(td_builder *b, const td_onnx_use *n)
{
    td_val x = td_widen(b, by_heads(b, n, n->in[0], "num_heads"));
    td_val cosine = angles(b, n->in[1], n->in[3]), sine = angles(b, n->in[2], n->in[3]);
    int64_t width = td_onnx_int(n, "rotary_embedding_dim");
    width = width ? width : td_dim(x, 3);
    if (width < 0 || width % 2 || width > td_dim(x, 3))
        td_reject(b, TD_BAD_ATTRIBUTE, "cannot rotate %" PRId64 " elements of heads of %" PRId64,
                  width, td_dim(x, 3));
    if (td_broken(b))
        return &b->poison;
    bool interleaved = td_onnx_int(n, "interleaved");
    td_window first = td_whole_window(x);
    first.shape.dims[3] = width / 2;
    first.step[3] = interleaved ? 2 : 1;
    td_window second = first;
    second.start[3] = interleaved ? 1 : width / 2;
    td_val re = td_slice(b, x, &first), im = td_slice(b, x, &second);
    cosine = td_broadcast(b, cosine, re->shape);
    sine = td_broadcast(b, sine, re->shape);
    x = td_update(b, x, td_sub(b, td_mul(b, re, cosine), td_mul(b, im, sine)), &first);
    x = td_update(b, x, td_add(b, td_mul(b, re, sine), td_mul(b, im, cosine)), &second);
    return like_input(b, x, n->in[0]);
}

static const td_onnx_attr attention_attrs[] = {
    ATTR(is_causal, INT, 0),
    ATTR(kv_num_heads, INT, 0),
    ATTR(q_num_heads, INT, 0),
    ATTR(qk_matmul_output_mode, INT, 0, .choices = "0 1 2 3"),
    ATTR(scale, FLOAT, 0),
    ATTR(softcap, FLOAT, 0),
    ATTR(softmax_precision, DTYPE, 0),
    ATTR(left_window_size, INT, -1, .since = 25),
    ATTR(right_window_size, INT, -1, .since = 25),
    {.name = NULL}};

#define GEMM_ATTRS                                                                                 \
    ATTRS(ATTR(alpha, FLOAT, 1), ATTR(beta, FLOAT, 1), ATTR(transA, INT, 0), ATTR(transB, INT, 0), \
          ATTR(broadcast, INT, 0, .until = 6))

const td_onnx_operator td_onnx_products[] = {
    OPERATOR(Attention, 23, "TTTktt", attention, .until = 23, .more_outputs = 3,
             .attrs = attention_attrs),
    OPERATOR(Attention, 24, "TTTkttt", attention, .more_outputs = 3, .attrs = attention_attrs),
    OPERATOR(Det, 11, "T", det),
    OPERATOR(Einsum, 12, "T*", einsum, ATTRS(NEEDED(equation, TEXT))),
    OPERATOR(Gemm, 6, "TTt", gemm, GEMM_ATTRS),
    OPERATOR(MatMul, 6, "TT", matmul),
    OPERATOR(RotaryEmbedding, 23, "TKKt", rotary_embedding,
             ATTRS(ATTR(interleaved, INT, 0), ATTR(num_heads, INT, 0),
                   ATTR(rotary_embedding_dim, INT, 0))),
    END_OF_OPERATORS,
};
