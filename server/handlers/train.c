/* `train`: bind, plan, take the turn at all that it stores, then step and commit until the end. */
#include "server/handlers/train.h"

#include <math.h>
#include <string.h>

#include "core/base/pool.h"
#include "proto/json/read.h"
#include "server/ranks/cargo.h"

/* After this long, a run goes to the back of the queue if other long work is waiting. */
#define TIME_SLICE_NANOSECONDS 20000000

typedef struct training {
    call call;
    td_trainer *trainer;
    checkpoints checkpoints;
    uint64_t slice_start; /* 0 between slices; a slice may span commits */
    ranks *ranks;         /* while they are in this run */
} training;

static void release_ranks(training *t)
{
    if (t->ranks)
        ranks_end_run(t->ranks);
    t->ranks = NULL;
}

static void drop_trainer(void *state)
{
    training *t = state;
    release_ranks(t);
    td_trainer_free(t->trainer);
    t->trainer = NULL;
}

static void training_fini(void *state)
{
    training *t = state;
    drop_trainer(t);
    call_fini(&t->call);
}

static td_answer answer_of(const training *t)
{
    return (td_answer){.request = &t->call.what,
                       .results = td_trainer_results(t->trainer),
                       .placements = t->call.placements,
                       .profile = td_trainer_profile(t->trainer),
                       .outcome = td_trainer_outcome(t->trainer)};
}

static lane lane_for_the_rest(const training *t)
{
    if (t->call.what.distributed)
        return LANE_LONG; /* it waits for other machines */
    td_answer whole = answer_of(t);
    double steps = (double)(whole.outcome->most_steps - whole.outcome->steps);
    return lane_for(steps * td_trainer_cost(t->trainer) + td_answer_cost(&whole, t->call.encoding));
}

/* ---- Commits ---- */

static bool answer(request *rq)
{
    training *t = rq->state;
    td_answer whole = answer_of(t);
    attempt_repeatable(rq);
    whole.trained_count = td_trainer_names(t->trainer).count;
    td_description *trained = TD_NEW(&rq->cx, &rq->arena, td_description, whole.trained_count);
    for (size_t i = 0; trained && i < whole.trained_count; i++) {
        const item *it = rq->commit.changes.items[t->call.stored.count + i].item;
        trained[i] = (td_description){it->name, it->version, .tensor = it->tensor};
    }
    whole.trained = trained;
    return trained && call_reply(rq, &whole);
}

static bool put_trained(request *rq)
{
    training *t = rq->state;
    td_names names = td_trainer_names(t->trainer);
    td_tensor *const *tensors = td_trainer_checkpoint(&rq->cx, t->trainer);
    for (size_t i = 0; tensors && i < names.count; i++)
        if (!commit_put(rq, SHELF_TENSORS, item_new_tensor(&rq->cx, names.items[i], tensors[i]),
                        pins_version(&t->call.pins, names.items[i])))
            return false;
    return tensors != NULL;
}

static step take_steps;

static bool must_give_way(const request *rq)
{
    const training *t = rq->state;
    return rq->schedule.lane == LANE_LONG && td_pool_queued(rq->cx.pool) &&
           td_now() - t->slice_start > TIME_SLICE_NANOSECONDS;
}

static bool give_way(request *rq)
{
    training *t = rq->state;
    t->slice_start = 0;
    return request_give_way(rq, take_steps);
}

/* The next commit is held to the versions that this one made. */
static bool resume(request *rq)
{
    training *t = rq->state;
    td_names names = td_trainer_names(t->trainer);
    for (size_t i = 0; i < names.count; i++)
        pins_remember(&t->call.pins, names.items[i], rq->commit.changes.items[i].item->version);
    commit_reopen(rq);
    return must_give_way(rq) ? give_way(rq) : request_then(rq, lane_for_the_rest(t), take_steps);
}

static bool commit_steps(request *rq)
{
    training *t = rq->state;
    td_answer whole = answer_of(t);
    if (!whole.outcome->finished)
        return put_trained(rq) &&
               commit_checkpoint(rq, &t->checkpoints, whole.outcome->steps, resume);
    release_ranks(t);
    return call_put_results(rq, whole.results) && put_trained(rq) &&
           commit_make(rq, lane_for(td_answer_cost(&whole, t->call.encoding)), answer);
}

/* ---- Steps ---- */

static bool must_commit(const request *rq, const td_outcome *so_far)
{
    const training *t = rq->state;
    int64_t every = t->call.what.commit_every;
    return so_far->finished || (every && so_far->steps - t->checkpoints.steps_stored >= every);
}

/* Only two kinds of step take memory. The first after a checkpoint can simply be taken again. For
 * the very first, the run lets go of what it has, so that two which wait never block each other. */
static bool await_memory(request *rq)
{
    if (rq->commit.outcome != STORED_NOTHING)
        return attempt_fall_back(rq, take_steps);
    drop_trainer(rq->state);
    return attempt_fall_back(rq, call_bind);
}

static bool engage_ranks(request *rq)
{
    training *t = rq->state;
    if (!ranks_begin_run(&rq->cx, rq->service->ranks))
        return false;
    t->ranks = rq->service->ranks;
    pins *read = &t->call.pins;
    bool sent = cargo_send(&rq->cx, t->ranks, &t->call.what, t->call.graph, read->items.items,
                           read->items.count);
    pins_drop_items(read);
    return sent;
}

static bool take_steps(request *rq)
{
    training *t = rq->state;
    const td_outcome *so_far = td_trainer_outcome(t->trainer);
    uint64_t start = td_now();
    if (!t->slice_start)
        t->slice_start = start;
    if (t->call.what.distributed && !t->ranks && !engage_ranks(rq))
        return false;
    while (td_trainer_step(&rq->cx, t->trainer)) {
        progress_report(rq->owner->progress,
                        (progress){so_far->steps, so_far->most_steps, so_far->loss});
        if (must_commit(rq, so_far) || must_give_way(rq))
            break;
    }
    t->call.work.computing += td_now() - start;
    if (td_failed(&rq->cx))
        return await_memory(rq);
    return must_commit(rq, so_far) ? commit_steps(rq) : give_way(rq);
}

/* ---- Before the first step ---- */

static bool check_names(request *rq, td_names trained)
{
    const training *t = rq->state;
    td_ctx *cx = &rq->cx;
    for (size_t i = 0; t->call.what.call.train.state && i < trained.count; i++)
        if (!td_name_check(cx, trained.items[i], strlen(trained.items[i])))
            return td_fail_under(cx, "state");
    td_map taken = {0};
    for (size_t i = 0; t->call.stored.count && i < trained.count && !td_failed(cx); i++)
        td_map_put(cx, &taken, trained.items[i]);
    for (size_t i = 0; i < t->call.stored.count && !td_failed(cx); i++) {
        if (td_map_find(&taken, t->call.stored.items[i])) {
            td_report(cx, TD_BAD_REQUEST, "train itself stores \"%s\"", t->call.stored.items[i]);
            td_error_at(cx, "store");
        }
    }
    td_map_fini(&taken);
    return !td_failed(cx);
}

/* All that it will store. */
static bool list_names(request *rq, td_names *all)
{
    const training *t = rq->state;
    td_names trained = td_trainer_names(t->trainer), stored = t->call.stored;
    const char **names = check_names(rq, trained) ? TD_NEW(&rq->cx, &rq->arena, const char *,
                                                           trained.count + stored.count)
                                                  : NULL;
    *all = (td_names){names, trained.count + stored.count};
    for (size_t i = 0; names && i < all->count; i++)
        names[i] = i < trained.count ? trained.items[i] : stored.items[i - trained.count];
    return names != NULL;
}

/* A long run learns before its first step, not after its last, that it may not be stored. */
static bool rehearse(request *rq)
{
    attempt_repeatable(rq);
    put_trained(rq);
    return commit_rehearse(rq) && request_then(rq, LANE_LONG, take_steps);
}

static bool start_run(request *rq)
{
    lane needed = lane_for_the_rest(rq->state);
    bool doubtful = needed == LANE_LONG && commit_may_be_refused(rq);
    return request_then(rq, needed, doubtful ? rehearse : take_steps);
}

static bool plan(request *rq)
{
    training *t = rq->state;
    uint64_t start = td_now();
    attempt_repeatable(rq);
    if (!td_trainer_plan(&rq->cx, t->trainer))
        return false;
    t->call.work.planning += td_now() - start;
    td_names names;
    if (t->call.what.store_count && !call_place_results(rq, td_trainer_results(t->trainer)))
        return false;
    td_answer planned = answer_of(t);
    if (!td_answer_check(&rq->cx, &planned, t->call.encoding) || !list_names(rq, &names) ||
        !commit_has_room(rq, names))
        return false;
    progress_report(rq->owner->progress, (progress){0, planned.outcome->most_steps, NAN});
    return commit_has_turn(rq, names) ? start_run(rq) : call_bind_in_turn(rq, names);
}

static bool bind_trainer(request *rq)
{
    training *t = rq->state;
    const td_team *team = NULL;
    if (t->call.what.distributed && !(team = ranks_team(&rq->cx, rq->service->ranks)))
        return false;
    t->trainer = pins_bind_trainer(rq, &t->call.pins, &t->call.what, team);
    return t->trainer &&
           request_then(rq, td_trainer_is_planned(t->trainer) ? LANE_IO : LANE_SHORT, plan);
}

call *train_begin(request *rq, const front *f)
{
    static const binder trainer = {bind_trainer, drop_trainer};
    call *c = call_begin(rq, f, sizeof(training), training_fini);
    if (c)
        c->binder = &trainer;
    return c;
}
