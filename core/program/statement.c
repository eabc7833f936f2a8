/* The statements of a program's text: what each assigns to, and how. */
#include <string.h>

#include "core/ops/list.h"
#include "core/program/advice.h"
#include "core/program/parser.h"

static bool skip_breaks(parser *p)
{
    while (p->lexer.token.kind == TD_TOKEN_BREAK)
        take(p);
    return p->lexer.token.kind != TD_TOKEN_END && !failed(p);
}

static const char *target_name(parser *p, td_token name)
{
    if (td_find_literal(name))
        td_draft_reject(at(p, name), TD_SYNTAX_ERROR,
                        "%s is a literal; to use it as a name, put it in back-quotes",
                        text_of(p, name));
    return text_of(p, name);
}

/* The left side of an assignment: `a =`, `a, b =`, `a +=`, or `a[i]` before either sign. */
typedef struct target {
    size_t names; /* 0 for a bare expression */
    bool unpacks, has_index;
    const td_op *op; /* of += and the like */
    td_token symbol;
} target;

static void skip_brackets(parser *p)
{
    int depth = 0;
    do {
        depth += looking_at(p, "[") - looking_at(p, "]");
        take(p);
    } while (depth && p->lexer.token.kind != TD_TOKEN_END && !failed(p));
}

/* Takes nothing. */
static target look_for_target(parser *p)
{
    td_lexer before = p->lexer;
    target t = {0};
    for (bool more = at_name(p); more; more = accept(p, ",") && at_name(p), t.names++) {
        take_name(p);
        t.unpacks |= looking_at(p, ",");
    }
    t.has_index = t.names && !t.unpacks && looking_at(p, "[");
    if (t.has_index)
        skip_brackets(p);
    t.symbol = p->lexer.token;
    t.op = t.unpacks ? NULL : td_parse_update(p);
    bool assigns = t.names && looking_at(p, "=");
    p->lexer = before;
    return assigns ? t : (target){0};
}

/* Takes the = or += that the target ends with. */
static void take_sign(parser *p)
{
    td_parse_update(p);
    accept(p, "=");
    p->advice = td_advice_on_word(p->lexer.token);
}

static void expect_end(parser *p)
{
    if (!p->advice && looking_at(p, ","))
        p->advice = "for several results, name each and list them in the call's outputs";
    if (p->lexer.token.kind > TD_TOKEN_BREAK)
        td_parse_unexpected(p, "an operator or the end of the statement");
}

static void bare_expression(parser *p)
{
    td_token first = p->lexer.token;
    p->advice = td_advice_on_word(first);
    td_term value = td_parse_expression(p);
    expect_end(p);
    if (skip_breaks(p))
        td_draft_reject(at(p, first), TD_SYNTAX_ERROR,
                        "only the last statement may be a bare expression; write name = ...%s",
                        td_is_arrow(value) ? ", not name <- ..." : "");
    td_draft_assign(at(p, first), "out", value);
}

static void assignment(parser *p, const target *t)
{
    td_token first = take_name(p);
    const char *name = target_name(p, first);
    td_term old = t->op || t->has_index ? td_draft_name(at(p, first), name) : NULL;
    if (t->has_index)
        old = td_parse_subscript(p, old);
    take_sign(p);
    td_term value = td_parse_expression(p);
    if (t->op)
        value = td_draft_apply(at(p, t->symbol), t->op, old, value);
    if (t->has_index)
        value = td_draft_replace(at(p, t->symbol), old, value);
    expect_end(p);
    td_draft_assign(at(p, first), name, value);
}

/* The right side of `a, b = ...`, whose commas need no brackets. */
static td_term expressions(parser *p)
{
    td_token first = p->lexer.token;
    terms items = {0};
    td_term item;
    do
        item = td_parse_expression(p);
    while (TD_PUSH(p->draft->cx, &items, item) && accept(p, ","));
    item = items.count > 1 ? td_draft_list(at(p, first), items.items, items.count) : item;
    td_free(items.items);
    return item;
}

static void unpacking(parser *p, const target *t)
{
    td_token first = p->lexer.token;
    TD_LIST(const char *) names = {0};
    for (size_t i = 0; i < t->names; i++, accept(p, ","))
        (void)TD_PUSH(p->draft->cx, &names, target_name(p, take_name(p)));
    take_sign(p);
    td_term value = expressions(p);
    expect_end(p);
    td_draft_unpack(at(p, first), names.items, names.count, value);
    td_free(names.items);
}

static void statement(parser *p)
{
    target t = look_for_target(p);
    p->advice = NULL;
    if (t.unpacks)
        unpacking(p, &t);
    else if (t.names)
        assignment(p, &t);
    else
        bare_expression(p);
}

void td_draft_parse(td_draft *draft, const char *text, size_t length)
{
    parser p = {.draft = draft, .text = text};
    td_draft_at(draft, "program");
    if (length > TD_MAX_PROGRAM_BYTES) {
        td_draft_reject(draft, TD_TOO_LARGE, "the program has %zu bytes, past the limit of %d",
                        length, TD_MAX_PROGRAM_BYTES);
        return;
    }
    td_lexer_init(&p.lexer, draft, text, length);
    while (skip_breaks(&p))
        statement(&p);
    td_arena_fini(&p.texts);
}

td_program *td_program_parse(td_ctx *cx, const char *text)
{
    td_draft *draft = td_draft_new(cx);
    if (draft)
        td_draft_parse(draft, text, strlen(text));
    return td_draft_finish(draft);
}
