/* Replacing each call() by the expressions of the graph that it names, and each property by one of
 * its readings. */
#include <stdio.h>
#include <string.h>

#include "core/base/arith.h"
#include "core/program/inspect.h"
#include "core/program/property.h"
#include "core/program/specialise.h"

typedef struct linker {
    td_ctx *cx;
    const td_scope *scope;
    td_map graphs; /* each is fetched and linked once; NULL while that is under way */
    td_arena names;
    int depth;
} linker;

/* One program's expressions on their way into a draft. */
typedef struct copier {
    td_draft *draft;
    const td_program *from;
    td_term *copies; /* by id */
    TD_LIST(td_term) args;
    int first_scope;
    bool *readings; /* optional; from td_choose_readings */
} copier;

static td_program *link_program(linker *l, td_program *program);

static const td_program *find_graph(linker *l, td_draft *d, const char *name)
{
    td_map_entry *entry = td_map_find(&l->graphs, name);
    if (entry && !entry->pointer)
        td_draft_reject(d, TD_UNSUPPORTED, "graph \"%.255s\" calls itself, in a cycle", name);
    if (entry)
        return entry->pointer;
    td_program *stored = l->scope && l->scope->graph ? l->scope->graph(l->scope->self, name) : NULL;
    if (!stored) {
        td_draft_reject(d, TD_NOT_FOUND, "there is no stored graph \"%.255s\" to call", name);
        return NULL;
    }
    const char *key = td_arena_text(l->cx, &l->names, name, strlen(name));
    td_program *linked = key && td_map_put(l->cx, &l->graphs, key) ? link_program(l, stored) : NULL;
    td_program_unref(stored);
    if (linked)
        td_map_find(&l->graphs, name)->pointer = linked;
    return linked;
}

static td_term copy_expr(copier *c, td_term e)
{
    c->args.count = 0;
    for (int i = 0; i < e->count; i++)
        (void)TD_PUSH(c->draft->cx, &c->args, e->args[i] ? c->copies[e->args[i]->id] : NULL);
    if (td_failed(c->draft->cx))
        return &c->draft->failed;
    if (e->kind == TD_EXPR_LIST) { /* an item that was a free name may now be a list itself */
        td_term list = td_draft_list(c->draft, c->args.items, c->args.count);
        return e->named ? td_draft_mark_named(c->draft, list) : list;
    }
    td_expr copy = *e;
    copy.args = c->args.items;
    if (e->kind == TD_EXPR_CONFORM)
        copy.conform.scope += c->first_scope;
    return td_draft_add(c->draft, copy);
}

static copier start_copy(td_draft *d, const td_program *from)
{
    return (copier){d, from, td_alloc_zeroed(d->cx, from->exprs.count, sizeof(td_term)),
                    .first_scope = d->program->scopes};
}

static void end_copy(copier *c)
{
    td_free(c->copies);
    td_free(c->readings);
    td_free(c->args.items);
}

static void pass_keywords(copier *callee, td_term call, const td_term *caller_copies)
{
    td_draft *d = callee->draft;
    for (int i = 0; i < call->count && !td_failed(d->cx); i++) {
        int index = td_program_find_free(d->cx, callee->from, call->call.keywords[i]);
        td_term *slot =
            index < 0 ? NULL : &callee->copies[callee->from->frees.items[index].expr->id];
        if (slot && *slot)
            td_draft_reject(d, TD_BAD_ATTRIBUTE, "%s is given twice", call->call.keywords[i]);
        else if (slot)
            *slot = caller_copies[call->args[i]->id];
    }
}

/* What no keyword gave becomes the caller's free name, under the name that it is stored by. A
 * variable of grad() becomes a value of its own, as the other arguments may be computed from it. */
static td_term resolve_free(copier *callee, td_term e, bool is_variable)
{
    const td_free_name *entry = &callee->from->frees.items[e->integer];
    td_term value = callee->copies[e->id];
    value = value ? value : td_draft_free_name(callee->draft, entry->stored);
    if (!entry->declaration && !is_variable)
        return value;
    const td_declaration anything = {.name = entry->stored};
    return td_draft_add(callee->draft,
                        (td_expr){TD_EXPR_CONFORM, .count = 1, .args = &value,
                                  .conform = {entry->declaration ? entry->declaration : &anything,
                                              callee->first_scope}});
}

/* Errors inside the callee point at the call, which is the place that the caller can see. */
static td_term inline_call(linker *l, copier *caller, td_term call)
{
    td_draft *d = caller->draft;
    const td_program *graph = find_graph(l, d, call->call.graph);
    if (!graph)
        return &d->failed;
    d->program->call_depth = (int)td_max(d->program->call_depth, graph->call_depth + 1);
    d->program->scopes++;
    copier callee = start_copy(d, graph);
    d->program->scopes += graph->scopes;
    pass_keywords(&callee, call, caller->copies);
    td_term output = td_program_find(
        d->cx, graph, call->call.output ? call->call.output : graph->outputs.items[0]);
    td_error_prefix(d->cx, "call(\"%.255s\"): ", call->call.graph);
    bool *variables = td_alloc_zeroed(d->cx, graph->exprs.count, sizeof(bool));
    if (variables)
        td_mark_variables(graph, NULL, variables);
    for (size_t id = 0; variables && id < graph->exprs.count && !td_failed(d->cx); id++) {
        td_term e = graph->exprs.items[id];
        callee.copies[id] = e->kind == TD_EXPR_FREE ? resolve_free(&callee, e, variables[id])
                                                    : copy_expr(&callee, e);
    }
    td_term value = td_failed(d->cx) ? &d->failed : callee.copies[output->id];
    td_free(variables);
    end_copy(&callee);
    return call->named ? td_draft_mark_named(d, value) : value;
}

static void copy_names(const copier *c)
{
    const td_program *from = c->from;
    for (size_t i = 0; i < from->values.capacity; i++) {
        const td_map_entry *entry = &from->values.slots[i];
        if (entry->key)
            td_draft_assign(c->draft, entry->key, c->copies[((td_term)entry->pointer)->id]);
    }
    for (size_t i = 0; i < from->outputs.count; i++)
        td_draft_output(c->draft, from->outputs.items[i]);
    for (size_t i = 0; i < from->frees.count; i++)
        if (!c->readings || !c->readings[from->frees.items[i].expr->id])
            td_draft_bind(c->draft, from->free_names.items[i], from->frees.items[i].stored);
    for (size_t i = 0; i < from->signature.count; i++)
        td_draft_declare(c->draft, from->signature.items[i]);
}

static void move_to(td_draft *d, td_place place)
{
    if (place.label && (!d->place.label || strcmp(place.label, d->place.label) != 0))
        td_draft_at(d, place.label);
    d->place.line = place.line;
    d->place.column = place.column;
}

static void copy_with_calls(linker *l, td_draft *d, const td_program *program)
{
    copier c = start_copy(d, program);
    for (size_t id = 0; id < program->exprs.count && !td_failed(l->cx); id++) {
        td_term e = program->exprs.items[id];
        move_to(d, e->place);
        if (e->kind == TD_EXPR_FREE && program->frees.items[e->integer].presumed)
            td_program_find_free(l->cx, d->program, program->free_names.items[e->integer]);
        else if (e->kind == TD_EXPR_FREE)
            c.copies[id] = td_draft_free_name(d, program->free_names.items[e->integer]);
        else
            c.copies[id] = e->kind == TD_EXPR_CALL ? inline_call(l, &c, e) : copy_expr(&c, e);
    }
    if (!td_failed(l->cx))
        copy_names(&c);
    end_copy(&c);
}

static td_program *link_program(linker *l, td_program *program)
{
    if (!program->has_calls)
        return td_program_ref(program);
    td_draft *d = td_draft_new(l->cx);
    if (!d)
        return NULL;
    if (++l->depth <= TD_MAX_CALL_DEPTH)
        copy_with_calls(l, d, program);
    if (l->depth-- > TD_MAX_CALL_DEPTH || d->program->call_depth > TD_MAX_CALL_DEPTH)
        td_report(l->cx, TD_TOO_LARGE, "calls nest past the depth limit of %d", TD_MAX_CALL_DEPTH);
    if (td_failed(l->cx) && d->place.label) /* the outermost call's place wins */
        snprintf(l->cx->error.at, sizeof l->cx->error.at, "%s", td_place_show(d->place).text);
    return td_draft_finish(d);
}

static td_term copy_reading(copier *c, td_term e)
{
    bool flagged = c->readings[e->id];
    if (e->kind == TD_EXPR_FREE)
        return flagged ? NULL : td_draft_free_name(c->draft, c->from->free_names.items[e->integer]);
    if (e->kind != TD_EXPR_PROPERTY)
        return copy_expr(c, e);
    td_term value = c->copies[e->args[flagged]->id];
    value = flagged ? td_draft_as_property(c->draft, e->text, value) : value;
    return e->named ? td_draft_mark_named(c->draft, value) : value;
}

td_program *td_program_settle(td_ctx *cx, const td_program *program, const td_scope *scope,
                              td_tensors inputs)
{
    if (!program->has_properties)
        return td_program_ref((td_program *)program);
    td_draft *d = td_draft_new(cx);
    if (!d)
        return NULL;
    copier c = start_copy(d, program);
    d->program->scopes = program->scopes;
    c.readings = td_choose_readings(cx, program, scope, inputs);
    for (size_t id = 0; c.readings && id < program->exprs.count && !td_failed(cx); id++) {
        move_to(d, program->exprs.items[id]->place);
        c.copies[id] = copy_reading(&c, program->exprs.items[id]);
    }
    if (!td_failed(cx))
        copy_names(&c);
    end_copy(&c);
    return td_draft_finish(d);
}

td_program *td_program_link(td_ctx *cx, td_program *program, const td_scope *scope,
                            td_tensors inputs)
{
    linker l = {.cx = cx, .scope = scope};
    td_program *linked = link_program(&l, program);
    for (size_t i = 0; i < l.graphs.capacity; i++)
        if (l.graphs.slots[i].key)
            td_program_unref(l.graphs.slots[i].pointer);
    td_map_fini(&l.graphs);
    td_arena_fini(&l.names);
    if (!linked || !linked->has_properties)
        return linked;
    td_program *settled = td_program_settle(cx, linked, scope, inputs);
    td_program_unref(linked);
    return settled;
}
