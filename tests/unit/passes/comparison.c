/* Runs a program on each runtime, and prints it if they disagree. */
#include "tests/unit/passes/comparison.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const int worker_counts[] = {1, 2, 5};

int runtimes_setup(void **state)
{
    static runtimes r;
    r.plain = context_new((td_options){.workers = 2, .no_passes = true});
    for (size_t i = 0; i < TD_COUNT_OF(worker_counts); i++)
        r.fused[i] = context_new((td_options){.workers = worker_counts[i]});
    *state = &r;
    return 0;
}

int runtimes_teardown(void **state)
{
    runtimes *r = *state;
    context_free(r->plain);
    for (size_t i = 0; i < TD_COUNT_OF(worker_counts); i++)
        context_free(r->fused[i]);
    return 0;
}

composer *composer_new(runtimes *r, uint64_t seed, td_dtype dtype, int64_t most_elements)
{
    composer *c = calloc(1, sizeof *c);
    assert_non_null(c);
    c->cx = r->fused[0];
    c->seed = seed;
    c->dtype = dtype;
    c->most_elements = most_elements;
    return c;
}

static void expect_no(const composer *c, const char *what, const char *difference)
{
    if (!difference)
        return;
    for (const struct binding *in = c->tensors.items; in < c->tensors.items + c->tensors.count;
         in++)
        if (!strchr(in->path, '/'))
            fprintf(stderr, "# %s is %s%s\n", in->path, td_dtype_name(in->tensor->dtype),
                    td_shape_show(&in->tensor->shape).text);
    fprintf(stderr, "%s\n", c->text);
    fail_msg("%s: %s", what, difference);
}

static bindings answer_of(td_ctx *cx, const composer *c, td_verb verb)
{
    td_call call = {.verb = verb, .outputs = {c->outputs, c->output_count}, .of = "loss"};
    bindings answer = call_text(cx, call, c->text, &c->tensors);
    expect_no(c, cx->error.at, td_failed(cx) ? cx->error.message : NULL);
    return answer;
}

static void check_verb(runtimes *r, const composer *c, td_verb verb)
{
    double tolerance = c->mixed ? 0.02 : c->dtype == TD_FLOAT32 ? 1e-3 : 1e-10;
    bindings plain = answer_of(r->plain, c, verb), first = answer_of(r->fused[0], c, verb);
    expect_no(c, "with passes", bindings_difference(&first, &plain, tolerance));
    for (size_t i = 1; i < TD_COUNT_OF(worker_counts); i++) {
        bindings again = answer_of(r->fused[i], c, verb);
        expect_no(c, "with more workers", bindings_difference(&again, &first, 0));
        bindings_free(&again);
    }
    bindings_free(&plain);
    bindings_free(&first);
}

void compare(runtimes *r, composer *c, unsigned verbs)
{
    compose_loss(c);
    for (td_verb verb = 0; verb < TD_VERB_COUNT; verb++)
        if (verbs >> verb & 1)
            check_verb(r, c, verb);
    bindings_free(&c->tensors);
    free(c);
}

static bool plans_step(td_ctx *cx, const composer *c, const char *part)
{
    td_named inputs[MOST_INPUTS];
    size_t count = 0;
    for (const struct binding *in = c->tensors.items; in < c->tensors.items + c->tensors.count;
         in++)
        if (!strchr(in->path, '/'))
            inputs[count++] = (td_named){in->path, in->tensor};
    td_call call = {.program = td_program_parse(cx, c->text),
                    .inputs = {inputs, count},
                    .outputs = {c->outputs, c->output_count},
                    .profile = true};
    bool found = has_step(cx, &call, part);
    td_program_unref(call.program);
    return found;
}

void expect_step(const runtimes *r, const composer *c, const char *part, bool wanted)
{
    if (plans_step(r->fused[0], c, part) != wanted)
        expect_no(c, part, wanted ? "there is no such step" : "there is such a step");
    expect_no(c, part, plans_step(r->plain, c, part) ? "it is there with no passes" : NULL);
}
