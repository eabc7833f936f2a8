/* Drafting workspaces, recording how they differ from the holdings, and publishing them. */
#include "server/store/group.h"

#include <string.h>

typedef struct draft {
    const char *workspace;
    snapshot before, after;
} draft;

typedef struct drafts {
    draft items[MOST_IN_GROUP];
    size_t count;
} drafts;

static draft *draft_of(drafts *all, holdings *h, const char *workspace)
{
    for (size_t i = 0; i < all->count; i++)
        if (strcmp(all->items[i].workspace, workspace) == 0)
            return &all->items[i];
    snapshot current = holdings_snapshot(h, workspace);
    all->items[all->count] = (draft){workspace, current, snapshot_copy(&current)};
    return &all->items[all->count++];
}

static bool is_empty(const snapshot *snap)
{
    return !snap->shelves[SHELF_TENSORS] && !snap->shelves[SHELF_GRAPHS];
}

static void stage(holdings *h, draft *w, transaction *t)
{
    bool was_empty = is_empty(&w->after);
    w->after.now = instant_now();
    if (transaction_apply(t, h, &w->after) && was_empty && !is_empty(&w->after) &&
        !holdings_reserve(t->cx, h, t->workspace))
        snapshot_fini(&w->after);
}

typedef struct place {
    catalogue *catalogue;
    const char *workspace;
    shelf shelf;
} place;

static bool add_row(void *arg, item *it)
{
    const place *p = arg;
    return catalogue_add(p->catalogue, p->workspace, p->shelf, it);
}

static bool drop_row(void *c, item *it)
{
    return catalogue_drop(c, it);
}

static bool remove_file(void *d, item *it)
{
    if (it->file)
        disk_remove_file(d, it->file);
    return true;
}

static void walk_dropped(const draft *w, item_visitor *visit, void *arg)
{
    for (shelf on = 0; on < SHELF_COUNT; on++)
        tree_walk_difference(w->before.shelves[on], w->after.shelves[on], visit, arg);
}

static bool write_rows(td_ctx *cx, const holdings *h, catalogue *c, const drafts *all)
{
    catalogue_begin(c);
    for (const draft *w = all->items; w < all->items + all->count; w++) {
        walk_dropped(w, drop_row, c);
        for (shelf on = 0; on < SHELF_COUNT; on++)
            tree_walk_difference(w->after.shelves[on], w->before.shelves[on], add_row,
                                 &(place){c, w->workspace, on});
    }
    return catalogue_commit(cx, c, h->last_version);
}

static bool record(td_ctx *cx, const holdings *h, disk *d, const drafts *all)
{
    if (!disk_sync_names(cx, d))
        return false;
    if (write_rows(cx, h, d->catalogue, all))
        return true;
    if (!catalogue_checkpoint(d->catalogue))
        return false;
    td_ctx_clear(cx);
    return write_rows(cx, h, d->catalogue, all);
}

/* False if the disk failed, which leaves the holdings as they were. */
static bool try_group(td_ctx *cx, holdings *h, disk *d, transaction **group, size_t count)
{
    drafts all;
    bool wanted = false;
    all.count = 0;
    for (size_t i = 0; i < count; i++) {
        stage(h, draft_of(&all, h, group[i]->workspace), group[i]);
        wanted |= !td_failed(group[i]->cx);
    }
    bool recorded = !d || !wanted || record(cx, h, d, &all);
    for (draft *w = all.items; w < all.items + all.count; w++) {
        holdings_publish(cx, h, w->workspace, recorded ? &w->after : &w->before, &w->before);
        if (d && recorded)
            walk_dropped(w, remove_file, d);
        snapshot_fini(&w->before);
        snapshot_fini(&w->after);
    }
    return recorded;
}

/* A failure may be one transaction's alone, as when a deletion shares a full disk with a write. And
 * the others were judged on changes that were not made. So each gets a try of its own. */
void group_commit(td_ctx *cx, holdings *h, disk *d, transaction **group, size_t count)
{
    if (try_group(cx, h, d, group, count))
        return;
    td_error error = cx->error;
    td_ctx_clear(cx);
    if (count == 1) {
        td_report(group[0]->cx, error.code, "%s", error.message);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        td_ctx_clear(group[i]->cx);
        group_commit(cx, h, d, &group[i], 1);
    }
}
