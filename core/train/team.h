/* Training in several processes at once. Each runs the same call on the same tensors, evaluates its
 * share of every batch, and makes the same update from the average. */
#ifndef TD_TRAIN_TEAM_H
#define TD_TRAIN_TEAM_H

#include "core/tensord.h"

typedef struct td_team {
    int rank, size;
    /* Replaces each element by its sum over all ranks, with the same bits in all. Called once a
     * step, with float32 or float64. It must fail if another rank has. */
    bool (*sum)(td_ctx *cx, const struct td_team *team, td_tensor *values);
} td_team;

/* td_trainer_new for one rank of a team, which it borrows. With NULL it works alone. */
td_trainer *td_trainer_new_in(td_ctx *cx, const td_call *call, const td_team *team);

#endif
