/* The table of the ONNX operators that we support. A row says what the importer accepts, and names
 * the function that writes a node out in our ops once its inputs' types and shapes are known. */
#ifndef TD_PROTO_ONNX_OPERATOR_H
#define TD_PROTO_ONNX_OPERATOR_H

#include "core/program/program.h"

#define TD_ONNX_OLDEST_OPSET 6
#define TD_ONNX_NEWEST_OPSET 29

#define TD_ONNX_MAX_INPUTS 9 /* but for a list of them */
#define TD_ONNX_MAX_ATTRS 12

/* As the format numbers them, but for the last. */
typedef enum td_onnx_kind {
    TD_ONNX_FLOAT = 1,
    TD_ONNX_INT,
    TD_ONNX_TEXT,
    TD_ONNX_TENSOR,
    TD_ONNX_FLOATS = 6,
    TD_ONNX_INTS,
    TD_ONNX_TEXTS,
    TD_ONNX_DTYPE /* an INT that names one */
} td_onnx_kind;

typedef struct td_onnx_attr {
    const char *name;
    td_onnx_kind kind;
    double fallback;
    /* The values that we support, with spaces between them, or NULL for any. The first is a TEXT's
     * default. */
    const char *choices;
    bool required;
    uint8_t since, until; /* the opsets that have it; 0 is no bound */
} td_onnx_attr;

typedef struct td_onnx_use td_onnx_use;

typedef struct td_onnx_operator {
    td_foreign_op foreign;
    uint8_t since, until; /* opsets; an `until` of 0 is the newest */
    /* A letter for each input, in lower case if it is optional. A `*` repeats the one before it.
     *   T  a tensor
     *   K  one that acts as an attribute or a statistic, so that an initializer stays constant
     *   S  one of which only the shape or type is used
     * A stored definition has no elements for its weights, so no input may become a K later. */
    const char *inputs;
    uint16_t more_outputs;     /* that it may have, after the first */
    const td_onnx_attr *attrs; /* up to one with no name; may be NULL */
    td_val (*lower)(td_builder *b, const td_onnx_use *n);
    const td_op *op; /* for a `lower` that several rows share */
} td_onnx_operator;

typedef struct td_onnx_family {
    const char *title;
    const td_onnx_operator *rows; /* up to one with no name */
} td_onnx_family;

/* NULL past the last. */
const td_onnx_family *td_onnx_family_at(size_t index);

/* The row for that opset, or NULL. An `opset` of 0 finds the operator's oldest. */
const td_onnx_operator *td_onnx_operator_find(const char *name, int opset);

/* The index of the attribute in the row, or -1 if that opset has no such. */
int td_onnx_attr_find(const td_onnx_operator *row, const char *name, int opset);

/* The letter for that input, or 0 if there is no such. */
char td_onnx_input_letter(const td_onnx_operator *row, size_t index);

/* Fails with TD_UNSUPPORTED, naming the type. */
bool td_onnx_dtype(td_ctx *cx, int64_t number, td_dtype *dtype);

#endif
