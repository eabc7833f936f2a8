/* Writing small ONNX models by their fields' numbers, which proto/onnx/schema.proto has. */
#ifndef TESTS_UNIT_PROTO_PROTOBUF_H
#define TESTS_UNIT_PROTO_PROTOBUF_H

#include <string.h>

#include "core/tensord.h"

/* What does not fit is left out. */
typedef struct message {
    size_t size;
    char bytes[8192];
} message;

static inline void put_raw(message *m, const void *bytes, size_t size)
{
    if (size <= sizeof m->bytes - m->size) {
        memcpy(m->bytes + m->size, bytes, size);
        m->size += size;
    }
}

static inline void put_varint(message *m, uint64_t value)
{
    for (; value > 127; value >>= 7)
        put_raw(m, &(uint8_t){(uint8_t)(value | 128)}, 1);
    put_raw(m, &(uint8_t){(uint8_t)value}, 1);
}

static inline void put_integer(message *m, int field, int64_t value)
{
    put_varint(m, (uint64_t)field << 3);
    put_varint(m, (uint64_t)value);
}

static inline void put_fixed(message *m, int field, const void *bytes, size_t size)
{
    put_varint(m, (uint64_t)field << 3 | (size == 4 ? 5 : 1));
    put_raw(m, bytes, size);
}

static inline void put_real(message *m, int field, float value)
{
    put_fixed(m, field, &value, sizeof value);
}

static inline void put_bytes(message *m, int field, const void *bytes, size_t size)
{
    put_varint(m, (uint64_t)field << 3 | 2);
    put_varint(m, size);
    put_raw(m, bytes, size);
}

static inline void put_text(message *m, int field, const char *text)
{
    put_bytes(m, field, text, strlen(text));
}

static inline void put_message(message *m, int field, message part)
{
    put_bytes(m, field, part.bytes, part.size);
}

static inline message wrapped(int field, message part)
{
    message m = {0};
    put_message(&m, field, part);
    return m;
}

static inline message port_named(const char *name)
{
    message port = {0};
    put_text(&port, 1, name);
    return port;
}

/* Each letter of `inputs` is a name. */
static inline message node_of(const char *op, const char *inputs, const char *output)
{
    message node = {0};
    for (; *inputs; inputs++)
        put_bytes(&node, 1, inputs, 1);
    put_text(&node, 2, output);
    put_text(&node, 4, op);
    return node;
}

static inline message model_around(message graph, int opset)
{
    message model = {0}, version = {0};
    put_integer(&model, 1, 10);
    put_message(&model, 7, graph);
    put_integer(&version, 2, opset);
    put_message(&model, 8, version);
    return model;
}

/* ---- One model with a little of everything ---- */

static const float external_bytes[] = {0, 10, 20, 30};

/* For td_onnx_files, whose `self` is the file. */
static inline const td_tensor *find_only_file(td_ctx *cx, void *self, const char *name)
{
    (void)cx, (void)name;
    return self;
}

static inline message float_vector(const char *name)
{
    message t = {0};
    put_integer(&t, 1, 3);
    put_integer(&t, 2, 1);
    put_text(&t, 8, name);
    return t;
}

static inline message external_vector(const char *name)
{
    message t = float_vector(name), location = port_named("location"),
            offset = port_named("offset");
    put_text(&location, 2, "data");
    put_text(&offset, 2, "4");
    put_message(&t, 13, location);
    put_message(&t, 13, offset);
    put_integer(&t, 14, 1);
    return t;
}

/* f(a; slope=0.5) = LeakyRelu(a; alpha=slope) */
static inline message leaky_function(void)
{
    message function = port_named("f"), node = node_of("LeakyRelu", "a", "b");
    message alpha = port_named("alpha"), slope = port_named("slope");
    put_text(&alpha, 21, "slope");
    put_real(&slope, 2, 0.5F);
    put_message(&node, 5, alpha);
    put_text(&function, 4, "a");
    put_text(&function, 5, "b");
    put_message(&function, 7, node);
    put_message(&function, 11, slope);
    return function;
}

/* y = transpose(f(x * [-1, 2, -3]) + [10, 20, 30]), for x of shape [batch, 3]. */
static inline message varied_model(void)
{
    message graph = {0}, w = float_vector("w"), x = port_named("x"), type = {0}, batch = {0},
            three = {0};
    message turn = node_of("Transpose", "r", "y"), perm = port_named("perm");
    put_bytes(&w, 9, (float[]){-1, 2, -3}, 3 * sizeof(float));
    put_text(&batch, 2, "batch");
    put_integer(&three, 1, 3);
    message shape = wrapped(1, batch);
    put_message(&shape, 1, three);
    put_integer(&type, 1, 1);
    put_message(&type, 2, shape);
    put_message(&x, 2, wrapped(1, type));
    put_integer(&perm, 8, 1);
    put_integer(&perm, 8, 0);
    put_message(&turn, 5, perm);
    put_message(&graph, 1, node_of("Mul", "xw", "p"));
    put_message(&graph, 1, node_of("f", "p", "q"));
    put_message(&graph, 1, node_of("Add", "qe", "r"));
    put_message(&graph, 1, turn);
    put_message(&graph, 5, w);
    put_message(&graph, 5, external_vector("e"));
    put_message(&graph, 11, x);
    put_message(&graph, 12, port_named("y"));
    message model = model_around(graph, 17);
    put_message(&model, 25, leaky_function());
    return model;
}

#endif
