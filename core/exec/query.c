/* Finding out what a call asks for, and which tensors that takes. */
#include "core/exec/query.h"

#include <stdio.h>
#include <string.h>

#include "core/base/arith.h"
#include "core/base/suggest.h"
#include "core/exec/wrt.h"
#include "core/program/advice.h"
#include "core/program/inspect.h"
#include "core/program/specialise.h"

static td_pick pick_value(td_ctx *cx, td_query *q, const char *name)
{
    td_term expr = td_program_find(cx, q->program, name);
    if (expr)
        q->needed[expr->id] = true;
    return (td_pick){name, expr};
}

/* A name that is listed twice is one result. */
static bool pick_outputs(td_ctx *cx, td_query *q, td_names names)
{
    td_map seen = {0};
    for (size_t i = 0; i < names.count && !td_failed(cx); i++) {
        td_map_entry *entry = names.count > 1 ? td_map_put(cx, &seen, names.items[i]) : NULL;
        if (!entry || !entry->index++)
            (void)TD_PUSH(cx, &q->outputs, pick_value(cx, q, names.items[i]));
    }
    td_map_fini(&seen);
    return td_query_place(cx, "outputs", NULL);
}

static bool take_inputs(td_ctx *cx, td_query *q, td_tensors inputs)
{
    for (const td_named *given = inputs.items; given < inputs.items + inputs.count; given++) {
        int index = td_program_find_free(cx, q->program, given->name);
        if (index >= 0 && !given->tensor->data && q->verb != TD_SHAPES)
            td_report(cx, TD_BAD_TENSOR, "\"%s\" has a shape but no data", given->name);
        if (!td_query_place(cx, "inputs", given->name))
            return false;
        td_tensor_unref(q->operands[index]);
        q->operands[index] = td_tensor_ref(given->tensor);
    }
    return true;
}

static td_tensors directions_of(const td_call *call)
{
    if (call->verb == TD_JVP || call->verb == TD_HVP)
        return call->tangents;
    return call->verb == TD_VJP ? call->cotangents : (td_tensors){0};
}

static bool take_directions(td_ctx *cx, td_query *q, td_tensors given)
{
    const char *key = q->verb == TD_VJP ? "cotangents" : "tangents";
    if (!given.count && (q->verb == TD_VJP || q->verb == TD_JVP || q->verb == TD_HVP))
        td_report(cx, TD_BAD_REQUEST, "%s must name at least one value", key);
    for (size_t i = 0; i < given.count; i++) {
        const char *name = given.items[i].name;
        int index = q->verb == TD_VJP ? -1 : td_program_find_free(cx, q->program, name);
        (void)TD_PUSH(cx, &q->directions,
                      index < 0 ? pick_value(cx, q, name) : td_pick_free(q, (size_t)index));
        if (!given.items[i].tensor->data)
            td_report(cx, TD_BAD_TENSOR, "\"%.255s\" has a shape but no data", name);
        if (!td_query_place(cx, key, name))
            return false;
        q->operands[q->program->frees.count + i] = td_tensor_ref(given.items[i].tensor);
    }
    return td_query_place(cx, key, NULL);
}

static bool take_weights(td_ctx *cx, td_query *q, td_named weights)
{
    if (!q->weights)
        return true;
    q->operands[q->operand_count - 2] = td_tensor_ref(weights.tensor);
    return weights.tensor->data ||
           td_fail(cx, TD_BAD_TENSOR, "\"%.255s\" has a shape but no data", q->weights);
}

static bool pick_updates(td_ctx *cx, td_query *q, td_name_map update)
{
    for (size_t i = 0; q->verb == TD_TRAIN && i < update.count; i++) {
        int index = td_program_find_free(cx, q->program, update.items[i].key);
        (void)(index >= 0 && TD_PUSH(cx, &q->targets, td_pick_free(q, (size_t)index)) &&
               TD_PUSH(cx, &q->updates, pick_value(cx, q, update.items[i].value)));
        if (!td_query_place(cx, "update", update.items[i].key))
            return false;
    }
    return true;
}

/* ---- Stored inputs ---- */

static bool is_needed(const td_query *q, size_t index)
{
    return q->needed[q->program->frees.items[index].expr->id];
}

static bool report_missing(td_ctx *cx, const td_query *q, const td_scope *scope, size_t index)
{
    const td_free_name *entry = &q->program->frees.items[index];
    const char *name = q->program->free_names.items[index];
    td_suggestion nearest = {.unknown = entry->stored};
    for (size_t i = 0; i < q->program->values.capacity; i++) {
        const char *known = q->program->values.slots[i].key;
        if (known && strcmp(known, name) != 0)
            td_suggest(&nearest, known);
    }
    for (size_t i = 0; i < q->program->frees.count; i++)
        if (q->operands[i])
            td_suggest(&nearest, q->program->free_names.items[i]);
    if (scope && scope->list)
        scope->list(scope->self, td_suggest, &nearest);
    td_advise_on_free_name(&nearest, q->program, index);
    td_report(cx, TD_UNKNOWN_NAME, "\"%s\" is not in inputs, and no tensor is stored as \"%s\"%s",
              name, entry->stored, nearest.text);
    td_error_at(cx, "%s", td_place_show(entry->expr->place).text);
    return false;
}

static bool pin_stored(td_ctx *cx, td_query *q, const td_scope *scope, bool *wanted)
{
    size_t frees = q->program->frees.count, count = 0;
    const char **names = td_alloc_zeroed(cx, frees, sizeof *names + sizeof(td_tensor *));
    if (!names)
        return false;
    td_tensor **pinned = (td_tensor **)(names + frees);
    for (size_t i = 0; i < frees; i++)
        if ((wanted[i] = !q->operands[i] && (wanted[i] || is_needed(q, i))))
            names[count++] = q->program->frees.items[i].stored;
    if (scope && scope->pin)
        scope->pin(cx, scope->self, (td_names){names, count}, pinned);
    for (size_t i = 0, next = 0; i < frees; i++)
        q->operands[i] = wanted[i] ? pinned[next++] : q->operands[i];
    td_free(names);
    for (size_t i = 0; i < frees && !td_failed(cx); i++)
        if (!q->operands[i] && is_needed(q, i))
            return report_missing(cx, q, scope, i);
    return !td_failed(cx);
}

/* ---- The last value as a spare `of`, which is given up if it lacks an input ---- */

/* Before pinning. Returns which expressions it needs, or NULL if there is no spare. */
static bool *look_for_spare(td_ctx *cx, td_query *q, const td_call *call, bool *wanted)
{
    if (!call->of_may_be_last || call->of || !q->of.expr || q->verb == TD_JACOBIAN)
        return NULL;
    const char *name = call->program->last_name;
    td_term last = td_program_find(cx, q->program, name);
    bool *needs = last && last != q->of.expr
                      ? td_alloc_zeroed(cx, q->program->exprs.count, sizeof(bool))
                      : NULL;
    if (!needs)
        return NULL;
    q->spare_of = (td_pick){name, last};
    needs[last->id] = true;
    td_mark_needed(q->program, needs);
    for (size_t i = 0; i < q->program->frees.count; i++)
        wanted[i] |= needs[q->program->frees.items[i].expr->id];
    return needs;
}

static void settle_spare(td_query *q, const bool *needs)
{
    for (size_t i = 0; i < q->program->frees.count; i++)
        if (needs[q->program->frees.items[i].expr->id] && !q->operands[i])
            q->spare_of = (td_pick){0};
    for (size_t id = 0; q->spare_of.expr && id < q->program->exprs.count; id++)
        q->needed[id] |= needs[id];
}

/* ---- The whole query ---- */

/* An input that nothing needs must not tell plans apart. */
static void drop_unneeded(td_query *q)
{
    for (size_t i = 0; i < q->program->frees.count; i++) {
        if (!is_needed(q, i)) {
            td_tensor_unref(q->operands[i]);
            q->operands[i] = NULL;
        }
    }
}

bool td_query_init(td_ctx *cx, td_query *q, const td_call *call)
{
    if ((unsigned)call->verb >= TD_VERB_COUNT || !call->program)
        return td_fail(cx, TD_BAD_REQUEST, "a call needs a verb and a program");
    q->verb = call->verb;
    q->training = call->training;
    if (!(q->program = td_program_link(cx, call->program, call->scope, call->inputs)))
        return false;
    size_t exprs = q->program->exprs.count, frees = q->program->frees.count;
    if (td_verb_takes_of(q->verb) && call->weights.tensor)
        q->weights = call->weights.name ? call->weights.name : "weights";
    size_t operands = frees + directions_of(call).count + (q->weights ? 1 : 0) + 1;
    if (!(q->needed = td_alloc_zeroed(cx, exprs + 2 * frees, sizeof(bool))) ||
        !(q->operands = td_alloc_zeroed(cx, operands, sizeof(td_tensor *))))
        return false;
    q->operand_count = operands;
    bool *wanted = q->needed + exprs, *listed = wanted + frees;
    td_names wrt = td_verb_takes_of(q->verb) || q->verb == TD_VJP ? call->wrt : (td_names){0};
    if (td_verb_takes_of(q->verb))
        q->of = pick_value(cx, q, call->of ? call->of : q->program->outputs.items[0]);
    if (!td_query_place(cx, "of", NULL) || !take_inputs(cx, q, call->inputs) ||
        !pick_outputs(cx, q,
                      call->outputs.items ? call->outputs : td_program_outputs(q->program)) ||
        !take_directions(cx, q, directions_of(call)) || !take_weights(cx, q, call->weights) ||
        !pick_updates(cx, q, call->train.update) || !td_mark_wrt(cx, q, wrt, wanted))
        return false;
    td_mark_needed(q->program, q->needed);
    bool *spare_needs = look_for_spare(cx, q, call, wanted);
    if (!td_failed(cx) && pin_stored(cx, q, call->scope, wanted) && spare_needs)
        settle_spare(q, spare_needs);
    td_free(spare_needs);
    if (td_failed(cx) || !td_pick_wrt(cx, q, wrt, listed))
        return false;
    drop_unneeded(q);
    return true;
}

void td_query_fini(td_query *q)
{
    for (size_t i = 0; i < q->operand_count; i++)
        td_tensor_unref(q->operands[i]);
    td_free(q->operands);
    td_free(q->needed);
    td_free(q->outputs.items);
    td_free(q->wrt.items);
    td_free(q->directions.items);
    td_free(q->targets.items);
    td_free(q->updates.items);
    td_program_unref(q->program);
}

static void hash_picks(td_hasher *hasher, const td_picks *picks)
{
    td_hash_word(hasher, picks->count);
    for (size_t i = 0; i < picks->count; i++)
        td_hash_word(hasher, (uint64_t)picks->items[i].expr->id);
}

td_digest td_query_digest(const td_ctx *cx, const td_query *q)
{
    td_hasher hasher = td_hasher_start(q->program->digest);
    td_hash_word(&hasher, (uint64_t)cx->isa << 16 | (uint64_t)q->verb << 8 | q->training);
    td_hash_word(&hasher, q->of.expr ? (uint64_t)q->of.expr->id : 0);
    td_hash_word(&hasher, q->spare_of.expr ? (uint64_t)q->spare_of.expr->id : UINT64_MAX);
    hash_picks(&hasher, &q->outputs);
    hash_picks(&hasher, &q->wrt);
    hash_picks(&hasher, &q->directions);
    if (q->verb == TD_TRAIN) {
        hash_picks(&hasher, &q->targets);
        hash_picks(&hasher, &q->updates);
    }
    for (size_t i = 0; i < q->operand_count; i++) {
        const td_tensor *t = q->operands[i];
        td_hash_word(&hasher, t ? 2 * t->dtype + t->untyped : UINT64_MAX);
        if (t)
            td_hash_bytes(&hasher, t->shape.dims, (size_t)t->shape.rank * sizeof(int64_t));
    }
    return td_hasher_digest(hasher);
}
