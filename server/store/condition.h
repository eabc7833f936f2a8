/* What a read or a write may demand of the item that it finds. */
#ifndef SERVER_STORE_CONDITION_H
#define SERVER_STORE_CONDITION_H

#include "server/store/item.h"

/* Zeroed demands nothing. */
typedef struct condition {
    const char *if_match, *if_none_match; /* the headers: `*`, or lists of ETags */
    uint64_t read_version;                /* the version that the new value was computed from */
    bool must_be_new;                     /* what the parameter `overwrite` lifts */
} condition;

/* Whether the header's list names the item, which may be NULL. A weak tag counts only if `weak`. */
bool etag_listed(const char *list, const item *it, bool weak);

/* Fails with TD_PRECONDITION_FAILED or TD_CONFLICT. `found` is NULL if `name` is not there. */
bool condition_check(td_ctx *cx, const condition *c, const char *name, const item *found);

#endif
