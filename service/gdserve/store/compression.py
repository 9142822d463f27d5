"""Long JSON is stored compressed."""

from typing import Any

import pyarrow as pa
import sqlalchemy as sa

_FROM_BYTES = 2**16
_ZSTANDARD = b"\x28\xb5\x2f\xfd"  # with which no JSON starts


def compressed(text: bytes) -> bytes:
    """It can take a while, so it is called before the transaction begins."""
    return text if len(text) < _FROM_BYTES else bytes(pa.Codec("zstd", 3).compress(text, asbytes=True))


class Compressed(sa.TypeDecorator[bytes]):
    impl, cache_ok = sa.LargeBinary, True

    def process_result_value(self, value: Any, _dialect: sa.Dialect) -> Any:
        is_compressed = value and value.startswith(_ZSTANDARD)
        return pa.CompressedInputStream(pa.BufferReader(value), "zstd").read() if is_compressed else value
