/* Minibatches: which rows a step sees, as a function of the seed and the step count alone. */
#ifndef TD_TRAIN_BATCHES_H
#define TD_TRAIN_BATCHES_H

#include "core/train/team.h"
#include "core/train/variables.h"

/* Zeroed is empty. Without a `batch`, an epoch is one step and nothing is cut. */
typedef struct td_batches {
    int64_t rows, size, per_epoch;
    int rank, ranks; /* it loads only this rank's share of each batch */
    bool shuffle;
    uint64_t seed;
    size_t frees;
    td_tensor **whole, **cut; /* by free name; NULL for one that every step sees whole */
    td_tensor *picked;        /* the rows of the latest batch */
} td_batches;

/* It needs td_batches_fini whatever happens. */
bool td_batches_init(td_ctx *cx, td_batches *b, td_arena *arena, const td_query *q,
                     const td_variables *v, const td_call *call, const td_team *team);
void td_batches_fini(td_batches *b);

/* The rows of that step's batch. */
int64_t td_batch_rows(const td_batches *b, int64_t step);
/* Those of them that are this rank's. No rank has more than rank 0, and others may have none. */
int64_t td_share_rows(const td_batches *b, int64_t step);
/* Takes the memory for a share. */
bool td_batches_reserve(td_ctx *cx, td_batches *b);
/* Puts that step's share at the start of each of `cut`. */
bool td_batches_load(td_ctx *cx, td_batches *b, int64_t step);

/* The row at `position` in that epoch's order of `rows` rows. Takes constant time on average. */
int64_t td_shuffled_row(uint64_t seed, int64_t epoch, int64_t rows, int64_t position);

#endif
