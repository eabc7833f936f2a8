/* Editing a snapshot, within the limits and the quota. */
#include "server/store/transaction.h"

enum {
    SWEPT_IN_PASSING = 4,
    SWEPT_AT_ONCE = 1024
};

static bool apply(td_ctx *cx, holdings *h, snapshot *draft, change *c)
{
    tree **t = &draft->shelves[c->shelf];
    const char *name = c->kind == CHANGE_PUT ? c->item->name : c->name;
    const item *found = snapshot_find(draft, c->shelf, name);
    if (!condition_check(cx, &c->condition, name, found))
        return false;
    c->displaced = found != NULL;
    switch (c->kind) {
    case CHANGE_PUT:
        c->item->version = ++h->last_version;
        tree_put(cx, t, c->item);
        break;
    case CHANGE_REMOVE:
        if (found || snapshot_need(cx, draft, c->shelf, name))
            tree_remove(cx, t, name);
        break;
    case CHANGE_REMOVE_PREFIX:
        c->displaced = snapshot_usage(draft).items[c->shelf];
        tree_remove_prefix(cx, t, name);
        c->displaced -= snapshot_usage(draft).items[c->shelf];
        break;
    }
    return !td_failed(cx);
}

static bool is_within(const transaction *t, const store_limits *limits, usage u)
{
    return u.items[SHELF_TENSORS] <= limits->items[SHELF_TENSORS] &&
           u.items[SHELF_GRAPHS] <= limits->items[SHELF_GRAPHS] &&
           (!t->quota || u.bytes <= t->quota);
}

/* A workspace that is over a lowered quota may do anything but grow. */
static bool check_limits(const transaction *t, const holdings *h, const snapshot *before,
                         const snapshot *after)
{
    if (is_within(t, &h->limits, snapshot_usage_at_most(after)))
        return true;
    usage was = snapshot_usage(before), is = snapshot_usage(after);
    for (shelf on = 0; on < SHELF_COUNT; on++)
        if (!holdings_check_count(t->cx, h, on, is.items[on]))
            return false;
    return !t->quota || is.bytes <= t->quota || is.bytes <= was.bytes ||
           td_fail(t->cx, TD_TOO_LARGE,
                   "the workspace \"%s\" has a quota of %zu bytes; it holds %zu, and this write "
                   "would make that %zu",
                   t->workspace, t->quota, was.bytes, is.bytes);
}

typedef struct sweeper {
    td_ctx *cx;
    tree *rest;
    size_t left;
} sweeper;

static bool sweep_one(void *arg, item *it)
{
    sweeper *s = arg;
    tree_remove(s->cx, &s->rest, it->name);
    return !td_failed(s->cx) && --s->left;
}

/* Drops up to `most` expired tensors, and fewer if memory is short. It never fails. */
static void sweep(td_ctx *cx, snapshot *draft, size_t most)
{
    tree **tensors = &draft->shelves[SHELF_TENSORS];
    for (; most && tree_has_expired(*tensors, draft->now); most /= 2) {
        sweeper s = {cx, tree_ref(*tensors), most};
        tree_walk_expired(*tensors, draft->now, sweep_one, &s);
        if (!td_failed(cx)) {
            tree_unref(*tensors);
            *tensors = s.rest;
            return;
        }
        tree_unref(s.rest);
        td_ctx_clear(cx);
    }
}

bool transaction_apply(transaction *t, holdings *h, snapshot *draft)
{
    td_ctx *cx = t->cx;
    if (!td_proceed(cx))
        return false;
    snapshot next = snapshot_copy(draft);
    /* Each sweeps more than it adds, so a workspace that is never left alone still keeps up. */
    sweep(cx, &next, t->count ? t->count + SWEPT_IN_PASSING : SWEPT_AT_ONCE);
    bool adds = false;
    for (size_t i = 0; i < t->count && apply(cx, h, &next, &t->changes[i]); i++)
        adds |= t->changes[i].kind == CHANGE_PUT;
    if (td_proceed(cx) && (!adds || check_limits(t, h, draft, &next))) {
        snapshot_fini(draft);
        *draft = next;
        return true;
    }
    snapshot_fini(&next);
    return false;
}

void transaction_rehearse(transaction *t, holdings *h)
{
    snapshot draft = holdings_snapshot(h, t->workspace);
    transaction_apply(t, h, &draft);
    snapshot_fini(&draft);
}
