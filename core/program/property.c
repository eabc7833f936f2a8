/* Telling a property from a name that looks like one. The name wins whenever it has a tensor. */
#include "core/program/property.h"

#include <string.h>

#include "core/base/arith.h"
#include "core/ops/list.h"

static td_val tuple_build(td_builder *b, const td_args *a)
{
    return td_op_shape.build(b, a);
}

/* As shape(x), but it can be told apart, since Python's habits come with it. */
static const td_op op_tuple = {
    TD_OP("shape", "`x.shape`.", "x"),
    TD_DISCRETE,
    .build = tuple_build,
};

static bool is_tuple(td_term e)
{
    while (e->kind == TD_EXPR_INDEX && e->count == 2 && e->args[1]->kind == TD_EXPR_RANGE)
        e = e->args[0];
    return e->kind == TD_EXPR_APPLY && e->op == &op_tuple;
}

bool td_joins_shapes(td_term e)
{
    if (e->op != &td_op_add)
        return false;
    td_term x = e->args[0], y = e->args[1];
    return is_tuple(x) ? is_tuple(y) || y->kind == TD_EXPR_LIST
                       : is_tuple(y) && x->kind == TD_EXPR_LIST;
}

static const td_op *op_of(const char *word)
{
    static const td_op *const ops[] = {&op_tuple, &td_op_size, &td_op_ndim};
    for (size_t i = 0; i < TD_COUNT_OF(ops); i++)
        if (strcmp(word, ops[i]->signature.name) == 0)
            return ops[i];
    return NULL;
}

bool td_is_property(const char *word)
{
    return op_of(word) || strcmp(word, "dtype") == 0;
}

td_term td_draft_property(td_draft *d, const char *word, td_term owner)
{
    return op_of(word) ? td_draft_apply(d, op_of(word), owner, NULL)
                       : td_draft_add(d, (td_expr){TD_EXPR_DTYPE, .count = 1, .args = &owner});
}

size_t td_property_owner(const char *name)
{
    const char *end = strrchr(name, '.');
    if (!end || !td_is_property(end + 1))
        return 0;
    while (end - name > 2 && strncmp(end - 2, ".T", 2) == 0)
        end -= 2;
    return (size_t)(end - name);
}

td_term td_draft_dotted_name(td_draft *d, const char *name)
{
    size_t length = td_property_owner(name);
    if (!length || length > TD_MAX_NAME_BYTES || td_map_find(&d->program->values, name))
        return td_draft_name(d, name);
    char owner[TD_MAX_NAME_BYTES + 1] = "";
    memcpy(owner, name, length);
    td_term readings[2];
    readings[0] = td_draft_free_name(d, name);
    readings[1] = td_draft_name(d, owner);
    return td_draft_add(d, (td_expr){TD_EXPR_PROPERTY, .count = 2, .args = readings, .text = name});
}

td_term td_draft_as_property(td_draft *d, const char *name, td_term owner)
{
    const char *rest = name + td_property_owner(name);
    for (; rest[1] == 'T'; rest += 2)
        owner = td_draft_apply(d, &td_op_transpose, owner, NULL);
    return td_draft_property(d, rest + 1, owner);
}

/* ---- Choosing ---- */

/* What is known of a free name. */
typedef struct evidence {
    bool mentioned; /* by a PROPERTY */
    bool meant;     /* the program or the call has it apart from that */
    bool stored;
} evidence;

static void note_name(const td_program *program, const char *name, evidence *frees)
{
    const td_map_entry *entry = td_map_find(&program->free_index, name);
    if (entry)
        frees[entry->index].meant = true;
}

static void survey(const td_program *program, td_tensors inputs, evidence *frees)
{
    for (size_t id = 0; id < program->exprs.count; id++) {
        td_term e = program->exprs.items[id];
        for (int i = 0; i < e->count; i++) {
            evidence *of =
                e->args[i] && e->args[i]->kind == TD_EXPR_FREE ? &frees[e->args[i]->integer] : NULL;
            if (of)
                *(e->kind == TD_EXPR_PROPERTY ? &of->mentioned : &of->meant) = true;
        }
    }
    for (size_t i = 0; i < program->frees.count; i++) {
        const td_free_name *entry = &program->frees.items[i];
        frees[i].meant |= entry->expr->named || entry->declaration ||
                          strcmp(entry->stored, program->free_names.items[i]) != 0;
    }
    for (size_t i = 0; i < program->outputs.count; i++)
        note_name(program, program->outputs.items[i], frees);
    for (size_t i = 0; i < inputs.count; i++)
        note_name(program, inputs.items[i].name, frees);
}

static bool is_doubtful(evidence of)
{
    return of.mentioned && !of.meant;
}

static void look_in_store(td_ctx *cx, const td_program *program, const td_scope *scope,
                          evidence *frees)
{
    size_t all = program->frees.count, count = 0;
    const char **names = td_alloc_zeroed(cx, all, sizeof *names + sizeof(td_tensor *));
    if (!names)
        return;
    td_tensor **found = (td_tensor **)(names + all);
    for (size_t i = 0; i < all; i++)
        if (is_doubtful(frees[i]))
            names[count++] = program->free_names.items[i];
    scope->pin(cx, scope->self, (td_names){names, count}, found);
    for (size_t i = 0; i < all; i++) {
        td_tensor *tensor = is_doubtful(frees[i]) ? *found++ : NULL;
        frees[i].stored = tensor != NULL;
        td_tensor_unref(tensor);
    }
    td_free(names);
}

static bool has_value(td_term e, const evidence *frees)
{
    return e->kind != TD_EXPR_FREE || frees[e->integer].meant || frees[e->integer].stored;
}

/* With no value for either reading it stays a name, whose tensor may yet be stored. */
static bool reads_as_property(const td_program *program, td_term e, const evidence *frees)
{
    td_term name = e->args[0];
    return !has_value(name, frees) && has_value(e->args[1], frees) &&
           strcmp(program->free_names.items[name->integer], e->text) == 0; /* no callee bound it */
}

bool *td_choose_readings(td_ctx *cx, const td_program *program, const td_scope *scope,
                         td_tensors inputs)
{
    evidence *frees = td_alloc_zeroed(cx, program->frees.count, sizeof *frees);
    bool *flags = frees ? td_alloc_zeroed(cx, program->exprs.count, sizeof *flags) : NULL;
    if (!flags) {
        td_free(frees);
        return NULL;
    }
    survey(program, inputs, frees);
    if (scope && scope->pin)
        look_in_store(cx, program, scope, frees);
    for (size_t id = 0; id < program->exprs.count; id++) {
        td_term e = program->exprs.items[id];
        if (e->kind == TD_EXPR_FREE) {
            flags[id] = is_doubtful(frees[e->integer]);
        } else if (e->kind == TD_EXPR_PROPERTY) {
            flags[id] = reads_as_property(program, e, frees);
            td_term taken = e->args[flags[id]];
            flags[taken->id] &= taken->kind != TD_EXPR_FREE;
        }
    }
    td_free(frees);
    return flags;
}
