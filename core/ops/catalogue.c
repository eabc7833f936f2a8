/* Looking ops up in the list. */
#include "core/ops/catalogue.h"

#include <string.h>

#include "core/base/arith.h"
#include "core/base/suggest.h"
#include "core/ops/list.h"

typedef struct named_op {
    const char *name;
    const td_op *op;
} named_op;

#define OP(id) {#id, &td_op_##id},
#define ALIAS(alias, id) {#alias, &td_op_##id},
#define FAMILY_OPS(title, OPS) OPS(OP)
#define FAMILY(title, OPS) {title, sizeof((named_op[]){OPS(OP)}) / sizeof(named_op)},

/* The ops, then their aliases. */
static const named_op names[] = {TD_FAMILIES(FAMILY_OPS) TD_ALIASES(ALIAS)};

static const struct {
    const char *title;
    size_t size;
} families[] = {TD_FAMILIES(FAMILY)};

size_t td_catalogue_size(void)
{
    return sizeof((named_op[]){TD_FAMILIES(FAMILY_OPS)}) / sizeof(named_op);
}

const td_signature *td_catalogue_entry(size_t index)
{
    return &names[index].op->signature;
}

const char *td_catalogue_family(size_t index)
{
    size_t family = 0;
    while (index >= families[family].size)
        index -= families[family++].size;
    return families[family].title;
}

const char *td_catalogue_alias(const td_signature *signature, int nth)
{
    for (size_t i = td_catalogue_size(); i < TD_COUNT_OF(names); i++)
        if (&names[i].op->signature == signature && nth-- == 0)
            return names[i].name;
    return NULL;
}

const td_signature *td_catalogue_find(td_ctx *cx, td_code code, const char *name)
{
    for (size_t i = 0; i < TD_COUNT_OF(names); i++)
        if (names[i].name[0] == name[0] && strcmp(names[i].name, name) == 0)
            return &names[i].op->signature;
    td_suggestion nearest = {.unknown = name};
    for (size_t i = 0; i < TD_COUNT_OF(names); i++)
        td_suggest(&nearest, names[i].name);
    td_report(cx, code, "there is no op \"%.255s\"%s", name, nearest.text);
    return NULL;
}

const td_op *td_catalogue_op(const td_signature *signature)
{
    return TD_CONTAINER_OF(signature, const td_op, signature);
}
