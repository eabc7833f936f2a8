/* Workspaces as pairs of persistent trees, in a map. */
#include "server/store/holdings.h"

#include <string.h>

typedef struct space {
    snapshot current;
    char name[];
} space;

void holdings_init(holdings *h, store_limits limits)
{
    *h = (holdings){.limits = limits, .lock = PTHREAD_MUTEX_INITIALIZER};
}

void holdings_fini(holdings *h)
{
    for (size_t i = 0; i < h->spaces.capacity; i++) {
        if (h->spaces.slots[i].key) {
            space *w = h->spaces.slots[i].pointer;
            snapshot_fini(&w->current);
            td_free(w);
        }
    }
    td_map_fini(&h->spaces);
    pthread_mutex_destroy(&h->lock);
}

static space *find_space(const holdings *h, const char *name)
{
    const td_map_entry *entry = td_map_find(&h->spaces, name);
    return entry ? entry->pointer : NULL;
}

snapshot holdings_snapshot(holdings *h, const char *workspace)
{
    pthread_mutex_lock(&h->lock);
    const space *w = find_space(h, workspace);
    snapshot snap = w ? snapshot_copy(&w->current) : (snapshot){0};
    pthread_mutex_unlock(&h->lock);
    snap.now = instant_now();
    return snap;
}

static bool admits_another(td_ctx *cx, const holdings *h, size_t most)
{
    return h->spaces.count < most ||
           td_fail(cx, TD_TOO_LARGE, "the daemon holds at most %zu workspaces", most);
}

bool holdings_check_count(td_ctx *cx, const holdings *h, shelf on, size_t count)
{
    return count <= h->limits.items[on] ||
           td_fail(cx, TD_TOO_LARGE, "a workspace holds at most %zu %ss", h->limits.items[on],
                   shelf_noun(on));
}

bool holdings_check_room(td_ctx *cx, holdings *h, const char *workspace, td_names tensors)
{
    pthread_mutex_lock(&h->lock);
    bool placed = find_space(h, workspace) || admits_another(cx, h, h->limits.workspaces);
    pthread_mutex_unlock(&h->lock);
    snapshot snap = holdings_snapshot(h, workspace);
    size_t count = snapshot_usage_at_most(&snap).items[SHELF_TENSORS] + tensors.count;
    if (count > h->limits.items[SHELF_TENSORS]) {
        count = snapshot_usage(&snap).items[SHELF_TENSORS];
        for (size_t i = 0; i < tensors.count; i++)
            count += !snapshot_find(&snap, SHELF_TENSORS, tensors.items[i]);
    }
    snapshot_fini(&snap);
    return placed && holdings_check_count(cx, h, SHELF_TENSORS, count);
}

static space *need_space(td_ctx *cx, holdings *h, const char *name, size_t most)
{
    space *w = find_space(h, name);
    if (w || !admits_another(cx, h, most))
        return w;
    size_t size = strlen(name) + 1;
    w = td_alloc_zeroed(cx, 1, sizeof *w + size);
    td_map_entry *entry = w ? td_map_put(cx, &h->spaces, memcpy(w->name, name, size)) : NULL;
    if (entry)
        return entry->pointer = w;
    td_free(w);
    return NULL;
}

bool holdings_reserve(td_ctx *cx, holdings *h, const char *workspace)
{
    pthread_mutex_lock(&h->lock);
    const space *w = need_space(cx, h, workspace, h->limits.workspaces);
    pthread_mutex_unlock(&h->lock);
    return w != NULL;
}

static bool hold_the_same(const snapshot *a, const snapshot *b)
{
    return memcmp(a->shelves, b->shelves, sizeof a->shelves) == 0;
}

void holdings_publish(td_ctx *cx, holdings *h, const char *workspace, const snapshot *next,
                      const snapshot *only_over)
{
    snapshot old = {0};
    bool empty = hold_the_same(next, &old);
    pthread_mutex_lock(&h->lock);
    space *w = empty || only_over ? find_space(h, workspace)
                                  : need_space(cx, h, workspace, h->limits.workspaces);
    if (w && (!only_over || hold_the_same(&w->current, only_over))) {
        old = w->current;
        w->current = snapshot_copy(next);
        if (empty) {
            td_map_remove(&h->spaces, td_map_find(&h->spaces, workspace));
            td_free(w);
        }
    }
    pthread_mutex_unlock(&h->lock);
    snapshot_fini(&old);
}

snapshot *holdings_fill(td_ctx *cx, holdings *h, const char *workspace)
{
    space *w = need_space(cx, h, workspace, SIZE_MAX);
    return w ? &w->current : NULL;
}

bool holdings_next_expired(holdings *h, size_t *cursor, char workspace[TD_MAX_NAME_BYTES + 1])
{
    instant now = instant_now();
    bool found = false;
    pthread_mutex_lock(&h->lock);
    while (!found && *cursor < h->spaces.capacity) {
        const td_map_entry *entry = &h->spaces.slots[(*cursor)++];
        const space *w = entry->pointer;
        found = entry->key && tree_has_expired(w->current.shelves[SHELF_TENSORS], now);
        if (found)
            memcpy(workspace, w->name, strlen(w->name) + 1);
    }
    pthread_mutex_unlock(&h->lock);
    return found;
}
