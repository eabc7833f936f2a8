/* What the store holds under a name: a tensor or a graph, with its version. */
#ifndef SERVER_STORE_ITEM_H
#define SERVER_STORE_ITEM_H

#include "core/base/heap.h"

/* Reference-counted, and immutable once a commit has given it a version. */
typedef struct item {
    atomic_long refs;
    uint64_t version;
    td_tensor *tensor;   /* of a tensor */
    td_program *program; /* of a graph */
    char *definition;    /* of a graph: its JSON, as it is given back */
    size_t definition_size;
    char name[];
} item;

/* Both take a reference of their own. The tensor must not be untyped. */
item *item_new_tensor(td_ctx *cx, const char *name, td_tensor *tensor);
item *item_new_graph(td_ctx *cx, const char *name, td_program *program, const char *definition,
                     size_t definition_size);
item *item_ref(item *it);
void item_unref(item *it);

#endif
