/* What `train` shares with the ops and the other verbs: its decoding, `store`, and the reply. */
#ifndef SERVER_HANDLERS_CALLS_H
#define SERVER_HANDLERS_CALLS_H

#include "proto/reply.h"
#include "server/handlers/compute.h"
#include "server/handlers/pins.h"

/* The state of the request, or the first member of that. */
typedef struct call {
    computation work;
    item *graph; /* the stored one that is called, or NULL */
    bool is_op;
    td_request what;
    step *bind; /* follows the decoding */
    pins pins;
    td_encoding encoding;
    td_placement *placements;
    td_names stored; /* the names in `placements` */
} call;

void call_fini(void *state);

/* Sets `placements` and `stored` for the planned results. */
bool call_place_results(request *rq, td_results results);
/* Adds the results that have a place to the request's commit. They must come first in it. */
bool call_put_results(request *rq, td_results results);
/* After that commit, if there was one. */
bool call_reply(request *rq, const td_answer *answer);

/* Makes the state of a call of `train` (train.c). */
call *train_keep(request *rq);

#endif
