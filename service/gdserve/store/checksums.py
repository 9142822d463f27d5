"""A dataset's blob is an Arrow file, followed by its hash and a mark."""

from typing import Any

import xxhash

from gdserve.errors import Conflict

_MARK = b"XXH3"
_WITHOUT_HASH = b"ARROW1"  # how the blobs of 0.1.0 end


class Hashing:
    """Around a file that is being written."""

    def __init__(self, file: Any) -> None:
        self._file, self._hash = file, xxhash.xxh3_64()

    def write(self, data: Any) -> None:
        self._hash.update(data)
        self._file.write(data)

    def finish(self) -> None:
        self._file.write(self._hash.digest() + _MARK)


def verified(blob: Any) -> Any:
    """The Arrow file."""
    end, content = bytes(blob[max(0, len(blob) - 12) :]), blob[: max(0, len(blob) - 12)]
    if end.endswith(_WITHOUT_HASH):
        return blob
    if end != xxhash.xxh3_64_digest(content) + _MARK:
        detail = "A file of this dataset is damaged in the server's storage. Restore it, or upload the dataset again."
        raise Conflict("data_damaged", detail)
    return content
