/* The places of a single op's errors: paths in a body that has `inputs` and `attrs`. */
#include "core/program/blame.h"

#include <ctype.h>
#include <string.h>

void td_blame_slot(td_ctx *cx, const td_signature *signature, int slot, td_term given)
{
    int inputs = td_input_count(signature);
    if (given)
        td_blame(cx, given->place);
    if (slot >= inputs)
        td_error_at(cx, "attrs/%s", signature->attrs[slot - inputs].name);
    else if (signature->variadic)
        td_error_at(cx, "inputs");
    else
        td_error_at(cx, "inputs/%d", slot);
}

static bool is_word_part(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

/* Where the message, which starts with the op's name, first has that word; or NULL. */
static const char *find_word(const char *message, const char *word)
{
    for (const char *at = message; (at = strstr(at + 1, word));)
        if (!is_word_part(at[-1]) && !is_word_part(at[strlen(word)]))
            return at;
    return NULL;
}

/* The attribute that the message names first, or else the only one given, or else -1. */
static int culprit(const char *message, td_term e)
{
    const td_signature *signature = &e->op->signature;
    int inputs = td_input_count(signature), named = -1, given = -1, count = 0;
    const char *first = NULL;
    for (int slot = inputs; slot < e->count; slot++) {
        const char *at = find_word(message, signature->attrs[slot - inputs].name);
        if (at && (!first || at < first)) {
            first = at;
            named = slot;
        }
        if (e->args[slot] && !count++)
            given = slot;
    }
    return named < 0 && count == 1 ? given : named;
}

void td_blame_attribute(td_ctx *cx, td_term e)
{
    if (cx->error.code != TD_BAD_ATTRIBUTE && cx->error.code != TD_INDEX_OUT_OF_RANGE)
        return;
    int slot = culprit(cx->error.message, e);
    if (slot >= 0)
        td_blame_slot(cx, &e->op->signature, slot, e->args[slot]);
    td_error_at(cx, "attrs");
}

td_place td_place_of_inputs(td_term e, bool running)
{
    static const char *const paths[] = {"inputs/0", "inputs/1"};
    int inputs = td_input_count(&e->op->signature);
    if (inputs == 1 && !e->op->signature.variadic)
        return (td_place){.label = paths[0]};
    for (size_t i = 0; running && i < 2; i++)
        if (e->op->exempt == 1U << i)
            return (td_place){.label = paths[i]};
    return (td_place){.label = inputs ? "inputs" : "attrs"};
}
