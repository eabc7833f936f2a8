"""Writes small ONNX models, by the field numbers in proto/onnx/schema.proto."""

import struct

import numpy as np

TYPES = {"float32": 1, "uint8": 2, "int8": 3, "uint16": 4, "int16": 5, "int32": 6, "int64": 7}
TYPES |= {"bool": 9, "float16": 10, "float64": 11}


def varint(number):
    number %= 1 << 64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    """A list is a repeated field, and None is an absent one."""
    if value is None or isinstance(value, list):
        return b"".join(field(number, item) for item in value or [])
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    if isinstance(value, float):
        return varint(number << 3 | 5) + struct.pack("<f", value)
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


def message(fields):
    return b"".join(field(number, value) for number, value in fields.items())


def tensor(name, array, data=None):
    """`data` is the fields that hold the elements, if not `raw_data`."""
    head = {1: list(array.shape), 2: TYPES[array.dtype.name], 8: name}
    return message(head | (data or {9: array.tobytes()}))


def external(**entries):
    return {13: [message({1: key, 2: str(value)}) for key, value in entries.items()], 14: 1}


def attribute(name, value):
    """Text that starts with @ refers to an attribute of the function."""
    if isinstance(value, str) and value.startswith("@"):
        return message({1: name, 21: value[1:]})
    if isinstance(value, np.ndarray):
        return message({1: name, 5: tensor("", value), 20: 4})
    number, kind = {float: (2, 1), int: (3, 2), str: (4, 3), list: (8, 7)}[type(value)]
    return message({1: name, number: value, 20: kind})


def names(given):
    return given.split() if isinstance(given, str) else given


def node(op, inputs, outputs, domain=None, **attributes):
    listed = [attribute(*item) for item in attributes.items()]
    return message({1: names(inputs), 2: names(outputs), 4: op, 5: listed, 7: domain})


def port(name, shape, dtype="float32"):
    dims = [message({1 if isinstance(dim, int) else 2: dim}) for dim in shape]
    return message({1: name, 2: message({1: message({1: TYPES[dtype], 2: message({1: dims})})})})


def function(name, nodes, **defaults):
    """From `a` to `b`."""
    listed = [attribute(*item) for item in defaults.items()]
    return message({1: name, 4: "a", 5: "b", 7: nodes, 11: listed})


def model(nodes, inputs=(), initializers=(), outputs="y", opset=17, functions=()):
    ports = [message({1: name}) for name in names(outputs)]
    graph = message({1: nodes, 5: list(initializers), 11: list(inputs), 12: ports})
    return message({1: 10, 7: graph, 8: message({2: opset}), 25: list(functions)})
