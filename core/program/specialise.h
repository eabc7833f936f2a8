/* Turning a linked program into a typed graph, for inputs of given types. */
#ifndef TD_PROGRAM_SPECIALISE_H
#define TD_PROGRAM_SPECIALISE_H

#include "core/program/program.h"

/* `needed` has a flag for each expression. This sets the flags of all that the set ones use. */
void td_mark_needed(const td_program *program, bool *needed);
/* Sets the flag of each expression that a needed grad() is by; any grad() if `needed` is NULL. */
void td_mark_variables(const td_program *program, const bool *needed, bool *variables);

typedef struct td_specialiser {
    td_builder *b;
    const td_program *program;
    td_val *values;    /* by expression; literals get theirs when they are first used as tensors */
    bool *watched;     /* by expression: whether a grad() is by it */
    uint64_t *lineage; /* by expression: as a value's, but by the program's text */
    int *seen_by;      /* by expression: the last grad() whose search came to it */
    td_map words;      /* the sizes that signatures' words have taken */
} td_specialiser;

/* Builds the needed expressions. `inputs` has a value for each needed free name. Whatever happens,
 * it is ended with td_specialiser_fini. */
td_specialiser td_specialise(td_builder *b, const td_program *program, const bool *needed,
                             const td_val *inputs);
void td_specialiser_fini(td_specialiser *s);

/* The value of a needed expression. */
td_val td_value_of(td_specialiser *s, td_term e);

/* ---- Between the parts of the specialiser ---- */

/* td_value_of for each of `terms`, where NULL stays NULL. NULL after an error. */
td_val *td_values_of(td_specialiser *s, const td_term *terms, int count);

/* Reads `e`, or takes the default if it is NULL. Returns the value that a FLOAT attribute was
 * computed from, if any. */
td_val td_read_attr(td_specialiser *s, const td_attr_spec *spec, td_term e, td_attr *attr);
/* A list of literals as a constant. */
td_val td_plain_list(td_builder *b, td_term list);

/* The value of an expression that is no node, of an INDEX, a REPLACE and a GRAD. */
td_val td_literal_value(td_specialiser *s, td_term e);
td_val td_subscript(td_specialiser *s, td_term e);
td_val td_replace(td_specialiser *s, td_term e);
td_val td_gradient(td_specialiser *s, td_term e);
/* `x`, checked and converted as `d` says, unless that is NULL. */
td_val td_conform(td_specialiser *s, td_val x, const td_declaration *d, int scope);

#endif
