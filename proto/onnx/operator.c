/* Looking up operators, their attributes and ONNX's data types. */
#include "proto/onnx/operator.h"

#include <inttypes.h>
#include <string.h>

#include "core/base/arith.h"
#include "core/tensor/dtype.h"

#define FAMILIES(X)                        \
    X("Pointwise", pointwise)              \
    X("Activations", activations)          \
    X("Reductions", reductions)            \
    X("Creation and conversion", creation) \
    X("Shapes", shapes)                    \
    X("Indexing", indexing)                \
    X("Products", products)                \
    X("Quantized", quantized)              \
    X("Normalisation", normalisation)      \
    X("Convolution", convolution)          \
    X("Pooling", pooling)                  \
    X("Resizing", resizing)                \
    X("Recurrent layers", recurrent)       \
    X("Losses", losses)

#define DECLARE(title, id) extern const td_onnx_operator td_onnx_##id[];
#define LIST(title, id) {title, td_onnx_##id},
FAMILIES(DECLARE)
static const td_onnx_family families[] = {FAMILIES(LIST)};

const td_onnx_family *td_onnx_family_at(size_t index)
{
    return index < TD_COUNT_OF(families) ? &families[index] : NULL;
}

static bool is_within(int opset, int since, int until)
{
    return opset >= since && (!until || opset <= until);
}

const td_onnx_operator *td_onnx_operator_find(const char *name, int opset)
{
    for (size_t i = 0; i < TD_COUNT_OF(families); i++)
        for (const td_onnx_operator *row = families[i].rows; row->foreign.name; row++)
            if (strcmp(row->foreign.name, name) == 0 &&
                (!opset || is_within(opset, row->since, row->until)))
                return row;
    return NULL;
}

int td_onnx_attr_find(const td_onnx_operator *row, const char *name, int opset)
{
    for (const td_onnx_attr *attr = row->attrs; attr && attr->name; attr++)
        if (strcmp(attr->name, name) == 0 && is_within(opset, attr->since, attr->until))
            return (int)(attr - row->attrs);
    return -1;
}

char td_onnx_input_letter(const td_onnx_operator *row, size_t index)
{
    size_t count = strcspn(row->inputs, "*");
    return row->inputs[index < count ? index : row->inputs[count] ? count - 1 : count];
}

bool td_onnx_dtype(td_ctx *cx, int64_t number, td_dtype *dtype)
{
    static const char names[][16] = {
        "undefined",      "float32",    "uint8",          "int8",       "uint16",    "int16",
        "int32",          "int64",      "string",         "bool",       "float16",   "float64",
        "uint32",         "uint64",     "complex64",      "complex128", "bfloat16",  "float8e4m3fn",
        "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz", "uint4",      "int4",      "float4e2m1",
        "float8e8m0",     "uint2",      "int2",           "float6e2m3", "float6e3m2"};
    if (number < 0 || number >= (int64_t)TD_COUNT_OF(names))
        return td_fail(cx, TD_UNSUPPORTED, "the data type %" PRId64 " is not supported", number);
    for (td_dtype ours = 0; ours < TD_DTYPE_COUNT; ours++) {
        if (strcmp(td_dtype_name(ours), names[number]) == 0) {
            *dtype = ours;
            return true;
        }
    }
    return td_fail(cx, TD_UNSUPPORTED, "the data type %s is not supported", names[number]);
}
