/* A bump allocator over chunks that grow with the arena. */
#include "core/base/arena.h"

#include <string.h>

#include "core/base/arith.h"

enum {
    UNIT = 16,
    FIRST_CHUNK = 960,
    LARGEST_CHUNK = 4 << 20 /* enough for huge pages */
};

typedef struct td_arena_chunk {
    _Alignas(UNIT) struct td_arena_chunk *next;
} chunk;

static bool add_chunk(td_ctx *cx, td_arena *arena, size_t need)
{
    size_t room = (size_t)td_min(td_max((int64_t)arena->bytes, FIRST_CHUNK), LARGEST_CHUNK);
    room = need > room ? need : room;
    chunk *fresh = td_alloc(cx, td_size_add(room, sizeof(chunk)));
    if (!fresh)
        return false;
    fresh->next = arena->chunks;
    *arena = (td_arena){fresh, (char *)(fresh + 1), room, arena->bytes + room};
    return true;
}

void *td_arena_alloc(td_ctx *cx, td_arena *arena, size_t count, size_t size)
{
    size_t bytes = td_size_align(td_size_mul(count, size), UNIT);
    if ((bytes > arena->left || !arena->chunks) && !add_chunk(cx, arena, bytes))
        return NULL;
    void *block = arena->next;
    arena->next += bytes;
    arena->left -= bytes;
    return memset(block, 0, bytes);
}

void *td_arena_copy(td_ctx *cx, td_arena *arena, const void *bytes, size_t size)
{
    void *copy = td_arena_alloc(cx, arena, size, 1);
    return copy && size ? memcpy(copy, bytes, size) : copy;
}

char *td_arena_text(td_ctx *cx, td_arena *arena, const char *text, size_t length)
{
    char *copy = td_arena_alloc(cx, arena, td_size_add(length, 1), 1);
    return copy && length ? memcpy(copy, text, length) : copy;
}

void td_arena_fini(td_arena *arena)
{
    for (chunk *next; arena->chunks; arena->chunks = next) {
        next = arena->chunks->next;
        td_free(arena->chunks);
    }
    *arena = (td_arena){0};
}
