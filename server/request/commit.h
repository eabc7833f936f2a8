/* What a request stores: it gathers changes, and then makes them all at once. */
#ifndef SERVER_REQUEST_COMMIT_H
#define SERVER_REQUEST_COMMIT_H

#include "server/request/step.h"
#include "server/store/transaction.h"
#include "server/store/turns.h"

/* Of a run that stores its work as it goes. Zeroed has made none. */
typedef struct checkpoints {
    int64_t steps_stored; /* by the latest that was made */
    int64_t steps;        /* in the one under way, or 0 */
    size_t working_bytes; /* what the run holds beside its changes */
} checkpoints;

typedef enum commit_outcome {
    STORED_NOTHING,
    STORED_PART, /* a checkpoint */
    STORED_ALL
} commit_outcome;

typedef struct commit {
    TD_LIST(change) changes; /* it owns their items */
    commit_outcome outcome;
    checkpoints *checkpoints; /* or NULL */

    claim names;     /* its turn at the tensors that it reads and then replaces */
    claim workspace; /* its turn at committing, if the store is in memory */
    transaction transaction;
    bool for_writer;  /* the scheduler is yet to call commit_send */
    receiver *resume; /* on the store's thread */
    step *then;
    lane then_lane;
} commit;

/* Whether the request's role may store. commit_make asks; ask earlier wherever that spares work. */
bool commit_is_allowed(request *rq);
/* Whether the limits on workspaces and tensors leave room for these. It only spares work: the
 * commit decides. */
bool commit_has_room(request *rq, td_names tensors);

/* Makes the next step wait until no earlier request is updating any of these tensors. */
bool commit_take_turn(request *rq, td_names names);
/* Whether it has taken its turn at just these. */
bool commit_has_turn(const request *rq, td_names names);

/* Each adds a change. `it` is taken over, and may be NULL after a failure. */
bool commit_put_if(request *rq, shelf on, item *it, condition demanded);
/* These are under the request's conditions. `read_version` is that of the item that `it` was
 * computed from, or 0. */
bool commit_put(request *rq, shelf on, item *it, uint64_t read_version);
bool commit_remove(request *rq, change_kind kind, shelf on, const char *name);

/* Ends a step. The changes are made, with no thread waiting for the workspace or the disk.
 * Then `next`, which may be NULL, follows, and the request can no longer be stopped. */
bool commit_make(request *rq, lane needed, step *next);
/* The same for a run that has taken so many steps: the request keeps its turn at its names and can
 * still be stopped, and any later error says how far it is stored. `next` calls commit_reopen once
 * it has read the new versions, and may then gather more changes. `run` is in rq->state. */
bool commit_checkpoint(request *rq, checkpoints *run, int64_t steps, step *next);
void commit_reopen(request *rq);

/* Whether a quota or a condition may refuse what the request stores. */
bool commit_may_be_refused(const request *rq);
/* Fails as commit_make would now, and drops the changes without making them. */
bool commit_rehearse(request *rq);

/* ---- For those who run the request ---- */

/* As turns_await, for the turn that the next step needs. */
bool commit_await_turn(request *rq, void (*granted)(void *rq));
/* The store's thread has the request until it calls `resume`. */
void commit_send(request *rq, receiver *resume);
/* Lets go of the turns and the changes. */
void commit_release(request *rq);
/* Begins the context's error with what was stored in spite of it. */
void commit_explain_failure(request *rq);

#endif
