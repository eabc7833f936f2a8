/* `a, b = value`: the items of a list, or the rows of a tensor. */
#include <inttypes.h>

#include "core/program/program.h"

static td_val unpack_build(td_builder *b, const td_args *a)
{
    td_val x = a->in[0];
    if (td_rank(x) == 0 || td_dim(x, 0) != a->attr[0].integer)
        return td_reject(b, TD_SHAPE_MISMATCH,
                         "there are %" PRId64 " names for the first axis of shape %s",
                         a->attr[0].integer, TD_SHOW(x));
    return x;
}

/* It is not in the catalogue, so only this file can name it. */
static const td_op op_unpack = {
    TD_OP("unpack", "`x`, whose first axis must have `count` positions.", "x"),
    TD_ATTRS(TD_REQUIRED("count", INT)),
    .build = unpack_build,
};

void td_draft_unpack(td_draft *d, const char *const *names, size_t count, td_term value)
{
    bool is_list = value->kind == TD_EXPR_LIST;
    if (is_list && (size_t)value->count != count)
        td_draft_reject(d, TD_SYNTAX_ERROR, "there are %zu names for %d values", count,
                        value->count);
    if (!is_list)
        value = td_draft_apply(d, &op_unpack, value, td_draft_integer(d, (int64_t)count));
    for (size_t i = 0; i < count && !td_failed(d->cx); i++) {
        td_term item[2] = {value, is_list ? value->args[i] : td_draft_integer(d, (int64_t)i)};
        td_draft_assign(d, names[i],
                        is_list
                            ? item[1]
                            : td_draft_add(d, (td_expr){TD_EXPR_INDEX, .count = 2, .args = item}));
    }
}
