"""Builds an ONNX graph from nested calls."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

_OPSETS = [helper.make_opsetid("", 20), helper.make_opsetid("ai.onnx.ml", 4)]


class Value(str):
    """The name of a tensor in the graph. Any other argument of an operator is a constant."""


def _array(values: Any) -> Any:
    is_text = isinstance(values, list) and values and isinstance(values[0], str)
    array = np.asarray(values, object if is_text else None)  # measuring many texts would hold up other threads
    return np.asarray(values, object) if array.dtype.kind == "U" else array


class Graph:
    def __init__(self, input_names: Iterable[str]) -> None:
        self._taken = set(input_names)
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []
        self._inputs: list[ValueInfoProto] = []
        self._outputs: list[ValueInfoProto] = []

    def _new_name(self, name: str) -> Value:
        """The inputs are named by the user, so they may have any name that we would like."""
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return Value(name)

    def _value(self, argument: Any) -> Value:
        if isinstance(argument, Value):
            return argument
        name = self._new_name(f"constant{len(self._constants)}")
        self._constants.append(numpy_helper.from_array(_array(argument), name))
        return name

    def __call__(self, operator: str, *arguments: Any, **attributes: Any) -> Value:
        """Adds a node, and gives its first output."""
        name, count = f"{operator}{len(self._nodes)}", 2 if operator == "StringSplit" else 1
        outputs = [self._new_name(name) for _ in range(count)]
        self._nodes.append(helper.make_node(operator, list(map(self._value, arguments)), outputs, **attributes))
        return outputs[0]

    def look_up(self, keys: Value, codes: dict[Any, int], default: int) -> Value:
        tables = {"keys": _array(list(codes)), "values": np.array([*codes.values()]), "default": np.array([default])}
        attributes = {f"{part}_tensor": numpy_helper.from_array(table) for part, table in tables.items()}
        return self("LabelEncoder", keys, domain="ai.onnx.ml", **attributes)

    def refusing(self, faulty: Value, fault: str, numbers: Value) -> Value:
        """`numbers`, unless a row is faulty. ONNX has no assertion, but a runtime names the node that fails."""
        name = f"{fault} ({len(self._nodes)})"
        return self("Add", numbers, self("Gather", [0.0], self("Cast", faulty, to=TensorProto.INT64), name=name))

    def input(self, name: str, kind: int, description: str) -> Value:
        self._inputs.append(helper.make_tensor_value_info(name, kind, ["rows"], description))
        return Value(name)

    def output(self, name: str, value: Value, example: Any) -> None:
        """`example` is the output for one row."""
        name, row = self._new_name(name), _array(example)
        self._nodes.append(helper.make_node("Identity", [value], [name]))
        kind = helper.np_dtype_to_tensor_dtype(row.dtype)
        self._outputs.append(helper.make_tensor_value_info(name, kind, ["rows", *row.shape]))

    def model(self, name: str) -> ModelProto:
        graph = helper.make_graph(self._nodes, name, self._inputs, self._outputs, self._constants)
        return helper.make_model_gen_version(graph, opset_imports=_OPSETS, producer_name="gdserve")
