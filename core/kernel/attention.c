/* Cuts attention into pieces, so that even one long sequence keeps every worker busy. */
#include "core/kernel/attention.h"

#include "core/base/arith.h"
#include "core/base/pool.h"
#include "core/kernel/attention_kernels.h"
#include "core/kernel/copy.h"
#include "core/kernel/variant.h"

TD_PICK_BY_REAL(td_attention_kernels, td_attention_kernels)

enum {
    FORWARD_GROUP = 64,  /* queries in a piece */
    BACKWARD_GROUP = 256 /* queries in a piece, and keys */
};

typedef struct job {
    const td_attention_form *form;
    const td_view *operands;
    int operand_count;
    td_isa isa;
    const td_attention_kernels *kernels;
    int batch_rank;
    int64_t matrices, queries, keys;
    int64_t query_groups, key_groups, round;
} job;

static job job_of(const td_ctx *cx, const td_attention_form *form, const td_view *operands,
                  int operand_count)
{
    td_shape batch = operands[TD_ATTENTION_Q].shape;
    batch.rank -= 2;
    return (job){.form = form,
                 .operands = operands,
                 .operand_count = operand_count,
                 .isa = cx->isa,
                 .kernels = td_attention_kernels_for(cx->isa, operands->dtype),
                 .batch_rank = batch.rank,
                 .matrices = td_shape_count(&batch),
                 .queries = operands[TD_ATTENTION_Q].shape.dims[batch.rank],
                 .keys = operands[TD_ATTENTION_K].shape.dims[batch.rank]};
}

/* All queries against all keys, for the caller to narrow. */
static td_attention_piece whole_matrix(const job *j, int64_t index, void *scratch)
{
    const int axes[] = {j->batch_rank, j->batch_rank + 1};
    td_attention_piece piece = {.form = j->form,
                                .isa = j->isa,
                                .width = j->operands[TD_ATTENTION_Q].shape.dims[axes[1]],
                                .value_width = j->operands[TD_ATTENTION_V].shape.dims[axes[1]],
                                .query_end = j->queries,
                                .key_end = j->keys,
                                .scratch = scratch};
    for (int i = 0; i < j->operand_count; i++) {
        td_view matrix = td_view_subtensor(&j->operands[i], axes, 2, index);
        piece.at[i] = (td_matrix){matrix.data, matrix.strides[0], matrix.strides[1]};
    }
    return piece;
}

static void narrow(int64_t *first, int64_t *end, int64_t group, int64_t size)
{
    *first = group * size;
    *end = td_min(*end, *first + size);
}

static void forward_piece(void *arg, int64_t index, void *scratch)
{
    const job *j = arg;
    td_attention_piece piece = whole_matrix(j, index / j->query_groups, scratch);
    narrow(&piece.first_query, &piece.query_end, index % j->query_groups, FORWARD_GROUP);
    j->kernels->forward(&piece);
}

bool td_attention_forward(td_ctx *cx, const td_attention_form *form, const td_view *operands)
{
    job j = job_of(cx, form, operands, TD_ATTENTION_FACTOR + 1);
    j.query_groups = td_ceil_div(j.queries, FORWARD_GROUP);
    return td_parallel(cx, j.matrices * j.query_groups, forward_piece, &j);
}

/* Groups of queries meet groups of keys in rounds, as in a tournament. Within a round no two pieces
 * add to the same rows, and the rounds fix the order of each sum. */
static void backward_piece(void *arg, int64_t index, void *scratch)
{
    const job *j = arg;
    int64_t pairs = td_min(j->query_groups, j->key_groups), staying = index % pairs;
    int64_t moving = (staying + j->round) % td_max(j->query_groups, j->key_groups);
    bool keys_stay = pairs == j->key_groups;
    td_attention_piece piece = whole_matrix(j, index / pairs, scratch);
    narrow(&piece.first_query, &piece.query_end, keys_stay ? moving : staying, BACKWARD_GROUP);
    narrow(&piece.first_key, &piece.key_end, keys_stay ? staying : moving, BACKWARD_GROUP);
    j->kernels->backward(&piece);
}

static bool clear(td_ctx *cx, const td_view *view)
{
    double zero = 0;
    return td_copy(cx, view, &(td_view){(char *)&zero, view->dtype, view->shape, {0}});
}

bool td_attention_backward(td_ctx *cx, const td_attention_form *form, const td_view *operands)
{
    job j = job_of(cx, form, operands, TD_ATTENTION_OPERANDS);
    j.query_groups = td_ceil_div(j.queries, BACKWARD_GROUP);
    j.key_groups = td_ceil_div(j.keys, BACKWARD_GROUP);
    int64_t pieces = j.matrices * td_min(j.query_groups, j.key_groups);
    bool ok = true;
    for (int i = TD_ATTENTION_DQ; ok && i <= TD_ATTENTION_DV; i++)
        ok = clear(cx, &operands[i]);
    for (; ok && j.round < td_max(j.query_groups, j.key_groups); j.round++)
        ok = td_parallel(cx, pieces, backward_piece, &j);
    return ok;
}
