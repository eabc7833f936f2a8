/* A persistent set of items, sorted by name. A reference to a tree is a snapshot: whoever changes
 * a tree copies the few nodes on its way that are shared, so readers need no lock.
 *
 * NULL is the empty tree. Every operation takes logarithmic time. Each node knows the bytes and
 * the first expiry below it, so a quota costs nothing to check and a sweep needs no scan. */
#ifndef SERVER_STORE_TREE_H
#define SERVER_STORE_TREE_H

#include "server/store/item.h"

typedef struct tree tree;

tree *tree_ref(tree *t);
void tree_unref(tree *t);

size_t tree_size(const tree *t);
/* Of all the items' contents. */
size_t tree_bytes(const tree *t);
/* Borrowed from the tree, or NULL. */
item *tree_find(const tree *t, const char *name);

/* A walk goes in order until this returns false, and returns whether it came to its end. Its time
 * goes by the number of items that it visits. */
typedef bool item_visitor(void *arg, item *it);

/* The items that start with `prefix` and sort after `after`. */
bool tree_walk(const tree *t, const char *prefix, const char *after, item_visitor *visit,
               void *arg);
bool tree_walk_expired(const tree *t, instant now, item_visitor *visit, void *arg);
/* The items of `t` that are not in `other`, where one tree was made from the other. */
bool tree_walk_difference(const tree *t, const tree *other, item_visitor *visit, void *arg);
bool tree_has_expired(const tree *t, instant now);

/* These replace the caller's reference at `*t`. If the context fails, it is fit only to unref. */
void tree_put(td_ctx *cx, tree **t, item *it);
void tree_remove(td_ctx *cx, tree **t, const char *name);
void tree_remove_prefix(td_ctx *cx, tree **t, const char *prefix);

#endif
