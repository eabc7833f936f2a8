/* A durable store's own thread makes the changes. In memory the request's thread does, in its turn
 * at the workspace. */
#include "server/request/commit.h"

#include <inttypes.h>

#include "core/base/arith.h"
#include "server/request/request.h"

bool commit_is_allowed(request *rq)
{
    return !rq->read_only ||
           td_fail(
               &rq->cx, TD_FORBIDDEN,
               "the token has the role compute, which may read and call but not store or delete");
}

bool commit_has_room(request *rq, td_names tensors)
{
    return !tensors.count || store_check_room(&rq->cx, rq->service->store, rq->workspace, tensors);
}

/* ---- Turns ---- */

bool commit_take_turn(request *rq, td_names names)
{
    return turns_join(&rq->cx, &rq->service->turns, &rq->commit.names, &rq->arena, rq->workspace,
                      names);
}

bool commit_has_turn(const request *rq, td_names names)
{
    return claim_is_for(&rq->commit.names, names);
}

/* One that wants the workspace has had its turn at its names. */
bool commit_await_turn(request *rq, void (*granted)(void *rq))
{
    commit *c = &rq->commit;
    return turns_await(&rq->service->turns, c->workspace.count ? &c->workspace : &c->names, granted,
                       rq);
}

/* ---- Changes ---- */

bool commit_put_if(request *rq, shelf on, item *it, condition demanded)
{
    change put = {CHANGE_PUT, on, it, .condition = demanded};
    if (it && TD_PUSH(&rq->cx, &rq->commit.changes, put))
        return true;
    item_unref(it);
    return false;
}

bool commit_put(request *rq, shelf on, item *it, uint64_t read_version)
{
    condition demanded = request_condition(rq);
    demanded.read_version = read_version;
    return commit_put_if(rq, on, it, demanded);
}

bool commit_remove(request *rq, change_kind kind, shelf on, const char *name)
{
    change removal = {kind, on, .name = name, .condition = request_condition(rq)};
    return TD_PUSH(&rq->cx, &rq->commit.changes, removal);
}

static void drop_changes(commit *c)
{
    while (c->changes.count)
        item_unref(c->changes.items[--c->changes.count].item);
}

void commit_release(request *rq)
{
    commit *c = &rq->commit;
    turns_leave(&rq->service->turns, &c->workspace);
    turns_leave(&rq->service->turns, &c->names);
    drop_changes(c);
    c->for_writer = false;
    if (c->outcome == STORED_NOTHING)
        c->checkpoints = NULL;
}

/* ---- Making them ---- */

static void note_success(request *rq)
{
    commit *c = &rq->commit;
    if (c->checkpoints && c->checkpoints->steps) {
        c->outcome = STORED_PART;
        c->checkpoints->steps_stored = c->checkpoints->steps;
        return;
    }
    c->outcome = STORED_ALL;
    turns_leave(&rq->service->turns, &c->names);
    rq->cx.cancel = NULL;
    rq->cx.deadline = 0;
}

/* Nothing may come between the commit and this, or a deadline could deny a write that was made. */
static void on_done(transaction *t)
{
    request *rq = TD_CONTAINER_OF(t, request, commit.transaction);
    commit *c = &rq->commit;
    turns_leave(&rq->service->turns, &c->workspace);
    if (!td_failed(&rq->cx))
        note_success(rq);
    request_then(rq, c->then_lane, c->then);
    if (c->resume)
        c->resume(rq);
}

static transaction *open_transaction(request *rq)
{
    commit *c = &rq->commit;
    c->transaction = (transaction){&rq->cx,          rq->workspace, c->changes.items,
                                   c->changes.count, rq->quota,     .done = on_done};
    return &c->transaction;
}

static bool make_changes(request *rq)
{
    store_commit(rq->service->store, open_transaction(rq));
    return !td_failed(&rq->cx);
}

void commit_send(request *rq, receiver *resume)
{
    rq->commit.for_writer = false;
    rq->commit.resume = resume;
    rq->cx.yields = false; /* the store's thread is no worker */
    store_commit(rq->service->store, open_transaction(rq));
}

static bool leaves_headroom(request *rq)
{
    bool adds = false;
    for (size_t i = 0; i < rq->commit.changes.count; i++)
        adds |= rq->commit.changes.items[i].kind == CHANGE_PUT;
    return !adds || td_failed(&rq->cx) || shortage_need_ever(rq, STORE_HEADROOM);
}

bool commit_make(request *rq, lane needed, step *next)
{
    commit *c = &rq->commit;
    c->then = next;
    c->then_lane = needed;
    c->for_writer = store_is_durable(rq->service->store);
    return commit_is_allowed(rq) && leaves_headroom(rq) &&
           request_then(rq, LANE_IO, make_changes) &&
           (c->for_writer ||
            turns_join_workspace(&rq->cx, &rq->service->turns, &c->workspace, rq->workspace));
}

bool commit_may_be_refused(const request *rq)
{
    return rq->quota || rq->headers[HEADER_IF_MATCH] || rq->headers[HEADER_IF_NONE_MATCH];
}

bool commit_rehearse(request *rq)
{
    store_rehearse(rq->service->store, open_transaction(rq));
    drop_changes(&rq->commit);
    return !td_failed(&rq->cx);
}

void commit_explain_failure(request *rq)
{
    const commit *c = &rq->commit;
    if (c->outcome == STORED_ALL)
        td_error_prefix(&rq->cx, "the write was made, but its reply failed: ");
    else if (c->outcome == STORED_PART)
        td_error_prefix(&rq->cx, "the first %" PRId64 " steps of this call are stored, but then: ",
                        c->checkpoints->steps_stored);
}

/* ---- Checkpoints ---- */

static size_t bytes_beside_changes(const request *rq)
{
    int64_t bytes = rq->tab.bytes;
    for (size_t i = 0; i < rq->commit.changes.count; i++)
        bytes -= (int64_t)rq->commit.changes.items[i].item->contents.size;
    return (size_t)td_max(bytes, 0);
}

bool commit_checkpoint(request *rq, checkpoints *run, int64_t steps, step *next)
{
    if (rq->commit.outcome == STORED_NOTHING)
        run->working_bytes = bytes_beside_changes(rq);
    run->steps = steps;
    rq->commit.checkpoints = run;
    return commit_make(rq, LANE_IO, next);
}

/* What it has stored leaves its tab, as any thread may be the one to free that. Its conditions were
 * about the versions that it has now replaced. And it may wait for memory afresh. */
void commit_reopen(request *rq)
{
    checkpoints *run = rq->commit.checkpoints;
    run->steps = 0;
    drop_changes(&rq->commit);
    td_tab_settle(&rq->tab, run->working_bytes);
    rq->headers[HEADER_IF_MATCH] = rq->headers[HEADER_IF_NONE_MATCH] = NULL;
    rq->shortage = (shortage){0};
}
