/* A program's text, by recursive descent with Python's precedence. */
#include <errno.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/arith.h"
#include "core/ops/list.h"
#include "core/program/lexer.h"
#include "core/program/property.h"

typedef struct parser {
    td_draft *draft;
    const char *text;
    td_lexer lexer;
    td_arena texts;
    int depth;
    const char *advice; /* should this statement not parse */
} parser;

typedef TD_LIST(td_term) terms;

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

static const char whole_names[] =
    "a statement assigns whole names; for a part, use set_slice or index_add";

static td_term expression(parser *p);
static td_term unary(parser *p);

/* ---- Tokens ---- */

static bool failed(const parser *p)
{
    return td_failed(p->draft->cx);
}

static bool looking_at(const parser *p, const char *symbol)
{
    return !failed(p) && td_token_is(&p->lexer.token, TD_TOKEN_SYMBOL, symbol);
}

static td_token take(parser *p)
{
    td_token token = p->lexer.token;
    td_lexer_advance(&p->lexer);
    return token;
}

static bool accept(parser *p, const char *symbol)
{
    bool found = looking_at(p, symbol);
    if (found)
        take(p);
    return found;
}

/* The draft, set to the token's place. */
static td_draft *at(parser *p, td_token token)
{
    td_lexer_point(&p->lexer, &token);
    return p->draft;
}

static const char *text_of(parser *p, td_token token)
{
    const char *text = td_arena_text(p->draft->cx, &p->texts, token.start, token.length);
    return text ? text : "";
}

/* What a program has in place of a piece of Python, or NULL. */
static const char *advice_on(td_token token)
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

/* The same for other languages, whose spelling is a symbol `before` a misplaced one; or NULL. */
static const char *advice_on_symbol(td_token token, char before)
{
    static const struct {
        char before;
        const char *symbol, *advice;
    } habits[] = {
        {'&', "&", "write (a) & (b)"},
        {'|', "|", "write (a) | (b)"},
        {'%', "*", "the matrix product is a @ b"},
        {'[', ",", "a whole axis is written : as in x[:, 0], and positions count from 0"},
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

static td_term unexpected(parser *p, const char *wanted)
{
    td_token token = p->lexer.token;
    if (token.kind == TD_TOKEN_END || (token.kind == TD_TOKEN_BREAK && !token.length))
        return td_draft_reject(at(p, token), TD_SYNTAX_ERROR, "expected %s, but the %s ends",
                               wanted, token.kind == TD_TOKEN_END ? "program" : "line");
    const char *advice = advice_on(token) ? advice_on(token) : p->advice;
    if (!advice)
        advice = advice_on_symbol(token, (char)(token.start > p->text ? token.start[-1] : 0));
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
        unexpected(p, closer[0] == ')' ? "',' or ')'" : "',' or ']'");
    return !failed(p);
}

static bool at_name(const parser *p)
{
    return p->lexer.token.kind == TD_TOKEN_WORD || p->lexer.token.kind == TD_TOKEN_QUOTED_NAME;
}

static td_token take_name(parser *p)
{
    if (p->lexer.token.kind == TD_TOKEN_WORD)
        td_lexer_take_dots(&p->lexer);
    return take(p);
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

static const td_expr *find_literal(td_token token)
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
        td_term item = expression(p);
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
            unexpected(p, "name=value, since a keyword came before");
        keywords |= arg.keyword != NULL;
        arg.value = expression(p);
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
    if (looking_at(p, "=") && !p->advice)
        p->advice = whole_names;
    if (!at_name(p))
        return unexpected(p, "a value");
    token = take_name(p);
    if (accept(p, "("))
        return call(p, token, NULL);
    const td_expr *literal = find_literal(token);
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
    td_term parts[3] = {looking_at(p, ":") ? NULL : expression(p)};
    int count = 1;
    for (; count < 3 && accept(p, ":"); count++)
        if (!looking_at(p, ":") && !looking_at(p, ",") && !looking_at(p, "]"))
            parts[count] = expression(p);
    if (count == 1)
        return parts[0];
    return td_draft_add(at(p, token), (td_expr){TD_EXPR_RANGE, .count = 3, .args = parts});
}

static td_term subscript(parser *p, td_term value)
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

static bool is_module(const char *name)
{
    static const char *const modules[] = {"np", "numpy", "jnp", "torch", "math", "Math", "linalg"};
    const char *last = strrchr(name, '.') ? strrchr(name, '.') + 1 : name;
    for (size_t i = 0; i < TD_COUNT_OF(modules); i++)
        if (strcmp(last, modules[i]) == 0)
            return true;
    return false;
}

/* Pasted Python has np.exp(x), which reads as exp(np, x). Such a name is no error in itself. */
static td_term method_call(parser *p, td_token name, td_term receiver)
{
    td_ctx *cx = p->draft->cx;
    bool is_free = !td_failed(cx) && receiver->kind == TD_EXPR_FREE;
    td_term value = call(p, name, receiver);
    const char *owner = is_free ? p->draft->program->free_names.items[receiver->integer] : "";
    if (cx->error.code == TD_BAD_ATTRIBUTE && !strstr(cx->error.message, "no modules") &&
        is_module(owner))
        td_error_prefix(cx, "there are no modules, so leave out \"%.40s.\": ", owner);
    return value;
}

static td_term after_dot(parser *p, td_term value)
{
    if (p->lexer.token.kind != TD_TOKEN_WORD)
        return unexpected(p, "T, shape, size, ndim or a call after the dot");
    td_token name = take(p);
    if (accept(p, "("))
        return method_call(p, name, value);
    const td_op *op = td_token_is(&name, TD_TOKEN_WORD, "T") ? &td_op_transpose
                                                             : td_property_op(text_of(p, name));
    return op ? td_draft_apply(at(p, name), op, value, NULL)
              : unexpected(p, "'(', since only .T, .shape, .size and .ndim need none");
}

/* ---- Operators ---- */

static td_term power(parser *p)
{
    td_term value = primary(p);
    while (looking_at(p, "[") || looking_at(p, "."))
        value = accept(p, ".") ? after_dot(p, value) : subscript(p, value);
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
    bool written_number = first.kind == TD_TOKEN_NUMBER || find_literal(first);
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

static td_term expression(parser *p)
{
    return operators(p, COMPARISON);
}

/* ---- Statements ---- */

static bool skip_breaks(parser *p)
{
    while (p->lexer.token.kind == TD_TOKEN_BREAK)
        take(p);
    return p->lexer.token.kind != TD_TOKEN_END && !failed(p);
}

static const char *target_name(parser *p, td_token name)
{
    if (find_literal(name))
        td_draft_reject(at(p, name), TD_SYNTAX_ERROR,
                        "%s is a literal; to use it as a name, put it in back-quotes",
                        text_of(p, name));
    return text_of(p, name);
}

/* The left side of an assignment: `a =`, `a, b =` or `a +=`. */
typedef struct target {
    TD_LIST(const char *) names;
    bool unpacks;
    const td_op *op; /* of += and the like */
    td_token symbol;
} target;

static const td_op *take_update(parser *p)
{
    const struct infix *infix = find_infix(p);
    if (infix && infix->precedence == COMPARISON)
        return NULL;
    if (infix)
        take(p);
    return infix ? infix->op : accept(p, "**") || accept(p, "^") ? &td_op_pow : NULL;
}

/* Takes nothing, and leaves no names, if the statement is a bare expression. */
static target take_target(parser *p)
{
    td_lexer before = p->lexer;
    target t = {0};
    size_t count = 0;
    for (bool more = at_name(p); more; more = accept(p, ",") && at_name(p), count++) {
        take_name(p);
        t.unpacks |= looking_at(p, ",");
    }
    t.symbol = p->lexer.token;
    t.op = count && !t.unpacks ? take_update(p) : NULL;
    bool assigns = count && accept(p, "=");
    td_lexer after = p->lexer;
    p->lexer = before;
    for (size_t i = 0; assigns && i < count; i++, accept(p, ","))
        (void)TD_PUSH(p->draft->cx, &t.names, target_name(p, take_name(p)));
    p->lexer = assigns ? after : before;
    return assigns ? t : (target){0};
}

/* The right side of `a, b = ...`, whose commas need no brackets. */
static td_term expressions(parser *p)
{
    td_token first = p->lexer.token;
    terms items = {0};
    td_term item;
    do
        item = expression(p);
    while (TD_PUSH(p->draft->cx, &items, item) && accept(p, ","));
    item = items.count > 1 ? td_draft_list(at(p, first), items.items, items.count) : item;
    td_free(items.items);
    return item;
}

static td_term right_side(parser *p, td_token first, const target *t)
{
    if (t->unpacks)
        return expressions(p);
    if (!t->names.count || !t->op)
        return expression(p);
    td_term old = td_draft_name(at(p, first), t->names.items[0]), change = expression(p);
    return td_draft_apply(at(p, t->symbol), t->op, old, change);
}

static void statement(parser *p)
{
    td_token first = p->lexer.token;
    target t = take_target(p);
    p->advice = advice_on(p->lexer.token);
    td_term value = right_side(p, first, &t);
    if (!t.names.count && !p->advice && looking_at(p, "="))
        p->advice = whole_names;
    if (!p->advice && looking_at(p, ","))
        p->advice = "for several results, name each and list them in the call's outputs";
    if (p->lexer.token.kind > TD_TOKEN_BREAK)
        unexpected(p, "an operator or the end of the statement");
    if (!t.names.count && skip_breaks(p))
        td_draft_reject(at(p, first), TD_SYNTAX_ERROR,
                        "only the last statement may be a bare expression; write name = ...%s",
                        value->kind == TD_EXPR_APPLY && value->op == &td_op_lt ? ", not name <- ..."
                                                                               : "");
    if (t.unpacks)
        td_draft_unpack(at(p, first), t.names.items, t.names.count, value);
    else
        td_draft_assign(at(p, first), t.names.count ? t.names.items[0] : "out", value);
    td_free(t.names.items);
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
