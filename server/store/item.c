/* The lifetime of stored items. */
#include "server/store/item.h"

#include <string.h>

#include "core/base/arith.h"

/* With `extra` bytes behind its name. */
static item *item_new(td_ctx *cx, const char *name, size_t extra)
{
    size_t name_size = strlen(name) + 1;
    item *it = td_alloc(cx, td_size_add(sizeof *it + name_size, extra));
    if (it) {
        *it = (item){.refs = 1};
        memcpy(it->name, name, name_size);
    }
    return it;
}

item *item_new_tensor(td_ctx *cx, const char *name, td_tensor *tensor)
{
    item *it = item_new(cx, name, 0);
    if (it)
        it->tensor = td_tensor_ref(tensor);
    return it;
}

item *item_new_graph(td_ctx *cx, const char *name, td_program *program, const char *definition,
                     size_t definition_size)
{
    item *it = item_new(cx, name, definition_size);
    if (it) {
        it->program = td_program_ref(program);
        it->definition = memcpy(it->name + strlen(name) + 1, definition, definition_size);
        it->definition_size = definition_size;
    }
    return it;
}

item *item_ref(item *it)
{
    atomic_fetch_add_explicit(&it->refs, 1, memory_order_relaxed);
    return it;
}

void item_unref(item *it)
{
    if (!it || atomic_fetch_sub(&it->refs, 1) != 1)
        return;
    td_tensor_unref(it->tensor);
    td_program_unref(it->program);
    td_free(it);
}
