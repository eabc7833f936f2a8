/* Ops and verbs: decode, bind, plan, check, run, store, reply. */
#include "server/handlers/calls.h"

#include <inttypes.h>

static void drop_eval(void *state)
{
    call *c = state;
    td_eval_free(c->work.eval);
    c->work.eval = NULL;
}

void call_fini(void *state)
{
    call *c = state;
    drop_eval(c);
    pins_fini(&c->pins);
    td_request_fini(&c->what);
    item_unref(c->graph);
}

static td_answer answer_of(const call *c)
{
    return (td_answer){&c->what, td_eval_results(c->work.eval), c->placements,
                       .profile = td_eval_profile(c->work.eval)};
}

/* Printing a double takes several times as long as printing two integers. */
#define MILLISECONDS "%" PRIu64 ".%03" PRIu64
#define IN_MILLISECONDS(nanoseconds) (nanoseconds) / 1000000, (nanoseconds) / 1000 % 1000

static bool add_timing(request *rq)
{
    const call *c = rq->state;
    return reply_add_header(rq, "Server-Timing",
                            "queue;dur=" MILLISECONDS ", plan;dur=" MILLISECONDS
                            ", compute;dur=" MILLISECONDS,
                            IN_MILLISECONDS(rq->schedule.queued), IN_MILLISECONDS(c->work.planning),
                            IN_MILLISECONDS(c->work.computing));
}

bool call_reply(request *rq, const td_answer *whole)
{
    call *c = rq->state;
    for (size_t i = 0, at = 0; at < c->stored.count; i++)
        if (c->placements[i].name)
            c->placements[i].version = rq->commit.changes.items[at++].item->version;
    return c->front->write(rq, whole) && add_timing(rq);
}

static bool answer(request *rq)
{
    td_answer whole = answer_of(rq->state);
    attempt_repeatable(rq);
    return call_reply(rq, &whole);
}

/* An untyped result may be an input or a plan's constant, so its flag cannot just be cleared. */
static td_tensor *storable(td_ctx *cx, const td_result *result)
{
    td_tensor *t = result->tensor;
    return t->untyped ? td_tensor_new(cx, t->dtype, &t->shape, t->data) : td_tensor_ref(t);
}

static bool put_result(request *rq, const td_result *result, const char *name)
{
    call *c = rq->state;
    td_tensor *tensor = storable(&rq->cx, result);
    item *it = tensor ? item_new_tensor(&rq->cx, name, tensor) : NULL;
    td_tensor_unref(tensor);
    return commit_put(rq, SHELF_TENSORS, it, pins_version(&c->pins, name));
}

bool call_put_results(request *rq, td_results results)
{
    const call *c = rq->state;
    for (size_t i = 0; c->placements && i < results.count; i++)
        if (c->placements[i].name && !put_result(rq, &results.items[i], c->placements[i].name))
            return false;
    return true;
}

static bool store_results(request *rq)
{
    call *c = rq->state;
    td_answer whole = answer_of(c);
    return call_put_results(rq, whole.results) &&
           commit_make(rq, lane_for(td_answer_cost(&whole, c->encoding)), answer);
}

bool call_place_results(request *rq, td_results results)
{
    call *c = rq->state;
    if (!(c->placements = td_request_place(&rq->cx, &c->what, results)))
        return false;
    const char **names = TD_NEW(&rq->cx, &rq->arena, const char *, results.count);
    c->stored = (td_names){names, 0};
    for (size_t i = 0; names && i < results.count; i++)
        if (c->placements[i].name)
            names[c->stored.count++] = c->placements[i].name;
    return names != NULL;
}

static bool stores_over_an_input(const call *c)
{
    for (size_t i = 0; i < c->stored.count; i++)
        if (pins_version(&c->pins, c->stored.items[i]))
            return true;
    return false;
}

/* One that stores over something that it read does so in its turn. */
static bool check(request *rq)
{
    call *c = rq->state;
    if (c->what.store_count && !call_place_results(rq, td_eval_results(c->work.eval)))
        return false;
    td_answer planned = answer_of(c);
    double writing;
    if (!c->front->check(rq, &planned, &writing) || !commit_has_room(rq, c->stored))
        return false;
    if (stores_over_an_input(c) && !commit_has_turn(rq, c->stored))
        return call_bind_in_turn(rq, c->stored);
    for (size_t i = 0; c->placements && i < planned.results.count; i++)
        if (c->placements[i].name)
            compute_only_stores(rq, i);
    return compute_run(rq, writing, c->stored.count ? store_results : answer);
}

static bool bind_eval(request *rq)
{
    call *c = rq->state;
    c->work.eval = pins_bind(rq, &c->pins, &c->what);
    return c->work.eval && compute_plan(rq, check);
}

bool call_bind(request *rq)
{
    call *c = rq->state;
    uint64_t start = td_now();
    attempt_repeatable(rq);
    pins_release(&c->what);
    bool bound = c->binder->bind(rq);
    c->work.planning += td_now() - start;
    return bound || request_then(rq, LANE_SHORT, call_bind);
}

bool call_bind_in_turn(request *rq, td_names names)
{
    call *c = rq->state;
    if (!commit_take_turn(rq, names))
        return false;
    c->binder->unbind(c);
    return request_then(rq, LANE_IO, call_bind);
}

static bool decode(request *rq)
{
    call *c = rq->state;
    c->what.started_at = rq->schedule.started_at;
    if (c->front->read(rq) && c->what.store_count)
        commit_is_allowed(rq);
    request_drop_body(rq);
    return request_then(rq, LANE_IO, call_bind);
}

call *call_begin(request *rq, const front *f, size_t size, void (*fini)(void *state))
{
    static const binder evaluation = {bind_eval, drop_eval};
    call *c = request_keep(rq, size, fini);
    if (c) {
        c->front = f;
        c->binder = &evaluation;
        request_then(rq, lane_for_body(&rq->body), decode);
    }
    return c;
}
