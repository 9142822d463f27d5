"""Values as JSON that keeps every bit, and names no module or class."""

import base64
import io
from functools import cache
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import ConfigDict, PlainSerializer, PlainValidator, TypeAdapter, with_config

from gdcore.kernels.types import Floats


def _array_to_text(array: Floats) -> str:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return base64.b64encode(buffer.getbuffer()).decode()


def _array_from_text(text: str) -> Any:
    return np.load(io.BytesIO(base64.b64decode(text)), allow_pickle=False)


Array = Annotated[Floats, PlainValidator(_array_from_text), PlainSerializer(_array_to_text)]
Integers = Annotated[NDArray[Any], PlainValidator(_array_from_text), PlainSerializer(_array_to_text)]
storable = with_config(ConfigDict(ser_json_inf_nan="constants"))


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def save(value: object) -> bytes:
    kind: Any = type(value)
    return _adapter(kind).dump_json(value)


def load[Value](kind: type[Value], saved: bytes) -> Value:
    value: Value = _adapter(kind).validate_json(saved)  # type: ignore[arg-type]
    return value
