import shutil
from contextlib import suppress
from pathlib import Path

RESERVE_BYTES = 2 * 2**20


class Reserve:
    """A file that holds some space back, since even deleting a record takes some."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._file = folder, folder / "reserve"

    def spend_if_full(self) -> None:
        if shutil.disk_usage(self._folder).free < RESERVE_BYTES:
            self._file.unlink(missing_ok=True)

    def restore(self) -> None:
        if not self._file.exists() and shutil.disk_usage(self._folder).free > 2 * RESERVE_BYTES:
            with suppress(OSError):
                self._file.write_bytes(bytes(RESERVE_BYTES))
