/* Indices written as text. */
#include "core/ops/index.h"

#include <stdlib.h>
#include <string.h>

td_index_item *td_index_add(td_ctx *cx, td_index *index)
{
    if (index->count == TD_MAX_INDEX_ITEMS) {
        td_report(cx, TD_BAD_ATTRIBUTE, "an index has more than %d items", TD_MAX_INDEX_ITEMS);
        return NULL;
    }
    index->items[index->count] = (td_index_item){.kind = TD_INDEX_RANGE};
    return &index->items[index->count++];
}

static bool skip(const char **at, const char *word)
{
    *at += strspn(*at, " \t");
    bool found = strncmp(*at, word, strlen(word)) == 0;
    *at += found ? strlen(word) : 0;
    return found;
}

/* A number too large for int64 saturates, which is right for a range's bounds, and out of range for
 * a position. */
static bool read_bound(const char **at, int64_t *bound)
{
    char *end;
    *bound = strtoll(*at, &end, 10);
    bool found = end != *at;
    *at = end;
    return found;
}

static bool read_item(const char **at, td_index_item *item)
{
    if (skip(at, "...")) {
        item->kind = TD_INDEX_ELLIPSIS;
    } else if (skip(at, "None")) {
        item->kind = TD_INDEX_NEW_AXIS;
    } else {
        int parts = 0;
        do
            item->given[parts] = read_bound(at, &item->bound[parts]);
        while (++parts < 3 && skip(at, ":"));
        item->kind = parts > 1 ? TD_INDEX_RANGE : TD_INDEX_AT;
        return parts > 1 || item->given[0];
    }
    return true;
}

static bool at_end(const char **at)
{
    return skip(at, "") && !**at;
}

bool td_index_parse(td_ctx *cx, const char *text, td_index *index)
{
    for (const char *at = text; !at_end(&at);) {
        td_index_item *item = td_index_add(cx, index);
        if (!item)
            return false;
        if (!read_item(&at, item) || !(skip(&at, ",") || at_end(&at)))
            return td_fail(cx, TD_BAD_ATTRIBUTE,
                           "cannot read the index \"%.100s\" at character %d: it takes integers, "
                           "start:stop:step, None and ..., parted by commas",
                           text, (int)(at - text) + 1);
    }
    return true;
}

int td_index_spare_axes(const td_index *index, int rank)
{
    for (int i = 0; i < index->count; i++)
        rank -= index->items[i].kind == TD_INDEX_RANGE || index->items[i].kind == TD_INDEX_AT;
    return rank;
}
