/* The tokens of a program's text. */
#ifndef TD_PROGRAM_LEXER_H
#define TD_PROGRAM_LEXER_H

#include "core/program/program.h"

typedef enum td_token_kind {
    TD_TOKEN_END,   /* also after any error */
    TD_TOKEN_BREAK, /* a semicolon, or a newline outside brackets */
    TD_TOKEN_WORD,  /* a name without dots */
    TD_TOKEN_QUOTED_NAME,
    TD_TOKEN_NUMBER,
    TD_TOKEN_STRING,
    TD_TOKEN_SYMBOL
} td_token_kind;

typedef struct td_token {
    td_token_kind kind;
    const char *start; /* inside any quotes */
    size_t length;
    int line, column; /* from 1; columns count characters, not bytes */
} td_token;

/* Copying one is how the parser looks ahead. */
typedef struct td_lexer {
    td_draft *draft;
    const char *at, *end;
    int line, column, brackets;
    td_token token;
} td_lexer;

/* Reads the first token. */
void td_lexer_init(td_lexer *lx, td_draft *draft, const char *text, size_t length);
void td_lexer_advance(td_lexer *lx);
/* Stretches a WORD over the parts that follow it after dots: `layers.0.weight`. It stops before a
 * final `.T`, and before a final `.name(`. */
void td_lexer_take_dots(td_lexer *lx);

bool td_token_is(const td_token *token, td_token_kind kind, const char *text);
/* Makes the token's place the draft's. */
void td_lexer_point(const td_lexer *lx, const td_token *token);

#endif
