/* The expressions of a program's text, by recursive descent with Python's precedence. */
#include "core/program/parser.h"

#include <errno.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/arith.h"
#include "core/ops/list.h"
#include "core/program/advice.h"
#include "core/program/property.h"

enum {
    COMPARISON = 1,
    TIGHTEST = 5
};

static const struct infix {
    const char *symbol;
    int precedence;
    const td_op *op;
} infixes[] = {
    {"==", COMPARISON, &td_op_eq},
    {"!=", COMPARISON, &td_op_ne},
    {"<", COMPARISON, &td_op_lt},
    {"<=", COMPARISON, &td_op_le},
    {">", COMPARISON, &td_op_gt},
    {">=", COMPARISON, &td_op_ge},
    {"|", 2, &td_op_bitwise_or},
    {"&", 3, &td_op_bitwise_and},
    {"+", 4, &td_op_add},
    {"-", 4, &td_op_sub},
    {"*", TIGHTEST, &td_op_mul},
    {"/", TIGHTEST, &td_op_div},
    {"//", TIGHTEST, &td_op_floor_divide},
    {"%", TIGHTEST, &td_op_remainder},
    {"@", TIGHTEST, &td_op_matmul},
};

static const struct literal {
    const char *word;
    td_expr value;
} literals[] = {
    {"true", {TD_EXPR_BOOL, .integer = 1}},        {"True", {TD_EXPR_BOOL, .integer = 1}},
    {"false", {TD_EXPR_BOOL, .integer = 0}},       {"False", {TD_EXPR_BOOL, .integer = 0}},
    {"None", {TD_EXPR_NONE, .integer = 0}},        {"pi", {TD_EXPR_NUMBER, .number = M_PI}},
    {"inf", {TD_EXPR_NUMBER, .number = INFINITY}}, {"nan", {TD_EXPR_NUMBER, .number = NAN}},
};

static td_term unary(parser *p);

/* ---- Tokens ---- */

td_term td_parse_unexpected(parser *p, const char *wanted)
{
    td_token token = p->lexer.token;
    if (token.kind == TD_TOKEN_END || (token.kind == TD_TOKEN_BREAK && !token.length))
        return td_draft_reject(at(p, token), TD_SYNTAX_ERROR, "expected %s, but the %s ends",
                               wanted, token.kind == TD_TOKEN_END ? "program" : "line");
    const char *advice = td_advice_on_word(token) ? td_advice_on_word(token) : p->advice;
    if (!advice)
        advice = td_advice_on_symbol(token, (char)(token.start > p->text ? token.start[-1] : 0));
    return td_draft_reject(at(p, token), TD_SYNTAX_ERROR, "expected %s, but found '%.*s'%s%s",
                           wanted, (int)td_min((int64_t)token.length, 40), token.start,
                           advice ? "; " : "", advice ? advice : "");
}

/* After an item of a bracketed list: whether another follows. A comma may trail. */
static bool continues(parser *p, const char *closer)
{
    bool comma = accept(p, ",");
    if (accept(p, closer))
        return false;
    if (!comma)
        td_parse_unexpected(p, closer[0] == ')' ? "',' or ')'" : "',' or ']'");
    return !failed(p);
}

/* Takes `name =` if that comes next. */
static bool take_label(parser *p, td_token *name)
{
    td_lexer before = p->lexer;
    if (at_name(p) && (*name = take_name(p), accept(p, "=")))
        return true;
    p->lexer = before;
    return false;
}

const td_expr *td_find_literal(td_token token)
{
    for (size_t i = 0; i < TD_COUNT_OF(literals); i++)
        if (td_token_is(&token, TD_TOKEN_WORD, literals[i].word))
            return &literals[i].value;
    return NULL;
}

/* ---- Values ---- */

/* A whole number too large for int64 is a float. The C locale costs nothing to make. */
static td_term number(parser *p, td_token token)
{
    const char *text = text_of(p, token);
    char *end;
    errno = 0;
    int64_t integer = strtoll(text, &end, 10);
    if (!*end && !errno)
        return td_draft_integer(at(p, token), integer);
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    if (!plain)
        return td_draft_reject(at(p, token), TD_OUT_OF_MEMORY, "no memory for the C locale");
    double value = strtod_l(text, NULL, plain);
    freelocale(plain);
    return td_draft_number(at(p, token), value);
}

/* A list, a tuple, or one expression in parentheses. */
static td_term bracketed(parser *p, const char *closer)
{
    td_token opener = take(p);
    terms items = {0};
    bool is_list = closer[0] == ']';
    for (bool more = !accept(p, closer); more; more = continues(p, closer)) {
        td_term item = td_parse_expression(p);
        (void)TD_PUSH(p->draft->cx, &items, item);
        is_list |= looking_at(p, ",");
    }
    td_term value = items.count == 1 && !is_list
                        ? items.items[0]
                        : td_draft_list(at(p, opener), items.items, items.count);
    td_free(items.items);
    return value;
}

/* After the opening parenthesis. `receiver` is the x of x.name(...), or NULL. */
static td_term call(parser *p, td_token name, td_term receiver)
{
    TD_LIST(td_argument) args = {0};
    bool keywords = false;
    if (receiver)
        (void)TD_PUSH(p->draft->cx, &args, (td_argument){NULL, receiver});
    for (bool more = !accept(p, ")"); more; more = continues(p, ")")) {
        td_token label = p->lexer.token;
        td_argument arg = {take_label(p, &label) ? text_of(p, label) : NULL, NULL};
        if (keywords && !arg.keyword)
            td_parse_unexpected(p, "name=value, since a keyword came before");
        keywords |= arg.keyword != NULL;
        arg.value = td_parse_expression(p);
        (void)TD_PUSH(p->draft->cx, &args, arg);
    }
    td_term value = td_draft_call(at(p, name), text_of(p, name), args.items, args.count);
    td_free(args.items);
    return value;
}

static td_term primary(parser *p)
{
    td_token token = p->lexer.token;
    if (token.kind == TD_TOKEN_NUMBER)
        return number(p, take(p));
    if (token.kind == TD_TOKEN_STRING)
        return td_draft_text(at(p, take(p)), text_of(p, token));
    if (looking_at(p, "(") || looking_at(p, "["))
        return bracketed(p, looking_at(p, "(") ? ")" : "]");
    if (!at_name(p))
        return td_parse_unexpected(p, "a value");
    token = take_name(p);
    if (accept(p, "("))
        return call(p, token, NULL);
    const td_expr *literal = td_find_literal(token);
    if (literal)
        return td_draft_add(at(p, token), *literal);
    return token.kind == TD_TOKEN_WORD ? td_draft_dotted_name(at(p, token), text_of(p, token))
                                       : td_draft_name(at(p, token), text_of(p, token));
}

static td_term index_item(parser *p)
{
    td_token token = p->lexer.token;
    if (accept(p, "..."))
        return td_draft_add(at(p, token), (td_expr){.kind = TD_EXPR_ELLIPSIS});
    td_term parts[3] = {looking_at(p, ":") ? NULL : td_parse_expression(p)};
    int count = 1;
    for (; count < 3 && accept(p, ":"); count++)
        if (!looking_at(p, ":") && !looking_at(p, ",") && !looking_at(p, "]"))
            parts[count] = td_parse_expression(p);
    if (count == 1)
        return parts[0];
    return td_draft_add(at(p, token), (td_expr){TD_EXPR_RANGE, .count = 3, .args = parts});
}

td_term td_parse_subscript(parser *p, td_term value)
{
    td_token opener = take(p);
    terms args = {0};
    (void)TD_PUSH(p->draft->cx, &args, value);
    do {
        td_term item = index_item(p);
        (void)TD_PUSH(p->draft->cx, &args, item);
    } while (continues(p, "]"));
    value = td_draft_add(at(p, opener),
                         (td_expr){TD_EXPR_INDEX, .count = (int)args.count, .args = args.items});
    td_free(args.items);
    return value;
}

/* Pasted Python has np.exp(x), which reads as exp(np, x). Such a name is no error in itself. */
static td_term method_call(parser *p, td_token name, td_term receiver)
{
    td_ctx *cx = p->draft->cx;
    bool is_free = !td_failed(cx) && receiver->kind == TD_EXPR_FREE;
    td_term value = call(p, name, receiver);
    const char *owner = is_free ? p->draft->program->free_names.items[receiver->integer] : "";
    if (cx->error.code == TD_BAD_ATTRIBUTE && !strstr(cx->error.message, "no modules") &&
        td_is_module(owner))
        td_error_prefix(cx, "there are no modules, so leave out \"%.40s.\": ", owner);
    return value;
}

static td_term after_dot(parser *p, td_term value)
{
    if (p->lexer.token.kind != TD_TOKEN_WORD)
        return td_parse_unexpected(p, "T, shape, size, ndim, dtype or a call after the dot");
    td_token name = take(p);
    if (accept(p, "("))
        return method_call(p, name, value);
    if (td_token_is(&name, TD_TOKEN_WORD, "T"))
        return td_draft_apply(at(p, name), &td_op_transpose, value, NULL);
    const char *word = text_of(p, name);
    if (td_is_property(word))
        return td_draft_property(at(p, name), word, value);
    return td_parse_unexpected(p, "'(', since only .T, .shape, .size, .ndim and .dtype need none");
}

/* ---- Operators ---- */

static td_term power(parser *p)
{
    td_term value = primary(p);
    while (looking_at(p, "[") || looking_at(p, "."))
        value = accept(p, ".") ? after_dot(p, value) : td_parse_subscript(p, value);
    if (!looking_at(p, "**") && !looking_at(p, "^"))
        return value;
    td_token symbol = take(p);
    td_term exponent = unary(p);
    return td_draft_apply(at(p, symbol), &td_op_pow, value, exponent);
}

/* With a minus before it, it fits int64. */
static const char least_integer[] = "9223372036854775808";

static td_term prefixed(parser *p)
{
    if (!looking_at(p, "-") && !looking_at(p, "+") && !looking_at(p, "~"))
        return power(p);
    td_token symbol = take(p);
    td_token first = p->lexer.token;
    bool written_number = first.kind == TD_TOKEN_NUMBER || td_find_literal(first);
    td_term x = unary(p);
    if (symbol.start[0] != '-')
        return symbol.start[0] == '+' ? x
                                      : td_draft_apply(at(p, symbol), &td_op_bitwise_not, x, NULL);
    /* -1 is a literal. The negative of a name is not, since a derivative may run through it. */
    if (written_number && x->kind == TD_EXPR_INTEGER)
        return td_draft_integer(at(p, symbol), -x->integer);
    if (written_number && x->kind == TD_EXPR_NUMBER)
        return td_token_is(&first, TD_TOKEN_NUMBER, least_integer)
                   ? td_draft_integer(at(p, symbol), INT64_MIN)
                   : td_draft_number(at(p, symbol), -x->number);
    return td_draft_apply(at(p, symbol), &td_op_neg, x, NULL);
}

/* All recursion passes through here, so this bounds it. */
static td_term unary(parser *p)
{
    if (p->depth > TD_MAX_NESTING)
        return td_draft_reject(at(p, p->lexer.token), TD_TOO_LARGE,
                               "the program is past the nesting limit of %d", TD_MAX_NESTING);
    p->depth++;
    td_term value = prefixed(p);
    p->depth--;
    return value;
}

static const struct infix *find_infix(const parser *p)
{
    for (size_t i = 0; i < TD_COUNT_OF(infixes); i++)
        if (looking_at(p, infixes[i].symbol))
            return &infixes[i];
    return NULL;
}

/* Operators of at least that precedence. As in Python, a < b < c is (a < b) & (b < c). */
static td_term operators(parser *p, int precedence)
{
    td_term value = unary(p), compared = NULL;
    for (const struct infix *infix; (infix = find_infix(p)) && infix->precedence >= precedence;) {
        td_token symbol = take(p);
        td_term right = operators(p, infix->precedence + 1);
        td_term result =
            td_draft_apply(at(p, symbol), infix->op, compared ? compared : value, right);
        value = compared ? td_draft_apply(p->draft, &td_op_logical_and, value, result) : result;
        compared = infix->precedence == COMPARISON ? right : NULL;
    }
    return value;
}

td_term td_parse_expression(parser *p)
{
    return operators(p, COMPARISON);
}

const td_op *td_parse_update(parser *p)
{
    const struct infix *infix = find_infix(p);
    if (infix && infix->precedence == COMPARISON)
        return NULL;
    if (infix)
        take(p);
    return infix ? infix->op : accept(p, "**") || accept(p, "^") ? &td_op_pow : NULL;
}
