/* What the readers of expressions and of statements share. */
#ifndef TD_PROGRAM_PARSER_H
#define TD_PROGRAM_PARSER_H

#include "core/program/lexer.h"
#include "core/program/program.h"

typedef struct parser {
    td_draft *draft;
    const char *text;
    td_lexer lexer;
    td_arena texts;
    int depth;
    const char *advice; /* should this statement not parse */
} parser;

typedef TD_LIST(td_term) terms;

td_term td_parse_expression(parser *p);
/* `value` and the brackets that come next, as an INDEX. */
td_term td_parse_subscript(parser *p, td_term value);
/* Takes the + of += or the like, and gives its op; or NULL if there is none. */
const td_op *td_parse_update(parser *p);
/* Records that the next token is not what is `wanted`, and returns a stand-in. */
td_term td_parse_unexpected(parser *p, const char *wanted);
/* The value of a word such as `pi`, or NULL. */
const td_expr *td_find_literal(td_token token);

/* ---- Tokens ---- */

static inline bool failed(const parser *p)
{
    return td_failed(p->draft->cx);
}

static inline bool looking_at(const parser *p, const char *symbol)
{
    return !failed(p) && td_token_is(&p->lexer.token, TD_TOKEN_SYMBOL, symbol);
}

static inline td_token take(parser *p)
{
    td_token token = p->lexer.token;
    td_lexer_advance(&p->lexer);
    return token;
}

static inline bool accept(parser *p, const char *symbol)
{
    bool found = looking_at(p, symbol);
    if (found)
        take(p);
    return found;
}

/* The draft, set to the token's place. */
static inline td_draft *at(parser *p, td_token token)
{
    td_lexer_point(&p->lexer, &token);
    return p->draft;
}

static inline const char *text_of(parser *p, td_token token)
{
    const char *text = td_arena_text(p->draft->cx, &p->texts, token.start, token.length);
    return text ? text : "";
}

static inline bool at_name(const parser *p)
{
    return p->lexer.token.kind == TD_TOKEN_WORD || p->lexer.token.kind == TD_TOKEN_QUOTED_NAME;
}

static inline td_token take_name(parser *p)
{
    if (p->lexer.token.kind == TD_TOKEN_WORD)
        td_lexer_take_dots(&p->lexer);
    return take(p);
}

#endif
