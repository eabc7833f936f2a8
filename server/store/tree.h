/* A persistent set of items, sorted by name. A reference to a tree is a snapshot: whoever changes
 * a tree copies the few nodes on its way that are shared, so readers need no lock.
 *
 * NULL is the empty tree. Every operation takes logarithmic time. */
#ifndef SERVER_STORE_TREE_H
#define SERVER_STORE_TREE_H

#include "server/store/item.h"

typedef struct tree tree;

tree *tree_ref(tree *t);
void tree_unref(tree *t);

size_t tree_size(const tree *t);
/* Borrowed from the tree, or NULL. */
item *tree_find(const tree *t, const char *name);

/* Visits in order the items that start with `prefix` and sort after `after`, until `visit` returns
 * false. Returns whether it came to their end. */
bool tree_walk(const tree *t, const char *prefix, const char *after,
               bool (*visit)(void *arg, item *it), void *arg);

/* These replace the caller's reference at `*t`. If the context fails, it is fit only to unref. */
void tree_put(td_ctx *cx, tree **t, item *it);
void tree_remove(td_ctx *cx, tree **t, const char *name);
void tree_remove_prefix(td_ctx *cx, tree **t, const char *prefix);

#endif
