/* Workspaces as pairs of persistent trees. A commit edits a snapshot, then publishes it. */
#include "server/store/store.h"

#include <pthread.h>
#include <string.h>

#include "core/base/map.h"
#include "core/base/suggest.h"

enum {
    /* What stored data must leave free, so that a full daemon can still list and delete. */
    HEADROOM = 256 << 10,
    SAMPLED_NAMES = 500
};

static const char *const nouns[SHELF_COUNT] = {"tensor", "graph"};

typedef struct space {
    snapshot current;
    char name[];
} space;

struct store {
    store_limits limits;
    pthread_mutex_t lock; /* guards `spaces`, and is held only for moments */
    td_map spaces;
    _Atomic uint64_t last_version;
};

store *store_new(td_ctx *cx, store_limits limits)
{
    store *s = td_alloc_zeroed(cx, 1, sizeof *s);
    if (s) {
        s->limits = limits;
        pthread_mutex_init(&s->lock, NULL);
    }
    return s;
}

void store_free(store *s)
{
    if (!s)
        return;
    for (size_t i = 0; i < s->spaces.capacity; i++) {
        if (s->spaces.slots[i].key) {
            space *w = s->spaces.slots[i].pointer;
            snapshot_fini(&w->current);
            td_free(w);
        }
    }
    td_map_fini(&s->spaces);
    pthread_mutex_destroy(&s->lock);
    td_free(s);
}

snapshot store_snapshot(store *s, const char *workspace)
{
    snapshot snap = {0};
    pthread_mutex_lock(&s->lock);
    td_map_entry *entry = td_map_find(&s->spaces, workspace);
    for (int on = 0; entry && on < SHELF_COUNT; on++)
        snap.shelves[on] = tree_ref(((space *)entry->pointer)->current.shelves[on]);
    pthread_mutex_unlock(&s->lock);
    return snap;
}

void snapshot_fini(snapshot *snap)
{
    for (int on = 0; on < SHELF_COUNT; on++)
        tree_unref(snap->shelves[on]);
    *snap = (snapshot){0};
}

typedef struct sampler {
    void (*visit)(void *arg, const char *name);
    void *arg;
    int left;
} sampler;

static bool sample_one(void *arg, item *it)
{
    sampler *s = arg;
    s->visit(s->arg, it->name);
    return --s->left > 0;
}

void snapshot_sample(const snapshot *snap, shelf on, const char *prefix,
                     void (*visit)(void *arg, const char *name), void *arg)
{
    tree_walk(snap->shelves[on], prefix, "", sample_one, &(sampler){visit, arg, SAMPLED_NAMES});
}

item *snapshot_need(td_ctx *cx, const snapshot *snap, shelf on, const char *name)
{
    item *found = tree_find(snap->shelves[on], name);
    if (found)
        return found;
    /* In a workspace too large to look through, the best bet is the names that start alike. */
    char prefix[128] = "";
    if (tree_size(snap->shelves[on]) > SAMPLED_NAMES)
        memcpy(prefix, name, strnlen(name, 2 * sizeof prefix - 1) / 2);
    td_suggestion nearest = {.unknown = name};
    snapshot_sample(snap, on, prefix, td_suggest, &nearest);
    td_report(cx, TD_NOT_FOUND, "there is no %s \"%s\"%s", nouns[on], name, nearest.text);
    return NULL;
}

static bool apply(td_ctx *cx, store *s, snapshot *draft, change *c)
{
    tree **t = &draft->shelves[c->shelf];
    size_t before = tree_size(*t);
    const char *name = c->kind == CHANGE_PUT ? c->item->name : c->name;
    if (!condition_check(cx, &c->condition, name, tree_find(*t, name)))
        return false;
    switch (c->kind) {
    case CHANGE_PUT:
        c->item->version = ++s->last_version;
        tree_put(cx, t, c->item);
        before++;
        break;
    case CHANGE_REMOVE:
        if (snapshot_need(cx, draft, c->shelf, name))
            tree_remove(cx, t, name);
        break;
    case CHANGE_REMOVE_PREFIX:
        tree_remove_prefix(cx, t, name);
        break;
    }
    c->displaced = before - tree_size(*t);
    if (tree_size(*t) > s->limits.items[c->shelf])
        return td_fail(cx, TD_TOO_LARGE, "a workspace holds at most %zu %ss",
                       s->limits.items[c->shelf], nouns[c->shelf]);
    return !td_failed(cx);
}

/* Taking the room is the only true test, since the heap drops caches to make it. */
static bool leaves_headroom(td_ctx *cx)
{
    void *room = td_alloc(cx, HEADROOM);
    td_free(room);
    td_error_prefix(cx, "the store is full: ");
    return room != NULL;
}

static td_map_entry *add_space(td_ctx *cx, store *s, const char *name)
{
    if (s->spaces.count >= s->limits.workspaces) {
        td_report(cx, TD_TOO_LARGE, "the daemon holds at most %zu workspaces",
                  s->limits.workspaces);
        return NULL;
    }
    size_t size = strlen(name) + 1;
    space *w = td_alloc_zeroed(cx, 1, sizeof *w + size);
    td_map_entry *entry = w ? td_map_put(cx, &s->spaces, memcpy(w->name, name, size)) : NULL;
    if (entry)
        entry->pointer = w;
    else
        td_free(w);
    return entry;
}

/* Exchanges `draft` with what the workspace holds. */
static void publish(td_ctx *cx, store *s, const char *workspace, snapshot *draft)
{
    bool empty = !draft->shelves[SHELF_TENSORS] && !draft->shelves[SHELF_GRAPHS];
    pthread_mutex_lock(&s->lock);
    td_map_entry *entry = td_map_find(&s->spaces, workspace);
    if (entry || (!empty && (entry = add_space(cx, s, workspace)))) {
        space *w = entry->pointer;
        snapshot old = w->current;
        w->current = *draft;
        *draft = old;
        if (empty) {
            td_map_remove(&s->spaces, entry);
            td_free(w);
        }
    }
    pthread_mutex_unlock(&s->lock);
}

bool store_commit(td_ctx *cx, store *s, const char *workspace, change *changes, size_t count)
{
    snapshot draft = store_snapshot(s, workspace);
    bool adds = false;
    for (size_t i = 0; i < count && apply(cx, s, &draft, &changes[i]); i++)
        adds |= changes[i].kind == CHANGE_PUT;
    if (td_proceed(cx) && (!adds || leaves_headroom(cx)))
        publish(cx, s, workspace, &draft);
    snapshot_fini(&draft);
    return !td_failed(cx);
}
