/* Cutting text into tokens. */
#include "core/program/lexer.h"

#include <string.h>

#include "core/base/arith.h"

static char peek(const td_lexer *lx, size_t ahead)
{
    return (char)(ahead < (size_t)(lx->end - lx->at) ? lx->at[ahead] : '\0');
}

static bool starts_with(const td_lexer *lx, const char *text)
{
    return strlen(text) <= (size_t)(lx->end - lx->at) && memcmp(lx->at, text, strlen(text)) == 0;
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_word(char c)
{
    return is_digit(c) || c == '_' || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
}

/* A line ends at LF, at CRLF, or at a CR alone. */
static size_t line_end(const td_lexer *lx, size_t ahead)
{
    if (peek(lx, ahead) == '\r')
        return peek(lx, ahead + 1) == '\n' ? 2 : 1;
    return peek(lx, ahead) == '\n';
}

static void step(td_lexer *lx, size_t bytes)
{
    for (; bytes > 0; bytes--)
        lx->column += (*lx->at++ & 0xc0) != 0x80;
}

static void next_line(td_lexer *lx, size_t bytes)
{
    lx->at += bytes;
    lx->line++;
    lx->column = 1;
}

/* Text that was pasted from a page or saved by Windows has no-break spaces and a byte-order mark.
 */
static void skip_blanks(td_lexer *lx)
{
    for (;;) {
        if (peek(lx, 0) == ' ' || peek(lx, 0) == '\t') {
            step(lx, 1);
        } else if (starts_with(lx, "\xc2\xa0")) {
            step(lx, 2);
        } else if (starts_with(lx, "\xef\xbb\xbf")) {
            lx->at += 3;
        } else if (peek(lx, 0) == '#') {
            while (peek(lx, 0) && !line_end(lx, 0)) /* a zero byte is refused here too */
                step(lx, 1);
        } else if (peek(lx, 0) == '\\' && line_end(lx, 1)) {
            next_line(lx, 1 + line_end(lx, 1));
        } else if (lx->brackets > 0 && line_end(lx, 0)) {
            next_line(lx, line_end(lx, 0));
        } else {
            return;
        }
    }
}

static size_t span(const td_lexer *lx, size_t from, bool (*belongs)(char))
{
    while (belongs(peek(lx, from)))
        from++;
    return from;
}

static size_t number_length(const td_lexer *lx)
{
    size_t length = span(lx, 0, is_digit);
    if (peek(lx, length) == '.')
        length = span(lx, length + 1, is_digit);
    size_t digits = length + 1 + (peek(lx, length + 1) == '+' || peek(lx, length + 1) == '-');
    if ((peek(lx, length) | 0x20) == 'e' && is_digit(peek(lx, digits)))
        length = span(lx, digits, is_digit);
    return length;
}

static size_t symbol_length(const td_lexer *lx)
{
    static const char *const longer[] = {"...", "**", "//", "==", "!=", "<=", ">="};
    for (size_t i = 0; i < TD_COUNT_OF(longer); i++)
        if (longer[i][0] == *lx->at && starts_with(lx, longer[i]))
            return strlen(longer[i]);
    return *lx->at && strchr("+-*/%^@<>&|~=()[],:.", *lx->at);
}

static void take(td_lexer *lx, td_token_kind kind, size_t length)
{
    lx->token.kind = kind;
    lx->token.length = length;
    step(lx, length);
}

static void take_quoted(td_lexer *lx)
{
    char quote = *lx->at;
    size_t length = 0;
    while (peek(lx, length + 1) && peek(lx, length + 1) != quote && !line_end(lx, length + 1))
        length++;
    if (peek(lx, length + 1) != quote) {
        td_lexer_point(lx, &lx->token);
        td_draft_reject(lx->draft, TD_SYNTAX_ERROR, "this %c is not closed on its line", quote);
        return;
    }
    take(lx, quote == '`' ? TD_TOKEN_QUOTED_NAME : TD_TOKEN_STRING, length + 2);
    lx->token.start++;
    lx->token.length = length;
}

static void reject_character(td_lexer *lx)
{
    int length = 1;
    while (length < 4 && (peek(lx, (size_t)length) & 0xc0) == 0x80)
        length++;
    td_lexer_point(lx, &lx->token);
    if ((unsigned char)*lx->at < ' ' || (unsigned char)*lx->at >= 0xf8)
        td_draft_reject(lx->draft, TD_SYNTAX_ERROR,
                        "unexpected byte 0x%02x; a program is UTF-8 text", (unsigned char)*lx->at);
    else
        td_draft_reject(
            lx->draft, TD_SYNTAX_ERROR,
            "unexpected character '%.*s'; operators and quotes are ASCII, and an unusual "
            "name goes in back-quotes",
            length, lx->at);
}

void td_lexer_advance(td_lexer *lx)
{
    skip_blanks(lx);
    lx->token = (td_token){TD_TOKEN_END, lx->at, 0, lx->line, lx->column};
    if (lx->at == lx->end || td_failed(lx->draft->cx))
        return;
    char c = *lx->at;
    if (line_end(lx, 0)) {
        lx->token.kind = TD_TOKEN_BREAK;
        next_line(lx, line_end(lx, 0));
    } else if (c == ';') {
        take(lx, TD_TOKEN_BREAK, 1);
    } else if (is_digit(c) || (c == '.' && is_digit(peek(lx, 1)))) {
        take(lx, TD_TOKEN_NUMBER, number_length(lx));
    } else if (is_word(c)) {
        take(lx, TD_TOKEN_WORD, span(lx, 0, is_word));
    } else if (c == '"' || c == '\'' || c == '`') {
        take_quoted(lx);
    } else if (symbol_length(lx)) {
        lx->brackets += (c == '(' || c == '[') - (c == ')' || c == ']');
        take(lx, TD_TOKEN_SYMBOL, symbol_length(lx));
    } else {
        reject_character(lx);
    }
}

void td_lexer_take_dots(td_lexer *lx)
{
    size_t length = 0, name_length = 0;
    while (peek(lx, length) == '.' && is_word(peek(lx, length + 1))) {
        size_t part = length + 1, after;
        after = length = span(lx, part, is_word);
        while (peek(lx, after) == ' ')
            after++;
        if (peek(lx, after) != '(' && !(length == part + 1 && peek(lx, part) == 'T'))
            name_length = length;
    }
    lx->token.length += name_length;
    step(lx, name_length);
}

void td_lexer_init(td_lexer *lx, td_draft *draft, const char *text, size_t length)
{
    *lx = (td_lexer){.draft = draft, .at = text, .end = text + length, .line = 1, .column = 1};
    td_lexer_advance(lx);
}

bool td_token_is(const td_token *token, td_token_kind kind, const char *text)
{
    return token->kind == kind && token->start[0] == text[0] && token->length == strlen(text) &&
           memcmp(token->start, text, token->length) == 0;
}

void td_lexer_point(const td_lexer *lx, const td_token *token)
{
    lx->draft->place = (td_place){"program", token->line, token->column};
}
