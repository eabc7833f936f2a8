/* What the passes over a plan's steps share. */
#include "core/exec/planner.h"

#include "core/graph/loop_op.h"

void td_add_to_name(td_step_name *name, const char *separator, const char *part)
{
    static const char more[] = "...";
    if (name->full)
        return;
    char *end = stpcpy(name->text + name->length, name->length ? separator : "");
    size_t room = sizeof name->text - (size_t)(end - name->text) - sizeof more;
    name->full = strlen(part) + strlen(separator) > room;
    end = mempcpy(end, part, strnlen(part, room));
    name->length = (size_t)(stpcpy(end, name->full ? more : "") - name->text);
}

pending td_fold_rows(planner *p, const td_fold *folds, int count, td_operand *rows,
                     const td_operand *results)
{
    if (td_broken(p->b)) /* and so the operands may have lost their shapes */
        return (pending){0};
    td_loop loop = {.inputs = count, .folds = count};
    td_view views[2 * TD_MAX_FOLDS];
    td_operand operands[2 * TD_MAX_FOLDS];
    for (int i = 0, out = count; i < count; i++, out++) {
        td_view all = view_of(&rows[i]), result = view_of(&results[i]);
        int64_t elements = td_shape_count(&all.shape), cols = td_shape_count(&result.shape);
        size_t size = td_dtype_size(all.dtype);
        (void)TD_PUSH(p->b->cx, &p->buffers, (buffer){.bytes = (size_t)elements * size});
        rows[i].index = (int)p->buffers.count - 1;
        loop.fold[i] = (td_fold){folds[i].kernel, (uint8_t)i};
        loop.widest = size > loop.widest ? size : loop.widest;
        views[i] = td_view_dense(all.dtype, &(td_shape){2, {elements / cols, cols}}, NULL);
        views[out] = td_view_dense(all.dtype, &(td_shape){2, {1, cols}}, NULL);
        operands[i] = operand_of(p, &views[i], rows[i].index, 0);
        operands[out] = operand_of(p, &views[out], results[i].index, 0);
    }
    td_step step = {.op = &td_op_loop,
                    .name = "fold",
                    .params = keep(p, &loop, td_loop_size(&loop)),
                    .operands = keep(p, operands, 2 * (size_t)count * sizeof *operands),
                    .inputs = count,
                    .outputs = count};
    return (pending){step, td_loop_workspace(&loop, views), NULL};
}

void td_find_last_steps(planner *p)
{
    for (size_t at = 0; at < p->steps.count && td_pace(p->b); at++) {
        const td_step *step = &p->steps.items[at].step;
        for (int i = 0; i < step->inputs + step->outputs; i++)
            p->buffers.items[step->operands[i].index].last_step = at;
    }
}
