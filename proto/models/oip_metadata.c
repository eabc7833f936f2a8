/* A model's inputs and outputs. A graph's outputs have no types until it is planned, so it is
 * planned for a few sizes of its variable dimensions, and what differs between them varies. */
#include "core/base/arena.h"
#include "core/base/arith.h"
#include "core/program/inspect.h"
#include "proto/json/write.h"
#include "proto/models/oip.h"

/* Small and large, as a graph may fit only some: a kernel has a least size, a table a greatest. */
static const int64_t trial_sizes[] = {2, 3, 64, 256};

#define MOST_TRIAL_ELEMENTS ((size_t)1 << 32)

/* A dimension of -1 varies. */
typedef struct port {
    const char *name;
    td_dtype dtype;
    td_shape shape;
} port;

typedef TD_LIST(port) ports;

typedef struct survey {
    td_ctx *cx;
    const td_scope *scope;
    td_program *linked;
    ports inputs, outputs;
    bool varies;
    int fits; /* the trials that could be planned */
} survey;

/* What is shown where nothing is known. */
static port unknown(const char *name)
{
    return (port){name, TD_FLOAT64, {1, {-1}}};
}

static void add_input(survey *s, const td_declaration *d)
{
    port p = unknown(d->name);
    p.dtype = d->has_dtype ? d->dtype : p.dtype;
    p.shape = d->has_shape ? d->shape : p.shape;
    for (int axis = 0; axis < p.shape.rank; axis++) {
        p.shape.dims[axis] = d->words[axis] ? -1 : p.shape.dims[axis];
        s->varies |= p.shape.dims[axis] < 0;
    }
    (void)TD_PUSH(s->cx, &s->inputs, p);
}

static bool is_stored(const survey *s, const char *name)
{
    td_tensor *stored = NULL;
    s->scope->pin(s->cx, s->scope->self, (td_names){&name, 1}, &stored);
    td_tensor_unref(stored);
    return stored != NULL;
}

/* The signature, and then any other free name that no stored tensor stands for. */
static void list_inputs(survey *s)
{
    td_declarations signature = td_program_signature(s->linked);
    for (size_t i = 0; i < signature.count; i++)
        add_input(s, signature.items[i]);
    td_names frees = td_program_free_names(s->linked);
    for (size_t i = 0; i < frees.count && td_proceed(s->cx); i++) {
        const char *stored = td_program_fallback(s->linked, i);
        if (stored && !is_stored(s, stored))
            add_input(s, &(td_declaration){.name = frees.items[i]});
    }
}

static td_tensor *trial_input(td_ctx *cx, port p, int64_t size)
{
    size_t count = 1;
    for (int axis = 0; axis < p.shape.rank; axis++) {
        if (p.shape.dims[axis] < 0) {
            p.shape.dims[axis] = size;
            count = td_size_mul(count, (size_t)size);
        }
    }
    if (count > MOST_TRIAL_ELEMENTS)
        td_report(cx, TD_TOO_LARGE, "the trial is too large");
    return td_failed(cx) ? NULL : td_tensor_new_abstract(cx, p.dtype, &p.shape);
}

static void note_outputs(survey *s, td_results results)
{
    for (size_t i = 0; i < results.count && !td_failed(s->cx); i++) {
        const td_result *r = &results.items[i];
        if (!s->fits) {
            (void)TD_PUSH(s->cx, &s->outputs, (port){r->name, r->dtype, r->shape});
            continue;
        }
        td_shape *known = &s->outputs.items[i].shape;
        if (known->rank != r->shape.rank)
            *known = unknown(r->name).shape;
        for (int axis = 0; axis < known->rank; axis++)
            known->dims[axis] = known->dims[axis] == r->shape.dims[axis] ? known->dims[axis] : -1;
    }
    s->fits++;
}

static void try_size(survey *s, int64_t size)
{
    td_ctx *cx = s->cx;
    size_t count = s->inputs.count;
    td_named *inputs = td_alloc_zeroed(cx, count, sizeof *inputs);
    for (size_t i = 0; inputs && i < count; i++)
        inputs[i] = (td_named){s->inputs.items[i].name, trial_input(cx, s->inputs.items[i], size)};
    td_call call = {TD_SHAPES, s->linked, {inputs, count}, .scope = s->scope};
    td_eval *eval = td_eval_new(cx, &call);
    if (eval && td_eval_plan(cx, eval))
        note_outputs(s, td_eval_results(eval));
    else if (td_code_status(cx->error.code) < td_code_status(TD_CANCELLED))
        td_ctx_clear(cx);
    td_eval_free(eval);
    for (size_t i = 0; inputs && i < count; i++)
        td_tensor_unref(inputs[i].tensor);
    td_free(inputs);
}

static void list_outputs(survey *s)
{
    for (size_t i = 0; i < (s->varies ? TD_COUNT_OF(trial_sizes) : 1) && !td_failed(s->cx); i++)
        try_size(s, trial_sizes[i]);
    bool unsure = s->varies && s->fits == 1; /* one trial cannot tell what varies */
    for (size_t i = 0; unsure && i < s->outputs.count; i++)
        for (int axis = 0; axis < s->outputs.items[i].shape.rank; axis++)
            s->outputs.items[i].shape.dims[axis] = -1;
    td_names names = td_program_outputs(s->linked);
    for (size_t i = 0; !s->fits && i < names.count; i++)
        (void)TD_PUSH(s->cx, &s->outputs, unknown(names.items[i]));
}

static void put_ports(td_buffer *out, const char *key, const ports *list)
{
    td_put_key(out, key);
    td_put_open(out, '[');
    for (size_t i = 0; i < list->count; i++) {
        td_oip_open_tensor(out, list->items[i].name, list->items[i].dtype, &list->items[i].shape);
        td_put_close(out, '}');
    }
    td_put_close(out, ']');
}

void td_oip_put_metadata(td_buffer *out, const td_oip_model *model, const td_scope *scope)
{
    survey s = {out->cx, scope,
                .linked = td_program_link(out->cx, model->graph, scope, (td_tensors){0})};
    if (!s.linked)
        return;
    list_inputs(&s);
    list_outputs(&s);
    td_put_open(out, '{');
    td_put_key(out, "name");
    td_put_text(out, model->name);
    td_put_key(out, "versions");
    td_put_names(out, (td_names){&(const char *){model->version}, 1});
    td_put_key(out, "platform");
    td_put_text(out, "tensord_graph");
    put_ports(out, "inputs", &s.inputs);
    put_ports(out, "outputs", &s.outputs);
    td_put_close(out, '}');
    td_free(s.inputs.items);
    td_free(s.outputs.items);
    td_program_unref(s.linked);
}
