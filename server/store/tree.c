/* A treap with path copying. Priorities are keyed hashes of the names, so no choice of names can
 * make it, or the recursion here, deep. */
#include "server/store/tree.h"

#include <string.h>

#include "core/base/arith.h"

struct tree {
    tree *left, *right;
    item *item;
    size_t size, bytes; /* of the whole subtree */
    instant soonest;    /* its first expiry, or INT64_MAX */
    uint32_t priority;
    atomic_int refs;
};

tree *tree_ref(tree *t)
{
    if (t)
        atomic_fetch_add_explicit(&t->refs, 1, memory_order_relaxed);
    return t;
}

void tree_unref(tree *t)
{
    if (!t || atomic_fetch_sub(&t->refs, 1) != 1)
        return;
    tree_unref(t->left);
    tree_unref(t->right);
    item_unref(t->item);
    td_free(t);
}

size_t tree_size(const tree *t)
{
    return t ? t->size : 0;
}

size_t tree_bytes(const tree *t)
{
    return t ? t->bytes : 0;
}

static instant soonest(const tree *t)
{
    return t ? t->soonest : INT64_MAX;
}

bool tree_has_expired(const tree *t, instant now)
{
    return t && t->soonest <= now;
}

static const tree *find_node(const tree *t, const char *name)
{
    while (t) {
        int order = strcmp(name, t->item->name);
        if (order == 0)
            return t;
        t = order < 0 ? t->left : t->right;
    }
    return NULL;
}

item *tree_find(const tree *t, const char *name)
{
    const tree *node = find_node(t, name);
    return node ? node->item : NULL;
}

bool tree_walk(const tree *t, const char *prefix, const char *after, item_visitor *visit, void *arg)
{
    if (!t)
        return true;
    int order = strncmp(t->item->name, prefix, strlen(prefix));
    if (order < 0 || strcmp(t->item->name, after) <= 0)
        return tree_walk(t->right, prefix, after, visit, arg);
    if (!tree_walk(t->left, prefix, after, visit, arg))
        return false;
    return order > 0 || (visit(arg, t->item) && tree_walk(t->right, prefix, after, visit, arg));
}

bool tree_walk_expired(const tree *t, instant now, item_visitor *visit, void *arg)
{
    return !tree_has_expired(t, now) || (tree_walk_expired(t->left, now, visit, arg) &&
                                         (!item_has_expired(t->item, now) || visit(arg, t->item)) &&
                                         tree_walk_expired(t->right, now, visit, arg));
}

/* A node that both trees share has nothing below it that they do not. */
bool tree_walk_difference(const tree *t, const tree *other, item_visitor *visit, void *arg)
{
    const tree *twin = t ? find_node(other, t->item->name) : NULL;
    return t == twin || (tree_walk_difference(t->left, other, visit, arg) &&
                         ((twin && twin->item == t->item) || visit(arg, t->item)) &&
                         tree_walk_difference(t->right, other, visit, arg));
}

static tree *recount(tree *t)
{
    t->size = tree_size(t->left) + 1 + tree_size(t->right);
    t->bytes = tree_bytes(t->left) + t->item->contents.size + tree_bytes(t->right);
    t->soonest = td_min(t->item->expires ? t->item->expires : INT64_MAX,
                        td_min(soonest(t->left), soonest(t->right)));
    return t;
}

static tree *node_new(td_ctx *cx, tree *left, item *it, uint32_t priority, tree *right)
{
    tree *t = td_alloc(cx, sizeof *t);
    if (!t)
        return NULL;
    *t = (tree){tree_ref(left), tree_ref(right), item_ref(it), .priority = priority, .refs = 1};
    return recount(t);
}

/* Makes `*t` a node that nobody else sees, and so may be changed. */
static bool own(td_ctx *cx, tree **t)
{
    tree *shared = *t;
    if (atomic_load(&shared->refs) == 1)
        return true;
    tree *copy = node_new(cx, shared->left, shared->item, shared->priority, shared->right);
    if (!copy)
        return false;
    tree_unref(shared);
    *t = copy;
    return true;
}

/* The names whose first `length` bytes are those of `text`. */
typedef struct range {
    const char *text;
    size_t length;
} range;

/* Consumes `t`. The range itself goes to `low` if `inclusive`, and to `high` otherwise. */
static void split(td_ctx *cx, tree *t, range r, bool inclusive, tree **low, tree **high)
{
    if (!t || !own(cx, &t)) {
        *low = t;
        *high = NULL;
        return;
    }
    int order = strncmp(t->item->name, r.text, r.length);
    if (order < 0 || (order == 0 && inclusive)) {
        split(cx, t->right, r, inclusive, &t->right, high);
        *low = recount(t);
    } else {
        split(cx, t->left, r, inclusive, low, &t->left);
        *high = recount(t);
    }
}

/* Consumes both. All of `low` sorts before all of `high`. */
static tree *join(td_ctx *cx, tree *low, tree *high)
{
    if (!low || !high)
        return low ? low : high;
    bool low_on_top = low->priority > high->priority;
    if (!own(cx, low_on_top ? &low : &high)) {
        tree_unref(high);
        return low;
    }
    if (low_on_top)
        low->right = join(cx, low->right, high);
    else
        high->left = join(cx, low, high->left);
    return recount(low_on_top ? low : high);
}

/* Puts `middle`, which it consumes, in place of the range. */
static void replace(td_ctx *cx, tree **t, range r, tree *middle)
{
    tree *low, *rest, *old, *high;
    split(cx, *t, r, false, &low, &rest);
    split(cx, rest, r, true, &old, &high);
    tree_unref(old);
    *t = join(cx, join(cx, low, middle), high);
}

static range exactly(const char *name)
{
    return (range){name, strlen(name) + 1};
}

void tree_put(td_ctx *cx, tree **t, item *it)
{
    td_hasher hasher = td_hasher_start(td_heap_secret(cx->heap));
    td_hash_text(&hasher, it->name);
    tree *node = node_new(cx, NULL, it, (uint32_t)td_hasher_digest(hasher).low, NULL);
    if (node)
        replace(cx, t, exactly(it->name), node);
}

void tree_remove(td_ctx *cx, tree **t, const char *name)
{
    replace(cx, t, exactly(name), NULL);
}

void tree_remove_prefix(td_ctx *cx, tree **t, const char *prefix)
{
    replace(cx, t, (range){prefix, strlen(prefix)}, NULL);
}
