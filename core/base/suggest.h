/* Finds the known name nearest to an unknown one, for error messages. */
#ifndef TD_BASE_SUGGEST_H
#define TD_BASE_SUGGEST_H

/* Start one as {.unknown = name}, and show it every known name. It copies what it keeps. */
typedef struct td_suggestion {
    const char *unknown;
    int distance;
    char text[96]; /* `; did you mean "name"?`, or empty while nothing is near */
} td_suggestion;

/* `suggestion` is a td_suggestion, untyped so that this can be a visitor. */
void td_suggest(void *suggestion, const char *known);

#endif
