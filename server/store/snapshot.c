/* Reading a workspace, past what has expired. */
#include "server/store/snapshot.h"

#include <string.h>

#include "core/base/suggest.h"

enum {
    SAMPLED_NAMES = 500
};

const char *shelf_noun(shelf on)
{
    return on == SHELF_TENSORS ? "tensor" : "graph";
}

snapshot snapshot_copy(const snapshot *snap)
{
    for (shelf on = 0; on < SHELF_COUNT; on++)
        tree_ref(snap->shelves[on]);
    return *snap;
}

void snapshot_fini(snapshot *snap)
{
    for (shelf on = 0; on < SHELF_COUNT; on++)
        tree_unref(snap->shelves[on]);
    *snap = (snapshot){0};
}

item *snapshot_find(const snapshot *snap, shelf on, const char *name)
{
    item *it = tree_find(snap->shelves[on], name);
    return it && !item_has_expired(it, snap->now) ? it : NULL;
}

typedef struct filter {
    item_visitor *visit;
    void *arg;
    instant now;
} filter;

static bool visit_if_alive(void *arg, item *it)
{
    const filter *f = arg;
    return item_has_expired(it, f->now) || f->visit(f->arg, it);
}

bool snapshot_walk(const snapshot *snap, shelf on, const char *prefix, const char *after,
                   item_visitor *visit, void *arg)
{
    return tree_walk(snap->shelves[on], prefix, after, visit_if_alive,
                     &(filter){visit, arg, snap->now});
}

typedef struct sampler {
    void (*visit)(void *arg, const char *name);
    void *arg;
    instant now;
    int left;
} sampler;

static bool sample_one(void *arg, item *it)
{
    sampler *s = arg;
    if (!item_has_expired(it, s->now))
        s->visit(s->arg, it->name);
    return --s->left > 0;
}

void snapshot_sample(const snapshot *snap, shelf on, const char *prefix,
                     void (*visit)(void *arg, const char *name), void *arg)
{
    tree_walk(snap->shelves[on], prefix, "", sample_one,
              &(sampler){visit, arg, snap->now, SAMPLED_NAMES});
}

item *snapshot_need(td_ctx *cx, const snapshot *snap, shelf on, const char *name)
{
    item *found = snapshot_find(snap, on, name);
    if (found)
        return item_check(cx, found) ? found : NULL;
    /* In a workspace too large to look through, the best bet is the names that start alike. */
    char prefix[128] = "";
    if (tree_size(snap->shelves[on]) > SAMPLED_NAMES)
        memcpy(prefix, name, strnlen(name, 2 * sizeof prefix - 1) / 2);
    td_suggestion nearest = {.unknown = name};
    snapshot_sample(snap, on, prefix, td_suggest, &nearest);
    td_report(cx, TD_NOT_FOUND, "there is no %s \"%s\"%s", shelf_noun(on), name, nearest.text);
    return NULL;
}

usage snapshot_usage_at_most(const snapshot *snap)
{
    usage u = {0};
    for (shelf on = 0; on < SHELF_COUNT; on++) {
        u.items[on] = tree_size(snap->shelves[on]);
        u.bytes += tree_bytes(snap->shelves[on]);
    }
    return u;
}

typedef struct discount {
    size_t *items, *bytes;
} discount;

static bool discount_one(void *arg, item *it)
{
    const discount *d = arg;
    *d->items -= 1;
    *d->bytes -= it->contents.size;
    return true;
}

usage snapshot_usage(const snapshot *snap)
{
    usage u = snapshot_usage_at_most(snap);
    for (shelf on = 0; on < SHELF_COUNT; on++)
        tree_walk_expired(snap->shelves[on], snap->now, discount_one,
                          &(discount){&u.items[on], &u.bytes});
    return u;
}
