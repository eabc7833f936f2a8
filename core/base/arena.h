/* Many small allocations with one lifetime. */
#ifndef TD_BASE_ARENA_H
#define TD_BASE_ARENA_H

#include "core/base/heap.h"

/* Zeroed is empty. */
typedef struct td_arena {
    struct td_arena_chunk *chunks;
    char *next;
    size_t left;
    size_t bytes; /* of all chunks */
} td_arena;

/* Zeroed memory for `count` items, aligned to 16. Never NULL on success, even for none. */
void *td_arena_alloc(td_ctx *cx, td_arena *arena, size_t count, size_t size);
void *td_arena_copy(td_ctx *cx, td_arena *arena, const void *bytes, size_t size);
/* A terminated copy of `length` bytes. */
char *td_arena_text(td_ctx *cx, td_arena *arena, const char *text, size_t length);
void td_arena_fini(td_arena *arena);

#define TD_NEW(cx, arena, type, count) ((type *)td_arena_alloc(cx, arena, count, sizeof(type)))

#endif
