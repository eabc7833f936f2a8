/* Tables of habits, each with what to write. Those on the names of ops are in the catalogue. */
#include "core/program/advice.h"

#include <stdio.h>
#include <string.h>

#include "core/base/arith.h"
#include "core/ops/list.h"
#include "core/program/property.h"

const char *td_advice_on_word(td_token token)
{
    static const td_name_pair habits[] = {
        {"import", "there are no modules, and every op is there already"},
        {"for", "there are no loops: work on whole tensors, or repeat the statements"},
        {"while", "there are no loops: work on whole tensors, or repeat the statements"},
        {"if", "there are no branches: write where(condition, a, b)"},
        {"def", "there are no functions: store a graph, and use call(\"name\", x=x)"},
        {"lambda", "leave that out, since the free names are the arguments"},
        {"return", "leave that out, since the last value is the output"},
        {"and", "write (a) & (b), or (a) | (b)"},
        {"or", "write (a) & (b), or (a) | (b)"},
        {"not", "write ~(a)"},
    };
    for (size_t i = 0; i < TD_COUNT_OF(habits); i++)
        if (td_token_is(&token, TD_TOKEN_WORD, habits[i].key))
            return habits[i].value;
    return NULL;
}

const char *td_advice_on_symbol(td_token token, char before)
{
    static const struct {
        char before;
        const char *symbol, *advice;
    } habits[] = {
        {'&', "&", "write (a) & (b)"},
        {'|', "|", "write (a) | (b)"},
        {'%', "*", "the matrix product is a @ b"},
        {'[', ",", "a whole axis is written : as in x[:, 0], and positions count from 0"},
        {0, "=", "only a name or name[...] can be assigned to, and == compares"},
        {0, "//", "a comment starts with #"},
    };
    for (size_t i = 0; i < TD_COUNT_OF(habits); i++)
        if ((!habits[i].before || habits[i].before == before) &&
            td_token_is(&token, TD_TOKEN_SYMBOL, habits[i].symbol))
            return habits[i].advice;
    if (token.kind == TD_TOKEN_WORD && before >= '0' && before <= '9')
        return token.start[0] == '_' ? "a number has no underscores" : "a product needs its *";
    return NULL;
}

const char *td_advice_on_keyword(const char *op, const char *keyword)
{
    static const td_name_pair masked[] = {
        {"sum", "write sum(where(mask, x, 0))"},
        {"mean", "write sum(where(mask, x, 0)) / sum(broadcast_to(mask, x.shape))"},
        {"prod", "write prod(where(mask, x, 1))"},
        {"max", "write max(where(mask, x, -inf))"},
        {"min", "write min(where(mask, x, inf))"},
        {"any", "write any(where(mask, x, false))"},
        {"all", "write all(where(mask, x, true))"},
    };
    for (size_t i = 0; strcmp(keyword, "where") == 0 && i < TD_COUNT_OF(masked); i++)
        if (strcmp(op, masked[i].key) == 0)
            return masked[i].value;
    return NULL;
}

static const char *const modules[] = {"np", "numpy", "jnp", "torch", "math", "Math", "linalg"};

bool td_is_module(const char *name)
{
    const char *last = strrchr(name, '.') ? strrchr(name, '.') + 1 : name;
    for (size_t i = 0; i < TD_COUNT_OF(modules); i++)
        if (strcmp(last, modules[i]) == 0)
            return true;
    return false;
}

static bool is_negated(td_term e)
{
    return e->kind == TD_EXPR_APPLY    ? e->op == &td_op_neg
           : e->kind == TD_EXPR_NUMBER ? e->number <= 0
                                       : e->kind == TD_EXPR_INTEGER && e->integer <= 0;
}

/* An operator has the place of its symbol, so the minus is in the column after the comparison. */
bool td_is_arrow(td_term e)
{
    if (e->kind != TD_EXPR_APPLY || e->op != &td_op_lt)
        return false;
    for (td_term right = e->args[1]; right; right = right->count ? right->args[0] : NULL)
        if (right->place.line == e->place.line && right->place.column == e->place.column + 1)
            return is_negated(right);
    return false;
}

void td_advise_on_free_name(td_suggestion *s, const td_program *program, size_t index)
{
    static const td_name_pair habits[] = {
        {"e", "for Euler's number, use exp"},
        {"newaxis", "write None"},
        {"TRUE", "write true"},
        {"FALSE", "write false"},
        {"int", "a dtype goes in quotes: \"int64\""},
        {"float", "a dtype goes in quotes: \"float64\""},
        {".length", "for a length, use len"},
    };
    const char *name = program->free_names.items[index], *dot = strrchr(name, '.');
    size_t stem = strcspn(name, ".");
    if (td_property_owner(name))
        snprintf(s->text, sizeof s->text, "; nor is there \"%.*s\" to take the %s of",
                 (int)td_min((int64_t)td_property_owner(name), 40), name, dot + 1);
    for (size_t i = 0; i < TD_COUNT_OF(modules); i++)
        if (strlen(modules[i]) == stem && strncmp(name, modules[i], stem) == 0)
            snprintf(s->text, sizeof s->text, "; there are no modules, so leave out \"%s.\"",
                     modules[i]);
    for (size_t i = 0; i < TD_COUNT_OF(habits); i++)
        if (strcmp(habits[i].key[0] == '.' && dot ? dot : name, habits[i].key) == 0)
            snprintf(s->text, sizeof s->text, "; %s", habits[i].value);
    for (td_dtype dtype = 0; dtype < TD_DTYPE_COUNT; dtype++)
        if (strcmp(dot ? dot + 1 : name, td_dtype_name(dtype)) == 0)
            snprintf(s->text, sizeof s->text, "; a dtype goes in quotes: \"%s\"",
                     td_dtype_name(dtype));
    const td_map_entry *out = td_map_find(&program->values, "out");
    td_term last = out ? out->pointer : NULL;
    if (last && td_is_arrow(last) && last->args[0] == program->frees.items[index].expr)
        snprintf(s->text, sizeof s->text, "; a <- b compares a with -b, so to assign, write a = b");
}
