"""Values as JSON that keeps every bit, and names no module or class."""

import base64
import io
import secrets
from functools import cache
from itertools import chain
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import ConfigDict, PlainSerializer, PlainValidator, SerializationInfo, TypeAdapter, with_config

from gdcore.kernels.types import Floats

_GAP = secrets.token_hex(16)  # which no value holds


def _array_to_text(array: Floats, info: SerializationInfo[list[bytes]]) -> str:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    info.context.append(base64.b64encode(buffer.getbuffer()))
    return _GAP


def _array_from_text(text: str) -> Any:
    return np.load(io.BytesIO(base64.b64decode(text)), allow_pickle=False)


Array = Annotated[Floats, PlainValidator(_array_from_text), PlainSerializer(_array_to_text)]
Integers = Annotated[NDArray[Any], PlainValidator(_array_from_text), PlainSerializer(_array_to_text)]
storable = with_config(ConfigDict(ser_json_inf_nan="constants"))


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def save(value: object) -> bytes:
    """The arrays are put in afterwards, since `join` copies them without holding the GIL."""
    kind: Any = type(value)
    first, *rest = _adapter(kind).dump_json(value, context=(arrays := list[bytes]())).split(_GAP.encode())
    return b"".join([first, *chain.from_iterable(zip(arrays, rest, strict=True))])


def load[Value](kind: type[Value], saved: bytes) -> Value:
    value: Value = _adapter(kind).validate_json(saved)  # type: ignore[arg-type]
    return value
